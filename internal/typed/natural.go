package typed

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/clflow/clflow/internal/record"
)

// An aggregate takes a value in the type that the code gives it, so that nothing is lost on the way to T.
// A first translation with the role Survey finds that type, and a second with the role Operand converts to it.

// Gives is what a piece's results have in common.
type Gives struct {
	// Type can hold them all: int64, uint64, float32, float64 or record.String. It is nil for anything else.
	Type reflect.Type
	Null bool // some are of a sql.Null, whose value has that type
}

// survey returns what the results that the reading has collected have in common.
func (p *parser) survey() (all Gives) {
	var values []value
	for _, v := range p.results {
		if v.typ.null {
			all.Null = true
			v = newValue(v.typ.fields[0].typ, "", v.start)
		}
		values = append(values, v)
	}
	some := func(holds func(value) bool) bool { return slices.ContainsFunc(values, holds) }
	isFloat := some(func(v value) bool { return v.typ.isFloat() })
	switch {
	case some(isString):
		all.Type = record.StringType
	case some(func(v value) bool { return !v.typ.isScalar() }):
	case isFloat && some(func(v value) bool { return v.typ == doubleType || v.isWideInteger() }):
		all.Type = reflect.TypeFor[float64]()
	case isFloat:
		all.Type = reflect.TypeFor[float32]()
	case some(func(v value) bool { return !v.span.fits(longType) }) &&
		!some(func(v value) bool { return v.span.mayBeNegative() || v.rough != "" }):
		all.Type = reflect.TypeFor[uint64]()
	default:
		all.Type = reflect.TypeFor[int64]()
	}
	return all
}

// surveyed notes a result, and returns something to stand in its place.
func (p *parser) surveyed(v value) string {
	if v.adapt != nil {
		v.typ = p.usualFloat()
	}
	p.results = append(p.results, v.withSign())
	return "0"
}

// operand converts a result. If the piece gives a sql.Null, v may be any sql.Null, or a plain value.
func (p *parser) operand(v value) string {
	if !p.result.null {
		return p.withClearNulls(p.exactly(v, p.result).text)
	}
	t, spelled := p.result.fields[0].typ, p.Spell(p.piece.Result)
	if !v.typ.null {
		return fmt.Sprintf("(%s){.V = %s, .Valid = 1}", spelled, p.exactly(v, t).text)
	}
	held := newValue(v.typ, "__null", v.start)
	inner := p.exactly(p.member(held, v.start.as("V")), t)
	return fmt.Sprintf("({ %s __null = %s; %s __r = {}; if (__null.Valid) { __r.V = %s; __r.Valid = 1; } __r; })",
		p.spellGoStruct(v.typ), v.text, spelled, inner.text)
}

// nullValue checks the value that is given for a sql.Null.
func (p *parser) nullValue(v value, t *cType) value {
	if t.isInteger() && t != timeType && t != boolType && v.typ.isFloat() {
		p.fail(v.start, "this is a float, and the field is an integer", "make the field a float, or cast the value, as in (long)floor(v)")
	}
	return p.exactly(v, t)
}

// exactly is assignable, but an integer that 64 bits cannot hold is a fault.
func (p *parser) exactly(v value, t *cType) value {
	if v.typ.isInteger() && t.isInteger() && t.bits == 64 {
		return p.fitting(v, t, v.start)
	}
	return p.assignable(v, t)
}

func (p *parser) spellGoStruct(t *cType) string {
	for goType, known := range p.goTypes {
		if known == t {
			return p.Spell(goType)
		}
	}
	return t.name
}
