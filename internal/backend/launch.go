package backend

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"github.com/clflow/clflow/internal/cl"
)

// HandleSize is the size of a kernel's argument that is a memory object.
const HandleSize = 8

// Launch is a kernel with its arguments, run over each of its ranges in turn.
type Launch struct {
	Kernel  *Kernel
	Ranges  []cl.Range
	Args    []Arg
	Windows []Window
}

// Arg is one argument of a launch. With only a Size, it is local memory.
type Arg struct {
	Size   int
	Value  []byte
	Ref    bool // the value is the next in Bindings.Refs
	Window int  // 1 + the index of the window that it points to, or 0
}

// Window is the memory behind the pointer arguments that start at one address.
type Window struct {
	Operand
	Writes bool
	// Exact means that the kernel must get these bytes alone. A kernel takes a
	// memory object and no offset, so that calls for a sub-buffer or a copy.
	Exact bool
}

// Launch adds l, which it keeps and may change.
func (w *Work) Launch(l *Launch) {
	var copyBack [][2]Operand
	for i := range l.Windows {
		if window := &l.Windows[i]; window.Exact && w.quirks.Has(cl.NoSubBuffers) {
			duplicate := w.Temporary(window.Shape.Bytes())
			w.Copy(duplicate, window.Operand)
			if window.Writes {
				copyBack = append(copyBack, [2]Operand{window.Operand, duplicate})
			}
			window.Operand, window.Exact = duplicate, false
		}
	}
	w.add(Instr{Op: cl.OpKernel, Launch: l})
	for _, pair := range copyBack {
		w.Copy(pair[0], pair[1])
	}
}

// window is a Window as the driver sees it for one launch.
type window struct {
	handle cl.Mem
	serial uint64
}

func (e *Encoder) launch(l *Launch, with *Bindings) {
	e.enqueuePending(false)
	e.windows = e.windows[:0]
	for i := range l.Windows {
		e.windows = append(e.windows, e.open(&l.Windows[i], with.Slots))
	}
	for i := range l.Args {
		a := &l.Args[i]
		value, serial := a.Value, uint64(0)
		if a.Ref {
			value = with.Refs[:a.Size]
			with.Refs = with.Refs[a.Size:]
		} else if a.Window != 0 {
			w := e.windows[a.Window-1]
			value = binary.NativeEndian.AppendUint64(e.handle[:0], uint64(w.handle))
			serial = w.serial
		}
		e.setArg(l.Kernel, i, a.Size, serial, value)
	}
	for i := range l.Ranges {
		call := e.next(cl.OpKernel)
		call.Kernel, call.Range = l.Kernel.Handle, &l.Ranges[i]
	}
}

func (e *Encoder) open(w *Window, bound []*Buffer) window {
	b := w.buffer(bound)
	if !w.Exact || e.err != nil {
		return window{b.Handle, b.serial}
	}
	var sub cl.Mem
	sub, e.err = e.context.driver.CreateSubBuffer(cmp.Or(b.Root, b).Handle, b.Offset+w.Shape.Offset, w.Shape.Bytes())
	if e.err == nil {
		e.SubBuffers = append(e.SubBuffers, sub)
	}
	return window{sub, serials.Add(1)}
}

// setArg is what a kernel object was last given for one parameter.
type setArg struct {
	size   int    // 0 if nothing
	serial uint64 // of a memory object, as a new one may get an old one's handle
	value  []byte
}

// setArg calls the driver only if the argument has changed.
func (e *Encoder) setArg(k *Kernel, index, size int, serial uint64, value []byte) {
	have := &k.set[index]
	if e.err != nil || have.size == size && have.serial == serial && bytes.Equal(have.value, value) {
		return
	}
	e.err = e.context.driver.SetArg(k.Handle, index, size, value)
	if e.err != nil {
		size = 0
	}
	have.size = size
	have.serial = serial
	have.value = append(have.value[:0], value...)
}
