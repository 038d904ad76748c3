package typed

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"

	"github.com/clflow/clflow/internal/layout"
)

// A float that is made of literals, float64 variables and small integers adapts: it has no type until it meets one.

func canAdapt(v value) bool { return v.adapt != nil || v.typ.isInteger() && !v.isWideInteger() }

// textAs returns the text of a value for which canAdapt holds.
func textAs(v value, t *cType) string {
	if v.adapt != nil {
		return v.adapt(t)
	}
	return v.widened().cast(t).text
}

// adapting returns a float that is made of others for which canAdapt holds.
func adapting(text func(*cType) string, from ...value) value {
	v := derive(doubleType, "", from...)
	v.adapt = text
	v.varies = slices.ContainsFunc(from, func(operand value) bool { return operand.varies || operand.adapt == nil && !operand.constant })
	return v
}

// computed is adapting for an operation that rounds. If it is the same for every element it costs
// little as a double, so it is rounded to a float only at the end.
func (p *parser) computed(text func(*cType) string, from ...value) value {
	v := adapting(text, from...)
	if p.Doubles && !v.varies {
		v.adapt = func(t *cType) string {
			if t == doubleType {
				return text(t)
			}
			return "((float)(" + text(doubleType) + "))"
		}
	}
	return v
}

// adaptingArithmetic applies + - * or /. As in Go, literals are computed exactly.
func (p *parser) adaptingArithmetic(op token, a, b value) value {
	x, y := a.rational(), b.rational()
	// A rational has no infinity, and no -0.
	if x == nil || y == nil || (x.Sign() == 0 || y.Sign() == 0) && (op.text == "*" || op.text == "/") {
		return p.computed(func(t *cType) string { return infix(textAs(a, t), op, textAs(b, t)) }, a, b)
	}
	operations := map[string]func(result, x, y *big.Rat) *big.Rat{
		"+": (*big.Rat).Add, "-": (*big.Rat).Sub, "*": (*big.Rat).Mul, "/": (*big.Rat).Quo,
	}
	exact := operations[op.text](new(big.Rat), x, y)
	f, _ := exact.Float64()
	if math.IsInf(f, 0) || f == 0 && exact.Sign() != 0 {
		p.failf(op, "a double cannot hold this constant")
	}
	digits := strconv.FormatFloat(f, 'e', -1, 64)
	v := adapting(func(t *cType) string { return "(" + p.spellFloat(a.start, digits, f, t) + ")" }, a, b)
	return v.withExact(exact)
}

func (p *parser) spellFloat(at token, digits string, f float64, t *cType) string {
	if t != doubleType && !layout.FitsFloat(f) {
		p.fail(at, "a float cannot hold "+digits, "cast the other side with (double)")
	}
	return at.mark() + digits + map[int]string{16: "h", 32: "f"}[t.bits]
}

// maxExactBits bounds the cost of exact arithmetic.
const maxExactBits = 1 << 13

// withExact returns v as a float constant whose value is known.
func (v value) withExact(exact *big.Rat) value {
	if exact.Num().BitLen()+exact.Denom().BitLen() > maxExactBits {
		return v
	}
	v.exact = exact
	if n := exact.Num(); v.adapt != nil && exact.IsInt() && (n.IsInt64() || n.IsUint64()) {
		v.whole = &whole{value: literal(integerOf(64, n.IsInt64()), n, v.start)}
	}
	return v
}

// rational returns the value of a constant, or nil if that is not known.
func (v value) rational() *big.Rat {
	if v.known() != nil {
		return new(big.Rat).SetInt(v.known())
	}
	return v.exact
}

// settle gives a value that adapts the type t. It leaves any other as it is.
func settle(v value, t *cType) value {
	if v.adapt != nil {
		if t != doubleType {
			t = floatType
		}
		v.typ, v.text, v.adapt = t, v.adapt(t), nil
	}
	return v
}

// usualFloat is the type of a literal where nothing else decides.
func (p *parser) usualFloat() *cType {
	if p.piece.Doubles {
		return doubleType
	}
	return floatType
}

func (p *parser) settled(v value) value { return settle(v, p.usualFloat()) }

// floatFor returns the type in which to compute with a number and a literal.
func (p *parser) floatFor(v value) *cType {
	switch {
	case v.typ.isVector():
		return v.typ.scalar()
	case v.typ == doubleType:
		return doubleType
	case v.isWideInteger():
		p.needDoubles(v)
		return doubleType
	}
	return p.usualFloat()
}

func (p *parser) needDoubles(v value) {
	if !p.Doubles {
		panic(p.noDoubles(v))
	}
}

func (p *parser) failForDoubles(at token, problem, advice string) {
	panic(&Error{Place: Place{p.files[at.file], at.offset}, NeedsDoubles: true,
		Message: problem + ", and the device has no doubles", Advice: advice})
}

// checkField refuses to read or set a field that the device can only copy along with its struct.
func (p *parser) checkField(t *cType, at token) {
	for t.kind == arrayKind {
		t = t.elem
	}
	if !p.Doubles && t.kind == floatKind && t.bits == 64 {
		p.failForDoubles(at, "this uses a float64", "give the field the type float32")
	}
}

func (p *parser) noDoubles(v value) *Error {
	name := "…"
	if v.variable != nil && v.variable.value.typ == v.typ {
		name = v.start.text
	}
	return &Error{
		Place: Place{p.files[v.start.file], v.start.offset}, NeedsDoubles: true,
		Message: "this needs a double to keep its digits, and the device has none",
		Advice:  fmt.Sprintf("if 7 digits will do, cast the integer: (float)%s", name),
	}
}
