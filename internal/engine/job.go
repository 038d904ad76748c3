package engine

import "context"

// Job is the outcome of one Start.
type Job struct {
	done chan struct{}
	err  error // written before done is closed

	run                    *Run   // nil once the job has ended
	called, started, ended uint64 // on the order's clock; back-pressure parts the first two
	mark                   uint64
}

// Done is closed when the job has ended.
func (j *Job) Done() <-chan struct{} { return j.done }

// Err is nil until the job has ended.
func (j *Job) Err() error {
	select {
	case <-j.done:
		return j.err
	default:
		return nil
	}
}

func (r *Run) countDown() {
	if r.unfinished--; r.unfinished > 0 {
		return
	}
	job := r.job
	job.run, job.ended, job.err = nil, order.clock, r.outcome()
	for _, d := range r.devices {
		delete(d.jobs, job)
		if order.census.includes(job.mark) {
			d.stalled--
		}
	}
	for _, a := range r.spoiledOnHost {
		order.host.tidy(a.span)
	}
	if r.unwatch != nil {
		r.unwatch()
	}
	r.recycle()
	close(job.done)
	announce()
}

// watch arranges for the end of the job's context to interrupt it. Only jobs with something held need that.
func (r *Run) watch() {
	if r.unwatch != nil || r.ctx.Done() == nil {
		return
	}
	job, ctx := r.job, r.ctx
	r.unwatch = context.AfterFunc(ctx, func() {
		cause := Ended(ctx)
		lock()
		defer unlock()
		if job.run != nil {
			job.run.interrupt(nil, cause)
		}
	})
}

// interrupt drops the held commands and takes back the unclaimed mappings, on one device or, given nil, on all.
func (r *Run) interrupt(d *Device, cause error) {
	r.unfinished++
	for i := range r.ops {
		switch o := &r.ops[i]; {
		case o.state == finished || d != nil && !o.touches(d):
		case o.state == held:
			o.drop(cause)
		case o.mapping != nil && o.mapping.state == open:
			o.mapping.abandon(cause)
		}
	}
	r.countDown()
}
