package hazard

import "github.com/clflow/clflow/internal/layout"

// Spoils remembers which bytes of one address space a failed command should have written, and the cause.
// The zero Cause is that of a good byte.
//
// It is exact to the byte, yet the cost of a shape does not grow with its rows. Only where it
// meets shapes of another pitch does it cost a step for each row of one [layout.Cycle].
type Spoils[Cause comparable] struct {
	bands *bands[Cause]
}

// Empty reports whether no byte is spoiled.
func (s *Spoils[Cause]) Empty() bool { return s.bands == nil }

// Find returns the cause of the shape's lowest spoiled byte whose cause matches, or the zero Cause.
func (s *Spoils[Cause]) Find(shape layout.Shape, matches func(Cause) bool) Cause {
	return s.bands.find(shape, everywhere, matches)
}

// Spoil gives the bytes a cause, in place of any older one.
func (s *Spoils[Cause]) Spoil(shape layout.Shape, cause Cause) {
	s.bands = change[Cause]{to: cause}.shape(s.bands, shape, everywhere)
}

// Respoil gives each byte a cause that depends on the one it has. It costs a step for each older cause.
func (s *Spoils[Cause]) Respoil(shape layout.Shape, cause func(old Cause) Cause) {
	s.bands = change[Cause]{by: cause}.shape(s.bands, shape, everywhere)
}

// Heal marks the bytes as good. It allocates nothing if they all are.
func (s *Spoils[Cause]) Heal(shape layout.Shape) {
	var none Cause
	if s.Find(shape, func(Cause) bool { return true }) != none {
		s.Spoil(shape, none)
	}
}

// Forget heals bytes from the address upward, for as long as their cause is stale and a span around them unused.
// It stops at the first that it must keep, so call it again for any span that ceases to keep some.
func (s *Spoils[Cause]) Forget(from uintptr, stale func(Cause) bool, unused func(Span) bool) {
	s.bands = s.bands.forget(int(from), stale, unused)
}

func (t *bands[Cause]) forget(at int, stale func(Cause) bool, unused func(Span) bool) *bands[Cause] {
	var none Cause
	for at < everywhere.hi {
		b := t.at(at)
		at = b.hi
		if !b.spoiled() {
			continue
		}
		if b.pattern == nil && !stale(b.cause) || !unused(Span{uintptr(b.lo), uintptr(b.hi)}) {
			return t
		}
		b.cause = none
		b.pattern = b.pattern.forget(0, stale, func(Span) bool { return true })
		t = t.put(b)
		if b.spoiled() {
			return t
		}
	}
	return t
}

// change is what happens to the causes of some bytes.
type change[Cause comparable] struct {
	to Cause
	by func(old Cause) Cause // if not nil, in place of to
}

// shape changes those bytes of the shape that lie in the window.
func (c change[Cause]) shape(t *bands[Cause], shape layout.Shape, window stretch) *bands[Cause] {
	window = window.within(boundsOf(shape))
	if window.empty() {
		return t
	}
	if shape.Contiguous() {
		return c.stretch(t, window)
	}
	for at := shape.Next(window.lo); at < window.hi; at = shape.Next(window.lo) {
		b := t.at(at)
		b.stretch = b.within(window)
		t = c.band(t, b, shape)
		window.lo = b.hi
	}
	return t
}

// band changes the bytes of a shape with gaps that lie in b, which is a band of t or a part of one.
func (c change[Cause]) band(t *bands[Cause], b band[Cause], shape layout.Shape) *bands[Cause] {
	if b.pattern != nil && b.length() <= b.period { // no byte of the pattern is seen twice
		for _, origin := range b.periodsAt(b.lo) {
			b.pattern = c.shape(b.pattern, shape.Shift(-origin), b.inPattern(b.stretch, origin))
		}
		return t.put(b)
	}
	// A new band starts and ends at multiples of the pitch, so that the columns of a matrix all share one.
	row, pitch := shape.Repeats()
	middle := stretch{(b.lo + pitch - 1) / pitch * pitch, b.hi / pitch * pitch}
	cycle := layout.Cycle(pitch, b.period)
	if middle.length()/pitch <= cycle {
		return c.rows(t, row, pitch, b.stretch)
	}
	t = c.rows(t, row, pitch, stretch{b.lo, middle.lo})
	t = c.rows(t, row, pitch, stretch{middle.hi, b.hi})

	period, pattern := stretch{0, cycle * pitch}, b.pattern
	if b.period != period.hi {
		b.stretch = period
		pattern = (*bands[Cause])(nil).put(b)
	}
	pattern = c.rows(pattern, row.Shift(-(row.Offset/pitch+1)*pitch), pitch, period)
	return t.put(band[Cause]{stretch: middle, period: period.hi, pattern: pattern})
}

// rows changes the bytes in the window of a row, which starts no later than the window, and of its copies.
func (c change[Cause]) rows(t *bands[Cause], row layout.Shape, pitch int, window stretch) *bands[Cause] {
	for row = row.Shift((window.lo - row.Offset) / pitch * pitch); row.Offset < window.hi; row = row.Shift(pitch) {
		t = c.shape(t, row, window)
	}
	return t
}

func (c change[Cause]) stretch(t *bands[Cause], s stretch) *bands[Cause] {
	if c.by == nil {
		return t.put(plain(s, c.to))
	}
	var previous band[Cause]
	for at := s.lo; at < s.hi; at = previous.hi {
		b := t.at(at)
		b.stretch = b.within(stretch{at, s.hi})
		if b.pattern == nil {
			b = plain(b.stretch, c.by(b.cause))
		} else {
			b.pattern = c.stretch(b.pattern, stretch{0, b.period})
			if first := b.pattern.at(0); first.plainUpTo(b.period) {
				b = plain(b.stretch, first.cause)
			}
		}
		// Neighbours that come out the same are joined, so that the next change has fewer to visit.
		if at > s.lo && b.pattern == nil && previous.pattern == nil && b.cause == previous.cause {
			b.lo = previous.lo
		}
		t, previous = t.put(b), b
	}
	return t
}

func (b band[Cause]) plainUpTo(end int) bool { return b.pattern == nil && b.hi >= end }
