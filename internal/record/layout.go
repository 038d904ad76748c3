// Package record lays out Go values that hold strings, booleans and times for a device: as rows of a fixed size,
// and text into which their strings point. It calls no driver.
package record

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// String is a string in a row: Len bytes from offset At of the text whose ID is Text.
// Unless it is empty, at least Slack bytes of that text follow it.
type String struct{ At, Len, Text uint32 }

// Bool is a bool in a row: 0 or 1.
type Bool uint8

// Time is a time.Time in a row: nanoseconds since 1970, or ZeroTime.
type Time int64

const (
	// Slack lets kernels read a string in whole words.
	Slack = 16
	// MaxText is the most bytes that a text may have.
	MaxText = math.MaxInt32
	// ZeroTime stands for the zero time.Time, which nanoseconds since 1970 cannot reach.
	ZeroTime Time = math.MinInt64
)

var texts atomic.Uint32

// NewText returns an ID that no other text has. Strings keep their meaning wherever a kernel copies them.
func NewText() uint32 { return texts.Add(1) }

// A Layout is how the values of one Go type become rows.
type Layout struct {
	Go, Row reflect.Type
	leaves  []leaf
	strings bool
}

// A leaf is a part of a value that is converted as one.
type leaf struct {
	kind        reflect.Type // String, Bool or Time, or nil for bytes that are copied
	inGo, inRow uintptr
	size        uintptr
	field       string // for errors
	nullable    bool   // it is the V of a sql.Null, whose Valid is at these offsets
	validInGo   uintptr
	validInRow  uintptr
}

// The types of a row's leaves.
var (
	StringType = reflect.TypeFor[String]()
	BoolType   = reflect.TypeFor[Bool]()
	TimeType   = reflect.TypeFor[Time]()
)

var goTime = reflect.TypeFor[time.Time]()

// IsTime reports whether t is time.Time, or a type that is defined as one.
func IsTime(t reflect.Type) bool { return t.Kind() == reflect.Struct && t.ConvertibleTo(goTime) }

// IsNull reports whether t is a sql.Null, or one of its older kin, of a number, a string, a bool or a time.
// The first of its two fields is the value.
func IsNull(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || t.NumField() != 2 {
		return false
	}
	if t.Field(1).Tag == nullTag {
		return true
	}
	value := t.Field(0).Type
	isScalar := IsTime(value) || value.Kind() != reflect.Struct && value.Kind() != reflect.Array
	return t.PkgPath() == "database/sql" && strings.HasPrefix(t.Name(), "Null") && isScalar
}

// nullTag marks Valid in the row of a sql.Null, so that IsNull holds for that too.
const nullTag = `record:"null"`

// NullOf returns the row of a sql.Null, given that of its value.
func NullOf(value reflect.Type) reflect.Type {
	return reflect.StructOf([]reflect.StructField{{Name: "V", Type: value}, {Name: "Valid", Type: BoolType, Tag: nullTag}})
}

// Is reports whether t needs a Layout to go on a device.
func Is(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.String, reflect.Bool, reflect.Int, reflect.Uint:
		return true
	case reflect.Array:
		return Is(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if Is(field.Type) {
				return true
			}
		}
	}
	return IsTime(t)
}

type checkedLayout struct {
	layout *Layout
	err    error
}

var layouts sync.Map // reflect.Type to checkedLayout

// LayoutOf works for any type without pointers. One that is no record is its own row.
func LayoutOf(t reflect.Type) (*Layout, error) {
	cached, ok := layouts.Load(t)
	if !ok {
		cached, _ = layouts.LoadOrStore(t, newLayout(t))
	}
	checked, _ := cached.(checkedLayout)
	return checked.layout, checked.err
}

