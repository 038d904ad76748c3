package layout

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
)

// Element describes a Go type that may be stored on a device.
type Element struct {
	Type reflect.Type
	Size int
	// Component is the one kind of number that the type is made of, or reflect.Invalid if it mixes several.
	Component reflect.Kind

	components []reflect.Kind // all of them
}

// HasFloats reports whether any of its numbers is one.
func (e *Element) HasFloats() bool {
	return slices.Contains(e.components, reflect.Float32) || slices.Contains(e.components, reflect.Float64)
}

type checkedElement struct {
	element *Element
	err     error
}

var elements sync.Map // reflect.Type to checkedElement

// ElementOf checks that t has a fixed size and no pointers.
func ElementOf(t reflect.Type) (*Element, error) {
	cached, _ := elements.Load(t)
	checked, ok := cached.(checkedElement)
	if !ok {
		checked.element, checked.err = describe(t)
		elements.Store(t, checked)
	}
	return checked.element, checked.err
}

func describe(t reflect.Type) (*Element, error) {
	components := map[reflect.Kind]bool{}
	if err := collect(t, "it", components); err != nil {
		return nil, fmt.Errorf("type %s cannot go on a device: %w", t, err)
	}
	if t.Size() == 0 {
		return nil, fmt.Errorf("type %s cannot go on a device: it has no size", t)
	}
	e := &Element{Type: t, Size: int(t.Size()), components: slices.Sorted(maps.Keys(components))}
	if len(components) == 1 {
		e.Component = e.components[0]
	}
	return e, nil
}

var replacements = map[reflect.Kind]string{
	reflect.Int: "int32 or int64", reflect.Uint: "uint32 or uint64", reflect.Uintptr: "uint64", reflect.Bool: "uint8",
}

func collect(t reflect.Type, what string, components map[reflect.Kind]bool) error {
	switch kind := t.Kind(); {
	case scalarNames[kind] != "":
		components[kind] = true
	case kind == reflect.Complex64:
		components[reflect.Float32] = true
	case kind == reflect.Complex128:
		components[reflect.Float64] = true
	case kind == reflect.Array:
		return collect(t.Elem(), what, components)
	case kind == reflect.Struct:
		for field := range t.Fields() {
			counted := components
			if field.Name == "_" {
				counted = map[reflect.Kind]bool{} // padding
			}
			if err := collect(field.Type, "field "+field.Name, counted); err != nil {
				return err
			}
		}
	case replacements[kind] != "":
		return fmt.Errorf("%s uses %s, which has no fixed size in OpenCL; use %s", what, kind, replacements[kind])
	default:
		return fmt.Errorf("%s uses %s, which holds a pointer; use numbers, arrays and structs", what, t)
	}
	return nil
}
