package engine

import (
	"fmt"
	"unsafe"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/layout"
)

// Host is the host side of a transfer.
type Host struct {
	Data unsafe.Pointer
	Len  int // elements

	// If Rect is set, the transfer uses a box within the slice. Otherwise it uses all of it.
	Rect                 bool
	Origin               [3]int
	RowPitch, SlicePitch int
}

// Write uploads src to dst.
func Write(dst Region, src Host) *Command {
	return transfer(&Command{verb: "write", dst: dst}, dst, src, uploadLane)
}

// Read downloads src to dst.
func Read(dst Host, src Region) *Command {
	return transfer(&Command{verb: "read", src: src}, src, dst, downloadLane)
}

func transfer(c *Command, r Region, h Host, direction lane) *Command {
	onDevice, onHost := Writes, Reads
	if direction == downloadLane {
		onDevice, onHost = Reads, Writes
	}
	if !c.uses(r, onDevice) {
		return c
	}
	if err := r.memory().checkHostAccess(onDevice); err != nil {
		return c.invalid(err)
	}
	shape, err := h.shape(r)
	if err != nil {
		return c.invalid(err)
	}
	c.usesHost(h.Data, shape, onHost)
	c.bytes = shape.Bytes()
	at, data := r.place(), h.Data
	return c.enqueues(direction, func(s *sender, _ *op) { s.transfer(direction, at, data, shape) })
}

func (h Host) shape(r Region) (layout.Shape, error) {
	size := r.memory().Element.Size
	if h.Rect {
		return layout.HostRect(h.Len, h.Origin, r.size, h.RowPitch, h.SlicePitch, size)
	}
	if h.Len != Len(r) {
		return layout.Shape{}, fmt.Errorf("the slice has %d elements, but %s has %d; use Slice for a part", h.Len, Describe(r), Len(r))
	}
	return layout.Linear(0, h.Len*size), nil
}

func (m *Memory) checkHostAccess(mode Mode) error {
	switch {
	case m.Flags&cl.HostNoAccess != 0:
		return fmt.Errorf("%s was made with NoHostAccess; Copy through another buffer", m.Name)
	case m.Flags&cl.HostReadOnly != 0 && mode&Writes != 0:
		return fmt.Errorf("%s was made with HostAccess(ReadOnly), so the host may not write it", m.Name)
	case m.Flags&cl.HostWriteOnly != 0 && mode&Reads != 0:
		return fmt.Errorf("%s was made with HostAccess(WriteOnly), so the host may not read it", m.Name)
	}
	return nil
}

// checkCopy adds the accesses of a copy from c.src to c.dst, and reports whether they fit each other.
func (c *Command) checkCopy() bool {
	dst, src := c.dst, c.src
	switch {
	case !c.uses(dst, Writes) || !c.uses(src, Reads):
	case Len(dst) != Len(src):
		c.invalid(fmt.Errorf("%s has %d elements, but %s has %d", Describe(src), Len(src), Describe(dst), Len(dst)))
	case dst.rect && src.rect && dst.size != src.size && Len(dst) > 0:
		c.invalid(fmt.Errorf("the rectangles differ in shape: %v and %v", src.size, dst.size))
	case dst.memory().root == src.memory().root && dst.inRoot().Overlaps(src.inRoot()):
		c.invalid(fmt.Errorf("source and destination overlap in %s; Copy through another buffer", dst.memory().root.Name))
	}
	c.bytes = dst.shape.Bytes()
	return c.err == nil
}

func (m *Memory) mishandledInRects() bool {
	return m.Parent != nil && m.device.quirks.Has(cl.NoSubBufferRects)
}

// Copy copies src to dst, which may be on another device.
func Copy(dst, src Region) *Command {
	c := &Command{verb: "copy", dst: dst, src: src}
	if !c.checkCopy() || c.bytes == 0 {
		return c
	}
	a, b := dst.memory(), src.memory()
	if a.device != b.device {
		c.task = func(*op) error { return copyAcross(dst, src) }
		return c
	}
	to, from := dst.place(), src.place()
	// Within one allocation drivers want equal pitches, and disagree on which rectangles overlap.
	awkward := a.root == b.root || a.mishandledInRects() || b.mishandledInRects()
	indirect := awkward && (!to.shape.Contiguous() || !from.shape.Contiguous())
	if a.root == b.root {
		// OpenCL leaves a copy between overlapping objects undefined, so go through the one that holds the other, if one does.
		switch {
		case a.extent().Contains(b.extent()):
			from = place{a.handle, src.inRoot().Shift(a.base - a.Offset)}
		case b.extent().Contains(a.extent()):
			to = place{b.handle, dst.inRoot().Shift(b.base - b.Offset)}
		case layout.Linear(a.Offset, a.Bytes).Overlaps(layout.Linear(b.Offset, b.Bytes)):
			indirect = true
		}
	}
	return c.enqueues(computeLane, func(s *sender, _ *op) {
		if !indirect {
			s.copy(to, from)
			return
		}
		between := s.temporary(c.bytes, nil)
		s.copy(between, from)
		s.copy(to, between)
	})
}
