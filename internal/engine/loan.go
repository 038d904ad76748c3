package engine

import (
	"cmp"
	"fmt"
	"slices"
	"unsafe"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/errs"
	"github.com/clflow/clflow/internal/hazard"
	"github.com/clflow/clflow/internal/layout"
)

// hostMemory is the part of the order that knows the host's memory.
type hostMemory struct {
	host       Space
	loans      hazard.Tracker[*loan]
	pins       int
	foundLoans []*loan // scratch space

	untidy bool // spoiled bytes were remembered for the sake of blocked Starts
}

// loan is host memory that is not plain Go memory. A command that names it
// borrows it: the unmap, or the freeing of pinned memory, waits for that command.
type loan struct {
	span    hazard.Span
	mapping *Mapping // a claimed mapping, or
	memory  *Memory  // pinned memory or a wrapped buffer
	ended   bool
}

// borrowing is an op's access to a loan.
type borrowing struct {
	loan   *loan
	access *Access
}

// Finished implements hazard.User.
func (l *loan) Finished() bool { return l.ended }

// Implies implements hazard.User.
func (l *loan) Implies(*loan) bool { return false }

func hostSpan(p unsafe.Pointer, size int) hazard.Span {
	return hazard.Span{Lo: uintptr(p), Hi: uintptr(p) + uintptr(size)}
}

// lend records loans as readers, because two read mappings may share an address.
func lend(l *loan) *loan {
	order.loans.Record(l.span, false, l)
	return l
}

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
		return
	}
	l.mapping.borrowers--
	if l.mapping.state == givenUp {
		l.mapping.tryUnmap()
	}
}

// lenders yields the mappings that the op borrows from.
func (o *op) lenders(yield func(*Mapping) bool) {
	for _, b := range o.borrowings {
		if b.loan.mapping != nil && !yield(b.loan.mapping) {
			return
		}
	}
}

// usesLockedPages reports whether the op's host slice is memory that its own device has pinned.
func (o *op) usesLockedPages() bool {
	return slices.ContainsFunc(o.borrowings, func(b borrowing) bool {
		m := b.loan.memory
		if m == nil {
			m = b.loan.mapping.access.Memory
		}
		return m.Device == o.Device && m.Flags&cl.AllocHostPtr != 0 && b.loan.span.Contains(b.access.Span)
	})
}

// findLoans notes whose memory each host slice is, and refuses those that may not be used.
func (e *execution) findLoans() error {
	lenders := make([]*Mapping, 0, 8)
	newWalk() // only to list each lender once
	for _, o := range e.ops {
		empty(&o.borrowings)
		for i := range o.accesses {
			if a := &o.accesses[i]; a.Host != nil {
				if err := o.findLoansOn(a); err != nil {
					return o.blame(err)
				}
			}
		}
		for m := range o.lenders {
			if m.ticket.seenBy != order.lastWalk {
				m.ticket.seenBy = order.lastWalk
				lenders = append(lenders, m)
			}
		}
	}
	if len(lenders) == 0 {
		return nil
	}
	return e.checkCycles(lenders)
}

func (o *op) findLoansOn(a *Access) error {
	if order.loans.Empty() {
		return nil
	}
	loans := order.loans.Conflicts(order.foundLoans, a.Span, true)
	defer func() {
		order.foundLoans = loans
		empty(&order.foundLoans)
	}()
	mapped := slices.ContainsFunc(loans, func(l *loan) bool { return l.mapping != nil && l.span.Contains(a.Span) })
	for _, l := range loans {
		switch {
		case l.mapping != nil && a.Writes() && !l.mapping.access.Writes():
			return errs.Invalidf("the slice is %s that is ForRead", l.describe())
		case l.mapping != nil:
		case l.memory.wrapped() && !mapped:
			return errs.Invalidf("the slice is %s; Copy that buffer, or wait for its Released", l.describe())
		case !l.memory.wrapped() && l.memory.closed:
			return fmt.Errorf("the slice is %s, which is %w", l.describe(), errs.ErrClosed)
		}
		o.borrowings = append(o.borrowings, borrowing{l, a})
	}
	return nil
}

// sliceWrite is a command's write to a mapping's slice. With a failure it spoils the bytes, and with none it heals them.
type sliceWrite struct {
	inBuffer Access
	failure  *failure
	started  uint64
	index    int
}

// tellLenders remembers how the op's writes to mappings went, for their unmaps to pass on to the buffers.
func (o *op) tellLenders(f *failure) {
	for _, b := range o.borrowings {
		if m := b.loan.mapping; m != nil && b.access.Writes() && (f != nil || len(m.writes) > 0) {
			inBuffer := m.access
			inBuffer.Footprint = &Footprint{Shape: b.access.Shape.Shift(m.access.Shape.Offset - int(b.loan.span.Lo))}
			m.writes = append(m.writes, sliceWrite{inBuffer, f, o.exec.job.started, o.index})
		}
	}
}

// passOnWrites goes by the order of the starts, since a dropped command fails ahead of its turn.
func (m *Mapping) passOnWrites() {
	slices.SortStableFunc(m.writes, func(a, b sliceWrite) int {
		return cmp.Or(cmp.Compare(a.started, b.started), cmp.Compare(a.index, b.index))
	})
	for _, w := range m.writes {
		if w.failure == nil {
			w.inBuffer.heal()
		} else if w.failure.concerns(m.givenUpAt) {
			w.inBuffer.spoil(w.failure)
		}
	}
	m.writes = nil
}
