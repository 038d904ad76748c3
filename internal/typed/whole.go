package typed

import (
	"fmt"
	"slices"
	"strings"
)

// whole is a float that is made of integers and literals such as 1e9, computed in 64-bit integers. No double could
// hold all its digits, so it stands in for the float where that becomes an integer or is compared with one.
type whole struct {
	value
	isWide    bool     // a wide integer is among its operands
	overflows []string // the conditions under which it is wrong, so that the float must do
	rest      string   // after a division: a number with the sign of the fraction that was dropped
	truncated bool     // it has dropped a fraction and has no rest, so it is only good for a conversion
	// divisor is a literal such as 1e9 that a 64-bit integer was divided by. Go drops the fraction and C
	// does not, so a product with the quotient is ambiguous.
	divisor   *token
	ambiguous bool
}

// wholeOf returns nil if v has no such form.
func wholeOf(v value) *whole {
	if !v.typ.isInteger() || v.rough != "" {
		return v.whole
	}
	t, exact := longType, v.widened()
	if !exact.span.fits(t) {
		t = ulongType
	}
	return &whole{value: deriveInteger(t, exact.cast(t).grouped(), exact.span, exact), isWide: v.isWideInteger()}
}

// joinWholes returns the operands in one type, and what their result inherits. That is nil unless
// one is a float and all are whole.
func joinWholes(operands ...value) (result *whole, parts []whole) {
	if !slices.ContainsFunc(operands, func(v value) bool { return v.typ.isFloat() }) {
		return nil, nil
	}
	unsigned, negative := false, false
	for _, v := range operands {
		w := wholeOf(v)
		if w == nil {
			return nil, nil
		}
		parts = append(parts, *w)
		unsigned, negative = unsigned || w.typ == ulongType, negative || w.span.mayBeNegative()
	}
	result = &whole{}
	t := integerOf(64, negative || !unsigned)
	for i, w := range parts {
		result.isWide, result.ambiguous = result.isWide || w.isWide, result.ambiguous || w.ambiguous
		result.truncated = result.truncated || w.truncated
		result.overflows = append(result.overflows, w.overflows...)
		if !w.span.fits(t) {
			result.overflows = append(result.overflows, w.text+" > LONG_MAX")
		}
		if w.divisor != nil {
			result.divisor = w.divisor
		}
		parts[i].value = w.cast(t)
	}
	return result, parts
}

// wholeArithmetic returns the whole form of a + - * or /, or nil.
func (p *parser) wholeArithmetic(op token, a, b value) *whole {
	w, parts := joinWholes(a, b)
	if w == nil || w.truncated {
		return nil
	}
	x, y := parts[0], parts[1]
	switch hasRest := x.rest != "" || y.rest != ""; {
	case op.text == "/":
		return p.wholeQuotient(op, w, x, y, b)
	case !wraps(op), x.rest != "" && y.rest != "", hasRest && (x.effects || y.effects), op.text == "*" && hasRest && w.divisor == nil:
		return nil
	case op.text == "*" && hasRest:
		w.ambiguous = true
	case op.text == "-" && y.rest != "":
		w.rest = "(-" + y.rest + ")"
	default:
		w.rest = x.rest + y.rest
	}
	w.value = parenthesised(p.integerArithmetic(op, x.value, y.value))
	if x.span.apply(op.text, y.span).fits(w.typ) {
		return w
	}
	function, want := map[string]string{"+": "add_sat", "-": "sub_sat", "*": "mul_hi"}[op.text], w.text
	switch {
	case op.text == "*" && w.typ.signed:
		want += " >> 63"
	case op.text == "*":
		want = "0"
	}
	w.overflows = append(w.overflows, fmt.Sprintf("%s(%s, %s) != %s", function, x.text, y.text, want))
	return w
}

// wholeQuotient completes w. Only a constant will do as the divisor, since a float may be divided by zero.
func (p *parser) wholeQuotient(op token, w *whole, x, y whole, divisor value) *whole {
	if y.known() == nil || y.isZero() || y.span.has(-1) || y.rest != "" || x.effects {
		return nil
	}
	w.value = parenthesised(p.integerArithmetic(op, x.value, y.value))
	// Rusticl can give the remainder of longs the wrong sign.
	w.rest = fmt.Sprintf("(long)(%s - %s * %s)", x.text, w.text, y.text)
	if x.rest != "" {
		w.rest = fmt.Sprintf("(%[1]s ? %[1]s : %s)", w.rest, x.rest)
	}
	if y.span.mayBeNegative() {
		w.rest = "(-" + w.rest + ")"
	}
	isLong := !x.span.fits(intType) && !x.span.fits(uintType)
	if isLong && divisor.adapt != nil && !strings.ContainsAny(divisor.start.text, ".(") {
		w.divisor = &divisor.start
	}
	return w
}

