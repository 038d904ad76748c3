package stage

import (
	"cmp"
	"fmt"
	"reflect"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// AnyLength is a capacity for [NewStream]: each chunk starts empty, and [Stream.Resize] makes room.
const AnyLength = -1

// A Stream is a sequence of elements that passes through the device: it has one buffer for each
// chunk in flight. T is any element type that [clmem.New] accepts.
type Stream[T any] struct{ stream }

// stream is what the pipeline knows of a Stream without its element type.
type stream struct {
	pipeline *Pipeline
	index    int // in declarations.streams, slot.stores and Chunk.parts
	name     string
	capacity int // in elements, with the overlap; or AnyLength
	element  reflect.Type
	elemSize int
	newStore func(storeSpec) (store, error)

	hostFills bool // a source or a Go stage writes it
	hostReads bool // a sink or a Go stage reads it, or it is a count
	// outlivesRun is set if a Reader, a Writer or a Batch may use the host memory after Run has
	// returned and the device is closed. Only Go's memory stays valid that long.
	outlivesRun bool

	free     bool    // made by NewStream: any step may write it
	fused    bool    // it passes from one Map or Filter to the next, and is not stored
	overlaps bool    // its chunks begin with an Overlap
	alike    *stream // it has this stream's offsets
	count    *stream // set by Trim
	isCount  bool
}

func (s *stream) grows() bool { return s.capacity == AnyLength }

// NewStream adds a stream that steps write, with room for capacity elements in each chunk, or for
// [AnyLength]. Its buffers are reused, so a chunk starts with whatever an earlier one left there.
func NewStream[T any](p *Pipeline, capacity int) *Stream[T] {
	s := addStream[T](p, numbered("stream", len(p.streams)), capacity)
	s.free = true
	return s
}

func newStream[T any](p *Pipeline, index int, name string, capacity int) *Stream[T] {
	element := reflect.TypeFor[T]()
	return &Stream[T]{stream{
		pipeline: p,
		index:    index,
		name:     name,
		capacity: capacity,
		element:  element,
		elemSize: int(element.Size()),
		newStore: newStore[T],
	}}
}

func addStream[T any](p *Pipeline, name string, capacity int) *Stream[T] {
	p.declare()
	s := newStream[T](p, len(p.streams), name, capacity)
	if capacity < 1 && capacity != AnyLength {
		p.refuseCapacity(name, capacity)
	}
	if s.elemSize == 0 {
		p.refuse("%s: elements of type %v have no size", name, s.element)
	}
	p.streams = append(p.streams, &s.stream)
	return s
}

func (p *Pipeline) refuseCapacity(name string, capacity int) {
	p.refuse("%s: a chunk of %d elements; it must hold at least 1", name, capacity)
}

// At returns the valid part of the stream's buffer for chunk c: what the source delivered, with the
// overlap in front, or the whole buffer of a [NewStream] that has not been resized. The view is for
// the commands of c's steps. At other times the buffer belongs to the host or to another chunk.
func (s *Stream[T]) At(c *Chunk) clmem.View[T] {
	part, w := c.part(&s.stream), c.work.Load()
	switch {
	case s.fused:
		err := fmt.Errorf("%w: At of %s, which feeds only the next Map or Filter and is not stored; declare this step between them",
			clmem.ErrInvalid, s.name)
		if w == nil {
			panic(err)
		}
		w.mistake = cmp.Or(w.mistake, err)
	case w != nil:
		w.reserve(&s.stream, part.length)
	}
	return s.view(c, part.length)
}

// view returns the first n elements of the stream's buffer, or a view that Start refuses if there is none.
func (s *Stream[T]) view(c *Chunk, n int) clmem.View[T] {
	if store, ok := c.parts[s.index].store.(viewer[T]); ok {
		return store.view(n)
	}
	return clmem.View[T]{}
}

// Resize sets how many elements of chunk c are valid, for later steps and for the sinks, and returns
// them. Only a step function may call it. A length beyond the capacity fails the chunk with
// [clmem.ErrInvalid].
//
// A stream of [AnyLength] that grows may move to another buffer. It keeps what earlier steps wrote, but
// views from before the call are stale.
func (s *Stream[T]) Resize(c *Chunk, n int) clmem.View[T] {
	part, w := c.part(&s.stream), c.work.Load()
	switch {
	case w == nil:
		panic("stage: Resize called outside a step function")
	case s.fused: // At reports it
	case n < 0 || n > s.capacity && !s.grows():
		w.refuse("Resize of %s to %d elements, outside its capacity of %d", s.name, n, s.capacity)
	case part.written && part.length > 0 && n > part.store.capacity():
		old := s.view(c, part.length)
		w.toDevice(&s.stream, false)
		if w.reserve(&s.stream, n) {
			w.toDevice(&s.stream, true)
			w.commands = append(w.commands, flow.Copy(s.view(c, part.length), old))
			part.length = n
		}
	case w.reserve(&s.stream, n):
		part.length = n
	}
	return s.At(c)
}

// Trim gives the stream's sinks, and [Map], [Filter], [Windows] and Go stages, only the first count[0]
// elements of each chunk, a number that the steps write on the device. The rest is not downloaded.
// Unless count comes from a source or a Go stage, count[0] is zero when a chunk's steps begin. A count
// beyond the valid part fails the chunk with [clmem.ErrInvalid].
func (s *Stream[T]) Trim(count *Stream[uint32]) {
	p := s.pipeline
	p.declare()
	switch {
	case count == nil || count.pipeline != p:
		p.refuse("Trim of %s: the count is not a stream of this pipeline", s.name)
	case s.count != nil:
		p.refuse("%s is trimmed twice", s.name)
	default:
		s.count, count.isCount, count.hostReads = &count.stream, true, true
	}
}

// Offset returns the position in the stream, in elements, of chunk c's first element after the
// overlap. The result of [Apply] has the offsets of its input. For any other stream, the offset is the
// sum of the earlier chunks' lengths before any Trim.
func (s *Stream[T]) Offset(c *Chunk) int64 { return c.offset(&s.stream) }

// Data returns chunk c's elements to a Go stage that was given [Reads] of the stream. They are lent and
// read-only, like the stage's input. A call from anywhere else panics.
func (s *Stream[T]) Data(c *Chunk) []T {
	if lent := c.lent.Load(); lent != nil {
		if data, ok := (*lent)[&s.stream]; ok {
			return asElements[T](data)
		}
	}
	panic(fmt.Errorf("%w: Data of %s is for a Go stage that was given Reads of it", clmem.ErrInvalid, s.name))
}
