package hazard

// Span is the bytes from Lo up to, but not including, Hi.
type Span struct{ Lo, Hi uintptr }

// Empty reports whether the span has no bytes.
func (s Span) Empty() bool { return s.Lo >= s.Hi }

// Contains reports whether all of other lies in s.
func (s Span) Contains(other Span) bool { return s.Lo <= other.Lo && other.Hi <= s.Hi }

// overlaps is for spans that are not empty.
func (s Span) overlaps(other Span) bool { return s.Lo < other.Hi && other.Lo < s.Hi }
