package engine

import (
	"fmt"
	"slices"

	"github.com/clflow/clflow/internal/hazard"
)

// maxStalled bounds the jobs that MaxJobs does not count.
const maxStalled = 1 << 16

// census marks the holds, and counts the jobs, that cannot end before some claimed
// mapping is unmapped. It is taken only when a limit is near, and then kept up to
// date as jobs come and go and mappings are claimed.
type census struct {
	epoch uint64
	valid bool
	stale bool // since an unmap or a drop, it may mark too much
	grace int  // how many more times it may be used although stale
	stack []*hold
}

// exactCensus is the size up to which a stale census is always taken again. A larger one is used
// for a while longer, or a long line of mappings would cost quadratic time. That errs only by
// letting a few more jobs start.
const exactCensus = 1024

func (c *census) includes(mark uint64) bool { return c.valid && mark == c.epoch }

func (c *census) restart() {
	c.epoch, c.valid, c.stale = c.epoch+1, true, false
	for d := range order.devices {
		d.stalled = 0
	}
}

func (c *census) take() {
	if c.stale {
		c.grace--
	}
	if c.valid && c.grace >= 0 {
		return
	}
	c.restart()
	for m := range order.claimed {
		c.markFrom(m.hold)
	}
	c.grace = 0
	for d := range order.devices {
		c.grace += max(d.stalled-exactCensus, 0) / 16
	}
}

// noteClaim keeps a census that there is. With none near a limit, it is cheaper to take a new one later.
func (c *census) noteClaim(h *hold) {
	if c.valid = c.valid && (!c.stale || c.grace > 0); c.valid {
		c.markFrom(h)
	}
}

// noteEnd is for a hold that no longer waits for, or no longer is, what it was.
func (c *census) noteEnd(h *hold) { c.stale = c.stale || c.includes(h.mark) }

// markFrom marks the hold and everything that waits for it.
func (c *census) markFrom(first *hold) {
	visit := func(h *hold) {
		if h.mark != c.epoch && !h.released {
			h.mark, c.stack = c.epoch, append(c.stack, h)
		}
	}
	for visit(first); len(c.stack) > 0; {
		h := c.stack[len(c.stack)-1]
		c.stack = slices.Delete(c.stack, len(c.stack)-1, len(c.stack))
		for _, next := range h.successors {
			visit(next)
		}
		t := h.ticket
		if t == nil {
			continue // a join
		}
		for i := range t.holds {
			visit(&t.holds[i])
		}
		if t.op == nil {
			continue
		}
		for _, l := range t.op.loans {
			if l.mapping != nil {
				visit(l.mapping.hold)
			}
		}
		if t.job.mark != c.epoch {
			t.job.mark = c.epoch
			for _, d := range t.job.run.devices {
				d.stalled++
			}
		}
	}
}

// full reports whether Start must wait. It need not on a device that will only fail the job.
func (d *Device) full() bool {
	if len(d.jobs) < d.config.MaxJobs || d.unusable() != nil {
		return false
	}
	order.census.take()
	return len(d.jobs)-d.stalled >= d.config.MaxJobs
}

// checkLimit refuses only a job that would add to the stalled ones, so that other work goes on.
func (r *Run) checkLimit() error {
	for _, d := range r.devices {
		if len(d.jobs) < maxStalled {
			continue
		}
		c := &order.census
		if c.take(); d.stalled >= maxStalled && c.stale {
			c.valid = false // never refuse on an estimate
			c.take()
		}
		if d.stalled < maxStalled {
			continue
		}
		for o := range r.wouldStall {
			return o.blame(fmt.Errorf("%w: there are %d; Unmap before starting more", ErrLimit, d.stalled))
		}
	}
	return nil
}

// anyHeld reports whether some command of the job would wait for a hold that there is now.
func (r *Run) anyHeld() bool {
	for i := range r.ops {
		if anyHoldOn(r.ops[i].allAccesses()) {
			return true
		}
	}
	return false
}

// checkCycle refuses a transfer that m's unmap would wait for, and that would itself wait for that unmap.
func (r *Run) checkCycle(m *Mapping) error {
	c := &order.census
	c.restart()
	defer func() { c.valid = false }()
	c.markFrom(m.hold)
	// A stalled transfer also delays the other mappings that it borrows, and they may stall earlier commands.
	for grew := true; grew; {
		grew = false
		for o := range r.wouldStall {
			for _, l := range o.loans {
				if l.mapping == m {
					return o.blame(Invalidf("the slice is %s, whose unmap this transfer would both delay and wait for; "+
						"Copy between the buffers, or copy the slice first", l.describe()))
				}
				if l.mapping != nil && !c.includes(l.mapping.hold.mark) {
					c.markFrom(l.mapping.hold)
					grew = true
				}
			}
		}
	}
	return nil
}

// pretended is an access of a job that has not entered the order.
type pretended struct{}

func (pretended) Finished() bool         { return false }
func (pretended) Implies(pretended) bool { return true }

// wouldStall yields the ops that would wait for a marked hold if the job entered now.
func (r *Run) wouldStall(yield func(*op) bool) {
	stalled := map[*space]*hazard.Tracker[pretended]{}
	marked := func(h *hold) bool { return order.census.includes(h.mark) }
	waits := func(a access) bool {
		return slices.ContainsFunc(a.conflictingHolds(), marked) ||
			stalled[a.space] != nil && len(stalled[a.space].Conflicts(nil, a.span, a.writes())) > 0
	}
	for i := range r.ops {
		o := &r.ops[i]
		if !slices.ContainsFunc(o.allAccesses(), waits) {
			continue
		}
		for _, a := range o.allAccesses() {
			if stalled[a.space] == nil {
				stalled[a.space] = new(hazard.Tracker[pretended])
			}
			stalled[a.space].Record(a.span, a.writes(), pretended{})
		}
		if !yield(o) {
			return
		}
	}
}
