package hazard

import "math/rand/v2"

// part is a span whose bytes have one history, and the root of a treap of such
// spans. Host memory may hold one for each of 100,000 commands, arriving in any order.
type part[U User[U]] struct {
	span        Span
	left, right *part[U]
	writer      entry[U] // its time is 0 if there is none
	readers     users[U] // since the writer, apart from those still pending above it

	// The rest lets an access that covers the whole subtree stop here.
	bounds     Span
	gapless    bool
	priority   uint32
	pending    users[U] // readers of every part below, which have yet to be told
	allWriters summary[U]
	allReaders summary[U]
}

// summary is the users of a subtree. It is worked out when asked for, and kept until the subtree changes.
type summary[U User[U]] struct {
	users users[U]
	known bool
}

func (s *summary[U]) forget() {
	s.known = false
	s.users.reset()
}

func (p *part[U]) leaf() bool { return p.left == nil && p.right == nil }

func (p *part[U]) toward(s Span) *part[U] {
	if s.Lo < p.span.Lo {
		return p.left
	}
	return p.right
}

func (p *part[U]) children() [2]*part[U] { return [2]*part[U]{p.left, p.right} }

func (p *part[U]) writing() bool { return p.writer.time != 0 && !p.writer.user.Finished() }

// idle expects nothing to be pending above the part.
func (p *part[U]) idle() bool { return !p.writing() && p.readers.finished() }

// changed must be called, from the bottom up, for each part whose subtree has other spans or writers.
func (p *part[U]) changed() *part[U] {
	p.bounds, p.gapless = p.span, true
	if p.left != nil {
		p.bounds.Lo = p.left.bounds.Lo
		p.gapless = p.left.gapless && p.left.bounds.Hi == p.span.Lo
	}
	if p.right != nil {
		p.bounds.Hi = p.right.bounds.Hi
		p.gapless = p.gapless && p.right.gapless && p.right.bounds.Lo == p.span.Hi
	}
	if p.allWriters.known || p.allReaders.known {
		p.allWriters.forget()
		p.allReaders.forget()
	}
	return p
}

// pushDown must be called before looking at a part's children, or changing them.
func (t *Tracker[U]) pushDown(p *part[U]) {
	if len(p.pending) > 0 {
		t.tellChildren(p)
	}
}

func (t *Tracker[U]) tellChildren(p *part[U]) {
	for _, child := range p.children() {
		if child != nil {
			t.copyUsers(&child.readers, &p.pending)
			if !child.leaf() {
				t.copyUsers(&child.pending, &p.pending)
			}
			child.allReaders.forget()
		}
	}
	p.pending.reset()
}

// writersIn returns the writers of a subtree.
func (t *Tracker[U]) writersIn(p *part[U]) *users[U] {
	all := &p.allWriters
	if !all.known {
		all.known = true
		if p.writing() {
			all.users.add(p.writer)
		}
		for _, child := range p.children() {
			if child != nil {
				t.copyUsers(&all.users, t.writersIn(child))
			}
		}
	}
	return &all.users
}

// readersIn returns the readers of a subtree. Those pending at its root are also the root's own.
func (t *Tracker[U]) readersIn(p *part[U]) *users[U] {
	all := &p.allReaders
	if !all.known {
		all.known = true
		t.copyUsers(&all.users, &p.readers)
		for _, child := range p.children() {
			if child != nil {
				t.copyUsers(&all.users, t.readersIn(child))
			}
		}
	}
	return &all.users
}

// firstAfter returns the lowest part that ends after the address, with nothing pending above it, or nil.
func (t *Tracker[U]) firstAfter(at uintptr) (found *part[U]) {
	for p := t.root; p != nil; {
		t.pushDown(p)
		switch {
		case p.span.Hi <= at:
			p = p.right
		case p.span.Lo <= at:
			return p
		default:
			found, p = p, p.left
		}
	}
	return found
}

// maxSpares bounds the removed parts that are kept, so that a steady workload allocates none.
const maxSpares = 1 << 12

func (t *Tracker[U]) newPart(s Span) *part[U] {
	p := t.spare
	if p == nil {
		p = new(part[U])
	} else {
		t.spare = p.left
		t.spares--
		p.left = nil
	}
	t.parts++
	p.span = s
	p.priority = rand.Uint32()
	return p.changed()
}

// free takes back a subtree that is no longer in the treap.
func (t *Tracker[U]) free(p *part[U]) {
	if p == nil {
		return
	}
	t.free(p.left)
	t.free(p.right)
	t.parts--
	if t.spares < maxSpares {
		p.writer, p.left, p.right = entry[U]{}, nil, nil
		p.readers.reset()
		p.pending.reset()
		p.changed()
		p.left = t.spare
		t.spare = p
		t.spares++
	}
}

// insert returns the subtree with a part that overlaps none of it.
func (t *Tracker[U]) insert(p, added *part[U]) *part[U] {
	if p == nil || p.priority < added.priority {
		added.left, added.right = t.split(p, added.span.Lo)
		return added.changed()
	}
	t.pushDown(p)
	if added.span.Lo < p.span.Lo {
		p.left = t.insert(p.left, added)
	} else {
		p.right = t.insert(p.right, added)
	}
	return p.changed()
}

// remove returns the subtree without its parts that lie in s.
func (t *Tracker[U]) remove(p *part[U], s Span) *part[U] {
	if p == nil || !p.bounds.overlaps(s) {
		return p
	}
	if s.Contains(p.bounds) {
		t.free(p)
		return nil
	}
	t.pushDown(p)
	if s.Lo < p.span.Lo {
		p.left = t.remove(p.left, s)
	}
	if s.Hi > p.span.Hi {
		p.right = t.remove(p.right, s)
	}
	if s.Contains(p.span) {
		return t.removeRoot(p)
	}
	return p.changed()
}

// removeRoot expects nothing to be pending at p.
func (t *Tracker[U]) removeRoot(p *part[U]) *part[U] {
	rest := t.merge(p.left, p.right)
	p.left, p.right = nil, nil
	t.free(p)
	return rest
}

// cut divides the part, if any, that has bytes on both sides of the address.
func (t *Tracker[U]) cut(at uintptr) {
	p := t.firstAfter(at)
	if p == nil || p.span.Lo >= at {
		return
	}
	upper := t.newPart(Span{at, p.span.Hi})
	upper.writer = p.writer
	t.copyUsers(&upper.readers, &p.readers)
	p.span.Hi = at
	t.root = t.insert(t.root, upper) // its way passes p, and so corrects the bounds
}

// split returns the parts that start below the address, and the others.
func (t *Tracker[U]) split(p *part[U], at uintptr) (below, above *part[U]) {
	if p == nil {
		return nil, nil
	}
	t.pushDown(p)
	if p.span.Lo < at {
		p.right, above = t.split(p.right, at)
		return p.changed(), above
	}
	below, p.left = t.split(p.left, at)
	return below, p.changed()
}

func (t *Tracker[U]) merge(below, above *part[U]) *part[U] {
	switch {
	case below == nil:
		return above
	case above == nil:
		return below
	case below.priority > above.priority:
		t.pushDown(below)
		below.right = t.merge(below.right, above)
		return below.changed()
	default:
		t.pushDown(above)
		above.left = t.merge(below, above.left)
		return above.changed()
	}
}
