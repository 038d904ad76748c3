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
	if _, isText := e.Record.(string); isText && e.Line >= 0 {
		where = append(where, fmt.Sprint("line ", e.Line))
	} else if e.Line >= 0 {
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
	if goOn {
		f.passedOver = append(f.passedOver, e.Partition)
	}
	return goOn
}

// A caller is the step or the Go stage whose function has a chunk.
type caller struct {
	stage     string
	awaitTurn func() // if the stage works on several chunks at once
}

// Reject is [Filling.Reject] for the function of a Go stage or of an [Operator]. If it returns false,
// that should give only the results before the record, and no error. At any other time it just returns false.
//
// In [Serve] the record fails the calls of its chunk, and the run goes on unless [OnReject] returns an error.
func (c *Chunk) Reject(e *RecordError) bool { return c.reject(e, false) }

// Abandon is Reject for a fault after which the stage can read no more of the chunk's partition, such as a
// missing header. It ends the run whatever [OnReject] says. But no peer can do that: its connection is closed instead.
func (c *Chunk) Abandon(e *RecordError) {
	if c.disconnect != nil {
		c.disconnect()
	}
	c.reject(e, true)
}

func (c *Chunk) reject(e *RecordError, isFatal bool) (goOn bool) {
	r, by := c.slot.run, c.caller.Load()
	if by == nil {
		return false
	}
	if by.awaitTurn != nil {
		by.awaitTurn()
	}
	if !r.live(c) {
		return false
	}
	e.Stage, e.Partition = by.stage, c.partition
	disconnect := c.disconnect
	if c.end == CutShort {
		disconnect = func() {} // the input has ended already, and through no fault of its own
	}
	var verdict error
	if isFatal && disconnect == nil {
		verdict = checked(e)
	} else {
		goOn, verdict = r.judge(e, disconnect)
	}
	switch {
	case r.plan.answers && (goOn || r.plan.onReject == nil):
		_ = c.cutAt(e.Stage, cmp.Or(verdict, error(e)))
		return false
	case verdict != nil:
		r.fail(c.seq+1, c.cutAt(e.Stage, verdict))
	}
	return goOn
}

// failCall rejects the record of one of Serve's calls, or with a negative index of none.
func (c *Chunk) failCall(i int, e *RecordError) {
	r, by := c.slot.run, c.caller.Load()
	if by == nil {
		return
	}
	if by.awaitTurn != nil {
		by.awaitTurn()
	}
	e.Stage = by.stage
	if _, verdict := r.judge(e, func() {}); verdict != nil {
		r.fail(c.seq+1, verdict)
	}
	if i >= 0 {
		*failedCalls.At(c) = append(*failedCalls.At(c), failedCall{i, e})
	}
}

// cutAt notes that the chunk's input from a bad record on is not delivered, and returns the error for that.
func (c *Chunk) cutAt(stage string, bad error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := blame(fmt.Sprintf("step %q", stage), c, bad)
	c.cutShort = cmp.Or(c.cutShort, err)
	return err
}

// checked returns e, or the panic of an Err that holds a nil pointer.
func checked(e *RecordError) error { return call.Run(func() error { return e }) }

// judge counts a bad record, and returns the error with which it ends the run, if it does. It runs among user code.
func (r *run) judge(e *RecordError, disconnect func()) (goOn bool, verdict error) {
	_ = r.rejecting.Acquire(context.Background(), 1) // OnReject is never left behind
	defer r.rejecting.Release(1)
	if r.running.Err() != nil {
		return false, nil
	}
	r.meters.reject()
	switch onReject := r.plan.onReject; {
	case onReject != nil:
		verdict = call.Run(func() error { return onReject(e) })
	case disconnect != nil:
		slog.Warn("clflow: a record is rejected", "stage", e.Stage, "error", e)
		disconnect()
	default:
		verdict = checked(e)
	}
	return verdict == nil, verdict
}
