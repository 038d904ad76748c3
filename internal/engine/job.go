package engine

import (
	"context"
	"errors"
	"fmt"
)

// Job is the outcome of one Start.
type Job struct {
	done chan struct{}
	err  error // written before done is closed

	run            *Run // nil once the job has ended
	started, ended uint64
	mark           uint64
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

// report keeps the error of the earliest command, which is the one that a serial run would meet first.
func (r *Run) report(o *op) {
	if r.err == nil || o.index < r.failed {
		r.err, r.failed = o.blame(o.err), o.index
	}
}

func (r *Run) countDown() {
	if r.unfinished--; r.unfinished > 0 {
		return
	}
	job, err := r.job, r.err
	job.run, job.ended = nil, order.clock
	for _, d := range r.devices {
		delete(d.jobs, job)
		if order.census.includes(job.mark) {
			d.stalled--
		}
		if d.lost != nil && !errors.Is(err, ErrDeviceLost) {
			err = errors.Join(err, d.lost)
		}
	}
	for _, span := range r.spoiledOnHost {
		order.host.tidy(span)
	}
	if r.unwatch != nil {
		r.unwatch()
	}
	if err != nil {
		job.err = fmt.Errorf("flow: %w", err)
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
