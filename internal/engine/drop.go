package engine

// A dropped op ends at once, without waiting for what it waited for. But the bytes that it would have
// written are spoiled only from its place in the order on, so it leaves a placeholder for each of its writes.
// A placeholder waits only for the op's predecessors in its own space, so an op that was cancelled while
// it waited for buffer A no longer delays the users of buffer B.

// drop ends a held op without running it.
func (o *op) drop(cause error, interrupted bool) {
	o.err, o.interrupted = cause, interrupted
	left := o.newFailure()
	o.tellLenders(left)
	t := o.ticket
	holds := t.holds[:len(o.accesses)]
	t.holds = t.holds[len(holds):] // at most a turn
	t.blockers = -1                // so that it is never ready again
	for i := range holds {
		h := &holds[i]
		t.stalls -= h.stalls
		h.ticket = &ticket{
			holds: holds[i : i+1], blockers: h.blockers, placeholder: true, failure: left,
			stalls: h.stalls, stalled: t.stalled, awaits: t.awaits, level: t.level,
		}
	}
	for i := range holds {
		holds[i].ticket.takePlace()
	}
	if o.mapping != nil {
		o.mapping.dropped(cause)
	}
	o.finish()
}

func (t *ticket) takePlace() {
	h := &t.holds[0]
	t.addStalls(0)
	if !h.Writes() {
		h.release() // later writers wait for the earlier ones themselves
		return
	}
	own := *h.Access // a placeholder may wait for long, and must not keep the command's other memory alive
	h.Access = &own
	if t.blockers == 0 {
		order.ready.push(t)
	} else if earlier := h.follows.get(); h.blockers == 1 && earlier != nil && earlier.supersededBy(h) {
		earlier.absorb(h)
	}
}

// supersededBy reports whether h is a placeholder whose failure nobody could see, because the next placeholder overwrites the failure.
func (h *hold) supersededBy(next *hold) bool {
	t := h.ticket
	if !t.placeholder || h.Span != next.Span || h.Shape != next.Shape || next.ticket.failure == nil {
		return false
	}
	if h.Host != nil && t.failure != nil && t.failure.job.exec != nil {
		return false // a failure in host memory is seen by later starts until its job ends
	}
	for _, other := range h.successors {
		if other != next && other.id != 0 {
			return false
		}
	}
	return true
}

// absorb makes one placeholder of two, so that any number of cancelled jobs behind a mapping cost the memory of one.
func (h *hold) absorb(next *hold) {
	h.ticket.failure = next.ticket.failure
	h.successors = next.successors
	for _, later := range h.successors {
		later.follows = h.ref()
	}
	next.mergedInto, next.successors, next.Access, next.follows = h, nil, nil, holdRef{}
}

// leaveFailure ends a placeholder that nothing blocks any more.
func (t *ticket) leaveFailure() {
	a := t.holds[0].Access
	// Until the commands before it have ended, they may still look at these bytes, or heal them.
	if earlier := a.Space.positions.Conflicts(nil, a.Span, true); len(earlier) > 0 {
		t.awaitEnd(earlier)
		return
	}
	a.spoil(t.failure)
	t.release()
	if a.Host != nil {
		order.host.tidy(a.Span)
	}
}
