package typed

import (
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/clflow/clflow/internal/clc"
)

var (
	qualifiers = strings.Fields(`const volatile restrict __restrict static extern inline __inline __inline__ register auto typedef
		private __private constant __constant global __global local __local kernel __kernel`)
	typeWords = strings.Fields("void signed unsigned struct union enum typeof __typeof __typeof__ __attribute__")
)

// startsType reports whether a type starts so many tokens on.
func (p *parser) startsType(n int) bool {
	word := p.ahead(n)
	if s := p.lookUp(word); s != nil {
		// A type that Go named does not hide the function of its name.
		_, isBuiltIn := builtIns[word]
		return s.isType && (p.ahead(n+1) != "(" || !isBuiltIn && p.functions[word] == nil)
	}
	return numbers[word] != nil || slices.Contains(qualifiers, word) || slices.Contains(typeWords, word)
}

// specifiers is the part of a declaration that its names share.
type specifiers struct {
	typ   *cType
	words []string // in C
}

func (s specifiers) has(words ...string) bool {
	return slices.ContainsFunc(s.words, func(word string) bool { return slices.Contains(words, word) })
}

func (s specifiers) text() string { return strings.Join(s.words, " ") }

func (p *parser) specifiers() (s specifiers) {
	defer p.nest()()
	start := p.peek()
	for {
		word := p.peek().text
		text, named := word, p.lookUp(word)
		switch {
		case slices.Contains(qualifiers, word), word == "signed", word == "unsigned":
			p.take()
		case word == "__attribute__":
			text = p.attributes()
		case word == "struct", word == "union":
			s.typ, text = p.structure()
		case word == "enum":
			p.enumeration()
			s.typ, text = intType, "int"
		case word == "typeof", word == "__typeof", word == "__typeof__":
			p.take()
			v := p.unevaluatedOperand()
			s.typ, text = v.typ, "__typeof__("+v.text+")"
		case word == "void":
			s.typ = voidType
			p.take()
		case numbers[word] != nil:
			if s.typ == nil || word != "int" { // as in short int
				s.typ = p.numberNamed(word)
			}
			p.take()
		case named != nil && named.isType && s.typ == nil && !s.has("signed", "unsigned"):
			s.typ, text = named.value.typ, named.value.text
			p.take()
		default:
			return p.completed(s, start)
		}
		s.words = append(s.words, text)
	}
}

func (p *parser) completed(s specifiers, start token) specifiers {
	if s.typ == nil && s.has("signed", "unsigned") {
		s.typ = intType
	}
	if s.typ == nil {
		p.failf(p.peek(), "unknown type name '%s'", p.peek().text)
	}
	if s.has("unsigned") && s.typ.isInteger() {
		s.typ = s.typ.integer(false)
	}
	s.words = slices.Insert(s.words, 0, start.mark())
	return s
}

func (p *parser) attributes() (text string) {
	for p.at("__attribute__") {
		text += " " + p.take().text + p.skip()
	}
	return text
}

// structure reads a struct or a union, with its fields if they follow.
func (p *parser) structure() (*cType, string) {
	keyword := p.take().text
	text, tag := keyword+p.attributes(), ""
	if !p.at("{") {
		tag = p.expectWord().text
		text += " " + p.own(tag)
	}
	t := &cType{kind: structKind, name: strings.TrimSpace(keyword + " " + tag), union: keyword == "union"}
	if earlier := p.lookUp(t.name); tag != "" && earlier != nil && (!p.at("{") || earlier.value.typ.fields == nil) {
		t = earlier.value.typ
	} else if tag != "" {
		p.define(t.name, &symbol{isType: true, value: value{typ: t}})
	}
	if !p.accept("{") {
		return t, text
	}
	text += " {"
	for !p.accept("}") {
		text += " " + p.fields(t)
	}
	if t.union && t.holds((*cType).isString) {
		p.fail(p.tokens[p.next-1], "a union cannot hold a string", "use a struct")
	}
	_, align := t.layout()
	t.size = (t.size + align - 1) / align * align
	return t, text + " }"
}

// fields reads one declaration within a struct.
func (p *parser) fields(of *cType) string {
	s := p.specifiers()
	if p.accept(";") { // the fields of a member with no name are the struct's own
		if s.typ.holds(func(part *cType) bool { return part == of }) {
			p.failf(p.tokens[p.next-1], "'%s' cannot hold itself", of)
		}
		for _, f := range s.typ.fields {
			of.addField(f)
		}
		return s.text() + ";"
	}
	var texts []string
	for texts == nil || p.accept(",") {
		d := p.declarator(s.typ, true)
		if d.typ.kind == pointerKind {
			p.fail(*d.name, "a struct cannot hold a pointer, as its bounds could not be checked", "hold an index")
		}
		if d.typ.holds(func(part *cType) bool { return part == of }) {
			p.failf(*d.name, "'%s' cannot hold itself", of)
		}
		of.addField(field{d.name.text, d.typ})
		texts = append(texts, d.spell(d.name.text))
	}
	p.expect(";")
	return s.text() + " " + strings.Join(texts, ", ") + ";"
}

