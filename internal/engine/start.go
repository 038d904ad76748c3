package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/clflow/clflow/internal/errs"
)

// execution is the working state of one job. Executions are reused, so that replaying a graph
// allocates the same whatever its size: nothing may point to one once its job has ended.
type execution struct {
	ops      []*op // in order, then the members of expanded segments; those past the length are for reuse
	commands int   // the user's, of which one op may stand for many
	job      *Job

	ctx       context.Context //nolint:containedctx // the job's own, for its host functions
	done      <-chan struct{} // ctx's, which unlike ctx itself may be consulted under the lock
	cancelled error
	unwatch   func() bool
	recorders recorders

	devices       []*Device
	usesHost      bool
	wasHeld       bool
	lastScheduled position
	mapsTo        *Command // its first MapTo

	standing
	jobTemps

	// Spoiled host bytes, which are forgotten when the job ends. Until then their slices are kept alive,
	// or a new slice at the same address would count as spoiled.
	spoiledOnHost []Access

	unfinished int
	failures   [failureKinds]stepError
}

var executions = sync.Pool{New: func() any { return new(execution) }}

// Draft is a job that has not been started. It needs no lock.
type Draft struct{ exec *execution }

// NewDraft returns an empty job to Add to and then Start.
func NewDraft() Draft {
	e, _ := executions.Get().(*execution)
	return Draft{e}
}

// Add appends a step, within further groups.
func (d Draft) Add(step Step, outer *Path) {
	if step.usesTemps && step.Err == nil && step.Kind != Empty {
		d.exec.zeroNewTemps(step, outer)
	}
	d.exec.add(step, outer, d.exec.commands)
	d.exec.commands += step.size()
}

func (e *execution) add(step Step, outer *Path, index int) *op {
	n := len(e.ops)
	e.ops = slices.Grow(e.ops, 1)[:n+1]
	if e.ops[n] == nil {
		// In bulk, so that a large job's first start allocates little too.
		fresh := make([]op, cap(e.ops)-n)
		for i := range fresh {
			e.ops[:cap(e.ops)][n+i] = &fresh[i]
		}
	}
	o := e.ops[n]
	o.Step, o.outer = step, outer
	o.exec, o.index = e, index
	o.accesses = step.Accesses
	return o
}

// Start enters the commands in the order, as job. If it fails, nothing has changed. Either way it consumes the draft.
// With wait, it returns when the job has ended.
func (d Draft) Start(ctx context.Context, job *Job, wait bool) error {
	e := d.exec
	e.ctx, e.job = ctx, job
	if err := e.prepare(); err != nil {
		return e.refuse(err)
	}
	job.done = make(chan struct{})

	lock()
	order.clock++
	job.called = order.clock
	if err := e.enterUnlocking(); err != nil {
		unlock()
		return e.refuse(err)
	}
	// From here on the job may have ended, and e may be another's.
	if job.exec != nil && e.wasHeld && e.done != nil {
		job.watchContextUnlocking(ctx)
	}
	// Being the waiter itself saves the caller two switches between goroutines.
	if last := job.lastPosition(); wait && last.queue != nil && !last.queue.watched {
		last.queue.watched = true
		dispatchUnlocking()
		last.queue.watchUnlocking(last.seq)
	}
	dispatchUnlocking()
	unlock()
	if wait {
		<-job.done
	}
	return nil
}

// lastPosition returns the position of the job's last op, if all its ops are scheduled and make a single batch.
func (j *Job) lastPosition() position {
	if e := j.exec; e != nil && !e.wasHeld && e.commands <= batchSize {
		return e.lastScheduled
	}
	return position{}
}

func (e *execution) refuse(err error) error {
	for _, o := range e.ops {
		o.reset()
	}
	e.recycle()
	return err
}

// prepare does the checks and copies that need no lock.
func (e *execution) prepare() error {
	if e.ctx == nil {
		return errs.Invalidf("the context is nil")
	}
	if insideHostFunc(e.ctx) {
		return errs.ErrNested
	}
	for _, o := range e.ops {
		if err := o.prepare(); err != nil {
			return err
		}
	}
	slices.SortFunc(e.devices, func(a, b *Device) int { return cmp.Compare(a.number, b.number) })
	e.done = e.ctx.Done()
	e.recorders = recordersOf(e.ctx)
	return errs.Ended(e.ctx)
}

func (o *op) prepare() (err error) {
	if o.Err != nil {
		return o.blame(o.Err)
	}
	for i := range o.Refs {
		ref := &o.Refs[i]
		o.bindings.Refs, err = ref.Type.AppendValue(o.bindings.Refs, ref.Value)
		if err != nil {
			if o.Kind == Segment {
				o = o.member(ref.Member)
			}
			return o.blame(fmt.Errorf("%s: %w", ref.Param, errs.Invalidf("%w", err)))
		}
	}
	e := o.exec
	e.note(o.Device)
	if o.Kind == Across {
		e.note(o.source())
	}
	if e.mapsTo == nil && o.Kind == Mapped && o.Mapper.Channel != nil {
		e.mapsTo = o.Command
	}
	o.pinConstants()
	for i := range o.accesses {
		if a := &o.accesses[i]; a.Host != nil {
			o.pin.Pin(a.Host)
			o.pinned = true
			e.usesHost = true
		} else if a.Memory != nil && a.Memory.Buffer.Pooled && !a.Span.Empty() && o.Kind != Empty {
			o.useTemp(i)
		}
	}
	return nil
}

// pinConstants needs no lock.
func (o *op) pinConstants() {
	if o.Work.Constants != nil {
		o.pin.Pin(o.Work.Constants)
		o.pinned = true
	}
	for _, constants := range o.Pins {
		o.pin.Pin(constants)
		o.pinned = true
	}
}

func (e *execution) note(d *Device) {
	if d != nil && !slices.Contains(e.devices, d) {
		e.devices = append(e.devices, d)
	}
}

// check refuses a job for what may have changed since it was prepared.
func (e *execution) check() error {
	for _, o := range e.ops {
		if err := o.checkOpen(); err != nil {
			return err
		}
	}
	if e.usesHost {
		return e.findLoans()
	}
	return nil
}

// enter puts a job that has been admitted in the order.
func (e *execution) enter() {
	order.clock++
	e.job.exec = e
	e.job.started = order.clock
	e.countIn()
	e.enterTemps()
	// One more than the ops keeps the job from ending, and e from being reused, inside the loop.
	e.unfinished = len(e.ops) + 1
	for _, o := range e.ops {
		o.enter()
		settle()
	}
	if e.leases != nil {
		pokeAllPools() // an op that waits for memory may be waiting for an op of this job, which has only now entered
	}
	e.countDown()
}

func (e *execution) recycle() {
	clear(e.devices)
	*e = execution{ops: e.ops[:0], devices: e.devices[:0]}
	executions.Put(e)
}
