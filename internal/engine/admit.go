package engine

import (
	"fmt"
	"unsafe"

	"github.com/clflow/clflow/internal/errs"
)

// Start waits while a device has MaxJobs jobs that count. Every unfinished job counts, except that
// while any mapping is claimed, the stalled ones do not (see stall.go): the caller may be the holder, and
// waiting for a job that needs a holder could then be waiting for itself.
//
// That alone would let a producer make mappings without bound whenever one is claimed. So a
// job with a MapTo also waits while MaxJobs jobs wait for the receiver of its channel to claim theirs.

// maxStalled bounds the jobs that MaxJobs does not count.
const maxStalled = 1 << 16

// admission is the part of the order that decides when Start waits.
type admission struct {
	claimsOn      map[unsafe.Pointer]int // mappings that a holder has now, by their channel; nil is that of Map
	blockedStarts int
}

// roster is a device's unfinished jobs.
type roster struct {
	jobs     map[*Job]struct{}
	stalled  int
	reserved int // Starts that have found room here, and wait for another device
	gate     gate
	leads    map[unsafe.Pointer]*lead // by channel
}

// lead is the jobs by which a producer is ahead of one channel's receiver: they have a
// MapTo, none of their mappings has been claimed, and they wait for no other holder.
type lead struct {
	gate
	device  *Device
	channel unsafe.Pointer
	jobs    int
	behind  int // how many of the jobs wait for an earlier mapping's unmap
}

// standing is how a job counts in its devices' rosters.
type standing struct {
	reservedOn int // how many of its devices, from the first, keep a place for it
	stalledOps int
	lead       *lead
	behind     bool
}

// closedGate returns where the job must wait, or nil. It need not wait on a device that will only fail it.
func (e *execution) closedGate() *gate {
	if c := e.mapsTo; c != nil && c.Device.unusable() == nil {
		if l := c.Device.leads[c.Mapper.Channel]; l != nil && l.bars(e) {
			e.unreserve()
			return &l.gate
		}
	}
	// The job keeps each place that it gets, or it might never have one on two devices at once.
	// All jobs visit the devices in the same order, so they cannot deadlock.
	for ; e.reservedOn < len(e.devices); e.reservedOn++ {
		d := e.devices[e.reservedOn]
		counted := len(d.jobs) + d.reserved
		if len(order.claimsOn) > 0 {
			counted -= d.stalled
		}
		if counted >= d.config.MaxJobs && d.unusable() == nil {
			return &d.gate
		}
		d.reserved++
	}
	return nil
}

func (e *execution) unreserve() {
	for _, d := range e.devices[:e.reservedOn] {
		d.reserved--
		d.gate.poke()
	}
	e.reservedOn = 0
}

// bars reports whether a job that would send on the lead's channel must wait in Start. While no mapping is
// claimed, the device's gate is enough. While the channel's receiver holds a mapping, Start's caller may be that
// receiver, and would wait for itself: so the job is let in if it, or a job of the lead, waits for an unmap.
func (l *lead) bars(e *execution) bool {
	if l.jobs < l.device.config.MaxJobs || len(order.claimsOn) == 0 {
		return false
	}
	return order.claimsOn[l.channel] == 0 || l.behind == 0 && e.firstStalled() == nil
}

// admit enters a job that has room, unless the job would stall on a device that has maxStalled stalled jobs.
func (e *execution) admit() error {
	for _, d := range e.devices {
		if d.stalled < maxStalled || len(order.claimsOn) == 0 {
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
	if c := e.mapsTo; c != nil {
		d, ch := c.Device, c.Mapper.Channel
		if d.leads[ch] == nil {
			d.leads[ch] = &lead{device: d, channel: ch}
		}
		e.lead = d.leads[ch]
		e.behind = e.firstStalled() != nil
		e.lead.jobs++
		e.lead.behind += changeOf(false, e.behind)
	}
}

func (e *execution) countOut() {
	e.leaveLead()
	for _, d := range e.devices {
		delete(d.jobs, e.job)
		d.gate.poke()
	}
}

func (e *execution) leaveLead() {
	if l := e.lead; l != nil {
		e.lead = nil
		l.poke()
		l.behind += changeOf(e.behind, false)
		l.jobs--
		if l.jobs == 0 {
			delete(l.device.leads, l.channel)
		}
	}
}

// addStalledOps keeps the rosters up to date as the job's ops become stalled, and cease to be.
func (e *execution) addStalledOps(n int) {
	was := e.stalledOps > 0
	e.stalledOps += n
	if was == (e.stalledOps > 0) {
		return
	}
	for _, d := range e.devices {
		d.stalled += n
		d.gate.poke()
	}
}

// addClaims counts the mappings of a channel that are claimed or unmapped.
func addClaims(channel unsafe.Pointer, n int) {
	order.claimsOn[channel] += n
	if order.claimsOn[channel] == 0 {
		delete(order.claimsOn, channel)
	}
	if order.blockedStarts == 0 {
		return
	}
	for d := range order.devices {
		d.gate.poke()
		if l := d.leads[channel]; l != nil {
			l.poke()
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
