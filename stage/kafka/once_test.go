package kafka_test

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/clflow/clflow/internal/kafkatest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/internal/disk"
	"github.com/clflow/clflow/stage/internal/resumetest"
	"github.com/clflow/clflow/stage/kafka"
)

// A job writes chunks to a topic. It saves only at its start and its end, so they are one delivery.
type job struct {
	*fixture
	out    kafka.Topic
	folder string
}

func (f *fixture) job() job { return job{f, f.topic("out", 1), f.t.TempDir()} }

func (j job) try(chunks ...[]string) error {
	return j.run(j.writing(j.out, chunks, stage.Checkpoint(j.folder, time.Hour)))
}

func (j job) copy() job {
	folder := j.t.TempDir()
	must(j.t, os.CopyFS(folder, os.DirFS(j.folder)))
	j.folder = folder
	return j
}

func (j job) want(chunks ...[]string) {
	j.t.Helper()
	wantSame(j.t, j.Values(j.out.Name), slices.Concat(chunks...))
}

// group returns the one that has the marker.
func (j job) group() string {
	groups, err := j.Admin.ListGroups(j.ctx)
	must(j.t, err)
	for name := range groups {
		if strings.HasPrefix(name, "clflow-") && len(j.Committed(name, j.out.Name)) > 0 {
			return name
		}
	}
	j.t.Fatal("no group has a marker")
	return ""
}

// forget returns the group that it has deleted.
func (j job) forget() string {
	group := j.group()
	_, err := j.Admin.DeleteGroup(j.ctx, group)
	must(j.t, err)
	return group
}

// crash runs it, and fails a call on its folder: the one after the results are saved, or else the first after they are delivered.
// No other test may run meanwhile.
func (j job) crash(isDelivered bool, chunks ...[]string) {
	j.t.Helper()
	intercept, last := disk.Intercept, chunks[len(chunks)-1]
	defer func() { disk.Intercept = intercept }()
	var isSaved, hasSynced bool
	disk.Intercept = func(c disk.Call, do func([]byte) error) error {
		if isSaved && (hasSynced || !isDelivered) {
			return resumetest.ErrCrash
		}
		hasSynced = isSaved
		if c.Verb == "rename" {
			saved, err := os.ReadFile(c.From)
			isSaved = err == nil && strings.Contains(string(saved), last[len(last)-1])
		}
		return do(c.Data)
	}
	wantIs(j.t, j.try(chunks...), resumetest.ErrCrash)
}

var first, second, third = series("first", 3), series("second", 4), series("third", 2)

func TestACrashAroundADeliveryRepeatsAndLosesNothing(t *testing.T) {
	j := fixtureOn(t, kafkatest.New(t)).job()
	j.crash(false, first)
	j.want()
	j.crash(true, first, second)
	j.want(first, second)
	j.Produce(j.out.Name, 0, "another's")
	must(t, j.try(first, second))
	must(t, j.try(first, second, third))
	j.want(first, second, []string{"another's"}, third)
}

func TestAForgottenMarkerMattersOnlyWhileResultsAreOwed(t *testing.T) {
	j := fixtureOn(t, kafkatest.New(t)).job()
	must(t, j.try(first))
	j.forget()
	j.crash(false, first, second) // it has committed the marker anew
	group := j.forget()
	wantError(t, j.try(first, second), "has forgotten whether the last delivery", group, "offset 3 if it lacks them, or 7 if")
	j.want(first)
	j.commit(group, j.out.Name, 3)
	j.crash(true, first, second, third)
	j.forget()
	wantError(t, j.try(first, second, third), "offset 7 if it lacks them, or 9 if")
	j.commit(group, j.out.Name, 9)
	must(t, j.try(first, second, third))
	j.want(first, second, third)
}

func TestACopyOfTheFolderIsNoticed(t *testing.T) {
	j := fixtureOn(t, kafkatest.New(t)).job()
	must(t, j.try(first))
	old, other := j.copy(), j.copy()
	other.crash(false, first, series("otherwise", len(second)))
	must(t, j.try(first, second))
	wantError(t, old.try(first, third), "counts 7 messages", "only 3", "old copy")
	wantError(t, other.try(first, third), "are not those of the checkpoint")
	j.commit(j.group(), j.out.Name, 2)
	wantError(t, j.try(first, second, third), "delivered 7 messages", "only 2")
	j.want(first, second)
}

