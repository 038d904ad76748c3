package command

import (
	"errors"
	"fmt"

	"github.com/clflow/clflow/internal/backend"
	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/internal/layout"
)

// Fill repeats pattern, which it copies, over dst.
func Fill(dst Region, pattern []byte) *Node {
	b := newBuilder("fill")
	b.title.dst = b.use(dst, engine.Writes)
	b.Bytes = dst.shape.Bytes()
	switch {
	case b.Err != nil || b.Bytes == 0:
		return b.done()
	case len(pattern) == 0:
		return b.invalid(errors.New("the pattern is empty"))
	case b.Bytes%len(pattern) != 0:
		return b.invalid(fmt.Errorf("a pattern of %d elements does not divide the %d of %s",
			len(pattern)/dst.element.Size, Len(dst), Describe(dst)))
	}
	b.Work.Fill(b.operand(dst), pattern)
	return b.as(engine.Queued)
}

// newCopy begins a copy of any kind, and reports whether there is anything to do.
func newCopy(dst, src Region) (_ *builder, ok bool) {
	b := newBuilder("copy")
	b.title.dst = b.use(dst, engine.Writes)
	b.title.src = b.use(src, engine.Reads)
	switch {
	case b.Err != nil:
	case Len(dst) != Len(src):
		b.invalid(fmt.Errorf("%s has %d elements, but %s has %d", Describe(src), Len(src), Describe(dst), Len(dst)))
	case dst.rect && src.rect && dst.size != src.size && Len(dst) > 0:
		b.invalid(fmt.Errorf("the rectangles differ in shape: %v and %v", src.size, dst.size))
	case Overlap(dst, src):
		b.invalid(fmt.Errorf("source and destination overlap in %s; Copy through another buffer", dst.owner.Root.Name))
	}
	b.Bytes = dst.shape.Bytes()
	return b, b.Err == nil && b.Bytes > 0
}

// Copy copies src to dst, which may be on another device.
func Copy(dst, src Region) *Node {
	b, ok := newCopy(dst, src)
	if !ok {
		return b.done()
	}
	x, y := dst.owner, src.owner
	if x.Device != y.Device {
		to := backend.NewSide(x.Device.Backend, x.Buffer, dst.shape)
		from := backend.NewSide(y.Device.Backend, y.Buffer, src.shape)
		b.Copy = backend.NewAcross(to, from)
		return b.as(engine.Across)
	}
	to, from := b.operand(dst), b.operand(src)
	// Within one allocation drivers want equal pitches, and disagree on which rectangles overlap.
	awkward := x.Root == y.Root || b.Work.MishandledInRects(to) || b.Work.MishandledInRects(from)
	indirect := awkward && (!to.Shape.Contiguous() || !from.Shape.Contiguous())
	if x.Root == y.Root {
		// OpenCL leaves a copy between overlapping objects undefined, so go through the one that holds the other, if one does.
		switch {
		case x.Extent().Contains(y.Extent()):
			from = to.At(src.inRoot().Shift(-x.Offset))
		case y.Extent().Contains(x.Extent()):
			to = from.At(dst.inRoot().Shift(-y.Offset))
		case layout.Linear(x.Offset, x.Bytes).Overlaps(layout.Linear(y.Offset, y.Bytes)):
			indirect = true
		}
	}
	if indirect {
		b.Work.CopyIndirectly(to, from)
	} else {
		b.Work.Copy(to, from)
	}
	return b.as(engine.Queued)
}

// newImageCopy is newCopy for those that cannot cross devices.
func newImageCopy(dst, src Region) (_ *builder, ok bool) {
	b, ok := newCopy(dst, src)
	if b.Err == nil && dst.owner.Device != src.owner.Device {
		if dst.owner.ImageRank == 0 {
			dst, src = src, dst
		}
		b.invalid(fmt.Errorf("%s and %s are on different devices; Copy between buffers first", dst.name(), src.name()))
	}
	return b, ok && b.Err == nil
}

// CopyToImage copies a buffer to a box of an image.
func CopyToImage(image Region, origin, size [3]int, src Region) *Node {
	b, ok := newImageCopy(Rect(image, origin, size), src)
	if !ok {
		return b.done()
	}
	b.Work.CopyToImage(image.owner.Buffer, origin, size, b.operand(src))
	return b.as(engine.Queued)
}

// CopyFromImage is the reverse of CopyToImage.
func CopyFromImage(dst, image Region, origin, size [3]int) *Node {
	b, ok := newImageCopy(dst, Rect(image, origin, size))
	if !ok {
		return b.done()
	}
	b.Work.CopyFromImage(b.operand(dst), image.owner.Buffer, origin, size)
	return b.as(engine.Queued)
}

// CopyImage copies a box from one image to another of the same pixel type.
func CopyImage(dst, src Region, box backend.Pixels) *Node {
	b, ok := newImageCopy(Rect(dst, box.DstOrigin, box.Size), Rect(src, box.SrcOrigin, box.Size))
	if !ok {
		return b.done()
	}
	if dst.owner.Normalized != src.owner.Normalized {
		// To OpenCL those are two formats, though their bytes are the same.
		between := b.Work.Temporary(b.Bytes)
		b.Work.CopyFromImage(between, src.owner.Buffer, box.SrcOrigin, box.Size)
		b.Work.CopyToImage(dst.owner.Buffer, box.DstOrigin, box.Size, between)
	} else {
		b.Work.CopyImage(dst.owner.Buffer, src.owner.Buffer, box)
	}
	return b.as(engine.Queued)
}
