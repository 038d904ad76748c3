package engine

import (
	"cmp"
	"fmt"
	"slices"
	"unsafe"

	"github.com/clflow/clflow/internal/errs"
)

// Start waits while a device has MaxJobs jobs that count. Every unfinished job counts, except that
// while any mapping is claimed, the stalled ones do not (see stall.go): the caller may be the holder, and
// waiting for a job that needs a holder could then be waiting for itself.
//
// That alone would let a producer make mappings without bound while its consumer holds one. So
// Start also waits while MaxJobs jobs are ahead of the receiver of the channel that it would send on.

// maxStalled bounds the jobs that MaxJobs does not count.
const maxStalled = 1 << 16

// admission is the part of the order that decides when Start waits.
type admission struct {
	claims        int // mappings that a holder has now
	blockedStarts int
}

// roster is a device's unfinished jobs.
type roster struct {
	jobs    map[*Job]struct{}
	stalled int
	gate    gate
	leads   map[unsafe.Pointer]*lead // by channel
}

// lead counts the jobs that are ahead of one channel's receiver: they wait for no
// other job's holder, and none of their mappings has been claimed.
type lead struct {
	gate
	device  *Device
	channel unsafe.Pointer
	jobs    int
}

// standing is how a job counts in its devices' rosters.
type standing struct {
	devicesPassed int // those on which it has found room
	stalledOps    int
	behind        bool // when it was admitted, it conflicted with a stalled op
	lead          *lead
}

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
	if order.blockedStarts--; order.blockedStarts == 0 && order.untidy {
		order.untidy = false
		order.host.tidy(allMemory)
	}
}

func (g *gate) find(b *blockedStart) int {
	i, _ := slices.BinarySearchFunc(g.waiting, b.called, func(other *blockedStart, called uint64) int { return cmp.Compare(other.called, called) })
	return i
}

func (g *gate) add(b *blockedStart) { b.gate, g.waiting = g, slices.Insert(g.waiting, g.find(b), b) }

func (g *gate) remove(b *blockedStart) {
	b.gate, g.waiting = nil, deleteAt(g.waiting, g.find(b))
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
	if g.onAgenda = false; len(g.waiting) == 0 {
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
	} else if cause := e.cancellation(); cause != nil {
		b.decide(waitedInVain(cause))
	} else if err := e.check(); err != nil {
		b.decide(err)
	} else {
		b.decide(e.admit())
	}
}

// closedGate returns where the job must wait, or nil. It need not wait on a device that will only fail it.
func (e *execution) closedGate() *gate {
	// It keeps the room that it has found on one device while it waits for another, or it might never find both at once.
	for ; e.devicesPassed < len(e.devices); e.devicesPassed++ {
		d := e.devices[e.devicesPassed]
		counted := len(d.jobs)
		if order.claims > 0 {
			counted -= d.stalled
		}
		if counted >= d.config.MaxJobs && d.unusable() == nil {
			return &d.gate
		}
	}
	if c := e.mapsTo; c != nil {
		d := c.Device
		if l := d.leads[c.Mapper.Channel]; l != nil && l.jobs >= d.config.MaxJobs && d.unusable() == nil && e.firstStalled() == nil {
			e.devicesPassed = 0
			return &l.gate
		}
	}
	return nil
}

// admit enters a job that has room, unless it would add to too many stalled ones.
func (e *execution) admit() error {
	for _, d := range e.devices {
		if d.stalled < maxStalled || order.claims == 0 {
			continue
		}
		if o := e.firstStalled(); o != nil {
			return o.blame(fmt.Errorf("%w: there are %d; Unmap before starting more", errs.ErrLimit, d.stalled))
		}
	}
	e.enter()
	return nil
}

func (e *execution) countIn() {
	for _, d := range e.devices {
		d.jobs[e.job] = struct{}{}
	}
	c := e.mapsTo
	if c == nil {
		return
	}
	if e.behind = e.firstStalled() != nil; !e.behind {
		d, ch := c.Device, c.Mapper.Channel
		if d.leads[ch] == nil {
			d.leads[ch] = &lead{device: d, channel: ch}
		}
		e.lead = d.leads[ch]
		e.lead.jobs++
	}
}

func (e *execution) countOut() {
	e.loseLead()
	for _, d := range e.devices {
		delete(d.jobs, e.job)
		d.gate.poke()
	}
}

func (e *execution) loseLead() {
	if l := e.lead; l != nil {
		e.lead = nil
		l.poke()
		if l.jobs--; l.jobs == 0 {
			delete(l.device.leads, l.channel)
		}
	}
}

// addStalledOps keeps the rosters up to date as the job's ops become stalled, and cease to be.
func (e *execution) addStalledOps(n int) {
	was := e.stalledOps > 0
	if e.stalledOps += n; was == (e.stalledOps > 0) {
		return
	}
	for _, d := range e.devices {
		d.stalled += n
		d.gate.poke()
	}
	e.recountTemps()
}

// noteClaim is called when a holder has claimed one of the job's mappings.
func (e *execution) noteClaim() {
	e.loseLead()
	if order.claims++; order.claims == 1 && order.blockedStarts > 0 {
		for d := range order.devices {
			d.gate.poke()
		}
	}
}

// openGates lets every blocked Start learn that the device is closed or lost.
func (r *roster) openGates() {
	r.gate.poke()
	for _, l := range r.leads {
		l.poke()
	}
}
