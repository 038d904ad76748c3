package engine

import "unsafe"

// A ticket is stalled if it cannot end until a holder acts: it is a Map or a MapTo that has not been
// given up, or it waits for a stalled ticket. Each ticket counts its reasons, and tells its successors only when
// the count leaves or reaches zero. That mostly happens once each, so a long line of mappings costs linear time.

// addReason counts a reason for a ticket that is entering, and so has no successors to tell.
// The channel is where the mapping that causes the stall is sent.
func (t *ticket) addReason(channel unsafe.Pointer) {
	t.stalls++
	if t.stalls > 1 && t.awaits != channel {
		channel = nil
	}
	t.awaits = channel
}

// addStalls changes the number of the ticket's reasons, and passes on what follows from that.
func (t *ticket) addStalls(n int) {
	t.stalls += n
	if t.stalled == (t.stalls > 0) {
		return
	}
	base := len(order.toVisit)
	order.toVisit = append(order.toVisit, t)
	for len(order.toVisit) > base {
		t := nextToVisit()
		if t.stalled == (t.stalls > 0) {
			continue
		}
		change := -1
		t.stalled = !t.stalled
		if t.stalled {
			change = 1
		}
		for next := range t.successors {
			next.stalls += change
			next.ticket.stalls += change
			order.toVisit = append(order.toVisit, next.ticket)
		}
		if t.op != nil {
			t.op.passOnStall(change)
		}
	}
}

func nextToVisit() *ticket {
	last := len(order.toVisit) - 1
	t := order.toVisit[last]
	order.toVisit[last] = nil
	order.toVisit = order.toVisit[:last]
	return t
}

// successors yields the holds that wait for the ticket.
func (t *ticket) successors(yield func(*hold) bool) {
	for i := range t.holds {
		for _, next := range t.holds[i].successors {
			if next.id != 0 && !yield(next) {
				return
			}
		}
	}
}

// passOnStall tells the op's job, its leases, and the mappings whose unmaps wait for it.
func (o *op) passOnStall(change int) {
	if e := o.exec; change > 0 && e.lead != nil && o.ticket.awaits != e.lead.channel {
		e.leaveLead()
	}
	o.exec.addStalledOps(change)
	for _, l := range o.leases {
		l.stalled += change
		l.relist()
	}
	if o.Device != nil {
		o.Device.pokePool() // a closed buffer may now be stalled too
	}
	for lender := range o.lenders {
		lender.ticket.addStalls(change)
	}
}

// firstStalled returns the first op of a job, which has not entered, that would wait for another job's holder.
func (e *execution) firstStalled() *op {
	for _, o := range e.ops {
		for i := range o.accesses {
			for _, earlier := range o.accesses[i].conflictingHolds() {
				if earlier.get().ticket.stalled {
					return o
				}
			}
		}
	}
	return nil
}
