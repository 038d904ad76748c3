package typed

import (
	"fmt"
	"slices"
	"strings"
)

// signature describes a built-in function of OpenCL C. Params has a letter for each:
//
//	f  a float, n  any number, w  an integer whose width matters: all of these get one type
//	i  an int, *  a pointer, .  anything
//
// Result is one of:
//
//	=  that type, s  one lane of it, u  its unsigned twin, i  ints in its shape, t  a truth
type signature struct {
	params string
	result byte
}

var builtIns = func() map[string]signature {
	all := map[string]signature{}
	for s, names := range map[signature]string{
		{"f", '='}: `acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt ceil cos cosh cospi degrees erf erfc exp exp2 exp10 expm1
			fabs fast_normalize floor lgamma log log2 log10 log1p logb normalize radians recip rint round rsqrt sign sin sinh sinpi sqrt tan
			tanh tanpi tgamma trunc`,
		{"ff", '='}:  "atan2 atan2pi copysign cross divide fdim fmax fmin fmod hypot maxmag minmag nextafter pow powr remainder step",
		{"fff", '='}: "fma mad mix smoothstep",
		{"fi", '='}:  "ldexp pown rootn",
		{"f*", '='}:  "fract frexp lgamma_r modf sincos",
		{"ff*", '='}: "remquo",
		{"f", 's'}:   "fast_length length",
		{"ff", 's'}:  "distance dot fast_distance",
		{"f", 'i'}:   "ilogb",
		{"f", 't'}:   "isfinite isinf isnan isnormal signbit",
		{"ff", 't'}:  "isequal isgreater isgreaterequal isless islessequal islessgreater isnotequal isordered isunordered",
		{"nn", '='}:  "max min",
		{"nnn", '='}: "bitselect clamp",
		{"nn.", '='}: "select",
		{"w", '='}:   "clz ctz popcount",
		{"ww", '='}:  "add_sat hadd mul24 mul_hi rhadd rotate sub_sat",
		{"www", '='}: "mad24 mad_hi mad_sat",
		{"w", 'u'}:   "abs",
		{"ww", 'u'}:  "abs_diff",
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = s
		}
	}
	return all
}()

// These mean the same for a complex number as for a vector.
var forComplex = strings.Fields("distance dot fast_distance fast_length fast_normalize isfinite isinf isnan length normalize select")

func (p *parser) callBuiltIn(name token, args []value) value {
	if builtIns[name.text].params != "" {
		p.refuseOpaque(args...)
	}
	if name.text == "abs" && len(args) == 1 && args[0].typ.kind == floatKind {
		name.text = "fabs"
	}
	plain := strings.TrimPrefix(strings.TrimPrefix(name.text, "native_"), "half_")
	s, ok := builtIns[plain]
	if !ok {
		return p.callIrregular(name, args)
	}
	p.needArguments(name, args, len(s.params))
	shared := args[:len(strings.TrimRight(s.params, "i*."))]
	p.checkArguments(name, shared)
	if last := len(args) - 1; s.params[last] == 'i' {
		args[last] = p.exponent(name, args[last])
	}
	call := func(args []value) value { return p.callRegular(name, s, args) }
	var w *whole
	switch name.text {
	case "min", "max", "clamp":
		w = pickWhole(args, call)
	case "fabs":
		w = pickWhole(args, func(args []value) value { return p.callBuiltIn(name.as("abs"), args) })
	case "select":
		if args[2].typ.isInteger() && allAdapt(shared, 'n') && !args[0].effects && !args[1].effects {
			return parenthesised(p.choose(name, args[2], args[1], args[0]))
		}
	}
	return p.withWhole(w, func() value { return call(args) }, args...)
}

