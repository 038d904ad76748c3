package engine

import (
	"cmp"
	"math"
	"slices"
)

// An op whose Temp cannot have a block stays held. It waits only for memory that will come back by
// itself. If there is none, it fails, so waiting for memory never deadlocks.

// temps is the part of a device that knows who has memory for Temps, and who waits for it.
type temps struct {
	outlook              // summed over the tenants
	charged, owned int64 // bytes of the Temps on the blocks that are in use, and on those that are not yet returned
	slack          int64 // what those blocks have beyond their Temps, which never makes a job fail

	// Both leave out stalled jobs, of which nothing can be expected.
	owners map[*tenant]struct{}
	needy  []*tenant // those with a Temp that has no block yet, in the order of their starts

	// Ops of jobs that own a block go first, since finishing them gives memory back.
	resumed   []*ticket
	newcomers []newcomer // in the order of their starts
	short     bool       // the first of them waits for the budget
	onAgenda  bool
}

type newcomer struct {
	*ticket
	started uint64
}

// outlook is what can be expected of tenants.
type outlook struct {
	inDriver, inFunction int   // owners with an op there
	need, ownersNeed     int64 // bytes that they will ask for
}

func (t *temps) returned() int64 { return t.charged - t.owned }

// addRunning counts the job's ops that enter or leave the driver, or a function.
func (e *execution) addRunning(inDriver, inFunction int) {
	e.inDriver += inDriver
	e.inFunction += inFunction
	e.recountTemps()
}

func (e *execution) recountTemps() {
	for _, t := range e.tenants {
		t.recount()
	}
}

// recount brings the tenant's part in its device's outlook up to date.
func (t *tenant) recount() {
	e, sum := t.exec, &t.device.temps
	var now outlook
	if t.blocks > 0 {
		now.inDriver = min(e.inDriver, 1)
	}
	if e.stalledOps == 0 {
		now.need = t.need
	}
	_, wasOwner := sum.owners[t]
	isOwner := t.blocks > 0 && e.stalledOps == 0
	if isOwner {
		now.inFunction, now.ownersNeed = min(e.inFunction, 1), t.need
		sum.owners[t] = struct{}{}
	} else {
		delete(sum.owners, t)
	}
	if now == t.counted && isOwner == wasOwner {
		return
	}
	if (now.need > 0) != (t.counted.need > 0) {
		i, listed := slices.BinarySearchFunc(sum.needy, e.job.started, func(other *tenant, started uint64) int {
			return cmp.Compare(other.exec.job.started, started)
		})
		if listed {
			sum.needy = deleteAt(sum.needy, i)
		} else {
			sum.needy = slices.Insert(sum.needy, i, t)
		}
	}
	sum.inDriver += now.inDriver - t.counted.inDriver
	sum.inFunction += now.inFunction - t.counted.inFunction
	sum.need += now.need - t.counted.need
	sum.ownersNeed += now.ownersNeed - t.counted.ownersNeed
	// A new job's needs help nobody who waits.
	if isOwner || wasOwner || now.inDriver != t.counted.inDriver || now.need < t.counted.need {
		t.device.pokePool()
	}
	t.counted = now
}

func (o *op) awaitMemory() {
	l, t := o.unbound(), o.ticket
	sum := &l.memory.Device.temps
	if t.blockers++; l.tenant.blocks > 0 {
		sum.resumed = append(sum.resumed, t)
		pokeAllPools()
		return
	}
	started := o.exec.job.started
	i, _ := slices.BinarySearchFunc(sum.newcomers, started+1, func(n newcomer, started uint64) int { return cmp.Compare(n.started, started) })
	sum.newcomers = slices.Insert(sum.newcomers, i, newcomer{t, started})
	// Behind others, an op that nothing waits for changes nothing.
	changes := i == 0 || o.exec.ownsBlocks()
	for range t.successors {
		changes = true
		break
	}
	if changes {
		pokeAllPools()
	}
}

