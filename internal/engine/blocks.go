package engine

import (
	"fmt"

	"github.com/clflow/clflow/internal/backend"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/pool"
)

// All temporary memory comes from one pool for each device. A block is returned as soon as its owner's
// last command is scheduled. It remembers where in the queues it was used, and its next owner's commands
// wait for those positions. So a long line of queued commands needs only a few blocks.

type (
	blockKey = pool.Key[blockKind]
	block    = pool.Block[blockKind, blockState]
)

type blockKind struct {
	flags      cl.MemFlags
	properties string
	pinned     bool
	forTemps   bool // it counts against the budget while it is in use
}

type blockState struct {
	device *Device
	buffer *backend.Buffer
	last   [maxQueues]uint64 // its last use in each queue
	charge charge
}

// sizeClass rounds up, so that sizes that differ a little share blocks.
func (d *Device) sizeClass(size int) int {
	return int(min(int64(pool.Round(size)), max(d.Backend.Info.MaxAlloc, int64(size))))
}

func (d *Device) addBlock(key blockKey, properties []uint64) *block {
	b := d.pool.Add(key)
	b.Value.device = d
	b.Value.buffer = &backend.Buffer{Size: key.Size, Flags: key.Kind.flags, Pinned: key.Kind.pinned, Properties: properties}
	return b
}

func (d *Device) freeBlock(b *block) { d.Backend.ReleaseLater(backend.Garbage{Pooled: b.Value.buffer}) }

func tempKind(m *Memory) blockKind {
	// The access flags are the engine's to enforce, and the driver's block serves them all.
	kind := blockKind{flags: m.Flags & cl.AllocHostPtr, forTemps: true}
	if m.Properties != nil {
		kind.properties = fmt.Sprint(m.Properties)
	}
	return kind
}

// appendUnfinished adds those of a block's positions that have not ended.
func (d *Device) appendUnfinished(positions []position, last *[maxQueues]uint64) []position {
	for i, q := range d.queues {
		if last[i] > q.ended {
			positions = append(positions, position{q, last[i]})
		}
	}
	return positions
}

// costsNoWait reports whether a command with the given waits would be behind the block's unfinished work anyway.
func (d *Device) costsNoWait(b *block, waits *[maxQueues]uint64) bool {
	for i, q := range d.queues {
		if b.Value.last[i] > max(q.ended, waits[i]) {
			return false
		}
	}
	return true
}

// bindSlots gives memory to the slots of the op's work, and adds the memory's earlier users to before.
func (o *op) bindSlots(before []position) []position {
	if o.Kind == Across {
		o.bindSlotsOn(o.Device, o.Copy.Dst.Work.Slots, nil)
		return o.bindSlotsOn(o.source(), o.Copy.Src.Work.Slots, nil)
	}
	return o.bindSlotsOn(o.Device, o.Work.Slots, before)
}

func (o *op) bindSlotsOn(d *Device, slots []backend.Slot, before []position) []position {
	for _, slot := range slots {
		var b *block
		if slot.Pooled != nil {
			b = o.exec.leases[slot.Pooled].block
		} else {
			b = d.takeBlock(slot, before, o.state != working)
			o.blocks = append(o.blocks, b)
			before = d.appendUnfinished(before, &b.Value.last)
		}
		o.bindings.Slots = append(o.bindings.Slots, b.Value.buffer)
	}
	return before
}

// takeBlock finds memory for one command's own use. A command without a wait list (mayWait is
// false) could not wait for a block's earlier users, so it gets a block that has none.
func (d *Device) takeBlock(slot backend.Slot, before []position, mayWait bool) *block {
	key := blockKey{Size: d.sizeClass(slot.Size)}
	if slot.Pinned {
		key.Kind = blockKind{flags: cl.AllocHostPtr, pinned: true}
	}
	waits := d.lastIn(before)
	if b := d.pool.TakeReturned(key, func(b *block) bool { return d.costsNoWait(b, &waits) }); b != nil {
		return b
	}
	if b := d.pool.TakeIdle(key); b != nil {
		return b
	}
	if _, returned := d.pool.Count(key); returned >= pool.Few && mayWait {
		return d.pool.TakeReturned(key, func(*block) bool { return true })
	}
	return d.addBlock(key, nil)
}

// passOnTemporaries lets others have the op's temporaries, behind its position if it has one.
func (o *op) passOnTemporaries() {
	o.passedOn = true
	for _, b := range o.blocks {
		o.markUse(b)
		b.Value.device.pool.Return(b)
	}
	for _, l := range o.leases {
		if l.block != nil {
			o.markUse(l.block)
		}
		l.passOn()
	}
}

func (o *op) markUse(b *block) {
	if q := o.queue; q != nil {
		b.Value.last[q.index] = max(b.Value.last[q.index], o.seq)
	}
}

// leaveTemporaries is for an op that has ended.
func (o *op) leaveTemporaries() {
	if len(o.blocks)+len(o.leases) == 0 {
		return
	}
	if !o.passedOn {
		o.passOnTemporaries()
	}
	for _, b := range o.blocks {
		b.Value.device.leaveBlock(b)
	}
	empty(&o.blocks)
	for _, l := range o.leases {
		l.unfinished--
		if l.unfinished == 0 && l.block != nil {
			l.memory.Device.leaveBlock(l.block)
		}
	}
}

func (d *Device) leaveBlock(b *block) {
	if !d.pool.Done(b) {
		return
	}
	if b.Kind.forTemps {
		d.temps.slack -= int64(b.Size) - b.Value.charge.bytes
		d.temps.charged -= b.Value.charge.bytes
		d.refund(&b.Value.charge)
	}
	if d.closed {
		announce()
	}
}
