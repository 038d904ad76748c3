package engine

import (
	"fmt"

	"github.com/clflow/clflow/internal/hazard"
)

// failure is why some bytes are spoiled.
type failure struct {
	cause error // the first failure, with the name of its command
	job   *Job  // the job that should have written the bytes
}

// concerns reports whether a host slice is spoiled for what started at the given time.
// Whoever starts later has seen the job's error, and may have rewritten the slice unseen.
func (f *failure) concerns(started uint64) bool { return f.job.run != nil || started <= f.job.ended }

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
			o.run.spoiledOnHost = append(o.run.spoiledOnHost, a.span)
		}
	}
	if spoiled, ok := o.err.(*spoiledError); ok { //nolint:errorlint // one that a host function wrapped is a new failure
		return &failure{spoiled.cause, o.run.job}
	}
	return &failure{o.blame(o.err), o.run.job}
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
	o.spoilLenders(f)
}

func (a *access) spoil(f *failure) {
	if f == nil || a.span.Empty() {
		return
	}
	for lo, hi := range a.shape.Runs() {
		a.space.spoils.Spoil(hazard.Span{Lo: uintptr(lo), Hi: uintptr(hi)}, f)
	}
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
			if f := a.findFailure(o.run.job.started); f != nil {
				o.fail(&spoiledError{a.describe(), f.cause})
				return
			}
		}
	}
	for i := range o.accesses {
		if a := &o.accesses[i]; a.writes() && !a.space.spoils.Empty() {
			for lo, hi := range a.shape.Runs() {
				a.space.spoils.Heal(hazard.Span{Lo: uintptr(lo), Hi: uintptr(hi)})
			}
		}
	}
}

func (a *access) findFailure(started uint64) *failure {
	if a.space.spoils.Empty() {
		return nil
	}
	for lo, hi := range a.shape.Runs() {
		for _, f := range a.space.spoils.In(hazard.Span{Lo: uintptr(lo), Hi: uintptr(hi)}) {
			if a.host == nil || f.concerns(started) {
				return f
			}
		}
	}
	return nil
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
	for run, f := range s.spoils.In(span) {
		if f.job.run == nil && s.idle(run) {
			s.spoils.Heal(run)
		}
	}
}
