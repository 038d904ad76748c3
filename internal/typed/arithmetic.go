package typed

import (
	"fmt"
	"math/big"
)

// arithmetic applies + - * / % & | or ^.
func (p *parser) arithmetic(op token, a, b value) value {
	switch {
	case a.typ.elem != nil && (op.text == "+" || op.text == "-"):
		return p.offset(op, a, b)
	case b.typ.elem != nil && op.text == "+":
		return p.offset(op, b, a)
	}
	v := p.withWhole(p.wholeArithmetic(op, a, b), func() value { return p.numberArithmetic(op, a, b) }, a, b)
	v.op = op.text
	return v
}

func (p *parser) numberArithmetic(op token, a, b value) value {
	x, y, t := p.alike(op, a, b)
	if !wraps(op) && op.text != "/" && (t == nil || t.kind == floatKind) {
		p.fail(op, fmt.Sprintf("'%s' is for integers", op.text), "cast the float, or use fmod")
	}
	switch {
	case t == nil:
		return p.adaptingArithmetic(op, a, b)
	case a.typ.complex || b.typ.complex:
		return p.complexArithmetic(op, x, y)
	case t.isInteger():
		return p.integerArithmetic(op, x, y)
	case t.kind == integerKind && (op.text == "/" || op.text == "%"):
		return p.divide(op, x, y, t)
	}
	v := derive(t, infix(x.text, op, y.text), x, y)
	v.mask = t.kind == integerKind && !wraps(op) && a.typ.isVector() && b.typ.isVector() && a.isMask() && b.isMask()
	return v
}

func infix(a string, op token, b string) string { return a + " " + op.mark() + op.text + " " + b }

func wraps(op token) bool { return op.text == "+" || op.text == "-" || op.text == "*" }

func (p *parser) integerArithmetic(op token, a, b value) value {
	divides := op.text == "/" || op.text == "%"
	if divides && b.isZero() && !p.unevaluated {
		p.failf(op, "division by zero")
	}
	t, exact := commonInteger(a.typ, b.typ), a.span.apply(op.text, b.span)
	switch {
	case a.untyped && b.untyped:
		return p.folded(op, t, exact.lo, a)
	case divides && b.suffixed && !a.typ.signed:
		a.rough = ""
		return p.divide(op, a, b, t)
	case divides:
		a, b = a.withSign(), b.withSign()
		return narrowed(p.divide(op, a, b, commonInteger(a.typ, b.typ)), t)
	}
	v := deriveInteger(t, infix(a.text, op, b.text), exact, a, b)
	v.op, v.truth = op.text, a.truth && b.truth && !wraps(op)
	if t.signed && wraps(op) && !exact.fits(t) { // C leaves the result undefined, where Go wraps around
		unsigned := t.integer(false)
		left := a.cast(unsigned).text
		if a.modular != "" && a.typ == t {
			left = a.modular
		}
		v.modular = infix(left, op, b.cast(unsigned).text)
		v.text = fmt.Sprintf("(%s)(%s)", t.name, v.modular)
	}
	return p.withLostBits(op, v, a, b, exact)
}

// withLostBits gives v, which is a op b, the wide or the rough form that it needs.
func (p *parser) withLostBits(op token, v, a, b value, exact span) value {
	t, mixes := v.typ, wraps(op) && mixesSigns(a, b)
	// Small integers are computed in an int so that they do not overflow, but a product can.
	outgrows := t == intType && !exact.fits(t) && (a.narrow || a.untyped) && (b.narrow || b.untyped)
	isHuge := func(factor value) bool { return factor.known() != nil && !factor.span.fits(t.integer(true)) }
	hashes := op.text == "*" && (isHuge(a) || isHuge(b))
	losesSign := mixes && exact.mayBeNegative() || a.rough != "" || b.rough != ""
	switch {
	case t.bits == 32 && (mixes || outgrows || staysWide(op, a, b) || staysWide(op, b, a)):
		v.wide = new(p.integerArithmetic(op, a.widened().cast(longType), b.widened().cast(longType)))
		v.hashes = a.hashes || b.hashes || hashes
	case t == ulongType && wraps(op) && !v.effects && !v.constant && !hashes && losesSign:
		v.rough = "(" + infix(a.roughly(), op, b.roughly()) + ")"
		v.hashes = a.hashes || b.hashes || op.text == "*"
	}
	return v
}

// staysWide reports whether the result inherits v's wide form. Bits that meet those of a 32-bit variable take its width.
func staysWide(op token, v, other value) bool {
	hasNoSignBit := other.typ.promoted() == intType && !other.span.mayBeNegative()
	return v.wide != nil && (wraps(op) || other.constant || other.wide != nil || hasNoSignBit)
}

// folded returns the exact result of an operation on untyped constants, in C's type t if that holds it.
func (p *parser) folded(op token, t *cType, n *big.Int, left value) value {
	v := p.untyped(n, left.start, t, longType, ulongType)
	v.op = op.text
	return v
}

