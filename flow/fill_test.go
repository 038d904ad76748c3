package flow_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// fills checks patterns of several lengths, at offsets that are multiples of the pattern and that are not.
func fills[T comparable](f *fixture, mode allocMode, lengths ...int) {
	rng := seeded(1)
	x := newMirror(f, mode, noise[T](rng, 6*slices.Max(lengths)+1))
	for _, length := range lengths {
		for _, lo := range []int{length, 1} {
			part, pattern := x.slice(lo, lo+length*(1+rng.IntN(4))), noise[T](rng, length)
			part.set(pattern)
			f.run(flow.Fill(part.View, pattern...))
			x.verify(f, fmt.Sprintf("%s, %d of %T in %v", mode, length, pattern[0], part.View))
		}
	}
}

func TestFillTakesAnyElementAndPatternAndLeavesTheRest(t *testing.T) {
	f := setUp(t)
	for _, mode := range allocModes {
		fills[uint8](f, mode, 1, 2, 3, 4, 8, 16, 32, 64, 128, 129, 256)
	}
	fills[int16](f, "New", 1, 5)
	fills[float32](f, "New", 1, 2, 3)
	fills[complex128](f, "New", 1, 8, 16)
	fills[[3]uint8](f, "New", 1, 4)
	fills[record12](f, "New", 1, 2, 7)
	fills[[16]uint64](f, "New", 1, 2)
	fills[[25]uint64](f, "New", 1, 3)
}

func TestFillRecognisesAPatternThatRepeats(t *testing.T) {
	f := setUp(t)
	x := newMirror(f, "From", noise[[3]uint32](seeded(2), 40))
	for i, pattern := range [][][3]uint32{{{}}, {{7, 7, 7}}, {{1, 2, 1}, {2, 1, 2}}, {{7, 7, 7}, {7, 7, 8}}} {
		for _, lo := range []int{i, i + 1} {
			part := x.slice(lo, lo+32)
			part.set(pattern)
			f.run(flow.Fill(part.View, pattern...))
			x.verify(f, fmt.Sprint(pattern, " at ", lo))
		}
	}
}

// Awkward fills are copied from a tile of 1 MiB, so these cross its edge in each way.
func TestLongAwkwardFillsKeepTheirPhase(t *testing.T) {
	f, rng := setUp(t), seeded(3)
	const wide = 100_001 // elements, a little over a tile
	x := newGridMirror[record12](f, rng, [3]int{wide + 2, 2, 1})
	y := newGridMirror[record12](f, rng, [3]int{220, 250, 3})
	for _, c := range []struct {
		m       mirror[record12]
		part    mirrorPart[record12]
		pattern int
	}{
		{x, x.slice(1, 1+2*wide), 11},
		{x, x.slice(2, 2+2*wide), wide},
		{x, x.slice(3, 3+2*wide), 2 * wide},
		{x, x.rect([3]int{1}, [3]int{wide, 2, 1}), 2},
		{y, y.rect([3]int{1, 1}, [3]int{217, 248, 3}), 3},
	} {
		pattern := noise[record12](rng, c.pattern)
		c.part.set(pattern)
		f.run(flow.Fill(c.part.View, pattern...))
		c.m.verify(f, fmt.Sprint(c.pattern, " in ", c.part.View))
	}
}

func TestAwkwardFillMayBeReplayed(t *testing.T) {
	onBothKinds(t, func(f *fixture) {
		x := newMirror(f, "New", make([]record12, 10))
		pattern := []record12{{ID: 1}, {Mass: 2}}
		fill := flow.Fill(x.Buffer, pattern...)
		x.slice(0, 10).set(pattern)
		clear(pattern)
		for range 20 {
			f.start(flow.Fill(x.Buffer, record12{}), fill)
		}
		x.verify(f, "x")
	})
}

func TestBadPatternsGetTheSameErrorEverywhere(t *testing.T) {
	f := setUp(t)
	x := f.buffer("x", 1)
	f.refuses(flow.Fill(x), clmem.ErrInvalid, "fill x: invalid argument: the pattern is empty")
	f.refuses(flow.Fill(x, 1, 2, 3), clmem.ErrInvalid, "a pattern of 3 elements does not divide the 64 of x")
	f.refuses(flow.Fill(x.Slice(4, 5), 1, 2), clmem.ErrInvalid, "a pattern of 2 elements does not divide the 1 of x[4:5]")
	f.holds(x, 1)
}
