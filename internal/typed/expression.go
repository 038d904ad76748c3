package typed

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
)

// precedence is how tightly a binary operator binds.
type precedence struct{ inC, inGo int }

var precedences = map[string]precedence{
	"||": {1, 1}, "&&": {2, 2}, "|": {3, 4}, "^": {4, 4}, "&": {5, 5}, "==": {6, 3}, "!=": {6, 3},
	"<": {7, 3}, "<=": {7, 3}, ">": {7, 3}, ">=": {7, 3}, "<<": {8, 5}, ">>": {8, 5},
	"+": {9, 4}, "-": {9, 4}, "*": {10, 5}, "/": {10, 5}, "%": {10, 5},
}

func isComparison(op string) bool { return precedences[op].inGo == 3 }

var assignments = strings.Fields("= += -= *= /= %= &= |= ^= <<= >>=")

// expression reads assignments, with commas between them.
func (p *parser) expression() value {
	v := p.assignment()
	for p.at(",") {
		comma := p.take()
		if !v.effects {
			p.fail(comma, "the value before this comma is thrown away", "a decimal mark is a point, and a vector is written (float2)(a, b)")
		}
		left, right := p.settled(v), p.settled(p.assignment())
		v = derive(right.typ, "("+left.text+", "+right.text+")", left, right)
		v.room = right.room
	}
	return v
}

// constant reads an integer that the compiler must know.
func (p *parser) constant() int {
	v := p.conditional()
	if v.known() == nil || !v.known().IsInt64() {
		p.failf(v.start, "expected an integer constant")
	}
	return int(v.known().Int64())
}

// maxText bounds a translation, in which some expressions are repeated.
const maxText = 1 << 24

func (p *parser) assignment() value {
	defer p.nest()()
	v := p.conditional()
	if p.at(assignments...) {
		op := p.take()
		if sign := p.peek(); op.text == "=" && p.at("+", "-") && sign.offset == op.end && p.tokens[p.next+1].offset > sign.end {
			p.fail(op, fmt.Sprintf("this is '=' and then '%s'", sign.text),
				fmt.Sprintf("write %s=, or put a blank between them", sign.text))
		}
		v = p.assign(op, v, p.assignment())
	}
	if len(v.text) > maxText {
		p.failf(v.start, "this expression is too large")
	}
	return v
}

func (p *parser) assign(op token, target, v value) value {
	p.change(op, target)
	target = p.settled(target)
	place, prefix, suffix := target, "", ""
	if op.text != "=" {
		if target.effects {
			prefix, suffix = fmt.Sprintf("({ __typeof__(%[1]s) *__p = &%[1]s; ", target.text), "; })"
			place.text = "(*__p)"
		}
		op.text = strings.TrimSuffix(op.text, "=")
		v = p.apply(op, place, parenthesised(v))
	}
	t := target.typ
	if target.isTime {
		t = timeType
	}
	text := fmt.Sprintf("%s%s %s= %s%s", prefix, place.text, op.mark(), p.assignable(v, t).text, suffix)
	result := newValue(target.typ, text, target.start)
	result.op, result.effects, result.assigns = "=", true, op.text == "="
	return result
}

// change notes that an operator gives target another value.
func (p *parser) change(op token, target value) {
	if target.typ.kind == pointerKind {
		p.fail(op, "a pointer cannot be changed, as its bounds could not be checked", "index the array")
	}
	if s := target.variable; s != nil && s.param != nil && s.param.Table != "" {
		p.fail(op, "a Table cannot be changed", "copy its length to a variable")
	}
	p.expose(target)
}

func (p *parser) conditional() value {
	defer p.nest()()
	condition := p.binary(1)
	if !p.at("?") {
		return condition
	}
	op := p.take()
	if p.at(":") {
		p.fail(op, "expected expression", "write a ? a : b")
	}
	end := p.skipIf(condition, false)
	a := p.expression()
	end()
	p.expect(":")
	end = p.skipIf(condition, true)
	b := p.conditional()
	end()
	return p.choose(op, condition, a, b)
}

// binary reads operands that are joined by operators of at least the given precedence.
func (p *parser) binary(least int) value {
	v := p.unary()
	for precedences[p.peek().text].inC >= least {
		op := p.take()
		right := p.rightOperand(op, v)
		p.checkGrouping(op, v, right)
		p.checkTruths(op, v, right)
		v = p.apply(op, v, right)
		v.isPattern = slices.Contains([]string{"&", "|", "^", "<<", ">>"}, op.text)
	}
	return v
}