func TestASinkResumesOnlyOnItsOwnTopic(t *testing.T) {
	j := newFixture(t).job()
	must(t, j.try(first))
	moved := j
	moved.out = j.topic("other", 1)
	wantError(t, moved.try(first, second), "kafka.Write to "+j.out.Name)
	j.deleteTopic(j.out.Name)
	j.Topic("out", 1)
	wantError(t, j.try(first, second), "made again")
	j.want()
}

func TestTwoSinksMayWriteOneTopic(t *testing.T) {
	f := newFixture(t)
	out, job, all := f.topic("out", 2), resumetest.NewJob(t), slices.Concat(first, second, third)
	for _, end := range resumetest.EverEnding(3) {
		job.Run(f.dev, func(p *stage.Pipeline) {
			values := resumetest.Source(p, resumetest.Pieces(first, second, third), end)
			kafka.Write(values, out, messageOf)
			kafka.Write(values, out, messageOf)
		})
	}
	wantSame(t, sorted(f.Values(out.Name)), sorted(slices.Concat(all, all)))
}

func TestALargeDeliveryResumesAtTheTransactionThatFailed(t *testing.T) {
	f, cluster := faultyFixture(t)
	for name, c := range map[string]struct {
		values    []string
		committed int
	}{
		"many": {series("", 60_000), 50_000},
		"long": {series(strings.Repeat("x", 900_000), 21), 19},
	} {
		j, commits := job{f, f.topic(name, 1), t.TempDir()}, 0
		fault := always(kmsg.EndTxn, kerr.TransactionalIDAuthorizationFailed)
		fault.When = func(kmsg.Request) bool { commits++; return commits > 1 }
		handle := cluster.Fault(fault)
		wantIs(t, j.try(c.values), kerr.TransactionalIDAuthorizationFailed)
		handle.Remove()
		j.Produce(j.out.Name, 0, "between") // no open transaction hides it
		j.want(c.values[:c.committed], []string{"between"})
		must(t, j.try(c.values))
		j.want(c.values[:c.committed], []string{"between"}, c.values[c.committed:])
	}
}

func TestATransactionThatFailsIsMadeAgain(t *testing.T) {
	f, cluster := faultyFixture(t)
	for key, failure := range map[kmsg.Key]*kerr.Error{
		kmsg.InitProducerID:  kerr.CoordinatorLoadInProgress,
		kmsg.Produce:         kerr.InvalidProducerEpoch,
		kmsg.AddOffsetsToTxn: kerr.ProducerFenced,
		kmsg.TxnOffsetCommit: kerr.TransactionAbortable,
		kmsg.EndTxn:          kerr.InvalidTxnState,
	} {
		j := job{f, f.topic(key.Name(), 1), t.TempDir()}
		fault := cluster.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Err: failure})
		must(t, j.try(first))
		j.want(first)
		if fault.Hits() != 1 {
			t.Errorf("%s did not fail", key.Name())
		}
	}
}

// A deafConn loses the answer to the next commit of a transaction.
type deafConn struct {
	net.Conn
	isDeaf, isDue *atomic.Bool
}

func (c deafConn) Write(request []byte) (int, error) {
	if binary.BigEndian.Uint16(request[4:]) == uint16(kmsg.EndTxn) && c.isDue.Swap(false) {
		c.isDeaf.Store(true)
	}
	return c.Conn.Write(request)
}

func (c deafConn) Read(answer []byte) (int, error) {
	n, err := c.Conn.Read(answer)
	if c.isDeaf.Load() {
		return 0, io.EOF
	}
	return n, err
}

func TestACommitWhoseAnswerIsLostIsNotRepeated(t *testing.T) {
	j := newFixture(t).job()
	var isDue atomic.Bool
	isDue.Store(true)
	j.out = with(j.out, kgo.RequestRetries(0), kgo.Dialer(func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		return deafConn{conn, new(atomic.Bool), &isDue}, err
	}))
	must(t, j.try(first))
	j.want(first)
	if isDue.Load() {
		t.Error("no answer was lost")
	}
}

func TestOlderBrokersWorkToo(t *testing.T) {
	f, _ := faultyFixture(t, kfake.MaxVersions(kversion.V2_8_0()))
	in, out := f.topic("in", 1), f.topic("out", 1)
	for _, values := range [][]string{first, second} {
		f.Produce(in.Name, 0, values...)
		must(t, f.relay(untilEnd(in), out, f.checkpoint()).wait())
	}
	wantSame(t, f.Values(out.Name), slices.Concat(first, second))
}
