package jetstream_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/natstest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/jetstream"
)

func TestChunksHoldWholeMessagesInOrderWithTheirEnds(t *testing.T) {
	for name, opts := range map[string][]clmem.Option{"as it is": nil, "discrete": {cltest.Discrete()}} {
		t.Run(name, func(t *testing.T) {
			const chunkLen, most = 2000, 7
			f := newFixture(t, natsjs.ConsumerConfig{}, opts...)
			random := rand.New(rand.NewPCG(1, 2))
			sent := []string{"", strings.Repeat("x", chunkLen), ""}
			for _, number := range numbers(200) {
				sent = append(sent, strings.Repeat(number, random.IntN(1+random.IntN(400))))
			}
			f.Publish("in", sent...)

			w := f.worker(chunkLen, jetstream.MaxMessages(most))
			var data stage.Var[string]
			var ends stage.Var[[]uint32]
			stage.ToFunc(w.Data, func(_ context.Context, c *stage.Chunk, d []byte) error { *data.At(c) = string(d); return nil })
			stage.ToFunc(w.Ends, func(_ context.Context, c *stage.Chunk, e []uint32) error { *ends.At(c) = slices.Clone(e); return nil })
			var got []string
			var fullest int
			w.AfterSinks(func(_ context.Context, c *stage.Chunk, failure error) error {
				var start uint32
				for i, end := range *ends.At(c) {
					payload := (*data.At(c))[start:end]
					if payload != string(w.Messages(c)[i].Data()) {
						t.Errorf("chunk %d, message %d is not the one in Data", c.Seq(), i)
					}
					got, start, fullest = append(got, payload), end, max(fullest, i+1)
				}
				return failure
			})
			w.start(f.ctx).finish()
			if !slices.Equal(got, sent) || fullest != most {
				t.Errorf("got %d messages, up to %d in a chunk; want the %d that were sent, up to %d", len(got), fullest, len(sent), most)
			}
		})
	}
}

func TestSlowChunkIsNeitherAcknowledgedNorRedelivered(t *testing.T) {
	const ackWait = 1500 * time.Millisecond
	f := newFixture(t, natsjs.ConsumerConfig{AckWait: ackWait})
	f.Publish("in", "slow")
	w := f.worker(100).echo()
	g := w.gate()
	w.start(f.ctx)
	f.Until("the quick sink has finished", func() bool { return f.Count("out") == 1 })

	time.Sleep(ackWait * 3 / 2) // the worker has free slots, so it would take a redelivery
	if info := f.Info(f.consumer); info.NumAckPending != 1 || info.Delivered.Consumer != 1 {
		t.Errorf("%d unacknowledged after %d deliveries; want 1 after 1", info.NumAckPending, info.Delivered.Consumer)
	}
	close(g.opened)
	w.finish()
}

func TestStopAcknowledgesWhatWasFetchedBeforeRunReturns(t *testing.T) {
	f := newFixture(t, natsjs.ConsumerConfig{})
	f.Publish("in", numbers(500)...)
	w := f.worker(1<<12, jetstream.MaxMessages(10)).echo()
	g := w.gate()
	w.start(f.ctx)
	receive(f, g.reached)
	w.Stop()
	close(g.opened)
	must(t, w.wait())

	stored := f.Count("out")
	if acked := f.Info(f.consumer).AckFloor.Stream; stored == 0 || stored == 500 || int(acked) != stored {
		t.Errorf("%d results of 500, and %d messages acknowledged; want as many, and some left", stored, acked)
	}
}

func TestMessagesOfAFailedRunGoToTheNextWorkerAtOnce(t *testing.T) {
	for _, how := range []string{"error", "cancellation"} {
		t.Run(how, func(t *testing.T) {
			f := newFixture(t, natsjs.ConsumerConfig{MaxAckPending: 1}) // so that no request is cut off
			f.Publish("in", "a", "b")
			ctx, cancel := context.WithCancel(f.ctx)
			defer cancel()
			want := errors.New("the disk is full")
			if how == "cancellation" {
				want = context.Canceled
			}
			w := f.worker(100).echo()
			stage.ToFunc(w.Data, func(context.Context, *stage.Chunk, []byte) error {
				if how == "cancellation" {
					cancel()
				}
				return want
			})
			if err := w.start(ctx).wait(); !errors.Is(err, want) {
				t.Fatalf("Run returned %v; want %v", err, want)
			}
			f.worker(100).echo().start(f.ctx).finish()
			f.wantOutput("a", "b")
		})
	}
}

