package typed

import (
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

var integerConstants = map[string]span{
	"CL_VERSION_1_0": between(100, 100), "CL_VERSION_1_1": between(110, 110), "CL_VERSION_1_2": between(120, 120),
	"true": exactly(one), "false": exactly(zero), "CHAR_BIT": between(8, 8),
	"CHAR_MIN": exactly(spanOf(charType).lo), "CHAR_MAX": exactly(spanOf(charType).hi),
	"SCHAR_MIN": exactly(spanOf(charType).lo), "SCHAR_MAX": exactly(spanOf(charType).hi),
	"SHRT_MIN": between(math.MinInt16, math.MinInt16), "SHRT_MAX": between(math.MaxInt16, math.MaxInt16),
	"INT_MIN": exactly(spanOf(intType).lo), "INT_MAX": exactly(spanOf(intType).hi),
	"LONG_MIN": exactly(spanOf(longType).lo), "LONG_MAX": exactly(spanOf(longType).hi),
	"UCHAR_MAX": between(math.MaxUint8, math.MaxUint8), "USHRT_MAX": between(math.MaxUint16, math.MaxUint16),
	"UINT_MAX": exactly(spanOf(uintType).hi), "ULONG_MAX": exactly(spanOf(ulongType).hi),
}

var (
	mathConstant   = regexp.MustCompile(`^M_(?:E|LOG2E|LOG10E|LN2|LN10|PI|PI_2|PI_4|1_PI|2_PI|2_SQRTPI|SQRT2|SQRT1_2)(_F)?$`)
	limitConstant  = regexp.MustCompile(`^(?:FLT|DBL)_(?:MAX|MIN|EPSILON)$`)
	formatConstant = regexp.MustCompile(`^(?:(?:FLT|DBL)_(?:(?:MANT_)?DIG|(?:MIN|MAX)(?:_10)?_EXP|RADIX)|FP_ILOGB(?:0|NAN))$`)
)

// floatConstant returns the type of one of OpenCL's constants about floats, or nil.
func floatConstant(name string) *cType {
	switch match := mathConstant.FindStringSubmatch(name); {
	case match != nil && match[1] == "", limitConstant.MatchString(name) && name[0] == 'D', name == "HUGE_VAL":
		return doubleType
	case match != nil, limitConstant.MatchString(name), name == "NAN", name == "INFINITY", name == "MAXFLOAT", name == "HUGE_VALF":
		return floatType
	case formatConstant.MatchString(name):
		return intType
	}
	return nil
}

// builtInConstant returns what the name stands for in OpenCL C.
func (p *parser) builtInConstant(t token) (v value, ok bool) {
	if s, isInteger := integerConstants[t.text]; isInteger {
		v = p.untyped(s.lo, t, intType, uintType, longType, ulongType)
		v.truth = t.text == "true" || t.text == "false"
		return v, true
	}
	typ := floatConstant(t.text)
	if typ == nil {
		return value{}, false
	}
	v = newValue(typ, t.mark()+t.text, t)
	v.constant = true
	if typ == doubleType && mathConstant.MatchString(t.text) {
		v.adapt = func(as *cType) string { return t.text + map[*cType]string{floatType: "_F"}[as] }
	}
	return v, true
}

// untyped returns an exact constant, in the first of the types that holds it.
func (p *parser) untyped(n *big.Int, at token, types ...*cType) value {
	for _, t := range types {
		if exactly(n).fits(t) {
			v := literal(t, n, at)
			v.untyped = true
			return v
		}
	}
	p.failf(at, "the constant %.40s does not fit in 64 bits", n.String())
	return value{}
}

var integerLiteral = regexp.MustCompile(`^(0[xX][[:xdigit:]_]+|0[bBoO][\d_]+|[\d_]+)([uU]?[lL]{0,2}|[lL]{1,2}[uU])$`)

func (p *parser) number(t token) value {
	match := integerLiteral.FindStringSubmatch(t.text)
	if match == nil {
		return p.floatLiteral(t)
	}
	n, ok := new(big.Int).SetString(match[1], 0)
	if !ok {
		p.failf(t, "invalid number %s", t.text)
	}
	suffix, decimal := strings.ToLower(match[2]), t.text[0] != '0'
	var types []*cType
	for _, typ := range []*cType{intType, uintType, longType, ulongType} {
		switch {
		case strings.Contains(suffix, "l") && typ.bits < 64:
		case strings.Contains(suffix, "u") && typ.signed:
		case suffix == "" && decimal && typ == uintType:
		default:
			types = append(types, typ)
		}
	}
	v := p.untyped(n, t, types...)
	v.untyped, v.suffixed, v.isPattern = suffix == "", strings.Contains(suffix, "u"), !decimal
	return v
}

func (p *parser) floatLiteral(t token) value {
	digits, typ := t.text, doubleType
	switch last := len(digits) - 1; digits[last] {
	case 'f', 'F':
		digits, typ = digits[:last], floatType
	case 'h', 'H':
		digits, typ = digits[:last], numbers["half"]
	}
	f, err := strconv.ParseFloat(digits, 64)
	if err != nil {
		p.failf(t, "invalid number %s", t.text)
	}
	v := newValue(typ, p.spellFloat(t, digits, f, typ), t)
	v.constant = true
	if typ != doubleType {
		return v.withExact(new(big.Rat).SetFloat64(float64(float32(f))))
	}
	v.adapt = func(as *cType) string { return p.spellFloat(t, digits, f, as) }
	exact, ok := new(big.Rat).SetString(digits)
	if !ok {
		return v
	}
	return v.withExact(exact)
}

var shortOctal = regexp.MustCompile(`^'\\([0-7]{1,2})'$`)

// character gives a literal the value that it has in Go: '\xff' is 255, and 'é' is 233.
func (p *parser) character(t token) value {
	text := t.text
	if short := shortOctal.FindStringSubmatch(text); short != nil {
		text = `'\` + strings.Repeat("0", 3-len(short[1])) + short[1] + `'`
	}
	r, _, rest, err := strconv.UnquoteChar(strings.ReplaceAll(text[1:], `\"`, `"`), '\'')
	if err != nil || rest != "'" {
		p.fail(t, "invalid character "+t.text, "write one character or a number; a string has double quotes")
	}
	v := p.untyped(big.NewInt(int64(r)), t, intType)
	v.isPattern = true
	return v
}
