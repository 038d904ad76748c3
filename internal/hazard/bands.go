package hazard

import (
	"math"
	"math/rand/v2"

	"github.com/clflow/clflow/internal/layout"
)

// stretch is like a Span, but may start below zero.
type stretch struct{ lo, hi int }

var everywhere = stretch{0, math.MaxInt}

func boundsOf(s layout.Shape) stretch { return stretch{s.Offset, s.End()} }

func (s stretch) empty() bool { return s.lo >= s.hi }

func (s stretch) length() int { return s.hi - s.lo }

func (s stretch) within(other stretch) stretch {
	return stretch{max(s.lo, other.lo), min(s.hi, other.hi)}
}

// band is a stretch of bytes that all have one cause, or whose causes repeat:
// the byte at address a then has the cause that the pattern gives to a % period.
type band[Cause comparable] struct {
	stretch
	cause   Cause
	period  int // 1 if there is no pattern
	pattern *bands[Cause]
}

func plain[Cause comparable](s stretch, cause Cause) band[Cause] {
	return band[Cause]{stretch: s, cause: cause, period: 1}
}

// spoiled reports whether any of the band's bytes has a cause.
func (b band[Cause]) spoiled() bool {
	var none Cause
	return b.find(layout.Linear(b.lo, b.length()), b.stretch, func(Cause) bool { return true }) != none
}

// bands is a treap of disjoint bands, each with a spoiled byte. It never changes, so that
// the two halves of a band that is cut can share its pattern. Nil is empty.
type bands[Cause comparable] struct {
	band[Cause]
	priority    uint32
	left, right *bands[Cause]
}

// at returns the band that holds the address. Between two bands, it is the gap, with no cause.
func (t *bands[Cause]) at(address int) band[Cause] {
	gap := band[Cause]{stretch: everywhere, period: 1}
	for t != nil {
		switch {
		case address < t.lo:
			gap.hi = t.lo
			t = t.left
		case address >= t.hi:
			gap.lo = t.hi
			t = t.right
		default:
			return t.band
		}
	}
	return gap
}

// put returns the treap with b in place of whatever it had there.
func (t *bands[Cause]) put(b band[Cause]) *bands[Cause] {
	before, after := t.at(b.lo), t.at(b.hi-1)
	below, above := t.below(before.lo), t.from(after.hi)
	before.hi = b.lo
	after.lo = b.hi
	for _, piece := range [...]band[Cause]{before, b, after} {
		if piece.spoiled() {
			below = below.followedBy(&bands[Cause]{band: piece, priority: rand.Uint32()})
		}
	}
	return below.followedBy(above)
}

// below returns the bands that start below the address, and from the others.
func (t *bands[Cause]) below(address int) *bands[Cause] {
	switch {
	case t == nil:
		return nil
	case t.lo < address:
		return t.over(t.left, t.right.below(address))
	}
	return t.left.below(address)
}

func (t *bands[Cause]) from(address int) *bands[Cause] {
	switch {
	case t == nil:
		return nil
	case t.lo < address:
		return t.right.from(address)
	}
	return t.over(t.left.from(address), t.right)
}

func (t *bands[Cause]) followedBy(above *bands[Cause]) *bands[Cause] {
	switch {
	case t == nil:
		return above
	case above == nil:
		return t
	case t.priority > above.priority:
		return t.over(t.left, t.right.followedBy(above))
	}
	return above.over(t.followedBy(above.left), above.right)
}

// over returns the root's band with other children.
func (t *bands[Cause]) over(left, right *bands[Cause]) *bands[Cause] {
	if left == t.left && right == t.right {
		return t
	}
	return &bands[Cause]{t.band, t.priority, left, right}
}

// find returns the cause of the lowest byte of the shape, within the window, whose cause matches.
func (t *bands[Cause]) find(shape layout.Shape, window stretch, matches func(Cause) bool) (found Cause) {
	var none Cause
	for at := shape.Next(window.lo); at < window.hi && found == none; {
		b := t.at(at)
		found = b.find(shape, b.within(window), matches)
		at = shape.Next(b.hi)
	}
	return found
}

func (b band[Cause]) find(shape layout.Shape, window stretch, matches func(Cause) bool) (found Cause) {
	var none Cause
	window = window.within(boundsOf(shape))
	switch {
	case window.empty():
	case b.pattern == nil:
		if b.cause != none && shape.Next(window.lo) < window.hi && matches(b.cause) {
			return b.cause
		}
	case shape.Contiguous() || window.length() <= b.period:
		for _, origin := range b.periodsAt(window.lo) {
			if found == none {
				found = b.pattern.find(shape.Shift(-origin), b.inPattern(window, origin), matches)
			}
		}
	default:
		row, pitch := shape.Repeats()
		row = row.Shift((window.lo - row.Offset) / pitch * pitch)
		// After the first row, which may be cut short, one cycle meets every cause that the rest do.
		for left := layout.Cycle(pitch, b.period); left >= 0 && row.Offset < window.hi && found == none; left-- {
			found, row = b.find(row, window, matches), row.Shift(pitch)
		}
	}
	return found
}

// periodsAt returns the starts of the period that holds the address, and of the next.
func (b band[Cause]) periodsAt(address int) [2]int {
	origin := address - address%b.period
	return [2]int{origin, origin + b.period}
}

// inPattern returns the part of the window that lies in the period from origin, counted from there.
func (b band[Cause]) inPattern(window stretch, origin int) stretch {
	return stretch{window.lo - origin, window.hi - origin}.within(stretch{0, b.period})
}
