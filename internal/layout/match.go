package layout

import (
	"fmt"
	"reflect"
)

const castAdvice = "to pass the bytes as they are, use clmem.Cast"

// CheckPointee checks that a pointer of this type may point to elements of type e.
func (t Type) CheckPointee(e *Element) error {
	switch {
	case t.Unmeasured != "" && e.Component != reflect.Uint8:
		return t.unmeasured()
	case t.composite != nil && holdsStruct(e.Type) && !madeOfStructs(e.Type, t.Size) && t.Struct && !t.IsArray:
		return fmt.Errorf("%s points to structs of %d bytes, but %s has %d; declare it with flow.Struct, or use clmem.Cast",
			t.Name, t.Size, e.Type, e.Size)
	case t.composite != nil:
		return t.checkLayout(e)
	case !t.Known():
		return nil
	case !t.accepts(e):
		return fmt.Errorf("%s needs elements made of %s, not %s; %s", t.title(), t.Component, e.Type, castAdvice)
	case t.lacksFourthLane(e):
		return fmt.Errorf("%s steps by four components, but %s has three; use [4]%s, or vload3", t.title(), e.Type, t.Component)
	case !linesUp(e.Type, t.Size):
		return fmt.Errorf("%s steps by %d bytes, which would cut across elements of %s; use %s, or clmem.Cast",
			t.title(), t.Size, e.Type, t.goName())
	}
	return nil
}

// linesUp reports whether t, and any arrays that it is an array of, are whole steps of size bytes or even parts of one.
func linesUp(t reflect.Type, size int) bool {
	own := int(t.Size())
	return (size%own == 0 || own%size == 0) && (t.Kind() != reflect.Array || linesUp(t.Elem(), size))
}

func (t Type) checkValue(e *Element, padding int) error {
	switch {
	case t.Unmeasured != "":
		return t.unmeasured()
	case t.composite != nil && e.Size == t.Size:
		return t.checkLayout(e)
	case t.Size == 0, e.Size+padding == t.Size && (!t.Known() || t.accepts(e)):
		return nil
	case t.Known():
		return fmt.Errorf("%s needs %s, not %s", t.title(), t.goName(), e.Type)
	}
	return fmt.Errorf("%s has %d bytes, but %s has %d; declare it with flow.Struct, or pad the Go type to the same layout",
		t.Name, t.Size, e.Type, e.Size)
}

func (t Type) checkLayout(e *Element) error {
	if err := t.composite.check(e); err != nil {
		return fmt.Errorf("%s does not match %s: %w; declare it with flow.Struct, or use clmem.Cast", e.Type, t.Name, err)
	}
	return nil
}

func (t Type) unmeasured() error {
	return fmt.Errorf("%s cannot be checked, as it could not be measured (%s); use a built-in type, or flow.Struct", t.Name, t.Unmeasured)
}

// accepts reports whether the numbers in e serve as this Known type's.
func (t Type) accepts(e *Element) bool {
	return cell{kind: t.Component, eitherSign: t.EitherSign}.holds(e.Component)
}

// lacksFourthLane reports whether e is three components for a type that stores its three in the room of four.
func (t Type) lacksFourthLane(e *Element) bool {
	return t.Known() && t.Lanes == 3 && e.Size == t.Size/4*3 && t.accepts(e)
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
