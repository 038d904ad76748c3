// Package layout checks element types, rectangles and kernel arguments, so that
// what the specification forbids is refused in the same words on every driver.
// It is pure Go. Its errors describe the caller's mistake and wrap nothing.
package layout

import "iter"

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

// Runs yields the start and end of each stretch of consecutive bytes, in rising order.
func (s Shape) Runs() iter.Seq2[int, int] {
	return func(yield func(lo, hi int) bool) {
		s := s.merged()
		for i := range s.Rows * s.Slices {
			if lo := s.row(i); s.Width == 0 || !yield(lo, lo+s.Width) {
				return
			}
		}
	}
}

func (s Shape) merged() Shape {
	if s.Contiguous() {
		return Linear(s.Offset, s.Bytes())
	}
	return s
}

// row returns the offset of a row, counting through all slices.
func (s Shape) row(i int) int { return s.Offset + i/s.Rows*s.SlicePitch + i%s.Rows*s.RowPitch }

// Overlaps reports whether the shapes share a byte. Interleaved rectangles do not.
func (s Shape) Overlaps(other Shape) bool {
	if s.Bytes() == 0 || other.Bytes() == 0 || s.End() <= other.Offset || other.End() <= s.Offset {
		return false
	}
	a, b := s.merged(), other.merged()
	for i, j := 0, 0; i < a.Rows*a.Slices && j < b.Rows*b.Slices; {
		switch rowA, rowB := a.row(i), b.row(j); {
		case rowA+a.Width <= rowB:
			i++
		case rowB+b.Width <= rowA:
			j++
		default:
			return true
		}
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
