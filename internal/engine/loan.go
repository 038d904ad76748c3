package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/clflow/clflow/internal/hazard"
	"github.com/clflow/clflow/internal/layout"
)

// loan is host memory that is not plain Go memory. A transfer that names it
// borrows it: the unmap, or the freeing of pinned memory, waits for the transfer.
type loan struct {
	span    hazard.Span
	mapping *Mapping // a claimed mapping, or
	memory  *Memory  // pinned memory or a wrapped buffer
	ended   bool
}

// Finished implements hazard.User.
func (l *loan) Finished() bool { return l.ended }

// Implies implements hazard.User.
func (l *loan) Implies(*loan) bool { return false }

// lend records loans as readers, because two read mappings may share an address.
func lend(l *loan) *loan {
	order.loans.Record(l.span, false, l)
	return l
}

func loansOn(span hazard.Span) []*loan { return order.loans.Conflicts(nil, span, true) }

// lendAnew is for an address that the driver has just handed out, and that may have been another's.
func lendAnew(l *loan) *loan {
	order.host.spoils.Heal(layout.Linear(int(l.span.Lo), int(l.span.Hi-l.span.Lo)))
	order.host.tidy(l.span)
	return lend(l)
}

func (l *loan) end() {
	l.ended = true
	order.loans.Prune(l.span)
}

func (l *loan) describe() string {
	switch {
	case l.mapping != nil:
		return "a mapping of " + l.mapping.access.describe()
	case l.memory.wrapped():
		return "the data of the wrapped buffer " + l.memory.Name
	}
	return "the pinned memory " + l.memory.Name
}

func (l *loan) borrow() {
	if l.mapping != nil {
		l.mapping.borrowers++
	} else {
		l.memory.users++
	}
}

func (l *loan) giveBack() {
	if l.mapping == nil {
		l.memory.unuse()
	} else if l.mapping.borrowers--; l.mapping.state == closing {
		l.mapping.tryUnmap()
	}
}

// findLoans notes whose memory each host slice is, and refuses those that may not be used.
func (r *Run) findLoans() error {
	var lenders []*Mapping
	for i := range r.ops {
		o := &r.ops[i]
		if !o.pinned {
			continue
		}
		if err := o.findLoans(); err != nil {
			return o.blame(err)
		}
		for _, l := range o.loans {
			if l.mapping != nil && !slices.Contains(lenders, l.mapping) {
				lenders = append(lenders, l.mapping)
			}
		}
	}
	if len(lenders) == 0 || !r.anyHeld() {
		return nil
	}
	for _, m := range lenders {
		if err := r.checkCycle(m); err != nil {
			return err
		}
	}
	return nil
}

// hostAccess is the last access of a transfer.
func (o *op) hostAccess() *access { return &o.accesses[len(o.accesses)-1] }

func (o *op) findLoans() error {
	a := o.hostAccess()
	o.loans = order.loans.Conflicts(o.loans[:0], a.span, true)
	mapped := slices.ContainsFunc(o.loans, func(l *loan) bool { return l.mapping != nil && l.span.Contains(a.span) })
	for _, l := range o.loans {
		switch {
		case l.mapping != nil && a.writes() && !l.mapping.access.writes():
			return Invalidf("the slice is %s that is ForRead", l.describe())
		case l.mapping != nil:
		case l.memory.wrapped() && !mapped:
			return Invalidf("the slice is %s; Copy that buffer, or wait for its Released", l.describe())
		case !l.memory.wrapped() && l.memory.closed:
			return fmt.Errorf("the slice is %s, which is %w", l.describe(), ErrClosed)
		}
	}
	return nil
}

// tellLenders remembers how a download into a mapping went, for the unmap to pass on to the buffer.
func (o *op) tellLenders(f *failure) {
	for _, l := range o.loans {
		if a := o.hostAccess(); l.mapping != nil && a.writes() && (f != nil || len(l.mapping.gaps) > 0) {
			buffer := *l.mapping.access
			buffer.footprint = &footprint{shape: a.shape.Shift(buffer.shape.Offset - int(l.span.Lo))}
			l.mapping.gaps = append(l.mapping.gaps, gap{buffer, f, o.run.job.started, o.index})
		}
	}
}

// passOnGaps goes by the order of the starts, since a dropped download fails ahead of its turn.
func (m *Mapping) passOnGaps() {
	slices.SortStableFunc(m.gaps, func(a, b gap) int {
		return cmp.Or(cmp.Compare(a.started, b.started), cmp.Compare(a.index, b.index))
	})
	for _, g := range m.gaps {
		if g.failure == nil {
			g.access.heal()
		} else if g.failure.concerns(m.closedAt) {
			g.access.spoil(g.failure)
		}
	}
}