// enumeration reads an enum. Its constants become literals, and the type is int.
func (p *parser) enumeration() {
	p.take()
	if !p.at("{") {
		p.expectWord()
	}
	if !p.accept("{") {
		return
	}
	for next := 0; !p.accept("}"); next++ {
		name := p.expectWord()
		if p.accept("=") {
			next = p.constant()
		}
		p.define(name.text, &symbol{value: p.untyped(big.NewInt(int64(next)), name, intType, uintType, longType)})
		if !p.at("}") {
			p.expect(",")
		}
	}
}

// declarator is one name in a declaration, with what is around it.
type declarator struct {
	name          *token // nil if it has none
	typ           *cType
	before, after string
}

func (d declarator) spell(name string) string {
	if d.name != nil {
		name = d.name.mark() + name
	}
	return d.before + name + d.after
}

// maxLength bounds the elements of an array that code declares, which is on a work-item's stack.
const maxLength = 1 << 24

func (p *parser) declarator(t *cType, needsName bool) (d declarator) {
	for p.at("*") || slices.Contains(qualifiers, p.peek().text) {
		word := p.take()
		if word.text == "*" {
			t = pointerTo(t)
		}
		d.before += word.text + " "
	}
	if p.at("(") && p.ahead(1) == "*" {
		p.fail(p.peek(), "a declaration cannot have parentheses", "name the array's type with a typedef, and point to that")
	}
	if needsName || isWord(p.peek().text) {
		d.name = &p.tokens[p.next]
		p.expectWord()
		if clc.Reserved(d.name.text) && !strings.HasPrefix(d.name.text, "__") {
			p.failf(*d.name, "'%s' is reserved in OpenCL C", d.name.text)
		}
	}
	var lengths []int
	for p.at("[") {
		open, length := p.take(), 0
		if p.at("]") {
			d.after += "[]"
		} else {
			length = p.constant()
			d.after += fmt.Sprintf("[%d]", length)
			if length < 1 || length > maxLength {
				p.failf(open, "an array cannot have %d elements", length)
			}
		}
		p.expect("]")
		lengths = append(lengths, length)
	}
	for _, length := range slices.Backward(lengths) {
		t = arrayOf(t, length)
	}
	for within := t.elem; within != nil; within = within.elem {
		if within.kind == pointerKind {
			p.fail(p.peek(), "a pointer cannot be kept in memory, as its bounds could not be checked", "keep an index")
		}
	}
	d.typ, d.after = t, d.after+p.attributes()
	return d
}

// typeName reads a type that declares no name.
func (p *parser) typeName() (*cType, string) {
	s := p.specifiers()
	d := p.declarator(s.typ, false)
	return d.typ, s.text() + " " + d.spell("")
}

// declaration reads that of variables or of types, with its semicolon.
func (p *parser) declaration() string {
	s := p.specifiers()
	var texts []string
	var rooms strings.Builder
	for !p.at(";") && (texts == nil || p.accept(",")) {
		d := p.declarator(s.typ, true)
		text := d.spell(p.own(d.name.text))
		if s.has("typedef") {
			p.define(d.name.text, &symbol{isType: true, value: value{typ: d.typ, text: p.own(d.name.text)}})
		} else {
			initial := p.variable(s, d)
			text += " = " + initial.text
			if d.typ.kind == pointerKind {
				fmt.Fprintf(&rooms, " long2 %s = %s;", p.roomOf(d.name.text), initial.room)
			}
		}
		texts = append(texts, text)
	}
	p.expect(";")
	return s.text() + " " + strings.Join(texts, ", ") + ";" + rooms.String()
}

func (p *parser) roomOf(pointer string) string {
	return fmt.Sprintf("__room%d_%s", p.piece.ID, pointer)
}

// defineVariable adds a variable or a parameter to the scope.
func (p *parser) defineVariable(d declarator) *symbol {
	s := &symbol{id: declarationID{token: d.name}, value: newValue(d.typ, p.own(d.name.text), *d.name), loops: p.loops}
	if d.typ.kind == pointerKind {
		s.value.room = p.roomOf(d.name.text)
	}
	p.define(d.name.text, s)
	return s
}

// variable defines one, and returns its first value. That is zero unless the code gives another.
func (p *parser) variable(s specifiers, d declarator) value {
	defined := p.defineVariable(d)
	defined.unset = d.typ.isNumber()
	if !p.accept("=") {
		if d.typ.kind == pointerKind || d.typ.kind == arrayKind && d.typ.length == 0 {
			p.failf(*d.name, "'%s' needs a value where it is declared", d.name.text)
		}
		return value{text: zeroOf(d.typ)}
	}
	defined.unset = defined.unset || d.typ.holds((*cType).isString) // or it could start as a copy of itself
	var initial value
	if p.at("{") || d.typ.kind == arrayKind {
		initial = p.initialiser(d.typ)
		defined.value.typ = initial.typ
	} else {
		given := p.assignment()
		initial = p.assignable(given, d.typ)
		if given.typ.complex {
			defined.value.typ = given.typ
		}
	}
	defined.unset = false
	defined.inConstant = s.has("constant", "__constant")
	isFixed := defined.inConstant || s.has("const")
	if d.typ.isInteger() && (isFixed || p.keepsValue(defined.id)) {
		defined.value.span = initial.span
	}
	defined.value.mask = d.typ.isVector() && initial.mask && (isFixed || p.keepsValue(defined.id))
	defined.value.constant = isFixed && initial.constant && d.typ.isScalar()
	return initial
}
