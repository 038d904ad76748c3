package kafka_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/clflow/clflow/internal/kafkatest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/internal/resumetest"
	"github.com/clflow/clflow/stage/kafka"
)

// writing returns a pipeline that writes each slice as a chunk.
func (f *fixture) writing(to kafka.Topic, chunks [][]string, opts ...stage.Option) *stage.Pipeline {
	p := stage.New(f.dev, opts...)
	kafka.Write(resumetest.Source(p, resumetest.Pieces(chunks...), resumetest.End{}), to, messageOf)
	return p
}

func (f *fixture) write(to kafka.Topic, values []string, opts ...stage.Option) error {
	return f.run(f.writing(to, [][]string{values}, opts...))
}

func manual(t kafka.Topic) kafka.Topic {
	return with(t, kgo.RecordPartitioner(kgo.ManualPartitioner()))
}

// eitherWay runs a test without a Checkpoint, and with one. Each call of opts gives another folder.
func eitherWay(t *testing.T, test func(t *testing.T, opts func() []stage.Option)) {
	t.Parallel()
	t.Run("plain", func(t *testing.T) { test(t, func() []stage.Option { return nil }) })
	t.Run("checkpoint", func(t *testing.T) {
		test(t, func() []stage.Option { return []stage.Option{stage.Checkpoint(t.TempDir(), 10*time.Millisecond)} })
	})
}

func TestAMessageArrivesAsEncodeMadeIt(t *testing.T) {
	eitherWay(t, func(t *testing.T, opts func() []stage.Option) {
		f := newFixture(t)
		out, began := f.topic("out", 3), time.Now().Truncate(time.Millisecond)
		out.Partitions, out.Group, out.UntilEnd = []int32{-7}, "unused", true
		headers := []kgo.RecordHeader{{Key: "h", Value: []byte("1")}, {Key: "h"}, {Key: "", Value: []byte{}}}
		want := []kgo.Record{
			{Key: []byte("k"), Value: []byte("v"), Headers: headers, Timestamp: began.Add(-time.Minute), Topic: out.Name},
			{Key: []byte{}, Partition: 1},
			{Value: []byte{}, Partition: 2},
		}
		p := stage.New(f.dev, opts()...)
		indices := resumetest.Source(p, resumetest.Pieces([]int32{0, 1, 2}), resumetest.End{})
		kafka.Write(indices, manual(out), func(i int32) (*kgo.Record, error) { return &want[i], nil })
		must(t, f.run(p))
		all := f.Records(out.Name)
		if len(all) != len(want) {
			t.Fatalf("got %d messages", len(all))
		}
		for i, got := range all {
			w := want[i]
			isOnTime := got.Timestamp.Equal(w.Timestamp) || w.Timestamp.IsZero() && !got.Timestamp.Before(began)
			isSame := reflect.DeepEqual([]any{got.Key, got.Value, got.Headers}, []any{w.Key, w.Value, w.Headers})
			if !isOnTime || !isSame || got.Partition != w.Partition {
				t.Errorf("got %+v; want %+v", got, w)
			}
		}
	})
}

func TestABadMessageCostsOnlyItsRecord(t *testing.T) {
	eitherWay(t, func(t *testing.T, opts func() []stage.Option) {
		f := newFixture(t)
		out, errBad := f.topic("out", 1), errors.New("bad")
		onReject, rejects := rejecting()
		p := stage.New(f.dev, append(opts(), onReject)...)
		values := resumetest.Source(p, resumetest.Pieces([]string{"a", "bad", "nil", "elsewhere", "b"}), resumetest.End{})
		kafka.Write(values, out, func(value string) (*kgo.Record, error) {
			switch value {
			case "bad":
				return nil, errBad
			case "nil":
				return nil, nil
			case "elsewhere":
				return &kgo.Record{Topic: "other"}, nil
			}
			return messageOf(value)
		})
		must(t, f.run(p))
		wantSame(t, f.Values(out.Name), []string{"a", "b"})
		all := rejects.all()
		if len(all) != 3 || !errors.Is(all[0], errBad) || all[1].Record != "nil" {
			t.Fatalf("rejected %v", all)
		}
		wantError(t, all[2], "for the topic other")
	})
}

// noise returns text that does not compress.
func noise(n int) string {
	text := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(text) // it cannot fail
	return string(text)
}

func TestAMessageAboveTheLimitIsRejected(t *testing.T) {
	f := newFixture(t)
	for i, c := range []struct {
		ofTopic, limit int
		client         []kgo.Opt
		blamed         string
	}{
		{300, 300, nil, "max.message.bytes"},
		{5000, 5000, []kgo.Opt{kgo.ProducerBatchMaxBytes(9000)}, "max.message.bytes"},
		{5000, 2000, []kgo.Opt{kgo.ProducerBatchMaxBytes(2000)}, "ProducerBatchMaxBytes"},
		{5000, 3072, []kgo.Opt{kgo.BrokerMaxWriteBytes(4096), kgo.ProducerBatchMaxBytes(4096)}, "BrokerMaxWriteBytes"},
		{1_100_000, 1_100_000, nil, "max.message.bytes"},
	} {
		out := with(f.topic(fmt.Sprint("out", i), 1, fmt.Sprint("max.message.bytes=", c.ofTopic)), c.client...)
		values := slices.Repeat([]string{noise(50)}, 200) // together they too are above it
		for n := c.limit - 80; n < c.limit-70; n++ {
			values = append(values, noise(n))
		}
		onReject, rejects := rejecting()
		must(t, f.write(out, values, onReject))
		n := len(rejects.all())
		if n == 0 || n >= 10 {
			t.Fatalf("%d messages were rejected at a limit of %d", n, c.limit)
		}
		wantSame(t, f.Values(out.Name), values[:len(values)-n])
		wantIs(t, rejects.all()[0], kerr.MessageTooLarge)
		wantError(t, rejects.all()[0], c.blamed, fmt.Sprintf("takes %d bytes", c.limit+1))
	}
}

