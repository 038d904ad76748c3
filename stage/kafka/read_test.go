package kafka_test

import (
	"context"
	"errors"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/kafka"
)

func TestEachPartitionIsReadInOrderUnderItsName(t *testing.T) {
	f, _ := faultyFixture(t)
	in, want := f.topic("in", 5), map[string][]string{}
	for i, prefix := range []string{"0", "1", "2", "3"} {
		want[in.Name+"/"+prefix] = series(prefix, 20_000)
		f.Produce(in.Name, i, want[in.Name+"/"+prefix]...)
	}
	p, got := stage.New(f.dev), map[string][]string{}
	stage.ToFunc(kafka.Read(p, untilEnd(in), valueOf), func(_ context.Context, c *stage.Chunk, values []string) error {
		got[c.Partition()] = append(got[c.Partition()], values...)
		return nil
	})
	must(t, f.run(p))
	for name := range want {
		wantSame(t, got[name], want[name])
	}
	in.Partitions = []int32{4, 2}
	f.wantRead(in, series("2", 20_000))
}

func TestNoPartitionRunsFarAhead(t *testing.T) {
	f := newFixture(t)
	in := f.topic("in", 3)
	for i, prefix := range []string{"a", "b", "c"} {
		f.produceSingly(in.Name, i, series(prefix, 20)...)
	}
	// With FetchMaxBytes, an answer has room for only one partition.
	for _, from := range []kafka.Topic{bySips(in), with(in, kgo.FetchMaxBytes(1))} {
		got, err := f.read(from)
		must(t, err)
		counts := make([]int, 3)
		for _, value := range got {
			counts[value[0]-'a']++
			if slices.Max(counts)-slices.Min(counts) > 1 {
				t.Fatalf("they came as %q", got)
			}
		}
		wantSame(t, counts, []int{20, 20, 20})
	}
}

func TestOnlyWhatIsCommittedIsRead(t *testing.T) {
	f := newFixture(t)
	in := f.topic("in", 3)
	f.transact(in.Name, 0, "a")(kgo.TryCommit)
	f.transact(in.Name, 0, "aborted", "too")(kgo.TryAbort)
	f.transact(in.Name, 0, "b")(kgo.TryCommit)
	f.transact(in.Name, 1, "only aborted")(kgo.TryAbort)
	f.Produce(in.Name, 2, "c")
	end := f.transact(in.Name, 2, "open")
	f.Produce(in.Name, 2, "behind it")
	// No option of the user's changes that.
	in = with(in, kgo.FetchIsolationLevel(kgo.ReadUncommitted()), kgo.KeepControlRecords(), kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()))
	f.wantRead(in, []string{"a", "b", "c"})
	f.wantRead(bySips(in), []string{"a", "b", "c"})
	end(kgo.TryCommit)
	f.wantRead(in, []string{"a", "b", "c", "open", "behind it"})
}

func TestTheGapsOfCompactionArePassedOver(t *testing.T) {
	f, cluster := faultyFixture(t)
	in, client := f.topic("in", 1, "cleanup.policy=compact"), f.Connect()
	for _, value := range []string{"a1", "b1", "b2", "c1", "b3"} {
		must(t, client.ProduceSync(f.ctx, &kgo.Record{Topic: in.Name, Key: []byte(value[:1]), Value: []byte(value)}).FirstErr())
	}
	cluster.Compact()
	want := f.Values(in.Name)
	if len(want) == 5 {
		t.Fatal("nothing was compacted")
	}
	f.wantRead(bySips(in), want)
}

func TestNothingPastTheEndIsRead(t *testing.T) {
	f := newFixture(t)
	in := f.topic("in", 2)
	f.Produce(in.Name, 0, "before")
	p := stage.New(f.dev)
	got := collect(kafka.Read(p, with(untilEnd(in), kgo.WithHooks(&afterSurvey{do: func() {
		f.Produce(in.Name, 0, "after")
		f.Produce(in.Name, 1, "after")
	}})), valueOf))
	must(t, f.run(p))
	wantSame(t, got.all(), []string{"before"})
}

// afterSurvey is a hook that is called once a source has found the end, which takes three requests.
type afterSurvey struct {
	do     func()
	listed int
}