func (p *parser) rightOperand(op token, left value) value {
	if op.text == "&&" || op.text == "||" {
		defer p.skipIf(left, op.text == "||")()
	}
	return p.binary(precedences[op.text].inC + 1)
}

// checkTruths refuses a truth that is mixed up with a number, as in x == 1 || 2 and !x == 3.
func (p *parser) checkTruths(op token, left, right value) {
	if right.truth || left.constant || !left.typ.isScalar() {
		return
	}
	switch {
	case left.start.text == "!" && left.op == "" && (isComparison(op.text) || op.text == "&") && !right.isZero():
		p.fail(op, fmt.Sprintf("C takes '!' before '%s'", op.text), "add parentheses")
	case op.text != "&&" && op.text != "||", !left.truth, right.rational() == nil:
	case p.quote(right.start) == right.start.text, right.known() == nil, !right.span.within(between(0, 1)): // a macro may be a switch
		p.fail(right.start, "this constant is used as a condition", "compare with each value, as in x == 1 || x == 2")
	}
}

// checkGrouping refuses operators that Go would group in another way than C has, and a chain such as a < b < c.
func (p *parser) checkGrouping(op token, left, right value) {
	level := precedences[op.text].inGo
	other := ""
	switch {
	case left.truth && right.truth: // Go has no such reading
	case isComparison(op.text) && (isComparison(left.op) || isComparison(right.op)):
		p.fail(op, "this compares the result of a comparison", "join comparisons with &&, or add parentheses")
	case left.op != "" && precedences[left.op].inGo < level:
		other = left.op
	case right.op != "" && precedences[right.op].inGo <= level:
		other = right.op
	}
	if other != "" {
		p.fail(op, fmt.Sprintf("C takes '%s' before '%s', and Go does not", other, op.text), "add parentheses")
	}
}

func (p *parser) apply(op token, a, b value) value {
	switch {
	case op.text == "&&" || op.text == "||":
		return p.logical(op, a, b)
	case isComparison(op.text):
		return p.compare(op, a, b)
	case op.text == "+" && isString(a) && isString(b):
		p.fail(op, "code cannot join strings", "give the parts in fields of their own, and join them in a Go stage")
	}
	p.refuseOpaque(a, b)
	if op.text == "<<" || op.text == ">>" {
		return p.shift(op, a, b)
	}
	return p.arithmetic(op, a, b)
}

func (p *parser) unary() value {
	defer p.nest()()
	if p.at("(") && p.startsType(1) {
		return p.cast()
	}
	if !p.at("+", "-", "~", "!", "&", "*", "++", "--", "sizeof", "vec_step") {
		return p.postfix(p.primary())
	}
	switch op := p.take(); op.text {
	case "+":
		v := p.unary()
		p.refuseOpaque(v)
		return v
	case "-", "~":
		return p.negate(op, p.unary())
	case "!":
		return p.not(op, p.unary())
	case "&":
		return p.address(op, p.unary())
	case "*":
		return p.dereference(op, p.unary())
	case "++", "--":
		return p.step(op, p.unary(), true)
	default:
		return p.measure(op)
	}
}

// step applies ++ or --, which wrap around as + and - do.
func (p *parser) step(op token, target value, givesNew bool) value {
	v := parenthesised(p.assign(op.as(op.text[:1]+"="), target, p.untyped(one, op, intType)))
	if !givesNew && !p.at(";", "") {
		if target.typ == boolType { // C would count on in the byte that holds a record's
			p.fail(op, fmt.Sprintf("'%s' is not for a bool", op.text), "assign true or false")
		}
		v.text = "(" + p.settled(target).text + op.mark() + op.text + ")"
	}
	return v
}