func newLayout(t reflect.Type) checkedLayout {
	row, err := rowOf(t, "it")
	if err != nil {
		return checkedLayout{err: fmt.Errorf("type %s cannot go on a device: %w", t, err)}
	}
	l := &Layout{Go: t, Row: row}
	l.addLeaves(t, row, leaf{})
	return checkedLayout{layout: l}
}

// HasStrings reports whether the rows need a text.
func (l *Layout) HasStrings() bool { return l.strings }

func rowOf(t reflect.Type, what string) (reflect.Type, error) {
	switch kind := t.Kind(); {
	case IsTime(t):
		return TimeType, nil
	case kind == reflect.String:
		return StringType, nil
	case kind == reflect.Bool:
		return BoolType, nil
	case kind == reflect.Int:
		return reflect.TypeFor[int64](), nil
	case kind == reflect.Uint:
		return reflect.TypeFor[uint64](), nil
	case kind == reflect.Array:
		element, err := rowOf(t.Elem(), what)
		if err != nil || !Is(t) {
			return t, err
		}
		return reflect.ArrayOf(t.Len(), element), nil
	case kind == reflect.Struct:
		return rowOfStruct(t)
	case kind == reflect.Uintptr || kind > reflect.Complex128:
		return nil, fmt.Errorf("%s is a %s, which holds a pointer; use numbers, strings, bools, times, arrays and structs, "+
			"and sql.Null for a value that may be missing", what, t)
	}
	return t, nil
}

// hasRoom reports whether a record's field is in its row.
func hasRoom(field reflect.StructField) bool { return field.Name != "_" && field.Type.Size() > 0 }

func rowOfStruct(t reflect.Type) (reflect.Type, error) {
	var fields []reflect.StructField
	for field := range t.Fields() {
		row, err := rowOf(field.Type, "field "+field.Name)
		if err != nil {
			return nil, err
		}
		if hasRoom(field) {
			fields = append(fields, reflect.StructField{Name: field.Name, PkgPath: field.PkgPath, Type: row})
		}
	}
	switch {
	case !Is(t):
		return t, nil
	case IsNull(t):
		fields[1].Tag = nullTag
	case len(fields) > 0:
		fields[0].Tag = reflect.StructTag(fmt.Sprintf("row:%q", t.Name()))
	}
	return reflect.StructOf(fields), nil
}

// Name returns the name of a struct, or of the one whose row it is.
func Name(t reflect.Type) string {
	if t.Name() != "" || t.NumField() == 0 {
		return t.Name()
	}
	return t.Field(0).Tag.Get("row")
}

// addLeaves adds those of a part of the value, which lies where the given leaf says.
func (l *Layout) addLeaves(t, row reflect.Type, at leaf) {
	switch {
	case row == StringType || row == BoolType || row == TimeType:
		at.kind = row
		l.leaves = append(l.leaves, at)
		l.strings = l.strings || row == StringType
	case !Is(t) || t.Kind() == reflect.Int || t.Kind() == reflect.Uint:
		at.size = t.Size()
		l.leaves = append(l.leaves, at)
	case t.Kind() == reflect.Array:
		for range t.Len() {
			l.addLeaves(t.Elem(), row.Elem(), at)
			at.inGo += t.Elem().Size()
			at.inRow += row.Elem().Size()
		}
	default:
		l.addFields(t, row, at)
	}
}

func (l *Layout) addFields(t, row reflect.Type, at leaf) {
	next := 0
	for field := range t.Fields() {
		if !hasRoom(field) {
			continue
		}
		inRow := row.Field(next)
		part := leaf{inGo: at.inGo + field.Offset, inRow: at.inRow + inRow.Offset, field: at.field}
		if !IsNull(t) {
			part.field = strings.TrimPrefix(at.field+"."+field.Name, ".")
		} else if next == 0 {
			part.nullable = true
			part.validInGo = at.inGo + t.Field(1).Offset
			part.validInRow = at.inRow + row.Field(1).Offset
		}
		l.addLeaves(field.Type, inRow.Type, part)
		next++
	}
}