func (h *afterSurvey) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key != kmsg.ListOffsets.Int16() {
		return
	}
	h.listed++
	if h.listed == 3 {
		h.do()
	}
}

func TestReadingStartsAtTheOldestMessageThatIsLeft(t *testing.T) {
	f := newFixture(t)
	in := f.topic("in", 2)
	f.wantRead(in, nil)
	f.Produce(in.Name, 0, "a", "b", "c")
	f.Produce(in.Name, 1, "d")
	f.deleteBefore(in.Name, 0, 2)
	f.deleteBefore(in.Name, 1, 1)
	f.wantRead(in, []string{"c"})
}

func TestAnErrorOfDecodeRejectsItsMessage(t *testing.T) {
	f := newFixture(t)
	in, errBad := f.topic("in", 2), errors.New("bad")
	f.Produce(in.Name, 1, "deleted", "a", "bad", "b")
	f.deleteBefore(in.Name, 1, 1)
	read := func(opts ...stage.Option) ([]string, error) {
		p := stage.New(f.dev, opts...)
		got := collect(kafka.Read(p, untilEnd(in), func(m *kgo.Record) (string, error) {
			if string(m.Value) == "bad" {
				return "", errBad
			}
			return string(m.Value), nil
		}))
		err := f.run(p)
		return got.all(), err
	}
	onReject, rejects := rejecting()
	got, err := read(onReject)
	must(t, err)
	wantSame(t, got, []string{"a", "b"})
	wantSame(t, linesOf(rejects), []int64{2})
	if e := rejects.all()[0]; e.Partition != in.Name+"/1" || e.Record != "bad" || !errors.Is(e, errBad) {
		t.Errorf("rejected %#v", e)
	}
	got, err = read()
	wantIs(t, err, errBad)
	wantSame(t, got, []string{"a"})
}

func TestALaterStageRejectsARecordByItsOffset(t *testing.T) {
	f := newFixture(t)
	in := f.topic("in", 1)
	f.transact(in.Name, 0, "aborted")(kgo.TryAbort)
	f.Produce(in.Name, 0, "2026", "no year", "9999", "2027")
	onReject, rejects := rejecting()
	p := stage.New(f.dev, onReject)
	got := collect(kafka.Read(p, untilEnd(in), func(m *kgo.Record) (time.Time, error) { return time.Parse("2006", string(m.Value)) }))
	must(t, f.run(p))
	wantSame(t, linesOf(rejects), []int64{3, 4})
	if len(got.all()) != 2 {
		t.Errorf("got %v", got.all())
	}
}

func TestAnAddedPartitionIsReadFromItsBeginning(t *testing.T) {
	f := newFixture(t)
	in := f.topic("in", 1)
	shared := in
	shared.Group = f.Name("workers")
	f.Produce(in.Name, 0, "a")
	alone, got := f.follow(in)
	worker, gotShared := f.follow(brisk(shared))
	alone.untilHas(got, 1)
	worker.untilHas(gotShared, 1)
	f.addPartition(in.Name, 2, "b", "c")
	alone.untilHas(got, 3)
	worker.untilHas(gotShared, 3)
	alone.stop()
	wantSame(t, got.all(), []string{"a", "b", "c"})
}

func TestMessagesThatAreDeletedUnreadFailTheRun(t *testing.T) {
	f := newFixture(t)
	in := f.topic("in", 1)
	f.produceSingly(in.Name, 0, series("", 30)...)
	p := stage.New(f.dev)
	values := kafka.Read(p, bySips(in), valueOf)
	got, g := collect(values), gateOn(values)
	r := f.start(p)
	r.until("the first chunk", g.reached.Load)
	f.deleteBefore(in.Name, 0, 29)
	close(g.opened)
	wantError(t, r.wait(), in.Name+"/0 now begins at offset 29")
	wantSame(t, got.all(), series("", len(got.all())))
}

func TestATopicThatGoesFailsTheRun(t *testing.T) {
	f := newFixture(t)
	deleted, remade := f.topic("deleted", 1), f.topic("remade", 1)
	var runs []*running
	for _, in := range []kafka.Topic{deleted, remade} {
		f.Produce(in.Name, 0, "a")
		r, got := f.follow(in)
		r.untilHas(got, 1)
		f.deleteTopic(in.Name)
		runs = append(runs, r)
	}
	f.Topic("remade", 1)
	wantError(t, runs[0].wait(), deleted.Name, "does not exist")
	wantError(t, runs[1].wait(), remade.Name, "the topic ") // a slow test may leave it missing for long
}

