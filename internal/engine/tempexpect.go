package engine

import (
	"math"
	"slices"
)

// mayExpect reports whether the first op in the device's line for memory should go on waiting. It should if
// running work, which needs nothing from the program, will remove the reason for which the op got no block.
//
// An op that waits for memory on another device counts as running work, unless
// that op in turn waits for this one. Then the earlier of the two ops fails.
func (d *Device) mayExpect(result binding) bool {
	t := &d.temps
	if d.expects(result, &stuckSet{on: func(*temps) bool { return true }}) {
		t.defers = false
		return true
	}
	givesWay := func(other *temps) bool {
		return other == t || other.defers && other.waiting[0].compare(t.waiting[0]) > 0
	}
	if !d.expects(result, &stuckSet{on: givesWay}) {
		return false
	}
	if !t.defers {
		t.defers = true
		for other := range order.devices {
			other.pokePool()
		}
	}
	return true
}

func (d *Device) expects(result binding, stuck *stuckSet) bool {
	t := &d.temps
	switch {
	case result == early:
		return stuck.opsOf(t.needy[0]) < t.needy[0].unscheduled // any one of its ops will ask for the block
	case t.inDriver > 0 || result == short && t.charged > t.owned:
		return true
	case slices.ContainsFunc(t.owners, func(l *lease) bool { return stuck.opsOf(l) == 0 }):
		return true
	case result == short:
		for m := range d.budget.closing {
			if stuck.sparesUsersOf(m) {
				return true
			}
		}
	}
	return false
}

// stuckSet is the ops that wait for memory on chosen devices, and the ops behind them. It is computed at first use.
type stuckSet struct {
	on  func(*temps) bool // chooses among the devices on which an op waits
	ops map[*lease]int
}

func (s *stuckSet) find() {
	if s.ops != nil {
		return
	}
	s.ops = map[*lease]int{}
	newWalk()
	for d := range order.devices {
		if len(d.temps.waiting) == 0 || !s.on(&d.temps) {
			continue
		}
		for _, w := range d.temps.waiting {
			w.walk(math.MaxInt, func(t *ticket) {
				for i := 0; t.op != nil && i < len(t.op.leases); i++ {
					s.ops[t.op.leases[i]]++
				}
			})
		}
	}
}

// opsOf returns how many of the lease's ops are stuck.
func (s *stuckSet) opsOf(l *lease) int {
	// An op waits for a later op only through a mapping that the later op borrows. With no such
	// borrower, a lease whose ops all precede every waiting op cannot be stuck, and no walk is needed.
	precedes, last := order.heldBorrowers == 0, memoryWait{nil, l.exec.job.started, l.lastUse}
	for d := range order.devices {
		precedes = precedes && (len(d.temps.waiting) == 0 || last.compare(d.temps.waiting[0]) < 0)
	}
	if precedes {
		return 0
	}
	s.find()
	return s.ops[l]
}

// sparesUsersOf reports whether the commands that still use closed memory will all end, and so free it.
func (s *stuckSet) sparesUsersOf(m *Memory) bool {
	all := Access{Space: &m.space, Span: m.Extent(), Mode: Writes}
	if m.Buffer.Pinned && m.loan != nil {
		all.Space, all.Span = &order.host, m.loan.span
	}
	if m.Parent != nil || m.openSubs > 0 || all.Space.idle(all.Span) {
		return false
	}
	if len(all.conflictingHolds()) > 0 {
		s.find()
	}
	return !slices.ContainsFunc(all.conflictingHolds(), func(h holdRef) bool {
		return h.get().ticket.stalled || reached(h.get().ticket) > 0
	})
}
