package jetstream_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/internal/natstest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/jetstream"
)

// eachWay runs a test without a Checkpoint, and with one.
func eachWay(t *testing.T, test func(t *testing.T, saves bool, opts ...stage.Option)) {
	t.Helper()
	t.Run("at least once", func(t *testing.T) { test(t, false) })
	t.Run("exactly once", func(t *testing.T) { test(t, true, stage.Checkpoint(t.TempDir(), everySoon)) })
}

func TestWriteKeepsTheOrderTheSubjectsAndTheHeaders(t *testing.T) {
	eachWay(t, func(t *testing.T, _ bool, opts ...stage.Option) {
		f := newStreams(t)
		f.Stream(natsjs.StreamConfig{Name: "out", Subjects: []string{"out", "more.*"}})
		sent := append(numbers(2500), "")
		f.Publish("in", sent...)
		j := f.job(opts...)
		jetstream.Write(jetstream.Read(j.Pipeline, f.all(), payload), f.out(), func(text string) (*nats.Msg, error) {
			if text == "1" {
				header := nats.Header{"Colour": {"red", "blue"}}
				return &nats.Msg{Subject: "more.one", Header: header, Reply: "ignored", Data: []byte(text)}, nil
			}
			return plain(text)
		})
		j.run()
		f.wantStored(sent...)
		for sequence, want := range map[uint64][]string{1: {"out"}, 2: {"more.one", "red", "blue"}} {
			msg, err := f.handle("out").GetMsg(f.ctx, sequence)
			must(t, err)
			wantSame(t, append([]string{msg.Subject}, msg.Header["Colour"]...), want)
		}
	})
}

func TestWriteTakesTheDefaultSubjectFromSubjects(t *testing.T) {
	f := newStreams(t)
	f.Stream(natsjs.StreamConfig{Name: "out", Subjects: []string{"a", "b"}})
	f.Publish("in", "x")
	f.copying(f.all()).run().wantRejected(-1)
	j := f.job()
	jetstream.Write(jetstream.Read(j.Pipeline, f.all(), payload), f.out("b"), plain)
	j.run()
	if stored := f.Messages("out"); len(stored) != 1 || stored[0].Subject != "b" {
		t.Errorf("stored %v", stored)
	}
}

func TestWriteRejectsWhatTheStreamWouldNotStore(t *testing.T) {
	eachWay(t, func(t *testing.T, saves bool, opts ...stage.Option) {
		f := newStreams(t)
		bad := map[string]*nats.Msg{ // by a part of the error
			"no message":     nil,
			"and not in":     {Subject: "in"},
			"no wildcards":   {Subject: "out.*"},
			"subject has":    {Subject: strings.Repeat("o", 5000)},
			"printable":      {Header: nats.Header{"a b": {"c"}}},
			"headers take":   {Header: nats.Header{"Long": {strings.Repeat("x", 1<<16)}}},
			"allows 1048576": {Data: make([]byte, 1<<20)},
		}
		if saves {
			for _, name := range []string{"Nats-Msg-Id", "nats-MSG-id", "Nats-Expected-Stream", "Nats-Expected-Last-Sequence"} {
				bad["sets "+name] = &nats.Msg{Header: nats.Header{name: {"1"}}}
			}
		}
		f.Publish("in", "good", "encode fails")
		for part := range bad {
			f.Publish("in", part, "good")
		}
		j := f.job(opts...)
		jetstream.Write(jetstream.Read(j.Pipeline, f.all(), payload), f.out(), func(text string) (*nats.Msg, error) {
			if msg, isBad := bad[text]; isBad {
				return msg, nil
			}
			if text != "good" {
				return nil, errors.New(text)
			}
			return plain(text)
		})
		j.run().wantRejected(slices.Repeat([]int64{-1}, len(bad)+1)...)
		for _, e := range j.rejected {
			if part, _ := e.Record.(string); !strings.Contains(e.Err.Error(), part) {
				t.Errorf("%q is rejected with %v", part, e.Err)
			}
		}
		f.wantStored(slices.Repeat([]string{"good"}, len(bad)+1)...)
	})
}

func TestWriteCountsItsOwnHeadersTowardsTheSize(t *testing.T) {
	eachWay(t, func(t *testing.T, _ bool, opts ...stage.Option) {
		f := newStreams(t)
		f.Stream(natsjs.StreamConfig{Name: "out", MaxMsgSize: 300})
		var sent []string
		for size := range 310 {
			sent = append(sent, strings.Repeat("x", size))
		}
		f.Publish("in", sent...)
		fitting := len(sent) - len(f.copying(f.all(), opts...).run().rejected)
		if fitting < 150 {
			t.Errorf("only %d bytes fit", fitting)
		}
		f.wantStored(sent[:fitting]...)
	})
}

