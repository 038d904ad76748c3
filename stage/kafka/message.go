package kafka

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/clflow/clflow/stage/internal/broker"
	"github.com/clflow/clflow/stage/internal/checkpoint"
)

// The fields of a message, as checkpoints have them.
const (
	keyField    = iota
	valueField  // nil for a tombstone
	numberField // the partition, and then the timestamp in milliseconds if it has one, as varints
	headerField // the first header's key. Its value follows, and then the other headers
)

// batchOverhead is what franz-go counts for a batch beside its messages.
const batchOverhead = 65

func (w *writer) Split(fields broker.Message, m *kgo.Record) (broker.Message, error) {
	if m.Topic != "" && m.Topic != w.name {
		return fields, fmt.Errorf("its message is for the topic %s, and the sink writes %s", m.Topic, w.name)
	}
	if size := batchOverhead + wireSize(m); size > w.limit.bytes {
		return fields, fmt.Errorf("its message takes %d bytes, and %s is %d: %w", size, w.limit.name, w.limit.bytes, kerr.MessageTooLarge)
	}
	w.numbers = binary.AppendVarint(w.numbers[:0], int64(m.Partition))
	if !m.Timestamp.IsZero() {
		w.numbers = binary.AppendVarint(w.numbers, m.Timestamp.UnixMilli())
	}
	fields = append(fields, m.Key, m.Value, w.numbers)
	for _, h := range m.Headers {
		fields = append(fields, []byte(h.Key), h.Value)
	}
	return fields, nil
}

// wireSize returns the bytes that a message takes as the first of its batch.
func wireSize(m *kgo.Record) int {
	counted := func(n int) int { return kbin.VarlongLen(int64(n)) + n }
	const attributesAndDeltas = 3
	size := attributesAndDeltas + counted(len(m.Key)) + counted(len(m.Value)) + kbin.VarlongLen(int64(len(m.Headers)))
	for _, h := range m.Headers {
		size += counted(len(h.Key)) + counted(len(h.Value))
	}
	return counted(size)
}

var errNoMessage = finalf("%w: one of its results is no Kafka message", checkpoint.ErrDamaged)

// recordsOf undoes Split.
func recordsOf(messages []broker.Message) ([]kgo.Record, error) {
	records := make([]kgo.Record, len(messages))
	for i, fields := range messages {
		if len(fields) < headerField || (len(fields)-headerField)%2 != 0 {
			return nil, errNoMessage
		}
		partition, n := binary.Varint(fields[numberField])
		if n <= 0 {
			return nil, errNoMessage
		}
		m := &records[i]
		m.Key, m.Value, m.Partition = fields[keyField], fields[valueField], int32(partition)
		if milliseconds, n := binary.Varint(fields[numberField][n:]); n > 0 {
			m.Timestamp = time.UnixMilli(milliseconds)
		}
		for h := fields[headerField:]; len(h) > 0; h = h[2:] {
			m.Headers = append(m.Headers, kgo.RecordHeader{Key: string(h[0]), Value: h[1]})
		}
	}
	return records, nil
}
