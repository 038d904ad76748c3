package command

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/engine"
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
func Write(dst Region, src Host) *Node {
	b := newBuilder("write")
	b.title.dst = b.use(dst, engine.Writes)
	shape, ok := b.useHostSide(src, engine.Reads, dst, engine.Writes)
	if !ok {
		return b.done()
	}
	b.Lane = engine.UploadLane
	b.Work.Write(b.operand(dst), src.Data, shape)
	return b.as(engine.Queued)
}

// Read downloads src to dst.
func Read(dst Host, src Region) *Node {
	b := newBuilder("read")
	b.title.src = b.use(src, engine.Reads)
	shape, ok := b.useHostSide(dst, engine.Writes, src, engine.Reads)
	if !ok {
		return b.done()
	}
	b.Lane = engine.DownloadLane
	b.Work.Read(dst.Data, shape, b.operand(src))
	return b.as(engine.Queued)
}

// useHostSide adds the host's side of a transfer with r, and reports whether there is anything to do.
func (b *builder) useHostSide(h Host, onHost engine.Mode, r Region, onDevice engine.Mode) (shape layout.Shape, ok bool) {
	if b.Err != nil {
		return shape, false
	}
	err := checkHostAccess(r.owner.Memory, onDevice)
	if err == nil {
		shape, err = h.shape(r)
	}
	if err != nil {
		b.invalid(err)
		return shape, false
	}
	b.UseHost(h.Data, shape, onHost)
	b.Bytes = shape.Bytes()
	return shape, b.Bytes > 0
}

func (h Host) shape(r Region) (layout.Shape, error) {
	if h.Rect {
		return layout.HostRect(h.Len, h.Origin, r.size, h.RowPitch, h.SlicePitch, r.element.Size)
	}
	if h.Len != Len(r) {
		return layout.Shape{}, fmt.Errorf("the slice has %d elements, but %s has %d; use Slice for a part", h.Len, Describe(r), Len(r))
	}
	return layout.Linear(0, h.Len*r.element.Size), nil
}

func checkHostAccess(m *engine.Memory, mode engine.Mode) error {
	switch {
	case m.Flags&cl.HostNoAccess != 0:
		return fmt.Errorf("%s was made with NoHostAccess; Copy through another buffer", m.Name)
	case m.Flags&cl.HostReadOnly != 0 && mode&engine.Writes != 0:
		return fmt.Errorf("%s was made with HostAccess(ReadOnly), so the host may not write it", m.Name)
	case m.Flags&cl.HostWriteOnly != 0 && mode&engine.Reads != 0:
		return fmt.Errorf("%s was made with HostAccess(WriteOnly), so the host may not read it", m.Name)
	}
	return nil
}

// Map makes the region's bytes addressable by the host.
func Map(r Region, mode engine.Mode, mapper engine.Mapper) *Node {
	b := newBuilder("map")
	b.title.dst = b.use(r, mode)
	if b.Err != nil {
		return b.done()
	}
	if r.rect {
		return b.invalid(errors.New("a Rect cannot be mapped; map a Slice, or Read the Rect"))
	}
	if err := checkHostAccess(r.owner.Memory, mode); err != nil {
		return b.invalid(err)
	}
	b.Mapper, b.Bytes = &mapper, r.shape.Bytes()
	if b.Bytes > 0 {
		at := b.operand(r)
		if mode == engine.Reads && r.owner.OneMapPerAddress() {
			at.Shape = layout.Linear(r.shape.Offset, r.owner.Bytes-r.shape.Offset) // a longer reader may come to share it
		}
		// For reading and writing, MapWrite alone: PoCL plans MapRead|MapWrite as if it only read.
		flags := [...]cl.MapFlags{engine.Reads: cl.MapRead, engine.Reads | engine.Writes: cl.MapWrite, engine.Writes: cl.MapInvalidate}
		b.Work.Map(at, flags[mode])
	}
	return b.as(engine.Mapped)
}
