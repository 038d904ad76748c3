package layout

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
)

// bytesOf lists the offset of each byte of a shape, in order.
func bytesOf(s Shape) []int {
	var offsets []int
	for z := range s.Slices {
		for y := range s.Rows {
			for x := range s.Width {
				offsets = append(offsets, s.Offset+z*s.SlicePitch+y*s.RowPitch+x)
			}
		}
	}
	return offsets
}

// rectCase is a box in an array of dims, and the same box in a host slice.
type rectCase struct {
	dims, origin, size           [3]int
	length, rowPitch, slicePitch int
	elementSize                  int
}

// exact returns the sum of the products of pairs, which cannot overflow.
func exact(pairs ...[2]int) *big.Int {
	sum := new(big.Int)
	for _, p := range pairs {
		sum.Add(sum, new(big.Int).Mul(big.NewInt(int64(p[0])), big.NewInt(int64(p[1]))))
	}
	return sum
}

func atMost(n *big.Int, limit int) bool { return n.Cmp(big.NewInt(int64(limit))) <= 0 }

func (c rectCase) negative() bool { return min(slices.Min(c.origin[:]), slices.Min(c.size[:])) < 0 }

// walk visits every element of the box, and lists its bytes.
func (c rectCase) walk(rowPitch, slicePitch int) []int {
	var offsets []int
	for i := range c.size[0] * c.size[1] * c.size[2] {
		x, y, z := i%c.size[0], i/c.size[0]%c.size[1], i/c.size[0]/c.size[1]
		element := c.origin[0] + x + (c.origin[1]+y)*rowPitch + (c.origin[2]+z)*slicePitch
		for b := range c.elementSize {
			offsets = append(offsets, element*c.elementSize+b)
		}
	}
	return offsets
}

func (c rectCase) deviceModel() (offsets []int, ok bool) {
	ok = !c.negative()
	for axis, side := range c.dims {
		ok = ok && atMost(exact([2]int{c.origin[axis], 1}, [2]int{c.size[axis], 1}), side)
	}
	if !ok {
		return nil, false
	}
	return c.walk(c.dims[0], c.dims[0]*c.dims[1]), true
}

// hostModel follows the specification of clEnqueueReadBufferRect, and also wants pitches that fit in an int as bytes.
func (c rectCase) hostModel() (offsets []int, ok bool) {
	if c.negative() || c.rowPitch < 0 || c.slicePitch < 0 {
		return nil, false
	}
	if slices.Contains(c.size[:], 0) {
		return nil, true
	}
	row, slice, maxPitch := c.rowPitch, c.slicePitch, (math.MaxInt-1)/c.elementSize
	if row == 0 {
		row = c.size[0]
	}
	if row < c.size[0] || slice > maxPitch || !atMost(exact([2]int{row, c.size[1]}), maxPitch) {
		return nil, false
	}
	if slice == 0 {
		slice = row * c.size[1]
	}
	end := exact([2]int{c.origin[0], 1}, [2]int{c.size[0], 1},
		[2]int{c.origin[1], row}, [2]int{c.size[1] - 1, row}, [2]int{c.origin[2], slice}, [2]int{c.size[2] - 1, slice})
	if slice < row*c.size[1] || slice%row != 0 || !atMost(end, c.length) {
		return nil, false
	}
	return c.walk(row, slice), true
}

// check returns how many of the two boxes were accepted with bytes in them.
func (c rectCase) check(t *testing.T) (accepted int) {
	t.Helper()
	compare := func(name string, got Shape, err error, want []int, ok bool) {
		if (err == nil) != ok || !slices.Equal(bytesOf(got), want) {
			t.Fatalf("%s of %+v is %+v with error %v; the model accepts it: %v, with bytes %v", name, c, got, err, ok, want)
		}
		if len(want) > 0 {
			accepted++
		}
	}
	device, err := Rect(c.dims, c.origin, c.size, c.elementSize)
	want, ok := c.deviceModel()
	compare("Rect", device, err, want, ok)
	host, err := HostRect(c.length, c.origin, c.size, c.rowPitch, c.slicePitch, c.elementSize)
	want, ok = c.hostModel()
	compare("HostRect", host, err, want, ok)
	checkShapes(t, device, host, 1+c.length%40)
	return accepted
}

