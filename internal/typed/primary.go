package typed

import (
	"fmt"
	"slices"
	"strings"

	"github.com/clflow/clflow/internal/clc"
)

func (p *parser) primary() value {
	switch t := p.peek(); {
	case t.text == "(" && p.ahead(1) == "{":
		p.fail(t, "statements cannot be within an expression", "move them to a helper function")
	case t.text == "(":
		p.take()
		v := parenthesised(p.expression())
		p.expect(")")
		v.start = t
		return v
	case strings.HasPrefix(t.text, `"`):
		return p.stringLiteral()
	case strings.HasPrefix(t.text, "'"):
		return p.character(p.take())
	case isWord(t.text) && p.ahead(1) == "(":
		return p.call()
	case isWord(t.text):
		return p.name()
	case strings.ContainsAny(t.text, "0123456789"):
		return p.number(p.take())
	}
	p.failf(p.peek(), "expected expression")
	return value{}
}

func (p *parser) name() value {
	t := p.take()
	s := p.lookUp(t.text)
	if s == nil {
		return p.undeclared(t)
	}
	if s.isDict() {
		return p.has(t, s)
	}
	if s.isType {
		p.fail(t, fmt.Sprintf("'%s' is a type", t.text), fmt.Sprintf("a value is written (%s){…}", t.text))
	}
	if s.skipped {
		p.fail(t, fmt.Sprintf("a jump to here passes the declaration of '%s'", t.text), "declare it before the goto or the switch")
	}
	if s.unset {
		p.checkUnset(t, s)
	}
	v := s.value
	v.start, v.text, v.variable = t, t.mark()+v.text, s
	if s.param != nil && s.param.Adapts {
		return p.adaptingVariable(v, s)
	}
	return v
}

func (p *parser) undeclared(t token) value {
	v, ok := p.builtInConstant(t)
	advice := ""
	switch {
	case ok:
		return v
	case t.text == "NULL":
		advice = "no pointer is null; pass the address of a variable, and a flag"
	case strings.HasPrefix(t.text, "__"):
		advice = "code has none of the compiler's own names; write the value"
	case clc.Reserved(t.text):
		p.failf(t, "expected expression")
	case t.text == "i" && !p.files[t.file].Helper && p.lookUp("x") != nil:
		advice = "after a Filter, elements have no position; use i in a Map before the Filter"
	case slices.ContainsFunc(p.piece.Params, func(param Param) bool { return param.Name == t.text }):
		advice = "a helper sees no variables but Tables and Dicts; pass it as an argument"
	}
	p.fail(t, fmt.Sprintf("use of undeclared identifier '%s'", t.text), advice)
	return value{}
}

// checkUnset refuses to read a number before anything has set it. Where that is not certain, it is zero, as in Go.
func (p *parser) checkUnset(t token, s *symbol) {
	n := 0
	for p.ahead(n) == ")" {
		n++
	}
	next := p.ahead(n)
	previous := p.tokens[max(p.next-2, 0)].text
	updates := slices.Contains(assignments, next) || next == "++" || next == "--"
	switch {
	case p.unevaluated, s.value.typ.isNumber() && (next == "=" || next == "." || next == "[" || previous == "&"):
	case updates || p.loops == s.loops:
		p.fail(t, fmt.Sprintf("variable '%s' is uninitialized when used here", t.text), "give it a value where it is declared")
	}
}

// adaptingVariable returns a float64 variable, which records the types in which it is used.
func (p *parser) adaptingVariable(v value, s *symbol) value {
	if p.known[s.id] { // it is assigned to, so it needs one type
		v.typ = floatType
		if p.Doubles {
			v.typ = doubleType
		}
		s.usage.AsFloat, s.usage.AsDouble = !p.Doubles, p.Doubles
		return v
	}
	text := v.text
	v.adapt = func(t *cType) string {
		if t == doubleType {
			s.usage.AsDouble = true
			return text
		}
		s.usage.AsFloat = true
		return "((float)" + text + ")"
	}
	return v
}

// call reads a call of a Dict, a Table, a helper or a built-in function. Any other variable hides none of those.
func (p *parser) call() value {
	name := p.take()
	if p.functions[name.text] == nil && (strings.HasPrefix(name.text, "__builtin") || strings.HasPrefix(name.text, "_Al")) {
		p.fail(name, fmt.Sprintf("code cannot use '%s'", name.text),
			"use OpenCL's own functions, such as popcount and clz, or write the value")
	}
	p.take()
	args := p.list(")")
	var v value
	s, ofComplex := p.lookUp(name.text), complexFunctions[name.text]
	switch {
	case s.isDict():
		key := p.dictKey(name, s.param.Key, args)
		v = derive(p.typeOf(s.param.Type), name.mark()+s.param.Read(s.value.text, key.text), key)
	case s != nil && s.param != nil && s.param.Table != "":
		p.needArguments(name, args, 1)
		index := p.key(args[0], longType)
		v = derive(p.typeOf(s.param.Type), name.mark()+s.param.Read(s.value.text, index.text), index)
	case p.functions[name.text] != nil:
		v = p.callHelper(name, args)
	case stringFunctions[name.text] > 0:
		v = p.callString(name, args)
	case ofComplex.body != "":
		v = p.callComplex(name, ofComplex, args)
	default:
		v = p.callBuiltIn(name, args)
	}
	v.start, v.constant = name, v.constant && v.adapt != nil
	return v
}

func (p *parser) needArguments(name token, args []value, n int) {
	if len(args) != n {
		p.failf(name, "'%s' takes %d arguments, and is given %d", name.text, n, len(args))
	}
}
