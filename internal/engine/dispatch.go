package engine

import (
	"cmp"
	"slices"

	"github.com/clflow/clflow/internal/backend"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/clock"
)

const (
	// batchSize bounds how long the device waits for a flush while a long job is being enqueued.
	batchSize = 256
	// MaxSegment is the most commands that a segment should have.
	MaxSegment = batchSize
	// maxInFlight bounds the driver's memory, which is about a kilobyte for each command.
	// Past it each queue may still have one batch, so that a long line in one does not stop the others.
	maxInFlight = 8192
	// maxChain bounds a chain of events that wait for one another. Drivers free such a
	// chain recursively, and a long one overflows their stack.
	maxChain = 2048
)

// dispatcher makes a device's driver calls, in the order in which its ops were scheduled as far as their queues have room.
// It is a role, not a goroutine. If nobody has the role, whoever schedules an op takes it, or starts a goroutine that does.
type dispatcher struct {
	// Fixed by Open.
	background         func() // dispatchInBackground, bound once so that starting it allocates nothing
	alwaysInBackground bool

	// Guarded by the lock.
	kicked, running bool
	again           bool       // it was kicked while running
	endedEvents     []cl.Event // only the dispatcher releases events, so those in its wait lists stay valid

	// The rest belongs to the holder of the role, who uses it without the lock.
	batch     []*op
	waits     []crossWait // of the batch's ops, in order
	toRelease []cl.Event
	careful   bool // bytes may be spoiled, so each op is screened under the lock
	dirty     [maxQueues]bool
	events    []cl.Event
	encoder   backend.Encoder
}

// crossWait is an edge between two queues.
type crossWait struct {
	waiter   *op
	event    cl.Event
	producer *op // set instead of event if it is in the same batch
}

func (d *Device) kick() {
	if !d.dispatcher.kicked {
		d.dispatcher.kicked = true
		order.kicked = append(order.kicked, d)
	}
}

func (d *Device) dispatchInBackground() {
	lock()
	defer unlock()
	d.runDispatcherUnlocking()
}

// runDispatcherUnlocking does the work that is waiting now, and gives up the role. It kicks the device if
// more has come, so that nobody's Start is kept busy with the commands of others.
func (d *Device) runDispatcherUnlocking() {
	p := &d.dispatcher
	p.again = false
	for last, reached := d.lastSeq, false; !reached && d.takeBatch(); {
		reached = len(p.batch) == 0 || p.batch[len(p.batch)-1].seq >= last
		unlock()
		stray := p.issueBatch(d)
		lock()
		if stray != nil && d.lost == nil {
			d.stray = cmp.Or(d.stray, stray)
		}
		for _, q := range d.queues {
			q.issued = q.taken
			q.ensureWaiter()
		}
	}
	p.running = false
	if p.again {
		d.kick()
	}
	if d.closed {
		announce()
	}
}

// takeBatch moves the next ops and the ended events to the dispatcher, and reports whether there were any.
func (d *Device) takeBatch() bool {
	p := &d.dispatcher
	p.toRelease, p.endedEvents = p.endedEvents, p.toRelease[:0]
	p.careful = d.lost != nil
	var previous [maxQueues]*op
	var blocked [maxQueues]bool
	for commands := 0; commands < batchSize; {
		o := d.nextToTake(&blocked)
		if o == nil {
			break
		}
		q := o.queue
		hasRoom := d.inFlight < maxInFlight || q.inFlight < batchSize
		resolved := hasRoom && d.resolveWaits(o)
		if !resolved {
			blocked[q.index] = true
			q.paused = true // the waiters kick the device as they make progress
			continue
		}
		// A job's last op on each queue needs an event, and so does the batch's.
		if before := previous[q.index]; before != nil && before.exec != o.exec {
			before.checkpoint = true
		}
		previous[q.index] = o
		commands += o.size()
		q.take(o)
		p.careful = p.careful || o.err != nil || o.nearSpoils()
		p.batch = append(p.batch, o)
	}
	for _, last := range previous {
		if last != nil {
			last.checkpoint = true
		}
	}
	return len(p.batch) > 0 || len(p.toRelease) > 0
}

// nextToTake returns the earliest op that the dispatcher has not taken, of the queues that are not blocked.
func (s *scheduler) nextToTake(blocked *[maxQueues]bool) (next *op) {
	for i, q := range s.queues {
		if q.takenOps < q.ops.len() && !blocked[i] {
			if o := q.ops.all()[q.takenOps]; next == nil || o.seq < next.seq {
				next = o
			}
		}
	}
	return next
}

func (q *queue) take(o *op) {
	d := q.device
	// An op that had to wait for room in the driver can still be cancelled, like a held op.
	// Any other op counts as issued from when it was scheduled.
	if q.paused && !o.unmaps {
		o.err = cmp.Or(d.unusable(), o.exec.cancellation())
		o.interrupted = o.err != nil
	}
	if q.inFlight == 0 {
		q.busySince = clock.Now()
	}
	q.taken = o.seq
	q.takenOps++
	q.inFlight += o.size()
	d.inFlight += o.size()
	q.paused = q.paused && q.takenOps < q.ops.len()
}

// resolveWaits finds the events for the op's unfinished waits. It reports false if
// the driver does not have one of them yet, or if one would make too long a chain.
func (d *Device) resolveWaits(o *op) bool {
	p := &d.dispatcher
	start := len(p.waits)
	o.depth = 0
	for i, seq := range &o.waits {
		if seq == 0 || seq <= d.queues[i].ended {
			continue
		}
		var producer *op
		if seq <= d.queues[i].taken {
			onward := position{d.queues[i], seq}.onward()
			producer = onward[slices.IndexFunc(onward, func(o *op) bool { return o.checkpoint })]
			o.depth = max(o.depth, producer.depth+1)
		}
		switch {
		case producer == nil || o.depth > maxChain:
			p.waits = slices.Delete(p.waits, start, len(p.waits))
			return false
		case producer.seq <= producer.queue.issued: // it may end, and be reused, while the lock is not held
			p.waits = append(p.waits, crossWait{waiter: o, event: producer.event})
		default:
			p.waits = append(p.waits, crossWait{waiter: o, producer: producer})
		}
	}
	return true
}