// measure applies sizeof or vec_step.
func (p *parser) measure(op token) value {
	var t *cType
	var text string
	if p.at("(") && p.startsType(1) {
		p.take()
		t, text = p.typeName()
		p.expect(")")
	} else {
		v := p.unevaluatedOperand()
		t, text = v.typ, v.text
	}
	if t == stringType {
		p.fail(op, fmt.Sprintf("'%s' does not measure a string", op.text), "use len")
	}
	v := literal(ulongType, big.NewInt(int64(t.sizeOf())), op)
	if op.text == "vec_step" && t.isNumber() {
		return literal(intType, big.NewInt(int64(t.sizeOf()/t.scalar().sizeOf())), op)
	}
	if t.kind == pointerKind || t.kind == structKind { // the compiler knows better
		v.text = fmt.Sprintf("%s(%s)", op.text, text)
	}
	return v
}

func (p *parser) unevaluatedOperand() value {
	defer func(was bool) { p.unevaluated = was }(p.unevaluated)
	p.unevaluated = true
	return p.settled(p.unary())
}

// cast reads a cast, a vector literal or a compound literal.
func (p *parser) cast() value {
	open := p.take()
	t, spelled := p.typeName()
	p.expect(")")
	var v value
	switch {
	case p.at("{"):
		v = p.initialiser(t)
		v.text = fmt.Sprintf("((%s)%s)", spelled, v.text)
		v.start = open
		return p.postfix(v)
	case t.isVector() && p.at("(") && !p.startsType(1):
		p.take()
		v = p.vector(t, p.list(")"), open)
		v.start = open
		return p.postfix(v)
	case t.kind == pointerKind:
		v = p.pointerCast(p.unary(), t, spelled, open)
	case t == voidType:
		v = derive(t, "((void)"+p.settled(p.unary()).grouped()+")", value{effects: true})
	default:
		v = parenthesised(p.convert(p.unary(), t))
		v.untyped, v.wide, v.rough, v.hashes = false, nil, "", false
		v.exact, v.whole, v.variable = nil, nil, nil
		v.narrow = t.isInteger() && t.bits <= 16
	}
	v.start = open
	return v
}

// vector makes one of scalars and shorter vectors.
func (p *parser) vector(t *cType, parts []value, open token) value {
	switch len(parts) {
	case 0:
		p.failf(open, "expected expression")
	case 1:
		return parenthesised(p.convert(parts[0], t))
	}
	var texts []string
	for _, v := range parts {
		if !v.typ.isVector() {
			v = p.assignable(v, t.scalar())
		}
		texts = append(texts, v.text)
	}
	return derive(t, fmt.Sprintf("(%s(%s)(%s))", open.mark(), t.name, strings.Join(texts, ", ")), parts...)
}

// list reads expressions up to the closing bracket, and takes that.
func (p *parser) list(closing string) (values []value) {
	for !p.accept(closing) {
		if values != nil {
			p.expect(",")
		}
		values = append(values, p.assignment())
	}
	return values
}

func (p *parser) postfix(v value) value {
	for p.at("[", ".", "->", "++", "--") {
		switch op := p.take(); op.text {
		case "[":
			k := p.expression()
			p.expect("]")
			v = p.index(op, v, k)
		case ".":
			v = p.member(v, p.expectWord())
		case "->":
			v = p.member(p.dereference(v.start, v), p.expectWord())
		default:
			v = p.step(op, v, false)
		}
	}
	return v
}

func (p *parser) member(v value, name token) value {
	var t *cType
	if i := v.typ.fieldIndex(name.text); i >= 0 {
		t, name.text = v.typ.fields[i].typ, v.typ.fields[i].name
	} else if v.typ.isVector() {
		t = v.typ.withLanes(swizzleLength(name.text, v.typ.lanes))
	}
	if t == nil {
		p.fail(name, fmt.Sprintf("no member named '%s' in '%s'", name.text, v.typ), v.typ.advice())
	}
	p.checkField(t, name)
	result := derive(t, v.text+"."+name.mark()+name.text, v)
	result.variable, result.constant = v.variable, false
	result.mask = v.typ.isVector() && v.isMask()
	if v.variable != nil && v.variable.param != nil && v.variable.param.Table != "" {
		result.span = between(0, 1<<31-1)
	}
	return result
}

func swizzleLength(name string, lanes int) int {
	switch {
	case slices.Contains([]string{"lo", "hi", "even", "odd"}, name):
		return (lanes + 1) / 2
	case name[0] == 's' || name[0] == 'S':
		return len(name) - 1
	case strings.Trim(name, "xyzw") == "" || strings.Trim(name, "rgba") == "":
		return len(name)
	}
	return 0
}
