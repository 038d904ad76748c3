package engine

import (
	"cmp"
	"slices"

	"github.com/clflow/clflow/internal/backend"
	"github.com/clflow/clflow/internal/pool"
)

// lease is one job's instance of a Temp. It has a space of its own, so that jobs neither conflict over a
// Temp nor inherit its spoiled bytes. It gets a block when the first of its ops is about to run.
type lease struct {
	memory  *Memory
	exec    *execution // valid until it is passed on
	serial  int        // by first use within the job
	lastUse int        // the index of its last op
	space   Space
	behind  *Space // the space in which one of its ops met another job's hold as it entered, or nil

	block     *block
	inherited [maxQueues]uint64 // where the block's earlier owners used it

	// Counts of its ops.
	unscheduled, unfinished int
	stalled, inDriver       int
	listed                  leaseState // how its device's temps count it now
}

// jobTemps is the part of an execution that knows its Temps.
type jobTemps struct {
	leases    map[*backend.Buffer]*lease
	zeroed    map[*backend.Buffer]bool // the Temps that are already zeroed, or that their first use overwrites
	need      int64                    // the bytes of the leases that have no block yet
	dependent bool                     // it may wait for another job: for a hold that it met as it entered, or for a second device's memory
}

// useTemp moves the op's ith access into its job's lease. It needs no lock.
func (o *op) useTemp(i int) {
	e, m := o.exec, o.accesses[i].Memory
	l := e.leases[m.Buffer]
	if l == nil {
		if e.leases == nil {
			e.leases = map[*backend.Buffer]*lease{}
		}
		l = &lease{memory: m, exec: e, serial: len(e.leases)}
		e.leases[m.Buffer] = l
		e.need += l.size()
	}
	if len(o.leases) == 0 {
		o.ownAccesses = append(o.ownAccesses, o.accesses...)
		o.accesses = o.ownAccesses
	}
	o.accesses[i].Space = &l.space
	if !slices.Contains(o.leases, l) {
		o.leases = append(o.leases, l)
		l.lastUse = o.index
		l.unscheduled++
		l.unfinished++
	}
}

func (l *lease) size() int64 { return int64(l.memory.Bytes) }

// compare orders leases as running the commands one at a time would bind them.
func (l *lease) compare(other *lease) int {
	return cmp.Or(cmp.Compare(l.exec.job.started, other.exec.job.started), cmp.Compare(l.serial, other.serial))
}

// enterTemps makes the job's needs known, before any of its ops enters.
func (e *execution) enterTemps() {
	if e.leases == nil {
		return
	}
	var device *Device
	for _, o := range e.ops {
		held := slices.IndexFunc(o.accesses, func(a Access) bool { return len(a.conflictingHolds()) > 0 })
		e.dependent = e.dependent || held >= 0
		for _, l := range o.leases {
			device = cmp.Or(device, l.memory.Device)
			e.dependent = e.dependent || l.memory.Device != device
			if held >= 0 {
				l.behind = o.accesses[held].Space
			}
			l.relist()
		}
	}
}

// unbound returns the first of the op's leases that still needs a block, or nil.
func (o *op) unbound() (first *lease) {
	for _, l := range o.leases {
		if l.block == nil && o.Kind != Recovery && (first == nil || l.serial < first.serial) {
			first = l
		}
	}
	return first
}

// bindLeases gives blocks to the op's Temps, in order, and stops at the first Temp that must wait.
func (o *op) bindLeases(before []position) {
	for l := o.unbound(); l != nil; l = o.unbound() {
		if result := l.bindPatiently(before); result != bound {
			return
		}
	}
}

// appendInherited adds the unfinished work of earlier owners of the op's Temps.
func (o *op) appendInherited(positions []position) []position {
	for _, l := range o.leases {
		positions = l.memory.Device.appendUnfinished(positions, &l.inherited)
	}
	return positions
}

// binding is the result of asking for a block: success, or the reason to wait.
type binding uint8

const (
	bound   binding = iota
	crowded         // the pool has enough blocks of this size, and one of them will soon be returned
	early           // not everything fits, and an earlier lease has no block yet
	short           // the budget has no room
)

