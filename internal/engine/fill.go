package engine

import (
	"bytes"
	"errors"
	"fmt"
	"unsafe"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/layout"
)

// tileSize bounds the temporary buffer of a fill that the driver cannot do itself.
const tileSize = 1 << 20

// Fill repeats pattern, which it copies, over dst.
func Fill(dst Region, pattern []byte) *Command {
	c := &Command{verb: "fill", dst: dst}
	if !c.uses(dst, Writes) {
		return c
	}
	switch c.bytes = dst.shape.Bytes(); {
	case c.bytes == 0:
		return c
	case len(pattern) == 0:
		return c.invalid(errors.New("the pattern is empty"))
	case c.bytes%len(pattern) != 0:
		return c.invalid(fmt.Errorf("a pattern of %d elements does not divide the %d of %s",
			len(pattern)/dst.memory().Element.Size, Len(dst), Describe(dst)))
	}
	at := dst.place()
	if native := layout.DriverPattern(pattern, at.shape); native != nil {
		return c.enqueues(computeLane, func(s *sender, _ *op) { s.fill(at, native) })
	}
	kept := bytes.Clone(pattern)
	return c.enqueues(computeLane, func(s *sender, _ *op) { s.tile(at, kept) })
}

func (s *sender) fill(at place, pattern []byte) {
	c := s.next(cl.OpFill)
	c.Dst, c.To.Offset, c.Size[0], c.Pattern = at.handle, at.shape.Offset, at.shape.Bytes(), pattern
}

// zero clears the first size bytes, most of them with the widest pattern whatever the size.
func (s *sender) zero(handle cl.Mem, size int) {
	bulk := size &^ (layout.MaxPattern - 1)
	for _, shape := range [...]layout.Shape{layout.Linear(0, bulk), layout.Linear(bulk, size-bulk)} {
		if shape.Bytes() > 0 {
			s.fill(place{handle, shape}, layout.DriverPattern([]byte{0}, shape))
		}
	}
}

// tile fills any shape with any pattern by copying from a buffer of repetitions.
// Unlike a write or a kernel, a copy is allowed whatever the buffer's flags.
func (s *sender) tile(at place, pattern []byte) {
	if at.shape.Contiguous() {
		at.shape = layout.Linear(at.shape.Offset, at.shape.Bytes())
	}
	// One repetition more than a piece needs lets it start anywhere in the pattern.
	size := min(at.shape.Bytes(), tileSize+len(pattern))
	contents := bytes.Repeat(pattern, (size-1)/len(pattern)+1)
	tile := s.temporary(size, unsafe.Pointer(&contents[0]))
	for piece := range at.shape.Pieces(tileSize) {
		part := at.shape.Part(piece)
		s.copy(place{at.handle, part}, place{tile.handle, layout.Linear(piece.Before%len(pattern), part.Bytes())})
	}
}
