package engine

import (
	"context"

	"github.com/clflow/clflow/internal/errs"
)

// Job is the outcome of one Start.
type Job struct {
	done chan struct{}
	err  error // written before done is closed

	exec *execution // nil once the job has ended
	// Readings of the order's clock. A job is started later than Start was called if it had to wait for room.
	called, started, ended uint64
}

// Done is closed when the job has ended.
func (j *Job) Done() <-chan struct{} { return j.done }

// Err is nil until the job has ended.
func (j *Job) Err() error {
	if isClosed(j.done) {
		return j.err
	}
	return nil
}

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

// countDown ends the job with its last op. Code that must keep e alive adds one to unfinished first.
func (e *execution) countDown() {
	e.unfinished--
	if e.unfinished > 0 {
		return
	}
	job := e.job
	job.exec = nil
	job.ended = order.clock
	job.err = e.outcome()
	e.countOut()
	for i := range e.spoiledOnHost {
		order.host.tidy(e.spoiledOnHost[i].Span)
	}
	if e.unwatch != nil {
		go e.unwatch() // it calls the context's methods
	}
	e.recycle()
	close(job.done)
}

// cancellation returns nil while the job's context lasts.
func (e *execution) cancellation() error {
	if e.cancelled == nil && isClosed(e.done) {
		e.cancelled = errs.EndOf(e.ctx)
	}
	return e.cancelled
}

// watchContextUnlocking arranges for the end of the job's context to interrupt it. Only a job with a held op needs the watch.
func (j *Job) watchContextUnlocking(ctx context.Context) {
	dispatchUnlocking()
	unlock()
	stop := context.AfterFunc(ctx, func() {
		cause := errs.Ended(ctx)
		lock()
		defer unlock()
		if j.exec != nil {
			j.exec.interrupt(nil, cause)
		}
	})
	lock()
	if j.exec != nil {
		j.exec.unwatch = stop
	} else {
		go stop()
	}
}

// interrupt drops the held commands and takes back the unclaimed mappings, on one device or, given nil, on all.
func (e *execution) interrupt(d *Device, cause error) {
	e.unfinished++
	for _, o := range e.ops {
		switch {
		case o.state == finished || d != nil && !o.touches(d):
		case o.state == held:
			o.drop(cause, true)
		case o.mapping != nil && o.mapping.state == unclaimed:
			o.mapping.abandon(cause)
		}
	}
	e.countDown()
}
