package backend

import (
	"cmp"
	"errors"
	"sync"

	"github.com/clflow/clflow/internal/cl"
)

// Garbage is something to give back to the driver, which no unfinished command uses.
type Garbage struct {
	Kind   cl.Kind
	Handle cl.Handle
	Pooled *Buffer       // in place of the handle, which it may not have
	Done   chan struct{} // if not nil, closed afterwards
}

// releaser frees memory and programs in the background, in order: for a large buffer that takes long.
type releaser struct {
	start func() // releaseInBackground, bound once so that starting it allocates nothing

	working limit     // held while releasing, and taken before mu
	batch   []Garbage // guarded by working
	failure error     // guarded by working

	mu      sync.Mutex
	pending []Garbage // guarded by mu
	started bool      // guarded by mu: a goroutine will take what is pending
}

// ReleaseLater never blocks.
func (c *Context) ReleaseLater(g Garbage) {
	r := &c.releaser
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending = append(r.pending, g)
	if !r.started {
		r.started = true
		go r.start()
	}
}

func (c *Context) releaseInBackground() {
	r := &c.releaser
	for more := true; more; {
		c.releasePending()
		r.mu.Lock()
		more = len(r.pending) > 0
		r.started = more
		r.mu.Unlock()
	}
}

// releasePending returns when all that ReleaseLater has been given is released.
// Allocations begin with it, since the budget counts those bytes as free.
func (c *Context) releasePending() {
	r := &c.releaser
	r.working.enter()
	defer r.working.leave()
	r.mu.Lock()
	r.batch, r.pending = r.pending, r.batch[:0]
	r.mu.Unlock()
	for _, g := range r.batch {
		if g.Pooled != nil {
			r.failure = cmp.Or(r.failure, c.free(g.Pooled))
		} else {
			r.failure = cmp.Or(r.failure, c.release(g.Kind, g.Handle))
		}
		if g.Done != nil {
			close(g.Done)
		}
	}
	clear(r.batch)
}

// AwaitReleases waits for what ReleaseLater has been given, and returns the first failure since its last call.
func (c *Context) AwaitReleases() (err error) {
	c.releasePending()
	r := &c.releaser
	r.working.enter()
	defer r.working.leave()
	err = r.failure
	r.failure = nil
	return err
}

// ReleaseEvent releases an event now.
func (c *Context) ReleaseEvent(e cl.Event) error { return c.release(cl.KindEvent, cl.Handle(e)) }

// release ignores a zero handle.
func (c *Context) release(kind cl.Kind, handle cl.Handle) error {
	if handle == 0 {
		return nil
	}
	if kind == cl.KindMem {
		c.buffers.remove(cl.Mem(handle)) // first, since the driver may give the same value to another goroutine at once
	}
	return c.driver.Release(kind, handle)
}

// free releases a buffer that is not wrapped.
func (c *Context) free(b *Buffer) (err error) {
	if b.Host != nil {
		err = c.unmapNow(b, b.Host)
	}
	return errors.Join(err, c.release(cl.KindMem, cl.Handle(b.Handle)))
}