func (e *execution) ownsBlocks() bool {
	return slices.ContainsFunc(e.tenants, func(t *tenant) bool { return t.blocks > 0 })
}

// pokePool has the ops that wait for memory looked at again.
func (d *Device) pokePool() {
	if t := &d.temps; !t.onAgenda && len(t.resumed)+len(t.newcomers) > 0 {
		t.onAgenda = true
		order.pools.push(d)
	}
}

func pokeAllPools() {
	for d := range order.devices {
		d.pokePool()
	}
}

// serveTemps moves one waiting op on, if it can. What that op then does bears on the next.
func (d *Device) serveTemps() {
	t := &d.temps
	t.onAgenda, t.short = false, false
	for i := range t.resumed {
		if d.tryBinding(t.resumed[i], true) == bound {
			d.wake(i)
			return
		}
	}
	if len(t.resumed)+len(t.newcomers) == 0 {
		return
	}
	first := t.firstWaiting()
	result := d.tryBinding(first, true)
	if result == crowded || result == yielding && d.earliestIsComing() || result == short && d.memoryIsComing(first.op.unbound().memory) {
		t.short = result == short
		return
	}
	if result != bound && d.tryBinding(first, false) == short {
		if result == yielding && d.memoryIsComing(first.op.unbound().memory) {
			return
		}
		m := first.op.unbound().memory
		first.op.drop(d.overdrawn(int64(m.Bytes), m.Flags), false)
	}
	d.wake(0)
}

func (t *temps) firstWaiting() *ticket {
	if len(t.resumed) > 0 {
		return t.resumed[0]
	}
	return t.newcomers[0].ticket
}

// tryBinding counts a ticket as bound if it no longer waits for this device.
func (d *Device) tryBinding(t *ticket, patient bool) binding {
	for t.op != nil {
		l := t.op.unbound()
		if l == nil || l.memory.Device != d {
			break
		}
		if result := l.bind(nil, patient); result != bound {
			return result
		}
	}
	return bound
}

// wake takes the ith ticket out of the line.
func (d *Device) wake(i int) {
	t := &d.temps
	if len(t.resumed) > 0 {
		t.resumed[i].unblock()
		t.resumed = slices.Delete(t.resumed, i, i+1)
	} else {
		t.newcomers[0].unblock()
		t.newcomers = deleteAt(t.newcomers, 0)
	}
	d.pokePool()
}

// memoryIsComing reports whether work that will end by itself has memory that could make room for the Temp.
func (d *Device) memoryIsComing(m *Memory) bool {
	t := &d.temps
	switch {
	case int64(m.Bytes)-t.charged-d.budget.closing > d.roomFor(m.Flags):
		return false
	case t.returned() > 0 || t.inDriver > 0 || t.inFunction > 0:
		return true
	case d.budget.closing > 0 && (d.busy > 0 || slices.ContainsFunc(d.queues, func(q *queue) bool { return q.ops.len() > 0 })):
		return true
	case len(t.owners) == 0:
		return false
	}
	// The owners are held behind other jobs. Those will end, unless they too wait for memory.
	stuck := stuckJobs()
	for owner := range t.owners {
		if !stuck[owner.exec] {
			return true
		}
	}
	return false
}

// earliestIsComing reports whether the earliest needy job will get to its Temps without the later ones.
// Only through a borrowed mapping can a job wait for a later one.
func (d *Device) earliestIsComing() bool {
	return order.borrowedMappings == 0 || !stuckJobs()[d.temps.needy[0].exec]
}

// stuckJobs returns those with an op that waits for memory, or behind one that does.
func stuckJobs() map[*execution]bool {
	stuck := map[*execution]bool{}
	note := func(t *ticket) {
		if t.op != nil {
			stuck[t.op.exec] = true
		}
	}
	newWalk()
	for d := range order.devices {
		for _, t := range d.temps.resumed {
			t.walk(math.MaxInt, note)
		}
		for _, n := range d.temps.newcomers {
			n.walk(math.MaxInt, note)
		}
	}
	return stuck
}
