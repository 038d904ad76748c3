package backend

import (
	"slices"
	"unsafe"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/layout"
)

// Work is what one command has the driver do, in order, on one queue. It holds no handle, so it may
// be built before its buffers have memory. Once built it never changes, and may be encoded many times.
type Work struct {
	Instrs []Instr
	Slots  []Slot
	// Constants is Go memory of the work's own that the driver reads. It must be pinned while the work runs.
	Constants unsafe.Pointer

	quirks cl.Quirks
}

// Instr is one instruction. Its Op is never a rectangular one: the operands' shapes decide that.
type Instr struct {
	Op       cl.Op
	hasGaps  bool // on either side; like bytes, it saves each run some arithmetic
	bytes    int
	Dst, Src Operand
	Host     unsafe.Pointer // the host's side of a transfer, from which that operand's shape counts
	Pattern  []byte
	Map      cl.MapFlags
	Pixels   *Pixels
	Launch   *Launch
}

// Operand is bytes in a buffer or, if Buffer is nil, in whatever is bound to a slot.
type Operand struct {
	Buffer *Buffer
	Slot   int
	Shape  layout.Shape
}

// Slot is memory that each run of the work is given anew.
type Slot struct {
	Size   int
	Pooled *Buffer // the buffer that it stands for, or nil if only this work uses it
	Pinned bool
}

// Pixels is the box of an image instruction.
type Pixels struct{ DstOrigin, SrcOrigin, Size [3]int }

// NewWork returns empty work for this context.
func (c *Context) NewWork() Work { return Work{quirks: c.Quirks} }

func (w *Work) add(i Instr) {
	i.bytes = i.Dst.Shape.Bytes()
	i.hasGaps = !i.Dst.Shape.Contiguous() || !i.Src.Shape.Contiguous()
	w.Instrs = append(w.Instrs, i)
}

// Operand names bytes of b.
func (w *Work) Operand(b *Buffer, shape layout.Shape) Operand {
	if !b.Pooled {
		return Operand{Buffer: b, Shape: shape}
	}
	slot := slices.IndexFunc(w.Slots, func(s Slot) bool { return s.Pooled == b })
	if slot < 0 {
		slot = len(w.Slots)
		w.Slots = append(w.Slots, Slot{Size: b.Size, Pooled: b})
	}
	return Operand{Slot: slot, Shape: shape}
}

// Temporary names memory that lasts for one run of the work.
func (w *Work) Temporary(size int) Operand {
	w.Slots = append(w.Slots, Slot{Size: size})
	return Operand{Slot: len(w.Slots) - 1, Shape: layout.Linear(0, size)}
}

// At returns other bytes of the same memory.
func (o Operand) At(shape layout.Shape) Operand { return Operand{o.Buffer, o.Slot, shape} }

// Resolve returns the operand's handle, and where its bytes lie in that.
func (o *Operand) Resolve(bound []*Buffer) (cl.Mem, layout.Shape) {
	b := o.buffer(bound)
	return b.Handle, o.Shape.Shift(b.Base)
}

func (o *Operand) buffer(bound []*Buffer) *Buffer {
	if o.Buffer != nil {
		return o.Buffer
	}
	return bound[o.Slot]
}

// Write adds an upload of the given shape within host memory.
func (w *Work) Write(dst Operand, host unsafe.Pointer, shape layout.Shape) {
	w.add(Instr{Op: cl.OpWrite, Dst: dst, Src: Operand{Shape: shape}, Host: host})
}

// Read adds a download to the given shape within host memory.
func (w *Work) Read(host unsafe.Pointer, shape layout.Shape, src Operand) {
	w.add(Instr{Op: cl.OpRead, Dst: Operand{Shape: shape}, Src: src, Host: host})
}

// Copy adds a copy between two allocations, or between contiguous bytes of one.
func (w *Work) Copy(dst, src Operand) {
	switch {
	case !src.Shape.Contiguous() && w.MishandledInRects(src):
		duplicate, _ := w.duplicateSpan(src)
		w.Copy(dst, duplicate.At(src.Shape.Shift(-src.Shape.Offset)))
	case !dst.Shape.Contiguous() && w.MishandledInRects(dst):
		duplicate, span := w.duplicateSpan(dst)
		w.Copy(duplicate.At(dst.Shape.Shift(-dst.Shape.Offset)), src)
		w.Copy(span, duplicate)
	default:
		w.add(Instr{Op: cl.OpCopy, Dst: dst, Src: src})
	}
}

// duplicateSpan copies o to a temporary, from its first byte to its last and with its gaps.
func (w *Work) duplicateSpan(o Operand) (duplicate, span Operand) {
	span = o.At(layout.Linear(o.Shape.Offset, o.Shape.End()-o.Shape.Offset))
	duplicate = w.Temporary(span.Shape.Bytes())
	w.Copy(duplicate, span)
	return duplicate, span
}

// CopyIndirectly adds a copy by way of a temporary.
func (w *Work) CopyIndirectly(dst, src Operand) {
	between := w.Temporary(src.Shape.Bytes())
	w.Copy(between, src)
	w.Copy(dst, between)
}

// Map adds a map, which must be the work's last instruction.
func (w *Work) Map(at Operand, flags cl.MapFlags) { w.add(Instr{Op: cl.OpMap, Dst: at, Map: flags}) }

// MishandledInRects reports whether the driver cannot copy between the operand's memory and a rectangle or an image.
func (w *Work) MishandledInRects(o Operand) bool {
	return o.Buffer != nil && o.Buffer.Root != nil && w.quirks.Has(cl.NoSubBufferRects)
}

// CopyToImage adds a copy from a buffer to a box of an image.
func (w *Work) CopyToImage(image *Buffer, origin, size [3]int, src Operand) {
	// The buffer side of an image copy has no pitches.
	if !src.Shape.Contiguous() || w.MishandledInRects(src) {
		packed := w.Temporary(src.Shape.Bytes())
		w.Copy(packed, src)
		src = packed
	}
	w.add(Instr{Op: cl.OpCopyToImage, Dst: Operand{Buffer: image}, Src: src, Pixels: &Pixels{DstOrigin: origin, Size: size}})
}

// CopyFromImage is the reverse of CopyToImage.
func (w *Work) CopyFromImage(dst Operand, image *Buffer, origin, size [3]int) {
	indirect := !dst.Shape.Contiguous() || w.MishandledInRects(dst) || dst.Shape.Offset != 0 && w.quirks.Has(cl.ScaledImageOffset)
	packed := dst
	if indirect {
		packed = w.Temporary(dst.Shape.Bytes())
	}
	w.add(Instr{Op: cl.OpCopyFromImage, Dst: packed, Src: Operand{Buffer: image}, Pixels: &Pixels{SrcOrigin: origin, Size: size}})
	if indirect {
		w.Copy(dst, packed)
	}
}

// CopyImage adds a copy between two images of one format.
func (w *Work) CopyImage(dst, src *Buffer, box Pixels) {
	w.add(Instr{Op: cl.OpCopyImage, Dst: Operand{Buffer: dst}, Src: Operand{Buffer: src}, Pixels: &box})
}
