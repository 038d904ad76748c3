package jetstream_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/jetstream"
)

var errBad = errors.New("a bad message")

// tolerant returns a worker whose OnError drops every chunk that fails, and the failures.
func (f *fixture) tolerant(chunkLen int) (*worker, chan error) {
	dropped := make(chan error, 1000)
	p := stage.New(f.dev, stage.Depth(5), stage.OnError(func(_ *stage.Chunk, err error) error {
		dropped <- err
		return nil
	}))
	return f.workerOn(p, chunkLen), dropped
}

// failOn fails every chunk that has one of the payloads, before any sink.
func (w *worker) failOn(payloads ...string) *worker {
	stage.Visit(w.Data, "check", func(_ context.Context, c *stage.Chunk, _ []byte) error {
		for _, msg := range w.Messages(c) {
			if slices.Contains(payloads, string(msg.Data())) {
				return errBad
			}
		}
		return nil
	})
	return w
}

func without(payloads []string, bad ...string) []string {
	return slices.DeleteFunc(slices.Clone(payloads), func(payload string) bool { return slices.Contains(bad, payload) })
}

func TestMessagesOfADroppedChunkComeAgain(t *testing.T) {
	for name, count := range map[string]int{"on a quiet stream": 1, "at the pending limit": 5000} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, natsjs.ConsumerConfig{})
			f.Publish("in", numbers(count)...)
			w, dropped := f.tolerant(1 << 16)
			stage.Visit(w.Data, "check", func(_ context.Context, c *stage.Chunk, _ []byte) error {
				if c.Seq() > 0 {
					return nil
				}
				for f.ctx.Err() == nil && !f.sourceWaits() {
					time.Sleep(time.Millisecond)
				}
				return errBad
			})
			w.echo().start(f.ctx).finish()
			f.wantOutput(numbers(count)...)
			if len(dropped) != 1 {
				t.Errorf("%d chunks were dropped; want 1", len(dropped))
			}
		})
	}
}

// sourceWaits reports whether there is a request, and nothing that the server may send for it.
func (f *fixture) sourceWaits() bool {
	consumer, err := f.JS.Consumer(f.ctx, "in", "workers")
	if err != nil {
		return false
	}
	info := consumer.CachedInfo()
	return info.NumWaiting > 0 && (info.NumPending == 0 || info.NumAckPending == info.Config.MaxAckPending)
}

func TestOnlyTheBadMessagesFail(t *testing.T) {
	sent, bad := numbers(600), []string{"100", "101", "599"}
	for name, config := range map[string]natsjs.ConsumerConfig{
		"no limit":       {},
		"one delivery":   {MaxDeliver: 1},
		"two deliveries": {MaxDeliver: 2},
		"long back-off":  {MaxDeliver: 3, BackOff: []time.Duration{5 * time.Minute, 10 * time.Minute}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, config)
			f.Publish("in", sent...)
			w, _ := f.tolerant(1 << 16)
			w.failOn(bad...).echo().start(f.ctx)
			f.Until("the good messages are done", func() bool { return f.Count("out") == len(sent)-len(bad) })
			w.stop()
			f.wantOutput(without(sent, bad...)...)
		})
	}
}

// redeliverMidChunk has the first n messages come again just after the next worker has had a fresh one, and
// before it asks for the rest of that chunk.
func (f *fixture) redeliverMidChunk(n int) {
	fetched, err := f.consumer.Fetch(n)
	must(f.t, err)
	var held []natsjs.Msg
	for msg := range fetched.Messages() {
		held = append(held, msg)
	}
	f.consumer = &interrupted{Consumer: f.consumer, afterFirstFetch: func() {
		for _, msg := range held {
			_ = msg.Nak()
		}
		_ = f.JS.Conn().Flush()
	}}
}

func TestRedeliveriesThatMeetFreshMessagesCostThemNothing(t *testing.T) {
	f := newFixture(t, natsjs.ConsumerConfig{MaxDeliver: 2})
	sent := numbers(300)
	f.Publish("in", sent...)
	f.redeliverMidChunk(100)
	w, _ := f.tolerant(1 << 16)
	w.failOn("50", "200").echo().start(f.ctx)
	f.Until("the good messages are done", func() bool { return f.Count("out") == len(sent)-2 })
	w.stop()
	f.wantOutput(without(sent, "50", "200")...)
}

