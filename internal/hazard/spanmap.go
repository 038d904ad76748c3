package hazard

import "math/rand/v2"

// Span is the bytes from Lo up to, but not including, Hi.
type Span struct{ Lo, Hi uintptr }

// Empty reports whether the span has no bytes.
func (s Span) Empty() bool { return s.Lo >= s.Hi }

// Contains reports whether all of other lies in s.
func (s Span) Contains(other Span) bool { return s.Lo <= other.Lo && other.Hi <= s.Hi }

// spanMap gives values to disjoint spans. It is a treap, because host memory may
// hold a part for each of 100,000 commands, arriving in any order.
type spanMap[V any] struct {
	root   *part[V]
	spare  *part[V] // removed parts, linked by left, so that a steady workload allocates none
	spares int
}

const maxSpares = 1 << 12

type part[V any] struct {
	span        Span
	value       V
	priority    uint32
	left, right *part[V]
}

// first returns the lowest part that overlaps s, or nil.
func (m *spanMap[V]) first(s Span) *part[V] {
	var found *part[V]
	for p := m.root; p != nil; {
		if p.span.Hi > s.Lo {
			found, p = p, p.left
		} else {
			p = p.right
		}
	}
	if found == nil || found.span.Lo >= s.Hi || s.Empty() {
		return nil
	}
	return found
}

// next returns the part after p that overlaps s, or nil.
func (m *spanMap[V]) next(p *part[V], s Span) *part[V] {
	if p.span.Hi >= s.Hi {
		return nil
	}
	return m.first(Span{p.span.Hi, s.Hi})
}

// insert adds a part for s, which must overlap none. Its value is as its last user left it.
func (m *spanMap[V]) insert(s Span) *part[V] {
	p := m.spare
	if p == nil {
		p = &part[V]{priority: rand.Uint32()}
	} else {
		m.spare, m.spares = p.left, m.spares-1
	}
	p.span = s
	link := &m.root
	for *link != nil && (*link).priority > p.priority {
		link = (*link).toward(s.Lo)
	}
	p.left, p.right = split(*link, s.Lo)
	*link = p
	return p
}

func (m *spanMap[V]) remove(p *part[V]) {
	link := &m.root
	for *link != p {
		link = (*link).toward(p.span.Lo)
	}
	*link = merge(p.left, p.right)
	if m.spares < maxSpares {
		p.left, p.right = m.spare, nil
		m.spare, m.spares = p, m.spares+1
	}
}

// cut divides the parts that straddle an end of s.
func (m *spanMap[V]) cut(s Span, copyFrom func(dst, src *V)) {
	for _, at := range [...]uintptr{s.Lo, s.Hi} {
		if p := m.first(Span{at, at + 1}); p != nil && p.span.Lo < at {
			upper := Span{at, p.span.Hi}
			p.span.Hi = at
			copyFrom(&m.insert(upper).value, &p.value)
		}
	}
}

// erase leaves no part in s.
func (m *spanMap[V]) erase(s Span, copyFrom func(dst, src *V), reset func(*V)) {
	if m.first(s) == nil {
		return
	}
	m.cut(s, copyFrom)
	for p := m.first(s); p != nil; p = m.first(s) {
		reset(&p.value)
		m.remove(p)
	}
}

func (p *part[V]) toward(lo uintptr) **part[V] {
	if lo < p.span.Lo {
		return &p.left
	}
	return &p.right
}

func split[V any](p *part[V], at uintptr) (below, above *part[V]) {
	switch {
	case p == nil:
		return nil, nil
	case p.span.Lo < at:
		p.right, above = split(p.right, at)
		return p, above
	default:
		below, p.left = split(p.left, at)
		return below, p
	}
}

func merge[V any](below, above *part[V]) *part[V] {
	switch {
	case below == nil:
		return above
	case above == nil:
		return below
	case below.priority > above.priority:
		below.right = merge(below.right, above)
		return below
	default:
		above.left = merge(below, above.left)
		return above
	}
}
