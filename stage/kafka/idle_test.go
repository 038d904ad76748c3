package kafka_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/agg"
	"github.com/clflow/clflow/stage/kafka"
)

// In these tests a message is an hour since 1970, and stands for half past. So no wait can pass for the time between two.
const idle = 20 * time.Millisecond

type event struct{ Time time.Time }

type hourly struct {
	Start time.Time
	N     int64
}

func eventOf(m *kgo.Record) (event, error) {
	hour, err := strconv.Atoi(string(m.Value))
	return event{time.Unix(int64(hour)*3600+1800, 0)}, err
}

func countHours(events *stage.Stream[event]) *collection[hourly] {
	return collect(agg.Group[hourly](events, agg.Fields{
		"Start": agg.Window{Time: "x.Time", Size: time.Hour, Late: time.Minute, Idle: idle},
		"N":     agg.Count(),
	}))
}

// hours returns two messages for each hour from 1 to n, since it takes two to move a clock.
func hours(n int) (values []string) {
	for i := range 2 * n {
		values = append(values, strconv.Itoa(1+i/2))
	}
	return values
}

func wantCounts(t *testing.T, rows *collection[hourly], want ...int64) {
	t.Helper()
	var got []int64
	for _, row := range rows.all() {
		got = append(got, row.N)
	}
	wantSame(t, got, want)
}

func TestAnEmptyOrCaughtUpPartitionTurnsIdle(t *testing.T) {
	f := newFixture(t)
	in := f.topic("in", 3)
	f.Produce(in.Name, 0, hours(3)...)
	f.transact(in.Name, 1, hours(1)...)(kgo.TryCommit)
	p := stage.New(f.dev)
	rows := countHours(kafka.Read(p, in, eventOf))
	r := f.start(p)
	r.until("two windows have closed", func() bool { return len(rows.all()) == 2 })
	r.stop()
	wantCounts(t, rows, 4, 2, 2)
}

// slowly takes so long over each chunk that a partition could turn idle between two of its own.
func slowly(events *stage.Stream[event]) {
	stage.ToFunc(events, func(context.Context, *stage.Chunk, []event) error {
		time.Sleep(3 * idle)
		return nil
	})
}

func TestAPartitionWithABacklogIsNotIdle(t *testing.T) {
	f := newFixture(t)
	in := f.topic("in", 2)
	f.Produce(in.Name, 0, hours(9)...)
	f.produceSingly(in.Name, 1, hours(8)...)
	p := stage.New(f.dev, stage.Depth(1))
	events := kafka.Read(p, bySips(in), eventOf)
	slowly(events)
	rows := countHours(events)
	r := f.start(p) // a late record would fail it
	r.until("eight windows have closed", func() bool { return len(rows.all()) == 8 })
	wantCounts(t, rows, 4, 4, 4, 4, 4, 4, 4, 4)
}

func TestAnEmptyPartitionTurnsIdleBesideABacklog(t *testing.T) {
	f := newFixture(t)
	in := f.topic("in", 2)
	f.produceSingly(in.Name, 0, hours(100)...)
	p := stage.New(f.dev)
	events := kafka.Read(p, bySips(in), eventOf)
	seen, rows := collect(events), countHours(events)
	slowly(events)
	f.start(p).until("a window has closed", func() bool { return len(rows.all()) > 0 })
	if len(seen.all()) == 200 {
		t.Error("it took until the backlog had been read")
	}
}

func TestAPartitionThatCannotBeReadIsNotIdle(t *testing.T) {
	f, cluster := faultyFixture(t)
	in := f.topic("in", 3)
	f.Produce(in.Name, 0, hours(3)...)
	f.Produce(in.Name, 1, hours(1)...)
	end := f.transact(in.Name, 2, hours(2)...)
	outage := always(kmsg.Fetch, kerr.KafkaStorageError)
	outage.Partitions = []int32{1}
	fault := cluster.Fault(outage)
	p := stage.New(f.dev)
	events := kafka.Read(p, in, eventOf)
	seen, rows := collect(events), countHours(events)
	r := f.start(p)
	r.untilWarned("KAFKA_STORAGE_ERROR", in)
	fault.Remove()
	r.until("the outage is over", func() bool { return len(seen.all()) == 8 })
	time.Sleep(10 * idle) // for a window to close too soon
	end(kgo.TryCommit)
	r.until("two windows have closed", func() bool { return len(rows.all()) == 2 })
	wantCounts(t, rows, 6, 4)
}

func TestAGroupWithoutACheckpointIsRefusedBesideState(t *testing.T) {
	f := newFixture(t)
	in := untilEnd(f.sharedTopic(1))
	f.Produce(in.Name, 0, hours(1)...)
	p := stage.New(f.dev)
	countHours(kafka.Read(p, in, eventOf))
	err := f.run(p)
	wantIs(t, err, clmem.ErrInvalid)
	wantError(t, err, "Checkpoint")

	p = stage.New(f.dev, f.checkpoint())
	rows := countHours(kafka.Read(p, in, eventOf))
	must(t, f.run(p))
	wantCounts(t, rows, 2)
}

func TestUnderBackPressureOnlyQuietPartitionsAreAskedAfter(t *testing.T) {
	f, cluster := faultyFixture(t, kfake.NumBrokers(1))
	in := f.topic("in", 2)
	f.produceSingly(in.Name, 0, hours(20)...)
	fetchesOf := func(partition int32) *kfake.FaultHandle {
		return cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Partitions: []int32{partition}, Count: -1, Observe: true})
	}
	behind, quiet := fetchesOf(0), fetchesOf(1)
	r := f.startStuck(bySips(in))
	r.until("the empty partition is asked after", func() bool { return quiet.Hits() > behind.Hits()+3 })
	if n := behind.Hits(); n > 20 {
		t.Errorf("the backlog was fetched %d times", n)
	}
}
