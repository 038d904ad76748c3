package engine

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/clflow/clflow/internal/cl"
)

// lane is the queue that a heavy command takes on a discrete device, whose copy engines run beside its kernels.
type lane uint8

const (
	computeLane lane = iota
	uploadLane
	downloadLane
	maxQueues = 3
)

func (l lane) String() string { return [...]string{"compute", "upload", "download"}[l] }

// heavyBytes is the size from which a transfer takes longer than an event between two queues.
const heavyBytes = 128 << 10

// queue is an in-order OpenCL queue. Sequence numbers are the device's, so they rise along it with gaps.
type queue struct {
	device *Device
	index  int
	name   string
	handle cl.Queue
	wake   chan struct{}

	// turn is held to wait for work outside the books. Each such wait takes a thread, and they end in order anyway.
	turn sync.Mutex

	ops                  fifo[*op]     // scheduled and unfinished
	taken, issued, ended uint64        // the last op that the dispatcher took, that it flushed, and that has ended
	busySince            time.Duration // when the driver could start on the first of ops
	lastHeavy            uint64
	watched              bool          // a goroutine is the queue's waiter
	lastEnd              time.Duration // of its last span; the waiter's own
}

func (d *Device) addQueue(name string, handle cl.Queue) {
	d.queues = append(d.queues, &queue{device: d, index: len(d.queues), name: name, handle: handle, wake: make(chan struct{}, 1)})
}

// queueFor needs no lock.
func (d *Device) queueFor(l lane) *queue { return d.queues[int(l)%len(d.queues)] }

// position is a place in a queue. It stays meaningful after its op has been reused.
type position struct {
	queue *queue
	seq   uint64
}

// Finished implements hazard.User.
func (p position) Finished() bool { return p.seq <= p.queue.ended }

// Implies implements hazard.User.
func (p position) Implies(earlier position) bool { return p.queue == earlier.queue }

// onward returns the ops of the queue from this position, which is unfinished.
func (p position) onward() []*op {
	ops := p.queue.ops.all()
	i, _ := slices.BinarySearchFunc(ops, p.seq, func(o *op, seq uint64) int { return cmp.Compare(o.seq, seq) })
	return ops[i:]
}

// demand returns the op at this position, and has it get an event if it is not too late.
// If it is, the next checkpoint stands in for it.
func (p position) demand() *op {
	o := p.onward()[0]
	if o.seq > p.queue.taken {
		o.checkpoint = true
	}
	return o
}

// predecessors returns the unfinished positions that the op conflicts with.
func (o *op) predecessors() []position {
	found := order.foundPositions[:0]
	for i := range o.accesses {
		a := &o.accesses[i]
		found = a.space.positions.Conflicts(found, a.span, a.writes())
	}
	order.foundPositions = found
	return found
}

// anyForeign reports whether some position is on another device, whose events mean nothing to this one.
func (d *Device) anyForeign(positions []position) bool {
	return slices.ContainsFunc(positions, func(p position) bool { return p.queue.device != d })
}

// schedule puts the op in a queue, behind the given positions of the same device.
func (d *Device) schedule(o *op, before []position) {
	o.waits = [maxQueues]uint64{}
	for _, p := range before {
		o.waits[p.queue.index] = max(o.waits[p.queue.index], p.seq)
	}
	l, heavy := o.weight()
	q := d.choose(l, heavy, &o.waits)
	o.waits[q.index] = 0
	for i, seq := range &o.waits {
		if seq != 0 {
			position{d.queues[i], seq}.demand()
			heavy = true // it may stop the queue for as long as what it waits for
		}
	}

	d.lastSeq++
	o.state, o.position = scheduled, position{q, d.lastSeq}
	o.checkpoint = o.mapping != nil || o.trace != nil || len(o.loans) > 0
	if heavy {
		q.lastHeavy = o.seq
	}
	for i := range o.accesses {
		a := &o.accesses[i]
		a.space.positions.Record(a.span, a.writes(), o.position)
	}
	q.ops.push(o)
	d.backlog.push(o)
	d.kick()
}

// weight says which engine the op needs, and whether it may take long.
func (o *op) weight() (l lane, heavy bool) {
	switch {
	case o.launch != nil:
		return computeLane, !o.launch.quick || !o.device.Info.Unified
	case o.mapping == nil:
		return o.lane, o.bytes >= heavyBytes
	case o.unmaps:
		return uploadLane, o.bytes >= heavyBytes && o.accesses[0].writes() && !o.device.Info.Unified
	default:
		return downloadLane, o.bytes >= heavyBytes && o.accesses[0].mode&Reads != 0 && !o.device.Info.Unified
	}
}

// quickCommand is the time below which a kernel gains less from another queue than the events cost.
const quickCommand = 30 * time.Microsecond

// wasQuick reports whether the ops up to seq, which have just ended, were quick on average.
// Nothing else tells how long a kernel takes, and a replayed one mostly takes as long again.
func (q *queue) wasQuick(seq uint64) bool {
	began, ops := q.busySince, q.ops.len()-len(position{q, seq}.onward())+1
	q.busySince = Now()
	return q.busySince-began < time.Duration(ops)*quickCommand
}

// choose keeps a chain on one queue, where its edges need no events, but leaves
// that queue rather than sit behind heavy work that the op does not depend on.
func (d *Device) choose(l lane, heavy bool, waits *[maxQueues]uint64) *queue {
	if heavy && !d.Info.Unified {
		return d.queueFor(l)
	}
	latest := 0
	for i, seq := range waits {
		if seq > waits[latest] {
			latest = i
		}
	}
	for i := range d.queues {
		if q := d.queues[(latest+i)%len(d.queues)]; q.lastHeavy <= max(q.ended, waits[q.index]) {
			return q
		}
	}
	if waits[latest] != 0 {
		return d.queues[latest]
	}
	return slices.MinFunc(d.queues, func(a, b *queue) int { return cmp.Compare(a.lastHeavy, b.lastHeavy) })
}
