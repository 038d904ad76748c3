package checkpoint

import (
	"bytes"
	"encoding"
	"encoding/gob"
	"fmt"
	"reflect"
	"strings"
)

// Marshal returns a value as encoding/gob has it.
func Marshal[T any](value *T) ([]byte, error) {
	var data bytes.Buffer
	if reflect.TypeFor[T]().Size() == 0 { // which gob refuses
		return nil, nil
	}
	err := gob.NewEncoder(&data).Encode(value)
	return data.Bytes(), err
}

// Unmarshal undoes Marshal.
func Unmarshal[T any](data []byte) (value T, _ error) {
	if reflect.TypeFor[T]().Size() == 0 {
		return value, nil
	}
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&value); err != nil {
		return value, fmt.Errorf("%w, or holds another type than %T: %w", ErrDamaged, value, err)
	}
	return value, nil
}

// Snapshot returns the function that makes a section's only field of a value, which nothing may change.
func Snapshot[T any](value T) func() ([][]byte, error) {
	return func() ([][]byte, error) {
		data, err := Marshal(&value)
		return [][]byte{data}, err
	}
}

// Restore undoes Snapshot.
func Restore[T any](data [][]byte) (value T, _ error) {
	if len(data) != 1 {
		return value, fmt.Errorf("%w: a section has %d fields in place of one", ErrDamaged, len(data))
	}
	return Unmarshal[T](data[0])
}

// CheckType refuses a type of which gob would leave out a part in silence.
func CheckType(t reflect.Type) error { return checkType(t, map[reflect.Type]bool{}) }

func checkType(t reflect.Type, seen map[reflect.Type]bool) error {
	pointer := reflect.PointerTo(t)
	if seen[t] || pointer.Implements(reflect.TypeFor[encoding.BinaryMarshaler]()) || pointer.Implements(reflect.TypeFor[gob.GobEncoder]()) {
		return nil
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Chan, reflect.Func, reflect.Interface, reflect.UnsafePointer:
		return fmt.Errorf("%s cannot be saved; keep only data, or give the type MarshalBinary and UnmarshalBinary", t)
	case reflect.Pointer: // it comes back as nil if it points to a zero, and no longer shares what it points to
		return fmt.Errorf("%s cannot be saved as it is; keep the value itself, or give the type MarshalBinary and UnmarshalBinary", t)
	case reflect.Map:
		if err := checkType(t.Key(), seen); err != nil {
			return err
		}
		return checkType(t.Elem(), seen)
	case reflect.Array, reflect.Slice:
		return checkType(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if !field.IsExported() && field.Name != "_" {
				return fmt.Errorf("the field %s of %s would not be saved; export it, or give the type MarshalBinary and UnmarshalBinary",
					field.Name, t)
			}
			if err := checkType(field.Type, seen); err != nil {
				return err
			}
		}
	}
	return nil
}

// Shape describes a type by the names and kinds of its parts, so that a declaration outlasts a change of its own name.
func Shape(t reflect.Type) string {
	switch {
	case t.Kind() == reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), Shape(t.Elem()))
	case t.Kind() != reflect.Struct:
		return t.Kind().String()
	case t.PkgPath() == "time":
		return t.String()
	}
	var fields strings.Builder
	for field := range t.Fields() {
		fmt.Fprintf(&fields, "%s %s; ", field.Name, Shape(field.Type))
	}
	return "{" + fields.String() + "}"
}
