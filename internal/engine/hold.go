package engine

// OpenCL's own way to make a command wait for the host is a user event. Real
// drivers hang, stall or crash on those, so such commands wait here instead.

// ticket is a held op's place in the order. It outlives the op, which is pooled.
type ticket struct {
	op       *op // nil once the op has finished, and for a ghost
	job      *Job
	holds    []hold
	blockers int

	// A dropped op leaves a ghost in each space that it would have used. The ghost
	// keeps its successors behind its predecessors there, and no others: what was
	// cancelled while waiting for one buffer is no longer in the way of another.
	ghost   bool
	failure *failure // what the ghost leaves in the bytes; nil if nothing
}

// hold is one access of a ticket. Later accesses that conflict with it wait until it is released.
type hold struct {
	*access
	ticket     *ticket
	blockers   int
	successors []*hold
	released   bool
	turn       *Mapping // set if the access is a turn to send on a channel, which delays only the sending
	mark       uint64
}

// Finished implements hazard.User.
func (h *hold) Finished() bool { return h.released }

// Implies implements hazard.User. Held readers may be released in any order.
func (h *hold) Implies(*hold) bool { return false }

// Join implements hazard.Joiner. A join is a hold with no access and no ticket.
func (h *hold) Join(others []*hold) *hold {
	join := new(hold)
	for _, member := range append(others, h) {
		member.successors = append(member.successors, join)
		join.blockers++
		if order.census.includes(member.mark) {
			join.mark = member.mark
		}
	}
	return join
}

func (a *access) conflictingHolds() []*hold {
	clear(order.foundHolds)
	order.foundHolds = a.space.holds.Conflicts(order.foundHolds[:0], a.span, a.writes())
	return order.foundHolds
}

func anyHoldOn(accesses []access) bool {
	for i := range accesses {
		if a := &accesses[i]; !a.space.holds.Empty() && len(a.conflictingHolds()) > 0 {
			return true
		}
	}
	return false
}

// allAccesses adds, for MapTo, the turn on its channel.
func (c *Command) allAccesses() []access {
	if c.mapper != nil && c.mapper.Channel != nil {
		return c.accesses[:2]
	}
	return c.accesses
}

func (o *op) hold() {
	accesses := o.allAccesses()
	t := &ticket{op: o, job: o.run.job, holds: make([]hold, len(accesses))}
	o.state, o.ticket = held, t
	stalled := false
	for i := range t.holds {
		h := &t.holds[i]
		h.access, h.ticket = &accesses[i], t
		for _, earlier := range h.conflictingHolds() {
			earlier.successors = append(earlier.successors, h)
			h.blockers++
			stalled = stalled || order.census.includes(earlier.mark)
		}
		if i < len(o.accesses) {
			t.blockers += h.blockers
		}
	}
	for i := range t.holds {
		h := &t.holds[i]
		h.space.holds.Record(h.span, h.writes(), h)
	}
	if o.mapper != nil {
		o.mapping = newMapping(o)
	}
	if stalled {
		order.census.markFrom(&t.holds[0])
		announce() // it may have stalled a mapping that it borrows, and so made room
	}
	o.run.watch()
	if err := o.deviceLost(); err != nil {
		o.drop(err)
	} else if t.blockers == 0 {
		order.ready.push(t)
	}
}

func (t *ticket) unblock() {
	if t.blockers--; t.blockers == 0 {
		order.ready.push(t)
	}
}

func (t *ticket) advance() {
	if t.op != nil {
		t.op.proceed()
	}
	if !t.ghost {
		return
	}
	h := &t.holds[0]
	if h.writes() {
		// Until the commands before it have ended, they may still look at these bytes, or heal them.
		if t.awaitEnd(h.space.positions.Conflicts(nil, h.span, true), nil) {
			return
		}
		h.spoil(t.failure)
	}
	h.release()
	if h.host != nil {
		order.host.tidy(h.span)
	}
	h.access = nil
}

// awaitEnd blocks the ticket until the positions that are not on the given device have ended.
// It reports whether there were any.
func (t *ticket) awaitEnd(positions []position, except *Device) bool {
	for _, p := range positions {
		if p.queue.device != except {
			earlier := p.demand()
			earlier.wakes = append(earlier.wakes, t)
			t.blockers++
		}
	}
	return t.blockers > 0
}

func (t *ticket) release() {
	for i := range t.holds {
		t.holds[i].release()
	}
}

func (h *hold) release() {
	h.releaseSuccessors()
	h.space.holds.Prune(h.span)
}

func (h *hold) releaseSuccessors() {
	h.released = true
	for _, next := range h.successors {
		switch next.blockers--; {
		case next.ticket != nil && next.turn == nil:
			next.ticket.unblock()
		case next.blockers > 0:
		case next.turn != nil:
			order.turns.push(next.turn)
		default:
			next.releaseSuccessors() // a join
		}
	}
	h.successors = nil
}

// drop ends a held op without running it.
func (o *op) drop(cause error) {
	o.err, o.interrupted = cause, true
	left := o.failure()
	o.tellLenders(left)
	t := o.ticket
	for i := range o.accesses {
		h := &t.holds[i]
		order.census.noteEnd(h)
		own := *h.access // a ghost may wait for long, and must not keep the command's other memory alive
		h.access = &own
		h.ticket = &ticket{holds: t.holds[i : i+1], blockers: h.blockers, ghost: true, failure: left}
		if h.blockers == 0 {
			order.ready.push(h.ticket)
		}
	}
	t.holds = t.holds[len(o.accesses):]
	if o.mapping != nil {
		o.mapping.failed(cause)
	}
	o.finish()
}
