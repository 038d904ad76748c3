package typed

import (
	"fmt"
	"strings"
)

// compare applies == != < <= > or >=.
func (p *parser) compare(op token, a, b value) value {
	isEquality := op.text == "==" || op.text == "!="
	switch {
	case a.typ.null != b.typ.null:
		null := map[bool]value{true: a, false: b}[a.typ.null]
		p.fail(op, fmt.Sprintf("cannot compare a %s with a plain value", null.typ), null.typ.advice())
	case a.typ == stringType || b.typ == stringType || isString(a) && isString(b):
		return p.compareStrings(op, a, b)
	case isEquality && (isAggregate(a.typ) || isAggregate(b.typ)):
		return p.compareContents(op, a, b)
	case (a.typ.complex || b.typ.complex) && !isEquality:
		p.fail(op, "complex numbers have no order", "compare their cabs, or a part such as .x")
	}
	var v value
	x, y := wholeOf(a), wholeOf(b)
	switch {
	case x == nil, y == nil, x.truncated, y.truncated, a.typ.isInteger() && b.typ.isInteger():
		v = p.compareNumbers(op, a, b)
	case x.rest == "" && y.rest == "", (x.rest == "" || y.rest == "") && !a.effects && !b.effects:
		v = p.compareWholes(op, a, b, x, y)
	default:
		v = p.compareNumbers(op, a, b)
	}
	v.op = op.text
	return v
}

func (p *parser) compareNumbers(op token, a, b value) value {
	a, b = p.comparand(a, b), p.comparand(b, a)
	a, b, t := p.alike(op, a, b)
	if t == nil {
		t = p.usualFloat()
		if p.Doubles && !adapting(nil, a, b).varies {
			t = doubleType
		}
		a, b = settle(a, t), settle(b, t)
	}
	v := truthValue(infix(a.text, op, b.text), a, b)
	switch {
	case t.isInteger():
		v = p.compareIntegers(op, a, b)
	case t.isVector():
		v = derive(t.integer(true), v.text, a, b)
		v.truth, v.everyLane = true, map[string]string{"==": "all", "!=": "any"}[op.text]
		v.ofComplex = a.typ.complex || b.typ.complex
		testsNaN := a.variable != nil && a.variable == b.variable && a.variable.value.typ == a.typ
		v.ofArrays = v.everyLane != "" && a.typ.isVector() && b.typ.isVector() && !testsNaN
	}
	v.op = op.text
	return v
}

// comparand prepares one side of a comparison for the other.
func (p *parser) comparand(v, other value) value {
	switch {
	case other.typ.complex && v.typ.isScalar():
		return p.convert(v, other.typ)
	case v.adapt == nil || other.adapt != nil || !v.constant:
	case other.typ == floatType: // or no float would equal 0.1
		return settle(v, floatType)
	}
	return v.itself().widened()
}

func (p *parser) compareIntegers(op token, a, b value) value {
	if a.known() != nil && b.known() != nil {
		return truthValue(infix(a.text, op, b.text), a, b).folded(holds(op.text, a.known().Cmp(b.known())))
	}
	for _, sides := range [][2]value{{a, b}, {b, a}} {
		n, t := sides[0].known(), sides[1].typ
		canEqual := t == boolType || sides[1].rough != "" || sides[0].span.fits(t)
		if n != nil && (op.text == "==" || op.text == "!=") && !canEqual && !p.unevaluated {
			p.fail(sides[0].start, fmt.Sprintf("no %s equals %v", t.name, n),
				fmt.Sprintf("to compare their bits, cast it with (%s)", t.name))
		}
	}
	// C would make a negative number unsigned, and so huge.
	switch t := commonInteger(a.typ, b.typ); {
	case t.signed || !a.span.mayBeNegative() && !b.span.mayBeNegative() && a.rough == "" && b.rough == "":
	case t.bits == 32:
		a, b = a.cast(longType), b.cast(longType)
	default:
		copies := fmt.Sprintf("%s __a = %s; %s __b = %s;", a.typ.name, a.text, b.typ.name, b.text)
		signs := fmt.Sprintf("int __order = %s - %s;", b.isNegative("__b"), a.isNegative("__a"))
		return truthValue(fmt.Sprintf("({ %s %s __order ? __order %[3]s 0 : (ulong)__a %[3]s (ulong)__b; })", copies, signs, op.text), a, b)
	}
	return truthValue(infix(a.text, op, b.text), a, b)
}

