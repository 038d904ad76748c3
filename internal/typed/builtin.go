package typed

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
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
	if name.text == "abs" && len(args) == 1 && args[0].typ.kind == floatKind {
		name.text = "fabs"
	}
	plain := strings.TrimPrefix(strings.TrimPrefix(name.text, "native_"), "half_")
	s, ok := builtIns[plain]
	if !ok {
		return p.callIrregular(name, args)
	}
	p.needArguments(name, args, len(s.params))
	shared := slices.Clone(args[:len(strings.TrimRight(s.params, "i*."))])
	p.checkArguments(name, shared)
	if s.result == '=' && len(shared) == len(args) && plain == name.text && allAdapt(shared, s.params[0]) {
		return adapting(func(t *cType) string {
			return callText(name, len(args), func(i int) string { return textAs(args[i], t) })
		}, args...)
	}
	t := floatType
	if plain == name.text || args[0].typ.isVector() {
		t = p.sharedType(name, shared, s.params[0])
	}
	args = slices.Clone(args)
	for i, v := range args {
		switch s.params[i] {
		case 'i':
			if v.typ.isScalar() {
				args[i] = p.assignable(v, intType)
			}
		case '*':
			args[i] = p.pointer(v)
			args[i].effects = true
		case '.':
			args[i] = p.settled(v)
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
			p.fail(name, fmt.Sprintf("'%s' would take the parts of a complex number one by one", name.text), complexAdvice+"; or cast it to a vector")
		}
	}
}

// allAdapt reports whether a call is a float that is made only of literals and float64 variables.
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
	if t.isVector() {
		t = t.withLanes(t.lanes) // a real number beside a complex one scales it
	}
	return p.assignable(v, t)
}

func callText(name token, n int, argument func(int) string) string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = argument(i)
	}
	return name.mark() + name.text + "(" + strings.Join(texts, ", ") + ")"
}

func callOf(name token, t *cType, args []value) value {
	return derive(t, callText(name, len(args), func(i int) string { return args[i].text }), append(args, value{})...)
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

var (
	conversion = regexp.MustCompile(`^(?:convert|as)_([a-z]+\d*|\w+_t)(?:_sat)?(?:_rt[ezpn])?$`)
	vectorMove = regexp.MustCompile(`^v(load|store)(a?_half)?(\d*)(?:_rt[ezpn])?$`)
)

// callIrregular calls a function that no signature describes.
func (p *parser) callIrregular(name token, args []value) value {
	if match := conversion.FindStringSubmatch(name.text); match != nil && numbers[match[1]] != nil {
		p.needArguments(name, args, 1)
		t, v := numbers[match[1]], args[0]
		if t.bits == 64 || name.text[0] == 'c' && t.kind == integerKind && p.Doubles {
			v = settle(v, map[bool]*cType{false: floatType, true: doubleType}[p.Doubles]).widened()
		}
		return callOf(name, t, []value{settle(v, floatType)})
	}
	for i, v := range args {
		args[i] = p.settled(v)
	}
	if match := vectorMove.FindStringSubmatch(name.text); match != nil {
		lanes, _ := strconv.Atoi(match[3])
		return p.moveVector(name, args, match[1] == "store", match[2] != "", max(lanes, 1))
	}
	t := p.irregularResult(name, args)
	if t == nil {
		p.failf(name, "no matching function for call to '%s'", name.text)
	}
	if (name.text == "all" || name.text == "any") && args[0].typ.isScalar() {
		return parenthesised(p.truth(args[0])) // OpenCL would test the top bit, which a true scalar lacks
	}
	v := callOf(name, t, args)
	v.effects = v.effects || name.text == "printf"
	if name.text == "all" || name.text == "any" {
		v = truthValue(v.text, v)
	}
	return v
}

// irregularResult returns nil for the wrong arguments.
func (p *parser) irregularResult(name token, args []value) *cType {
	n := map[string]int{"all": 1, "any": 1, "nan": 1, "shuffle": 2, "upsample": 2, "shuffle2": 3}[name.text]
	switch {
	case name.text == "printf":
		return intType
	case strings.HasPrefix(name.text, "get_"):
		p.fail(name, fmt.Sprintf("code cannot call '%s'", name.text), "the element's position is i")
	case n == 0:
		p.failf(name, "use of undeclared function '%s'", name.text)
	}
	p.needArguments(name, args, n)
	first, last := args[0].typ, args[n-1].typ
	switch {
	case !first.isNumber() || last.kind != integerKind:
		return nil
	case name.text == "nan":
		return numbers[map[int]string{8: "float", 16: "half", 32: "float", 64: "double"}[max(first.bits, 8)]].withLanes(first.lanes)
	case name.text == "upsample":
		return integerOf(min(max(2*first.bits, 16), 64), first.signed).withLanes(first.lanes)
	case n > 1:
		return first.withLanes(last.lanes)
	}
	return intType
}

// moveVector calls one of the vload and vstore functions, whose last arguments are an index and a pointer.
func (p *parser) moveVector(name token, args []value, stores, halves bool, lanes int) value {
	last := 1
	if stores {
		last = 2
	}
	p.needArguments(name, args, last+1)
	count, whole := 0, args[last].typ
	args[last] = p.pointer(args[last])
	t := args[last].typ.elem
	size := lanes * t.sizeOf()
	if halves {
		t = floatType
	}
	if !t.isScalar() || t.withLanes(lanes) == nil || whole.kind == arrayKind && whole.sizeOf() < size {
		p.failf(name, "'%s' cannot take '%s'", name.text, whole.name)
	}
	if whole.kind == arrayKind {
		count = whole.sizeOf() / size
	}
	args[last-1] = p.within(args[last-1], count, fmt.Sprintf("%s / %d", args[last].room, size), name)
	if stores {
		v := callOf(name, voidType, args)
		v.effects = true
		return v
	}
	return callOf(name, t.withLanes(lanes), args)
}
