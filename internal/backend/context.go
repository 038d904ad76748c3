// Package backend makes the driver calls for one OpenCL context. It knows nothing of the order of
// commands and cannot see the engine's lock. Whatever here calls the driver may block, and so must be
// called without that lock; [Context.ReleaseLater] and the building of [Work] never do.
//
// Work is data: a short list of instructions, whose operands an [Encoder] resolves as it enqueues them.
// The workarounds for drivers' faults are applied as Work is built and encoded.
package backend

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/clock"
)

// Context is an OpenCL context. Its exported fields never change, and its methods are safe for concurrent use.
type Context struct {
	Info   cl.DeviceInfo
	Quirks cl.Quirks
	Queues []*Queue // for the engine to fill

	driver  cl.Driver
	options Options
	handle  cl.Context
	side    *Queue  // for work that is in no job's way: zeroing, pinning, copying across devices
	scratch *Buffer // a byte to copy to

	// A call that blocks keeps a thread, and Go ends a process that has 10,000.
	allocating, building, dividing limit

	buffers     handleSet
	releaser    releaser
	clockOffset atomic.Int64 // host clock minus device clock
}

// Options says how to open a Context.
type Options struct {
	Queues  int // with 1, that queue also takes the work that is in no job's way
	Profile bool
	// Sleep is for a driver that keeps virtual time. Otherwise it is nil.
	Sleep func(time.Duration)
	// Lose is told of a failure after which OpenCL promises nothing about the context. It returns the error to report.
	Lose func(cause error) error
}

// Queue is an in-order OpenCL queue.
type Queue struct {
	Handle cl.Queue
	// waiting is held by RunNow. Each wait takes a thread, and they would end in order anyway.
	waiting limit
}

// Open makes a context on the device, with its queues.
func Open(driver cl.Driver, info cl.DeviceInfo, options Options) (*Context, error) {
	const callsAtOnce = 4
	if options.Sleep == nil {
		options.Sleep = clock.Sleep
	}
	c := &Context{
		Info: info, Quirks: info.Quirks(), driver: info.Quirks().Guard(driver), options: options, scratch: &Buffer{Size: 1},
		allocating: newLimit(callsAtOnce), building: newLimit(callsAtOnce), dividing: newLimit(callsAtOnce),
	}
	c.releaser.start = c.releaseInBackground
	c.releaser.working = newLimit(1)
	if err := c.create(); err != nil {
		return nil, errors.Join(err, c.Destroy())
	}
	return c, nil
}

func (c *Context) create() (err error) {
	c.handle, err = c.driver.CreateContext(c.Info.Handle)
	if err != nil {
		return err
	}
	c.side, err = c.newQueue()
	if err != nil {
		return err
	}
	if c.options.Queues == 1 {
		c.Queues = []*Queue{c.side}
	}
	for len(c.Queues) < c.options.Queues {
		q, err := c.newQueue()
		if err != nil {
			return err
		}
		c.Queues = append(c.Queues, q)
	}
	c.scratch.Handle, err = c.driver.CreateBuffer(c.handle, cl.BufferSpec{Size: 1})
	return err
}

func (c *Context) newQueue() (*Queue, error) {
	handle, err := c.driver.CreateQueue(c.handle, c.Info.Handle, c.options.Profile)
	if err != nil {
		return nil, err
	}
	return &Queue{Handle: handle, waiting: newLimit(1)}, nil
}

// Destroy releases the context. Nothing else may be using it.
func (c *Context) Destroy() error {
	failures := []error{c.AwaitReleases(), c.release(cl.KindMem, cl.Handle(c.scratch.Handle))}
	for _, q := range c.Queues {
		if q != c.side {
			failures = append(failures, c.release(cl.KindQueue, cl.Handle(q.Handle)))
		}
	}
	if c.side != nil {
		failures = append(failures, c.release(cl.KindQueue, cl.Handle(c.side.Handle)))
	}
	return errors.Join(append(failures, c.release(cl.KindContext, cl.Handle(c.handle)))...)
}

// Flush has the driver start on the queue's commands.
func (c *Context) Flush(q *Queue) error { return c.driver.Flush(q.Handle) }

// limit bounds the goroutines that are between its enter and its leave. It also serves as a lock that is
// held across a wait in the driver, where a sync.Mutex would stop the clock of testing/synctest.
type limit struct{ places *semaphore.Weighted }

func newLimit(places int64) limit { return limit{semaphore.NewWeighted(places)} }

// enter cannot fail, since its context never ends.
func (l limit) enter() { _ = l.places.Acquire(context.Background(), 1) }
func (l limit) leave() { l.places.Release(1) }
