package layout

import (
	"fmt"
	"math"
	"math/bits"
)

// Volume returns the size in bytes of a box of elements.
func Volume(dims [3]int, elementSize int) (int, error) {
	if min(dims[0], dims[1], dims[2]) < 0 {
		return 0, fmt.Errorf("size %s is negative", FormatDims(dims))
	}
	// Sides of zero count as one, so that the pitches of an empty box cannot overflow either.
	total := elementSize
	for _, side := range dims {
		total = mulAdd(total, max(side, 1), 0)
	}
	if total == saturated {
		return 0, fmt.Errorf("the size of %s elements of %d bytes overflows", FormatDims(dims), elementSize)
	}
	return dims[0] * dims[1] * dims[2] * elementSize, nil
}

// FormatDims writes a size as "640", "640x480" or "64x64x64".
func FormatDims(dims [3]int) string {
	switch {
	case dims[2] != 1:
		return fmt.Sprintf("%dx%dx%d", dims[0], dims[1], dims[2])
	case dims[1] != 1:
		return fmt.Sprintf("%dx%d", dims[0], dims[1])
	default:
		return fmt.Sprint(dims[0])
	}
}

// Rect returns the bytes of a box within a packed array, whose dims have passed Volume.
func Rect(dims, origin, size [3]int, elementSize int) (Shape, error) {
	for axis, name := range "xyz" {
		if origin[axis] < 0 || size[axis] < 0 || size[axis] > dims[axis]-origin[axis] {
			return Shape{}, fmt.Errorf("the rectangle at %v of size %v leaves the bounds %v in %c", origin, size, dims, name)
		}
	}
	if min(size[0], size[1], size[2]) == 0 {
		return Linear(0, 0), nil
	}
	return box(origin, size, dims[0], dims[0]*dims[1], elementSize), nil
}

// HostRect returns the bytes of a box within a slice of length elements. Pitches
// are in elements, and zero means that rows or slices of the box's size are packed.
func HostRect(length int, origin, size [3]int, rowPitch, slicePitch, elementSize int) (Shape, error) {
	if min(origin[0], origin[1], origin[2], size[0], size[1], size[2], rowPitch, slicePitch) < 0 {
		return Shape{}, fmt.Errorf("host origin %v, size %v, row pitch %d and slice pitch %d must not be negative",
			origin, size, rowPitch, slicePitch)
	}
	if min(size[0], size[1], size[2]) == 0 {
		return Linear(0, 0), nil
	}
	if rowPitch == 0 {
		rowPitch = size[0]
	}
	packedSlice := mulAdd(size[1], rowPitch, 0)
	if slicePitch == 0 {
		slicePitch = packedSlice
	}
	end := size[0]
	for _, term := range [...][2]int{
		{origin[0], 1}, {origin[1], rowPitch}, {size[1] - 1, rowPitch}, {origin[2], slicePitch}, {size[2] - 1, slicePitch},
	} {
		end = mulAdd(term[0], term[1], end)
	}
	switch {
	case rowPitch < size[0]:
		return Shape{}, fmt.Errorf("host row pitch %d is less than the width %d", rowPitch, size[0])
	case end == saturated || mulAdd(max(slicePitch, packedSlice), elementSize, 0) == saturated:
		return Shape{}, fmt.Errorf("the host rectangle at %v of size %v overflows", origin, size)
	case slicePitch < packedSlice || slicePitch%rowPitch != 0:
		return Shape{}, fmt.Errorf("host slice pitch %d must be a multiple of the row pitch %d, and at least %d",
			slicePitch, rowPitch, packedSlice)
	case end > length:
		return Shape{}, fmt.Errorf("the host rectangle at %v of size %v needs %d elements, but the slice has %d",
			origin, size, end, length)
	}
	return box(origin, size, rowPitch, slicePitch, elementSize), nil
}

func box(origin, size [3]int, rowPitch, slicePitch, elementSize int) Shape {
	return Shape{
		Offset: (origin[0] + origin[1]*rowPitch + origin[2]*slicePitch) * elementSize,
		Width:  size[0] * elementSize, Rows: size[1], Slices: size[2],
		RowPitch: rowPitch * elementSize, SlicePitch: slicePitch * elementSize,
	}
}

const saturated = math.MaxInt

// mulAdd returns a*b + c, none being negative, or saturated if that does not fit.
func mulAdd(a, b, c int) int {
	high, low := bits.Mul64(uint64(a), uint64(b))
	if high != 0 || low > uint64(saturated-c) {
		return saturated
	}
	return int(low) + c
}