// holds reports whether a comparison does, given the result of cmp.Compare.
func holds(op string, order int) bool {
	if op == "!=" {
		return order != 0
	}
	return strings.Contains(op, "<=>"[order+1:order+2])
}

func isAggregate(t *cType) bool { return t.kind == arrayKind || t.kind == structKind }

// compareContents compares arrays and structs as Go does. C would compare the addresses of arrays.
func (p *parser) compareContents(op token, a, b value) value {
	if a.effects || b.effects {
		p.fail(op, "an array or a struct that is compared must not change anything", "assign it to a variable first")
	}
	if (isString(a) || isString(b)) && a.typ.parts() != b.typ.parts() {
		p.fail(op, fmt.Sprintf("cannot compare '%s' with '%s'", a.typ, b.typ),
			"a string literal is for comparing with a string, in the records of package stage; a character is written 'c'")
	}
	text := p.equal(op, a.typ, b.typ, a.grouped(), b.grouped())
	if op.text == "!=" {
		text = "!" + text
	}
	v := truthValue(text, a, b)
	v.op = op.text
	return v
}

func (p *parser) equal(op token, s, t *cType, a, b string) string {
	defer p.nest()()
	switch {
	case s == stringType && t == stringType:
		return p.readStrings("equal", a, b)
	case s.isScalar() && s.name == t.name:
		return fmt.Sprintf("(%s == %s)", a, b)
	case s.parts() != t.parts() || s.parts() == 0 || s.union || s != t && (s.kind == structKind || t.kind == structKind):
		p.failf(op, "cannot compare '%s' with '%s'", s.name, t.name)
	case s.kind == arrayKind && t.kind == arrayKind:
		k := fmt.Sprint("__k", p.depth)
		return fmt.Sprintf("({ int __same%[1]s = 1; for (int %[1]s = 0; %[1]s < %[2]d; %[1]s++) __same%[1]s &= %[3]s; __same%[1]s; })",
			k, s.length, p.equal(op, s.elem, t.elem, a+"["+k+"]", b+"["+k+"]"))
	}
	var parts []string
	for i := range s.parts() {
		left, ofLeft := s.part(i)
		right, ofRight := t.part(i)
		parts = append(parts, p.equal(op, left, right, a+ofLeft, b+ofRight))
	}
	return "(" + strings.Join(parts, " & ") + ")"
}

// laneWise reports whether v is a vector that !, &&, || and ?: take lane by lane.
func laneWise(v value) bool { return v.typ.isVector() && !v.ofComplex && !v.typ.complex }

// logical applies && or ||.
func (p *parser) logical(op token, a, b value) value {
	var v value
	if laneWise(a) || laneWise(b) {
		x, y, t := p.alike(op, a, b)
		v = derive(t.integer(true), infix(x.text, op, y.text), x, y)
		v.truth, v.ofArrays = true, a.ofArrays || b.ofArrays
	} else {
		a, b = p.truth(a), p.truth(b)
		v = truthValue(infix(a.text, op, b.text), a, b)
		if a.known() != nil && b.known() != nil {
			both, either := !a.isZero() && !b.isZero(), !a.isZero() || !b.isZero()
			v = v.folded(both || either && op.text == "||")
		}
	}
	v.op = op.text
	return v
}

