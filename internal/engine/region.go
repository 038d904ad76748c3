package engine

import (
	"fmt"
	"reflect"
	"runtime"

	"github.com/clflow/clflow/internal/layout"
)

// owner stands for the user's interest in a Memory: buffers, views and commands
// point to it, and the engine's books do not. When it is collected, the memory is closed.
type owner struct{ memory *Memory }

// Region is a box of elements in a Memory. Buffers, views and images embed it,
// so it has no exported method or field.
type Region struct {
	owner *owner
	shape layout.Shape // bytes, from the start of the memory
	size  [3]int       // elements
	rect  bool
	err   error // bad bounds, which surface at Start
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

func isNil(x any) bool {
	v := reflect.ValueOf(x)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}

// wholeOf takes the lock.
func wholeOf(m *Memory) Region {
	o := &owner{m}
	lock()
	defer unlock()
	if !m.closed {
		m.orphaned = runtime.AddCleanup(o, (*resource).Close, &m.resource)
	}
	return Region{owner: o, shape: layout.Linear(0, m.Bytes), size: m.Dims}
}

// MemoryOf returns the memory that r, which is not the zero Region, lies in.
func MemoryOf(r Region) *Memory { return r.memory() }

// Size returns the sides of r in elements. They are zero if its bounds are bad.
func Size(r Region) [3]int { return r.size }

// Len returns the number of elements in r.
func Len(r Region) int { return r.size[0] * r.size[1] * r.size[2] }

// Slice returns the elements of r from lo up to hi.
func Slice(r Region, lo, hi int) Region {
	switch {
	case r.check() != nil:
		return r
	case r.rect:
		return r.withError(Invalidf("a Rect of %s cannot be sliced", r.name()))
	case lo < 0 || hi < lo || hi > Len(r):
		return r.withError(Invalidf("slice [%d:%d] is outside the %d elements of %s", lo, hi, Len(r), Describe(r)))
	}
	size := r.memory().Element.Size
	return Region{owner: r.owner, shape: layout.Linear(r.shape.Offset+lo*size, (hi-lo)*size), size: [3]int{hi - lo, 1, 1}}
}

// Rect returns a box within the whole of r's memory.
func Rect(r Region, origin, size [3]int) Region {
	if r.check() != nil {
		return r
	}
	m := r.memory()
	shape, err := layout.Rect(m.Dims, origin, size, m.Element.Size)
	if err != nil {
		return r.withError(Invalidf("%s: %w", m.Name, err))
	}
	return Region{owner: r.owner, shape: shape, size: size, rect: true}
}

// Describe names the region for messages.
func Describe(r Region) string {
	if r.check() != nil || r.shape.Bytes() == r.memory().Bytes {
		return r.name()
	}
	if r.rect {
		return fmt.Sprintf("%s[rect %s]", r.name(), layout.FormatDims(r.size))
	}
	lo := r.shape.Offset / r.memory().Element.Size
	return fmt.Sprintf("%s[%d:%d]", r.name(), lo, lo+Len(r))
}

func (r Region) withError(err error) Region { return Region{owner: r.owner, err: err} }

func (r Region) check() error {
	if r.owner == nil {
		return Invalidf("the buffer is nil")
	}
	return r.err
}

func (r Region) memory() *Memory { return r.owner.memory }

func (r Region) name() string {
	if r.owner == nil {
		return "nil"
	}
	return r.memory().Name
}

// place is how the driver addresses the region.
func (r Region) place() place { return place{r.memory().handle, r.shape.Shift(r.memory().base)} }

// inRoot is the region's bytes within its allocation.
func (r Region) inRoot() layout.Shape { return r.shape.Shift(r.memory().Offset) }
