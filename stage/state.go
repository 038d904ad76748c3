package stage

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"strconv"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/stage/internal/bridge"
	"github.com/clflow/clflow/stage/internal/checkpoint"
	"github.com/clflow/clflow/stage/internal/store"
)

// A State is device memory that an [Operator] keeps from chunk to chunk. The run owns it: it
// allocates it, brings it to each chunk's device, and frees it. A [Checkpoint] saves it, and knows it by its name.
type State[T any] struct {
	name     string
	n        int
	buffers  map[*clmem.Device]*clmem.Buffer[T]
	current  *clmem.Buffer[T] // nil before the first chunk
	keeper   *keeper
	restored []T // until then
}

// state is a State of any element type.
type state interface {
	holds(root memory) bool
	free()
}

// NewState adds a state of n zero elements.
func NewState[T any](p *Pipeline, name string, n int) *State[T] {
	p.declare()
	if n < 0 {
		p.Refuse("%s: a State of %d elements", name, n)
	}
	s := &State[T]{name: name, n: n, buffers: map[*clmem.Device]*clmem.Buffer[T]{}}
	p.states = append(p.states, s)
	s.keeper = p.addKeeper(bridge.Keeper{
		Kind: "the State " + strconv.Quote(name), Save: s.save, Restore: s.restore,
		Declaration: func() string { return fmt.Sprintf("%d elements of %s", n, checkpoint.Shape(reflect.TypeFor[T]())) },
	}, nil)
	p.holder = cmp.Or(p.holder, strconv.Quote(name))
	return s
}

// At returns the state, for the commands that w is given.
func (s *State[T]) At(w *Work) clmem.View[T] { return s.Grow(w, 0) }

// Grow is At for a state that must have at least n elements. Any that it adds are zero, and earlier views are then stale.
func (s *State[T]) Grow(w *Work, n int) clmem.View[T] {
	w.stateful = true
	s.keeper.step = w.step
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
	if len(s.restored) > 0 {
		upload := flow.Write(buffer.Slice(0, s.n), s.restored)
		w.jobs.Commands = append(w.jobs.Commands, upload)
		w.moves = append(w.moves, upload)
	}
	s.current, s.n, s.restored = buffer, n, nil
	return buffer.Slice(0, n)
}

// maxSpare bounds the elements that a State has in reserve. Up to there it doubles, so that growing by a little is cheap.
const maxSpare = 1 << 26

func (s *State[T]) holds(root memory) bool {
	return s.current != nil && command.MemoryOf(command.RegionOf(s.current)).Root == root
}

func (s *State[T]) save(work bridge.Work) (bridge.Snapshot, error) {
	w, _ := work.(*Work)
	elements := s.restored
	if elements == nil {
		elements = make([]T, s.n)
	}
	if s.current != nil && s.n > 0 {
		w.Do(flow.Read(elements, s.current.Slice(0, s.n)))
	}
	return func() ([][]byte, error) { return [][]byte{store.Bytes(elements)}, nil }, nil
}

func (s *State[T]) restore(fields [][]byte) error {
	size := int(reflect.TypeFor[T]().Size())
	if len(fields) != 1 || size == 0 || len(fields[0])%size != 0 || len(fields[0])/size < s.n {
		return fmt.Errorf("%w: it does not have whole elements", checkpoint.ErrDamaged)
	}
	s.restored = store.Elements[T](bytes.Clone(fields[0]))
	s.n = len(s.restored)
	return nil
}

func (s *State[T]) free() {
	for _, buffer := range s.buffers {
		store.CloseAndWait(buffer)
	}
}
