package stage

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/layout"
	"github.com/clflow/clflow/internal/record"
	"github.com/clflow/clflow/stage/internal/bridge"
	"github.com/clflow/clflow/stage/internal/store"
)

// AnyLength is a capacity for [NewStream]: each chunk starts empty, and [Stream.Resize] makes room.
const AnyLength = -1

// A Stream is a sequence of elements that passes through the device: it has one buffer for each
// chunk in flight. T is any element type that [clmem.New] accepts, or a record: a string, a bool, an int, a uint, a
// [time.Time], a sql.Null of one or of a number, or a struct or array that has any such part.
//
// Records have another layout on the device, so [Stream.At], [Apply] and all else that shows raw memory refuses them.
// Times come back in UTC. One that is not zero and lies outside the years 1678 to 2261 may be rejected.
type Stream[T any] struct{ stream }

// stream is what the pipeline knows of a Stream without its element type.
type stream struct {
	handle
	pipeline *Pipeline
	index    int // in declarations.streams, slot.stores and Chunk.parts
	name     string
	capacity int // in elements, with the overlap; or AnyLength
	goType   reflect.Type
	element  reflect.Type // on the device
	elemSize int
	newStore func(store.Spec) (store.Store, error)

	hostFills   bool // a source or a Go stage writes it
	hostReads   bool // a sink or a Go stage reads it, or it is a count
	outlivesRun bool // as in store.Spec

	origins []*source // those that it is made from, as far as declarations show
	merged  bool      // by way of a Merge
	sunkAt  int       // how many steps were declared before its first sink, if it has one
	sunk    bool

	owned    bool        // one stage has declared that it writes it; otherwise any step may
	trusted  bool        // a Map or a Filter writes all of it that is read, so it needs no zeros
	overlaps bool        // its chunks begin with an Overlap
	overlap  int         // the elements of that, in a source's own stream
	fused    bool        // it passes from one Map or Filter to the next, and is stored only if a step asks for it
	unfuse   func(*Work) // does that
	alike    *stream     // it has this stream's offsets
	count    *stream     // set by Trim
	counted  bool        // its writer makes that count too

	key         string   // of its offset, in a Checkpoint
	sharesKey   bool     // with the stream that it is a Map of
	upstream    []string // see upstreamOf
	declaration string   // of its source

	layout   *record.Layout // nil unless its elements are records
	queue    queue          // likewise, for a source
	texts    []*text        // that its strings may point into
	ownText  *text          // among them, if the host fills it
	asText   *text          // if strings point into it
	frozenAt int            // how many steps were declared before they did

	joints  []*stream // those that it is made from and that are one partition, whatever their input's
	joined  partition // if it is such a stream
	windows *bridge.Windows
}

// A Port is a *[Stream] of any element type.
type Port interface{ untyped() *stream }

func (s *Stream[T]) untyped() *stream {
	if s == nil {
		return nil
	}
	return &s.stream
}

// resolve refuses a port that is not one of p's streams.
func (p *Pipeline) resolve(stage string, ports []Port) (streams []*stream) {
	for _, port := range ports {
		if port == nil || port.untyped() == nil || port.untyped().pipeline != p {
			p.Refuse("%s: it is given what is not a stream of this pipeline", stage)
		} else {
			streams = append(streams, port.untyped())
		}
	}
	return streams
}

// own makes a stage the writer of streams from NewStream, which take its name.
func (p *Pipeline) own(stage string, ports []Port) []*stream {
	streams := p.resolve(stage, ports)
	for i, s := range streams {
		if s.owned {
			p.Refuse("%s: it writes %s, which another stage writes; give it a NewStream", stage, s.name)
		}
		s.owned, s.name = true, stage
		if i > 0 {
			s.name = fmt.Sprintf("%s, stream %d", stage, i+1)
		}
	}
	return streams
}

func (s *stream) grows() bool { return s.capacity == AnyLength }

// NewStream adds a stream with room for capacity elements in each chunk, or for [AnyLength]. It is for an
// [Operator] or a [Source] to write, or else for any [Pipeline.Step]. What no command has written holds zeros.
func NewStream[T any](p *Pipeline, capacity int) *Stream[T] {
	p.declare()
	element := reflect.TypeFor[T]()
	s := &Stream[T]{stream{
		pipeline: p, index: len(p.streams), name: numbered("stream", len(p.streams)),
		capacity: capacity, goType: element, element: element, elemSize: int(element.Size()), newStore: store.New[T],
	}}
	s.handle = bridge.Wrap(bridged{&s.stream})
	switch rows, err := record.LayoutOf(element); {
	case err != nil:
		p.Refuse("%s: %v", s.name, err)
	case record.Is(element):
		s.layout, s.element, s.elemSize = rows, rows.Row, int(rows.Row.Size())
		s.newStore = store.Rows(rows.Row)
		s.queue = &recordQueue[T]{stream: s}
	}
	p.streams = append(p.streams, &s.stream)
	return s
}

func (s *stream) check() {
	switch _, err := layout.ElementOf(s.element); {
	case s.capacity < 1 && !s.grows():
		s.pipeline.refuseCapacity(s.name, s.capacity)
	case err != nil:
		s.pipeline.Refuse("%s: %v", s.name, err)
	}
}

func (p *Pipeline) refuseCapacity(name string, capacity int) {
	p.Refuse("%s: a chunk of %d elements; it must hold at least 1", name, capacity)
}

