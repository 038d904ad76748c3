package stage

import (
	"cmp"
	"strconv"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/stage/internal/store"
)

// A State is device memory that an [Operator] keeps from chunk to chunk. The run owns it: it
// allocates it, brings it to each chunk's device, and frees it.
type State[T any] struct {
	name    string
	n       int
	buffers map[*clmem.Device]*clmem.Buffer[T]
	current *clmem.Buffer[T] // nil before the first chunk
}

// state is a State of any element type.
type state interface{ free() }

// NewState adds a state of n zero elements.
func NewState[T any](p *Pipeline, name string, n int) *State[T] {
	p.declare()
	if n < 0 {
		p.Refuse("%s: a State of %d elements", name, n)
	}
	s := &State[T]{name: name, n: n, buffers: map[*clmem.Device]*clmem.Buffer[T]{}}
	p.states = append(p.states, s)
	p.holder = cmp.Or(p.holder, strconv.Quote(name))
	return s
}

// At returns the state, for the commands that w is given.
func (s *State[T]) At(w *Work) clmem.View[T] { return s.Grow(w, 0) }

// Grow is At for a state that must have at least n elements. Any that it adds are zero, and earlier views are then stale.
func (s *State[T]) Grow(w *Work, n int) clmem.View[T] {
	w.stateful = true
	dev, n := w.chunk.Device(), max(n, s.n)
	buffer := s.buffers[dev]
	if buffer == nil || buffer.Len() < n {
		larger, err := clmem.New[T](dev, max(n, min(2*s.n, n+maxSpare)), clmem.Name(s.name))
		if err != nil {
			w.fail(lasting{err})
			return clmem.View[T]{}
		}
		if outgrown := buffer; outgrown != nil {
			w.retired = append(w.retired, func() { store.CloseAndWait(outgrown) })
		}
		buffer, s.buffers[dev] = larger, larger
	}
	if s.current != nil && s.current != buffer {
		move := flow.Copy(buffer.Slice(0, s.n), s.current.Slice(0, s.n))
		w.jobs.Commands = append(w.jobs.Commands, move)
		w.moves = append(w.moves, move)
	}
	s.current, s.n = buffer, n
	return buffer.Slice(0, n)
}

// maxSpare bounds the elements that a State has in reserve. Up to there it doubles, so that growing by a little is cheap.
const maxSpare = 1 << 26

func (s *State[T]) free() {
	for _, buffer := range s.buffers {
		store.CloseAndWait(buffer)
	}
}
