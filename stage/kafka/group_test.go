package kafka_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/kafka"
)

// brisk has a worker soon notice a rebalance.
func brisk(t kafka.Topic) kafka.Topic { return with(t, kgo.HeartbeatInterval(50*time.Millisecond)) }

func (f *fixture) sharedTopic(partitions int) kafka.Topic {
	in := brisk(f.topic("in", partitions))
	in.Group = f.Name("workers")
	return in
}

// members returns how many of a group's have partitions.
func (f *fixture) members(group string) (n int) {
	described, err := f.Admin.DescribeGroups(f.ctx, group)
	must(f.t, err)
	for _, member := range described[group].Members {
		if assigned, ok := member.Assigned.AsConsumer(); ok && len(assigned.Topics) > 0 && described[group].State == "Stable" {
			n++
		}
	}
	return n
}

func TestAGroupGoesOnFromItsOffsets(t *testing.T) {
	f := newFixture(t)
	in := f.sharedTopic(3)
	f.Produce(in.Name, 0, "a", "b")
	f.transact(in.Name, 1, "c")(kgo.TryCommit)
	f.commit(in.Group, in.Name, 1)
	f.wantRead(in, []string{"b", "c"})
	if committed := f.Committed(in.Group, in.Name); !maps.Equal(committed, map[int32]int64{0: 2, 1: 2, 2: 0}) {
		t.Errorf("the group has %v", committed)
	}
	if members := f.members(in.Group); members > 0 {
		t.Errorf("the group still has %d members", members)
	}
	f.wantRead(in, nil)
	f.Produce(in.Name, 2, "d")
	f.wantRead(in, []string{"d"})
}

func TestAGroupCommitsOnlyAfterTheSinks(t *testing.T) {
	f := newFixture(t)
	in, errSink := f.sharedTopic(1), errors.New("the sink has failed")
	f.produceSingly(in.Name, 0, "a", "b", "c", "d")
	p := stage.New(f.dev)
	stage.ToFunc(kafka.Read(p, bySips(in), valueOf), func(_ context.Context, _ *stage.Chunk, values []string) error {
		if !slices.Contains(values, "b") {
			return nil
		}
		for f.Committed(in.Group, in.Name)[0] == 0 && f.ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		return errSink
	})
	wantIs(t, f.run(p), errSink)
	f.wantRead(in, []string{"b", "c", "d"})
}

func TestWorkersShareThePartitionsAndHandThemOver(t *testing.T) {
	f := newFixture(t)
	in := f.sharedTopic(2)
	var all []string
	produce := func(prefix string) {
		for i, value := range series(prefix, 2) {
			f.Produce(in.Name, i, value)
			all = append(all, value)
		}
	}
	first, gotFirst := f.follow(in)
	produce("a")
	first.until("a commit", func() bool { return maps.Equal(f.Committed(in.Group, in.Name), map[int32]int64{0: 1, 1: 1}) })
	second, gotSecond := f.follow(in)
	second.until("it has a partition", func() bool { return f.members(in.Group) == 2 })
	produce("b")
	second.untilHas(gotSecond, 1)
	first.untilHas(gotFirst, 3)
	second.stop()
	produce("c")
	first.untilHas(gotFirst, 5)
	first.stop()
	wantSame(t, sorted(slices.Concat(gotFirst.all(), gotSecond.all())), all)
}

func TestARebalanceDuringABacklogLosesNothing(t *testing.T) {
	f := newFixture(t)
	in := bySips(f.sharedTopic(2))
	f.produceSingly(in.Name, 0, series("a", 20)...)
	f.produceSingly(in.Name, 1, series("b", 20)...)
	p := stage.New(f.dev)
	values := kafka.Read(p, untilEnd(in), valueOf)
	gotFirst, g := collect(values), gateOn(values)
	first := f.start(p)
	first.until("the first chunk", g.reached.Load)
	second, gotSecond := f.follow(untilEnd(in))
	second.untilHas(gotSecond, 20) // and then it waits for the first
	close(g.opened)
	must(t, first.wait())
	must(t, second.wait())
	wantSame(t, distinct(slices.Concat(gotFirst.all(), gotSecond.all())), slices.Concat(series("a", 20), series("b", 20)))
	if n := len(gotFirst.all()); n >= 40 {
		t.Errorf("the first worker read %d messages, and so also those that it gave up", n)
	}
}

func TestUntilEndTakesOverFromAWorkerThatFails(t *testing.T) {
	f := newFixture(t)
	in := f.sharedTopic(2)
	f.Produce(in.Name, 0, "a")
	f.Produce(in.Name, 1, "b")
	stuck := f.startStuck(in)
	r, got := f.follow(untilEnd(in))
	r.untilHas(got, 1)
	stuck.cancel()
	must(t, r.wait())
	wantSame(t, sorted(got.all()), []string{"a", "b"})
}

func TestUntilEndDoesNotWaitForALiveWorkerForGood(t *testing.T) {
	f := killableFixture(t) // only the test's own broker allows so short a session
	in := f.sharedTopic(2)
	f.Produce(in.Name, 0, "a")
	f.Produce(in.Name, 1, "b")
	f.startStuck(in)
	_, err := f.read(with(in, kgo.SessionTimeout(500*time.Millisecond)))
	must(t, err)
}

// startStuck starts a worker whose sink never returns.
func (f *fixture) startStuck(in kafka.Topic) *running {
	p := stage.New(f.dev)
	g := gateOn(kafka.Read(p, in, valueOf))
	r := f.start(p)
	r.until("the first chunk", g.reached.Load)
	return r
}

func TestAWorkerOutlastsItsBroker(t *testing.T) {
	f := killableFixture(t)
	in := f.sharedTopic(1)
	r, got := f.follow(with(in, kgo.SessionTimeout(2*time.Second)))
	f.Produce(in.Name, 0, "a")
	r.untilHas(got, 1)
	f.Kill()
	f.Resume()
	f.Produce(in.Name, 0, "b")
	r.until("both are committed", func() bool { return f.Committed(in.Group, in.Name)[0] == 2 })
	f.Kill()
	r.stop()
	wantSame(t, distinct(got.all()), []string{"a", "b"})
}
