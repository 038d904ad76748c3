package engine

import (
	"cmp"
	"runtime"

	"github.com/clflow/clflow/internal/cl"
)

type opState uint8

const (
	finished  opState = iota // or not yet entered
	held                     // waiting in Go, where it can still be dropped
	scheduled                // in a queue, or a mapping between its map and its unmap
	working                  // on a goroutine of its own
)

// op is one start of one command.
type op struct {
	Step
	run   *Run
	index int
	state opState

	pin    runtime.Pinner
	pinned bool
	refs   []byte  // the values of a kernel's Ref arguments
	loans  []*loan // the owners of its host slice

	ticket  *ticket // nil if it was never held
	mapping *Mapping
	unmaps  bool // the map has ended, and the op now stands for the unmap
	trace   *opTrace

	// Its place in a queue. From when the dispatcher takes the op until it reports
	// back, only the dispatcher may touch err, event and temporaries.
	position
	waits       [maxQueues]uint64 // for each other queue, the last position to wait for
	checkpoint  bool              // it gets an event, and the waiter stops at it
	depth       int               // length of the chain of events behind it
	wakes       []*ticket         // held until it has ended
	event       cl.Event
	temporaries []cl.Mem

	err         error
	interrupted bool // err came from outside: a context, a Close or a lost device
}

func (o *op) blame(err error) error { return o.Step.blame(o.index, len(o.run.ops), err) }

// acquire keeps what the op uses from being freed.
func (o *op) acquire() {
	for i := range o.accesses {
		if a := &o.accesses[i]; a.host == nil {
			a.memory.users++
		}
	}
	if o.launch != nil {
		o.launch.kernel.program.users++
	}
	for _, l := range o.loans {
		l.borrow()
	}
	if o.pinned {
		order.pins++
	}
}

// enter schedules the op at once if it can, which needs no allocation, and otherwise holds it.
func (o *op) enter() {
	if o.send == nil && o.task == nil && o.mapper == nil && !o.recovers {
		o.finish()
		return
	}
	if o.mapper == nil && !o.onHost() && o.device.lost == nil && !anyHoldOn(o.accesses) {
		if before := o.predecessors(); !o.device.anyForeign(before) {
			o.device.schedule(o, before)
			return
		}
	}
	o.hold()
}

// proceed moves a held op on, now that nothing that it waited for is in its way.
func (o *op) proceed() {
	if err := o.interruption(); err != nil {
		o.drop(err)
		return
	}
	t, before := o.ticket, o.predecessors()
	switch {
	case o.onHost():
		if !t.awaitEnd(before, nil) {
			o.startTask()
		}
	case t.awaitEnd(before, o.device):
	case o.mapping != nil:
		o.mapping.start(before)
	default:
		o.device.schedule(o, before)
		t.release()
	}
}

// interruption says why the op must not go on. Looking at the context here, as well as
// watching it, means that what is cancelled first is dropped, however late the watcher runs.
func (o *op) interruption() error {
	return cmp.Or(o.deviceLost(), o.device.unusable(), Ended(o.run.ctx))
}

// finish lets go of everything and may end the job. The op must not be used afterwards.
func (o *op) finish() {
	r := o.run
	if o.err != nil {
		r.report(o)
	} else if len(o.loans) > 0 {
		o.tellLenders(nil)
	}
	for i := range o.accesses {
		if a := &o.accesses[i]; a.host == nil {
			a.memory.unuse()
		} else {
			order.host.tidy(a.span)
		}
	}
	if o.launch != nil {
		o.launch.kernel.program.unuse()
	}
	for _, l := range o.loans {
		l.giveBack()
	}
	if o.ticket != nil {
		o.ticket.op = nil
	}
	if o.mapping != nil {
		o.mapping.op = nil
	}
	if o.pinned {
		order.pins--
	}
	o.reset()
	r.countDown()
}

// reset needs no lock.
func (o *op) reset() {
	if o.pinned {
		o.pin.Unpin()
	}
	clear(o.loans)
	*o = op{pin: o.pin, refs: o.refs[:0], loans: o.loans[:0]}
}
