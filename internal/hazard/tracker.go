// Package hazard turns accesses into predecessors, and remembers which bytes are
// spoiled. It is pure Go and knows nothing of drivers. Nothing in it is safe for
// concurrent use, and the zero value of each type is ready.
//
// Two accesses conflict if their spans overlap and at least one writes.
package hazard

// User is whatever made an access.
type User[U any] interface {
	// Finished reports whether nothing need wait for this user any more. It never turns false again.
	Finished() bool
	// Implies reports whether waiting for this user also waits for the one recorded earlier.
	Implies(earlier U) bool
}

// Joiner is a kind of user of which one can stand for many. Without that, n accesses that each
// conflict with the same n unfinished users, none implying another, are given n² conflicts.
type Joiner[U any] interface {
	// Join returns a new user that is finished as soon as this one and the others are, and that
	// implies none and is implied by none. They are all unfinished, and may be joins themselves.
	// Any method of a Tracker may call it, and it must not call the Tracker.
	Join(others []U) U
}

// Tracker keeps, for each part of one address space, the last writer and the readers since.
// With n parts, each method takes a time of the order of log n on average, however wide its
// span is, plus the time to list what it returns.
type Tracker[U User[U]] struct {
	root  *part[U]
	clock uint64

	parts, partsAfterSweep int
	spare                  *part[U] // linked by left
	spares                 int
}

// Empty reports whether the tracker holds no history at all.
func (t *Tracker[U]) Empty() bool { return t.root == nil }

// Conflicts appends to found the unfinished users that an access must wait for, in no particular order.
// It may repeat a user, or give a join in place of several. It may leave out those that another
// implies, and those that a later writer has waited for.
// Find the conflicts of all of a command's accesses before recording any.
func (t *Tracker[U]) Conflicts(found []U, s Span, write bool) []U {
	// Mostly the span is one part, or touches none.
	p := t.root
	for p != nil && len(p.pending) == 0 && !p.span.overlaps(s) {
		p = p.toward(s)
	}
	switch {
	case p == nil || s.Empty():
		return found
	case p.span != s || write && p.readers.long():
		t.clock++
		return t.conflictsIn(p, found, s, write, t.clock)
	}
	if p.writer.time != 0 && !p.writer.user.Finished() {
		found = append(found, p.writer.user)
	}
	for i := 0; write && i < len(p.readers); i++ {
		if reader := p.readers[i].user; !reader.Finished() {
			found = append(found, reader)
		}
	}
	return found
}

func (t *Tracker[U]) conflictsIn(p *part[U], found []U, s Span, write bool, query uint64) []U {
	if !p.leaf() {
		if s.Contains(p.bounds) {
			found = t.list(found, t.writersIn(p), query)
			if write {
				found = t.list(found, t.readersIn(p), query)
			}
			return found
		}
		t.pushDown(p)
		for _, child := range p.children() {
			if child != nil && child.bounds.overlaps(s) {
				found = t.conflictsIn(child, found, s, write, query)
			}
		}
	}
	if p.span.overlaps(s) {
		if p.writing() {
			found = append(found, p.writer.user)
		}
		if write && len(p.readers) > 0 {
			found = t.list(found, &p.readers, query)
		}
	}
	return found
}

func (t *Tracker[U]) list(found []U, l *users[U], query uint64) []U {
	t.shorten(l)
	return l.appendUnfinished(found, query)
}

// Record notes an access. A writer must not finish before the users that it conflicts with.
func (t *Tracker[U]) Record(s Span, write bool, user U) {
	if s.Empty() {
		return
	}
	p := t.root
	for ; p != nil; p = p.toward(s) {
		if len(p.pending) > 0 {
			t.tellChildren(p)
		}
		if p.allReaders.known {
			p.allReaders.forget()
		}
		if p.allWriters.known && write {
			p.allWriters.forget()
		}
		if p.span.overlaps(s) {
			break
		}
	}
	t.clock++
	switch e := (entry[U]{user: user, time: t.clock}); {
	case p == nil || p.span != s:
		t.reshape(s, write, e, p != nil)
	case write:
		p.writer = e
		p.readers.reset()
	default:
		p.readers.add(e)
	}
}

