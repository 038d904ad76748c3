package kafka_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/kafkatest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/kafka"
)

// logged has all that any test has logged through slog.
var logged collection[string]

type logWriter struct{}

func (logWriter) Write(line []byte) (int, error) {
	logged.add(string(line))
	return len(line), nil
}

func TestMain(m *testing.M) {
	if os.Getenv(workerVariable) != "" {
		os.Exit(work())
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(logWriter{}, nil)))
	cltest.Main(m)
}

// A collection is a slice that a pipeline fills while a test looks.
type collection[T any] struct {
	mu     sync.Mutex
	values []T
}

func (c *collection[T]) add(values ...T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.values = append(c.values, values...)
}

func (c *collection[T]) all() []T {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.values)
}

func collect[T any](in *stage.Stream[T]) *collection[T] {
	c := new(collection[T])
	stage.ToFunc(in, func(_ context.Context, _ *stage.Chunk, values []T) error {
		c.add(values...)
		return nil
	})
	return c
}

// rejecting returns an option that collects the bad records.
func rejecting() (stage.Option, *collection[*stage.RecordError]) {
	c := new(collection[*stage.RecordError])
	return stage.OnReject(func(e *stage.RecordError) error {
		c.add(e)
		return nil
	}), c
}

type fixture struct {
	*kafkatest.Broker
	t      testing.TB
	ctx    context.Context
	dev    *clmem.Device
	folder string // for a checkpoint
}

// newFixture also lets the test run beside others, since most of them wait.
func newFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	return fixtureOn(t, kafkatest.New(t))
}

func killableFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	return fixtureOn(t, kafkatest.NewKillable(t))
}

func fixtureOn(t testing.TB, broker *kafkatest.Broker) *fixture {
	t.Helper()
	return &fixture{Broker: broker, t: t, ctx: cltest.Context(t), dev: cltest.Open(t), folder: t.TempDir()}
}

// topic creates one.
func (f *fixture) topic(base string, partitions int, configs ...string) kafka.Topic {
	f.t.Helper()
	return kafka.Topic{Name: f.Topic(base, partitions, configs...), Client: f.Client()}
}

func untilEnd(t kafka.Topic) kafka.Topic {
	t.UntilEnd = true
	return t
}

func with(t kafka.Topic, opts ...kgo.Opt) kafka.Topic {
	t.Client = slices.Concat(t.Client, opts)
	return t
}

func (f *fixture) checkpoint() stage.Option { return stage.Checkpoint(f.folder, 10*time.Millisecond) }

func (f *fixture) run(p *stage.Pipeline) error {
	_, err := p.Run(f.ctx)
	return err
}

// read returns the values of a topic's messages, until its end.
func (f *fixture) read(from kafka.Topic, opts ...stage.Option) ([]string, error) {
	p := stage.New(f.dev, opts...)
	got := collect(kafka.Read(p, untilEnd(from), valueOf))
	err := f.run(p)
	return got.all(), err
}

func (f *fixture) wantRead(from kafka.Topic, want []string, opts ...stage.Option) {
	f.t.Helper()
	got, err := f.read(from, opts...)
	must(f.t, err)
	wantSame(f.t, sorted(got), sorted(want))
}

// A running is a pipeline whose Run has been called.
type running struct {
	*stage.Pipeline
	f      *fixture
	cancel context.CancelFunc
	ended  chan struct{}
	err    error
}

func (f *fixture) start(p *stage.Pipeline) *running {
	ctx, cancel := context.WithCancel(f.ctx)
	r := &running{Pipeline: p, f: f, cancel: cancel, ended: make(chan struct{})}
	go func() {
		defer close(r.ended)
		_, r.err = p.Run(ctx)
	}()
	f.t.Cleanup(func() {
		cancel()
		<-r.ended
	})
	return r
}

// follow starts a pipeline that collects a topic's values.
func (f *fixture) follow(from kafka.Topic, opts ...stage.Option) (*running, *collection[string]) {
	p := stage.New(f.dev, opts...)
	got := collect(kafka.Read(p, from, valueOf))
	return f.start(p), got
}

func (r *running) wait() error {
	<-r.ended
	return r.err
}

func (r *running) stop() {
	r.f.t.Helper()
	r.Stop()
	must(r.f.t, r.wait())
}

