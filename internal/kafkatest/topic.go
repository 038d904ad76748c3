package kafkatest

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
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
	described, err := b.Admin.ListTopics(b.ctx, topic)
	b.check(err)
	for _, p := range described[topic].Partitions.Sorted() {
		for next := starts[p.Partition].Offset; next < ends[p.Partition].Offset; {
			var some []*kgo.Record
			some, next = b.fetch(described[topic].ID, p, next)
			all = append(all, some...)
		}
	}
	return all
}

// fetch makes its own request. A consumer could not tell that it is at the end when the last offsets are those of a
// transaction that a kill has cut, for which kfake writes no marker.
func (b *Broker) fetch(id kadm.TopicID, p kadm.PartitionDetail, offset int64) (_ []*kgo.Record, next int64) {
	b.t.Helper()
	asked := kmsg.NewFetchRequestTopicPartition()
	asked.Partition, asked.FetchOffset, asked.PartitionMaxBytes = p.Partition, offset, 1<<20
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel = 1
	request.Topics = []kmsg.FetchRequestTopic{{Topic: p.Topic, TopicID: id, Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
	response, err := b.client.Broker(int(p.Leader)).RetriableRequest(b.ctx, request)
	b.check(err)
	answer, _ := response.(*kmsg.FetchResponse)
	opts := kgo.ProcessFetchPartitionOpts{Topic: p.Topic, Partition: p.Partition, Offset: offset, IsolationLevel: kgo.ReadCommitted()}
	fetched, next := kgo.ProcessFetchPartition(opts, &answer.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	b.check(fetched.Err)
	return fetched.Records, next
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
