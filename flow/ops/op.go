package ops

import (
	"reflect"

	"github.com/clflow/clflow/internal/expr"
)

// Op is how two values become one. It must be associative, and commutative for all but the scans.
// Its identity may be used any number of times.
//
// Floats are combined in an order that depends only on the device and the lengths, so they give the same bits from run to run.
type Op[T any] struct{ operator }

type operator = expr.OpHandle

// Sum adds numbers, complex numbers, or vectors lane by lane. Integers wrap around, as in Go.
func Sum[T any]() Op[T] { return Op[T]{expr.WrapOp(expr.Sum.For(reflect.TypeFor[T]()))} }

// Min takes the lesser of two numbers, or of two vectors lane by lane. It starts from the type's
// greatest value, which for floats is +Inf. It skips NaN, and takes -0 to be less than 0.
func Min[T any]() Op[T] { return Op[T]{expr.WrapOp(expr.Min.For(reflect.TypeFor[T]()))} }

// Max is the reverse of [Min].
func Max[T any]() Op[T] { return Op[T]{expr.WrapOp(expr.Max.For(reflect.TypeFor[T]()))} }

// Combine returns the Op whose code sees a, and the later b, in place of x and i. Combining identity
// with any value, on either side, must give that value. Its variables cannot be regions or Exprs.
func Combine[T any](code string, identity T, vars ...Vars) Op[T] {
	return Op[T]{expr.WrapOp(expr.Combine(reflect.TypeFor[T](), code, identity, vars...))}
}
