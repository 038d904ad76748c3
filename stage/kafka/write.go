package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/internal/broker"
)

// Write adds a sink that sends what encode makes of each element. It keeps the message's Key, Value, Headers and Timestamp, and
// copies them before the next call. Keys go to the partitions that Java clients choose, unless Client has a RecordPartitioner,
// which also sees Partition.
//
// An error of encode rejects that record: see [stage.OnReject]. So does a message for another topic, or one that is larger, before
// compression, than the topic's max.message.bytes or Client's ProducerBatchMaxBytes when Run begins. One that is refused later
// fails the run.
//
// Without a [stage.Checkpoint], a chunk is finished when all its messages are acknowledged. With one, they are sent after each save,
// in transactions, so the topic is to be read with read_committed, and then has each once. Others may write it too.
//
// Each such sink of each folder has a transactional ID and a group, both named "clflow-" and an ID of its own. The group's offset counts
// the messages that have been committed. Kafka forgets it after offsets.retention.minutes, which is a week by default. If a run was
// cut short during a delivery, one that resumes later than that fails, and its error says how to go on.
func Write[T any](in *stage.Stream[T], to Topic, encode func(T) (*kgo.Record, error)) {
	to.check(in.Pipeline(), "kafka.Write")
	if encode == nil {
		in.Pipeline().Refuse("kafka.Write: encode is nil")
	}
	broker.Write(in, "kafka.Write to "+to.Name, false, &writer{name: to.Name, opts: slices.Clone(to.Client)}, encode)
}