// towardsZero returns the integer that the float is truncated to. After a sum, the fraction may have the other sign.
func (w *whole) towardsZero() value {
	if w.rest == "" {
		return w.value
	}
	return derive(w.typ, fmt.Sprintf("(%[1]s + (%[1]s < 0 && %[2]s > 0) - (%[1]s > 0 && %[2]s < 0))", w.text, w.rest), w.value)
}

// pickWhole returns the whole form of an operation that gives one of its operands or its magnitude, or nil.
func pickWhole(operands []value, pick func([]value) value) *whole {
	w, parts := joinWholes(operands...)
	if w == nil {
		return nil
	}
	var integers []value
	for _, part := range parts {
		w.truncated = w.truncated || part.rest != ""
		integers = append(integers, part.towardsZero())
	}
	picked := wholeOf(pick(integers))
	if picked == nil {
		return nil
	}
	w.value = picked.value
	return w
}

// withWhole returns the float that asFloat makes, with its whole form, which may be nil.
func (p *parser) withWhole(w *whole, asFloat func() value, from ...value) value {
	var v value
	if w != nil && w.isWide && !p.Doubles { // it needs no double if only its whole form is used
		v = adapting(func(*cType) string { panic(p.noDoubles(from[0])) }, from...)
	} else {
		v = asFloat()
	}
	if w != nil && v.exact == nil {
		v.whole = w
	}
	return v
}

// unlessOverflowed returns exact, which is computed from the wholes, or what asFloat makes if one of them
// has overflowed. Without doubles that is a fault.
func (p *parser) unlessOverflowed(exact value, asFloat func() value, wholes ...*whole) value {
	var overflows []string
	for _, w := range wholes {
		if w.ambiguous {
			p.fail(*w.divisor, "Go would drop the fraction of this quotient, and C would not",
				"cast the quotient with (long), or what is divided with (double)")
		}
		overflows = append(overflows, w.overflows...)
	}
	if overflows == nil || exact.effects {
		return exact
	}
	if !p.Doubles {
		raise := p.raise(wholes[0].start, "this passes 64 bits, and the device has no doubles")
		exact.text = fmt.Sprintf("({ if (%s) %s %s; })", strings.Join(overflows, " || "), raise, exact.text)
		exact.op, exact.constant = "", false
		return exact
	}
	v := derive(exact.typ, fmt.Sprintf("(%s ? %s : %s)", strings.Join(overflows, " || "), asFloat().grouped(), exact.grouped()), exact)
	if exact.truth {
		return truthValue(v.text, v)
	}
	return v
}

// wholeToInteger is toInteger for a float that has a whole form.
func (p *parser) wholeToInteger(v value, t *cType, isKey bool) value {
	w := v.whole
	exact := w.towardsZero()
	if isKey && w.rest != "" {
		exact = derive(w.typ, fmt.Sprintf("(%s - (%s < 0))", w.text, w.rest), exact)
	}
	v.whole = nil
	return p.unlessOverflowed(saturated(exact, t), func() value { return p.toInteger(v, t, isKey) }, w)
}

// compareWholes compares a and b by their whole forms, of which at most one has a rest.
func (p *parser) compareWholes(op token, a, b value, x, y *whole) value {
	exact := p.compareIntegers(op, x.value, y.value)
	if x.rest != "" || y.rest != "" {
		less := p.compareIntegers(op.as("<"), x.value, y.value)
		greater := p.compareIntegers(op.as(">"), x.value, y.value)
		tie := infix(x.rest, op, "0")
		if y.rest != "" {
			tie = infix("0", op, y.rest)
		}
		exact = truthValue(fmt.Sprintf("(%s || %s ? %s : %s)", less.text, greater.text, exact.text, tie), exact)
	}
	return p.unlessOverflowed(exact, func() value { return p.compareNumbers(op, a, b) }, x, y)
}