// until fails the test if the run ends first.
func (r *running) until(what string, condition func() bool) {
	r.f.t.Helper()
	for !condition() {
		select {
		case <-r.ended:
			r.f.t.Fatalf("Run returned %v before %s", r.err, what)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (r *running) untilHas(c *collection[string], n int) {
	r.f.t.Helper()
	r.until(fmt.Sprint(n, " values had come"), func() bool { return len(c.all()) >= n })
}

// untilWarned needs a topic whose name no other test has.
func (r *running) untilWarned(text string, about kafka.Topic) {
	r.f.t.Helper()
	r.until("a warning of "+text, func() bool {
		return slices.ContainsFunc(logged.all(), func(line string) bool {
			return strings.Contains(line, "WARN") && strings.Contains(line, text) && strings.Contains(line, "topic="+about.Name+" ")
		})
	})
}

// transact produces in a transaction, and returns what ends it.
func (f *fixture) transact(topic string, partition int32, values ...string) (end func(kgo.TransactionEndTry)) {
	f.t.Helper()
	client := f.Connect(kgo.TransactionalID(f.Name("producer of " + values[0])))
	must(f.t, client.BeginTransaction())
	for _, value := range values {
		must(f.t, client.ProduceSync(f.ctx, &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)}).FirstErr())
	}
	return func(how kgo.TransactionEndTry) {
		f.t.Helper()
		must(f.t, client.EndTransaction(f.ctx, how))
	}
}

func valueOf(m *kgo.Record) (string, error) { return string(m.Value), nil }

func messageOf(value string) (*kgo.Record, error) { return kgo.StringRecord(value), nil }

// series returns prefix0, prefix1 and so on, which sort in that order.
func series(prefix string, n int) []string {
	values := make([]string, n)
	for i := range values {
		values[i] = fmt.Sprintf("%s%06d", prefix, i)
	}
	return values
}

func sorted(values []string) []string { return slices.Sorted(slices.Values(values)) }

func distinct(values []string) []string { return slices.Compact(sorted(values)) }

func wantSame[T comparable](t testing.TB, got, want []T) {
	t.Helper()
	if slices.Equal(got, want) {
		return
	}
	i := 0
	for i < min(len(got), len(want)) && got[i] == want[i] {
		i++
	}
	t.Fatalf("got %d values and want %d; from %d on, %.40v and %.40v",
		len(got), len(want), i, got[i:min(i+5, len(got))], want[i:min(i+5, len(want))])
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v; want one with %q", err, part)
		}
	}
}

func wantIs(t testing.TB, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("got the error %v; want %v", err, target)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// faultyFixture has three brokers in this process, which can be told to fail.
func faultyFixture(t *testing.T, opts ...kfake.Opt) (*fixture, *kfake.Cluster) {
	t.Helper()
	t.Parallel()
	cluster, err := kfake.NewCluster(opts...)
	must(t, err)
	t.Cleanup(cluster.Close)
	return fixtureOn(t, kafkatest.At(t, cluster.ListenAddrs()[0])), cluster
}

// always makes every request of a kind fail.
func always(key kmsg.Key, err *kerr.Error) kfake.Fault {
	return kfake.Fault{Keys: []kmsg.Key{key}, Err: err, Count: -1}
}

func (f *fixture) deleteBefore(topic string, partition int32, offset int64) {
	f.t.Helper()
	deleted, err := f.Admin.DeleteRecords(f.ctx, kadm.Offsets{topic: {partition: {Topic: topic, Partition: partition, At: offset}}})
	must(f.t, err)
	must(f.t, deleted.Error())
}

func (f *fixture) deleteTopic(topic string) {
	f.t.Helper()
	_, err := f.Admin.DeleteTopic(f.ctx, topic)
	must(f.t, err)
}

// addPartition makes it one of n, and gives it values.
func (f *fixture) addPartition(topic string, n int, values ...string) {
	f.t.Helper()
	added, err := f.Admin.UpdatePartitions(f.ctx, n, topic)
	must(f.t, err)
	must(f.t, added.Error())
	client := f.Connect() // the Broker's own may not know of it yet
	for _, value := range values {
		must(f.t, client.ProduceSync(f.ctx, &kgo.Record{Topic: topic, Partition: int32(n - 1), Value: []byte(value)}).FirstErr())
	}
}

func (f *fixture) commit(group, topic string, offset int64) {
	f.t.Helper()
	offsets := kadm.Offsets{topic: {0: {Topic: topic, At: offset, LeaderEpoch: -1}}}
	must(f.t, f.Admin.CommitAllOffsets(f.ctx, group, offsets))
}

// A gate holds a pipeline's chunks back until it is opened.
type gate struct {
	reached atomic.Bool
	opened  chan struct{}
}

func gateOn[T any](in *stage.Stream[T]) *gate {
	g := &gate{opened: make(chan struct{})}
	stage.ToFunc(in, func(ctx context.Context, _ *stage.Chunk, values []T) error {
		if len(values) == 0 {
			return nil
		}
		g.reached.Store(true)
		select {
		case <-g.opened:
		case <-ctx.Done():
		}
		return ctx.Err()
	})
	return g
}

// bySips has a source fetch one of the producer's batches at a time.
func bySips(t kafka.Topic) kafka.Topic { return with(t, kgo.FetchMaxPartitionBytes(1)) }

// produceSingly makes each value a batch.
func (f *fixture) produceSingly(topic string, partition int, values ...string) {
	f.t.Helper()
	for _, value := range values {
		f.Produce(topic, partition, value)
	}
}
