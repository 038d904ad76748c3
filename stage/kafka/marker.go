package kafka

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/clflow/clflow/stage/internal/broker"
)

const (
	markerPartition = 0
	sumPrefix       = "clflow sum "
)

// A marker is the offset that each transaction commits beside its messages, and so tells whether they were.
type marker struct {
	count    int64  // of all the messages that the sink has delivered
	metadata string // has their checksum, unless it was committed by hand
}

// A tally is the number and the checksum of a sink's messages.
type tally struct {
	Count int64
	Sum   uint32
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (t tally) plus(messages []broker.Message) tally {
	var lengths []byte
	for _, m := range messages {
		lengths = lengths[:0]
		for _, field := range m {
			lengths = binary.AppendUvarint(lengths, uint64(len(field)))
			t.Sum = crc32.Update(t.Sum, castagnoli, field)
		}
		t.Sum = crc32.Update(t.Sum, castagnoli, lengths)
	}
	t.Count += int64(len(messages))
	return t
}

func (t tally) marker() marker { return marker{t.Count, fmt.Sprintf("%s%08x", sumPrefix, t.Sum)} }

// committedOf returns how many messages of the current delivery the marker covers.
func (w *writer) committedOf(messages []broker.Message) (int, error) {
	before, after := w.delivered.Count, w.delivered.Count+int64(len(messages))
	m := w.marker
	switch {
	case m == nil:
		return 0, finalf("Kafka has forgotten whether the last delivery, of %d messages, was committed. Look at the topic's end, and "+
			"commit by hand, for the group %s and %s, the offset %d if it lacks them, or %d if it has them "+
			"(or %[4]d plus as many as it has)",
			len(messages), w.id, nameOf(w.name, markerPartition), before, after)
	case m.count < before:
		return 0, finalf("the checkpoint has delivered %d messages, and the group %s counts only %d: "+
			"Kafka has lost some, or that offset has been changed", before, w.id, m.count)
	case m.count > after:
		return 0, finalf("the group %s counts %d messages, and the checkpoint knows of only %d: "+
			"the folder is an old copy, or a copy of it has run", w.id, m.count, after)
	}
	n := int(m.count - before)
	if strings.HasPrefix(m.metadata, sumPrefix) && *m != w.delivered.plus(messages[:n]).marker() {
		return 0, finalf("the %d messages that the group %s counts are not those of the checkpoint: a copy of the folder has run",
			m.count, w.id)
	}
	return n, nil
}
