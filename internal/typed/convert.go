package typed

import (
	"fmt"
	"math/big"
)

const complexAdvice = "make a complex number with (float2)(re, im), and use cmul, cdiv, conj, cabs, carg and cexp; z.xy is a plain vector"

// assignable converts v for an assignment, an argument or a result of type t.
func (p *parser) assignable(v value, t *cType) value {
	if t.kind == integerKind && t != boolType && !p.unevaluated {
		p.checkConstant(v, t.scalar())
	}
	return p.convert(v, t)
}

// checkConstant refuses a constant that the integer type t cannot hold.
func (p *parser) checkConstant(v value, t *cType) {
	exact := v.rational()
	switch {
	case exact == nil:
	case !exact.IsInt():
		p.fail(v.start, fmt.Sprintf("the type %s cannot hold a fraction", t.name), fmt.Sprintf("to truncate it, cast it with (%s)", t.name))
	case exactly(exact.Num()).fits(t), v.isPattern && v.span.fits(t.integer(!t.signed)):
	default:
		p.fail(v.start, fmt.Sprintf("the type %s cannot hold %.40s", t.name, exact.Num().String()), "use a wider type, or cast it")
	}
}

// convert returns v as a t. Unless it is a number, the compiler checks that it can be one.
func (p *parser) convert(v value, t *cType) value {
	switch {
	case t == stringType:
		return p.toString(v)
	case t.kind == pointerKind:
		v = p.pointer(v)
		p.checkAlias(v, t)
		return v
	case t.null && v.typ != t:
		p.fail(v.start, fmt.Sprintf("cannot use '%s' as '%s'", v.typ, t),
			"give the value and whether it is valid: (T){v, true} for a result, and {v, true} for a field in braces")
	case t.kind == arrayKind:
		p.fail(v.start, "an array cannot be copied as a whole", "copy its elements, or the struct that holds it")
	case !t.isNumber() || !v.typ.isNumber():
		if t != v.typ && t != voidType {
			advice := v.typ.advice()
			if v.asString != nil {
				advice = "a literal is a string, in the records of package stage; a character is written 'c'"
			}
			p.fail(v.start, fmt.Sprintf("cannot use '%s' as '%s'", v.typ, t), advice)
		}
		return p.settled(v)
	case t == boolType:
		return p.truth(v).cast(t)
	case t.isScalar() && v.everyLane != "":
		return p.truth(v).cast(t)
	case v.typ.isVector():
		if t.name != v.typ.name {
			advice := "take a lane such as .x, or use convert_" + t.name
			if v.truth && t.isScalar() {
				advice = "put each comparison of vectors in all() or any()"
			}
			p.fail(v.start, fmt.Sprintf("cannot use '%s' as '%s'", v.typ.name, t.name), advice)
		}
		same := derive(t, v.grouped(), v)
		same.mask = v.isMask()
		return same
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
	return v.rational() != nil && v.rational().Sign() == 0
}

func (p *parser) toFloat(v value, t *cType) value {
	if p.roundsT && v.isWideInteger() {
		p.failForDoubles(v.start, "this integer would lose digits as a T", "leave out T, or give the field the type float32")
	}
	if t != doubleType && v.adapt != nil && p.piece.Doubles && !v.constant {
		v = p.settled(v) // as precise as the piece can be, and only then rounded
	}
	return settle(v, t).signedFloat(t)
}

// settledFor settles a float that is to become an integer of type t.
func (p *parser) settledFor(v value, t *cType) value {
	switch {
	case v.adapt == nil || t.bits <= 16:
	case p.Doubles:
		return settle(v, doubleType)
	case !v.constant && !v.varies:
		panic(p.noDoubles(v))
	}
	return p.settled(v)
}

// toInteger converts a float. Beyond t's range it gives the nearest end, where C gives anything.
// NaN gives 0; but a key, which is rounded down, takes it for the least value.
func (p *parser) toInteger(v value, t *cType, isKey bool) value {
	if t == timeType {
		if v.whole == nil || !v.whole.isWide && v.whole.rest != "" {
			p.fail(v.start, "a float is given for a time, which would lose digits",
				"a time is a long of nanoseconds; cast only the part that is a float, as in t + (long)(seconds * 1e9)")
		}
		t = longType
	}
	all := spanOf(t)
	if v.exact != nil && !isKey {
		truncated := exactly(new(big.Int).Quo(v.exact.Num(), v.exact.Denom()))
		return literal(t.promoted(), truncated.greatest(exactly(all.lo)).least(exactly(all.hi)).lo, v.start).cast(t)
	}
	if w := v.whole; w != nil && (w.isWide || t.bits == 64 && w.rest == "") && (!isKey || !w.truncated) {
		return p.wholeToInteger(v, t, isKey)
	}
	v = p.settledFor(v, t)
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

// order converts a key to sort by, which must not wrap around.
func (p *parser) order(v value, t *cType) value {
	if v.typ.isInteger() && t.isInteger() {
		return p.fitting(v, t, v.start)
	}
	return p.key(v, t)
}

// truth returns v as a condition. Vectors are equal if all their lanes are.
func (p *parser) truth(v value) value {
	switch {
	case v.assigns:
		p.fail(v.start, "this assigns, and is used as a condition", "compare with ==")
	case v.everyLane != "":
		return truthValue(fmt.Sprintf("%s(%s)", v.everyLane, repairedMask(v)), v)
	case v.typ.isVector():
		p.fail(v.start, fmt.Sprintf("a condition cannot be a '%s'", v.typ.name), "use any or all on a comparison")
	case v.asString != nil:
		p.fail(v.start, "a condition cannot be of type 'string'", `compare with each value, as in s == "a" || s == "b"`)
	case !v.typ.isNumber() && v.typ.kind != pointerKind:
		p.fail(v.start, fmt.Sprintf("a condition cannot be of type '%s'", v.typ), v.typ.advice())
	case v.truth:
		return v
	case v.whole != nil:
		return parenthesised(p.compare(v.start.as("!="), v, p.untyped(zero, v.start, intType)))
	}
	v = p.settled(v).withSign()
	result := truthValue(fmt.Sprintf("(%s != 0)", v.grouped()), v)
	if v.known() != nil {
		return result.folded(!v.isZero())
	}
	return result
}

// alike converts two numbers as an operator needs them, and returns the type in which it computes.
// If the result adapts they stay as they are, and the type is nil.
func (p *parser) alike(op token, a, b value) (x, y value, t *cType) {
	p.refuseOpaque(a, b)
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
		return a, b.signedFloat(a.typ), a.typ
	case b.typ.kind == floatKind:
		return a.signedFloat(b.typ), b, b.typ
	}
	a, b = besideUint(a, b), besideUint(b, a)
	if a.typ.bits == 64 || b.typ.bits == 64 {
		a, b = besideLong(a.widened(), b), besideLong(b.widened(), a)
	}
	return a, b, commonInteger(a.typ, b.typ)
}

// besideLong spells out the conversion of an int that meets a long: see extended.
func besideLong(v, other value) value {
	if v.typ != intType || v.constant || other.typ != longType {
		return v
	}
	return v.cast(longType)
}

// besideUint gives a constant such as 2654435761 the type of the uint that it meets, as Go does. In C it is a long.
func besideUint(v, other value) value {
	if !v.untyped || v.typ.bits < 64 || !v.span.fits(uintType) || other.untyped || other.typ != uintType {
		return v
	}
	v = literal(uintType, v.known(), v.start)
	v.untyped = true
	return v
}

// besideVector checks the other operand of a vector. A constant takes the type of its lanes.
func (p *parser) besideVector(op token, v value, vector *cType) value {
	lane := vector.scalar()
	switch {
	case v.typ.isVector() && v.typ.name == vector.name:
	case v.typ.isVector(), v.typ.kind == floatKind && lane.kind != floatKind:
		p.fail(op, fmt.Sprintf("invalid operands to '%s': '%s' and '%s'", op.text, vector.name, v.typ.name), "use a convert_ function")
	case lane.kind == integerKind && (isComparison(op.text) || op.text == "/" || op.text == "%"):
		return p.fitting(v, lane, v.start)
	case v.known() != nil:
		v.isPattern = true // a sum or a mask needs only its low bits
		return p.assignable(v, lane)
	case v.typ.isInteger() && lane.kind == floatKind:
		return v.signedFloat(lane)
	}
	return v
}
