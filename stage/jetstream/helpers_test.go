package jetstream_test

import (
	"context"
	"flag"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/natstest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/internal/disk"
	"github.com/clflow/clflow/stage/jetstream"
)

func TestMain(m *testing.M) {
	disk.Intercept = interceptSaves
	_ = flag.Set("test.parallel", "8") // by default; most tests only wait for their servers
	cltest.Main(m)
}

// A fixture has the streams "in" and "out", and a consumer of the first.
type fixture struct {
	*natstest.Broker
	t        testing.TB
	ctx      context.Context
	dev      *clmem.Device
	consumer natsjs.Consumer
}

// newFixture's consumer is durable and, unless config says otherwise, redelivers nothing unasked.
func newFixture(t testing.TB, config natsjs.ConsumerConfig, opts ...clmem.Option) *fixture {
	t.Helper()
	return fixtureOn(t, natstest.New(t), config, opts...)
}

func fixtureOn(t testing.TB, broker *natstest.Broker, config natsjs.ConsumerConfig, opts ...clmem.Option) *fixture {
	t.Helper()
	f := &fixture{Broker: broker, t: t, ctx: cltest.Context(t), dev: cltest.Open(t, opts...)}
	f.Stream(natsjs.StreamConfig{Name: "in"})
	f.Stream(natsjs.StreamConfig{Name: "out", Duplicates: time.Hour})
	if config.Durable = "workers"; config.AckWait == 0 {
		config.AckWait = 2 * cltest.Timeout
	}
	f.consumer = f.Consumer("in", config)
	return f
}

type worker struct {
	*stage.Pipeline
	*jetstream.Source
	f        *fixture
	troubles chan error
	ended    chan error
}

func (f *fixture) worker(chunkLen int, opts ...jetstream.Option) *worker {
	f.t.Helper()
	return f.workerOn(stage.New(f.dev), chunkLen, opts...)
}

func (f *fixture) workerOn(p *stage.Pipeline, chunkLen int, opts ...jetstream.Option) *worker {
	f.t.Helper()
	w := &worker{Pipeline: p, f: f, troubles: make(chan error, 100), ended: make(chan error, 1)}
	opts = append(opts, jetstream.Report(func(err error) { w.troubles <- err }))
	var err error
	w.Source, err = jetstream.FromConsumer(f.ctx, w.Pipeline, f.JS, f.consumer, chunkLen, opts...)
	must(f.t, err)
	return w
}

// echo makes each message its own result.
func (w *worker) echo() *worker {
	w.f.t.Helper()
	must(w.f.t, w.Publish(w.f.ctx, "out", w.Data, w.Ends))
	return w
}

func (w *worker) start(ctx context.Context) *worker {
	go func() {
		_, err := w.Run(ctx)
		w.ended <- err
	}()
	return w
}

func (w *worker) wait() error { w.f.t.Helper(); return receive(w.f, w.ended) }

func (w *worker) stop() {
	w.f.t.Helper()
	w.Stop()
	must(w.f.t, w.wait())
}

// wantTrouble waits for the next report.
func (w *worker) wantTrouble(part string) {
	w.f.t.Helper()
	select {
	case trouble := <-w.troubles:
		if !strings.Contains(trouble.Error(), part) {
			w.f.t.Errorf("reported %v; want %q", trouble, part)
		}
	case err := <-w.ended:
		w.f.t.Fatalf("Run returned %v; want a report of %q", err, part)
	}
}

// finish stops the worker once it has dealt with every message.
func (w *worker) finish() {
	w.f.t.Helper()
	w.f.UntilSettled(w.f.consumer)
	w.stop()
}

// A gate is a sink that holds its chunks back until it is opened.
type gate struct{ reached, opened chan struct{} }

func (w *worker) gate() gate {
	g := gate{make(chan struct{}, 1), make(chan struct{})}
	stage.ToFunc(w.Data, func(ctx context.Context, _ *stage.Chunk, _ []byte) error {
		select {
		case g.reached <- struct{}{}:
		default:
		}
		select {
		case <-g.opened:
		case <-ctx.Done():
		}
		return ctx.Err()
	})
	return g
}

func receive[T any](f *fixture, ch <-chan T) (value T) {
	f.t.Helper()
	select {
	case value = <-ch:
	case <-f.ctx.Done():
		f.t.Fatal("timed out")
	}
	return value
}

// wantOutput checks that "out" holds these payloads, in any order.
func (f *fixture) wantOutput(want ...string) {
	f.t.Helper()
	got := f.Payloads("out")
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		f.t.Errorf("the output has %d messages, %.20q; want %d, %.20q", len(got), got[:min(len(got), 10)],
			len(want), want[:min(len(want), 10)])
	}
}

func numbers(n int) []string {
	payloads := make([]string, n)
	for i := range payloads {
		payloads[i] = strconv.Itoa(i)
	}
	return payloads
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
