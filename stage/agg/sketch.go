package agg

import (
	"cmp"
	"math"
	"slices"
)

// A Quantile counts the values in buckets, of which each doubling of the magnitude has 64. The middle of
// one is within 0.8% of all that it holds. Quantiles of the same code share such a sketch.
const (
	bucketBits  = 6
	bucketBias  = 1100 // makes the exponent of any double positive
	zeroBucket  = 1 << (sketchShift - 1)
	sketchShift = 20 // the bits above a bucket have the number of its sketch
	maxSketches = 1 << (32 - sketchShift)
)

// A tally is how many values a bucket has.
type tally struct {
	bucket uint32
	count  uint64
}

// A histogram has the tallies of all sketches, in order, and none of 0. It is never changed.
type histogram []tally

// plus adds another, or with a factor of -1 takes it out again.
func (h histogram) plus(other histogram, factor int64) histogram {
	if len(h) == 0 {
		return other
	}
	total := make(histogram, 0, max(len(h), len(other)))
	for _, t := range other {
		for len(h) > 0 && h[0].bucket < t.bucket {
			total, h = append(total, h[0]), h[1:]
		}
		t.count *= uint64(factor)
		if len(h) > 0 && h[0].bucket == t.bucket {
			t.count += h[0].count
			h = h[1:]
		}
		if t.count != 0 {
			total = append(total, t)
		}
	}
	return append(total, h...)
}

// A question is what one Quantile asks of its sketch.
type question struct {
	sketch uint32
	q      float64
}

// answer returns NaN if there are no values, and an infinity for the least or the greatest, which the group knows exactly.
func (h histogram) answer(asked question) float64 {
	start := func(sketch uint32) int {
		i, _ := slices.BinarySearchFunc(h, sketch, func(t tally, sketch uint32) int { return cmp.Compare(t.bucket>>sketchShift, sketch) })
		return i
	}
	h = h[start(asked.sketch):start(asked.sketch+1)]
	var n uint64
	for _, t := range h {
		n += t.count
	}
	rank := uint64(math.Ceil(asked.q * float64(n) * (1 - 0x1p-50))) // as floats, 0.55 times 100 is a little over 55
	switch {
	case n == 0:
		return math.NaN()
	case rank <= 1:
		return math.Inf(-1)
	case rank >= n:
		return math.Inf(1)
	}
	for rank > h[0].count {
		rank -= h[0].count
		h = h[1:]
	}
	return middleOf(int(h[0].bucket%(1<<sketchShift)) - zeroBucket)
}

// middleOf takes a bucket's distance from that of zero.
func middleOf(steps int) float64 {
	switch {
	case steps == 0:
		return 0
	case steps < 0:
		return -middleOf(-steps)
	}
	const buckets = 1 << bucketBits
	return math.Ldexp(1+(float64(steps%buckets)+0.5)/buckets, steps/buckets-bucketBias)
}
