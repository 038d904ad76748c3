package layout

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestDriverPatternIsTheLongestThatFillsTheSame(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		unit := make([]byte, []int{1, 2, 3, 4, 12, 16, 128, 256}[rng.IntN(8)])
		for i := range unit {
			unit[i] = byte(rng.IntN(2))
		}
		pattern := bytes.Repeat(unit, 1+rng.IntN(3))
		filled := bytes.Repeat(pattern, 1<<rng.IntN(7))
		shape := Linear(rng.IntN(4)<<rng.IntN(9), len(filled))

		var want []byte
		for n := 1; n <= MaxPattern && shape.Offset%n == 0 && len(filled)%n == 0; n *= 2 {
			if bytes.Equal(bytes.Repeat(filled[:n], len(filled)/n), filled) {
				want = filled[:n]
			}
		}
		if got := DriverPattern(pattern, shape); !bytes.Equal(got, want) {
			t.Fatalf("for %v over %+v got %v, want %v", pattern, shape, got, want)
		}
	}
}

func TestNoDriverPatternFillsAShapeWithGaps(t *testing.T) {
	if got := DriverPattern([]byte{0}, Shape{Width: 4, Rows: 2, Slices: 1, RowPitch: 8, SlicePitch: 16}); got != nil {
		t.Errorf("got %v", got)
	}
}
