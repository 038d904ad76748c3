// Package expr describes sequences that are computed where they are used, and turns them into OpenCL C.
// It is the untyped half of package ops. It calls no driver.
//
// No constructor fails: a mistake is kept in the result, and surfaces when a command uses it.
package expr

import (
	"cmp"
	"fmt"
	"math"
	"reflect"

	"github.com/clflow/clflow/internal/clc"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/errs"
	"github.com/clflow/clflow/internal/typed"
)

// MaxLen is the most elements that a sequence may have.
const MaxLen = math.MaxInt32

type form uint8

const (
	stored   form = iota // the elements of array
	counting             // the positions themselves
	mapped               // what code makes of each element of in
	kept                 // the elements of in for which code holds
	delayed              // the elements of in, one position late; the first comes twice
)

// Expr is an immutable sequence.
type Expr struct {
	form     form
	filtered bool // it or an input of its own drops elements
	element  reflect.Type
	n        int   // before any filter
	first    int64 // what code sees as i at position 0
	err      error

	array Array
	in    *Expr
	code  *code
	texts []text
}

// Handle is embedded by the public Expr, so that one among the variables can be recognised.
type Handle struct{ expr *Expr }

// Wrap returns the Handle for e.
func Wrap(e *Expr) Handle { return Handle{e} }

// Unwrap is the reverse of Wrap.
func Unwrap(h Handle) *Expr { return h.unwrap() }

var zeroExpr = &Expr{err: errs.Invalidf("the Expr is zero; get one from Of or Range")}

func (h Handle) unwrap() *Expr { return cmp.Or(h.expr, zeroExpr) }

// Of returns the elements of a region.
func Of(r command.Regional) *Expr {
	a, err := ArrayOf(r)
	if err != nil {
		return &Expr{err: err}
	}
	return In(a)
}

// In returns the elements of an array.
func In(a Array) *Expr { return &Expr{form: stored, element: a.Element, n: a.Len, array: a} }

// Empty returns a sequence with no elements and no memory, which compiles as Of does.
func Empty(element reflect.Type) *Expr {
	return &Expr{form: stored, element: element, err: checkElement(element)}
}

// Range returns the int64 numbers from 0 up to n.
func Range(n int) *Expr {
	if n < 0 || n > MaxLen {
		return &Expr{err: errs.Invalidf("Range(%d): a length lies between 0 and %d", n, MaxLen)}
	}
	return &Expr{form: counting, element: int64Type, n: n}
}

// From returns e as a part of a longer sequence, in which its first element has the given position.
func (e *Expr) From(first int64) *Expr {
	moved := *e
	moved.first = first
	return &moved
}

// Err returns the first mistake in e. If there is one, its other methods mean nothing.
func (e *Expr) Err() error { return e.err }

// Len returns the number of elements before any filter.
func (e *Expr) Len() int { return e.n }

// Filtered reports whether e may drop elements.
func (e *Expr) Filtered() bool { return e.filtered }

// Type returns the type of the elements.
func (e *Expr) Type() reflect.Type { return e.element }

// Stored returns the array if e is just its elements.
func (e *Expr) Stored() (a Array, ok bool) { return e.array, e.form == stored }

// Map returns what the code makes of each element.
func Map[V ~map[string]any](out reflect.Type, in *Expr, text string, vars ...V) *Expr {
	return Derive("Map's code", out, in, text, vars...)
}

// Derive is Map for code that errors call by another name.
func Derive[V ~map[string]any](title string, out reflect.Type, in *Expr, text string, vars ...V) *Expr {
	return apply(mapped, &code{title: title, text: text, result: out}, in, vars)
}

// Key is Derive for a key, which is rounded down if it is an integer and the code gives a float.
func Key[V ~map[string]any](title string, out reflect.Type, in *Expr, text string, vars ...V) *Expr {
	return apply(mapped, &code{title: title, text: text, result: out, role: typed.Key}, in, vars)
}

// Order is Key for a key that is compared with others. An integer that out cannot hold is a fault.
func Order[V ~map[string]any](title string, out reflect.Type, in *Expr, text string, vars ...V) *Expr {
	return apply(mapped, &code{title: title, text: text, result: out, role: typed.Order}, in, vars)
}

// Filter returns the elements for which the condition is not zero.
func Filter[V ~map[string]any](in *Expr, cond string, vars ...V) *Expr {
	return apply(kept, &code{title: "Filter's condition", text: cond, result: in.element, role: typed.Condition}, in, vars)
}

func apply[V ~map[string]any](f form, c *code, in *Expr, vars []V) *Expr {
	if in.err != nil {
		return in
	}
	c.subject, c.seesPosition = in.element, !in.filtered
	if err := bind(c, in, vars); err != nil {
		return &Expr{err: fmt.Errorf("%s %q: %w", c.title, c.text, err)}
	}
	return &Expr{form: f, filtered: in.filtered || f == kept, element: c.result, n: in.n, first: in.first, in: in, code: c}
}

// Unique returns the first element of each run whose keys are equal. Keys is in itself, or a Map of it.
func Unique(in, keys *Expr) *Expr {
	switch {
	case keys.err != nil:
		return keys
	case in.filtered:
		return &Expr{err: errs.Invalidf("Unique compares neighbours, so its input cannot be filtered; Pack it first")}
	case clc.Lanes(keys.element) != 1:
		return &Expr{err: errs.Invalidf("Unique compares numbers, not %s; use UniqueBy with a key that is one", keys.element)}
	}
	before := &Expr{form: delayed, element: keys.element, n: keys.n, in: keys}
	return Filter(in, "i == 0 || (key != before && (key == key || before == before))", map[string]any{"key": keys, "before": before})
}
