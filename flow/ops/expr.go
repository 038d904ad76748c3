package ops

import (
	"reflect"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/expr"
)

// Vars are the variables that code sees, by name. They are copied, and their values are arguments,
// never source text. A variable is one of these:
//
//   - a Go number, array or struct, or a flow.Ref to one;
//   - a region or an unfiltered [Expr] as long as the input, which gives its element at the same position;
//   - a [Table].
//
// A name must be an identifier, must not be x, i, T or reserved in OpenCL C, and must not be given twice.
// The values of one command, and its Op's identity, must fit the device's limit for arguments, which may be as little as 1 KiB.
type Vars map[string]any

// Helpers returns Vars that give code the functions, constants, types and macros of source, which is
// OpenCL C. Any number of pieces of code may share them. Source sees the T of the piece that uses it,
// that piece's Tables, the Go names of its struct types, and its other Helpers. A piece gets
// only the functions that it calls, so the others may be written for other types.
func Helpers(source string) Vars { return expr.Helpers(source) }

// These aliases let variables be recognised without a name that users could see.
type (
	sequence = expr.Handle
	lookup   = expr.Lookup
)

// Lookup is a variable that code calls. Make one with [Table].
type Lookup struct{ lookup }

// Table returns a variable t through which code reads any element of r: t(k) is r[k], or zero
// outside r, and t.len is r's length. A command's outputs must not overlap it.
func Table[T any](r clmem.Region[T]) Lookup { return Lookup{expr.LookupOf(r)} }

// Expr is a sequence that is computed where it is used. It is immutable, and owns nothing.
type Expr[T any] struct{ sequence }

func typed[T any](e *expr.Expr) Expr[T] { return Expr[T]{expr.Wrap(e)} }

func (e Expr[T]) untyped() *expr.Expr { return expr.Unwrap(e.sequence) }

// Of returns the elements of r, as they are when a command that uses them runs.
func Of[T any](r clmem.Region[T]) Expr[T] { return typed[T](expr.Of(r)) }

// Range returns the numbers from 0 up to n.
func Range(n int) Expr[int64] { return typed[int64](expr.Range(n)) }

// Map returns what code makes of each element of in.
func Map[O, I any](in Expr[I], code string, vars ...Vars) Expr[O] {
	return typed[O](expr.Map(reflect.TypeFor[O](), in.untyped(), code, vars...))
}

// Filter returns the elements of in for which cond is not zero. There, T is the type of the elements.
//
// Later code runs only for those elements. They have no position, so it cannot use i, regions or Exprs.
func Filter[T any](in Expr[T], cond string, vars ...Vars) Expr[T] {
	return typed[T](expr.Filter(in.untyped(), cond, vars...))
}

// Unique is the [Filter] that keeps the first of each run of equal numbers, so after a [Sort] it keeps
// one of each. As for cmp.Compare, NaN equals NaN and -0 equals 0. The input must not be filtered.
func Unique[T any](in Expr[T]) Expr[T] { return typed[T](expr.Unique(in.untyped(), in.untyped())) }

// UniqueBy is [Unique] for elements of any type, which are equal if their keys are. K is a number.
func UniqueBy[K, T any](in Expr[T], key string, vars ...Vars) Expr[T] {
	return typed[T](expr.Unique(in.untyped(), orderOf[K]("UniqueBy's key", in, key, vars)))
}

func valueOf[O, I any](title string, in Expr[I], code string, vars []Vars) *expr.Expr {
	return expr.Derive(title, reflect.TypeFor[O](), in.untyped(), code, vars...)
}

func keyOf[I any](title string, in Expr[I], code string, vars []Vars) *expr.Expr {
	return expr.Key(title, reflect.TypeFor[int64](), in.untyped(), code, vars...)
}

func orderOf[K, I any](title string, in Expr[I], code string, vars []Vars) *expr.Expr {
	return expr.Order(title, reflect.TypeFor[K](), in.untyped(), code, vars...)
}
