package typed

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/clflow/clflow/internal/clc"
	"github.com/clflow/clflow/internal/layout"
	"github.com/clflow/clflow/internal/record"
)

type kind uint8

const (
	voidKind kind = iota
	integerKind
	floatKind
	arrayKind
	pointerKind
	structKind // or a union
	stringKind
)

// cType is a type in code. Numbers and structs are the same type only if they are the same pointer.
type cType struct {
	kind kind
	name string // in C for a number, and else for errors

	// Of a number, or a vector of them.
	bits, lanes     int
	signed, complex bool

	elem   *cType // of an array or a pointer
	length int    // 0 if it is left open

	fields      []field
	union       bool
	null        bool // it is a sql.Null
	size, align int  // of a struct
}

type field struct {
	name string
	typ  *cType
}

var numbers = func() map[string]*cType {
	all := map[string]*cType{}
	add := func(name string, k kind, bits int, signed bool) {
		all[name] = &cType{kind: k, name: name, bits: bits, lanes: 1, signed: signed}
		for _, lanes := range []int{2, 3, 4, 8, 16} {
			vector := fmt.Sprint(name, lanes)
			all[vector] = &cType{kind: k, name: vector, bits: bits, lanes: lanes, signed: signed}
		}
	}
	for i, name := range []string{"char", "short", "int", "long"} {
		add(name, integerKind, 8<<i, true)
		add("u"+name, integerKind, 8<<i, false)
	}
	for i, name := range []string{"half", "float", "double"} {
		add(name, floatKind, 16<<i, true)
	}
	all["size_t"], all["uintptr_t"] = all["ulong"], all["ulong"]
	all["ptrdiff_t"], all["intptr_t"] = all["long"], all["long"]
	all["bool"] = &cType{kind: integerKind, name: "bool", bits: 1, lanes: 1}
	all["_Bool"] = all["bool"]
	return all
}()

var (
	voidType              = &cType{name: "void"}
	boolType, charType    = numbers["bool"], numbers["char"]
	intType, uintType     = numbers["int"], numbers["uint"]
	longType, ulongType   = numbers["long"], numbers["ulong"]
	floatType, doubleType = numbers["float"], numbers["double"]

	complexTypes = map[int]*cType{
		32: {kind: floatKind, name: "float2", bits: 32, lanes: 2, signed: true, complex: true},
		64: {kind: floatKind, name: "double2", bits: 64, lanes: 2, signed: true, complex: true},
	}
)

func (t *cType) isNumber() bool  { return t.kind == integerKind || t.kind == floatKind }
func (t *cType) isScalar() bool  { return t.lanes == 1 }
func (t *cType) isVector() bool  { return t.lanes > 1 }
func (t *cType) isInteger() bool { return t.kind == integerKind && t.isScalar() }
func (t *cType) isFloat() bool   { return t.kind == floatKind && t.isScalar() }

// withLanes returns the scalar or the vector of t's numbers, or nil if there is none of that length.
func (t *cType) withLanes(lanes int) *cType {
	name := strings.TrimRight(t.name, "0123456789")
	if lanes == 1 {
		return numbers[name]
	}
	return numbers[fmt.Sprint(name, lanes)]
}

func (t *cType) scalar() *cType { return t.withLanes(1) }

// integer returns the integer type that has t's shape.
func (t *cType) integer(signed bool) *cType { return integerOf(t.bits, signed).withLanes(t.lanes) }

func integerOf(bits int, signed bool) *cType {
	name := map[int]string{1: "char", 8: "char", 16: "short", 32: "int", 64: "long"}[bits]
	if !signed {
		name = "u" + name
	}
	return numbers[name]
}

// promoted returns the type in which C computes with a t.
func (t *cType) promoted() *cType {
	if t.isInteger() && t.bits < 32 {
		return intType
	}
	return t
}

// commonInteger returns the type in which C computes with two integers.
func commonInteger(a, b *cType) *cType {
	a, b = a.promoted(), b.promoted()
	if b.bits > a.bits || b.bits == a.bits && !b.signed {
		return b
	}
	return a
}

