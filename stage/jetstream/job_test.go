package jetstream_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/natstest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/jetstream"
)

// newStreams has the streams "in" and "out", no consumer, and lets the test run beside others.
func newStreams(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	return streamsOn(t, natstest.New(t))
}

func streamsOn(t testing.TB, broker *natstest.Broker) *fixture {
	t.Helper()
	f := &fixture{Broker: broker, t: t, ctx: cltest.Context(t), dev: cltest.Open(t)}
	f.Stream(natsjs.StreamConfig{Name: "in"})
	f.Stream(natsjs.StreamConfig{Name: "out"})
	return f
}

// all is stream "in", as far as it goes.
func (f *fixture) all(subjects ...string) jetstream.Stream {
	return jetstream.Stream{JS: f.JS, Name: "in", Subjects: subjects, UntilEnd: true}
}

// live is stream "in", without end.
func (f *fixture) live(subjects ...string) jetstream.Stream {
	return jetstream.Stream{JS: f.JS, Name: "in", Subjects: subjects}
}

func (f *fixture) out(subjects ...string) jetstream.Stream {
	return jetstream.Stream{JS: f.JS, Name: "out", Subjects: subjects}
}

// handle returns a stream, to change it.
func (f *fixture) handle(name string) natsjs.Stream {
	f.t.Helper()
	stream, err := f.JS.Stream(f.ctx, name)
	must(f.t, err)
	return stream
}

func (f *fixture) remake(name string, payloads ...string) {
	f.t.Helper()
	must(f.t, f.JS.DeleteStream(f.ctx, name))
	f.Stream(natsjs.StreamConfig{Name: name})
	f.Publish(name, payloads...)
}

const everySoon = 5 * time.Millisecond

// saving returns a Checkpoint, for any number of runs.
func (f *fixture) saving() stage.Option { return stage.Checkpoint(f.t.TempDir(), everySoon) }

// A job is one run of a pipeline.
type job struct {
	*stage.Pipeline
	f     *fixture
	ended chan error

	mu       sync.Mutex
	got      []string
	rejected []*stage.RecordError
}

func (f *fixture) job(opts ...stage.Option) *job {
	j := &job{f: f, ended: make(chan error, 1)}
	j.Pipeline = stage.New(f.dev, append(opts, stage.OnReject(func(e *stage.RecordError) error {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.rejected = append(j.rejected, e)
		return nil
	}))...)
	return j
}

func payload(msg natsjs.Msg) (string, error) { return string(msg.Data()), nil }

func plain(payload string) (*nats.Msg, error) { return &nats.Msg{Data: []byte(payload)}, nil }

// reading keeps the stream's payloads.
func (f *fixture) reading(from jetstream.Stream, opts ...stage.Option) *job {
	j := f.job(opts...)
	return j.keep(jetstream.Read(j.Pipeline, from, payload))
}

// copying writes them to "out".
func (f *fixture) copying(from jetstream.Stream, opts ...stage.Option) *job {
	j := f.job(opts...)
	jetstream.Write(jetstream.Read(j.Pipeline, from, payload), f.out(), plain)
	return j
}

func (j *job) keep(texts *stage.Stream[string]) *job {
	stage.ToFunc(texts, func(_ context.Context, _ *stage.Chunk, texts []string) error {
		j.add(texts...)
		return nil
	})
	return j
}

func (j *job) add(texts ...string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.got = append(j.got, texts...)
}

func (j *job) count() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.got)
}

func (j *job) start() *job { return j.startWith(j.f.ctx) }

func (j *job) startWith(ctx context.Context) *job {
	go func() {
		_, err := j.Run(ctx)
		j.ended <- err
	}()
	return j
}

func (j *job) wait() error { j.f.t.Helper(); return receive(j.f, j.ended) }

func (j *job) run() *job { j.f.t.Helper(); must(j.f.t, j.start().wait()); return j }

func (j *job) stop() *job { j.f.t.Helper(); j.Stop(); must(j.f.t, j.wait()); return j }

// until waits for a condition, while the run must go on.
func (j *job) until(what string, condition func() bool) *job {
	j.f.t.Helper()
	j.f.Until(what, func() bool {
		if len(j.ended) > 0 {
			j.f.t.Fatalf("Run returned %v before %s", <-j.ended, what)
		}
		return condition()
	})
	return j
}

func (j *job) untilRead(n int) *job {
	j.f.t.Helper()
	return j.until("all is read", func() bool { return j.count() >= n })
}

func (j *job) untilWritten(n int) *job {
	j.f.t.Helper()
	return j.until("all is written", func() bool { return j.f.Count("out") >= n })
}

func (j *job) want(want ...string) { j.f.t.Helper(); wantSame(j.f.t, j.got, want) }

// wantRejected checks the lines of the records that were.
func (j *job) wantRejected(want ...int64) {
	j.f.t.Helper()
	var lines []int64
	for _, e := range j.rejected {
		lines = append(lines, e.Line)
	}
	if !slices.Equal(lines, want) {
		j.f.t.Fatalf("rejected %.200v; want the lines %v", j.rejected, want)
	}
}

// wantFailure waits for the run's error, which must say part.
func (j *job) wantFailure(part string) {
	j.f.t.Helper()
	if err := j.wait(); err == nil || !strings.Contains(err.Error(), part) {
		j.f.t.Fatalf("Run returned %v; want %q", err, part)
	}
}

func (j *job) wantError(want error) {
	j.f.t.Helper()
	if err := j.wait(); !errors.Is(err, want) {
		j.f.t.Fatalf("Run returned %v; want %v", err, want)
	}
}

// stored is as Payloads of "out", but quick for thousands.
func (f *fixture) stored() (payloads []string) {
	f.t.Helper()
	count := f.Count("out")
	consumer := f.Consumer("out", natsjs.ConsumerConfig{AckPolicy: natsjs.AckNonePolicy, Replicas: 1, InactiveThreshold: time.Minute})
	for len(payloads) < count {
		fetched, err := consumer.Fetch(count-len(payloads), natsjs.FetchContext(f.ctx))
		must(f.t, err)
		for msg := range fetched.Messages() {
			payloads = append(payloads, string(msg.Data()))
		}
		if err := fetched.Error(); !errors.Is(err, nats.ErrNoResponders) { // not every node knows of a new consumer at once
			must(f.t, err)
		}
	}
	must(f.t, f.JS.DeleteConsumer(f.ctx, "out", consumer.CachedInfo().Name))
	return payloads
}

func (f *fixture) wantStored(want ...string) { f.t.Helper(); wantSame(f.t, f.stored(), want) }

func wantSame(t testing.TB, got, want []string) {
	t.Helper()
	i := 0
	for i < min(len(got), len(want)) && got[i] == want[i] {
		i++
	}
	if i < max(len(got), len(want)) {
		t.Fatalf("got %d, and from index %d %.20q; want %d, and %.20q",
			len(got), i, got[i:min(i+5, len(got))], len(want), want[i:min(i+5, len(want))])
	}
}
