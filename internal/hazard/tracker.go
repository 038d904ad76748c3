// Package hazard turns accesses into predecessors, and remembers which bytes are
// spoiled. It is pure Go and knows nothing of drivers. Nothing in it is safe for
// concurrent use, and the zero value of each type is ready.
//
// Two accesses conflict if their spans overlap and at least one writes.
package hazard

import "slices"

// User is whatever made an access.
type User[U any] interface {
	// Finished reports whether nothing need wait for this user any more. It never turns false again.
	Finished() bool
	// Implies reports whether waiting for this user also waits for the earlier one.
	Implies(earlier U) bool
}

// Tracker keeps, for each part of one address space, the last writer and the readers since.
type Tracker[U User[U]] struct {
	parts spanMap[history[U]]
}

type history[U User[U]] struct {
	writer  U
	written bool
	readers []U
}

func (h *history[U]) copyFrom(other *history[U]) {
	h.writer, h.written, h.readers = other.writer, other.written, append(h.readers, other.readers...)
}

func (h *history[U]) reset() {
	clear(h.readers)
	*h = history[U]{readers: h.readers[:0]}
}

// recentReaders is how far back a new reader looks for one to replace. It is more than there are queues.
const recentReaders = 16

// addReader costs the same however many reads came before: it looks only at the
// latest, and drops the finished ones only when the list is full.
func (h *history[U]) addReader(user U) {
	for i := max(len(h.readers)-recentReaders, 0); i < len(h.readers); i++ {
		if user.Implies(h.readers[i]) {
			h.readers[i] = user
			return
		}
	}
	if len(h.readers) == cap(h.readers) {
		h.readers = slices.DeleteFunc(h.readers, U.Finished)
		h.readers = slices.Grow(h.readers, len(h.readers))
	}
	h.readers = append(h.readers, user)
}

// idle also discards the finished readers that it passes, so that it never looks at one twice.
func (h *history[U]) idle() bool {
	for n := len(h.readers); n > 0 && h.readers[n-1].Finished(); n-- {
		h.readers = slices.Delete(h.readers, n-1, n)
	}
	return len(h.readers) == 0 && (!h.written || h.writer.Finished())
}

// Empty reports whether the tracker holds no history at all.
func (t *Tracker[U]) Empty() bool { return t.parts.root == nil }

// Conflicts appends to found the unfinished users that an access must wait for.
// It may repeat a user, and leaves out those that a later writer has waited for.
// Find the conflicts of all of a command's accesses before recording any.
func (t *Tracker[U]) Conflicts(found []U, s Span, write bool) []U {
	for p := t.parts.first(s); p != nil; p = t.parts.next(p, s) {
		if p.value.written && !p.value.writer.Finished() {
			found = append(found, p.value.writer)
		}
		if !write {
			continue
		}
		for _, reader := range p.value.readers {
			if !reader.Finished() {
				found = append(found, reader)
			}
		}
	}
	return found
}

// Record notes an access. A writer must not finish before the users that it conflicts with.
func (t *Tracker[U]) Record(s Span, write bool, user U) {
	if s.Empty() {
		return
	}
	p := t.parts.first(s)
	exact := p != nil && p.span == s
	if write {
		if !exact {
			t.parts.erase(s, (*history[U]).copyFrom, (*history[U]).reset)
			p = t.parts.insert(s)
		}
		p.value.reset()
		p.value.writer, p.value.written = user, true
		return
	}
	if exact {
		p.value.addReader(user)
		return
	}
	t.parts.cut(s, (*history[U]).copyFrom)
	for rest := s; !rest.Empty(); rest.Lo = p.span.Hi {
		switch p = t.parts.first(rest); {
		case p == nil:
			p = t.parts.insert(rest)
		case p.span.Lo > rest.Lo:
			p = t.parts.insert(Span{rest.Lo, p.span.Lo})
		}
		p.value.addReader(user)
	}
}

// Prune forgets the parts of s whose users have all finished, and reports whether that was every part.
func (t *Tracker[U]) Prune(s Span) (idle bool) {
	idle = true
	for p := t.parts.first(s); p != nil; {
		next := t.parts.next(p, s)
		if p.value.idle() {
			p.value.reset()
			t.parts.remove(p)
		} else {
			idle = false
		}
		p = next
	}
	return idle
}
