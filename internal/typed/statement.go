package typed

import "strings"

// statement returns a translation, and whether the statement never lets the next one run.
func (p *parser) statement() (text string, jumps bool) {
	defer p.nest()()
	start := p.peek()
	text, jumps = p.bareStatement()
	return start.pragma + text, jumps
}

func (p *parser) bareStatement() (text string, jumps bool) {
	switch t := p.peek(); {
	case t.text == "{":
		return p.block()
	case t.text == "if":
		return p.ifStatement()
	case t.text == "for":
		return p.forLoop(), false
	case t.text == "while":
		p.take()
		defer p.enterLoop()()
		return "while " + p.condition().text + p.body(), false
	case t.text == "do":
		p.take()
		defer p.enterLoop()()
		text = "do" + p.body() + p.expect("while").text + p.condition().text
	case t.text == "switch":
		return p.switchStatement(), false
	case t.text == "return":
		text, jumps = p.take().mark()+"return", true
		if !p.at(";") {
			text += " " + p.resultOf(p.expression())
		}
	case t.text == "break", t.text == "continue":
		text, jumps = t.mark()+p.take().text, true
	case t.text == "goto":
		p.take()
		name := p.expectWord()
		p.goTo(name)
		text, jumps = "goto "+t.mark()+p.own(name.text), true
	case t.text == "_Pragma", t.text == "__attribute__" && strings.Contains(p.ahead(3), "opencl_unroll_hint"):
		hint := p.take().text + p.skip()
		text, jumps = p.statement()
		return t.mark() + hint + " " + text, jumps
	case t.text == "fallthrough" && p.ahead(1) == ";", t.text == "__attribute__" && p.ahead(3) == "fallthrough":
		p.attributes()
		p.accept("fallthrough")
		jumps = true
	case t.text == "case", t.text == "default":
		p.failf(t, "this '%s' is not directly within a switch", t.text)
	case isWord(t.text) && p.ahead(1) == ":":
		p.take()
		p.take()
		if p.at("=") {
			p.fail(t, "C has no :=", "declare the variable with its type")
		}
		p.label(t)
		return p.own(t.text) + ": ;", false
	case p.startsType(0):
		return p.declaration(), false
	case isWord(t.text) && isWord(p.ahead(1)) && p.lookUp(t.text) == nil:
		p.failf(t, "unknown type name '%s'", t.text)
	case t.text != ";":
		text = p.effect()
	}
	p.expect(";")
	return text + ";", jumps
}

// effect reads an expression whose value is not used.
func (p *parser) effect() string {
	v := p.settled(p.expression())
	if !v.effects {
		p.fail(v.start, "the result of this is not used", "assign it with =, or return it")
	}
	return v.text
}

// resultOf converts what a function returns.
func (p *parser) resultOf(v value) string {
	switch p.role {
	case Condition:
		return p.truth(v).text
	case Order:
		return p.order(v, p.result).text
	case Key:
		return p.key(v, p.result).text
	case Survey:
		return p.surveyed(v)
	case Operand:
		return p.operand(v)
	}
	text := p.assignable(v, p.result).text
	if p.files[p.peek().file].Helper {
		return text
	}
	return p.withClearNulls(text)
}

func (p *parser) block() (text string, jumps bool) {
	defer p.open()()
	p.expect("{")
	text, jumps = p.statementsUntil("}")
	return "{\n" + text + p.take().mark() + "}", jumps
}

func (p *parser) statementsUntil(ends ...string) (text string, jumps bool) {
	var all strings.Builder
	for !p.at(ends...) {
		text, jumps = p.statement()
		all.WriteString(text + "\n")
	}
	return all.String(), jumps
}

// body reads the statement that another controls.
func (p *parser) body() string {
	text, _ := p.statement()
	return " { " + text + " } "
}

func (p *parser) condition() value {
	p.expect("(")
	v := p.truth(p.expression())
	p.expect(")")
	v.text = "(" + v.text + ")"
	return v
}

