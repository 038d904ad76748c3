package cl

import (
	"runtime"
	"slices"
	"strings"
	"unsafe"
)

// query reads the properties of one object through a clGet...Info function.
// It keeps the first error, so that a run of reads needs one check.
type query struct {
	get    function
	object []uintptr // the arguments before the property's name
	err    error
}

func newQuery(get function, object ...uintptr) *query { return &query{get: get, object: object} }

// read fills size bytes at value and returns the property's size.
func (q *query) read(name uintptr, size int, value unsafe.Pointer) int {
	if q.err != nil {
		return 0
	}
	fr := newFrame()
	defer fr.free()
	var pin runtime.Pinner
	defer pin.Unpin()
	if value != nil {
		pin.Pin(value)
	}
	args := append(slices.Clip(q.object), name, uintptr(size), uintptr(value), uintptr(unsafe.Pointer(&fr.word)))
	q.err = fr.check(q.get, args...)
	return int(fr.word)
}

func property[T any](q *query, name uintptr) T {
	value := new(T)
	q.read(name, int(unsafe.Sizeof(*value)), unsafe.Pointer(value))
	return *value
}

func list[T any](q *query, name uintptr) []T {
	var element T
	size := q.read(name, 0, nil)
	if q.err != nil || size == 0 {
		return nil
	}
	values := make([]T, size/int(unsafe.Sizeof(element)))
	q.read(name, size, unsafe.Pointer(unsafe.SliceData(values)))
	return values
}

func (q *query) text(name uintptr) string {
	text, _, _ := strings.Cut(string(list[byte](q, name)), "\x00")
	return strings.TrimSpace(text)
}

func (q *query) count(name uintptr) int  { return int(property[uint32](q, name)) }
func (q *query) size(name uintptr) int   { return int(property[uintptr](q, name)) }
func (q *query) long(name uintptr) int64 { return int64(property[uint64](q, name)) }
func (q *query) flag(name uintptr) bool  { return q.count(name) != 0 }

// word reads a property of up to eight bytes without allocating.
func word(get function, object Handle, name, size uintptr) (uint64, error) {
	fr := newFrame()
	defer fr.free()
	err := fr.check(get, uintptr(object), name, size, uintptr(unsafe.Pointer(&fr.word)), 0)
	return fr.word, err
}

// handles calls, first for the count and then for the values, a function whose
// last parameters are (capacity, array, count). The code none means an empty list.
func handles[T any](f function, none int32, args ...uintptr) ([]T, error) {
	fr := newFrame()
	defer fr.free()
	args = slices.Clip(args)
	err := fr.check(f, append(args, 0, 0, uintptr(unsafe.Pointer(&fr.word)))...)
	if err != nil && Code(err) != none {
		return nil, err
	}
	if err != nil || fr.word == 0 {
		return nil, nil
	}
	values := make([]T, fr.word)
	var pin runtime.Pinner
	defer pin.Unpin()
	pin.Pin(&values[0])
	if err := fr.check(f, append(args, uintptr(len(values)), uintptr(unsafe.Pointer(&values[0])), 0)...); err != nil {
		return nil, err
	}
	return values, nil
}