// divide applies / or % to integers, or to vectors of them.
func (p *parser) divide(op token, a, b value, t *cType) value {
	from := a.start
	if t.isScalar() && !t.signed {
		a, b = p.notNegative(a, t, from), p.notNegative(b, t, from)
	}
	bySpan := b.typ.isScalar()
	if !bySpan || b.span.has(0) {
		bad := "__v == 0"
		if !bySpan {
			bad = "any(__v == (" + t.name + ")(0))"
		}
		b.text = p.guard(b, b.typ, bad, "1", p.raise(from, "integer division by zero"))
		b.constant = false
	}
	text := infix(a.text, op, b.text)
	if t.signed && (!bySpan || b.span.has(-1)) && (t.isVector() || a.span.lo.Cmp(spanOf(t).lo) == 0) {
		// The least number over -1 overflows, which stops a CPU.
		byMinusOne := fmt.Sprintf("as_%[1]s((%[2]s)(0) - as_%[2]s(__a))", t.name, t.integer(false).name)
		if op.text == "%" {
			byMinusOne = "(" + t.name + ")(0)"
		}
		text = fmt.Sprintf("({ %[1]s __a = %[2]s, __b = %[3]s; "+
			"__b == (%[1]s)(-1) ? %[4]s : __a %[5]s (__b == (%[1]s)(-1) ? (%[1]s)(1) : __b); })",
			t.name, a.text, b.text, byMinusOne, op.text)
	}
	v := derive(t, text, a, b)
	if t.isScalar() {
		v = deriveInteger(t, text, a.span.apply(op.text, b.span), a, b)
	}
	v.op = op.text
	return v
}

// shift applies << or >>. As in Go, a count of the width or more shifts all bits out, where OpenCL takes its low bits.
func (p *parser) shift(op token, a, b value) value {
	if a.typ.kind != integerKind || b.typ.kind != integerKind || b.typ.isVector() && b.typ.lanes != a.typ.lanes {
		p.failf(op, "invalid operands to '%s': '%s' and '%s'", op.text, a.typ.name, b.typ.name)
	}
	if b.start.text == "-" && !b.constant {
		p.fail(b.start, "a count cannot be negative", "for its low bits write (-n & 31), or use rotate")
	}
	t := a.typ.promoted()
	if a.wide != nil && op.text == ">>" && !a.hashes {
		return narrowed(p.shift(op, a.withSign(), b), t)
	}
	if a.rough != "" && op.text == ">>" && !a.hashes {
		a = p.notNegative(a, t, a.start)
	}
	b = b.widened()
	counts := between(0, t.bits-1)
	if a.untyped && b.known() != nil && b.span.within(between(0, 128)) {
		return p.folded(op, t, a.span.apply(op.text, b.span).lo, a)
	}
	if b.known() != nil && !b.span.within(counts) && !p.unevaluated {
		p.fail(op, fmt.Sprintf("a %s cannot be shifted by %v", t.name, b.known()), "to have 64 bits, cast it with (long)")
	}
	text, exact := infix(a.text, op, b.text), spanOf(t)
	if b.typ.isScalar() && b.span.within(counts) {
		if t.isScalar() {
			exact = a.span.apply(op.text, b.span)
		}
	} else {
		count, out := "ulong __n = "+b.text, "("+t.name+")(0)"
		if b.typ.isVector() {
			count = fmt.Sprintf("%[1]s __n = convert_%[1]s_sat(as_%[2]s(%[3]s))", t.integer(false).name, b.typ.integer(false).name, b.text)
		}
		if op.text == ">>" && t.signed {
			out = fmt.Sprint("__a >> ", t.bits-1)
		}
		limit := fmt.Sprintf("(%s)%d", t.integer(false).scalar().name, t.bits)
		text = fmt.Sprintf("({ %s __a = %s; %s; __n < %s ? __a %s __n : %s; })", t.name, a.text, count, limit, op.text, out)
	}
	v := derive(t, text, a, b)
	if t.isScalar() {
		v = deriveInteger(t, text, exact, a, b)
	}
	v.op = op.text
	if op.text == ">>" || t.bits != 32 || t.isVector() {
		return v
	}
	switch overflows := !exact.fits(t) || !b.span.within(counts); {
	case a.wide != nil:
		v.wide, v.hashes = new(p.shift(op, *a.wide, b)), a.hashes
		v.wide = new(v.withSign().cast(longType))
	case overflows && (a.untyped || a.narrow && t.signed):
		// In Go the 1 of 1 << k has the type that its context needs, and a byte would be converted to that first.
		v.wide, v.hashes = new(p.shift(op, a.cast(longType), b)), !a.untyped
	}
	return v
}

// negate applies the unary - or ~.
func (p *parser) negate(op token, v value) value {
	p.refuseOpaque(v)
	if !v.typ.isNumber() || op.text == "~" && v.typ.kind != integerKind {
		p.failf(op, "invalid operand to '%s': '%s'", op.text, v.typ.name)
	}
	prefix := func(text string) string { return "(" + op.mark() + op.text + "(" + text + "))" }
	result := derive(v.typ.promoted(), prefix(v.text), v)
	result.mask = op.text == "~" && v.isMask()
	switch {
	case v.adapt != nil:
		result = adapting(func(t *cType) string { return prefix(v.adapt(t)) }, v)
	case v.typ.isInteger():
		// -v is 0 - v, and ~v is -1 - v.
		left := p.untyped(big.NewInt(map[string]int64{"-": 0, "~": -1}[op.text]), op, intType)
		if !v.untyped {
			left = left.cast(v.typ.promoted())
			left.untyped = v.narrow
		}
		result = parenthesised(p.integerArithmetic(op.as("-"), left, parenthesised(v)))
		result.isPattern = op.text == "~"
	}
	result.whole = p.wholeArithmetic(op, p.untyped(zero, op, intType), v)
	if v.exact != nil {
		result = result.withExact(new(big.Rat).Neg(v.exact))
	}
	result.start = op
	return result
}

func parenthesised(v value) value {
	if inner := v.adapt; inner != nil {
		v.adapt = func(t *cType) string { return "(" + inner(t) + ")" }
	}
	if v.wide != nil {
		v.wide = new(parenthesised(*v.wide))
	}
	v.text, v.op, v.modular = v.grouped(), "", ""
	return v
}
