package agg

import (
	"math"
	"math/big"
	"math/bits"
)

// A whole is a signed integer of 128 bits, as the kernels' Whole is.
type whole struct{ low, high uint64 }

func (w whole) String() string {
	n := big.NewInt(int64(w.high))
	return n.Add(n.Lsh(n, 64), new(big.Int).SetUint64(w.low)).String()
}

// scaled returns w·2^exponent / n, rounded once. So the mean of equal values is that value.
func (w whole) scaled(exponent int, n uint64) float64 {
	sign := 1.0
	if w.high >= signBit {
		var borrow uint64
		sign = -1
		w.low, borrow = bits.Sub64(0, w.low, 0)
		w.high, _ = bits.Sub64(0, w.high, borrow)
	}
	// With its first bit at the top, the quotient has at least 64. Any that are cut off still count in the rounding.
	w, shift := w.normal()
	var quotient whole
	var rest uint64
	quotient.high, rest = bits.Div64(0, w.high, n)
	quotient.low, rest = bits.Div64(rest, w.low, n)
	quotient, more := quotient.normal()
	return sign * math.Ldexp(float64(quotient.high|min(quotient.low|rest, 1)), exponent+64-shift-more)
}

// normal shifts an unsigned w up until its first bit is set.
func (w whole) normal() (_ whole, shift int) {
	if w.high == 0 {
		w, shift = whole{high: w.low}, 64
	}
	zeros := bits.LeadingZeros64(w.high)
	return whole{w.low << zeros, w.high<<zeros | w.low>>(64-zeros)}, shift + zeros
}

// These describe the kernels' Real.
const (
	spareBits        = 26
	hasPlusInfinity  = 1
	hasMinusInfinity = 2 // both stand for NaN
)

// realOver returns a Real over n, and whether a float64 can hold that.
func realOver(words []uint64, n uint64) (_ float64, fits bool) {
	const lastPlace = -1075 // of a double whose exponent's bits are 0
	switch exponent, specials := int(uint32(words[2])), words[2]>>32; {
	case exponent == 0:
		sum, lost, divisor := math.Float64frombits(words[0]), math.Float64frombits(words[1]), float64(n)
		rough := sum / divisor
		if math.IsInf(rough, 0) {
			return rough, true
		}
		return rough + (math.FMA(-rough, divisor, sum)+lost)/divisor, true
	case specials == 0:
		x := whole{words[0], words[1]}.scaled(exponent+lastPlace-spareBits, n)
		return x, !math.IsInf(x, 0)
	case specials == hasPlusInfinity:
		return math.Inf(1), true
	case specials == hasMinusInfinity:
		return math.Inf(-1), true
	}
	return math.NaN(), true
}
