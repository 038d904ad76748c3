package engine

import (
	"cmp"
	"errors"

	"github.com/clflow/clflow/internal/backend"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/clock"
)

// Everything in this file is done by the dispatcher, without the lock.

// issueBatch returns the first failure to release an event.
func (p *dispatcher) issueBatch(d *Device) (stray error) {
	waits := p.waits
	for _, o := range p.batch {
		p.events = p.events[:0]
		for ; len(waits) > 0 && waits[0].waiter == o; waits = waits[1:] {
			p.addWait(d, waits[0])
		}
		p.issue(d, o)
	}
	for _, q := range d.queues {
		p.flush(q)
	}
	for _, event := range p.toRelease {
		stray = cmp.Or(stray, d.Backend.ReleaseEvent(event))
	}
	empty(&p.batch)
	empty(&p.waits)
	return stray
}

func (p *dispatcher) addWait(d *Device, w crossWait) {
	if w.producer != nil {
		p.flush(w.producer.queue)
		w.event = w.producer.event
	} else if w.event != 0 {
		// Drivers hang, crash or carry on when given an event that has failed.
		if err := d.Backend.Failure(w.event); err != nil {
			p.giveUp(d, err)
		}
	}
	p.events = append(p.events, w.event)
}

func (p *dispatcher) flush(q *queue) {
	if p.dirty[q.index] {
		p.dirty[q.index] = false
		if err := q.device.Backend.Flush(q.backend); err != nil {
			p.giveUp(q.device, err)
		}
	}
}

func (p *dispatcher) giveUp(d *Device, cause error) {
	_ = d.loseLocking(cause)
	p.careful = true
}

func (p *dispatcher) issue(d *Device, o *op) {
	if o.trace != nil {
		o.trace.issued = clock.Now()
	}
	e := &p.encoder
	e.Begin(d.Backend, o.queue.backend, p.events)
	switch {
	case o.unmaps:
		p.issueUnmap(d, o)
	case o.Kind == Segment && o.err == nil:
		p.issueSegment(o)
	case !p.careful || p.screen(o):
		if err := e.Encode(&o.Work, o.bindings, o.checkpoint); err != nil {
			p.refused(o, err)
		} else if o.mapping != nil {
			o.mapping.data = e.Mapped
		}
	}
	// A marker stands in for an op that did not run, so that the op's successors still wait for its predecessors.
	if !p.careful || !d.isLostLocking() {
		if err := e.End(o.checkpoint); err != nil {
			p.giveUp(d, err)
		}
	}
	p.dirty[o.queue.index] = true
	o.event = e.Event
	for _, sub := range e.SubBuffers {
		o.garbage = append(o.garbage, backend.Garbage{Kind: cl.KindMem, Handle: cl.Handle(sub)})
	}
	e.SubBuffers = e.SubBuffers[:0]
}

func (p *dispatcher) issueSegment(o *op) {
	with, last := o.bindings, len(o.Members)-1
	for i, m := range o.Members {
		if !p.careful || p.screen(o.member(i)) {
			if err := p.encoder.Encode(&m.Work, with, o.checkpoint && i == last); err != nil {
				p.refused(o.member(i), err)
			}
		}
		if len(m.Refs) > 0 {
			with.Refs = with.Refs[m.refBytes():]
		}
	}
}

// screen fails the op if it must not run, and reports whether it may.
func (p *dispatcher) screen(o *op) bool {
	lock()
	defer unlock()
	if err := cmp.Or(o.Device.lost, o.err); err != nil {
		o.fail(err)
	} else {
		o.screen()
	}
	o.reportIfMember()
	return o.err == nil
}

func (p *dispatcher) refused(o *op, err error) {
	lock()
	defer unlock()
	p.careful = true
	if cl.Code(err) == cl.DeviceNotAvailable {
		o.Device.lose(err)
		err = o.Device.lost
	}
	o.fail(errors.Join(o.err, err))
	o.reportIfMember()
}

// issueUnmap goes ahead whatever has failed, and tries twice: memory that stays mapped can be neither used nor freed.
func (p *dispatcher) issueUnmap(d *Device, o *op) {
	if err := p.encoder.Unmap(&o.Work, o.bindings, o.mapping.data); err != nil {
		p.refused(o, err)
		if err := p.encoder.Unmap(&o.Work, o.bindings, o.mapping.data); err != nil {
			p.giveUp(d, err)
		}
	}
}
