package expr

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"sync"

	"github.com/clflow/clflow/internal/clc"
	"github.com/clflow/clflow/internal/errs"
)

// Op is how two values become one.
type Op struct {
	code     *code
	identity any
	builtin  Builtin // empty for the user's own
	err      error
}

// Builtin names an Op that needs no code.
type Builtin string

// The built-in operators.
const (
	Sum Builtin = "Sum"
	Min Builtin = "Min"
	Max Builtin = "Max"
)

// Err returns the mistake in op, which may be nil.
func (op *Op) Err() error {
	if op == nil {
		return errs.Invalidf("the Op is zero; get one from Sum, Min, Max or Combine")
	}
	return op.err
}

// Builtin returns which of the built-in operators op is, or "".
func (op *Op) Builtin() Builtin { return op.builtin }

// Identity returns the value that changes nothing.
func (op *Op) Identity() any { return op.identity }

// OpHandle is embedded by the public Op.
type OpHandle struct{ op *Op }

// WrapOp returns the OpHandle for op.
func WrapOp(op *Op) OpHandle { return OpHandle{op} }

// OpOf returns the Op behind a public one.
func OpOf(public interface{ unwrapOp() *Op }) *Op { return public.unwrapOp() }

func (h OpHandle) unwrapOp() *Op { return h.op }

// Combine returns the Op whose code sees a, and the later b, both of type t.
func Combine[V ~map[string]any](t reflect.Type, text string, identity any, vars ...V) *Op {
	c := &code{title: "Combine's code", text: text, subject: t, result: t, binary: true}
	if err := bind(c, nil, vars); err != nil {
		return &Op{err: fmt.Errorf("%s %q: %w", c.title, text, err)}
	}
	return &Op{code: c, identity: identity}
}

type builtinKey struct {
	name Builtin
	t    reflect.Type
}

var builtins sync.Map // builtinKey to *Op

// For returns the operator for elements of type t. On vectors it works lane by lane.
func (b Builtin) For(t reflect.Type) *Op {
	op, ok := builtins.Load(builtinKey{b, t})
	if !ok {
		op, _ = builtins.LoadOrStore(builtinKey{b, t}, b.define(t))
	}
	return op.(*Op)
}

func (b Builtin) define(t reflect.Type) *Op {
	name, err := new(clc.Types).Name(t)
	isComplex := t.Kind() == reflect.Complex64 || t.Kind() == reflect.Complex128
	switch {
	case err != nil:
		return &Op{err: errs.Invalidf("%s: %w", b, err)}
	case clc.Lanes(t) == 0 || isComplex && b != Sum:
		return &Op{err: errs.Invalidf("%s is for numbers, not %s; use Combine", b, t)}
	}
	identity := reflect.New(t).Elem()
	if b != Sum {
		setExtreme(identity, b == Min)
	}
	op := Combine[map[string]any](t, b.text(name), identity.Interface())
	op.builtin = b
	return op
}

func (b Builtin) text(name string) string {
	bits := strings.NewReplacer("float", "uint", "double", "ulong").Replace(name)
	order, join := "<", "|"
	if b == Max {
		order, join = ">", "&"
	}
	switch {
	case b == Sum:
		return "a + b"
	case bits != name:
		// Joining the bits of two zeros puts -0 below +0 whichever comes first. They are known by
		// their bits, since a device that flushes denormals takes those to be equal too.
		return fmt.Sprintf("((as_%[2]s(a) | as_%[2]s(b)) << 1) == 0 ? as_%[1]s(as_%[2]s(a) %[3]s as_%[2]s(b)) : "+
			"((b %[4]s a) | (a != a)) ? b : a",
			name, bits, join, order)
	}
	return fmt.Sprintf("b %s a ? b : a", order)
}

// setExtreme sets a number, or each lane of a vector, to its greatest or least value.
func setExtreme(v reflect.Value, greatest bool) {
	switch {
	case v.Kind() == reflect.Array:
		for i := range v.Len() {
			setExtreme(v.Index(i), greatest)
		}
	case v.CanFloat() && greatest:
		v.SetFloat(math.Inf(1))
	case v.CanFloat():
		v.SetFloat(math.Inf(-1))
	case v.CanInt() && greatest:
		v.SetInt(math.MaxInt64 >> (64 - v.Type().Bits()))
	case v.CanInt():
		v.SetInt(math.MinInt64 >> (64 - v.Type().Bits()))
	case greatest:
		v.SetUint(math.MaxUint64 >> (64 - v.Type().Bits()))
	}
}

// Declaration returns what tells op from another, and is the same in every run of a program.
func (op *Op) Declaration() string {
	if op.builtin != "" {
		return string(op.builtin)
	}
	words := append([]string{op.code.text, fmt.Sprintf("from %v", op.identity)}, op.code.helpers...)
	for _, v := range op.code.vars {
		if v.kind == Value {
			words = append(words, fmt.Sprintf("%s=%v", v.name, v.value))
		}
	}
	return strings.Join(words, " ")
}