// exponent converts the int argument of pown and its kin.
func (p *parser) exponent(name token, v value) value {
	switch {
	case v.typ.isInteger():
		return saturated(v.widened(), intType)
	case v.typ.isFloat() && (v.exact == nil || !v.exact.IsInt()):
		p.fail(v.start, fmt.Sprintf("'%s' would drop this argument's fraction", name.text), "use pow, or cast it with (int)")
	case v.typ.isFloat():
		return p.assignable(v, intType)
	}
	return v
}

func (p *parser) callRegular(name token, s signature, args []value) value {
	shared := args[:len(strings.TrimRight(s.params, "i*."))]
	isExact := !strings.HasPrefix(name.text, "native_") && !strings.HasPrefix(name.text, "half_")
	takesNumbers := !strings.ContainsAny(s.params, "*.") && args[len(args)-1].typ.isScalar()
	if s.result == '=' && takesNumbers && isExact && allAdapt(shared, s.params[0]) {
		return p.computed(func(t *cType) string {
			texts := make([]string, len(args))
			for i, v := range args {
				texts[i] = v.text
				if i < len(shared) {
					texts[i] = textAs(v, t)
				}
			}
			return callText(name, t, texts)
		}, args...)
	}
	if s.result == 'u' {
		for i, v := range args {
			args[i] = v.withSign()
		}
	}
	if v := args[0]; name.text == "abs" && v.rough != "" {
		return derive(ulongType, fmt.Sprintf("({ ulong __v = %s; %s ? -__v : __v; })", v.text, v.isNegative("__v")), v)
	}
	t := floatType
	if isExact || args[0].typ.isVector() {
		t = p.sharedType(name, shared, s.params[0])
	}
	args = slices.Clone(args)
	for i, v := range args {
		switch s.params[i] {
		case 'i':
		case '*':
			args[i] = p.pointer(v)
			args[i].effects = true
		case '.':
			args[i] = p.settled(v)
			if v.typ.isVector() {
				args[i] = p.maskArgument(name, v)
			}
		default:
			args[i] = p.sharedArgument(name, v, t, s.params[i])
		}
	}
	return builtInResult(name, s.result, t, args)
}

func (p *parser) checkArguments(name token, args []value) {
	for i, v := range args {
		scales := name.text == "mix" && args[2].typ.isScalar() ||
			(name.text == "fma" || name.text == "mad") && args[2].typ.isVector() && args[0].typ.isScalar() != args[1].typ.isScalar()
		switch {
		case !v.typ.isNumber():
			p.failf(v.start, "argument %d of '%s' is a number, not '%s'", i+1, name.text, v.typ.name)
		case v.typ.complex && !scales && !slices.Contains(forComplex, name.text):
			p.fail(name, fmt.Sprintf("'%s' would take the parts of a complex number one by one", name.text), complexAdvice)
		}
	}
}

// allAdapt reports whether a call gives a float that adapts.
func allAdapt(args []value, letter byte) bool {
	isFloat := letter == 'f' || letter == 'n' && slices.ContainsFunc(args, func(v value) bool { return v.adapt != nil })
	return isFloat && !slices.ContainsFunc(args, func(v value) bool { return !canAdapt(v) })
}

// sharedType returns the one type that the arguments get.
func (p *parser) sharedType(name token, args []value, letter byte) *cType {
	var t *cType
	wantsFloat := letter == 'f'
	for _, v := range args {
		wantsFloat = wantsFloat || v.typ.kind == floatKind
		switch {
		case v.typ.isVector():
			return v.typ
		case v.typ.isFloat() && v.adapt == nil && (t == nil || v.typ.bits > t.bits):
			t = v.typ
		}
	}
	switch {
	case wantsFloat && letter == 'w':
		p.failf(name, "'%s' is for integers", name.text)
	case t != nil:
		return t
	case !wantsFloat:
		return p.sharedInteger(name, args, letter)
	}
	t = p.usualFloat()
	for _, v := range args {
		if v.adapt == nil && p.floatFor(v) == doubleType {
			t = doubleType
		}
	}
	return t
}