func (p *parser) not(op token, v value) value {
	if laneWise(v) {
		result := derive(v.typ.integer(true), "(!"+v.grouped()+")", v)
		result.start, result.truth, result.everyLane = op, true, map[string]string{"all": "any", "any": "all"}[v.everyLane]
		result.ofArrays = v.ofArrays
		return result
	}
	v = p.truth(v)
	result := truthValue("(!"+v.grouped()+")", v)
	if v.known() != nil {
		result = result.folded(v.isZero())
	}
	result.start = op
	return result
}

// choose applies ?:.
func (p *parser) choose(op token, condition, a, b value) value {
	switch {
	case !laneWise(condition):
		condition = p.truth(condition)
	case condition.ofArrays:
		p.fail(op, "C would choose lane by lane, where Go compares whole arrays", "write all(a == b) or any(a != b); for lanes, use select")
	default:
		p.needMask(op.as("?:"), condition)
	}
	join := func(x, y string) string { return fmt.Sprintf("%s %s? %s : %s", condition.text, op.mark(), x, y) }
	var v value
	switch {
	case b.typ.null:
		v = derive(b.typ, join(p.convert(a, b.typ).text, b.text), condition, a, b)
	case a.typ == stringType || b.typ == stringType || isString(a) != isString(b) && (a.typ.isNumber() || b.typ.isNumber()):
		v = derive(stringType, join(p.toString(a).text, p.toString(b).text), condition, a, b)
	case a.typ.elem != nil || b.typ.elem != nil:
		x, y := p.pointer(a), p.pointer(b)
		p.checkAlias(y, x.typ)
		v = derive(x.typ, join(x.text, y.text), condition, x, y)
		v.room = "(" + join(x.room, y.room) + ")"
		p.needNoEffects(condition)
		if isString(a) && isString(b) {
			v.asString = func() string { return "(" + join(a.asString(), b.asString()) + ")" }
		}
	case !a.typ.isNumber():
		v = derive(a.typ, join(a.text, p.convert(b, a.typ).text), condition, a, b)
	case a.typ.complex:
		v = derive(a.typ, join(a.text, p.convert(b, a.typ).text), condition, a, b)
	case b.typ.complex:
		v = derive(b.typ, join(p.convert(a, b.typ).text, b.text), condition, a, b)
	case condition.typ.isVector():
		v = p.chooseNumber(op, join, condition, a, b)
	default:
		w := pickWhole([]value{a, b}, func(of []value) value { return p.choose(op, condition, of[0], of[1]) })
		v = p.withWhole(w, func() value { return p.chooseNumber(op, join, condition, a, b) }, condition, a, b)
	}
	v.op = "?"
	return v
}

func (p *parser) chooseNumber(op token, join func(a, b string) string, condition, a, b value) value {
	x, y, t := p.alike(op, a, b)
	switch {
	case t == nil && condition.typ.isScalar():
		return adapting(func(t *cType) string { return join(textAs(a, t), textAs(b, t)) }, condition, a, b)
	case t == nil:
		t = numbers[map[int]string{32: "float", 64: "double"}[max(condition.typ.bits, 32)]]
		x, y = settle(a, t), settle(b, t)
	}
	if condition.typ.isVector() && t.isScalar() {
		t = t.withLanes(condition.typ.lanes)
	}
	if !t.isInteger() {
		return derive(t, join(x.text, y.text), condition, x, y)
	}
	s := x.span.join(y.span)
	if condition.known() != nil {
		s = map[bool]span{false: x.span, true: y.span}[condition.isZero()]
	}
	v := deriveInteger(t, join(x.text, y.text), s, condition, x, y)
	v.truth = x.truth && y.truth
	if t.bits == 32 && (!s.fits(t) || x.wide != nil || y.wide != nil) {
		v.wide = new(parenthesised(p.choose(op, condition, x.widened().cast(longType), y.widened().cast(longType))))
		v.hashes = x.hashes || y.hashes
	}
	if t == ulongType && !v.effects && !v.constant && (mixesSigns(x, y) || x.rough != "" || y.rough != "") {
		v.rough = "(" + join(x.roughly(), y.roughly()) + ")"
	}
	return v
}