func TestConsumersLimitsAreKeptTo(t *testing.T) {
	f := newFixture(t, natsjs.ConsumerConfig{MaxAckPending: 40, MaxRequestBatch: 8, MaxRequestMaxBytes: 5000,
		MaxRequestExpires: time.Second})
	w := f.worker(1 << 16).echo().start(f.ctx)
	f.Publish("in", numbers(200)...)
	w.finish()
	f.wantOutput(numbers(200)...)
	if len(w.troubles) > 0 {
		t.Error(<-w.troubles)
	}
}

func TestConsumerIsFoundWhereverItIs(t *testing.T) {
	for name, reach := range map[string]func(*testing.T, *nats.Conn) (natsjs.JetStream, error){
		"domain": func(_ *testing.T, conn *nats.Conn) (natsjs.JetStream, error) {
			return natsjs.NewWithDomain(conn, "hub")
		},
		"prefix": func(_ *testing.T, conn *nats.Conn) (natsjs.JetStream, error) {
			return natsjs.NewWithAPIPrefix(conn, "$JS.hub.API")
		},
		"a namesake on another server": func(t *testing.T, _ *nats.Conn) (natsjs.JetStream, error) {
			other := newFixture(t, natsjs.ConsumerConfig{})
			other.Publish("in", "the namesake's")
			return natsjs.New(other.JS.Conn())
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := fixtureOn(t, natstest.Configured(t, "jetstream: {domain: hub}"), natsjs.ConsumerConfig{})
			f.Publish("in", "a", "b", "c")
			js, err := reach(t, f.JS.Conn())
			must(t, err)
			p := stage.New(f.dev)
			source, err := jetstream.FromConsumer(f.ctx, p, js, f.consumer, 1000)
			must(t, err)
			var chunks []string
			stage.ToFunc(source.Data, func(_ context.Context, _ *stage.Chunk, data []byte) error {
				chunks = append(chunks, string(data))
				p.Stop()
				return nil
			})
			if _, err := p.Run(f.ctx); err != nil || !slices.Equal(chunks, []string{"abc"}) {
				t.Errorf("got %q, %v; want the three messages in one chunk", chunks, err)
			}
		})
	}
}

func TestRunFailsWhenThereIsNothingLeftToWaitFor(t *testing.T) {
	for name, test := range map[string]struct {
		sabotage func(f *fixture) error
		want     error
	}{
		"connection closed": {func(f *fixture) error { f.JS.Conn().Close(); return nil }, nats.ErrConnectionClosed},
		"consumer deleted":  {func(f *fixture) error { return f.JS.DeleteConsumer(f.ctx, "in", "workers") }, natsjs.ErrConsumerNotFound},
		"output deleted": {func(f *fixture) error {
			defer f.Publish("in", "b")
			return f.JS.DeleteStream(f.ctx, "out")
		}, natsjs.ErrStreamNotFound},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, natsjs.ConsumerConfig{MaxRequestExpires: 250 * time.Millisecond})
			w := f.worker(100).echo().start(f.ctx)
			f.Publish("in", "a")
			f.UntilSettled(f.consumer)
			must(t, test.sabotage(f))
			if err := w.wait(); !errors.Is(err, test.want) {
				t.Errorf("Run returned %v; want %v", err, test.want)
			}
		})
	}
}

func TestUnsafeConsumerIsRefused(t *testing.T) {
	f := newFixture(t, natsjs.ConsumerConfig{})
	for fix, config := range map[string]natsjs.ConsumerConfig{
		"Durable":           {InactiveThreshold: time.Hour},
		"AckExplicitPolicy": {Durable: "all", AckPolicy: natsjs.AckAllPolicy},
		"HeadersOnly":       {Durable: "headers", HeadersOnly: true},
		"AckWait":           {Durable: "hasty", AckWait: time.Millisecond},
		"BackOff":           {Durable: "backoff", BackOff: []time.Duration{time.Second, time.Millisecond}, MaxDeliver: 5},
		"MaxRequestExpires": {Durable: "brief", MaxRequestExpires: time.Millisecond},
	} {
		_, err := jetstream.FromConsumer(f.ctx, stage.New(f.dev), f.JS, f.Consumer("in", config), 100)
		wantInvalid(t, err, fix)
	}
	_, err := jetstream.FromConsumer(f.ctx, stage.New(f.dev), f.JS, prioritized{f.consumer}, 100)
	wantInvalid(t, err, "PriorityGroups")
	_, err = jetstream.FromConsumer(f.ctx, stage.New(f.dev), f.JS, f.consumer, 0)
	wantInvalid(t, err, "0 bytes")
	_, err = jetstream.FromConsumer(f.ctx, stage.New(f.dev), f.JS, f.consumer, 100, jetstream.MaxMessages(0))
	wantInvalid(t, err, "MaxMessages")

	f.consumer = f.Consumer("in", natsjs.ConsumerConfig{Durable: "limited", MaxDeliver: 3})
	if warning := receive(f, f.worker(100).troubles); !strings.Contains(warning.Error(), "MaxDeliver 3") {
		t.Errorf("reported %v; want MaxDeliver", warning)
	}
}

