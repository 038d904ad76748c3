package clc

import (
	"reflect"
	"strings"
	"testing"
)

type point struct{ X, Y float32 }

func TestNamesAndDeclarations(t *testing.T) {
	type path struct {
		Points [3]point
		Last   point
	}
	type awkward struct {
		int, int_ uint8 //nolint:revive // the name that int would get
		_         [2]byte
		Z         complex64
		_         [0]int64
		Größe     int16
	}
	_ = awkward{int: 0, int_: 0} // which only reflection reads
	for _, c := range []struct {
		goType       reflect.Type
		name, source string
	}{
		{reflect.TypeFor[uint16](), "ushort", ""},
		{reflect.TypeFor[complex64](), "float2", ""},
		{reflect.TypeFor[[16]int8](), "char16", ""},
		{reflect.TypeFor[[3]float32](), "clflow_array", "typedef float clflow_array[3];\n"},
		{reflect.TypeFor[path](), "struct clflow_path", "struct clflow_point { float X; float Y; };\n" +
			"struct clflow_path { struct clflow_point Points[3]; struct clflow_point Last; };\n"},
		{reflect.TypeFor[awkward](), "struct clflow_awkward", "struct clflow_awkward { uchar int__; uchar int_; uchar padding_at_2[2]; " +
			"float2 Z __attribute__((packed, aligned(4))); uchar padding_at_12[4]; short Größe; uchar padding_at_18[6]; };\n"},
	} {
		var types Types
		for range 2 {
			if name, err := types.Name(c.goType); err != nil || name != c.name || types.Source() != c.source {
				t.Errorf("%s is %q (%v), declared by\n%swant %q, declared by\n%s", c.goType, name, err, types.Source(), c.name, c.source)
			}
		}
	}
}

func TestTypesOfOneNameStayApart(t *testing.T) {
	var types Types
	outer, _ := types.Name(reflect.TypeFor[point]())
	type point struct{ X, Y float32 }
	if inner, _ := types.Name(reflect.TypeFor[point]()); inner == outer {
		t.Errorf("both are %s", inner)
	}
}

func TestTypedefRefusesWhatCannotBeDeclared(t *testing.T) {
	var types Types
	for range 2 {
		if err := types.Typedef("p", reflect.TypeFor[point]()); err != nil || strings.Count(types.Source(), "typedef") != 1 {
			t.Fatalf("got %v and %s", err, types.Source())
		}
	}
	problems := map[string]string{"a b": "identifier", "float4": "reserved", "M_PI": "reserved", "p": "names both", "q": "pointer"}
	for name, want := range problems {
		if err := types.Typedef(name, reflect.TypeFor[string]()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

func TestPaddingHoldsNoDoubles(t *testing.T) {
	if HasDoubles(reflect.TypeFor[struct{ _ float64 }]()) || !HasDoubles(reflect.TypeFor[[2]struct{ Z complex128 }]()) {
		t.Error("only named fields must count")
	}
}
