package engine

import (
	"cmp"
	"errors"
	"slices"

	"github.com/clflow/clflow/internal/cl"
)

const (
	// batchSize bounds how long the device waits for a flush while a long job is being enqueued.
	batchSize = 256
	// maxInFlight bounds the driver's memory, which is about a kilobyte for each command.
	maxInFlight = 8192
	// maxChain bounds a chain of events that wait for one another. Drivers free such a
	// chain recursively, and a long one overflows their stack.
	maxChain = 2048
)

// dispatcher makes a device's driver calls in the order in which its ops were scheduled.
// It is a role, not a goroutine: whoever leaves work behind takes it if it is free.
// Its fields belong to the holder of the role, who uses them without the lock.
type dispatcher struct {
	batch   []*op
	waits   []crossWait // of the batch's ops, in order
	trash   []garbage
	careful bool // bytes may be spoiled, so each op is screened under the lock
	dirty   [maxQueues]bool
	events  []cl.Event
	sender  sender

	background func() // dispatchInBackground, bound once so that starting it allocates nothing
}

// crossWait is an edge between two queues.
type crossWait struct {
	waiter   *op
	event    cl.Event
	producer *op // set instead of event if it is in the same batch
}

func (d *Device) kick() {
	if !d.kicked {
		d.kicked, order.kicked = true, append(order.kicked, d)
	}
}

func (d *Device) dispatchInBackground() {
	lock()
	defer unlock()
	d.dispatch()
}

// dispatch does the work that is waiting now, and gives up the role. It kicks the device if
// more has come, so that nobody's Start is kept busy with the commands of others.
func (d *Device) dispatch() {
	for last := d.lastSeq; d.takeBatch(); {
		wakeDispatchers(false)
		order.mu.Unlock()
		stray := d.dispatcher.issueBatch(d)
		lock()
		if stray != nil && d.lost == nil {
			d.stray = cmp.Or(d.stray, stray)
		}
		d.publish()
		if d.backlog.len() == 0 || d.backlog.all()[0].seq > last {
			if d.backlog.len() > 0 || len(d.trash) > 0 {
				d.kick()
			}
			break
		}
	}
	d.dispatching = false
	if d.closed {
		announce()
	}
}

// takeBatch moves the next ops and the trash to the dispatcher, and reports whether there were any.
func (d *Device) takeBatch() bool {
	p := &d.dispatcher
	p.trash, d.trash = d.trash, p.trash[:0]
	p.careful = d.lost != nil
	inFlight := -d.backlog.len()
	for _, q := range d.queues {
		inFlight += q.ops.len()
	}
	var previous [maxQueues]*op
	for d.backlog.len() > 0 && len(p.batch) < batchSize {
		o := d.backlog.all()[0]
		if inFlight >= maxInFlight || !d.resolveWaits(o) {
			d.paused = true // the waiters kick the device as they make progress
			break
		}
		d.backlog.pop()
		if d.paused && !o.unmaps {
			o.err = Ended(o.run.ctx)
			o.interrupted = o.err != nil
		}
		// A job's last op on each queue needs an event, and so does the batch's.
		if before := previous[o.queue.index]; before != nil && before.run != o.run {
			before.checkpoint = true
		}
		if o.queue.taken == o.queue.ended {
			o.queue.busySince = Now()
		}
		previous[o.queue.index], o.queue.taken = o, o.seq
		p.careful = p.careful || o.err != nil || o.nearSpoils()
		p.batch = append(p.batch, o)
	}
	for _, last := range previous {
		if last != nil {
			last.checkpoint = true
		}
	}
	d.paused = d.paused && d.backlog.len() > 0
	return len(p.batch) > 0 || len(p.trash) > 0
}

// resolveWaits finds the events for the op's unfinished waits. It reports false if one would make too long a chain.
func (d *Device) resolveWaits(o *op) bool {
	p := &d.dispatcher
	start := len(p.waits)
	o.depth = 0
	for i, seq := range &o.waits {
		if seq == 0 || seq <= d.queues[i].ended {
			continue
		}
		onward := position{d.queues[i], seq}.onward()
		producer := onward[slices.IndexFunc(onward, func(o *op) bool { return o.checkpoint })]
		if o.depth = max(o.depth, producer.depth+1); o.depth > maxChain {
			p.waits = p.waits[:start]
			return false
		}
		// An op of an earlier batch may end and be reused while the lock is not held. Its event
		// stays valid, since only the dispatcher releases events.
		if producer.seq <= producer.queue.issued {
			p.waits = append(p.waits, crossWait{waiter: o, event: producer.event})
		} else {
			p.waits = append(p.waits, crossWait{waiter: o, producer: producer})
		}
	}
	return true
}

