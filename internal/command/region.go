package command

import (
	"fmt"
	"reflect"

	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/internal/errs"
	"github.com/clflow/clflow/internal/layout"
)

// Region is a box of elements in a Memory. Buffers, views and images embed it,
// so it has no exported method or field.
type Region struct {
	owner   *engine.Owner
	element *layout.Element // the memory's, unless the region is a Cast
	shape   layout.Shape    // bytes, from the start of the memory
	size    [3]int          // elements
	rect    bool
	err     error // a mistake, which surfaces at Start
}

// Regional is a value that embeds a Region.
type Regional interface{ regionOf() Region }

func (r Region) regionOf() Region { return r }

// RegionOf returns the Region that x embeds, or the zero Region if x is nil.
func RegionOf(x Regional) Region {
	if isNil(x) {
		return Region{}
	}
	return x.regionOf()
}

// Whole returns all of the memory.
func Whole(o *engine.Owner) Region {
	return Region{owner: o, element: o.Element, shape: layout.Linear(0, o.Bytes), size: o.Dims}
}

// Faulty returns a region of r's memory that Start refuses with err.
func Faulty(r Region, err error) Region { return Region{owner: r.owner, err: err} }

// Check returns what is wrong with the region, or nil.
func Check(r Region) error {
	if r.owner == nil && r.err == nil {
		return errs.Invalidf("the buffer is nil")
	}
	return r.err
}

// MemoryOf returns the memory that r lies in, or nil for the zero Region.
func MemoryOf(r Region) *engine.Memory {
	if r.owner == nil {
		return nil
	}
	return r.owner.Memory
}

// ElementOf returns the type of the elements of r, which has passed Check.
func ElementOf(r Region) *layout.Element { return r.element }

// Size returns the sides of r in elements. They are zero if its bounds are bad.
func Size(r Region) [3]int { return r.size }

// Len returns the number of elements in r.
func Len(r Region) int { return r.size[0] * r.size[1] * r.size[2] }

// Contiguous reports whether r has no gaps.
func Contiguous(r Region) bool { return r.shape.Contiguous() }

// StartByte returns where r, which has passed Check, starts in what a kernel gets for it as a Whole argument.
// That is a multiple of its element's alignment, but for a Cast perhaps not of its size.
func StartByte(r Region) int { return r.owner.Buffer.Base + r.shape.Offset }

// Overlap reports whether two regions that have passed Check share a byte.
func Overlap(a, b Region) bool {
	return a.owner.Root == b.owner.Root && a.inRoot().Overlaps(b.inRoot())
}

// Same reports whether two regions that have passed Check are the same bytes.
func Same(a, b Region) bool {
	x, y := layout.Pair(a.inRoot(), b.inRoot())
	return a.owner.Root == b.owner.Root && x == y
}

// Slice returns the elements of r from lo up to hi.
func Slice(r Region, lo, hi int) Region {
	switch {
	case Check(r) != nil:
		return r
	case r.rect:
		return Faulty(r, errs.Invalidf("a Rect of %s cannot be sliced", r.name()))
	case lo < 0 || hi < lo || hi > Len(r):
		return Faulty(r, errs.Invalidf("slice [%d:%d] is outside the %d elements of %s", lo, hi, Len(r), Describe(r)))
	}
	r.shape = layout.Linear(r.shape.Offset+lo*r.element.Size, (hi-lo)*r.element.Size)
	r.size = [3]int{hi - lo, 1, 1}
	return r
}

// Rect returns a box within r.
func Rect(r Region, origin, size [3]int) Region {
	if Check(r) != nil {
		return r
	}
	if r.rect {
		return Faulty(r, errs.Invalidf("a Rect of %s has no Rect; take one of what it is a Rect of", r.name()))
	}
	shape, err := layout.Rect(r.size, origin, size, r.element.Size)
	if err != nil {
		return Faulty(r, errs.Invalidf("%s: %w", Describe(r), err))
	}
	r.shape = shape.Shift(r.shape.Offset)
	r.size, r.rect = size, true
	return r
}

// Reshape returns the elements of r as a box of the given sides.
func Reshape(r Region, dims [3]int) Region {
	if Check(r) != nil {
		return r
	}
	switch bytes, err := layout.Volume(dims, r.element.Size); {
	case err != nil:
		return Faulty(r, errs.Invalidf("Reshape of %s: %w", Describe(r), err))
	case !r.shape.Contiguous():
		return Faulty(r, errs.Invalidf("%s has gaps, so it has no Reshape", Describe(r)))
	case bytes != r.shape.Bytes():
		return Faulty(r, errs.Invalidf("%s has %d elements, and a Reshape to %s needs %d; Slice it first",
			Describe(r), Len(r), layout.FormatDims(dims), bytes/r.element.Size))
	}
	r.shape = layout.Linear(r.shape.Offset, r.shape.Bytes())
	r.size, r.rect = dims, false
	return r
}

// Cast returns the bytes of r as elements of another type.
func Cast(r Region, to *layout.Element) Region {
	if Check(r) != nil {
		return r
	}
	bytes, align := r.shape.Bytes(), to.Type.Align()
	switch past := (int(r.owner.WrappedAt) + r.inRoot().Offset) % align; {
	case !r.shape.Contiguous():
		return Faulty(r, errs.Invalidf("%s has gaps, so it has no Cast", Describe(r)))
	case bytes%to.Size != 0:
		return Faulty(r, errs.Invalidf("the %d bytes of %s are no whole number of %s, which has %d", bytes, Describe(r), to.Type, to.Size))
	case past != 0 && bytes > 0:
		return Faulty(r, errs.Invalidf("%s needs an alignment of %d bytes, and %s starts %d past it", to.Type, align, Describe(r), past))
	}
	return Region{owner: r.owner, element: to, shape: layout.Linear(r.shape.Offset, bytes), size: [3]int{bytes / to.Size, 1, 1}}
}

// Describe names the region for messages.
func Describe(r Region) string {
	if Check(r) != nil {
		return r.name()
	}
	name, size := r.name(), r.owner.Element.Size
	switch lo, hi := r.shape.Offset, r.shape.End(); {
	case r.shape.Bytes() == r.owner.Bytes:
	case r.rect:
		name += fmt.Sprintf("[rect %s]", layout.FormatDims(r.size))
	case lo%size == 0 && hi%size == 0:
		name += fmt.Sprintf("[%d:%d]", lo/size, hi/size)
	default:
		name += fmt.Sprintf("[bytes %d:%d]", lo, hi)
	}
	// A record's row has no name, and would be spelt out.
	if t := r.element.Type; t != r.owner.Element.Type && (t.Name() != "" || t.Kind() != reflect.Struct) {
		name += " as " + r.element.Type.String()
	}
	return name
}

func (r Region) name() string {
	if r.owner == nil {
		return "nil"
	}
	return r.owner.Name
}

// inRoot is the region's bytes within its allocation.
func (r Region) inRoot() layout.Shape { return r.shape.Shift(r.owner.Offset) }
