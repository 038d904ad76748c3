package stage

import (
	"context"
	"fmt"

	"github.com/clflow/clflow/stage/internal/call"
)

// A settlement is a chunk's fate, which waits for a save.
type settlement struct {
	*Chunk
	failure error
}

// settle tells the sources, and then the AfterSinks functions, of the chunk's fate. With a Checkpoint it leaves that to the saver.
func (r *run) settle(c *Chunk) {
	if !r.plan.hasSettlers && r.saver == nil {
		return
	}
	if r.plan.acknowledges || r.saver != nil {
		c.awaitBatches(c.ctx.Done())
	}
	r.settleTurn.take(c.seq)
	defer r.settleTurn.pass(c.seq)
	if r.saver != nil {
		r.saver.enter(c, r.fate(c))
		return
	}
	r.tell(c, func() error { return r.fate(c) }, func(err error) {
		if c.slot.ctx.Err() == nil {
			r.fail(c.seq, err)
		}
	})
}

// fate returns why the chunk's results are not all with the sinks, or nil.
func (r *run) fate(c *Chunk) error {
	c.mu.Lock()
	failure := c.cutShort
	c.mu.Unlock()
	if !r.live(c) && failure == nil {
		failure = context.Cause(c.ctx)
	}
	if failure != nil && r.plan.answers && c.slot.ctx.Err() != nil {
		return fmt.Errorf("%w: %w", errNotServing, failure)
	}
	return failure
}

// tell asks for the fate before each call, since the one before may have failed the chunk.
func (r *run) tell(c *Chunk, fate func() error, fail func(error)) {
	defer r.meters.after.begin(r.ctx, c)()
	tellOne := func(stage string, fn func(failure error) error) {
		failure := fate()
		if err := call.Start(func() error { return fn(failure) }).Wait(); err != nil {
			fail(blame(stage, c, err))
		}
	}
	for _, piece := range c.pieces {
		if piece.inlet.settles {
			tellOne(piece.inlet.name, func(failure error) error { return piece.settle(r.ctx, failure) })
		}
	}
	for _, fn := range r.plan.after {
		if c.end == 0 && !c.extra { // else there is no input to acknowledge
			tellOne(r.meters.after.name, func(failure error) error { return fn(r.ctx, c, failure) })
		}
	}
}
