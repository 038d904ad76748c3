package stage

import (
	"fmt"
	"reflect"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// A Stream is a sequence of elements that passes through the device: it has one buffer for each
// chunk in flight. T is any element type that [clmem.New] accepts.
type Stream[T any] struct{ stream }

// stream is what the pipeline knows of a Stream without its element type.
type stream struct {
	pipeline *Pipeline
	index    int // in Pipeline.streams, slot.stores and Chunk.parts
	name     string
	capacity int // in elements, with the overlap
	elemSize int
	newStore func(dev *clmem.Device, name string) (store, error)

	source  *source // nil if the device produces the stream
	input   *stream // set by Apply
	count   *stream // set by Trim
	isCount bool
	sunk    bool // it has a sink
	// outlivesRun is set if a Reader, a Writer or a Batch may use the host memory after Run has
	// returned and the device is closed. Only Go's memory stays valid that long.
	outlivesRun bool
}

// onHost reports whether the host reads or writes the stream's elements.
func (s *stream) onHost() bool { return s.source != nil || s.returns() }

// returns reports whether the host reads the stream once the steps have run.
func (s *stream) returns() bool { return s.sunk || s.isCount }

// NewStream adds a stream that steps write, with room for capacity elements in each chunk.
// Its buffers are reused, so a chunk starts with whatever an earlier one left there.
func NewStream[T any](p *Pipeline, capacity int) *Stream[T] {
	return addStream[T](p, numbered("stream", len(p.streams)), capacity)
}

func addStream[T any](p *Pipeline, name string, capacity int) *Stream[T] {
	p.declare()
	s := &Stream[T]{stream{
		pipeline: p,
		index:    len(p.streams),
		name:     name,
		capacity: capacity,
		elemSize: int(reflect.TypeFor[T]().Size()),
	}}
	s.newStore = func(dev *clmem.Device, name string) (store, error) {
		return newStore[T](&s.stream, dev, name)
	}
	if capacity < 1 {
		p.refuse("%s: a chunk of %d elements; it must hold at least 1", name, capacity)
	}
	if s.elemSize == 0 {
		p.refuse("%s: elements of type %v have no size", name, reflect.TypeFor[T]())
	}
	p.streams = append(p.streams, &s.stream)
	return s
}

// Apply adds a step that turns each chunk of in into a chunk of the same length, and returns the
// stream of results. See [Pipeline.Step] for how fn is called.
func Apply[I, O any](in *Stream[I], name string, fn func(c *Chunk, in clmem.View[I], out clmem.View[O]) flow.Command) *Stream[O] {
	p := in.pipeline
	out := addStream[O](p, name, in.capacity)
	out.input = &in.stream
	if fn == nil {
		p.refuse("step %q: the function is nil", name)
	}
	p.Step(name, func(c *Chunk) flow.Command {
		src := in.At(c)
		return fn(c, src, out.Resize(c, src.Len()))
	})
	return out
}

// At returns the valid part of the stream's buffer for chunk c: what the source delivered, with the
// overlap in front, or the whole buffer of a [NewStream] that has not been resized. The view is for
// the commands of c's steps. At other times the buffer belongs to the host or to another chunk.
func (s *Stream[T]) At(c *Chunk) clmem.View[T] {
	n := c.part(&s.stream).length
	return c.slot.stores[s.index].(*typedStore[T]).buffer.Slice(0, n)
}

// Resize sets how many elements of chunk c are valid, for later steps and for the sinks, and returns
// them. Only a step function may call it. A length beyond the capacity fails the chunk with
// [clmem.ErrInvalid].
func (s *Stream[T]) Resize(c *Chunk, n int) clmem.View[T] {
	part := c.part(&s.stream)
	switch {
	case !c.inSteps.Load():
		panic("stage: Resize called outside a step function")
	case n >= 0 && n <= s.capacity:
		part.length = n
	case c.mistake == nil:
		c.mistake = fmt.Errorf("%w: Resize of %s to %d elements, outside its capacity of %d",
			clmem.ErrInvalid, s.name, n, s.capacity)
	}
	return s.At(c)
}

// Trim gives the stream's sinks only the first count[0] elements of each chunk, a number that the
// steps write on the device. The rest is not downloaded. Unless count is a source, count[0] is zero
// when a chunk's steps begin. A count beyond the valid part ends the run with [clmem.ErrInvalid].
func (s *Stream[T]) Trim(count *Stream[uint32]) {
	p := s.pipeline
	p.declare()
	switch {
	case count == nil || count.pipeline != p:
		p.refuse("Trim of %s: the count is not a stream of this pipeline", s.name)
	case s.count != nil:
		p.refuse("%s is trimmed twice", s.name)
	default:
		s.count, count.isCount = &count.stream, true
	}
}

// Offset returns the position in the stream, in elements, of chunk c's first element after the
// overlap. The result of [Apply] has the offsets of its input. For a [NewStream], the offset is the
// sum of the earlier chunks' lengths before any Trim.
func (s *Stream[T]) Offset(c *Chunk) int64 {
	origin := &s.stream
	for origin.input != nil {
		origin = origin.input
	}
	return c.part(origin).offset
}
