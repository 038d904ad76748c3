package jetstream_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/natstest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/jetstream"
)

func TestResultsKeepTheirMessagesEndings(t *testing.T) {
	f := newFixture(t, natsjs.ConsumerConfig{})
	f.Publish("in", "bare", "ended\n", "", "\n", "two\nlines")
	w := f.worker(1000, jetstream.Terminator('\n')).echo()
	var seen strings.Builder
	stage.ToWriter(w.Data, &seen)
	w.start(f.ctx).finish()

	f.wantOutput("bare", "ended\n", "\n", "two\nlines")
	if want := "bare\nended\n\ntwo\nlines\n"; seen.String() != want {
		t.Errorf("Data was %q; want %q", &seen, want)
	}
}

func TestOnlyARedeliveryIsADuplicate(t *testing.T) {
	f := newFixture(t, natsjs.ConsumerConfig{})
	again := func(name string) {
		t.Helper()
		must(t, f.JS.DeleteConsumer(f.ctx, "in", f.consumer.CachedInfo().Name))
		f.consumer = f.Consumer("in", natsjs.ConsumerConfig{Durable: name})
		f.worker(1000).echo().start(f.ctx).finish()
	}
	f.Publish("in", "a", "a")
	again("workers")
	again("workers")
	f.wantOutput("a", "a")

	again("others")
	f.wantOutput("a", "a", "a", "a")

	must(t, f.JS.DeleteStream(f.ctx, "in"))
	f.Stream(natsjs.StreamConfig{Name: "in"})
	f.consumer = f.Consumer("in", natsjs.ConsumerConfig{Durable: "others"})
	f.Publish("in", "new")
	again("others")
	f.wantOutput("a", "a", "a", "a", "new")
}

func TestWorkersShareAConsumerThroughAServerRestart(t *testing.T) {
	f := newFixture(t, natsjs.ConsumerConfig{AckWait: time.Second, MaxRequestExpires: 250 * time.Millisecond})
	f.Publish("in", numbers(1000)...)
	var workers []*worker
	opened := make(chan struct{})
	for range 2 {
		w := f.worker(1<<12, jetstream.MaxMessages(20)).echo()
		g := w.gate()
		workers = append(workers, w.start(f.ctx))
		receive(f, g.reached)
		go func() { <-opened; close(g.opened) }()
	}
	f.Stop()
	close(opened)
	for _, w := range workers {
		w.wantTrouble("retrying")
	}
	f.Resume()
	for _, w := range workers {
		w.finish()
	}
	f.wantOutput(numbers(1000)...)
}

func TestFullAccountHoldsTheWorkerBackAndLosesNothing(t *testing.T) {
	f := fixtureOn(t, natstest.Configured(t, `
		accounts: {A: {users: [{user: a, password: a}], jetstream: {max_file: 100000}}}
		no_auth_user: a`), natsjs.ConsumerConfig{})
	f.Stream(natsjs.StreamConfig{Name: "ballast"})
	f.Publish("ballast", strings.Repeat(".", 60_000))
	sent := []string{strings.Repeat("a", 15_000), strings.Repeat("b", 15_000)}
	f.Publish("in", sent...)
	w := f.worker(1 << 16).echo().start(f.ctx)
	w.wantTrouble("resource limits exceeded for account; retrying")
	must(t, f.JS.DeleteStream(f.ctx, "ballast"))
	w.finish()
	f.wantOutput(sent...)
}

func TestBadEndsFailTheRun(t *testing.T) {
	f := newFixture(t, natsjs.ConsumerConfig{MaxAckPending: 1})
	f.Publish("in", "abc")
	for part, bad := range map[string][]uint32{"2 ends for 1 messages": {1, 2}, "within the 3 bytes": {4}} {
		w := f.worker(1000)
		ends := stage.NewStream[uint32](w.Pipeline, len(bad))
		w.Step("bad ends", func(c *stage.Chunk) flow.Command { return flow.Write(ends.At(c), bad) })
		must(t, w.Publish(f.ctx, "out", w.Data, ends))
		wantInvalid(t, w.start(f.ctx).wait(), part)
	}
	f.wantOutput()
}

func TestUnsafeOutputIsRefused(t *testing.T) {
	f := newFixture(t, natsjs.ConsumerConfig{AckWait: time.Minute})
	f.Stream(natsjs.StreamConfig{Name: "forgetful", Duplicates: time.Minute})
	f.Stream(natsjs.StreamConfig{Name: "mute", NoAck: true})
	w := f.worker(100)
	for subject, part := range map[string]string{
		"forgetful": "Duplicates to at least 2m0s", "mute": "NoAck", "in": "its own results", "out.*": "wildcards", "": "empty",
	} {
		wantInvalid(t, w.Publish(f.ctx, subject, w.Data, w.Ends), part)
	}
	if err := w.Publish(f.ctx, "nowhere", w.Data, w.Ends); !errors.Is(err, natsjs.ErrStreamNotFound) {
		t.Errorf("got %v; want ErrStreamNotFound", err)
	}

	f.Stream(natsjs.StreamConfig{Name: "both", Subjects: []string{"logs.>"}})
	f.consumer = f.Consumer("both", natsjs.ConsumerConfig{Durable: "raw", FilterSubject: "logs.*.raw.>"})
	w = f.worker(100)
	wantInvalid(t, w.Publish(f.ctx, "logs.web.raw.a.b", w.Data, w.Ends), "its own results")
	must(t, w.Publish(f.ctx, "logs.web.raw", w.Data, w.Ends))
	must(t, w.Publish(f.ctx, "logs.web.clean.a", w.Data, w.Ends))
	wantInvalid(t, w.Publish(f.ctx, "logs.web.raw", w.Data, w.Ends), "twice")
}

func TestAStageThatHoldsInputIsRefused(t *testing.T) {
	f := newFixture(t, natsjs.ConsumerConfig{})
	f.Publish("in", "a", "b")
	w := f.worker(1000).echo()
	stage.Visit(w.Data, "hold", func(context.Context, *stage.Chunk, []byte) error { return nil }, stage.Closing())
	wantInvalid(t, w.start(f.ctx).wait(), "Checkpoint")

	f.worker(1000).echo().start(f.ctx).finish()
	f.wantOutput("a", "b")
}
