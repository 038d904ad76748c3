package typed

import (
	"cmp"
	"slices"
	"strings"
)

// cursor is the part of an array or a struct that the next value in braces goes to: an index at each level.
type cursor []level

type level struct {
	of    *cType
	index int
}

// target returns the part's type and its designator.
func (c cursor) target() (t *cType, path string) {
	for _, l := range c {
		var selector string
		t, selector = l.of.part(l.index)
		path += selector
	}
	return t, path
}

// isPastEnd reports whether the level has no part at its index. An array whose length is left open has no end.
func (l level) isPastEnd() bool {
	return l.index >= l.of.parts() && (l.of.kind != arrayKind || l.of.length > 0)
}

func (c cursor) advance() cursor {
	for {
		last := &c[len(c)-1]
		last.index++
		if last.of.union {
			last.index = last.of.parts()
		}
		if !last.isPastEnd() || len(c) == 1 {
			return c
		}
		c = c[:len(c)-1]
	}
}

// initialiser reads values in braces, or a string, for a t. The result's type has any length that t leaves open.
// Each value is given the name of its field, since C would also fill the fields that stand for Go's padding.
func (p *parser) initialiser(t *cType) value {
	defer p.nest()()
	if !p.at("{") {
		return p.initialValue(p.assignment(), t)
	}
	open := p.take()
	p.checkField(t, open)
	if t == stringType {
		if !p.accept("}") {
			p.fail(open, "a string cannot be made of parts", "give a literal or another string, without braces")
		}
		return newValue(t, "{}", open)
	}
	if !isAggregate(t) {
		return p.bracedNumber(t, open)
	}
	all := value{start: open, constant: true}
	var texts []string
	at, length, given := cursor{{t, 0}}, 0, map[string]bool{}
	for !p.accept("}") {
		at = p.designate(at)
		if at[0].isPastEnd() {
			p.failf(p.peek(), "too many values for '%s'", t.name)
		}
		var v value
		v, at = p.initialPart(at)
		_, path := at.target()
		given[path] = true
		if t.kind == structKind || len(at) > 1 || at[0].index != len(texts) {
			v.text = path + " = " + v.text
		}
		all, texts, length = derive(t, "", all, v), append(texts, v.text), max(length, at[0].index+1)
		at = at.advance()
		if !p.at("}") {
			p.expect(",")
		}
	}
	if t.kind == arrayKind && t.length == 0 {
		t = arrayOf(t.elem, length)
	}
	texts = append(texts, zeroTimes(t, "", given)...)
	return derive(t, open.mark()+"{"+strings.Join(texts, ", ")+"}", all)
}

// designate moves the cursor if the next value says where it goes.
func (p *parser) designate(at cursor) cursor {
	t := at[0].of
	if isWord(p.peek().text) && p.ahead(1) == ":" { // as in Go
		at = cursor{p.fieldLevel(t)}
		p.take()
		return at
	}
	if !p.at(".", "[") {
		return at
	}
	for at = nil; p.at(".", "["); t, _ = at.target() {
		open := p.take()
		if open.text == "." {
			at = append(at, p.fieldLevel(t))
			continue
		}
		l := level{t, p.constant()}
		p.expect("]")
		if t.kind != arrayKind || l.index < 0 || l.index > maxLength || l.isPastEnd() {
			p.failf(open, "'%s' has no element %d", t.name, l.index)
		}
		at = append(at, l)
	}
	p.expect("=")
	return at
}

func (p *parser) fieldLevel(t *cType) level {
	name := p.expectWord()
	if t.fieldIndex(name.text) < 0 {
		p.failf(name, "no member named '%s' in '%s'", name.text, t.name)
	}
	return level{t, t.fieldIndex(name.text)}
}

// initialPart reads the value at the cursor. One without braces for an array or a struct starts to fill that.
func (p *parser) initialPart(at cursor) (value, cursor) {
	t, _ := at.target()
	if p.at("{") {
		return p.initialiser(t), at
	}
	v := p.assignment()
	// A plain value must not start a sql.Null, which would stay null or take the next value for Valid.
	for isAggregate(t) && t.parts() > 0 && t != v.typ && !t.null && !takesWhole(t, v) {
		at = append(slices.Clip(at), level{t, 0})
		t, _ = at.target()
	}
	if last := at[len(at)-1]; last.of.null && last.index == 0 && (p.piece.Role == Survey || p.piece.Role == Operand) {
		v = p.nullValue(v, t)
	}
	return p.initialValue(v, t), at
}

// takesWhole reports whether v is meant for all of the array t.
func takesWhole(t *cType, v value) bool {
	return t.kind == arrayKind && v.typ.kind == arrayKind && (v.asString == nil || t.elem.isNumber())
}

func (p *parser) initialValue(v value, t *cType) value {
	p.checkField(t, v.start)
	if !takesWhole(t, v) || !strings.HasPrefix(v.start.text, `"`) {
		return p.assignable(v, t)
	}
	if t.length > 0 && v.typ.length-1 > t.length {
		p.failf(v.start, "the string is too long for '%s'", t.name)
	}
	v.typ = arrayOf(t.elem, cmp.Or(t.length, v.typ.length))
	return v
}

// bracedNumber reads the rest of the braces around a scalar, or around the lanes of a vector.
func (p *parser) bracedNumber(t *cType, open token) value {
	var parts []value
	for !p.accept("}") {
		parts = append(parts, p.assignment())
		if !p.at("}") {
			p.expect(",")
		}
	}
	switch {
	case !t.isNumber() || t.isScalar() && len(parts) > 1:
		p.failf(open, "too many values for '%s'", t.name)
	case len(parts) == 0 && t == timeType:
		parts = []value{literal(longType, spanOf(t).lo, open)}
	case len(parts) == 0:
		parts = []value{p.untyped(zero, open, intType)}
	case t.isVector() && len(parts) == 1 && parts[0].typ.isScalar() && !isZeroNumber(parts[0]):
		p.fail(open, "too few values for '"+t.name+"'", "give every lane")
	}
	if t.isVector() {
		return p.vector(t, parts, open)
	}
	return parenthesised(p.assignable(parts[0], t))
}
