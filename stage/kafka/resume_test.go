package kafka_test

import (
	"context"
	"maps"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/kafka"
)

func TestASourceResumesAndTakesTheEndAnew(t *testing.T) {
	f := newFixture(t)
	in := f.topic("in", 3)
	in.Partitions = []int32{0, 1}
	f.Produce(in.Name, 0, "a", "b")
	f.Produce(in.Name, 2, "c")
	f.wantRead(in, []string{"a", "b"}, f.checkpoint())
	f.wantRead(in, nil, f.checkpoint())
	f.Produce(in.Name, 0, "d")
	f.Produce(in.Name, 1, "e")
	f.deleteBefore(in.Name, 0, 2)
	f.addPartition(in.Name, 4, "f")
	in.Partitions = nil
	f.wantRead(in, []string{"c", "d", "e", "f"}, f.checkpoint())
}

func TestASourceResumesOnlyWhereItLeftOff(t *testing.T) {
	f := newFixture(t)
	in := f.topic("in", 2)
	f.Produce(in.Name, 0, "a")
	f.wantRead(in, []string{"a"}, f.checkpoint())
	wantRefused := func(from kafka.Topic, parts ...string) {
		t.Helper()
		got, err := f.read(from, f.checkpoint())
		wantError(t, err, parts...)
		wantSame(t, got, nil)
	}
	fewer := in
	fewer.Partitions = []int32{0}
	wantRefused(fewer, in.Name+"/1", "no longer among")
	wantRefused(f.topic("other", 2), in.Name+"/0", "no longer among")

	f.Produce(in.Name, 1, "lost", "b") // it had no message, but it had a position
	f.deleteBefore(in.Name, 1, 1)
	wantRefused(in, in.Name+"/1 now begins at offset 1", "from 0 on")

	f.deleteTopic(in.Name)
	f.Produce(f.Topic("in", 2), 0, "c", "d")
	wantRefused(in, "made again")
}

func TestAPartitionThatEndsBeforeThePositionIsAnError(t *testing.T) {
	f := newFixture(t)
	in := f.topic("in", 1)
	in.Group = f.Name("workers")
	f.Produce(in.Name, 0, "a")
	f.commit(in.Group, in.Name, 5)
	r, _ := f.follow(in)
	wantError(t, r.wait(), in.Name+"/0 now ends at offset 1", "up to 5")
}

func TestWithACheckpointTheGroupOnlyShowsTheLag(t *testing.T) {
	f := newFixture(t)
	in := f.topic("in", 3)
	in.Group, in.Partitions = f.Name("lag"), []int32{0, 1}
	f.Produce(in.Name, 0, "a", "b")
	f.commit(in.Group, in.Name, 1)
	r, got := f.follow(in, f.checkpoint())
	r.until("the lag is shown", func() bool { return maps.Equal(f.Committed(in.Group, in.Name), map[int32]int64{0: 2, 1: 0}) })
	if members := f.members(in.Group); members > 0 {
		t.Errorf("the group has %d members", members)
	}
	f.transact(in.Name, 1, "c")(kgo.TryCommit)
	r.untilHas(got, 3)
	r.stop()
	wantSame(t, got.all(), []string{"a", "b", "c"})
	f.Produce(in.Name, 0, "d")
	f.wantRead(in, []string{"d"}, f.checkpoint())
	if committed := f.Committed(in.Group, in.Name); !maps.Equal(committed, map[int32]int64{0: 3, 1: 2}) {
		t.Errorf("the group has %v", committed)
	}
}

func TestTheLagShowsOnlyWhatIsSaved(t *testing.T) {
	f := newFixture(t)
	in := f.topic("in", 1)
	in.Group = f.Name("lag")
	f.Produce(in.Name, 0, "a")
	p := stage.New(f.dev, stage.Checkpoint(f.folder, time.Hour))
	got := collect(kafka.Read(p, in, valueOf))
	r := f.start(p)
	r.untilHas(got, 1)
	r.cancel()
	wantIs(t, r.wait(), context.Canceled)
	if committed := f.Committed(in.Group, in.Name); committed[0] != 0 {
		t.Errorf("the group has %v", committed)
	}
}

func TestAFailureToShowTheLagIsOnlyLogged(t *testing.T) {
	f, cluster := faultyFixture(t)
	in := f.topic("in", 1)
	in.Group = "lag"
	cluster.Fault(always(kmsg.OffsetCommit, kerr.GroupAuthorizationFailed))
	r, got := f.follow(in, f.checkpoint())
	r.untilWarned("not committed", in)
	f.Produce(in.Name, 0, "a")
	r.untilHas(got, 1)
	r.stop()
}