func (p *parser) ifStatement() (text string, jumps bool) {
	defer func(was bool) { p.unevaluated = was }(p.unevaluated)
	jumps = true
	for {
		p.take()
		condition := p.condition()
		if p.at(";") && p.ahead(1) != "else" && p.follows(p.tokens[p.next-1], p.peek()) {
			p.fail(p.peek(), "this if controls nothing", "remove the semicolon")
		}
		end := p.skipIf(condition, false)
		branch, branchJumps := p.statement()
		end()
		p.skipIf(condition, true) // for all the other branches
		text += "if " + condition.text
		text, jumps = text+" { "+branch+" }", jumps && branchJumps
		if !p.accept("else") {
			return text, false
		}
		text += " else "
		if !p.at("if") {
			branch, branchJumps = p.statement()
			return text + "{ " + branch + " }", jumps && branchJumps
		}
	}
}

// enterLoop counts a loop. The caller defers the result.
func (p *parser) enterLoop() func() {
	p.loops++
	return func() { p.loops-- }
}

func (p *parser) forLoop() string {
	defer p.open()()
	p.take()
	p.expect("(")
	first, _ := p.bareStatement()
	defer p.enterLoop()()
	if counted, ok := p.countingLoop(); ok {
		return "for (" + first + counted
	}
	var condition, step string
	if !p.at(";") {
		condition = p.truth(p.expression()).text
	}
	p.expect(";")
	if !p.at(")") {
		step = p.effect()
	}
	p.expect(")")
	return "for (" + first + condition + "; " + step + ")" + p.body()
}

// countingLoop reads the rest of a loop of the form for (int k = a; k < b; k++), if it is one.
// Unless the body changes k, it then knows k's span, so that indexing an array with k needs no check.
func (p *parser) countingLoop() (text string, ok bool) {
	name := p.peek().text
	counter := p.scopes[len(p.scopes)-1][name]
	if counter == nil || counter.unset || !counter.value.typ.isInteger() || p.ahead(1) != "<" && p.ahead(1) != "<=" {
		return "", false
	}
	start := p.next
	for !p.at(";", "", "?", ",", "&&", "||", "|", "^", "&", "==", "!=") {
		p.skip()
	}
	step := p.ahead(0) + p.ahead(1) + p.ahead(2) + p.ahead(3)
	p.next = start
	if step != ";"+name+"++)" && step != ";++"+name+")" {
		return "", false
	}
	first := counter.value.span
	counter.value.span = spanOf(counter.value.typ)
	k, op := p.name(), p.take()
	limit := p.binary(precedences["<<"].inC)
	condition := p.compare(op, k, limit)
	for _, want := range []string{";", p.ahead(1), p.ahead(2), ")"} {
		p.expect(want)
	}
	if limit.typ.isInteger() && p.keepsValue(counter.id) {
		last := limit.widened().span.hi
		if op.text == "<" {
			last = plus(last, -1)
		}
		if counted := around(first.lo, last); exactly(plus(counted.hi, 1)).fits(k.typ) {
			counter.value.span = counted
		}
	}
	return condition.text + "; " + k.text + "++)" + p.body(), true
}

// switchStatement refuses a case that runs into the next, which in Go it would not.
func (p *parser) switchStatement() string {
	defer p.open()()
	p.take()
	p.expect("(")
	var text strings.Builder
	subject := p.settled(p.expression()).withSign()
	p.refuseOpaque(subject)
	text.WriteString("switch (" + subject.text + ") {\n")
	declared := p.variablesInScope()
	p.expect(")")
	p.expect("{")
	for !p.accept("}") {
		if !p.at("case", "default") {
			p.fail(p.peek(), "expected 'case'", "put this before the switch")
		}
		label := p.take()
		text.WriteString(label.mark() + label.text)
		if label.text == "case" {
			text.WriteString(" " + p.caseValue(subject).text)
		}
		p.expect(":")
		p.arriveFrom(declared)
		body, jumps := p.statementsUntil("case", "default", "}")
		if body != "" && !jumps && !p.at("}") {
			p.fail(label, "this case runs on into the next", "end it with break; or with fallthrough;")
		}
		text.WriteString(": ;" + body)
	}
	return text.String() + "}"
}

func (p *parser) caseValue(subject value) value {
	v := p.conditional()
	if p.at("...", ".") {
		p.fail(p.peek(), "a case cannot have a range", "use an if")
	}
	if subject.typ == boolType {
		return p.assignable(v, intType)
	}
	return p.assignable(v, subject.typ)
}
