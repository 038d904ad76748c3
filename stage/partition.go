package stage

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/clflow/clflow/stage/internal/bridge"
)

// A PartitionState is a Go value that an [Operator] keeps for each partition of a stream, such as a record that
// a chunk has left unfinished. Without partitions, the whole stream is one.
//
// In a pipeline that has one, each partition ends with an empty chunk of its own, which passes through every stage.
type PartitionState[T any] struct {
	in     *stream
	values map[*partition]*partitionValue[T]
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
	in.pipeline.declare()
	in.pipeline.endsPartitions = true
	in.pipeline.partitioned = append(in.pipeline.partitioned, &in.stream)
	return &PartitionState[T]{in: &in.stream, values: map[*partition]*partitionValue[T]{}}
}

var errGap = errors.New("an earlier chunk of its partition was dropped, so the rest cannot be read")

// At returns the value for the chunk's partition, which starts as T's zero value and is forgotten at the partition's end.
// Step must call it once for every chunk.
func (s *PartitionState[T]) At(w *Work) (*T, End) {
	c := w.chunk
	w.stateful = true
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
	return &v.value, end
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

// Hold says that the operator keeps some of the chunk's input, in Go, for a later chunk. A crash
// would lose that, so if the chunk would be acknowledged, Hold ends the run with [clmem.ErrInvalid].
func (w *Work) Hold() {
	if w.phase.run.plan.acknowledges {
		w.fail(lasting{invalidf("a record goes on in the next chunk, so AfterSinks or the source would acknowledge it too early; " +
			"without a Checkpoint, give the source a Delimiter, or end each message with a newline")})
	}
}

// A partition is one that has begun. Only a pipeline that ends its partitions knows of them.
type partition struct {
	name       string
	disconnect func() // as in Filling
	chunks     int64
	dropped    int               // records that its source has rejected since the last of those
	first      int64             // the number of its first chunk
	end        End               // once its source has said
	clock      *bridge.Partition // if Groups keep one for it
}

// enter gives c, which has just got its number, its place in the partition.
func (p *partition) enter(c *Chunk) {
	if p.chunks == 0 {
		p.first = c.seq
	}
	c.place = p.chunks
	c.dropped = p.dropped
	p.dropped = 0
	p.chunks++
}

// partitionOf returns the partition that a piece is of.
func (f *feeder) partitionOf(piece *Filling) *partition {
	p := f.partitionNamed(piece.partition(), piece)
	if piece.inlet.pieces == Partitioned {
		p.disconnect = piece.Disconnect
	}
	return p
}

func (f *feeder) partitionNamed(name string, piece *Filling) *partition {
	if name == "" && piece.inlet.pieces != Partitioned {
		return f.whole
	}
	if piece.inlet.pieces != Partitioned {
		name = f.inlets[0].name // zipped sources are one partition
	}
	if f.begun[name] == nil {
		f.begun[name] = &partition{name: name}
		f.watch(f.begun[name])
	}
	return f.begun[name]
}

// noteDropped counts the records that the sources have just rejected, which may be of other partitions than their pieces.
func (f *feeder) noteDropped() {
	for _, in := range f.inlets {
		if in.piece == nil || !f.plan.endsPartitions {
			continue
		}
		for _, name := range in.piece.passedOver {
			f.partitionNamed(name, in.piece).dropped++
		}
	}
}

// noteEnd has the piece's partition, if it has begun, get its last chunk next.
func (f *feeder) noteEnd(piece *Filling) {
	if p := f.begun[piece.partition()]; p != nil {
		f.queueEnd(p, Complete)
	}
}

func (f *feeder) queueEnd(p *partition, end End) {
	p.end = end
	if p.disconnect != nil {
		p.end = CutShort // a peer may have died
	}
	delete(f.begun, p.name)
	f.mu.Lock()
	delete(f.watched, p.clock)
	f.mu.Unlock()
	f.ending = append(f.ending, p)
}

// queueEnds does so for every partition that has begun.
func (f *feeder) queueEnds(end End) {
	for _, p := range slices.SortedFunc(maps.Values(f.begun), func(a, b *partition) int { return int(a.first - b.first) }) {
		f.queueEnd(p, end)
	}
}

// end returns how the crew's sources, which have all ended, did so.
func (f *feeder) end() End {
	if f.find(func(in *inlet) bool { return in.interrupted }) != nil {
		return CutShort
	}
	return Complete
}

// sendEnds starts a chunk for each partition that has ended.
func (f *feeder) sendEnds() {
	for _, p := range f.ending {
		if c := f.nextChunk(func() bool { return true }); c != nil {
			c.member, c.end, c.failing = p, p.end, f.cutShort
			c.partition, c.disconnect = p.name, p.disconnect
			f.start(c, nil)
		}
	}
	f.ending = nil
}

// cutPartitionsShort comes before a source's failure, so that the records that it has cut are rejected.
func (f *feeder) cutPartitionsShort() {
	f.cutShort = true
	f.queueEnds(CutShort)
	if len(f.feeders) == 1 {
		f.queueEnd(f.whole, CutShort)
	}
}

// onlyBoundsPartition reports whether the piece needs no chunk.
func (f *Filling) onlyBoundsPartition() bool {
	return (f.BeginsPartition || f.EndsPartition) && !f.inlet.settles && !slices.ContainsFunc(f.inlet.streams, func(s *stream) bool { return f.lengths[s] > 0 })
}
