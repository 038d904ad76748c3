package backend

import (
	"bytes"
	"unsafe"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/layout"
)

const (
	// maxFill bounds one call: NVIDIA's driver is reported to hang on a fill of 2 GiB.
	maxFill = 1 << 30
	// seedSize is how many bytes of repetitions a fill uploads, at least, before it goes on by copying.
	seedSize = 4 << 10
	// tileSize bounds the temporary of a fill that the driver cannot do itself.
	tileSize = 1 << 20
	// PageableAsync is the largest upload from pageable memory that drivers copy aside without blocking.
	PageableAsync = 64 << 10
)

// Fill adds the instructions that repeat pattern, which it copies, over dst. A Work has at most one.
func (w *Work) Fill(dst Operand, pattern []byte) {
	shape := dst.Shape
	if shape.Contiguous() {
		shape = layout.Linear(shape.Offset, shape.Bytes())
	}
	native := layout.DriverPattern(pattern, shape.Shift(dst.base()))
	switch {
	case native != nil && !w.quirks.Has(cl.NoFills):
		for piece := range shape.Pieces(maxFill) {
			w.add(Instr{Op: cl.OpFill, Dst: dst.At(shape.Part(piece)), Pattern: native})
		}
	case shape.Contiguous() && (dst.Buffer == nil || dst.Buffer.Flags&(cl.HostReadOnly|cl.HostNoAccess) == 0):
		w.repeat(dst.At(shape), pattern)
	default:
		// Unlike a write or a kernel, a copy is allowed whatever the buffer's flags.
		// One repetition more than a piece needs lets it start anywhere in the pattern.
		tile := w.Temporary(min(shape.Bytes(), tileSize+len(pattern)))
		w.repeat(tile, pattern)
		for piece := range shape.Pieces(tileSize) {
			part := shape.Part(piece)
			w.Copy(dst.At(part), tile.At(layout.Linear(piece.Before%len(pattern), part.Bytes())))
		}
	}
}

func (o Operand) base() int {
	if o.Buffer == nil {
		return 0
	}
	return o.Buffer.Base
}

// repeat uploads some repetitions to the start of dst, which is linear, and doubles them until it is full.
func (w *Work) repeat(dst Operand, pattern []byte) {
	start, size := dst.Shape.Offset, dst.Shape.Bytes()
	seed := bytes.Repeat(pattern, (min(size, seedSize)-1)/len(pattern)+1)
	w.Constants = unsafe.Pointer(&seed[0])
	uploaded := layout.Linear(0, min(size, len(seed)))
	for piece := range uploaded.Pieces(PageableAsync) {
		part := uploaded.Part(piece)
		w.Write(dst.At(part.Shift(start)), w.Constants, part)
	}
	for done := len(seed); done < size; done *= 2 {
		n := min(done, size-done)
		w.Copy(dst.At(layout.Linear(start+done, n)), dst.At(layout.Linear(start, n)))
	}
}

// Zero clears the first size bytes, most of them with the widest pattern whatever the size.
func (w *Work) Zero(b *Buffer, size int) {
	bulk := size &^ (layout.MaxPattern - 1)
	if w.quirks.Has(cl.NoFills) {
		bulk = size
	}
	for _, shape := range [...]layout.Shape{layout.Linear(0, bulk), layout.Linear(bulk, size-bulk)} {
		if shape.Bytes() > 0 {
			w.Fill(w.Operand(b, shape), []byte{0})
		}
	}
}
