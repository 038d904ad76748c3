package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/clock"
)

const (
	// HeavyBytes is the size from which a transfer takes longer than an event between two queues.
	HeavyBytes = 128 << 10
	// quickCommand is the time below which a kernel gains less from another queue than the events cost.
	quickCommand = 30 * time.Microsecond
	// stuckTime is how long a queue of quick commands may be silent before it is taken to have a slow one.
	stuckTime = time.Millisecond
)

// predecessors returns the unfinished positions that the op conflicts with, in a list that is valid until the next
// call. The first mustEnd of them have to end before the driver gets the op. For the others a wait list will do.
func (o *op) predecessors() (found []position, mustEnd int) {
	found = order.foundPositions[:0]
	for i := range o.accesses {
		a, from := &o.accesses[i], len(found)
		found = a.Space.positions.Conflicts(found, a.Span, a.Writes())
		if a.Host == nil {
			continue
		}
		for j := from; j < len(found); j++ {
			// Another device's events mean nothing to this one. And a driver may read an upload's bytes inside the call.
			if found[j].queue.device != o.Device || a.Mode&Reads != 0 {
				found[mustEnd], found[j] = found[j], found[mustEnd]
				mustEnd++
			}
		}
	}
	order.foundPositions = found
	if len(found) > 0 && o.needsQuiet() {
		mustEnd = len(found)
	}
	return found, mustEnd
}

// needsQuiet reports whether the op can have no wait list.
func (o *op) needsQuiet() bool {
	return o.isTask() || o.Kind == Mapped && o.Device.Backend.Quirks.Has(cl.BlockingMaps)
}

// schedule puts the op in a queue, behind the given positions of its device.
func (o *op) schedule(before []position) {
	d := o.Device
	if len(o.Work.Slots) > 0 && !o.unmaps {
		before = o.bindSlots(o.appendInherited(before))
	}
	o.waits = d.lastIn(before)
	lane, slow := o.weight()
	// A discrete device's kernels all take its one compute engine.
	heavy := slow || o.launches() && !d.Backend.Info.Unified
	q := o.chooseQueue(lane, heavy)
	o.waits[q.index] = 0
	for i, seq := range &o.waits {
		if seq != 0 {
			position{d.queues[i], seq}.demand()
			// It may stop the queue for as long as what it waits for.
			heavy, slow = true, slow || d.queues[i].hasSlowWork()
		}
	}

	d.lastSeq++
	o.state, o.position = scheduled, position{q, d.lastSeq}
	o.checkpoint = o.mapping != nil || o.trace != nil || len(o.borrowings) > 0
	// A later job may want this transfer's buffer, and cannot ask for an event once the driver has the transfer.
	o.checkpoint = o.checkpoint || o.Lane != ComputeLane && o.Bytes >= HeavyBytes
	if heavy {
		q.lastHeavy = o.seq
	}
	if slow {
		q.lastSlow = o.seq
	}
	for i := range o.accesses {
		a := &o.accesses[i]
		a.Space.positions.Record(a.Span, a.Writes(), o.position)
	}
	q.ops.push(o)
	o.exec.lastScheduled = o.position
	o.addInDriver(1)
	if len(o.Work.Slots) > 0 && (o.mapping == nil || o.unmaps) {
		o.passOnTemporaries()
	}
	d.kick()
}

// weight says which engine the op needs, and whether it may take long.
func (o *op) weight() (l Lane, slow bool) {
	copies := o.Bytes >= HeavyBytes && !o.Device.Backend.Info.Unified
	switch {
	case o.launches():
		return ComputeLane, !o.quick
	case o.mapping == nil:
		return o.Lane, o.Bytes >= HeavyBytes
	case o.unmaps:
		return UploadLane, copies && o.accesses[0].Writes()
	default:
		return DownloadLane, copies && o.accesses[0].Mode&Reads != 0
	}
}

// chooseQueue keeps a chain on one queue, where its edges need no events, but leaves
// that queue rather than sit behind heavy work that the op does not depend on.
func (o *op) chooseQueue(lane Lane, heavy bool) *queue {
	d := o.Device
	if len(d.queues) == 1 {
		return d.queues[0]
	}
	main, express := d.queues[:expressLane], d.queues[expressLane]
	latest := 0
	for i := range main {
		if o.waits[i] > o.waits[latest] {
			latest = i
		}
	}
	mayExpress := o.waits[latest] == 0 && !o.launches()
	switch {
	case o.Kind == Mapped && d.Backend.Quirks.Has(cl.BlockingMaps) && mayExpress:
		return express
	case heavy && !d.Backend.Info.Unified:
		if lane == ComputeLane && mayExpress && !main[lane].clearFor(o) {
			return express
		}
		return main[lane]
	case mayExpress && o.waits[expressLane] != 0:
		return express
	case mayExpress && lane == DownloadLane && !d.Backend.Info.Unified && main[lane].hasSlowWork():
		// However small, it waits for the copy engine, and would stop the kernels or uploads behind it meanwhile.
		return express
	}
	for i := range main {
		if q := main[(latest+i)%len(main)]; q.clearFor(o) {
			return q
		}
	}
	switch {
	case mayExpress:
		return express
	case o.waits[latest] != 0:
		return main[latest]
	}
	return slices.MinFunc(main, func(a, b *queue) int { return cmp.Compare(a.lastHeavy, b.lastHeavy) })
}

// clearFor reports whether the queue has no long work but what the op must wait for anyway.
func (q *queue) clearFor(o *op) bool {
	wait, ops := o.waits[q.index], q.ops.all()
	switch {
	case q.lastHeavy > max(q.ended, wait):
		return false
	case wait != 0 || len(ops) == 0 || ops[len(ops)-1].exec == o.exec:
		return true
	}
	// Small commands add up, and a kernel that was quick last time may not be now.
	return len(ops) <= batchSize && (q.inFlight == 0 || clock.Now()-q.busySince < stuckTime)
}
