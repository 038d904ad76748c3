package typed

import "fmt"

// C makes a signed integer unsigned when it meets an unsigned one, and so loses its sign. A 32-bit result
// keeps it in its wide form, and a 64-bit one in its rough form.

// mixesSigns reports whether C makes a value unsigned that may be negative, and no suffix u asks for that.
func mixesSigns(a, b value) bool {
	loses := func(signed, unsigned value) bool {
		return signed.span.mayBeNegative() && unsigned.typ == commonInteger(a.typ, b.typ) && !unsigned.typ.signed && !unsigned.suffixed
	}
	return loses(a, b) || loses(b, a)
}

// withSign returns v for an operator that would show a lost sign. An unsigned number that is not negative
// has wrapped around as usual, since hashes count on that.
func (v value) withSign() value {
	v = v.itself()
	switch {
	case v.wide == nil || v.hashes && !v.typ.signed:
		return v
	case v.typ.signed || v.wide.span.hi.Cmp(spanOf(v.typ).hi) <= 0:
		return *v.wide
	}
	text := fmt.Sprintf("({ long __v = %s; __v < 0 ? __v : (long)(uint)__v; })", v.wide.text)
	result := deriveInteger(longType, text, around(v.wide.span.lo, zero, spanOf(v.typ).hi), v)
	result.constant = false
	return result
}

// narrowed returns a long as the 32-bit t in which C computes it, with the long as its wide form.
func narrowed(wide value, t *cType) value {
	if wide.typ == t || t.bits != 32 {
		return wide
	}
	v := wide.cast(t)
	v.op = wide.op
	if t.signed || !wide.span.fits(t) { // a signed one came from small integers, whose next product must not overflow either
		v.wide = &wide
	}
	return v
}

// roughly returns the rough form of any integer.
func (v value) roughly() string {
	if v.rough != "" {
		return v.rough
	}
	return v.cast(floatType).text
}

// isNegative returns the C condition for that, given the name of a copy of v.
func (v value) isNegative(name string) string {
	if v.rough == "" {
		return "(" + name + " < 0)"
	}
	// The bits say what the number is, but for a multiple of 2⁶⁴ that the float settles.
	return fmt.Sprintf("(%s < ((long)%s < 0 ? 0x1p62f : -0x1p62f))", v.rough, name)
}

// signedFloat converts an integer, with any sign that it has lost.
func (v value) signedFloat(t *cType) value {
	if v.rough == "" {
		return v.itself().widened().cast(t)
	}
	return derive(t, fmt.Sprintf("({ ulong __v = %s; %s ? -(%[3]s)-__v : (%[3]s)__v; })", v.text, v.isNegative("__v"), t.name), v)
}

// notNegative converts v to the unsigned type t, where a negative number would become a huge one.
func (p *parser) notNegative(v value, t *cType, from token) value {
	if !v.span.mayBeNegative() && v.rough == "" {
		return v
	}
	const what = "a negative number meets an unsigned one"
	if v.constant && !p.unevaluated {
		p.fail(v.start, what, "cast the unsigned one with (long)")
	}
	v.text = p.guard(v, v.typ, v.isNegative("__v"), "1", p.raise(from, what+"; cast one of them"))
	v.span, v.rough = v.span.greatest(exactly(zero)).join(exactly(one)), ""
	return v.cast(t)
}

// fitting converts an integer whose value matters, and not only its low bits. One that t cannot hold is a fault.
func (p *parser) fitting(v value, t *cType, from token) value {
	v = v.withSign()
	if v.known() != nil || v.span.fits(t) && v.rough == "" {
		v.isPattern = false
		return p.assignable(v, t)
	}
	bad := fmt.Sprintf("(%s)(%s)__v != __v || %s != ((%[2]s)__v < 0)", v.typ.name, t.name, v.isNegative("__v"))
	what := fmt.Sprintf("the type %s cannot hold this number; cast it, or use a wider type", t.name)
	v.text, v.constant, v.rough = p.guard(v, v.typ, bad, "1", p.raise(from, what)), false, ""
	v.span = v.span.join(exactly(one))
	return v.cast(t)
}

// saturated converts an integer. Beyond t's range it gives the nearest end.
func saturated(v value, t *cType) value {
	if v.span.fits(t) {
		return v.cast(t)
	}
	return derive(t, fmt.Sprintf("convert_%s_sat(%s)", t.name, v.text), v)
}
