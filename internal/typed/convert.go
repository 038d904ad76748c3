package typed

import (
	"fmt"
	"math/big"
)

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

const complexAdvice = "make a complex number with (float2)(re, im), and use cmul, cdiv, conj, cabs, carg and cexp"

// assignable converts v for an assignment, an argument or a result of type t.
func (p *parser) assignable(v value, t *cType) value {
	if n := v.known(); n != nil && t.isInteger() && t != boolType && !v.span.fits(t) && !v.span.fits(t.integer(!t.signed)) {
		p.fail(v.start, fmt.Sprintf("a %s cannot hold %v", t.name, n), "to keep its low bits, cast it")
	}
	return p.convert(v, t)
}

// convert returns v as a t. Unless it is a number, the compiler checks that it can be one.
func (p *parser) convert(v value, t *cType) value {
	switch {
	case t.kind == pointerKind:
		return p.pointer(v)
	case t.kind == arrayKind:
		p.fail(v.start, "an array cannot be copied as a whole", "copy its elements, or the struct that holds it")
	case !t.isNumber() || !v.typ.isNumber():
		if t != v.typ && t != voidType {
			p.failf(v.start, "cannot use '%s' as '%s'", v.typ.name, t.name)
		}
		return p.settled(v)
	case t == boolType:
		return p.truth(v).cast(t)
	case t.isScalar() && v.everyLane != "":
		return p.truth(v).cast(t)
	case v.typ.isVector():
		if t.name != v.typ.name {
			p.fail(v.start, fmt.Sprintf("cannot use '%s' as '%s'", v.typ.name, t.name), "take a lane such as .x, or use convert_"+t.name)
		}
		return derive(t, v.grouped(), v)
	case t.complex && !isZeroNumber(v):
		p.fail(v.start, "a real number is given where a complex one is needed", complexAdvice)
	case t.isVector():
		return p.convert(v, t.scalar()).cast(t)
	case t.kind == floatKind:
		return p.toFloat(v, t)
	case v.typ.kind == floatKind:
		return p.toInteger(v, t, false)
	case t.bits == 64:
		v = v.widened()
	}
	return v.cast(t)
}

func isZeroNumber(v value) bool {
	return v.constant && v.span.lo != nil && v.span.within(exactly(zero))
}

func (p *parser) toFloat(v value, t *cType) value {
	if t != doubleType && v.adapt != nil && p.piece.Doubles && !v.constant {
		v = p.settled(v) // as precise as the piece can be, and only then rounded
	}
	return settle(v, t).widened().cast(t)
}

// toInteger converts a float. Beyond t's range it gives the nearest end, where C gives anything.
// NaN gives 0; but a key, which is rounded down, takes it for the least value.
func (p *parser) toInteger(v value, t *cType, isKey bool) value {
	if v.whole != "" && t.bits == 64 {
		return derive(longType, "("+v.whole+")", v).cast(t)
	}
	if v.adapt != nil && t.bits > 16 && (p.Doubles || !v.constant) {
		p.needDoubles(v)
		v = settle(v, doubleType)
	}
	v = p.settled(v)
	all := spanOf(t)
	least, greatest := literal(t.promoted(), all.lo, v.start).text, literal(t.promoted(), all.hi, v.start).text
	rounded, nan := "__v", "0"
	if isKey {
		rounded, nan = "floor(__v)", least
	}
	if v.constant && len(p.scopes) == 1 { // where no statement may be
		return v.cast(t)
	}
	asFloat := func(n *big.Int) string { return n.String() + ".0f" }
	text := fmt.Sprintf("({ %s __v = %s; (%s)(__v >= %s ? %s : __v > %s ? (%[3]s)%[7]s : __v == __v ? %s : %s); })",
		v.typ.name, v.text, t.name, asFloat(plus(all.hi, 1)), greatest, asFloat(all.lo), rounded, least, nan)
	result := derive(t, text, v)
	result.constant = false
	return result
}

// key converts a key, or the index of a Table.
func (p *parser) key(v value, t *cType) value {
	if v.typ.isFloat() && t.isInteger() {
		return p.toInteger(v, t, true)
	}
	return p.assignable(v, t)
}

// truth returns v as a condition. Vectors are equal if all their lanes are.
func (p *parser) truth(v value) value {
	switch {
	case v.assigns:
		p.fail(v.start, "this assigns, and is used as a condition", "compare with ==")
	case v.everyLane != "":
		return truthValue(fmt.Sprintf("%s(%s)", v.everyLane, v.text), v)
	case v.typ.isVector():
		p.fail(v.start, fmt.Sprintf("a condition cannot be a '%s'", v.typ.name), "use any or all on a comparison")
	case !v.typ.isNumber():
		p.failf(v.start, "a condition cannot be of type '%s'", v.typ.name)
	case v.truth:
		return v
	}
	v = p.settled(v)
	result := truthValue(fmt.Sprintf("(%s != 0)", v.grouped()), v)
	if v.known() != nil {
		return result.folded(!v.isZero())
	}
	return result
}

// alike converts two numbers as an operator needs them, and returns the type in which it computes.
// If both adapt, or one does and the other is a constant, they stay as they are, and the type is nil.
func (p *parser) alike(op token, a, b value) (x, y value, t *cType) {
	switch {
	case !a.typ.isNumber() || !b.typ.isNumber():
		p.failf(op, "invalid operands to '%s': '%s' and '%s'", op.text, a.typ.name, b.typ.name)
	case canAdapt(a) && canAdapt(b) && (a.adapt != nil || b.adapt != nil):
		return a, b, nil
	case a.adapt != nil:
		a = settle(a, p.floatFor(b))
	case b.adapt != nil:
		b = settle(b, p.floatFor(a))
	}
	switch {
	case a.typ.isVector():
		return a, p.besideVector(op, b, a.typ), a.typ
	case b.typ.isVector():
		return p.besideVector(op, a, b.typ), b, b.typ
	case a.typ.kind == floatKind && (b.typ.kind != floatKind || a.typ.bits >= b.typ.bits):
		return a, b.widened(), a.typ
	case b.typ.kind == floatKind:
		return a.widened(), b, b.typ
	case a.typ.bits == 64 || b.typ.bits == 64:
		a, b = a.widened(), b.widened()
	}
	return a, b, commonInteger(a.typ, b.typ)
}

func canAdapt(v value) bool { return v.adapt != nil || v.constant && v.typ.isInteger() }

// textAs returns the text of a value for which canAdapt holds.
func textAs(v value, t *cType) string {
	if v.adapt != nil {
		return v.adapt(t)
	}
	return v.cast(t).text
}

// adapting returns a float that is made of others for which canAdapt holds.
func adapting(text func(*cType) string, from ...value) value {
	v := derive(doubleType, "", from...)
	v.adapt = text
	return v
}

// besideVector checks the other operand of a vector. A constant takes the type of its lanes.
func (p *parser) besideVector(op token, v value, vector *cType) value {
	lane := vector.scalar()
	switch {
	case v.typ.isVector() && v.typ.name == vector.name:
	case v.typ.isVector(), v.typ.kind == floatKind && lane.kind != floatKind:
		p.fail(op, fmt.Sprintf("invalid operands to '%s': '%s' and '%s'", op.text, vector.name, v.typ.name), "use a convert_ function")
	case v.known() != nil:
		return p.assignable(v, lane)
	}
	return v
}
