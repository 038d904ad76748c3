package kafkatest

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Topic creates the topic Name(base), and returns that name. Each config is like "max.message.bytes=1000".
func (b *Broker) Topic(base string, partitions int, configs ...string) string {
	b.t.Helper()
	name, values := b.Name(base), map[string]*string{}
	for _, config := range configs {
		key, value, _ := strings.Cut(config, "=")
		values[key] = &value
	}
	b.Until("topic "+name+" is created", func() bool {
		_, err := b.Admin.CreateTopic(b.ctx, int32(partitions), -1, values, name)
		if errors.Is(err, kerr.TopicAlreadyExists) { // it is still being deleted
			return false
		}
		b.check(err)
		return true
	})
	if b.server == nil {
		b.t.Cleanup(func() {
			ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
			defer cancel()
			_, _ = b.Admin.DeleteTopic(ctx, name) // the test may have done so
		})
	}
	b.client.PurgeTopicsFromClient(name) // it may know an earlier one
	return name
}

// Produce returns when the values are stored in the partition.
func (b *Broker) Produce(topic string, partition int, values ...string) {
	b.t.Helper()
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Topic: topic, Partition: int32(partition), Value: []byte(value)}
	}
	b.check(b.client.ProduceSync(b.ctx, records...).FirstErr())
}

// Values returns those of Records.
func (b *Broker) Values(topic string) (values []string) {
	b.t.Helper()
	for _, r := range b.Records(topic) {
		values = append(values, string(r.Value))
	}
	return values
}

// Records returns all that a topic has committed, by partition and then by offset.
func (b *Broker) Records(topic string) (all []*kgo.Record) {
	b.t.Helper()
	starts, ends := b.list(b.Admin.ListStartOffsets, topic), b.list(b.Admin.ListCommittedOffsets, topic)
	unread := map[int32]kgo.Offset{}
	for partition, start := range starts {
		if start.Offset < ends[partition].Offset {
			unread[partition] = kgo.NewOffset().At(start.Offset)
		}
	}
	left := len(unread)
	if left == 0 {
		return nil
	}
	client := b.Connect(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: unread}),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.DisableFetchSessions())
	defer client.Close()
	for left > 0 {
		fetches := client.PollFetches(b.ctx)
		b.check(fetches.Err())
		for r := range fetches.RecordsAll() {
			end := ends[r.Partition].Offset
			if r.Offset < end && !r.Attrs.IsControl() {
				all = append(all, r)
			}
			if r.Offset == end-1 {
				left--
			}
		}
	}
	slices.SortStableFunc(all, func(x, y *kgo.Record) int { return cmp.Compare(x.Partition, y.Partition) })
	return all
}

func (b *Broker) list(ask func(context.Context, ...string) (kadm.ListedOffsets, error), topic string) map[int32]kadm.ListedOffset {
	b.t.Helper()
	listed, err := ask(b.ctx, topic)
	b.check(err)
	b.check(listed.Error())
	return listed[topic]
}

// Committed returns a group's offsets, by partition.
func (b *Broker) Committed(group, topic string) map[int32]int64 {
	b.t.Helper()
	fetched, err := b.Admin.FetchOffsets(b.ctx, group)
	if !errors.Is(err, kerr.GroupIDNotFound) {
		b.check(err)
	}
	offsets := map[int32]int64{}
	for partition, o := range fetched[topic] {
		offsets[partition] = o.At
	}
	return offsets
}
