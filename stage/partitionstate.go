package stage

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/clflow/clflow/stage/internal/bridge"
	"github.com/clflow/clflow/stage/internal/checkpoint"
)

// A PartitionState is a Go value that an [Operator] keeps for each partition of a stream, such as a record that
// a chunk has left unfinished. Without partitions, the whole stream is one.
//
// In a pipeline that has one, each partition ends with an empty chunk of its own, which passes through every stage.
//
// A [Checkpoint] saves the values as it does the positions of a [Source]. It keeps one after its partition's end too,
// since a file may grow.
type PartitionState[T any] struct {
	in     *stream
	values map[*partition]*partitionValue[T]
	keeper *keeper
	saved  map[string][]byte // by key: those that have ended, or have had no chunk in this run

	ended    *T // that of the partition which the last chunk ended
	endedKey string
}

type partitionValue[T any] struct {
	value T
	next  int64 // the place of the partition's next chunk
}

// End says whether a chunk ends its partition, and how.
type End uint8

// The zero End is that of a chunk that more may follow.
const (
	Complete End = iota + 1 // the input had no more
	CutShort                // by Stop, a failed source, or the end of a connection
)

// NewPartitionState adds a state for the partitions of in.
func NewPartitionState[T, E any](in *Stream[E]) *PartitionState[T] {
	p := in.pipeline
	p.declare()
	p.endsPartitions = true
	p.partitioned = append(p.partitioned, &in.stream)
	s := &PartitionState[T]{in: &in.stream, values: map[*partition]*partitionValue[T]{}, saved: map[string][]byte{}}
	t := reflect.TypeFor[T]()
	if err := checkpoint.CheckType(t); err != nil && p.saves() {
		p.Refuse("Checkpoint: the PartitionState of %s: %v", in.name, err)
	}
	s.keeper = p.addKeeper(bridge.Keeper{
		Kind: "the PartitionState of " + t.String(), Declaration: func() string { return declareInput(s.in) },
		Save: s.save, Restore: s.restore,
	}, nil)
	return s
}

var errGap = errors.New("an earlier chunk of its partition was dropped, so the rest cannot be read")

// At returns the value for the chunk's partition, which starts as T's zero value and is forgotten at the partition's end.
// Step must call it once for every chunk.
func (s *PartitionState[T]) At(w *Work) (*T, End) {
	c := w.chunk
	w.stateful = true
	s.keeper.step = w.step
	c.partitionStates++
	w.fail(s.putAway())
	key, end := cmp.Or(c.member, c.slot.run.whole), c.end
	if joint := c.jointOf(s.in); joint != nil {
		key = &joint.joined
		if c.member != nil && c.member != c.slot.run.whole {
			end = 0
		}
	}
	v := s.values[key]
	if v == nil {
		v = new(partitionValue[T])
		s.values[key] = v
		w.fail(s.takeOut(key, &v.value))
	}
	// Where pieces are acknowledged, each stands alone: see Hold.
	if key == c.member && v.next != c.place && !c.slot.run.plan.acknowledges {
		w.fail(lasting{errGap})
	}
	if key == c.member {
		v.next = c.place + 1
	}
	if end != 0 {
		delete(s.values, key)
	}
	if end != 0 && c.slot.run.saver != nil {
		s.ended, s.endedKey = &v.value, key.key
	}
	return &v.value, end
}

func (s *PartitionState[T]) takeOut(p *partition, value *T) (err error) {
	if data, isSaved := s.saved[p.key]; isSaved {
		*value, err = checkpoint.Unmarshal[T](data)
		delete(s.saved, p.key)
	}
	if err != nil {
		return lasting{fmt.Errorf("its state in the checkpoint: %w", err)}
	}
	return nil
}

// putAway encodes the value of the partition that the last chunk ended, now that the Step is done with it.
func (s *PartitionState[T]) putAway() (err error) {
	if s.ended != nil {
		s.saved[s.endedKey], err = checkpoint.Marshal(s.ended)
		s.ended = nil
	}
	if err != nil {
		return lasting{fmt.Errorf("saving its state: %w", err)}
	}
	return nil
}

func (s *PartitionState[T]) save(bridge.Work) (_ bridge.Snapshot, err error) {
	if err := s.putAway(); err != nil {
		return nil, err
	}
	all := maps.Clone(s.saved)
	for p, v := range s.values {
		all[p.key], err = checkpoint.Marshal(&v.value)
		if err != nil {
			return nil, err
		}
	}
	return checkpoint.Snapshot(all), nil
}

func (s *PartitionState[T]) restore(fields [][]byte) error {
	all, err := checkpoint.Restore[map[string][]byte](fields)
	maps.Copy(s.saved, all)
	return err
}

// jointOf returns the stream that has made one partition of the chunk's part of s and of others, or nil.
func (c *Chunk) jointOf(s *stream) *stream {
	if i := slices.IndexFunc(s.joints, func(joint *stream) bool { return c.part(joint).length > 0 }); i >= 0 {
		return s.joints[i]
	}
	if i := slices.IndexFunc(s.joints, c.slot.feeder.crew.uses); i >= 0 {
		return s.joints[i]
	}
	if len(s.joints) > 0 && !s.merged {
		return s.joints[0] // which gets its end in a chunk of the first crew
	}
	return nil
}

// Hold says that the operator keeps some of the chunk's input, in a [PartitionState], for a later chunk. Without a [Checkpoint] a
// crash would lose that, so if the chunk would be acknowledged, Hold ends the run with [clmem.ErrInvalid].
func (w *Work) Hold() {
	if w.phase.run.plan.acknowledges {
		w.fail(lasting{invalidf("a record goes on in the next chunk, so AfterSinks or the source would acknowledge it too early; " +
			"without a Checkpoint, give the source a Delimiter, or end each message with a newline; " +
			"CSV in a Kafka Group needs records.NoHeader")})
	}
}
