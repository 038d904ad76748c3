package engine

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"reflect"

	"github.com/clflow/clflow/internal/cl"
)

const handleSize = 8

// launch is a kernel with its arguments bound.
type launch struct {
	owner      *Program // keeps the program from being collected
	kernel     *kernel
	space      cl.Range
	args       []argument
	windows    []window
	localBytes int64
	hasRefs    bool
	quick      bool // as of its last run; the one field that changes, under the lock
}

type argument struct {
	size   int
	value  []byte        // nil for local memory and for a window
	ref    reflect.Value // if valid, the value is in the op
	window int           // 1 + its index in windows, or 0
}

// window is the memory behind the pointer arguments that start at one address.
type window struct {
	region Region
	writes bool
	// exact means that the kernel must get these bytes alone. A kernel takes a
	// memory object and no offset, so that calls for a sub-buffer or a copy.
	exact bool
}

func (l *launch) bindWindow(i int, r Region, mode Mode, constant bool) {
	a := &l.args[i]
	if a.size = handleSize; r.shape.Bytes() == 0 {
		a.value = make([]byte, handleSize) // NULL
		return
	}
	m := r.memory()
	exact := r.place().shape.Offset != 0 || constant && int64(m.Bytes) > m.device.Info.MaxConstant
	for j := range l.windows {
		if w := &l.windows[j]; w.region.memory().root == m.root && w.region.inRoot().Offset == r.inRoot().Offset {
			if r.shape.Bytes() > w.region.shape.Bytes() {
				w.region, w.exact = r, exact
			}
			w.writes, a.window = w.writes || mode&Writes != 0, j+1
			return
		}
	}
	l.windows = append(l.windows, window{r, mode&Writes != 0, exact})
	a.window = len(l.windows)
}

// separateWindows keeps a kernel from getting two overlapping objects of which it writes one, which OpenCL leaves undefined.
func (l *launch) separateWindows() error {
	for i := range l.windows {
		for j := range l.windows {
			w, other := &l.windows[i], &l.windows[j]
			if i == j || w.region.memory().root != other.region.memory().root || !w.writes && !other.writes {
				continue
			}
			if w.region.inRoot().Overlaps(other.region.inRoot()) {
				return fmt.Errorf("%s and %s overlap, and the kernel writes one; pass the buffer once, with an offset",
					Describe(w.region), Describe(other.region))
			}
			w.exact = w.exact || w.region.shape.Bytes() < w.region.memory().Bytes
		}
	}
	return nil
}

// appendRefs reads the Ref arguments. It needs no lock.
func (l *launch) appendRefs(values []byte) (_ []byte, err error) {
	for i := range l.args {
		if ref := l.args[i].ref; ref.IsValid() {
			if values, err = l.kernel.Types[i].AppendValue(values, ref); err != nil {
				return values, fmt.Errorf("%s: %w", l.kernel.describeParam(i), Invalidf("%w", err))
			}
		}
	}
	return values, nil
}

// opened is a window as the driver sees it for one launch.
type opened struct {
	place
	serial uint64
	copied bool
}

func (l *launch) send(s *sender, o *op) {
	s.windows = s.windows[:0]
	for i := range l.windows {
		s.windows = append(s.windows, s.open(&l.windows[i]))
	}
	refs := o.refs
	for i := range l.args {
		a := &l.args[i]
		state, value := setArg{size: a.size}, a.value
		if a.ref.IsValid() {
			value, refs = refs[:a.size], refs[a.size:]
		} else if a.window != 0 {
			w := &s.windows[a.window-1]
			state.serial, value = w.serial, binary.NativeEndian.AppendUint64(s.handle[:0], uint64(w.handle))
		}
		s.setArg(l.kernel, i, state, value)
	}
	call := s.next(cl.OpKernel)
	call.Kernel, call.Range = l.kernel.Handle, &l.space
	for i := range s.windows {
		if s.windows[i].copied && l.windows[i].writes {
			s.copy(l.windows[i].region.place(), s.windows[i].place)
		}
	}
}

func (s *sender) open(w *window) opened {
	m := w.region.owner.memory
	if !w.exact {
		return opened{place: place{handle: m.handle}, serial: m.serial}
	}
	part := w.region.inRoot()
	if !s.device.quirks.Has(cl.NoSubBuffers) {
		sub := s.keep(s.device.driver.CreateSubBuffer(m.root.handle, part.Offset, part.Bytes()))
		return opened{place: place{handle: sub}, serial: serials.Add(1)}
	}
	duplicate := s.temporary(part.Bytes(), nil)
	s.copy(duplicate, w.region.place())
	return opened{duplicate, serials.Add(1), true}
}

// setArg is what a kernel object was last given for one parameter.
type setArg struct {
	size   int    // 0 if nothing
	serial uint64 // of a memory object, as a new one may get an old one's handle
	value  []byte
}

// setArg calls the driver only if the argument has changed.
func (s *sender) setArg(k *kernel, index int, want setArg, value []byte) {
	have := &k.set[index]
	if s.err != nil || have.size == want.size && have.serial == want.serial && bytes.Equal(have.value, value) {
		return
	}
	if s.err = s.device.driver.SetArg(k.Handle, index, want.size, value); s.err != nil {
		want.size = 0
	}
	*have = setArg{want.size, want.serial, append(have.value[:0], value...)}
}
