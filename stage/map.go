package stage

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/expr"
)

// Map adds a step that computes code for each element of in, and returns the stream of results. Code and
// variables are those of [ops.Map], with these differences:
//
//   - i is the element's position in the whole stream.
//   - Elements and variables may be records, as described for [Stream], and a variable may be a [Dict].
//   - A variable may be a Stream, whose length must equal in's in every chunk. It may not be a region
//     or an Expr, nor a Table if there are several devices.
//
// Run compiles the code, for each device, before it reads.
//
// A run of Maps and Filters is one pass over the elements: a stream that feeds only the Map or Filter
// declared next is stored only if a step asks for it with [Stream.At], which costs a pass of its own.
// After a Filter in such a run, i is refused.
//
// Strings have the comparisons of Go, also within structs and arrays, and len(s), contains(s, t), has_prefix(s, t),
// has_suffix(s, t) and index(s, t), which may give -1. slice(s, lo, hi) is Go's s[lo:hi] with both clamped to the
// length, and is empty if hi is less than lo. Literals have the escapes of Go and of C, \x takes two digits, and
// adjacent literals join. Code cannot join, index or cast a string, nor use one as a number or a condition. A helper
// hides a function of its name.
//
// A time is a long of nanoseconds since 1970. The zero time, which one that is given no value has, is LONG_MIN. A float
// is refused for it, but x.Time + 60e9 is exact. A sql.Null has .V and .Valid, and (T){v, cond} makes one; a null's .V
// is the zero value. Any number but zero is stored in a bool as true. On a device without doubles, code that reads or
// sets a float64 field is clmem.ErrUnsupported.
func Map[O, I any](in *Stream[I], code string, vars ...ops.Vars) *Stream[O] {
	return addFormula[O](in, code, false, vars)
}

// Filter adds a step that keeps the elements of in for which cond is not zero, in order, and returns the
// stream of them. It is otherwise like [Map].
//
// Every later step sees the real length. Only the device knows it, so any but a Map or Filter of
// other streams begins a new phase.
func Filter[T any](in *Stream[T], cond string, vars ...ops.Vars) *Stream[T] {
	return addFormula[T](in, cond, true, vars)
}

// A formula is a Map or a Filter as it was declared.
type formula struct {
	*binding
	filters bool
	result  reflect.Type
}

func addFormula[O, I any](in *Stream[I], code string, filters bool, vars []ops.Vars) *Stream[O] {
	p, name := in.pipeline, formulaName(code, filters)
	out, reads := NewStream[O](p, in.capacity), []Port{in}
	f := &formula{binding: bind(p, name, code, vars), filters: filters, result: out.element}
	out.trusted = true
	if filters {
		out.windows = in.windows
	}
	for _, v := range f.streams {
		reads = append(reads, v.port)
	}
	if in.capacity > expr.MaxLen {
		p.Refuse("%s: a chunk of %d elements; it may hold at most %d", name, in.capacity, expr.MaxLen)
	}
	s := p.newStep(Operator{Name: name, Reads: reads, Writes: []Port{out}})
	s.formula = f
	s.refuseOverlap(p)
	p.addStep(s, true)
	return out
}

// formulaName quotes the start of the code.
func formulaName(text string, filters bool) string {
	const longest = 40
	verb, code := "Map", strings.Join(strings.Fields(text), " ")
	if filters {
		verb = "Filter"
	}
	if start := fmt.Sprintf("%.*s", longest, code); start != code {
		code = start + "…"
	}
	return verb + "(" + code + ")"
}
