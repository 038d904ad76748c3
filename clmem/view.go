package clmem

import "github.com/clflow/clflow/internal/engine"

// Region is the device side of a command: a *[Buffer] or a [View]. No other type can implement it.
type Region[T any] interface {
	sealed
	Len() int
	Slice(lo, hi int) View[T]
}

type sealed = engine.Regional

// View is a part of a [Buffer], made by its Slice or Rect. It is a small value that owns nothing and needs no Close.
type View[T any] struct{ region }

// Len returns the number of elements, or 0 if the view's bounds are bad.
func (v View[T]) Len() int { return engine.Len(v.region) }

// Slice returns a view of v's elements from lo up to hi. Bad bounds surface when a command that uses it is started.
func (v View[T]) Slice(lo, hi int) View[T] { return View[T]{engine.Slice(v.region, lo, hi)} }

// String names the buffer and the part, as in "x[16:32]".
func (v View[T]) String() string { return engine.Describe(v.region) }
