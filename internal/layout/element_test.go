package layout

import (
	"reflect"
	"strings"
	"testing"
	"unsafe"
)

// says reports whether err has the words, or is nil if there are none.
func says(err error, words string) bool {
	if err == nil {
		return words == ""
	}
	return words != "" && strings.Contains(err.Error(), words)
}

func TestElementsHaveASizeAndPerhapsOneComponent(t *testing.T) {
	type celsius float32
	type padded struct {
		A float32
		_ [12]byte
		B [4]celsius
	}
	type mixed struct {
		A uint8
		B float64
	}
	for _, c := range []struct {
		value     any
		size      int
		component reflect.Kind
	}{
		{int8(0), 1, reflect.Int8}, {celsius(0), 4, reflect.Float32}, {complex64(0), 8, reflect.Float32},
		{complex128(0), 16, reflect.Float64}, {[2][3]uint16{}, 12, reflect.Uint16},
		{padded{}, 32, reflect.Float32}, {mixed{}, 16, reflect.Invalid},
	} {
		if e, err := ElementOf(reflect.TypeOf(c.value)); err != nil || e.Size != c.size || e.Component != c.component {
			t.Errorf("%T is %+v with error %v, want %d bytes of %v", c.value, e, err, c.size, c.component)
		}
	}
}

func TestElementsWithPointersOrNoFixedSizeAreRefused(t *testing.T) {
	for want, values := range map[string][]any{
		"holds a pointer": {
			new(int32), "", []int32{}, map[int32]int32{}, make(chan int32), func() {}, unsafe.Pointer(nil),
			[1]error{}, struct{ _ *int32 }{}, struct{ A [2]struct{ B string } }{},
		},
		"use int32 or int64":   {0, [3]int{}},
		"use uint32 or uint64": {uint(0)},
		"use uint64":           {uintptr(0)},
		"field On uses bool":   {struct{ On bool }{}},
		"it has no size":       {struct{}{}, [0]int32{}},
	} {
		for _, value := range values {
			if _, err := ElementOf(reflect.TypeOf(value)); !says(err, want) {
				t.Errorf("%T gives error %v, want %q", value, err, want)
			}
		}
	}
}
