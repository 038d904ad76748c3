package clmem

import (
	"reflect"

	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/errs"
	"github.com/clflow/clflow/internal/layout"
)

// Region is the device side of a command: a *[Buffer] or a [View]. No other type can implement it.
type Region[T any] interface {
	sealed
	Device() *Device
	Len() int
	Slice(lo, hi int) View[T]
}

type sealed = command.Regional

// View is a part of a [Buffer], made by its Slice, Rect or Reshape, or by [Cast]. It is a small value that owns nothing and needs no Close.
type View[T any] struct{ region }

// Len returns the number of elements, or 0 if the view's bounds are bad.
func (v View[T]) Len() int { return command.Len(v.region) }

// Slice returns a view of v's elements from lo up to hi. Bad bounds surface when a command that uses it is started.
func (v View[T]) Slice(lo, hi int) View[T] { return View[T]{command.Slice(v.region, lo, hi)} }

// Device returns the device of the view's buffer, or nil for the zero View.
func (v View[T]) Device() *Device { return deviceOf(v.region) }

// Dims returns the view's width, height and depth in elements: a Rect's size, a Reshape's shape, or else its length.
func (v View[T]) Dims() [3]int { return command.Size(v.region) }

// Reshape is as for [Buffer.Reshape]. The view must have no gaps.
func (v View[T]) Reshape(w, h, depth int) View[T] {
	return View[T]{command.Reshape(v.region, [3]int{w, h, depth})}
}

// Rect returns a view of a box within [View.Dims], as [Buffer.Rect] does. A Rect has no Rect.
func (v View[T]) Rect(origin, size [3]int) View[T] {
	return View[T]{command.Rect(v.region, origin, size)}
}

// Cast returns a view of the same bytes as elements of type U. r must have no gaps, hold a whole number
// of them, and start at a multiple of U's alignment. A mistake surfaces when a command that uses the view is started.
func Cast[U, T any](r Region[T]) View[U] {
	from := command.RegionOf(r)
	element, err := layout.ElementOf(reflect.TypeFor[U]())
	if err != nil {
		return View[U]{command.Faulty(from, errs.Invalidf("Cast of %s: %w", command.Describe(from), err))}
	}
	return View[U]{command.Cast(from, element)}
}

func deviceOf(r region) *Device {
	m := command.MemoryOf(r)
	if m == nil || m.Device == nil {
		return nil
	}
	d, _ := m.Device.Public.(*Device)
	return d
}

// String names the buffer and the part, as in "x[16:32]".
func (v View[T]) String() string { return command.Describe(v.region) }