// prioritized stands in for a consumer that servers before 2.11 cannot make.
type prioritized struct{ natsjs.Consumer }

func (c prioritized) Info(context.Context) (*natsjs.ConsumerInfo, error) {
	info := *c.CachedInfo()
	info.Config.PriorityGroups = []string{"east"}
	return &info, nil
}

func TestNilArgumentsAreRefused(t *testing.T) {
	f := newFixture(t, natsjs.ConsumerConfig{})
	var noContext context.Context
	from := func(ctx context.Context, p *stage.Pipeline, js natsjs.JetStream, consumer natsjs.Consumer, opts ...jetstream.Option) error {
		_, err := jetstream.FromConsumer(ctx, p, js, consumer, 100, opts...)
		return err
	}
	p, w := stage.New(f.dev), f.worker(100)
	wantInvalid(t, from(noContext, p, f.JS, f.consumer), "context is nil")
	wantInvalid(t, from(f.ctx, nil, f.JS, f.consumer), "pipeline is nil")
	wantInvalid(t, from(f.ctx, p, nil, f.consumer), "JetStream")
	wantInvalid(t, from(f.ctx, p, (*struct{ natsjs.JetStream })(nil), f.consumer), "JetStream")
	wantInvalid(t, from(f.ctx, p, f.JS, nil), "consumer is nil")
	wantInvalid(t, from(f.ctx, p, f.JS, (*prioritized)(nil)), "consumer is nil")
	wantInvalid(t, from(f.ctx, p, f.JS, f.consumer, nil), "option is nil")
	wantInvalid(t, from(f.ctx, p, f.JS, f.consumer, jetstream.Report(nil)), "Report")
	wantInvalid(t, w.Publish(noContext, "out", w.Data, w.Ends), "context is nil")
	wantInvalid(t, w.Publish(f.ctx, "out", nil, w.Ends), "stream is nil")
	wantInvalid(t, w.Publish(f.ctx, "out", w.Data, nil), "stream is nil")
	wantInvalid(t, (*jetstream.Source)(nil).Publish(f.ctx, "out", w.Data, w.Ends), "source is nil")
	if got := w.Messages(nil); got != nil {
		t.Errorf("a nil chunk has %v", got)
	}
}

func TestConsumerOfItsOwnTrafficIsRefused(t *testing.T) {
	f := newFixture(t, natsjs.ConsumerConfig{})
	// From 2.10 on, a server takes a subject that starts with a wildcard only with NoAck.
	f.Stream(natsjs.StreamConfig{Name: "pairs", Subjects: []string{"*.*"}, NoAck: true})
	for name, filter := range map[string]string{"all": "", "wildcards": "*.*", "narrow": "logs.web"} {
		consumer := f.Consumer("pairs", natsjs.ConsumerConfig{Durable: name, FilterSubject: filter})
		_, err := jetstream.FromConsumer(f.ctx, stage.New(f.dev), f.JS, consumer, 100)
		wantInvalid(t, err, "stream pairs stores *.*")
	}

	must(t, f.JS.DeleteStream(f.ctx, "pairs"))
	f.Stream(natsjs.StreamConfig{Name: "pairs", Subjects: []string{"logs.*"}})
	f.consumer = f.Consumer("pairs", natsjs.ConsumerConfig{Durable: "web"})
	f.Publish("logs.web", "a", "b")
	f.worker(100).echo().start(f.ctx).finish()
	f.wantOutput("a", "b")
}

func wantInvalid(t *testing.T, err error, part string) {
	t.Helper()
	if !errors.Is(err, clmem.ErrInvalid) || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v; want ErrInvalid with %q", err, part)
	}
}
