package engine

import (
	"slices"

	"github.com/clflow/clflow/internal/backend"
	"github.com/clflow/clflow/internal/pool"
)

// lease is one job's instance of a Temp. It has a space of its own, so that jobs neither conflict over a
// Temp nor inherit its spoiled bytes. It gets a block when the first of its ops is about to run.
type lease struct {
	memory *Memory
	tenant *tenant
	space  Space

	block       *block
	inherited   [maxQueues]uint64 // where the block's earlier owners used it
	unscheduled int               // ops that may yet give the block work
	unfinished  int
}

// jobTemps is the part of an execution that knows its Temps.
type jobTemps struct {
	leases    map[*backend.Buffer]*lease
	tenants   []*tenant
	dependent bool // when it entered, some op of it had to wait for another job's
	// The ops that will end by themselves, in the driver or in a function.
	inDriver, inFunction int
}

// tenant is a job as one device's pool sees it.
type tenant struct {
	exec    *execution
	device  *Device
	blocks  int   // that it owns
	need    int64 // the bytes of its Temps that have no block yet
	counted outlook
}

// useTemp moves the op's ith access into its job's lease. It needs no lock.
func (o *op) useTemp(i int) {
	e, m := o.exec, o.accesses[i].Memory
	l := e.leases[m.Buffer]
	if l == nil {
		if e.leases == nil {
			e.leases = map[*backend.Buffer]*lease{}
		}
		l = &lease{memory: m, tenant: e.tenantOf(m.Device)}
		l.tenant.need += int64(m.Bytes)
		e.leases[m.Buffer] = l
	}
	if len(o.leases) == 0 {
		o.ownAccesses = append(o.ownAccesses, o.accesses...)
		o.accesses = o.ownAccesses
	}
	if o.accesses[i].Space = &l.space; !slices.Contains(o.leases, l) {
		o.leases = append(o.leases, l)
		l.unscheduled++
		l.unfinished++
	}
}

func (e *execution) tenantOf(d *Device) *tenant {
	for _, t := range e.tenants {
		if t.device == d {
			return t
		}
	}
	t := &tenant{exec: e, device: d}
	e.tenants = append(e.tenants, t)
	return t
}

// enterTemps makes the job's needs known, before any of its ops enters.
func (e *execution) enterTemps() {
	if len(e.tenants) > 0 {
		e.dependent = slices.ContainsFunc(e.ops, func(o *op) bool { return anyHoldOn(o.accesses) })
		e.recountTemps()
	}
}

// unbound returns the first of the op's leases that still needs a block, or nil.
func (o *op) unbound() *lease {
	for _, l := range o.leases {
		if l.block == nil && o.Kind != Recovery {
			return l
		}
	}
	return nil
}

// bindLeases gives blocks to the op's Temps, and reports whether they all have one. It does not pass those who wait for the budget.
func (o *op) bindLeases(before []position) bool {
	for l := o.unbound(); l != nil; l = o.unbound() {
		if l.tenant.blocks == 0 && l.memory.Device.temps.short || l.bind(before, true) != bound {
			return false
		}
	}
	return true
}

// appendInherited adds the unfinished work of earlier owners of the op's Temps.
func (o *op) appendInherited(positions []position) []position {
	for _, l := range o.leases {
		positions = l.memory.Device.appendUnfinished(positions, &l.inherited)
	}
	return positions
}

// binding is what came of asking for a block.
type binding uint8

const (
	bound    binding = iota
	crowded          // there are enough such blocks, and their owners are at work
	yielding         // to an earlier job, which this one may be waiting for, and which needs the room
	short            // of budget
)

// mayBegin says whether a job that has no block should take its first. If jobs took
// whatever fits, they could end up each holding a part of what the others need.
func (l *lease) mayBegin(room int64) binding {
	t, sum := l.tenant, &l.memory.Device.temps
	switch room += sum.returned(); {
	case sum.ownersNeed > 0 && sum.ownersNeed+int64(l.memory.Bytes) > room:
		return short
	case t.exec.dependent && sum.need > room && len(sum.needy) > 0 && sum.needy[0].exec.job.started < t.exec.job.started:
		return yielding
	}
	return bound
}

// bind finds the lease a block. Unless it is patient, it takes one even if waiting would be better.
func (l *lease) bind(before []position, patient bool) binding {
	m, d := l.memory, l.memory.Device
	size, room, beginning := int64(m.Bytes), d.roomFor(m.Flags), patient && l.tenant.blocks == 0
	if beginning {
		if result := l.mayBegin(room); result != bound {
			return result
		}
	}
	if patient {
		room -= d.temps.slack
	}
	// Sizes are exact where rounding could matter.
	key := blockKey{Kind: tempKind(m), Size: m.Bytes}
	if rounded := d.sizeClass(m.Bytes); int64(rounded)+l.tenant.need <= room/2 {
		key.Size = rounded
	}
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
	case beginning && owned >= pool.Few && d.temps.inDriver > 0:
		return crowded
	default:
		d.pool.Trim(room - size)
		b = d.addBlock(key, m.Properties)
	}
	l.own(b)
	return bound
}

// own counts the block as the largest Temp that has unfinished work on it.
func (l *lease) own(b *block) {
	m, d, c := l.memory, l.memory.Device, &b.Value.charge
	size := max(c.bytes, int64(m.Bytes))
	if c.bytes == 0 {
		d.temps.slack += int64(b.Size)
	}
	d.temps.charged += size - c.bytes
	d.temps.slack -= size - c.bytes
	d.temps.owned += size
	d.refund(c)
	d.spend(c, m.Name, size, m.Flags)
	d.budget.notePeak()
	l.block, l.inherited = b, b.Value.last
	l.tenant.blocks++
	l.tenant.need -= int64(m.Bytes)
	l.tenant.recount()
}

// passOn is called for each op that will give the block no more work. The last returns it.
func (l *lease) passOn() {
	if l.unscheduled--; l.unscheduled > 0 {
		return
	}
	if d := l.memory.Device; l.block == nil {
		l.tenant.need -= int64(l.memory.Bytes)
	} else {
		l.tenant.blocks--
		d.temps.owned -= l.block.Value.charge.bytes
		d.pool.Return(l.block)
	}
	l.memory.Device.pokePool()
	l.tenant.recount()
}