func TestStopLosesNoRedeliveryThatWaitsForAChunk(t *testing.T) {
	for _, maxDeliver := range []int{2, 3} {
		f := newFixture(t, natsjs.ConsumerConfig{MaxDeliver: maxDeliver})
		sent := numbers(60)
		f.Publish("in", sent...)
		f.redeliverMidChunk(30)
		w := f.workerOn(stage.New(f.dev, stage.Depth(1)), 1<<16).echo()
		stage.ToFunc(w.Data, func(context.Context, *stage.Chunk, []byte) error {
			w.Stop()
			return nil
		})
		err := w.start(f.ctx).wait()
		if maxDeliver == 2 && err != nil {
			if !strings.Contains(err.Error(), "has used up its MaxDeliver of 2") {
				t.Error(err)
			}
			continue
		}
		must(t, err)
		f.worker(1 << 16).echo().start(f.ctx).finish()
		f.wantOutput(sent...)
	}
}

// An interrupted consumer calls a function once its first Fetch has been answered.
type interrupted struct {
	natsjs.Consumer
	afterFirstFetch func()
	done            atomic.Bool
}

func (c *interrupted) Fetch(n int, opts ...natsjs.FetchOpt) (natsjs.MessageBatch, error) {
	fetched, err := c.Consumer.Fetch(n, opts...)
	if err == nil && !c.done.Swap(true) {
		for len(fetched.Messages()) == 0 {
			time.Sleep(time.Millisecond)
		}
		c.afterFirstFetch()
	}
	return fetched, err
}

func TestBadMessageWaitsLongerEachTimeAndIsReportedAtTheLast(t *testing.T) {
	for name, test := range map[string]struct {
		backOff []time.Duration
		least   time.Duration
	}{
		"by default": {nil, 750 * time.Millisecond},
		"by BackOff": {[]time.Duration{400 * time.Millisecond, 800 * time.Millisecond}, 1200 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, natsjs.ConsumerConfig{MaxDeliver: 3, BackOff: test.backOff})
			f.Publish("in", "bad")
			w, dropped := f.tolerant(100)
			w.wantTrouble("MaxDeliver 3")
			began := time.Now()
			w.failOn("bad").start(f.ctx)
			w.wantTrouble("message 1 stays in stream in unprocessed")
			// A slow machine can only lengthen this.
			if took := time.Since(began); took < test.least || len(dropped) != 3 {
				t.Errorf("%d failures within %v; want 3, in no less than %v", len(dropped), took, test.least)
			}
			w.stop()
		})
	}
}

func TestRunsThatABadMessageEndsUseUpOnlyItsDeliveries(t *testing.T) {
	f := newFixture(t, natsjs.ConsumerConfig{MaxDeliver: 3})
	sent := numbers(20)
	f.Publish("in", sent...)
	for range 3 {
		err := f.worker(1 << 16).failOn("5").echo().start(f.ctx).wait()
		if !errors.Is(err, errBad) {
			t.Fatalf("Run returned %v; want %v", err, errBad)
		}
	}
	w := f.worker(1 << 16).failOn("5").echo().start(f.ctx)
	f.Until("the good messages are done", func() bool { return f.Count("out") == len(sent)-1 })
	w.stop()
	f.wantOutput(without(sent, "5")...)
}

func TestOnErrorCannotOutlastADeletedOutput(t *testing.T) {
	f := newFixture(t, natsjs.ConsumerConfig{})
	w, _ := f.tolerant(100)
	w.echo()
	must(t, f.JS.DeleteStream(f.ctx, "out"))
	f.Publish("in", "a")
	if err := w.start(f.ctx).wait(); !errors.Is(err, natsjs.ErrStreamNotFound) {
		t.Errorf("Run returned %v; want ErrStreamNotFound", err)
	}
}

// onWorkQueue makes the input a stream that deletes what is acknowledged or terminated.
func (f *fixture) onWorkQueue() *fixture {
	must(f.t, f.JS.DeleteStream(f.ctx, "in"))
	f.Stream(natsjs.StreamConfig{Name: "in", Retention: natsjs.WorkQueuePolicy})
	f.consumer = f.Consumer("in", f.consumer.CachedInfo().Config)
	return f
}

func wantTooLarge(t *testing.T, err error, want jetstream.TooLargeError) {
	t.Helper()
	if got, ok := errors.AsType[*jetstream.TooLargeError](err); !ok || *got != want {
		t.Errorf("got %v; want %+v", err, want)
	}
}

func TestMessageLargerThanAChunkFailsTheRunAndIsKept(t *testing.T) {
	f := newFixture(t, natsjs.ConsumerConfig{MaxAckPending: 1}).onWorkQueue()
	sent := []string{strings.Repeat("x", 299) + "\n", strings.Repeat("x", 300), "after"}
	f.Publish("in", sent...)
	err := f.worker(300, jetstream.Terminator('\n')).echo().start(f.ctx).wait()
	wantTooLarge(t, err, jetstream.TooLargeError{Stream: "in", Sequence: 2, Size: 301, Limit: 300})
	f.wantOutput(sent[0])

	f.worker(301, jetstream.Terminator('\n')).echo().start(f.ctx).finish()
	f.wantOutput(sent...)
}

