package typed

import (
	"fmt"
	"strings"

	"github.com/clflow/clflow/internal/record"
)

// A string is a record.String whose fields code can neither see nor set, so it always lies within a text.
// The functions that read its bytes are in package expr.

// Texts is the parameter, of type __Texts, that follows the FaultFlag in the functions of a piece that ReadsTexts.
const Texts = "__texts"

const stringAdvice = "compare it, as in s != \"\", or use len, contains, has_prefix, has_suffix, index and slice"

// stringFunctions has the number of arguments of each.
var stringFunctions = map[string]int{"len": 1, "contains": 2, "has_prefix": 2, "has_suffix": 2, "index": 2, "slice": 3}

func isString(v value) bool { return v.typ == stringType || v.asString != nil }

// toString refuses what is neither a string nor a literal.
func (p *parser) toString(v value) value {
	if v.asString != nil {
		return derive(stringType, v.asString(), v, value{})
	}
	if v.typ == stringType {
		return v
	}
	advice := "a string comes from an element, a variable, a literal or slice; make other text in a Go stage"
	switch {
	case strings.HasPrefix(v.start.text, "'"):
		advice = `a string has double quotes, as in "c"`
	case v.typ.null:
		advice = v.typ.advice()
	}
	p.fail(v.start, fmt.Sprintf("cannot use '%s' as 'string'", v.typ), advice)
	return value{}
}

// readStrings returns the call of a function that reads the bytes of two strings.
func (p *parser) readStrings(function, a, b string) string {
	p.piece.ReadsTexts = true
	return fmt.Sprintf("__string_%s(%s, %s, %s)", function, Texts, a, b)
}

func (p *parser) compareStrings(op token, a, b value) value {
	a = p.toString(a)
	b = p.toString(b)
	var text string
	switch op.text {
	case "==":
		text = p.readStrings("equal", a.text, b.text)
	case "!=":
		text = "!" + p.readStrings("equal", a.text, b.text)
	default:
		text = infix(p.readStrings("order", a.text, b.text), op, "0")
	}
	v := truthValue(text, a, b)
	v.op = op.text
	return v
}

// callString calls one of the stringFunctions. Lengths and positions are longs, as Go's int is.
func (p *parser) callString(name token, args []value) value {
	p.needArguments(name, args, stringFunctions[name.text])
	s := p.toString(args[0])
	switch name.text {
	case "len":
		return deriveInteger(longType, "((long)"+s.grouped()+".Len)", between(0, record.MaxText), s)
	case "slice":
		return p.slice(s, args[1], args[2])
	}
	t := p.toString(args[1])
	switch name.text {
	case "index":
		return deriveInteger(intType, p.readStrings("index", s.text, t.text), between(-1, record.MaxText), s, t).cast(longType)
	case "contains":
		return truthValue("("+p.readStrings("index", s.text, t.text)+" >= 0)", s, t)
	}
	return truthValue(p.readStrings(name.text, s.text, t.text), s, t)
}

// slice uses max, since Oclgrind cannot run the saturating difference that its compiler would make of a ?:.
func (p *parser) slice(s, lo, hi value) value {
	text := fmt.Sprintf("({ %s __s = %s; int __lo = %s, __hi = %s; __s.At += __lo; __s.Len = max(__hi - __lo, 0); __s; })",
		p.Spell(record.StringType), s.text, p.bound(lo), p.bound(hi))
	return derive(stringType, text, s, lo, hi)
}

// bound clamps a position to the string __s.
func (p *parser) bound(v value) string {
	if !v.typ.isInteger() {
		p.fail(v.start, fmt.Sprintf("a position in a string cannot be of type '%s'", v.typ), "give an integer, or cast it with (long)")
	}
	v = v.widened()
	return fmt.Sprintf("({ %s __v = %s; %s ? 0u : (ulong)__v < __s.Len ? (uint)__v : __s.Len; })", v.typ.name, v.text, v.isNegative("__v"))
}
