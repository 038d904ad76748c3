package engine

import (
	"cmp"
	"slices"

	"github.com/clflow/clflow/internal/errs"
)

// gate is a line of blocked Starts, in the order of their calls. It is
// served before the lock is released, so a later Start never finds room that one of them could have.
type gate struct {
	waiting  []*blockedStart
	onAgenda bool
}

type blockedStart struct {
	exec    *execution
	called  uint64
	gate    *gate // nil once decided
	decided chan struct{}
	err     error
}

// enterUnlocking waits for room, and has the job enter the order unless it returns an error.
func (e *execution) enterUnlocking() error {
	if err := e.check(); err != nil {
		return err
	}
	g := e.closedGate()
	if g == nil {
		e.unreserve()
		return e.admit()
	}
	return e.awaitRoomUnlocking(g)
}

func (e *execution) awaitRoomUnlocking(g *gate) error {
	b := &blockedStart{exec: e, called: e.job.called, decided: make(chan struct{})}
	ctx, done := e.ctx, e.done
	g.add(b)
	order.blockedStarts++
	unlock()
	var cause error
	select {
	case <-b.decided:
	case <-done:
		cause = errs.Ended(ctx)
	}
	lock()
	if b.gate != nil {
		b.gate.remove(b)
		e.unreserve()
		b.decide(waitedInVain(cause))
	}
	return b.err
}

func waitedInVain(cause error) error {
	return errs.Chain("waiting for one of MaxJobs unfinished jobs to end", cause)
}

func (b *blockedStart) decide(err error) {
	b.err = err
	close(b.decided)
	order.blockedStarts--
	if order.blockedStarts == 0 && order.untidy {
		order.untidy = false
		order.host.tidy(allMemory)
	}
}

func (g *gate) find(b *blockedStart) int {
	i, _ := slices.BinarySearchFunc(g.waiting, b.called, func(other *blockedStart, called uint64) int {
		return cmp.Compare(other.called, called)
	})
	return i
}

func (g *gate) add(b *blockedStart) {
	b.gate = g
	g.waiting = slices.Insert(g.waiting, g.find(b), b)
}

func (g *gate) remove(b *blockedStart) {
	b.gate = nil
	g.waiting = deleteAt(g.waiting, g.find(b))
}

// poke has the gate served.
func (g *gate) poke() {
	if len(g.waiting) > 0 && !g.onAgenda {
		g.onAgenda = true
		order.gates.push(g)
	}
}

// serve enters the first job in the line, on behalf of its Start, if there is room for it.
func (g *gate) serve() {
	g.onAgenda = false
	if len(g.waiting) == 0 {
		return
	}
	b := g.waiting[0]
	e := b.exec
	next := e.closedGate()
	if next == g {
		return
	}
	g.remove(b)
	g.poke()
	if next != nil {
		next.add(b)
		return
	}
	e.unreserve()
	if cause := e.cancellation(); cause != nil {
		b.decide(waitedInVain(cause))
	} else if err := e.check(); err != nil {
		b.decide(err)
	} else {
		b.decide(e.admit())
	}
}