func TestWhatIsMissingIsAnErrorAndIsNotCreated(t *testing.T) {
	f, cluster := faultyFixture(t, kfake.AllowAutoTopicCreation())
	missing := with(kafka.Topic{Name: "missing", Client: f.Client()}, kgo.AllowAutoTopicCreation())
	reading, _ := f.follow(missing)
	wantError(t, f.write(missing, []string{"a"}), "writing missing", "does not exist")
	wantError(t, reading.wait(), "reading missing", "does not exist")
	if cluster.TopicInfo("missing") != nil {
		t.Error("the topic was created")
	}
	in := f.topic("in", 2)
	in.Partitions = []int32{1, 2}
	_, err := f.read(in)
	wantError(t, err, "no partition 2")
}

func TestARefusalFailsTheRun(t *testing.T) {
	f, cluster := faultyFixture(t)
	in := f.topic("in", 1)
	f.Produce(in.Name, 0, "a")
	in.Group = "workers"
	for key, refusal := range map[kmsg.Key]*kerr.Error{
		kmsg.Metadata:     kerr.TopicAuthorizationFailed,
		kmsg.ListOffsets:  kerr.TopicAuthorizationFailed,
		kmsg.Fetch:        kerr.TopicAuthorizationFailed,
		kmsg.JoinGroup:    kerr.GroupAuthorizationFailed,
		kmsg.OffsetFetch:  kerr.GroupAuthorizationFailed,
		kmsg.OffsetCommit: kerr.GroupAuthorizationFailed,
	} {
		t.Log(key.Name())
		fault := cluster.Fault(always(key, refusal))
		r, _ := f.follow(brisk(in))
		wantIs(t, r.wait(), refusal)
		fault.Remove()
	}
}

func TestReadingFollowsTheLeaders(t *testing.T) {
	f, cluster := faultyFixture(t)
	in := f.topic("in", 4)
	r, got := f.follow(bySips(in))
	all := series("", 48)
	for i, value := range all {
		f.Produce(in.Name, i%4, value)
		if i%8 == 7 {
			r.untilHas(got, i-4)
			cluster.ShufflePartitionLeaders()
		}
	}
	r.untilHas(got, len(all))
	r.stop()
	wantSame(t, sorted(got.all()), all)
}

func TestASourceWaitsForABrokerThatIsAway(t *testing.T) {
	f := killableFixture(t)
	in := f.topic("awaited", 2)
	f.Produce(in.Name, 0, "a")
	before, got := f.follow(in)
	before.untilHas(got, 1)
	stopped, _ := f.follow(in)
	f.Kill()
	during, gotLater := f.follow(in)
	cancelled, _ := f.follow(in)
	before.untilWarned("waiting for a broker", in)
	stopped.stop()
	cancelled.cancel()
	wantIs(t, cancelled.wait(), context.Canceled)
	f.Resume()
	f.Produce(in.Name, 0, "b")
	before.untilHas(got, 2)
	during.untilHas(gotLater, 2)
	before.stop()
	during.stop()
	wantSame(t, got.all(), []string{"a", "b"})
	wantSame(t, gotLater.all(), []string{"a", "b"})
}

func TestACertificateThatIsNotTrustedFailsTheRun(t *testing.T) {
	t.Parallel()
	server := httptest.NewTLSServer(nil) // it has a certificate, and the handshake is all that matters
	defer server.Close()
	p := stage.New(cltest.Open(t))
	collect(kafka.ReadText(p, kafka.Topic{Name: "in", Client: []kgo.Opt{kgo.SeedBrokers(server.Listener.Addr().String()), kgo.DialTLS()}}))
	_, err := p.Run(cltest.Context(t))
	wantError(t, err, "certificate")
}

func linesOf(rejects *collection[*stage.RecordError]) (lines []int64) {
	for _, e := range rejects.all() {
		lines = append(lines, e.Line)
	}
	return lines
}
