package layout

import (
	"fmt"
	"reflect"
	"slices"
)

// CheckPointee checks that a pointer of this type may point to elements of type e.
func (t Type) CheckPointee(e *Element) error {
	switch {
	case t.Struct && !madeOfStructs(e.Type, t.Size) && holdsStruct(e.Type):
		return fmt.Errorf("%s points to structs of %d bytes, but %s has %d; declare it with flow.Struct, or use clmem.Cast",
			t.Name, t.Size, e.Type, e.Size)
	case !t.Known():
		return nil
	case t.builtIn != "" && !t.accepts(e):
		return fmt.Errorf("%s needs elements made of %s, of %d bytes, not %s, of %d; to pass the bytes as they are, use clmem.Cast",
			t.title(), t.Component, scalarSizes[t.Component], e.Type, e.Size)
	case !t.accepts(e):
		return fmt.Errorf("%s needs elements made of %s, not %s", t.Name, t.Component, e.Type)
	case t.lacksFourthLane(e):
		return fmt.Errorf("%s steps by four components, but %s has three; use [4]%s, or vload3", t.title(), e.Type, t.Component)
	}
	return nil
}

// CheckScratch is CheckPointee for local memory. No value passes between Go and that memory, so for
// a typedef or a struct it is enough that the elements are not too small.
func (t Type) CheckScratch(e *Element) error {
	if t.Struct && e.Size >= t.Size || t.builtIn != "" && (e.Size >= t.Size || e.Size == scalarSizes[t.Component]) {
		return nil
	}
	return t.CheckPointee(e)
}

func (t Type) checkValue(e *Element, padding int) error {
	switch {
	case t.Size == 0, e.Size+padding == t.Size && (!t.Known() || t.accepts(e)):
		return nil
	case t.builtIn != "":
		return fmt.Errorf("%s needs %s, of %d bytes, not %s, of %d", t.title(), t.goName(), t.Size, e.Type, e.Size)
	case t.Known():
		return fmt.Errorf("%s needs %s, not %s", t.Name, t.goName(), e.Type)
	}
	return fmt.Errorf("%s has %d bytes, but %s has %d; declare it with flow.Struct, or pad the Go type to the same layout",
		t.Name, t.Size, e.Type, e.Size)
}

// accepts reports whether the numbers in e serve as this Known type's. A typedef may be chosen at
// build time, so it also takes what programs pass on purpose to stay clear of that choice.
func (t Type) accepts(e *Element) bool {
	if t.builtIn == "" {
		return e.Component == t.Component
	}
	alike := func(kind reflect.Kind) bool {
		return isInteger(kind) == isInteger(t.Component) && scalarSizes[kind] == scalarSizes[t.Component]
	}
	switch {
	case !slices.ContainsFunc(e.components, func(kind reflect.Kind) bool { return !alike(kind) }):
		return true
	case e.Component == reflect.Invalid: // such as three coordinates and an ID in a float4
		return e.Size == t.Size && slices.ContainsFunc(e.components, alike)
	}
	return e.Component == reflect.Uint8 || e.Component == reflect.Int8 || t.takesBitsOf(e.Component)
}

// takesBitsOf reports whether this is a typedef of integers, and kind is an integer of its whole size.
func (t Type) takesBitsOf(kind reflect.Kind) bool {
	return t.builtIn != "" && isInteger(t.Component) && isInteger(kind) && scalarSizes[kind] == t.Size
}

// lacksFourthLane reports whether e is three components for a type that stores its three in the room of four.
func (t Type) lacksFourthLane(e *Element) bool {
	if !t.Known() || t.Lanes != 3 || e.Size != t.Size/4*3 {
		return false
	}
	return e.Component != reflect.Invalid && scalarSizes[e.Component] == scalarSizes[t.Component]
}

func isInteger(kind reflect.Kind) bool { return reflect.Int8 <= kind && kind <= reflect.Uint64 }

func holdsStruct(t reflect.Type) bool {
	for t.Kind() == reflect.Array {
		t = t.Elem()
	}
	return t.Kind() == reflect.Struct
}

// madeOfStructs reports whether t has the size, or is nothing but structs and arrays of them that have.
func madeOfStructs(t reflect.Type, size int) bool {
	switch {
	case !holdsStruct(t):
		return false
	case int(t.Size()) == size:
		return true
	case t.Kind() == reflect.Array:
		return madeOfStructs(t.Elem(), size)
	}
	for field := range t.Fields() {
		if field.Type.Size() != 0 && !madeOfStructs(field.Type, size) {
			return false
		}
	}
	return int(t.Size())%size == 0
}
