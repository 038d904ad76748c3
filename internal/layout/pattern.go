package layout

import (
	"bytes"
	"unsafe"
)

// MaxPattern is the longest pattern that clEnqueueFillBuffer takes.
const MaxPattern = 128

// Bytes returns the memory of a slice whose elements hold no pointers.
func Bytes[T any](s []T) []byte {
	var element T
	return bytesAt(unsafe.Pointer(unsafe.SliceData(s)), len(s)*int(unsafe.Sizeof(element)))
}

func bytesAt(p unsafe.Pointer, size int) []byte { return unsafe.Slice((*byte)(p), size) }

// DriverPattern returns a pattern with which clEnqueueFillBuffer fills the shape
// as pattern would, or nil if there is none. The call takes only powers of two
// that divide the offset and the size; of those, the longest fills fastest.
func DriverPattern(pattern []byte, s Shape) []byte {
	if !s.Contiguous() {
		return nil
	}
	multiples := s.Offset | s.Bytes() | MaxPattern
	longest := multiples & -multiples
	for period := 1; period <= min(longest, len(pattern)); period *= 2 {
		if len(pattern)%period == 0 && bytes.Equal(pattern[period:], pattern[:len(pattern)-period]) {
			return bytes.Repeat(pattern[:period], longest/period)
		}
	}
	return nil
}
