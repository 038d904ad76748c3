package engine

import (
	"fmt"
	"math"

	"github.com/clflow/clflow/internal/errs"
	"github.com/clflow/clflow/internal/hazard"
)

// failure is why some bytes are spoiled.
type failure struct {
	cause error // the first failure, with the name of its command
	job   *Job  // the job that should have written the bytes

	// In host memory, an earlier failure to write the same bytes, whose job may end later.
	earlier *failure
}

// never is later than every reading of the order's clock.
const never = math.MaxUint64

// concerns reports whether a host slice is spoiled for what started at the given time.
// Whoever starts later has seen the job's error, and may have rewritten the slice unseen.
func (f *failure) concerns(started uint64) bool { return f.job.exec != nil || started <= f.job.ended }

// expiry is the reading of the order's clock from which starts no longer see f.
// A placeholder's job has ended before the placeholder spoils anything.
func (f *failure) expiry() uint64 {
	if f.job.exec != nil {
		return never
	}
	return f.job.ended + 1
}

// concerning returns the latest failure, of f and the earlier ones, that a job started at the given time sees, or nil.
func (f *failure) concerning(started uint64) *failure {
	for f != nil && !f.concerns(started) {
		f = f.earlier
	}
	return f
}

// spoiledError is the error of a command that did not run.
type spoiledError struct {
	input string
	cause error
}

func (e *spoiledError) Error() string {
	return fmt.Sprintf("%v: %s was not written by %v", errs.ErrSpoiled, e.input, errs.Text(e.cause))
}

func (e *spoiledError) Unwrap() []error { return []error{errs.ErrSpoiled, e.cause} }

// newFailure returns what the op's error leaves in the bytes that it would have written.
func (o *op) newFailure() *failure {
	if o.Kind == Recovery {
		return nil
	}
	for i := range o.accesses {
		if a := &o.accesses[i]; a.Host != nil && a.Writes() {
			o.exec.spoiledOnHost = append(o.exec.spoiledOnHost, *a)
		}
	}
	if cause := o.inheritedCause(); cause != nil {
		return &failure{cause: cause, job: o.exec.job}
	}
	return &failure{cause: o.blame(o.err), job: o.exec.job}
}

// inheritedCause returns the first failure if the op's own is only that its input was spoiled.
func (o *op) inheritedCause() error {
	if spoiled, ok := o.err.(*spoiledError); ok { //nolint:errorlint // one that a host function wrapped is a new failure
		return spoiled.cause
	}
	return nil
}

// fail spoils the op's outputs. A space has one record of spoiled bytes, not one for each place in the order.
// So the earlier commands that conflict with the op must all have been screened by now, and the later ones not yet.
func (o *op) fail(err error) {
	o.err = err
	if o.Kind == Segment {
		o.failMembers(err)
		return
	}
	f := o.newFailure()
	for i := range o.accesses {
		if a := &o.accesses[i]; a.Writes() {
			a.spoil(f)
		}
	}
	o.tellLenders(f)
}

func (a *Access) spoil(f *failure) {
	switch {
	case f == nil || a.Shape.Bytes() == 0:
	case a.Host == nil:
		a.Space.spoils.Spoil(a.Shape, f)
	default:
		a.Space.spoils.Respoil(a.Shape, f.after)
	}
}

// after returns f together with those older failures of the same host bytes that may outlast it.
func (f *failure) after(old *failure) *failure {
	old = old.concerning(f.expiry())
	if old != nil && old.job == f.job {
		old = old.earlier
	}
	if old == nil {
		return f
	}
	return &failure{f.cause, f.job, old}
}

// nearSpoils reports whether any space that the op uses has spoiled bytes. If none has, the op needs no screening.
func (o *op) nearSpoils() bool {
	for i := range o.accesses {
		if !o.accesses[i].Space.spoils.Empty() {
			return true
		}
	}
	return false
}

// screen fails the op if it reads spoiled bytes, and otherwise heals those that it is about to write.
func (o *op) screen() {
	for i := range o.accesses {
		if a := &o.accesses[i]; a.Mode&Reads != 0 {
			if f := a.findFailure(o.exec.job.called); f != nil {
				o.fail(&spoiledError{a.describe(), f.cause})
				return
			}
		}
	}
	for i := range o.accesses {
		if a := &o.accesses[i]; a.Writes() && !a.Space.spoils.Empty() {
			a.heal()
		}
	}
}

func (a *Access) heal() { a.Space.spoils.Heal(a.Shape) }

func (a *Access) findFailure(started uint64) *failure {
	if a.Host == nil {
		return a.Space.spoils.Find(a.Shape, func(*failure) bool { return true })
	}
	return a.Space.spoils.Find(a.Shape, func(f *failure) bool { return f.concerning(started) != nil }).concerning(started)
}

// idle reports whether no unfinished command uses the span.
func (s *Space) idle(span hazard.Span) bool {
	noPositions := s.positions.Prune(span)
	return s.holds.Prune(span) && noPositions
}

// tidy forgets what no command can still ask about. The host's space needs it, as it lasts for ever.
func (s *Space) tidy(span hazard.Span) {
	s.positions.Prune(span)
	if s.spoils.Empty() {
		return
	}
	ended := func(f *failure) bool { return f.concerning(never) == nil }
	s.spoils.Forget(span.Lo, ended, func(run hazard.Span) bool {
		if !s.idle(run) {
			return false
		}
		order.untidy = order.untidy || order.blockedStarts > 0 // a blocked Start may name these bytes
		return order.blockedStarts == 0
	})
}
