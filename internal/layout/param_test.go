package layout

import (
	"fmt"
	"math"
	"math/big"
	"reflect"
	"testing"
)

func TestTypeNamesGiveComponentsAndSizes(t *testing.T) {
	for name, want := range map[string]string{
		"char": "int8 1", "uint*": "uint32 4", "float3": "float32 16", "ulong16*": "uint64 128", "half4 *": "uint16 8",
		"real*": "invalid 0", "struct S*": "invalid 0", "float5": "invalid 0", "int32": "invalid 0", "vec2": "invalid 0", "": "invalid 0",
	} {
		if parsed := ParseType(name); fmt.Sprint(parsed.Component, parsed.Size) != want {
			t.Errorf("%q is %+v, want %s", name, parsed, want)
		}
	}
}

func TestPointersTakeElementsOfTheirComponent(t *testing.T) {
	for _, c := range []struct {
		name    string
		element any
		problem string
	}{
		{"float4*", float32(0), ""}, {"float*", [4]float32{}, ""}, {"float2*", complex64(0), ""}, {"float3*", [4]float32{}, ""},
		{"half*", uint16(0), ""}, {"real*", int8(0), ""},
		{"char*", uint8(0), "needs elements made of int8, not uint8"},
		{"float*", float64(0), "needs elements made of float32"},
		{"float3*", [3]float32{}, "use [4]float32"},
	} {
		e, err := ElementOf(reflect.TypeOf(c.element))
		if err == nil {
			err = ParseType(c.name).CheckPointee(e)
		}
		if !says(err, c.problem) {
			t.Errorf("%s to %T gives error %v, want %q", c.name, c.element, err, c.problem)
		}
	}
}

// Every power of two and its neighbours is given to every integer type, as each kind of Go number that holds it.
func TestIntegerParametersTakeExactlyTheirRange(t *testing.T) {
	for kind, name := range scalarNames {
		if kind == reflect.Float32 || kind == reflect.Float64 {
			continue
		}
		param := ParseType(name)
		modulus := new(big.Int).Lsh(big.NewInt(1), uint(8*param.Size))
		lowest := new(big.Int)
		if name[0] != 'u' {
			lowest.Neg(new(big.Int).Rsh(modulus, 1))
		}
		for i := range 65 * 6 {
			n := new(big.Int).Lsh(big.NewInt(int64(1-i%2*2)), uint(i/6))
			n.Add(n, big.NewInt(int64(i%3-1)))
			var values []any
			if n.IsInt64() {
				values = append(values, n.Int64())
			}
			if n.IsUint64() {
				values = append(values, n.Uint64())
			}
			if f, accuracy := n.Float64(); accuracy == big.Exact {
				values = append(values, f)
			}
			fits := n.Cmp(lowest) >= 0 && new(big.Int).Sub(n, lowest).Cmp(modulus) < 0
			for _, value := range values {
				got, err := param.AppendValue(nil, reflect.ValueOf(value))
				var bits uint64
				for j, b := range got {
					bits |= uint64(b) << (8 * j)
				}
				if (err == nil) != fits || fits && (len(got) != param.Size || bits != new(big.Int).Mod(n, modulus).Uint64()) {
					t.Fatalf("%s of %T %v is %x with error %v", name, value, value, got, err)
				}
			}
		}
	}
}

func TestValuesBecomeTheirParametersBytes(t *testing.T) {
	for _, c := range []struct {
		param        Type
		value        any
		hex, problem string
	}{
		{ParseType("float"), 1, "0000803f", ""},
		{ParseType("float"), 0.1, "cdcccc3d", ""},
		{ParseType("float"), math.Inf(-1), "000080ff", ""},
		{ParseType("double"), uint8(2), "0000000000000040", ""},
		{ParseType("half"), uint16(0x3c00), "003c", ""},
		{ParseType("float2"), complex64(1i), "000000000000803f", ""},
		{ParseType("uchar3"), [3]uint8{1, 2, 3}, "01020300", ""},
		{ParseType("uchar3"), [4]uint8{1, 2, 3, 4}, "01020304", ""},
		{Type{Name: "pair", Size: 4}, struct{ A, B int16 }{1, 2}, "01000200", ""},
		{ParseType("float"), 1e39, "", "cannot hold"},
		{ParseType("int"), 1.5, "", "cannot hold 1.5"},
		{ParseType("int"), math.NaN(), "", "cannot hold NaN"},
		{ParseType("int"), true, "", "use uint8"},
		{ParseType("half"), float32(1), "", "needs uint16"},
		{ParseType("float4"), float32(1), "", "needs [4]float32"},
		{ParseType("int2"), [2]uint32{}, "", "needs [2]int32"},
		{Type{Name: "real", Size: 4}, 1.0, "", "real has 4 bytes, but float64 has 8"},
	} {
		got, err := c.param.AppendValue([]byte{0xee}, reflect.ValueOf(c.value))
		if !says(err, c.problem) || fmt.Sprintf("%x", got) != "ee"+c.hex {
			t.Errorf("%s of %v is %x with error %v, want ee%s and %q", c.param.Name, c.value, got, err, c.hex, c.problem)
		}
	}
}
