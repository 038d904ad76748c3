package layout

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
)

var scalarNames = map[reflect.Kind]string{
	reflect.Int8: "char", reflect.Uint8: "uchar", reflect.Int16: "short", reflect.Uint16: "ushort",
	reflect.Int32: "int", reflect.Uint32: "uint", reflect.Int64: "long", reflect.Uint64: "ulong",
	reflect.Float32: "float", reflect.Float64: "double",
}

// ScalarName returns the OpenCL C name of a kind of number, or "" if it has none.
func ScalarName(kind reflect.Kind) string { return scalarNames[kind] }

var scalarSizes = [...]int{
	reflect.Int8: 1, reflect.Uint8: 1, reflect.Int16: 2, reflect.Uint16: 2, reflect.Int32: 4, reflect.Uint32: 4,
	reflect.Int64: 8, reflect.Uint64: 8, reflect.Float32: 4, reflect.Float64: 8,
}

// Type is an OpenCL C type, or what a pointer points to.
type Type struct {
	Name       string       // as the driver reports it, with any star
	Component  reflect.Kind // reflect.Invalid unless it is built in, or a typedef of such a type
	Lanes      int          // 1 for a scalar
	Size       int          // 0 if unknown
	Align      int          // that a pointer to it needs; 0 if unknown
	Struct     bool         // or a union, or an array of either
	IsArray    bool
	EitherSign bool   // it is an enum or a bool
	AsFloat    bool   // the kernel uses the value as a float, which must hold it
	Unsent     int    // bytes of padding at the end of a value, which the driver refuses
	Unmeasured string // why nothing is known of a typedef or a struct

	composite *composite
	builtIn   string // what a typedef stands for
	half      bool
}

// ParseType reads a type name that the driver reported.
func ParseType(name string) Type {
	t := Type{Name: name}
	vector := strings.TrimPrefix(strings.TrimRight(name, "* "), "atomic_")
	if vector == "bool" || vector == "_Bool" {
		vector = "uchar"
		t.EitherSign = true
	}
	scalar := strings.TrimRight(vector, "0123456789")
	switch lanes := vector[len(scalar):]; lanes {
	case "":
		t.Lanes = 1
	case "2", "3", "4", "8", "16":
		t.Lanes, _ = strconv.Atoi(lanes)
	default:
		return t
	}
	t.half = scalar == "half"
	if t.half {
		scalar = "ushort" // Go has only the bits
	}
	for kind, known := range scalarNames {
		if known == scalar {
			t.Component, t.Size = kind, scalarSizes[kind]*t.storedLanes()
			t.Align = t.Size
		}
	}
	return t
}

// Typedef returns the type that name stands for.
func Typedef(name, builtIn string) Type {
	t := ParseType(builtIn)
	t.Name, t.builtIn = name, builtIn
	return t
}

// Known reports whether the type is built in, or a typedef of such a type.
func (t Type) Known() bool { return t.Component != reflect.Invalid }

func (t Type) storedLanes() int {
	if t.Lanes == 3 {
		return 4
	}
	return t.Lanes
}

// AppendValue appends to dst the bytes that pass v as a parameter of this type.
func (t Type) AppendValue(dst []byte, v reflect.Value) ([]byte, error) {
	if t.AsFloat && !FitsFloat(v.Float()) {
		return dst, fmt.Errorf("a float cannot hold %v; cast what it meets with (double)", v)
	}
	if t.Known() && t.Lanes == 1 && !t.half && (v.CanInt() || v.CanUint() || v.CanFloat()) {
		bits, ok := t.convert(v)
		if !ok {
			return dst, fmt.Errorf("%s cannot hold %v", t.title(), v)
		}
		return binary.LittleEndian.AppendUint64(dst, bits)[:len(dst)+t.Size], nil
	}
	e, err := ElementOf(v.Type())
	if err != nil {
		return dst, err
	}
	padding := 0
	if t.lacksFourthLane(e) {
		padding = t.Size / 4
	}
	if err := t.checkValue(e, padding); err != nil {
		return dst, err
	}
	if !v.CanAddr() {
		addressable := reflect.New(v.Type()).Elem()
		addressable.Set(v)
		v = addressable
	}
	dst = append(dst, bytesAt(v.Addr().UnsafePointer(), e.Size-t.Unsent)...)
	return append(dst, make([]byte, padding)...), nil
}

// FitsFloat reports whether a float32 can hold f, with no loss but rounding.
func FitsFloat(f float64) bool {
	rounded := float64(float32(f))
	return math.IsInf(rounded, 0) == math.IsInf(f, 0) && (rounded == 0) == (f == 0)
}

// title names the type in messages.
func (t Type) title() string {
	if t.builtIn == "" {
		return t.Name
	}
	return fmt.Sprintf("%s (%s)", t.Name, t.builtIn)
}

func (t Type) goName() string {
	if t.Lanes == 1 {
		return t.Component.String()
	}
	return fmt.Sprintf("[%d]%s", t.storedLanes(), t.Component)
}

// convert returns the bits of a number as this scalar type. Floats may round, but not overflow.
func (t Type) convert(v reflect.Value) (bits uint64, ok bool) {
	var f float64
	switch {
	case v.CanInt():
		f, bits = float64(v.Int()), uint64(v.Int())
	case v.CanUint():
		f, bits = float64(v.Uint()), v.Uint()
	default:
		f = v.Float()
	}
	switch t.Component {
	case reflect.Float64:
		return math.Float64bits(f), true
	case reflect.Float32:
		return uint64(math.Float32bits(float32(f))), math.IsInf(f, 0) || !math.IsInf(float64(float32(f)), 0)
	}
	if v.CanFloat() {
		if f != math.Trunc(f) || f < -(1<<63) || f >= 1<<64 {
			return 0, false
		}
		bits = uint64(math.Abs(f))
		if f < 0 {
			bits = -bits
		}
	}
	width := 8 * t.Size
	signed := t.Component <= reflect.Int64
	if t.EitherSign {
		signed = f < 0
	}
	switch {
	case f < 0:
		return bits, signed && int64(bits)>>(width-1) == -1
	case signed:
		return bits, bits>>(width-1) == 0
	default:
		return bits, bits>>width == 0
	}
}