// bindPatiently finds the lease a block, unless waiting would be better.
//
// While all that is needed fits, leases get blocks as they ask. Otherwise they get them in order, as running the
// commands one at a time would have it. So jobs that each fit never end up holding parts of what the others need.
func (l *lease) bindPatiently(before []position) binding {
	e, t := l.exec, &l.memory.Device.temps
	room := l.memory.Device.spareFor(l.memory.Flags)
	if t.need <= room || len(t.needy) == 0 || t.needy[0].compare(l) >= 0 {
		return l.bind(before, room, true)
	}
	// A job that depends on no other job may pass an earlier job that has not asked for its blocks yet.
	// It takes all its blocks at once, so it will end and give them back whatever the earlier job does.
	if e.dependent || e.need > room || len(t.waiting) > 0 && t.waiting[0].started <= t.needy[0].exec.job.started {
		return early
	}
	for _, own := range e.leases {
		if own.block == nil && own.unscheduled > 0 {
			own.bindNow()
		}
	}
	if l.block == nil {
		return short
	}
	return bound
}

// bindNow leaves the lease without a block only if the Temp does not fit.
func (l *lease) bindNow() { l.bind(nil, l.memory.Device.roomFor(l.memory.Flags), false) }

// blockSize rounds the Temp's size up only while there is room to spare, and never takes the room that the others count on.
func (l *lease) blockSize() int {
	m, d := l.memory, l.memory.Device
	rounded, spare := d.sizeClass(m.Bytes), d.spareFor(m.Flags)
	unclaimed := spare - d.temps.need
	crowdsOthers := unclaimed >= 0 && unclaimed < int64(rounded-m.Bytes)
	if crowdsOthers || int64(rounded)+l.exec.need > spare/2 {
		return m.Bytes
	}
	return rounded
}

func (l *lease) bind(before []position, room int64, patient bool) binding {
	m, d, size := l.memory, l.memory.Device, l.size()
	key := blockKey{Kind: tempKind(m), Size: l.blockSize()}
	owned, returned := d.pool.Count(key)
	waits := d.lastIn(before)
	fits := func(b *block) bool { return size-b.Value.charge.bytes <= room }

	b := d.pool.TakeReturned(key, func(b *block) bool { return fits(b) && d.costsNoWait(b, &waits) })
	if b == nil && size <= room {
		b = d.pool.TakeIdle(key)
	}
	if b == nil && (size > room || returned > 0 && owned+returned >= pool.Few) {
		b = d.pool.TakeReturned(key, fits)
	}
	switch {
	case b != nil:
	case size > room:
		return short
	case patient && owned >= pool.Few && (d.temps.inDriver > 0 || l.stalled == 0 && l.behind != nil && l.behind.leasesBehind >= pool.Few):
		return crowded
	default:
		d.pool.Trim(d.spareFor(m.Flags) - int64(key.Size))
		b = d.addBlock(key, m.Properties)
	}
	l.own(b)
	return bound
}

// own takes the block, which counts as the largest Temp that it has had since it was last idle.
func (l *lease) own(b *block) {
	m, d, c := l.memory, l.memory.Device, &b.Value.charge
	size := max(c.bytes, l.size())
	if c.bytes == 0 {
		d.temps.slack += int64(b.Size)
	}
	d.temps.slack -= size - c.bytes
	d.temps.charged += size - c.bytes
	d.temps.owned += size
	d.refund(c)
	d.spend(c, m.Name, size, m.Flags)
	d.budget.notePeak()
	l.block, l.inherited = b, b.Value.last
	l.exec.need -= l.size()
	l.relist()
}

// passOn is called for each op that will give the block no more work. The last returns it.
func (l *lease) passOn() {
	d := l.memory.Device
	d.pokePool()
	l.unscheduled--
	if l.unscheduled > 0 {
		return
	}
	if l.block == nil {
		l.exec.need -= l.size()
	} else {
		d.temps.owned -= l.block.Value.charge.bytes
		d.pool.Return(l.block)
	}
	l.relist()
}

// addInDriver counts the op in or out of the driver's hands.
func (o *op) addInDriver(n int) {
	for _, l := range o.leases {
		l.inDriver += n
		l.relist()
	}
}
