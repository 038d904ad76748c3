package engine

import (
	"errors"
	"math"
	"time"

	"github.com/clflow/clflow/internal/cl"
)

// Each queue has one waiter at a time, which blocks in the driver until the next checkpoint.
// Driver callbacks would need none, but they are slow under garbage collection, and missing
// or wrong after a failure. Like the dispatcher it is a role: a goroutine that is about to
// wait for its job anyway takes it, and otherwise the queue's own goroutine does.

// serve is the queue's goroutine. It stays, because a new one would have to grow its stack for each job.
func (q *queue) serve() {
	for range q.wake {
		lock()
		q.watch(math.MaxUint64)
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

// watch retires the issued ops up to a position, and gives up the role.
func (q *queue) watch(through uint64) {
	d := q.device
	for q.ended < min(q.issued, through) {
		o, waits := q.nextCheckpoint()
		event := o.event
		unlock()

		err := d.awaitDriver(q.handle, event)
		if o.trace != nil {
			o.traceOnDevice(err)
		}

		lock()
		if err != nil {
			d.lose(err)
		}
		// Drivers may run, or report as complete, a command whose predecessor in another queue
		// failed. So that queue's verdict comes first. Its event has ended, and the wait is short.
		for i, seq := range &waits {
			for seq != 0 && d.queues[i].ended < seq && d.lost == nil {
				wakeDispatchers(false)
				d.progress.Wait()
			}
		}
		q.retireThrough(o.seq)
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

// awaitDriver blocks, without the lock, until the event has ended or, given none, the queue has.
func (d *Device) awaitDriver(queue cl.Queue, event cl.Event) (err error) {
	if event != 0 {
		if d.quirks.Has(cl.SpinningWait) {
			d.poll(event)
		}
		err = d.driver.Wait(event)
	}
	if event == 0 || err != nil {
		// A wait that failed says nothing of whether the commands have let go of host memory.
		if finishErr := d.driver.Finish(queue); err == nil {
			err = finishErr
		}
	}
	if err == nil && d.quirks.Has(cl.SilentLoss) {
		var available bool
		if available, err = d.driver.Available(d.Info.Handle); err == nil && !available {
			err = errors.New("it is no longer available")
		}
	}
	return err
}

// poll returns when the event has ended, at most about an eighth late. Only the wait that follows synchronises memory.
func (d *Device) poll(event cl.Event) {
	const eager, longest = 50 * time.Microsecond, 2 * time.Millisecond
	for began := time.Now(); ; {
		if ended, err := d.driver.Ended(event); ended || err != nil {
			return
		}
		if waited := time.Since(began); waited > eager {
			time.Sleep(min(waited/8, longest))
		}
	}
}

func (q *queue) retireThrough(seq uint64) {
	quick := q.wasQuick(seq)
	for q.ended < seq {
		o := q.ops.pop()
		q.ended = o.seq
		if o.launch != nil {
			o.launch.quick = quick
		}
		o.retire()
	}
	if q.device.paused {
		q.device.kick()
	}
	q.device.progress.Broadcast()
}

func (o *op) retire() {
	d := o.device
	if o.event != 0 {
		d.discard(garbage{kind: cl.KindEvent, handle: cl.Handle(o.event)})
	}
	for _, handle := range o.temporaries {
		d.discard(garbage{kind: cl.KindMem, handle: cl.Handle(handle)})
	}
	for _, t := range o.wakes {
		t.unblock()
	}
	o.event, o.temporaries, o.wakes = 0, nil, nil
	if d.lost != nil && o.err == nil {
		o.fail(d.lost)
	}
	if o.mapping != nil && !o.unmaps {
		o.mapping.mapEnded()
	} else {
		o.finish()
	}
}
