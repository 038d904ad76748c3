package typed

import (
	"math/big"
	"slices"
)

// span is the least and the greatest value that an integer can have. It shows which checks cannot fail.
type span struct{ lo, hi *big.Int }

var zero, one = big.NewInt(0), big.NewInt(1)

func between(lo, hi int) span { return span{big.NewInt(int64(lo)), big.NewInt(int64(hi))} }

func exactly(n *big.Int) span { return span{n, n} }

func powerOfTwo(bits int) *big.Int { return new(big.Int).Lsh(one, uint(bits)) }

func plus(n *big.Int, more int) *big.Int { return new(big.Int).Add(n, big.NewInt(int64(more))) }

func spanOf(t *cType) span {
	if !t.signed {
		return span{zero, plus(powerOfTwo(t.bits), -1)}
	}
	half := powerOfTwo(t.bits - 1)
	return span{new(big.Int).Neg(half), plus(half, -1)}
}

// around returns the least span that has all the numbers.
func around(all ...*big.Int) span {
	return span{slices.MinFunc(all, (*big.Int).Cmp), slices.MaxFunc(all, (*big.Int).Cmp)}
}

func (s span) isExact() bool          { return s.lo.Cmp(s.hi) == 0 }
func (s span) mayBeNegative() bool    { return s.lo.Sign() < 0 }
func (s span) within(other span) bool { return s.lo.Cmp(other.lo) >= 0 && s.hi.Cmp(other.hi) <= 0 }
func (s span) has(n int) bool         { return between(n, n).within(s) }
func (s span) fits(t *cType) bool     { return s.within(spanOf(t)) }
func (s span) join(other span) span   { return around(s.lo, s.hi, other.lo, other.hi) }

// magnitude returns the span of the absolute values.
func (s span) magnitude() span {
	return around(zero, new(big.Int).Abs(s.lo), new(big.Int).Abs(s.hi))
}

// as returns the span after a conversion to t, which wraps around.
func (s span) as(t *cType) span {
	all := spanOf(t)
	switch {
	case s.within(all):
		return s
	case !s.isExact() || t == boolType:
		return all
	}
	n := new(big.Int).Sub(s.lo, all.lo)
	n.Mod(n, powerOfTwo(t.bits))
	return exactly(n.Add(n, all.lo))
}

var exactOperations = map[string]func(result, a, b *big.Int) *big.Int{
	"+": (*big.Int).Add, "-": (*big.Int).Sub, "*": (*big.Int).Mul, "/": (*big.Int).Quo, "%": (*big.Int).Rem,
	"&": (*big.Int).And, "|": (*big.Int).Or, "^": (*big.Int).Xor,
	"<<": func(result, a, b *big.Int) *big.Int { return result.Lsh(a, uint(b.Uint64())) },
	">>": func(result, a, b *big.Int) *big.Int { return result.Rsh(a, uint(b.Uint64())) },
}

// apply returns a span that has every result of the operator, as if integers had no limits. A shift's count must be small.
func (s span) apply(op string, b span) span {
	do := func(x, y *big.Int) *big.Int { return exactOperations[op](new(big.Int), x, y) }
	negatives := s.mayBeNegative() || b.mayBeNegative()
	switch {
	case (op == "/" || op == "%") && b.has(0):
		return s.magnitude().signedIf(negatives)
	case s.isExact() && b.isExact():
		return exactly(do(s.lo, b.lo))
	case op == "%":
		return span{zero, plus(b.magnitude().hi, -1)}.signedIf(s.mayBeNegative())
	case op == "&" && !b.mayBeNegative():
		return span{zero, b.hi}
	case op == "&" && !s.mayBeNegative():
		return span{zero, s.hi}
	case op == "&" || op == "|" || op == "^":
		limit := powerOfTwo(s.join(b).magnitude().hi.BitLen())
		switch {
		case negatives:
			return span{new(big.Int).Neg(limit), plus(limit, -1)}
		case op == "|":
			return span{around(s.lo, b.lo).hi, plus(limit, -1)}
		}
		return span{zero, plus(limit, -1)}
	}
	return around(do(s.lo, b.lo), do(s.lo, b.hi), do(s.hi, b.lo), do(s.hi, b.hi))
}

// signedIf adds the negatives of a span of magnitudes.
func (s span) signedIf(negatives bool) span {
	if negatives {
		return span{new(big.Int).Neg(s.hi), s.hi}
	}
	return s
}

// least and greatest return the spans of min(s, b) and max(s, b).
func (s span) least(b span) span    { return span{around(s.lo, b.lo).lo, around(s.hi, b.hi).lo} }
func (s span) greatest(b span) span { return span{around(s.lo, b.lo).hi, around(s.hi, b.hi).hi} }
