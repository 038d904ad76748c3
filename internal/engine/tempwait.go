package engine

import (
	"cmp"
	"slices"
)

// An op whose Temp cannot have a block stays held. It waits only for memory that will come back by
// itself. If there is none, it fails, so waiting for memory never deadlocks.

// temps is the part of a device that knows who has memory for Temps, and who waits for it.
type temps struct {
	charged, owned int64 // bytes of the Temps on the blocks that are in use, and on those that are not yet returned
	slack          int64 // what those blocks have beyond their Temps, which never makes a job fail
	inDriver       int   // leases that own a block and have an op in the driver

	// A stalled lease is in neither list: until a holder unmaps, it will neither ask for a block nor return one.
	owners []*lease // in order
	needy  []*lease // the leases that have no block yet, in order
	need   int64    // their bytes

	waiting  []memoryWait // in order
	onAgenda bool
	defers   bool // the first waiting op can get memory only after an op that waits on another device has
}

// memoryWait is a held op that waits for a block.
type memoryWait struct {
	*ticket
	started uint64
	index   int
}

func (w memoryWait) compare(other memoryWait) int {
	return cmp.Or(cmp.Compare(w.started, other.started), cmp.Compare(w.index, other.index))
}

// leaseState is where a lease is counted in its device's temps.
type leaseState struct{ needy, owner, inDriver bool }

// relist updates the device's lists and totals after the lease has changed.
func (l *lease) relist() {
	t, live, was := &l.memory.Device.temps, l.unscheduled > 0, l.listed
	l.listed = leaseState{
		needy: live && l.block == nil && l.stalled == 0, owner: live && l.block != nil && l.stalled == 0, inDriver: live && l.inDriver > 0,
	}
	if change := changeOf(was.needy, l.listed.needy); change != 0 {
		t.needy = l.toggleIn(t.needy)
		t.need += int64(change) * l.size()
	}
	if change := changeOf(was.owner, l.listed.owner); change != 0 {
		t.owners = l.toggleIn(t.owners)
		if l.behind != nil {
			l.behind.leasesBehind += change
		}
	}
	t.inDriver += changeOf(was.inDriver, l.listed.inDriver)
	if was.needy && !l.listed.needy || was.owner && !l.listed.owner || was.inDriver && !l.listed.inDriver {
		l.memory.Device.pokePool()
	}
}

func changeOf(was, is bool) int {
	switch {
	case was == is:
		return 0
	case is:
		return 1
	}
	return -1
}

func (l *lease) toggleIn(sorted []*lease) []*lease {
	i, found := slices.BinarySearchFunc(sorted, l, (*lease).compare)
	if found {
		return deleteAt(sorted, i)
	}
	return slices.Insert(sorted, i, l)
}

func (o *op) awaitMemory() {
	t, w := &o.unbound().memory.Device.temps, memoryWait{o.ticket, o.exec.job.started, o.index}
	i, _ := slices.BinarySearchFunc(t.waiting, w, memoryWait.compare)
	t.waiting = slices.Insert(t.waiting, i, w)
	o.ticket.blockers++
	pokeAllPools() // owners on any device may be behind it
}

// pokePool has the ops that wait for memory looked at again.
func (d *Device) pokePool() {
	if t := &d.temps; !t.onAgenda && len(t.waiting) > 0 {
		t.onAgenda = true
		order.pools.push(d)
	}
}

func pokeAllPools() {
	for d := range order.devices {
		d.temps.defers = false
		d.pokePool()
	}
}

// serveTemps wakes or fails the first op that waits for memory, unless it should wait on.
// It serves only one op, because that op may take or return blocks before the next is looked at.
func (d *Device) serveTemps() {
	t := &d.temps
	t.onAgenda = false
	if len(t.waiting) == 0 {
		return
	}
	first := t.waiting[0]
	l := d.wantedBy(first)
	switch {
	case l == nil:
	case l.size()-t.charged-d.budget.closingBytes > d.roomFor(l.memory.Flags): // it would not fit if all came back
		first.op.drop(d.overdrawn(l.size(), l.memory.Flags), false)
	default:
		if result := l.bindPatiently(nil); result != bound && d.mayExpect(result) {
			return
		}
		if l.block == nil {
			l.bindNow()
		}
		if l.block == nil {
			if d.mayExpect(short) {
				return
			}
			if served := d.serveOutOfTurn(); served {
				return
			}
			first.op.drop(d.overdrawn(l.size(), l.memory.Flags), false)
		}
	}
	d.wake(0)
}

// wantedBy returns the lease for which an op waits on this device, or nil if it no longer does.
func (d *Device) wantedBy(w memoryWait) *lease {
	if w.op != nil {
		if l := w.op.unbound(); l != nil && l.memory.Device == d {
			return l
		}
	}
	return nil
}

func (d *Device) wake(i int) {
	d.temps.waiting[i].unblock()
	d.temps.waiting = deleteAt(d.temps.waiting, i)
	pokeAllPools()
}

// serveOutOfTurn is the last resort before a failure: an owner may be waiting for a later op that would fit.
func (d *Device) serveOutOfTurn() bool {
	for i := 1; i < len(d.temps.waiting) && len(d.temps.owners) > 0; i++ {
		l := d.wantedBy(d.temps.waiting[i])
		if l != nil {
			l.bindNow()
		}
		if l == nil || l.block != nil {
			d.wake(i)
			return true
		}
	}
	return false
}
