package hazard

import "iter"

// Spoils remembers which bytes of one address space a failed command should have written, and the cause.
type Spoils[Cause any] struct {
	parts spanMap[Cause]
}

// Empty reports whether no byte is spoiled.
func (s *Spoils[Cause]) Empty() bool { return s.parts.root == nil }

// Spoil marks the bytes, replacing any older cause.
func (s *Spoils[Cause]) Spoil(span Span, cause Cause) {
	if !span.Empty() {
		s.Heal(span)
		s.parts.insert(span).value = cause
	}
}

// Heal marks the bytes as good.
func (s *Spoils[Cause]) Heal(span Span) {
	s.parts.erase(span, func(dst, src *Cause) { *dst = *src }, func(c *Cause) { *c = *new(Cause) })
}

// In yields each spoiled run that overlaps span, whole and lowest first. The loop may Heal the run.
func (s *Spoils[Cause]) In(span Span) iter.Seq2[Span, Cause] {
	return func(yield func(Span, Cause) bool) {
		for p := s.parts.first(span); p != nil; p = s.parts.first(span) {
			span.Lo = p.span.Hi
			if !yield(p.span, p.value) {
				return
			}
		}
	}
}
