package engine

import (
	"iter"
	"slices"
	"unsafe"

	"github.com/clflow/clflow/internal/errs"
	"github.com/clflow/clflow/internal/hazard"
)

// Tickets wait only for earlier ones, with one exception: a mapping's unmap waits for the later commands
// that borrow its slice. If such a command waited for that unmap in turn, neither would end, so Start refuses it.
//
// Levels keep the search short. A ticket's level is at least that of all that it waits for, and a
// lender's is above its held borrowers'. So a command cannot be waiting for a mapping of a higher level than its own.

// walk visits t, and all that waits for it, up to a level. It passes over what it has visited since newWalk.
func (t *ticket) walk(maxLevel int, visit func(*ticket)) {
	base := len(order.toVisit)
	reach := func(t *ticket) {
		if t.seenBy != order.lastWalk && t.level <= maxLevel {
			t.seenBy = order.lastWalk
			order.toVisit = append(order.toVisit, t)
		}
	}
	reach(t)
	for len(order.toVisit) > base {
		t := nextToVisit()
		visit(t)
		for next := range t.successors {
			reach(next.ticket)
		}
		if t.op != nil {
			for lender := range t.op.lenders {
				reach(lender.ticket)
			}
		}
	}
}

func newWalk() { order.lastWalk++ }

// raiseLenders puts the mappings that a held op borrows from above its level.
func (o *op) raiseLenders() {
	level := o.ticket.level
	for lender := range o.lenders {
		order.heldBorrowers++
		newWalk()
		lender.ticket.walk(level, func(t *ticket) { t.level = level + 1 })
		pokeAllPools() // whatever is behind the lender now waits for more
	}
}

// checkCycles refuses a command that a mapping's unmap would wait for, and that would itself wait for that unmap.
func (e *execution) checkCycles(lenders []*Mapping) error {
	if !slices.ContainsFunc(e.ops, func(o *op) bool { return anyHoldOn(o.accesses) }) {
		return nil
	}
	maxLevel := -1
	for o, rank := range e.rehearse(func(t *ticket) int { return t.level + 1 }) {
		if len(o.borrowings) > 0 {
			maxLevel = max(maxLevel, rank-1)
		}
	}
	// A search for each lender would be quadratic, so one search from all of them first rules most out.
	newWalk()
	for _, m := range lenders {
		m.ticket.walk(maxLevel, func(*ticket) {})
	}
	var suspects []*Mapping
	for o := range e.rehearse(reached) {
		suspects = slices.AppendSeq(suspects, o.lenders)
	}
	checked := map[*Mapping]bool{}
	for _, m := range suspects {
		if !checked[m] && m.ticket.level <= maxLevel {
			if err := e.checkCycle(m, maxLevel); err != nil {
				return err
			}
		}
		checked[m] = true
	}
	return nil
}

// reached ranks the tickets that the current walk has visited above the others.
func reached(t *ticket) int {
	if t.seenBy == order.lastWalk {
		return 1
	}
	return 0
}

func (e *execution) checkCycle(m *Mapping, maxLevel int) error {
	newWalk()
	// A command that waits for m also delays the other mappings that it borrows, and they may delay earlier commands.
	for more := []*Mapping{m}; len(more) > 0; {
		for _, lender := range more {
			lender.ticket.walk(maxLevel, func(*ticket) {})
		}
		more = more[:0]
		for o := range e.rehearse(reached) {
			for lender := range o.lenders {
				if lender == m {
					return o.blame(errs.Invalidf("the slice is %s, whose unmap this command would both delay and wait for; "+
						"Copy between the buffers, or copy the slice first", m.loan.describe()))
				}
				if t := lender.ticket; reached(t) == 0 && t.level <= maxLevel {
					more = append(more, lender)
				}
			}
		}
	}
	return nil
}

// rank is an access of a job that has not entered the order, with the highest rank of all that it would wait for.
type rank int

func (rank) Finished() bool              { return false }
func (r rank) Implies(earlier rank) bool { return r >= earlier }

// rehearse yields the ops that would wait, directly or not, for a ticket of positive rank if the job entered now, with
// the highest such rank.
func (e *execution) rehearse(rankOf func(*ticket) int) iter.Seq2[*op, int] {
	return func(yield func(*op, int) bool) {
		r := rehearsal{rankOf, map[*Space]*hazard.Tracker[rank]{}, map[unsafe.Pointer]int{}}
		for _, o := range e.ops {
			for _, m := range o.Members {
				r.enter(m.Command, m.Accesses)
			}
			if o.Kind == Segment {
				continue
			}
			if highest := r.enter(o.Command, o.accesses); highest > 0 && !yield(o, highest) {
				return
			}
		}
	}
}

type rehearsal struct {
	rankOf func(*ticket) int
	spaces map[*Space]*hazard.Tracker[rank]
	turns  map[unsafe.Pointer]int
}

func (r rehearsal) enter(c *Command, accesses []Access) (highest int) {
	for i := range accesses {
		a := &accesses[i]
		for _, earlier := range a.conflictingHolds() {
			highest = max(highest, r.rankOf(earlier.get().ticket))
		}
		if tracker := r.spaces[a.Space]; tracker != nil {
			highest = max(highest, int(slices.Max(tracker.Conflicts([]rank{0}, a.Span, a.Writes()))))
		}
	}
	if c.Kind == Mapped && c.Mapper.Channel != nil {
		if last := order.lastTurns[c.Mapper.Channel]; last != nil {
			highest = max(highest, r.rankOf(last.ticket))
		}
		highest = max(highest, r.turns[c.Mapper.Channel])
		r.turns[c.Mapper.Channel] = highest
	}
	for i := 0; i < len(accesses) && highest > 0; i++ {
		a := &accesses[i]
		if r.spaces[a.Space] == nil {
			r.spaces[a.Space] = new(hazard.Tracker[rank])
		}
		r.spaces[a.Space].Record(a.Span, a.Writes(), rank(highest))
	}
	return highest
}