func arrayOf(elem *cType, length int) *cType {
	return &cType{kind: arrayKind, name: fmt.Sprintf("array of %d %s", length, elem.name), elem: elem, length: length}
}

func pointerTo(elem *cType) *cType {
	return &cType{kind: pointerKind, name: elem.name + " *", elem: elem}
}

func (t *cType) layout() (size, align int) {
	switch t.kind {
	case arrayKind:
		size, align = t.elem.layout()
		return size * t.length, align
	case structKind, stringKind:
		return t.size, max(t.align, 1)
	case voidKind:
		return 1, 1
	case pointerKind:
		return 8, 8
	}
	size = max(t.bits/8, 1) * t.lanes
	if t.lanes == 3 {
		size += size / 3
	}
	return size, size
}

func (t *cType) sizeOf() int {
	size, _ := t.layout()
	return size
}

// addField extends a struct or a union that the code declares.
func (t *cType) addField(f field) {
	size, align := f.typ.layout()
	if !t.union {
		size += (t.size + align - 1) / align * align
	}
	t.fields, t.size, t.align = append(t.fields, f), max(t.size, size), max(t.align, align)
}

func (t *cType) fieldIndex(name string) int {
	if t.null && name == "V" { // also in sql.NullString and its kin
		return 0
	}
	return slices.IndexFunc(t.fields, func(f field) bool { return f.name == name })
}

// parts returns how many elements, lanes or fields a t has.
func (t *cType) parts() int {
	switch {
	case t.kind == structKind:
		return len(t.fields)
	case t.isVector():
		return t.lanes
	}
	return t.length
}

// part returns the type of one of those, and the C text that selects it.
func (t *cType) part(i int) (*cType, string) {
	switch {
	case t.kind == structKind:
		return t.fields[i].typ, "." + t.fields[i].name
	case t.isVector():
		return t.scalar(), fmt.Sprintf(".s%x", i)
	}
	return t.elem, fmt.Sprintf("[%d]", i)
}

// numberNamed returns a built-in type, or nil. In a piece that has complex numbers, a float2 is one.
func (p *parser) numberNamed(name string) *cType {
	t := numbers[name]
	if p.seesComplex && (name == "float2" || name == "double2") {
		return complexTypes[t.bits]
	}
	return t
}

// typeOf returns what code sees of an element or a variable.
func (p *parser) typeOf(t reflect.Type) *cType {
	if lanes := clc.Lanes(t); t.Kind() == reflect.Array && lanes > 0 {
		return p.typeOfField(t.Elem()).withLanes(lanes)
	}
	return p.typeOfField(t)
}

// typeOfField is typeOf where arrays stay arrays.
func (p *parser) typeOfField(t reflect.Type) *cType {
	if leafTypes[t] != nil {
		return leafTypes[t]
	}
	switch t.Kind() {
	case reflect.Complex64, reflect.Complex128:
		p.seesComplex = true
		return complexTypes[t.Bits()/2]
	case reflect.Array:
		return arrayOf(p.typeOfField(t.Elem()), t.Len())
	case reflect.Struct:
		if p.goTypes[t] == nil {
			p.declareGoStruct(t)
		}
		return p.goTypes[t]
	}
	return numbers[layout.ScalarName(t.Kind())]
}

// declareGoStruct also gives the struct its Go name, so that helpers can take it.
func (p *parser) declareGoStruct(t reflect.Type) {
	name := record.Name(t)
	s := &cType{kind: structKind, name: "struct " + name, size: int(t.Size()), align: t.Align(), null: record.IsNull(t)}
	p.goTypes[t] = s
	if clc.IsIdentifier(name) && !clc.Reserved(name) && p.globals[name] == nil {
		p.globals[name] = &symbol{isType: true, value: value{typ: s, text: p.Spell(t)}}
	}
	for f := range t.Fields() {
		if name := clc.FieldName(t, f); name != "" {
			s.fields = append(s.fields, field{name, p.typeOfField(f.Type)})
		}
	}
	if s.null {
		s.name = fmt.Sprintf("sql.Null[%s]", s.fields[0].typ)
	}
}
