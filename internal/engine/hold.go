package engine

import (
	"slices"
	"unsafe"
)

// OpenCL's own way to make a command wait for the host is a user event. Real
// drivers hang, stall or crash on those, so such commands wait here instead.

// holdGraph is the part of the order that knows what is held.
type holdGraph struct {
	lastHold      uint64
	heldBorrowers int // unfinished ops that were held, counted for each mapping that they borrow
	lastWalk      uint64
	foundHolds    []holdRef // scratch space for conflictingHolds
	toVisit       []*ticket // scratch space for walks
}

// ticket is a node of the graph of what waits in Go. Most stand for a held op. The
// others are placeholders (see drop.go), and joins, which stand for all that they wait for.
type ticket struct {
	op       *op // nil once the op has finished
	holds    []hold
	blockers int     // holds, positions and other things that it waits for
	worker   *worker // if it has been woken to take one

	placeholder, join bool
	failure           *failure // what a placeholder leaves in the bytes; nil if nothing

	stalls  int            // reasons why it waits for a holder; see stall.go
	stalled bool           // as its successors and its job have been told
	awaits  unsafe.Pointer // the channel whose receiver alone it waited for as it entered, if there is one
	level   int            // at least that of all that it waits for; see cycle.go
	seenBy  uint64         // the last walk that reached it
}

// hold is one access of a ticket. Later accesses that conflict with it wait until it is released.
type hold struct {
	*Access           // nil for a join, for a turn, and once released
	id         uint64 // 0 once released
	ticket     *ticket
	blockers   int
	stalls     int // blockers that are stalled
	successors []*hold

	turnOf     *Mapping // set if it is a turn to send on a channel, which delays only the sending
	follows    holdRef  // the last of its blockers
	mergedInto *hold
}

// holdRef names one use of a hold, since tickets are reused.
type holdRef struct {
	hold *hold
	id   uint64
}

func (h *hold) ref() holdRef { return holdRef{h, h.id} }

// get returns the hold, or nil if it has been released.
func (r holdRef) get() *hold {
	h := r.hold
	if h == nil || h.id != r.id {
		return nil
	}
	for h.mergedInto != nil {
		h = h.mergedInto
	}
	if h.id == 0 {
		return nil
	}
	return h
}

// Finished implements hazard.User.
func (r holdRef) Finished() bool { return r.get() == nil }

// Implies implements hazard.User. Held readers may be released in any order.
func (holdRef) Implies(holdRef) bool { return false }

// Join implements hazard.Joiner.
func (r holdRef) Join(others []holdRef) holdRef {
	t := &ticket{holds: make([]hold, 1), join: true}
	h := t.addHold(0, nil)
	h.waitFor(r.get())
	for _, other := range others {
		h.waitFor(other.get())
	}
	t.stalled = t.stalls > 0
	return h.ref()
}

// conflictingHolds returns a list that is valid until the next call.
func (a *Access) conflictingHolds() []holdRef {
	clear(order.foundHolds)
	order.foundHolds = a.Space.holds.Conflicts(order.foundHolds[:0], a.Span, a.Writes())
	return order.foundHolds
}

func anyHoldOn(accesses []Access) bool {
	for i := range accesses {
		if a := &accesses[i]; !a.Space.holds.Empty() && len(a.conflictingHolds()) > 0 {
			return true
		}
	}
	return false
}

// hold has the op wait in Go, behind the holds that it conflicts with.
func (o *op) hold() {
	t := o.newTicket()
	o.state = held
	o.ticket = t
	o.exec.wasHeld = true
	for i := range o.accesses {
		h := t.addHold(i, &o.accesses[i])
		for _, earlier := range h.conflictingHolds() {
			h.waitFor(earlier.get())
		}
	}
	for i := range o.accesses {
		h := &t.holds[i]
		h.Space.holds.Record(h.Span, h.Writes(), h.ref())
	}
	if o.Kind == Mapped {
		o.mapping = newMapping(o)
	}
	o.raiseLenders()
	t.addStalls(0)
	if err := o.deviceLost(); err != nil {
		o.drop(err, true)
	} else if t.blockers == 0 {
		order.ready.push(t)
	}
}

func (o *op) newTicket() *ticket {
	t, holds := o.spareTicket, len(o.accesses)
	o.spareTicket = nil
	if t == nil {
		t = new(ticket)
	}
	if o.Kind == Mapped && o.Mapper.Channel != nil {
		holds++ // its turn
	}
	*t = ticket{op: o, holds: slices.Grow(t.holds[:0], holds)[:holds]}
	return t
}

// leaveTicket parts a finished op from its ticket, which it keeps for reuse unless something may still point to it.
func (o *op) leaveTicket() {
	t := o.ticket
	if t.stalled {
		o.passOnStall(-1)
	}
	for range o.lenders {
		order.heldBorrowers--
	}
	t.op = nil
	t.addStalls(0)
	if o.state != held && o.mapping == nil {
		o.spareTicket = t
	}
}

func (t *ticket) addHold(i int, a *Access) *hold {
	order.lastHold++
	h := &t.holds[i]
	*h = hold{Access: a, id: order.lastHold, ticket: t, successors: h.successors[:0]}
	return h
}

func (h *hold) waitFor(earlier *hold) {
	if next := earlier.successors; len(next) == cap(next) {
		// Dropped readers are released ahead of their turn, and must not pile up.
		next = slices.DeleteFunc(next, func(h *hold) bool { return h.id == 0 })
		earlier.successors = slices.Grow(next, len(next))
	}
	earlier.successors = append(earlier.successors, h)
	t := h.ticket
	h.blockers++
	h.follows = earlier.ref()
	t.level = max(t.level, earlier.ticket.level)
	if h.turnOf == nil {
		t.blockers++
	}
	if earlier.ticket.stalled {
		h.stalls++
		t.addReason(earlier.ticket.awaits)
	}
}

// awaitEnd blocks the ticket until the positions have ended.
func (t *ticket) awaitEnd(positions []position) {
	for _, p := range positions {
		earlier := p.demand()
		earlier.wakes = append(earlier.wakes, t)
		t.blockers++
	}
}

func (t *ticket) unblock() {
	t.blockers--
	if t.blockers == 0 {
		order.ready.push(t)
	}
}

func (t *ticket) advance() {
	w := t.worker
	t.worker = nil
	switch {
	case t.op != nil:
		t.op.proceed()
	case t.placeholder:
		t.leaveFailure()
	case t.join:
		t.release()
	}
	if w != nil {
		w.wakeNext() // in case the op did not take it after all
	}
}

func (t *ticket) release() {
	for i := range t.holds {
		t.holds[i].release()
	}
}

func (h *hold) release() {
	h.id = 0
	for _, next := range h.successors {
		if next.id == 0 {
			continue
		}
		if h.ticket.stalled {
			next.stalls--
			next.ticket.addStalls(-1)
		}
		next.blockers--
		if next.turnOf == nil {
			next.ticket.unblock()
		} else {
			order.turns.push(next.turnOf)
		}
	}
	empty(&h.successors)
	if a := h.Access; a != nil {
		h.Access = nil
		a.Space.holds.Prune(a.Span)
	}
	h.follows = holdRef{}
}