const idHeader = len("NATS/1.0\r\nNats-Msg-Id: in.workers.1.0123456789abcdef.out\r\n\r\n")

func TestLargestLegalMessageIsKeptThoughItCannotBeRelayed(t *testing.T) {
	f := newFixture(t, natsjs.ConsumerConfig{}).onWorkQueue()
	limit := int(f.JS.Conn().MaxPayload())
	f.Publish("in", strings.Repeat("x", limit))
	err := f.worker(limit).echo().start(f.ctx).wait()
	wantTooLarge(t, err, jetstream.TooLargeError{Stream: "in", Sequence: 1, Subject: "out", Size: limit + idHeader, Limit: limit})
	if kept := f.Count("in"); kept != 1 || !strings.Contains(fmt.Sprint(err), "raise the server's max_payload") {
		t.Errorf("%d messages are kept, after %v; want 1, and the cure", kept, err)
	}
}

func TestOnErrorLetsWorkGoOnPastWhatIsTooLarge(t *testing.T) {
	f := newFixture(t, natsjs.ConsumerConfig{}).onWorkQueue()
	f.Stream(natsjs.StreamConfig{Name: "out", Duplicates: time.Hour, MaxMsgSize: 500})
	fits, huge := strings.Repeat("x", 500-idHeader), strings.Repeat("x", 5000)
	f.Publish("in", huge, fits+"x", fits, "after")
	w, dropped := f.tolerant(4000)
	w.echo().start(f.ctx)
	wantTooLarge(t, receive(f, dropped), jetstream.TooLargeError{Stream: "in", Sequence: 1, Size: 5000, Limit: 4000})
	wantTooLarge(t, receive(f, dropped), jetstream.TooLargeError{Stream: "in", Sequence: 2, Subject: "out", Size: 501, Limit: 500})
	f.Until("the others are done", func() bool { return f.Count("in") == 2 })
	w.stop()
	f.wantOutput(fits, "after")
	if kept := f.Payloads("in"); !slices.Equal(kept, []string{huge, fits + "x"}) {
		t.Errorf("the queue holds %.20q; want the two that are too large", kept)
	}
}

func TestBadMessagesThatFillThePendingLimitEndTheRun(t *testing.T) {
	f := newFixture(t, natsjs.ConsumerConfig{MaxAckPending: 2, AckWait: 500 * time.Millisecond}).onWorkQueue()
	f.Publish("in", numbers(6)...)
	w, _ := f.tolerant(100)
	w.failOn("1", "3").echo().start(f.ctx)
	w.wantTrouble("hold up 2 others")
	if err := w.wait(); !strings.Contains(fmt.Sprint(err), "raise MaxAckPending") {
		t.Errorf("Run returned %v; want the cure", err)
	}
	f.worker(100).echo().start(f.ctx).finish()
	f.wantOutput(numbers(6)...)
}

func TestWorkGoesOnAfterAShortStall(t *testing.T) {
	f := newFixture(t, natsjs.ConsumerConfig{MaxAckPending: 2})
	f.Publish("in", numbers(6)...)
	w, _ := f.tolerant(100)
	var mended atomic.Bool
	stage.Visit(w.Data, "check", func(context.Context, *stage.Chunk, []byte) error {
		if mended.Load() {
			return nil
		}
		return errBad
	})
	w.echo().start(f.ctx).wantTrouble("hold up 4 others")
	mended.Store(true)
	w.finish()
	f.wantOutput(numbers(6)...)
}

func TestResultsThatNobodyWouldKeepEndTheRun(t *testing.T) {
	f := newFixture(t, natsjs.ConsumerConfig{}).onWorkQueue()
	must(t, f.JS.DeleteStream(f.ctx, "out"))
	f.Stream(natsjs.StreamConfig{Name: "out", Subjects: []string{"out", "other"}, Retention: natsjs.InterestPolicy, Duplicates: time.Hour})
	f.Publish("in", "a", "b")
	for _, filter := range []string{"other", "out"} {
		w, _ := f.tolerant(100)
		wantInvalid(t, w.echo().start(f.ctx).wait(), "create one first")
		f.Consumer("out", natsjs.ConsumerConfig{Durable: filter, FilterSubject: filter})
	}
	f.worker(100).echo().start(f.ctx).finish()
	f.wantOutput("a", "b")
}