// reshape records an access whose span is not that of a part.
func (t *Tracker[U]) reshape(s Span, write bool, e entry[U], overlaps bool) {
	switch {
	case !overlaps:
		t.add(s, write, e)
	case write:
		t.cut(s.Lo)
		t.cut(s.Hi)
		t.root = t.remove(t.root, s)
		t.add(s, write, e)
	default:
		t.Prune(s)
		t.cut(s.Lo)
		t.cut(s.Hi)
		for gap := t.firstGap(s); !gap.Empty(); gap = t.firstGap(s) {
			t.root = t.insert(t.root, t.newPart(gap))
		}
		t.addReader(t.root, s, e)
	}
	if t.parts > 2*t.partsAfterSweep+shortList {
		t.root = t.sweep(t.root)
		t.partsAfterSweep = t.parts
	}
}

// add makes a part of a span that overlaps none.
func (t *Tracker[U]) add(s Span, write bool, e entry[U]) {
	p := t.newPart(s)
	if write {
		p.writer = e
	} else {
		p.readers.add(e)
	}
	t.root = t.insert(t.root, p)
}

// firstGap returns the lowest stretch of s that no part covers. It is empty if there is none.
func (t *Tracker[U]) firstGap(s Span) Span {
	s.Lo = t.root.coveredFrom(s.Lo)
	if p := t.firstAfter(s.Lo); p != nil {
		s.Hi = min(s.Hi, p.span.Lo)
	}
	return s
}

// coveredFrom returns the first address, from the given one up, that the subtree does not cover.
func (p *part[U]) coveredFrom(at uintptr) uintptr {
	switch {
	case p == nil || at < p.bounds.Lo || at >= p.bounds.Hi:
		return at
	case p.gapless:
		return p.bounds.Hi
	}
	at = p.left.coveredFrom(at)
	if at < p.span.Lo {
		return at
	}
	return p.right.coveredFrom(max(at, p.span.Hi))
}

// addReader gives a reader to the subtree's parts that lie in s.
func (t *Tracker[U]) addReader(p *part[U], s Span, e entry[U]) {
	if p == nil || !p.bounds.overlaps(s) {
		return
	}
	p.allReaders.forget()
	if s.Contains(p.span) {
		p.readers.add(e)
	}
	if !s.Contains(p.bounds) {
		t.addReader(p.left, s, e)
		t.addReader(p.right, s, e)
	} else if !p.leaf() {
		p.pending.add(e)
	}
}

// Prune reports whether every user of s has finished, and forgets users that have.
// If it is called with the span of each access once that has finished, the last call leaves the tracker empty.
func (t *Tracker[U]) Prune(s Span) (idle bool) {
	if s.Empty() {
		return true
	}
	// It stops at the first part in use, whose own Prune will go on from there. So it also goes past the end of s.
	var inUse *part[U]
	t.root, inUse = t.trim(t.root, s.Lo)
	t.partsAfterSweep = min(t.partsAfterSweep, t.parts)
	return inUse == nil || !inUse.span.overlaps(s)
}

// trim removes the subtree's parts from the address up to the first that is in use, if there is one.
func (t *Tracker[U]) trim(p *part[U], from uintptr) (rest, inUse *part[U]) {
	if p == nil {
		return nil, nil
	}
	t.pushDown(p)
	before, reached := t.parts, p.span.Hi > from
	if p.span.Lo > from {
		p.left, inUse = t.trim(p.left, from)
	}
	if inUse == nil && reached && !p.idle() {
		inUse = p
	}
	if inUse == nil {
		p.right, inUse = t.trim(p.right, from)
		if reached {
			return t.removeRoot(p), inUse
		}
	}
	if t.parts != before {
		p.changed()
	}
	return p, inUse
}

// sweep returns the subtree without its idle parts. It bounds the memory of a tracker that is never pruned.
func (t *Tracker[U]) sweep(p *part[U]) *part[U] {
	if p == nil {
		return nil
	}
	t.pushDown(p)
	p.left, p.right = t.sweep(p.left), t.sweep(p.right)
	if p.idle() {
		return t.removeRoot(p)
	}
	return p.changed()
}
