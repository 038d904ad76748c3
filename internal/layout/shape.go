// Package layout checks element types, rectangles and kernel arguments, so that
// what the specification forbids is refused in the same words on every driver.
// It is pure Go. Its errors describe the caller's mistake and wrap nothing.
package layout

import (
	"iter"
	"math"
)

// Shape is a box of bytes in linear memory. Rows lie RowPitch apart, and slices
// of rows SlicePitch apart. Neither overlap.
type Shape struct {
	Offset               int
	Width, Rows, Slices  int
	RowPitch, SlicePitch int
}

// Linear returns the shape of size consecutive bytes.
func Linear(offset, size int) Shape { return Shape{offset, size, 1, 1, size, size} }

// Bytes returns the number of bytes in the shape.
func (s Shape) Bytes() int { return s.Width * s.Rows * s.Slices }

// End returns the offset just past the shape's last byte.
func (s Shape) End() int {
	if s.Bytes() == 0 {
		return s.Offset
	}
	return s.Offset + (s.Slices-1)*s.SlicePitch + (s.Rows-1)*s.RowPitch + s.Width
}

// Contiguous reports whether the shape has no gaps.
func (s Shape) Contiguous() bool { return s.End()-s.Offset == s.Bytes() }

// Shift returns the shape moved by offset.
func (s Shape) Shift(offset int) Shape {
	s.Offset += offset
	return s
}

// Packed returns a box of the same size without gaps, at offset.
func (s Shape) Packed(offset int) Shape {
	return Shape{offset, s.Width, s.Rows, s.Slices, s.Width, s.Width * s.Rows}
}

// Pair makes the two sides of a transfer boxes of one size. They must hold equally
// many bytes, and already be of one size if both have gaps.
func Pair(a, b Shape) (Shape, Shape) {
	switch {
	case a.Contiguous() && b.Contiguous():
		return Linear(a.Offset, a.Bytes()), Linear(b.Offset, b.Bytes())
	case a.Contiguous():
		return b.Packed(a.Offset), b
	case b.Contiguous():
		return a, a.Packed(b.Offset)
	default:
		return a, b
	}
}

// Repeats describes a shape that has gaps as copies of a simpler one, pitch bytes apart, from Offset up to End.
// The first copy is a row or, if the rows are not all equally far apart, a slice.
func (s Shape) Repeats() (first Shape, pitch int) {
	row := Linear(s.Offset, s.Width)
	switch {
	case s.Rows == 1:
		return row, s.SlicePitch
	case s.Slices == 1 || s.SlicePitch == s.Rows*s.RowPitch:
		return row, s.RowPitch
	}
	s.Slices = 1
	return s, s.SlicePitch
}

// Next returns the offset of the shape's first byte that is not below at, or math.MaxInt if there is none.
func (s Shape) Next(at int) int {
	at = max(at, s.Offset)
	switch {
	case at >= s.End():
		return math.MaxInt
	case s.Contiguous():
		return at
	}
	first, pitch := s.Repeats()
	current := first.Shift((at - s.Offset) / pitch * pitch)
	return min(current.Next(at), current.Offset+pitch)
}

// Cycle returns after how many steps of one pitch a pattern that repeats with the other is back in phase.
func Cycle(pitch, other int) int {
	divisor := pitch
	for rest := other; rest != 0; {
		divisor, rest = rest, divisor%rest
	}
	return other / divisor
}

// Overlaps reports whether the shapes share a byte. Interleaved rectangles do not.
// It looks at one Cycle of rows at most, which is a single row if the pitches are equal.
func (s Shape) Overlaps(other Shape) bool {
	lo, hi := max(s.Offset, other.Offset), min(s.End(), other.End())
	switch {
	case lo >= hi:
		return false
	case s.Contiguous():
		return other.Next(lo) < hi
	case other.Contiguous():
		return s.Next(lo) < hi
	}
	row, pitch := s.Repeats()
	_, otherPitch := other.Repeats()
	if pitch < otherPitch {
		return other.Overlaps(s)
	}
	row = row.Shift((lo - s.Offset) / pitch * pitch)
	// One more than the cycle, as the first may start before the other shape does.
	for left := Cycle(pitch, otherPitch); left >= 0 && row.Offset < hi; left-- {
		if row.Overlaps(other) {
			return true
		}
		row = row.Shift(pitch)
	}
	return false
}

// Piece is a box within a shape.
type Piece struct {
	Origin, Size [3]int // bytes, rows and slices
	Before       int    // bytes of the shape in earlier pieces
}

// Pieces cuts the shape into boxes of at most limit bytes, in order.
func (s Shape) Pieces(limit int) iter.Seq[Piece] {
	return func(yield func(Piece) bool) {
		if s.Bytes() == 0 {
			return
		}
		step := [3]int{min(limit, s.Width), max(limit/s.Width, 1), max(limit/(s.Width*s.Rows), 1)}
		before := 0
		for z := 0; z < s.Slices; z += step[2] {
			for y := 0; y < s.Rows; y += step[1] {
				for x := 0; x < s.Width; x += step[0] {
					size := [3]int{min(step[0], s.Width-x), min(step[1], s.Rows-y), min(step[2], s.Slices-z)}
					if !yield(Piece{[3]int{x, y, z}, size, before}) {
						return
					}
					before += size[0] * size[1] * size[2]
				}
			}
		}
	}
}

// Part returns where a piece of a box of the same size lies in s.
func (s Shape) Part(p Piece) Shape {
	s.Offset += p.Origin[0] + p.Origin[1]*s.RowPitch + p.Origin[2]*s.SlicePitch
	s.Width, s.Rows, s.Slices = p.Size[0], p.Size[1], p.Size[2]
	return s
}
