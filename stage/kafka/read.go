package kafka

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/internal/bridge"
	"github.com/clflow/clflow/stage/internal/broker"
)

// ReadText adds a source of the messages' values, as text for package records. Each message ends a record, and gets a line end if it
// has none, so an empty one or a tombstone is a blank line. The Line of a [stage.RecordError] is its message's offset.
//
// Each partition is read in order, and is named like "access/0". Only committed messages are read, and gaps, as from compaction, are passed
// over. The run fails if a partition begins after the position reached or ends before it, or if the topic is deleted or made again.
// With a [stage.Checkpoint] it also fails if a partition that has been read is no longer among those to read.
func ReadText(p *stage.Pipeline, from Topic) *stage.Stream[byte] {
	r := newReader(from)
	out := broker.ReadText(p, r, r.options())
	r.saves = bridge.Of(out).Saves()
	from.checkSource(p, "kafka.ReadText", r.saves)
	return out
}

// Read is [ReadText] for a source of what decode makes of each message. An error of decode rejects that record: see [stage.OnReject].
// The calls come one at a time, and may keep the message.
func Read[T any](p *stage.Pipeline, from Topic, decode func(*kgo.Record) (T, error)) *stage.Stream[T] {
	r := newReader(from)
	out := broker.Read(p, r, r.options(), decode)
	r.saves = bridge.Of(out).Saves()
	from.checkSource(p, "kafka.Read", r.saves)
	if decode == nil {
		p.Refuse("kafka.Read: decode is nil")
	}
	return out
}
