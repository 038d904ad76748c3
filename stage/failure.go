package stage

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/stage/internal/call"
)

// live reports whether c is still wanted. A stage that is told no skips the chunk, so this is where
// a cancellation becomes the run's error: one that comes too late to lose anything is none.
func (r *run) live(c *Chunk) bool { return !r.noteCancellation() && c.ctx.Err() == nil }

// noteCancellation asks the caller's context itself. Those made from it end only later, and in no
// particular order, so a source could otherwise take a cancellation for Stop.
func (r *run) noteCancellation() (cancelled bool) {
	err := r.ctx.Err()
	if err == nil {
		return false
	}
	cause := context.Cause(r.ctx)
	if !errors.Is(cause, err) {
		err = fmt.Errorf("%w: %w", err, cause)
	}
	r.cancel(cause)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil {
		r.err = fmt.Errorf("stage: %w", err)
	}
	return true
}

// failChunk gives c up, and returns when it is settled whether the run goes on. The caller keeps later
// chunks from its stage until then.
func (r *run) failChunk(c *Chunk, stage string, err error) {
	if !r.live(c) {
		return
	}
	err = blame(stage, c, err)
	if !r.mayDrop(c, err) {
		r.fail(c.seq, err)
		return
	}
	if c.failed.Swap(true) {
		return // another sink was first
	}
	c.giveUp(err)
	r.verdicts.take(c.seq)
	if r.noteCancellation() || c.slot.ctx.Err() != nil {
		return // an earlier chunk has ended the run
	}
	if onError := r.plan.onError; onError != nil {
		var verdict error
		if err := call.Start(func() error { verdict = onError(c, err); return nil }).Wait(); err != nil {
			verdict = blame("OnError", c, err)
		}
		if verdict != nil {
			r.fail(c.seq, verdict)
			return
		}
	}
	r.meters.drop()
}

// lasting marks a failure that later chunks would not get over.
type lasting struct{ error }

func (e lasting) Unwrap() error { return e.error }

func (r *run) mayDrop(c *Chunk, err error) bool {
	_, marked := errors.AsType[lasting](err)
	_, unbuilt := errors.AsType[*flow.BuildError](err)
	return r.plan.drops && c.hasInput() && !c.mustArrive.Load() && !marked && !unbuilt && !errors.Is(err, clmem.ErrDeviceLost)
}

// beganSpoiled reports whether the first failure in a job's error is a spoiled input, which something
// before the job must have left. errors.Is would also find what follows from a failure within the job.
func beganSpoiled(err error) bool {
	for err != nil && err != flow.ErrSpoiled { //nolint:errorlint // this is a walk of the chain
		if many, ok := err.(interface{ Unwrap() []error }); ok && len(many.Unwrap()) > 0 {
			err = many.Unwrap()[0]
		} else {
			err = errors.Unwrap(err)
		}
	}
	return err != nil
}

// fail ends the run, and gives up chunk seq and all later ones. Stages work on different chunks at once, so an
// earlier chunk may yet fail. Its error then takes over, as if the chunks had gone through one at a time.
func (r *run) fail(seq int64, err error) {
	if r.noteCancellation() {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err != nil && r.failedAt <= seq {
		return
	}
	r.err, r.failedAt = err, seq
	for _, s := range r.slots {
		if s.seq >= seq {
			s.abandon(err)
		}
	}
	r.setFailed()
}

// failAll ends the run, and gives up every chunk, unless it has failed already.
func (r *run) failAll(err error) {
	if r.failure() == nil {
		r.fail(0, err)
	}
}

func (r *run) failure() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

// reportLoss has Run say that some input was not delivered at Stop, unless it has a failure to report.
func (r *run) reportLoss(err error) {
	if r.saver != nil {
		return // the next run reads it again
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.loss = cmp.Or(r.loss, err)
}