// sharedInteger prefers the type of the arguments that are no literals, and else takes one that holds them all.
func (p *parser) sharedInteger(name token, args []value, letter byte) *cType {
	var candidates []*cType
	all := args[0].span
	for _, v := range args {
		if letter == 'n' {
			v = v.widened()
		}
		if v.isPattern && v.known() != nil && v.span.mayBeNegative() &&
			slices.ContainsFunc(args, func(v value) bool { return !v.typ.signed }) {
			p.fail(v.start, "these bits are a negative number, beside an unsigned one", "add the suffix u, as in ~0u")
		}
		if !v.untyped && v.typ != boolType && !slices.Contains(candidates, v.typ) {
			candidates = append(candidates, v.typ)
		}
		all = all.join(v.span)
	}
	switch {
	case letter == 'w' && len(candidates) > 1 && name.text != "abs_diff":
		p.fail(name, fmt.Sprintf("'%s' is given a '%s' and a '%s'", name.text, candidates[0].name, candidates[1].name), "cast one of them")
	case letter == 'w' && len(candidates) == 1 && name.text != "abs_diff":
		return candidates[0]
	}
	slices.SortStableFunc(candidates, func(a, b *cType) int { return b.bits - a.bits })
	for _, t := range append(candidates[:min(len(candidates), 1)], intType, longType) {
		if all.fits(t) && (len(candidates) == 0 || t.bits >= candidates[0].bits) {
			return t
		}
	}
	return ulongType
}

func (p *parser) sharedArgument(name token, v value, t *cType, letter byte) value {
	if letter == 'n' && t == ulongType {
		v = p.notNegative(v.widened(), t, name)
	}
	if t.isVector() && t.kind == integerKind && v.typ.isInteger() && name.text != "bitselect" && name.text != "select" {
		v = p.fitting(v, t.scalar(), name)
	}
	if t.isVector() {
		t = t.withLanes(t.lanes) // a real number beside a complex one scales it
	}
	return p.assignable(v, t)
}

// callText returns a call whose result is a t. As in Go, min and max give NaN if an argument is, which OpenCL leaves open.
func callText(name token, t *cType, args []string) string {
	if order := map[string]string{"min": "<", "max": ">"}[name.text]; order != "" && t.kind == floatKind {
		return fmt.Sprintf("({ %s __a = %s, __b = %s; (__a %s __b) | (__a != __a) ? __a : __b; })", t.name, args[0], args[1], order)
	}
	return name.mark() + name.text + "(" + strings.Join(args, ", ") + ")"
}

func callOf(name token, t *cType, args []value) value {
	texts := make([]string, len(args))
	for i, v := range args {
		texts[i] = v.text
	}
	return derive(t, callText(name, t, texts), append(args, value{})...)
}

func builtInResult(name token, result byte, t *cType, args []value) value {
	switch {
	case result == 's':
		t = t.scalar()
	case result == 'u':
		t = t.integer(false)
	case result == 'i':
		t = intType.withLanes(t.lanes)
	case result == 't' && t.isScalar():
		return truthValue(callOf(name, intType, args).text, args...)
	case result == 't':
		t = t.integer(true)
	}
	v := callOf(name, t, args)
	v.mask = result == 't'
	if !t.isInteger() || !args[0].typ.isInteger() {
		return v
	}
	s := v.span
	switch name.text {
	case "min":
		s = args[0].span.least(args[1].span)
	case "max":
		s = args[0].span.greatest(args[1].span)
	case "clamp":
		s = args[0].span.greatest(args[1].span).least(args[2].span)
	case "abs":
		s = args[0].span.magnitude()
	case "clz", "ctz", "popcount":
		s = between(0, t.bits)
	}
	v = deriveInteger(t, v.text, s, args...)
	if result == 'u' && args[0].typ.signed && t.bits >= 32 { // so that abs(k) - 5 can be negative
		v.wide = new(v.cast(longType))
	}
	return v
}
