package stage

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/clflow/clflow/internal/errs"
	"github.com/clflow/clflow/stage/internal/call"
)

// A RecordError is about one bad record. See [OnReject].
type RecordError struct {
	Stage, Partition string
	Line             int64  // of its start in its partition, from 1; or its message's offset or sequence; else -1
	Field            string // the Go field, if one is to blame
	Record           any    // its text, as a string, or the element; one of the two
	Err              error
}

func (e *RecordError) Error() string {
	var where []string
	if e.Partition != "" {
		where = append(where, e.Partition)
	}
	if e.Line >= 0 {
		where = append(where, fmt.Sprint("record ", e.Line))
	}
	if e.Field != "" {
		where = append(where, "field "+e.Field)
	}
	return errs.Chain(strings.Join(where, ", "), e.Err).Error()
}

// Unwrap returns Err.
func (e *RecordError) Unwrap() error { return e.Err }

// OnReject has fn decide what follows a bad record. If it returns nil the record is dropped, and the run goes on.
// The calls come one at a time, and in order for each stage.
//
// Without it, or if fn returns an error, the run ends with that: the later stages get the records before
// the bad one, and none after. A record that Stop cuts short, or that a peer of [FromListener] sends, is then only logged.
func OnReject(fn func(*RecordError) error) Option {
	return func(p *Pipeline) {
		p.onReject = fn
		if fn == nil {
			p.Refuse("OnReject: the function is nil")
		}
	}
}

// Reject reports a bad record, and fills in its Stage and Partition. If it returns false the run is ending,
// and Fill should commit only the records before that one, and return their position and no error. It is for the goroutine of Fill.
func (f *Filling) Reject(e *RecordError) bool {
	e.Stage = f.inlet.name
	e.Partition = f.partition()
	goOn, verdict := f.inlet.run.judge(e, f.Disconnect)
	f.verdict = cmp.Or(f.verdict, verdict)
	f.passedOver = f.passedOver || goOn
	return goOn
}

// Reject is like [Filling.Reject]: if it returns false, Step should give only the results before that record.
// In [Serve] the record fails the calls of its chunk, and the run goes on unless [OnReject] returns an error.
func (w *Work) Reject(e *RecordError) bool {
	r, c := w.phase.run, w.chunk
	e.Stage, e.Partition = w.step.Name, c.partition
	goOn, verdict := r.judge(e, c.disconnect)
	switch {
	case r.plan.answers && (goOn || r.plan.onReject == nil):
		w.fail(cmp.Or(verdict, error(e)))
		return false
	case verdict != nil:
		c.cutShort = blame(fmt.Sprintf("step %q", e.Stage), c, verdict)
		r.fail(c.seq+1, c.cutShort)
	}
	return goOn
}

// judge counts a bad record, and returns the error with which it ends the run, if it does.
func (r *run) judge(e *RecordError, disconnect func()) (goOn bool, verdict error) {
	_ = r.rejecting.Acquire(context.Background(), 1) // OnReject is never left behind
	defer r.rejecting.Release(1)
	if r.running.Err() != nil {
		return false, nil
	}
	r.meters.reject()
	switch onReject := r.plan.onReject; {
	case onReject != nil:
		verdict = call.Start(func() error { return onReject(e) }).Wait()
	case disconnect != nil:
		slog.Warn("clflow: a record is rejected", "stage", e.Stage, "error", e)
		disconnect()
	default:
		verdict = call.Start(func() error { return e }).Wait() // its Err may hold a nil pointer
	}
	return verdict == nil, verdict
}