// Pipeline returns the pipeline that the stream is part of.
func (s *Stream[T]) Pipeline() *Pipeline { return s.pipeline }

// Capacity returns the most elements that a chunk of the stream has, or [AnyLength].
func (s *Stream[T]) Capacity() int { return s.capacity }

// Len returns how many elements of chunk c a stage that reads the stream gets.
func (s *Stream[T]) Len(c *Chunk) int { return c.part(&s.stream).length }

// At returns the valid part of the stream's buffer for chunk c: what the source delivered, with the
// overlap in front, or the whole buffer of a [NewStream] that has not been resized. The view is for
// the commands of c's steps. At other times the buffer belongs to the host or to another chunk.
func (s *Stream[T]) At(c *Chunk) clmem.View[T] {
	if w := c.work.Load(); w != nil && s.layout != nil {
		w.refuse("At or Resize of %s: %s", s.name, noRawRecords(s.layout.Go))
	}
	return s.view(c, s.visible(c))
}

// visible gives the stream memory in c, and returns how many elements the current step sees.
func (s *stream) visible(c *Chunk) int {
	part, w := c.part(s), c.work.Load()
	if w == nil {
		return part.length
	}
	if s.fused && !part.written {
		s.unfuse(w)
	}
	w.reserve(s, part.extent)
	if slices.Contains(w.step.inputs, s) {
		return part.length
	}
	return part.extent
}

// bytesAt is At for any element type.
func (s *stream) bytesAt(c *Chunk) clmem.View[byte] {
	n := s.visible(c)
	if c.part(s).store == nil {
		return clmem.View[byte]{}
	}
	return c.part(s).store.Bytes().Slice(0, n*s.elemSize)
}

// view returns the first n elements of the stream's buffer, or a view that Start refuses if there is none.
func (s *Stream[T]) view(c *Chunk, n int) clmem.View[T] {
	if viewer, ok := c.parts[s.index].store.(store.Viewer[T]); ok {
		return viewer.View(n)
	}
	return clmem.View[T]{}
}

// Resize sets how many elements of chunk c are valid, for later steps and for the sinks, and returns
// them. Only a step function may call it. A length beyond the capacity fails the chunk with
// [clmem.ErrInvalid], and so does another length for a stream that a source or a stage has written and an earlier sink reads.
//
// A stream of [AnyLength] that grows may move to another buffer. It keeps what earlier steps wrote, but
// views from before the call are stale.
func (s *Stream[T]) Resize(c *Chunk, n int) clmem.View[T] {
	s.resize(c, n)
	return s.At(c)
}

func (s *stream) resize(c *Chunk, n int) {
	part, w := c.part(s), c.work.Load()
	if w == nil {
		panic("stage: Resize called outside a step function")
	}
	if s.fused {
		s.visible(c)
	}
	if n != part.extent {
		w.checkText(s)
	}
	switch {
	case n < 0 || n > s.capacity && !s.grows():
		w.refuse("Resize of %s to %d elements, outside its capacity of %d", s.name, n, s.capacity)
	case s.owned && s.sunk && s.sunkAt <= w.step.index && n != part.extent:
		w.refuse("Resize of %s, which a sink that is declared earlier reads; copy it to a NewStream, or declare the sink later", s.name)
	case w.reserve(s, n):
		part.length, part.extent = n, n
	}
}

// Trim gives every stage that reads the stream only the first count[0] elements of each chunk, a number that the
// steps write on the device. The rest is not downloaded. A [Pipeline.Step] may be the writer, so it sees them all.
// Unless count comes from a source or a Go stage, count[0] is zero when a chunk's steps begin. A count
// beyond the valid part fails the chunk with [clmem.ErrInvalid].
func (s *Stream[T]) Trim(count *Stream[uint32]) {
	p := s.pipeline
	p.declare()
	switch {
	case count == nil || count.pipeline != p:
		p.Refuse("Trim of %s: the count is not a stream of this pipeline", s.name)
	case s.count != nil:
		p.Refuse("%s is trimmed twice", s.name)
	default:
		s.count, count.trusted, count.hostReads = &count.stream, false, true
	}
}

// Offset returns the position in the stream, in elements, of chunk c's first element after the
// overlap. The result of [Apply] has the offsets of an input that is not trimmed. Otherwise the offset is the
// sum of the earlier chunks' lengths before any Trim.
func (s *Stream[T]) Offset(c *Chunk) int64 { return c.offset(&s.stream) }

// Data returns chunk c's elements to a Go stage that was given [Reads] of the stream, to a [ToFunc] that was given
// the stream, or to an [Operator] that Sees it. They are lent and read-only, like a Go stage's input. A call from anywhere else panics.
//
// For an Operator it may call [Work.Wait], and gives nothing if that fails. The elements are valid until a command uses the stream.
func (s *Stream[T]) Data(c *Chunk) []T {
	if w := c.work.Load(); w != nil && slices.Contains(w.step.seen, &s.stream) {
		if err := w.fetch(&s.stream); err != nil {
			return nil
		}
	} else if lent := c.lent.Load(); lent == nil || !slices.Contains(*lent, &s.stream) {
		panic(fmt.Errorf("%w: Data of %s is for a Go stage that was given Reads of it, a ToFunc that was given it, "+
			"or an Operator that Sees it",
			clmem.ErrInvalid, s.name))
	}
	return s.elements(c)
}
