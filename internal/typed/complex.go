package typed

import (
	"fmt"
	"strings"
)

// complexArithmetic allows the operations that are the same on a complex number as on a vector: sums, and scaling.
func (p *parser) complexArithmetic(op token, a, b value) value {
	t := complexTypes[a.typ.bits]
	if !a.typ.complex {
		t = b.typ
	}
	switch op.text {
	case "+", "-":
		if a.typ.isScalar() && !isZeroNumber(a) || b.typ.isScalar() && !isZeroNumber(b) {
			p.fail(op, fmt.Sprintf("'%s' would apply the real number to both parts of the complex one", op.text), complexAdvice)
		}
	default:
		if b.typ.isVector() && (a.typ.isVector() || op.text == "/") {
			p.fail(op, fmt.Sprintf("'%s' would take the parts of complex numbers one by one", op.text), complexAdvice)
		}
	}
	v := derive(t, infix(a.text, op, b.text), a, b)
	v.op = op.text
	return v
}

// complexFunction is written in terms of its arguments __a and __b, their type COMPLEX, and the type REAL of their parts.
type complexFunction struct {
	arguments int
	isReal    bool // its result
	body      string
}

var complexFunctions = map[string]complexFunction{
	"cmul": {2, false, "(COMPLEX)(__a.x*__b.x - __a.y*__b.y, __a.x*__b.y + __a.y*__b.x)"},
	"conj": {1, false, "(COMPLEX)(__a.x, -__a.y)"},
	"cabs": {1, true, "hypot(__a.x, __a.y)"},
	"carg": {1, true, "atan2(__a.y, __a.x)"},
	"cexp": {1, false, "REAL __e = exp(__a.x); (COMPLEX)(__e * cos(__a.y), __a.y == 0 ? __a.y : __e * sin(__a.y))"},
	// This is Smith's method, which squares nothing and so does not overflow.
	"cdiv": {2, false, "if (fabs(__b.x) < fabs(__b.y)) { __a = (COMPLEX)(__a.y, -__a.x); __b = (COMPLEX)(__b.y, -__b.x); } " +
		"REAL __r = __b.x == 0 ? 0 : __b.y / __b.x; (COMPLEX)(__a.x + __a.y*__r, __a.y - __a.x*__r) / (__b.x + __b.y*__r)"},
}

// callComplex takes complex numbers, vectors of two floats, and real numbers, whose imaginary part is zero.
func (p *parser) callComplex(name token, f complexFunction, args []value) value {
	p.needArguments(name, args, f.arguments)
	bits := 0
	for _, v := range args {
		if v.typ.kind == floatKind && v.adapt == nil {
			bits = max(bits, v.typ.bits, 32)
		}
	}
	if bits == 0 {
		bits = p.usualFloat().bits
	}
	t := complexTypes[bits]
	var arguments strings.Builder
	for i, v := range args {
		switch {
		case v.typ.isScalar():
			v.text = fmt.Sprintf("(%s)(%s, 0)", t.name, p.convert(v, t.scalar()).text)
		case v.typ.kind == floatKind && v.typ.lanes == 2:
			v.text = fmt.Sprintf("convert_%s(%s)", t.name, v.text)
		default:
			p.failf(v.start, "%s takes complex numbers, not '%s'", name.text, v.typ.name)
		}
		fmt.Fprintf(&arguments, "%s __%c = %s; ", t.name, 'a'+i, v.text)
	}
	text := "({ " + arguments.String() + strings.NewReplacer("COMPLEX", t.name, "REAL", t.scalar().name).Replace(f.body) + "; })"
	if f.isReal {
		t = t.scalar()
	}
	return derive(t, text, args...)
}