// issueBatch runs without the lock, as does the rest of the dispatcher. It returns the first failure to release a handle.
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
	for _, g := range p.trash {
		stray = cmp.Or(stray, d.release(g.kind, g.handle))
		if g.released != nil {
			close(g.released)
		}
	}
	clear(p.batch)
	clear(p.waits)
	clear(p.trash)
	p.batch, p.waits = p.batch[:0], p.waits[:0]
	return stray
}

func (p *dispatcher) addWait(d *Device, w crossWait) {
	if w.producer != nil {
		p.flush(w.producer.queue)
		w.event = w.producer.event
	} else if w.event != 0 {
		// Drivers hang, crash or carry on when given an event that has failed.
		if _, err := d.driver.Ended(w.event); err != nil {
			p.giveUp(d, err)
		}
	}
	p.events = append(p.events, w.event)
}

func (p *dispatcher) flush(q *queue) {
	if p.dirty[q.index] {
		p.dirty[q.index] = false
		if err := q.device.driver.Flush(q.handle); err != nil {
			p.giveUp(q.device, err)
		}
	}
}

func (p *dispatcher) giveUp(d *Device, cause error) {
	_ = d.loseUnlocked(cause)
	p.careful = true
}

func (p *dispatcher) issue(d *Device, o *op) {
	if o.trace != nil {
		o.trace.issued = Now()
	}
	if o.unmaps {
		p.issueUnmap(d, o)
		return
	}
	if p.careful && !p.screen(d, o) {
		return
	}
	if o.err == nil {
		result, err := p.send(o, o.send)
		if o.mapping != nil {
			o.mapping.data = result.Mapped
		}
		if err == nil {
			return
		}
		p.refused(o, err)
	}
	// A marker takes the op's place, for those that wait for it and for what it waited for.
	if o.checkpoint || len(p.events) > 0 {
		if _, err := p.send(o, func(s *sender, _ *op) { s.next(cl.OpMarker) }); err != nil {
			p.giveUp(d, err)
		}
	}
}

// screen sets o.err if the op must not run, and reports whether the device still takes commands.
func (p *dispatcher) screen(d *Device, o *op) bool {
	lock()
	defer unlock()
	if err := cmp.Or(d.lost, o.err); err != nil {
		o.fail(err)
	} else {
		o.screen()
	}
	return d.lost == nil
}

func (p *dispatcher) refused(o *op, err error) {
	lock()
	defer unlock()
	p.careful = true
	if cl.Code(err) == cl.DeviceNotAvailable {
		o.device.lose(err)
		err = o.device.lost
	}
	o.fail(errors.Join(o.err, err))
}

// issueUnmap goes ahead whatever has failed, and tries twice: memory that stays mapped can be neither used nor freed.
func (p *dispatcher) issueUnmap(d *Device, o *op) {
	unmap := func(s *sender, o *op) { s.unmap(o.accesses[0].memory.handle, o.mapping.data) }
	if _, err := p.send(o, unmap); err != nil {
		p.refused(o, err)
		if _, err := p.send(o, unmap); err != nil {
			p.giveUp(d, err)
		}
	}
}

func (p *dispatcher) send(o *op, calls func(*sender, *op)) (cl.Enqueued, error) {
	s := &p.sender
	s.begin(o.queue.handle, p.events)
	calls(s, o)
	result, err := s.end(o.checkpoint)
	p.dirty[o.queue.index], o.event = true, result.Event
	if len(s.temporaries) > 0 {
		o.temporaries, s.temporaries = append(o.temporaries, s.temporaries...), s.temporaries[:0]
	}
	return result, err
}

// publish hands the issued ops to the waiters.
func (d *Device) publish() {
	for _, q := range d.queues {
		q.issued = q.taken
		q.ensureWaiter()
	}
}