func TestASinkNeedNotBeAllowedToReadTheLimit(t *testing.T) {
	f, cluster := faultyFixture(t)
	out := f.topic("out", 1)
	cluster.Fault(always(kmsg.DescribeConfigs, kerr.TopicAuthorizationFailed))
	onReject, rejects := rejecting()
	must(t, f.write(out, []string{"a", noise(1_000_000)}, onReject))
	wantSame(t, f.Values(out.Name), []string{"a"})
	wantError(t, rejects.all()[0], "1000012")
}

func TestAMessageThatIsRefusedLaterFailsTheRun(t *testing.T) {
	eitherWay(t, func(t *testing.T, opts func() []stage.Option) {
		f, cluster := faultyFixture(t)
		out := f.topic("out", 1)
		onReject, _ := rejecting()
		for _, refusal := range []*kerr.Error{kerr.MessageTooLarge, kerr.TopicAuthorizationFailed} {
			fault := cluster.Fault(always(kmsg.Produce, refusal))
			wantIs(t, f.write(out, []string{"a"}, append(opts(), onReject)...), refusal)
			fault.Remove()
		}
		p := stage.New(f.dev, opts()...)
		kafka.Write(resumetest.Source(p, resumetest.Pieces([]int32{5}), resumetest.End{}), manual(out),
			func(partition int32) (*kgo.Record, error) { return &kgo.Record{Partition: partition}, nil })
		wantError(t, f.run(p), "partition")
	})
}

func TestATopicThatIsDeletedFailsASink(t *testing.T) {
	eitherWay(t, func(t *testing.T, opts func() []stage.Option) {
		f := newFixture(t)
		in, out := f.topic("in", 1), f.topic("out", 1)
		r := f.relay(in, out, opts()...)
		f.Produce(in.Name, 0, "a")
		r.until("a has arrived", func() bool { return len(f.Values(out.Name)) == 1 })
		f.deleteTopic(out.Name)
		f.Produce(in.Name, 0, "b")
		wantError(t, r.wait(), "writing "+out.Name, "UNKNOWN_TOPIC")
	})
}

func (f *fixture) relay(in, out kafka.Topic, opts ...stage.Option) *running {
	p := stage.New(f.dev, opts...)
	kafka.Write(kafka.Read(p, in, valueOf), out, messageOf)
	return f.start(p)
}

func TestASinkWaitsForABrokerThatIsAway(t *testing.T) {
	eitherWay(t, func(t *testing.T, opts func() []stage.Option) {
		f, input := killableFixture(t), kafkatest.New(t)
		in := kafka.Topic{Name: input.Topic("in", 1), Client: input.Client()}
		// No option of the user's makes it give up.
		out := with(f.topic(fmt.Sprint("out", rand.Int()), 1), kgo.RecordRetries(1), kgo.RecordDeliveryTimeout(time.Second))
		spare := f.topic("spare", 1)
		r, cancelled := f.relay(in, out, opts()...), f.relay(in, spare, opts()...)
		input.Produce(in.Name, 0, "a")
		r.until("a has arrived", func() bool { return len(f.Values(out.Name)) == 1 && len(f.Values(spare.Name)) == 1 })
		f.Kill()
		input.Produce(in.Name, 0, "b")
		stopped := f.relay(in, spare, opts()...)
		r.untilWarned("waiting for a broker", out)
		stopped.stop()
		cancelled.cancel()
		wantIs(t, cancelled.wait(), context.Canceled)
		f.Resume()
		r.stop()
		wantSame(t, f.Values(out.Name), []string{"a", "b"})
	})
}

func TestASinkLosesNothingWhenItsBrokerRestartsAtWork(t *testing.T) {
	eitherWay(t, func(t *testing.T, opts func() []stage.Option) {
		f, input := killableFixture(t), kafkatest.New(t)
		in, out := kafka.Topic{Name: input.Topic("in", 1), Client: input.Client()}, f.topic("out", 3)
		p := stage.New(f.dev, opts()...)
		values := kafka.Read(p, in, valueOf)
		seen := collect(values)
		kafka.Write(values, out, messageOf)
		r, all, end := f.start(p), series("", 6000), f.Stop
		if opts() == nil {
			end = f.Kill
		}
		for wave := range slices.Chunk(all, 1000) {
			n := len(seen.all())
			input.Produce(in.Name, 0, wave...)
			r.untilHas(seen, n+len(wave))
			end()
			f.Resume()
		}
		r.stop()
		got := sorted(f.Values(out.Name))
		if opts() == nil { // a broker that is killed may forget what a producer has sent
			got = slices.Compact(got)
		}
		wantSame(t, got, all)
	})
}
