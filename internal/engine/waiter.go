package engine

import (
	"math"
	"time"

	"github.com/clflow/clflow/internal/clock"
)

// Each queue has one waiter at a time, which blocks in the driver until the next checkpoint.
// Driver callbacks would need none, but they are slow under garbage collection, and missing
// or wrong after a failure. Like the dispatcher it is a role: a goroutine that is about to
// wait for its job anyway takes it, and otherwise the queue's own goroutine does.

// serve is the queue's goroutine. It stays, because a new one would have to grow its stack for each job.
func (q *queue) serve() {
	for range q.wake {
		lock()
		q.watchUnlocking(math.MaxUint64)
		dispatchUnlocking()
		unlock()
	}
}

// ensureWaiter wakes the queue's goroutine if the driver has ops that nobody is waiting for.
func (q *queue) ensureWaiter() {
	if !q.watched && q.issued > q.ended {
		q.watched = true
		q.wake <- struct{}{}
	}
}

// watchUnlocking retires the issued ops up to a position, and gives up the role.
func (q *queue) watchUnlocking(through uint64) {
	d := q.device
	for q.ended < min(q.issued, through) {
		o, waits := q.nextCheckpoint()
		event := o.event
		dispatchUnlocking()
		unlock()

		err := d.Backend.Await(q.backend, event)
		var seen time.Duration
		if o.trace != nil {
			seen = clock.Now()
		}

		lock()
		if err != nil {
			d.lose(err)
		}
		// Drivers may run, or report as complete, a command whose predecessor in another queue
		// failed. So that queue's verdict comes first. Its event has ended, and the wait is short.
		for i, seq := range &waits {
			for seq != 0 && d.queues[i].ended < seq && d.lost == nil {
				startDispatchers(false)
				d.progress.Wait()
			}
		}
		if o.trace != nil {
			unlock()
			o.traceOnDevice(seen, err)
			lock()
		}
		q.retireThrough(o)
	}
	q.watched = false
	q.ensureWaiter()
	if d.closed {
		announce()
	}
}

// nextCheckpoint returns the first op that has an event, and what the ops up to it wait for in other queues.
func (q *queue) nextCheckpoint() (_ *op, waits [maxQueues]uint64) {
	for _, o := range q.ops.all() {
		for i, seq := range &o.waits {
			waits[i] = max(waits[i], seq)
		}
		if o.checkpoint {
			return o, waits
		}
	}
	panic("clflow: bug: an issued batch does not end in a checkpoint")
}

func (q *queue) retireThrough(last *op) {
	d, seq := q.device, last.seq
	quick := q.wereQuick(last)
	for q.ended < seq {
		o := q.ops.pop()
		q.ended = o.seq
		q.takenOps--
		q.inFlight -= o.size()
		d.inFlight -= o.size()
		if o.launches() {
			o.noteSpeed(quick)
		}
		o.retire()
	}
	for _, other := range d.queues {
		if other.paused {
			d.kick()
		}
	}
	d.progress.Broadcast()
}

// wereQuick reports whether the ops up to last, which have just ended, were quick on average.
// Nothing else tells how long a kernel takes, and a replayed one mostly takes as long again.
func (q *queue) wereQuick(last *op) bool {
	commands := 0
	for _, o := range q.ops.all() {
		commands += o.size()
		if o == last {
			break
		}
	}
	began := q.busySince
	q.busySince = clock.Now()
	return q.busySince-began < time.Duration(commands)*quickCommand
}

func (o *op) retire() {
	d := o.Device
	if o.event != 0 {
		d.dispatcher.endedEvents = append(d.dispatcher.endedEvents, o.event)
		o.event = 0
		d.kick()
	}
	for _, g := range o.garbage {
		d.Backend.ReleaseLater(g)
	}
	for _, t := range o.wakes {
		t.unblock()
	}
	empty(&o.garbage)
	empty(&o.wakes)
	o.addInDriver(-1)
	if d.lost != nil && o.err == nil {
		o.fail(d.lost)
	}
	if o.mapping != nil && !o.unmaps {
		o.mapping.mapEnded()
	} else {
		o.finish()
	}
}