func TestWriteFailsIfAMessageIsRefusedLater(t *testing.T) {
	for failure, config := range map[string]natsjs.StreamConfig{
		"exceeds maximum": {Name: "out", MaxMsgSize: 10},
		"and not out":     {Name: "out", Subjects: []string{"other"}},
	} {
		eachWay(t, func(t *testing.T, _ bool, opts ...stage.Option) {
			f := newStreams(t)
			f.Publish("in", "a")
			j := f.copying(f.live(), opts...).start().untilWritten(1)
			f.Stream(config)
			f.Publish("in", "b")
			j.wantFailure(failure)
		})
	}
}

func TestWriteFailsIfItsMessageIsNoneForThisStream(t *testing.T) {
	f := newStreams(t)
	f.Publish("in", "a")
	rolling := f.job()
	jetstream.Write(jetstream.Read(rolling.Pipeline, f.all(), payload), f.out(), func(string) (*nats.Msg, error) {
		return &nats.Msg{Header: nats.Header{natsjs.MsgRollup: {natsjs.MsgRollupAll}}}, nil
	})
	rolling.start().wantFailure("rollup not permitted")

	j := f.copying(f.live()).start().untilWritten(1)
	f.Stream(natsjs.StreamConfig{Name: "out", Subjects: []string{"other"}})
	f.Stream(natsjs.StreamConfig{Name: "usurper", Subjects: []string{"out"}})
	f.Publish("in", "b")
	j.wantFailure("usurper has taken over")
}

func TestWorkersShareAStreamWithoutACheckpoint(t *testing.T) {
	f := newStreams(t)
	f.Publish("in", numbers(100)...)
	withID := func() *job {
		j := f.job()
		jetstream.Write(jetstream.Read(j.Pipeline, f.all(), payload), f.out(), func(text string) (*nats.Msg, error) {
			return &nats.Msg{Header: nats.Header{natsjs.MsgIDHeader: {text}}, Data: []byte(text)}, nil
		})
		return j
	}
	for _, j := range []*job{f.copying(f.all()).start(), f.copying(f.all()).start(), withID().start(), withID().start()} {
		must(t, j.wait())
	}
	f.wantOutput(slices.Repeat(numbers(100), 3)...)
	for _, msg := range f.Messages("out") {
		if msg.Header.Get(natsjs.MsgIDHeader) == "" {
			t.Fatalf("message %d has no ID", msg.Sequence)
		}
	}
}

func TestClusterWriteWaitsForAFullStream(t *testing.T) {
	eachWay(t, func(t *testing.T, saves bool, opts ...stage.Option) {
		t.Parallel()
		f := streamsOn(t, natstest.NewCluster(t, *nodes))
		f.Stream(natsjs.StreamConfig{Name: "out", MaxMsgs: 10, Discard: natsjs.DiscardNew, Duplicates: time.Hour})
		f.Publish("in", numbers(30)...)
		j := f.copying(f.all(), opts...).start().untilWritten(10)
		f.Stream(natsjs.StreamConfig{Name: "out", Duplicates: time.Hour})
		must(t, j.wait())
		if saves {
			f.wantStored(numbers(30)...)
		}
		f.wantOutput(numbers(30)...)
	})
}

func TestWriteWaitsForItsServerUntilItIsCancelled(t *testing.T) {
	eachWay(t, func(t *testing.T, _ bool, opts ...stage.Option) {
		f, output := newStreams(t), natstest.New(t)
		output.Stream(natsjs.StreamConfig{Name: "out"})
		ctx, cancel := context.WithCancel(f.ctx)
		defer cancel()
		j := f.job(opts...)
		texts := jetstream.Read(j.Pipeline, f.live(), payload)
		j.keep(texts)
		jetstream.Write(texts, jetstream.Stream{JS: output.JS, Name: "out"}, plain)

		output.Kill()
		j.startWith(ctx)
		f.Publish("in", "a")
		output.Resume()
		j.until("the first is written", func() bool { return output.Count("out") == 1 })
		output.Stop()
		f.Publish("in", "b")
		j.untilRead(2)
		output.Resume()
		j.until("the second is written", func() bool { return output.Count("out") == 2 })
		wantSame(t, output.Payloads("out"), []string{"a", "b"})

		output.Kill()
		f.Publish("in", "c")
		j.untilRead(3)
		cancel()
		j.wantError(context.Canceled)
	})
}
