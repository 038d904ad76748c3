package typed

import (
	"fmt"
	"strings"
)

// Every pointer knows its room, and that has at least one element. So an index can be checked wherever an array has
// gone. To keep that true, a pointer never changes, and lives only in a variable or a parameter.

// pointer returns v as a pointer, which an array becomes.
func (p *parser) pointer(v value) value {
	switch v.typ.kind {
	case pointerKind:
		return v
	case arrayKind:
		p.expose(v)
		result := derive(pointerTo(v.typ.elem), plainPointer(v, v.typ.elem, v.text), v)
		result.room = roomIn(v.typ)
		return result
	}
	p.refuseOpaque(v)
	p.fail(v.start, fmt.Sprintf("cannot use '%s' as a pointer", v.typ.name), "a pointer comes from an array, or from &, and is never null")
	return value{}
}

// plainPointer returns the text of a pointer to elem within v. Some drivers need a struct's members to be
// volatile, and no built-in function takes a pointer to those.
func plainPointer(v value, elem *cType, text string) string {
	if s := v.variable; s != nil && !s.inConstant && s.value.typ.kind == structKind && elem.isNumber() {
		return fmt.Sprintf("((%s *)%s)", elem.name, text)
	}
	return text
}

// roomIn returns the room of a pointer to the start of a t.
func roomIn(t *cType) string { return fmt.Sprintf("((long2)(0, %d))", t.sizeOf()) }

// expose notes that the variable of which v is a part may change.
func (p *parser) expose(v value) {
	if s := v.variable; s != nil {
		s.usage.Exposed, s.unset, p.changed[s.id] = true, false, true
	}
}

func (p *parser) address(op token, v value) value {
	p.expose(v)
	v = p.settled(v)
	result := derive(pointerTo(v.typ), plainPointer(v, v.typ, "("+op.mark()+"&"+v.text+")"), v)
	result.start, result.room = op, v.room
	if v.room == "" {
		result.room = roomIn(v.typ)
	}
	return result
}

func (p *parser) dereference(op token, v value) value {
	v = p.pointer(v)
	result := derive(v.typ.elem, "("+op.mark()+"*"+v.text+")", v)
	result.start, result.room, result.constant = op, v.room, false
	return result
}

// index applies [].
func (p *parser) index(op token, v, k value) value {
	elem, count := v.typ.elem, v.typ.parts()
	if v.typ.isVector() {
		elem = v.typ.scalar()
	}
	if v.typ == stringType {
		p.fail(op, "a string cannot be indexed", `use slice, as in slice(s, k, k + 1) == "c"`)
	}
	if elem == nil {
		p.failf(op, "a '%s' cannot be indexed", v.typ.name)
	}
	room := roomIn(v.typ)
	if v.typ.kind == pointerKind {
		room = v.room
	}
	k = p.within(k, count, room, max(elem.sizeOf(), 1), v.start)
	result := derive(elem, v.text+op.mark()+"["+k.text+"]", v, k)
	result.variable, result.constant = v.variable, false
	if strings.HasPrefix(v.start.text, `"`) && v.typ.kind == arrayKind { // in Go, a string has bytes
		return result.cast(numbers["uchar"])
	}
	if !result.effects {
		result.room = fmt.Sprintf("(%s + (long2)(1, -1) * (%s * %d))", room, k.cast(longType).grouped(), elem.sizeOf())
	}
	return result
}

// within checks an index against a count. If that is 0 it is not known, and the elements of that size in the room count.
func (p *parser) within(k value, count int, room string, size int, from token) value {
	if !k.typ.isInteger() {
		p.failf(k.start, "an index cannot be of type '%s'", k.typ.name)
	}
	k = k.widened()
	before, after := fmt.Sprintf("(ulong)%s.x / %d", room, size), fmt.Sprintf("(ulong)%s.y / %d", room, size)
	what, bad := "index out of range", fmt.Sprintf("(ulong)__v + %[1]s >= %[1]s + %[2]s", before, after)
	if count > 0 {
		what, bad = fmt.Sprintf("index out of range for %d elements", count), fmt.Sprint("(ulong)__v >= ", count)
	}
	switch {
	case k.span.within(between(0, max(count-1, 0))):
		return k
	case p.unevaluated:
		return literal(longType, zero, k.start)
	case k.known() != nil && count > 0:
		p.failf(k.start, "%s: %v", what, k.known())
	}
	checked := derive(longType, p.guard(k, longType, bad, "0", p.raise(from, what)), k)
	checked.constant = false
	return checked
}

// offset adds an integer to a pointer.
func (p *parser) offset(op token, v, k value) value {
	if k.typ.elem != nil {
		p.fail(op, fmt.Sprintf("'%s' cannot take two pointers", op.text), "use indexes")
	}
	if op.text == "-" && k.typ.isInteger() {
		k = p.negate(op, k.widened().cast(longType))
	}
	p.needNoEffects(k)
	return p.address(op, p.index(op, p.pointer(parenthesised(v)), k))
}

// needNoEffects is for an expression that a pointer's room repeats.
func (p *parser) needNoEffects(v value) {
	if v.effects {
		p.fail(v.start, "an expression that makes a pointer must not change anything", "assign it to a variable first")
	}
}

// pointerCast gives a pointer another type, for which there must be room.
func (p *parser) pointerCast(v value, t *cType, spelled string, from token) value {
	isArray, size := v.typ.kind == arrayKind, t.elem.sizeOf()
	if isArray && v.typ.sizeOf() < size {
		p.failf(from, "an %s is smaller than a '%s'", v.typ.name, t.elem.name)
	}
	v = p.pointer(v)
	p.checkAlias(v, t)
	text := fmt.Sprintf("((%s)%s)", spelled, v.grouped())
	if !isArray && size > v.typ.elem.sizeOf() {
		text = fmt.Sprintf("({ if (%s.y < %d) { %s } %s; })", v.room, size, p.raise(from, "there is no room for a "+t.elem.name), text)
	}
	result := derive(t, text, v)
	result.room = v.room
	return result
}
