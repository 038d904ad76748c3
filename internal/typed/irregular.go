package typed

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	conversion = regexp.MustCompile(`^(?:convert|as)_([a-z]+\d*|\w+_t)(?:_sat)?(?:_rt[ezpn])?$`)
	vectorMove = regexp.MustCompile(`^v(load|store)(a?_half)?(\d*)(?:_rt[ezpn])?$`)
)

// callIrregular calls a function that no signature describes.
func (p *parser) callIrregular(name token, args []value) value {
	if match := conversion.FindStringSubmatch(name.text); match != nil && numbers[match[1]] != nil {
		p.needArguments(name, args, 1)
		p.refuseOpaque(args...)
		if !args[0].typ.isNumber() {
			p.failf(name, "'%s' takes a number, not '%s'", name.text, args[0].typ)
		}
		return p.callConversion(name, match[1], args[0])
	}
	for i, v := range args {
		args[i] = p.settled(v)
	}
	if match := vectorMove.FindStringSubmatch(name.text); match != nil {
		lanes, _ := strconv.Atoi(match[3])
		return p.moveVector(name, args, match[1] == "store", match[2] != "", max(lanes, 1))
	}
	t := p.irregularResult(name, args)
	for _, v := range args {
		if v.typ.holds((*cType).isString) || v.typ.elem != nil && v.typ.elem.holds((*cType).isString) {
			p.fail(v.start, fmt.Sprintf("'%s' cannot take a string", name.text), stringAdvice)
		}
	}
	if t == nil {
		p.failf(name, "no matching function for call to '%s'", name.text)
	}
	if (name.text == "all" || name.text == "any") && args[0].typ.isScalar() {
		p.needMask(name, args[0])
		return parenthesised(p.truth(args[0])) // OpenCL would test the top bit, which a true scalar lacks
	}
	if name.text == "all" || name.text == "any" {
		args[0] = p.maskArgument(name, args[0])
	}
	v := callOf(name, t, args)
	v.effects = v.effects || name.text == "printf"
	if name.text == "all" || name.text == "any" {
		v = truthValue(v.text, v)
	}
	return v
}

// callConversion calls a convert_ or an as_ function, whose name has that of a type.
func (p *parser) callConversion(name token, typeName string, v value) value {
	t, converts := numbers[typeName], name.text[0] == 'c'
	_, modes, _ := strings.Cut(name.text, "_"+typeName)
	switch {
	case !converts && t.bits < 64:
		v = settle(v, floatType)
	case t.isInteger() && v.typ.isFloat() && converts && !strings.Contains(modes, "_rt"):
		return p.toInteger(v, t, false)
	case t.kind == integerKind && v.typ.kind == floatKind && converts:
		name.text = "convert_" + typeName + "_sat" + strings.TrimPrefix(modes, "_sat")
		if v.adapt != nil {
			v = p.settledFor(v, t)
		}
		// Rusticl 22 and Oclgrind would not saturate NaN to 0.
		v.text = fmt.Sprintf("({ %[1]s __v = %[2]s; __v == __v ? __v : (%[1]s)(0); })", v.typ.name, v.text)
	case t.isFloat() && v.rough != "" && converts:
		v = v.signedFloat(t)
	case t.bits == 64 && p.Doubles:
		v = settle(v, doubleType).widened()
	default:
		v = settle(v, floatType).widened()
	}
	if v.typ.complex && converts {
		t = p.numberNamed(typeName)
	}
	isMask := v.typ.isVector() && v.isMask() && v.typ.signed && t.kind == integerKind && t.lanes == v.typ.lanes
	if converts && t.kind == integerKind && t.bits == 64 && v.typ.scalar() == intType {
		v.text = extended(v)
	}
	result := callOf(name, t, []value{v})
	result.mask = isMask
	return result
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
		advice := ""
		if slices.ContainsFunc(args, isString) {
			advice = "for a string: " + stringAdvice
		}
		p.fail(name, fmt.Sprintf("use of undeclared function '%s'", name.text), advice)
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
	args[last-1] = p.within(args[last-1], count, args[last].room, size, name)
	if stores {
		v := callOf(name, voidType, args)
		v.effects = true
		return v
	}
	return callOf(name, t.withLanes(lanes), args)
}
