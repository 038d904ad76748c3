package engine

import (
	"fmt"
	"math"

	"github.com/clflow/clflow/internal/hazard"
)

// failure is why some bytes are spoiled.
type failure struct {
	cause error // the first failure, with the name of its command
	job   *Job  // the job that should have written the bytes

	// In host memory, an earlier failure to write the same bytes, whose job may end later.
	earlier *failure
}

// never is a time that only the failures of unfinished jobs concern.
const never = math.MaxUint64

// concerns reports whether a host slice is spoiled for what started at the given time.
// Whoever starts later has seen the job's error, and may have rewritten the slice unseen.
func (f *failure) concerns(started uint64) bool { return f.job.run != nil || started <= f.job.ended }

// expiry is the first time that f does not concern. A ghost's job has ended before it spoils anything.
func (f *failure) expiry() uint64 {
	if f.job.run != nil {
		return never
	}
	return f.job.ended + 1
}

// concerning returns the latest of f and those before it that concerns what started at the given time, or nil.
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
	return fmt.Sprintf("%v: %s was not written by %v", ErrSpoiled, e.input, e.cause)
}

func (e *spoiledError) Unwrap() []error { return []error{ErrSpoiled, e.cause} }

// failure returns what the op's error leaves in the bytes that it would have written.
func (o *op) failure() *failure {
	if o.recovers {
		return nil
	}
	for i := range o.accesses {
		if a := &o.accesses[i]; a.host != nil && a.writes() {
			o.run.spoiledOnHost = append(o.run.spoiledOnHost, a)
		}
	}
	if cause := o.inheritedCause(); cause != nil {
		return &failure{cause: cause, job: o.run.job}
	}
	return &failure{cause: o.blame(o.err), job: o.run.job}
}

// inheritedCause returns the first failure if the op's own is only that its input was spoiled.
func (o *op) inheritedCause() error {
	if spoiled, ok := o.err.(*spoiledError); ok { //nolint:errorlint // one that a host function wrapped is a new failure
		return spoiled.cause
	}
	return nil
}

// fail spoils the op's outputs. Every command that conflicts with it must be either
// past its own screening or not yet up to it, according to their order.
func (o *op) fail(err error) {
	o.err = err
	f := o.failure()
	for i := range o.accesses {
		if a := &o.accesses[i]; a.writes() {
			a.spoil(f)
		}
	}
	o.tellLenders(f)
}

func (a *access) spoil(f *failure) {
	switch {
	case f == nil:
	case a.host == nil:
		a.space.spoils.Spoil(a.shape, f)
	default:
		a.space.spoils.Respoil(a.shape, f.after)
	}
}

// after returns f together with those older failures of the same host bytes that may outlast it.
func (f *failure) after(old *failure) *failure {
	if old = old.concerning(f.expiry()); old != nil && old.job == f.job {
		old = old.earlier
	}
	if old == nil {
		return f
	}
	return &failure{f.cause, f.job, old}
}

func (o *op) nearSpoils() bool {
	for i := range o.accesses {
		if !o.accesses[i].space.spoils.Empty() {
			return true
		}
	}
	return false
}

// screen fails the op if it reads spoiled bytes, and otherwise heals those that it is about to write.
func (o *op) screen() {
	for i := range o.accesses {
		if a := &o.accesses[i]; a.mode&Reads != 0 {
			if f := a.findFailure(o.run.job.called); f != nil {
				o.fail(&spoiledError{a.describe(), f.cause})
				return
			}
		}
	}
	for i := range o.accesses {
		if a := &o.accesses[i]; a.writes() && !a.space.spoils.Empty() {
			a.heal()
		}
	}
}

func (a *access) heal() { a.space.spoils.Heal(a.shape) }

func (a *access) findFailure(started uint64) *failure {
	if a.host == nil {
		return a.space.spoils.Find(a.shape, func(*failure) bool { return true })
	}
	return a.space.spoils.Find(a.shape, func(f *failure) bool { return f.concerning(started) != nil }).concerning(started)
}

// idle reports whether no unfinished command uses the span.
func (s *space) idle(span hazard.Span) bool {
	noPositions := s.positions.Prune(span)
	return s.holds.Prune(span) && noPositions
}

// tidy forgets what no command can still ask about. The host's space needs it, as it lasts for ever.
func (s *space) tidy(span hazard.Span) {
	s.positions.Prune(span)
	if s.spoils.Empty() {
		return
	}
	ended := func(f *failure) bool { return f.concerning(never) == nil }
	s.spoils.Forget(span.Lo, ended, func(run hazard.Span) bool {
		if !s.idle(run) {
			return false
		}
		order.untidy = order.untidy || order.blockedStarts > 0 // one of them may name these bytes
		return order.blockedStarts == 0
	})
}