// checkShapes compares what shapes say of themselves with their bytes.
func checkShapes(t *testing.T, a, b Shape, limit int) {
	t.Helper()
	for _, s := range []Shape{a, b} {
		want := bytesOf(s)
		var stepped, inPieces []int
		for at := s.Next(0); at < s.End(); at = s.Next(at + 1) {
			stepped = append(stepped, at)
		}
		for piece := range s.Pieces(limit) {
			if part := s.Part(piece); part.Bytes() > limit || piece.Before != len(inPieces) {
				t.Fatalf("piece %+v of %+v follows %d bytes, with a limit of %d", piece, s, len(inPieces), limit)
			}
			inPieces = append(inPieces, bytesOf(s.Part(piece))...)
		}
		if s.Bytes() != len(want) || !slices.Equal(stepped, want) || !slices.Equal(inPieces, want) {
			t.Fatalf("%+v has bytes %v, steps over %v and pieces over %v", s, want, stepped, inPieces)
		}
		if n := len(want); n > 0 && (s.End() != want[n-1]+1 || s.Contiguous() != (want[n-1]-want[0] == n-1)) {
			t.Fatalf("%+v has bytes %v, End %d and Contiguous %v", s, want, s.End(), s.Contiguous())
		}
	}

	inA := bytesOf(a)
	shared := slices.ContainsFunc(bytesOf(b), func(offset int) bool {
		_, found := slices.BinarySearch(inA, offset)
		return found
	})
	if a.Overlaps(b) != shared || b.Overlaps(a) != shared {
		t.Fatalf("%+v and %+v share a byte: %v, but Overlaps disagrees", a, b, shared)
	}
	if a.Bytes() == b.Bytes() {
		p, q := Pair(a, b)
		if p.Packed(0) != q.Packed(0) || !slices.Equal(bytesOf(p), inA) || !slices.Equal(bytesOf(q), bytesOf(b)) {
			t.Fatalf("the Pair of %+v and %+v is %+v and %+v", a, b, p, q)
		}
	}
}

func TestRandomRectanglesEqualTheModel(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	extremes := []int{-1, 0, math.MinInt, math.MaxInt, math.MaxInt - 1, 1 << 62, 1 << 61, 1 << 32, math.MaxInt / 3}
	number := func(lo, hi int) int {
		if rng.IntN(25) == 0 {
			return extremes[rng.IntN(len(extremes))]
		}
		return lo + rng.IntN(hi-lo)
	}
	const cases = 20_000
	accepted := 0
	for range cases {
		c := rectCase{length: rng.IntN(400), rowPitch: number(0, 8), elementSize: 1 + rng.IntN(3)}
		c.slicePitch = c.rowPitch*number(0, 6) + rng.IntN(8)/7
		for axis := range 3 {
			c.dims[axis], c.origin[axis], c.size[axis] = 2+rng.IntN(5), number(0, 3), number(1, 4)
		}
		accepted += c.check(t)
	}
	if accepted < cases/4 || accepted > cases*7/4 {
		t.Errorf("%d of %d boxes were accepted, so one outcome is hardly tested", accepted, 2*cases)
	}
}

func FuzzRectangles(f *testing.F) {
	f.Add(uint8(8), uint8(4), uint8(2), 1, 1, 0, 3, 2, 2, uint16(40), 4, 12, uint8(3))
	f.Add(uint8(8), uint8(4), uint8(2), 0, 0, 0, 8, 4, 2, uint16(64), 0, 0, uint8(0))
	f.Add(uint8(1), uint8(1), uint8(1), 0, 0, 1<<62, 1, 1, 1, uint16(9), 2, 4, uint8(0))
	f.Add(uint8(3), uint8(3), uint8(3), math.MaxInt, 0, 0, 1, 2, 1, uint16(9), math.MaxInt, 0, uint8(11))
	f.Fuzz(func(t *testing.T, w, h, d uint8, x, y, z, sx, sy, sz int, length uint16, rowPitch, slicePitch int, elementSize uint8) {
		rectCase{
			dims: [3]int{int(w % 16), int(h % 16), int(d % 16)}, origin: [3]int{x, y, z}, size: [3]int{sx, sy, sz},
			length: int(length % 4096), rowPitch: rowPitch, slicePitch: slicePitch, elementSize: 1 + int(elementSize%12),
		}.check(t)
	})
}

func TestVolumeRefusesWhatDoesNotFit(t *testing.T) {
	for dims, want := range map[[3]int]int{
		{3, 4, 5}: 240, {3, 0, 5}: 0, {1<<61 - 1, 1, 1}: 1<<63 - 4,
		{1 << 61, 1, 1}: -1, {1 << 32, 1 << 32, 1}: -1, {1 << 40, 1 << 40, 0}: -1, {-1, -1, 1}: -1,
	} {
		if got, err := Volume(dims, 4); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("Volume(%v) is %d with error %v, want %d", dims, got, err, want)
		}
	}
}
