package engine

import (
	"cmp"
	"runtime"

	"github.com/clflow/clflow/internal/backend"
)

type opState uint8

const (
	finished  opState = iota // or not yet entered
	held                     // waiting in Go, where it can still be dropped
	scheduled                // in a queue, or a mapping between its map and its unmap
	inSegment                // it only stands for a member of a segment
	working                  // a task that has begun
)

// op is one start of one command. Ops are reused, so nothing may point to one that has finished.
type op struct {
	Step
	outer    *Path // the groups around the graph that it is a part of
	exec     *execution
	index    int      // within its job
	accesses []Access // the command's, but in this job's own spaces for its Temps
	state    opState
	pinned   bool

	ticket  *ticket // nil if it was never held
	mapping *Mapping
	trace   *opTrace
	placement

	// From when the dispatcher takes the op until it reports back, only the dispatcher may touch these.
	err         error
	interrupted bool // err came from outside: a context, a Close or a lost device

	opBuffers
}

// opBuffers is what an op keeps for its next use, so that a replay allocates nothing.
type opBuffers struct {
	pin         runtime.Pinner
	bindings    backend.Bindings
	borrowings  []borrowing // of its host slices
	leases      []*lease    // for its Temps
	blocks      []*block    // for its other temporaries
	ownAccesses []Access
	wakes       []*ticket // held until it has ended
	garbage     []backend.Garbage
	spareTicket *ticket
}

func (o *op) name() string { return fullName(o.Name.String(), o.Path, o.outer) }

func (o *op) blame(err error) error {
	return &commandError{o.Name.String(), o.Path, o.outer, o.index, o.exec.commands, err}
}

// acquire keeps what the op uses from being freed.
func (o *op) acquire() {
	for i := range o.accesses {
		if m := o.accesses[i].Memory; m != nil {
			m.users++
		}
	}
	for _, p := range o.Programs {
		p.users++
	}
	for _, b := range o.borrowings {
		b.loan.borrow()
	}
	if o.pinned {
		order.pins++
	}
}

// enter schedules the op at once if it can, and otherwise holds it.
func (o *op) enter() {
	if o.Kind == Segment && !o.runsAsOne() {
		o.expand()
		return
	}
	o.acquire()
	if o.exec.recorders.active() {
		o.beginTrace()
	}
	if o.Kind == Empty {
		o.finish()
		return
	}
	if !o.trySchedule() {
		o.hold()
	}
}

// trySchedule schedules an entering op unless it has something to wait for in Go, and reports whether it did.
func (o *op) trySchedule() bool {
	if o.Kind == Mapped || o.isTask() || o.Device.lost != nil || anyHoldOn(o.accesses) {
		return false
	}
	before, mustEnd := o.predecessors()
	if mustEnd > 0 {
		return false
	}
	o.bindLeases(before)
	if o.unbound() != nil {
		return false
	}
	o.schedule(before)
	return true
}

// proceed moves a held op on, now that nothing that it waited for is in its way. It may find more to wait for.
func (o *op) proceed() {
	if err := o.interruption(); err != nil {
		o.drop(err, true)
		return
	}
	t := o.ticket
	before, mustEnd := o.predecessors()
	if mustEnd > 0 {
		t.awaitEnd(before[:mustEnd])
		return
	}
	if w := o.workerFor(); w != nil && w.busy {
		w.await(t)
		return
	}
	o.bindLeases(before)
	if o.unbound() != nil {
		o.awaitMemory()
		return
	}
	var inherited []position
	if o.needsQuiet() {
		inherited = o.appendInherited(nil)
	}
	switch {
	case len(inherited) > 0:
		t.awaitEnd(inherited)
	case o.isTask():
		o.startTask()
	case o.mapping != nil:
		o.mapping.start(before)
	default:
		o.schedule(before)
		t.release()
	}
}

// interruption says why the op must not go on. Looking at the context here, as well as
// watching it, means that what is cancelled first is dropped, however late the watcher runs.
func (o *op) interruption() error {
	if o.Device == nil {
		return o.exec.cancellation()
	}
	return cmp.Or(o.deviceLost(), o.Device.unusable(), o.exec.cancellation())
}

func (c *Command) deviceLost() error {
	switch {
	case c.Device == nil:
		return nil
	case c.Kind == Across:
		return cmp.Or(c.Device.lost, c.source().lost)
	}
	return c.Device.lost
}

// finish lets go of everything and may end the job. The op must not be used afterwards.
func (o *op) finish() {
	e := o.exec
	if o.err != nil {
		e.report(o)
	} else if len(o.borrowings) > 0 {
		o.tellLenders(nil)
	}
	if o.ticket != nil {
		o.leaveTicket()
	}
	o.leaveTemporaries()
	for i := range o.accesses {
		if a := &o.accesses[i]; a.Memory != nil {
			a.Memory.unuse()
		} else if a.Host != nil {
			order.host.tidy(a.Span)
		}
	}
	for _, p := range o.Programs {
		p.unuse()
	}
	for _, b := range o.borrowings {
		b.loan.giveBack()
	}
	if o.mapping != nil {
		o.mapping.op = nil
	}
	if o.pinned {
		order.pins--
	}
	o.reset()
	e.countDown()
}

// reset needs no lock.
func (o *op) reset() {
	if o.pinned {
		o.pin.Unpin()
	}
	o.Step, o.outer, o.exec, o.accesses = Step{}, nil, nil, nil
	o.state = finished
	o.pinned = false
	o.ticket, o.mapping, o.trace = nil, nil, nil
	o.placement = placement{}
	o.err, o.interrupted = nil, false
	o.bindings.Refs = o.bindings.Refs[:0]
	empty(&o.bindings.Slots)
	empty(&o.borrowings)
	empty(&o.leases)
	empty(&o.ownAccesses)
}
