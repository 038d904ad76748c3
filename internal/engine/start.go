package engine

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
)

// Run is the working state of one job. Runs are pooled, so that replaying a
// graph allocates the same whatever its size: nothing may point to a Run or its
// ops once the job has ended.
type Run struct {
	ops       []op
	job       *Job
	ctx       context.Context //nolint:containedctx // the job's own, which held commands must consult
	devices   []*Device
	recorders recorders
	usesHost  bool

	// To forget when the job has ended. Until then they keep their slices, lest a new one inherit the address.
	spoiledOnHost []*access

	unfinished int
	failures   [failureKinds]stepError
	unwatch    func() bool
}

var (
	runs = sync.Pool{New: func() any { return new(Run) }}
	// A pool keeps its latest item for one processor, and jobs mostly end on another than they
	// start on. This one is for all of them. It is never collected, so it takes no huge Run.
	spareRun atomic.Pointer[Run]
)

// NewRun returns an empty job to Add to and then Start.
func NewRun() *Run {
	r := spareRun.Swap(nil)
	if r == nil {
		r, _ = runs.Get().(*Run)
	}
	return r
}

// Add appends commands to the job.
func (r *Run) Add(steps []Step) {
	// The ops past the length are finished ones, whose buffers are worth keeping.
	n := len(r.ops)
	r.ops = slices.Grow(r.ops, len(steps))[:n+len(steps)]
	for i, step := range steps {
		o := &r.ops[n+i]
		o.Step, o.run, o.index = step, r, n+i
	}
}

// Start enters the commands in the order, as job. If it fails, nothing has changed. Either way it consumes r.
// With wait, it returns when the job has ended.
func (r *Run) Start(ctx context.Context, job *Job, wait bool) error {
	r.ctx, r.job = ctx, job
	if err := r.prepare(); err != nil {
		return r.refuse(err)
	}
	job.done = make(chan struct{})

	lock()
	order.clock++
	job.called = order.clock
	err := r.admit()
	var last position
	if err == nil {
		last = r.enter()
	}
	if order.untidy && order.blockedStarts == 0 {
		order.untidy = false
		order.host.tidy(allMemory)
	}
	// Being the waiter itself saves the caller two switches between goroutines.
	if q := last.queue; wait && q != nil && !q.watched {
		q.watched = true
		unlock()
		lock()
		q.watch(last.seq)
	}
	unlock()

	if err != nil {
		return r.refuse(err)
	}
	if wait {
		<-job.done
	}
	return nil
}

func (r *Run) refuse(err error) error {
	for i := range r.ops {
		r.ops[i].reset()
	}
	r.recycle()
	return err
}

// prepare does the checks and copies that need no lock.
func (r *Run) prepare() error {
	if r.ctx == nil {
		return Invalidf("the context is nil")
	}
	if r.ctx.Value(insideMapFunc{}) != nil {
		return ErrNested
	}
	for i := range r.ops {
		o := &r.ops[i]
		err := o.Command.err
		if err == nil && o.launch != nil && o.launch.hasRefs {
			o.refs, err = o.launch.appendRefs(o.refs)
		}
		if err != nil {
			return o.blame(err)
		}
		r.note(o.device)
		for j := range o.accesses {
			if a := &o.accesses[j]; a.host != nil {
				o.pin.Pin(a.host)
				o.pinned, r.usesHost = true, true
			} else {
				r.note(a.memory.device)
			}
		}
	}
	r.recorders = recordersOf(r.ctx)
	return Ended(r.ctx)
}

func (r *Run) note(d *Device) {
	if d != nil && !slices.Contains(r.devices, d) {
		r.devices = append(r.devices, d)
	}
}

// admit waits for room, and returns nil only if the job may enter now.
func (r *Run) admit() error {
	if err := r.check(); err != nil {
		return err
	}
	for {
		full := slices.IndexFunc(r.devices, (*Device).full)
		if full < 0 {
			return r.checkLimit()
		}
		if err := r.devices[full].awaitRoom(r.ctx); err != nil {
			return chain("waiting for one of MaxJobs unfinished jobs to end", err)
		}
		if err := r.check(); err != nil {
			return err
		}
	}
}

// awaitRoom serves blocked Starts in turn, and lets the end of a job wake only the first.
func (d *Device) awaitRoom(ctx context.Context) error {
	order.blockedStarts++
	defer func() { order.blockedStarts-- }()
	unlock()
	err := d.turnstile.Acquire(ctx, 1)
	lock()
	if err != nil {
		return Ended(ctx)
	}
	defer d.turnstile.Release(1)
	return await(ctx, func() bool { return !d.full() })
}

func (r *Run) check() error {
	for i := range r.ops {
		if err := r.ops[i].checkOpen(); err != nil {
			return r.ops[i].blame(err)
		}
	}
	if r.usesHost {
		return r.findLoans()
	}
	return nil
}

// enter returns the position of the job's last op, if it has one and the job is a single batch.
func (r *Run) enter() (last position) {
	order.clock++
	r.job.run, r.job.started = r, order.clock
	for _, d := range r.devices {
		d.jobs[r.job] = struct{}{}
	}
	// One more than the ops keeps the job from ending, and r from being recycled, inside the loop.
	r.unfinished = len(r.ops) + 1
	for i := range r.ops {
		o := &r.ops[i]
		o.acquire()
		if r.recorders.active() {
			o.beginTrace()
		}
		o.enter()
		if !settled() {
			settle()
		}
	}
	if n := len(r.ops); n > 0 && n <= batchSize {
		last = r.ops[n-1].position
	}
	r.countDown()
	return last
}

func (r *Run) recycle() {
	clear(r.devices)
	*r = Run{ops: r.ops[:0], devices: r.devices[:0]}
	if cap(r.ops) > maxInFlight || !spareRun.CompareAndSwap(nil, r) {
		runs.Put(r)
	}
}
