package backend

import (
	"cmp"
	"errors"
	"time"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/clock"
)

// Await blocks until the event has ended or, given none, the queue has.
func (c *Context) Await(q *Queue, event cl.Event) (err error) {
	if event != 0 {
		if c.Quirks.Has(cl.SpinningWait) {
			c.poll(event)
		}
		err = c.driver.Wait(event)
	}
	if event == 0 || err != nil {
		// A wait that failed says nothing of whether the commands have let go of host memory.
		err = cmp.Or(err, c.driver.Finish(q.Handle))
	}
	if err == nil && c.Quirks.Has(cl.SilentLoss) {
		var available bool
		available, err = c.driver.Available(c.Info.Handle)
		if err == nil && !available {
			err = errors.New("it is no longer available")
		}
	}
	return err
}

// poll returns when the event has ended, at most about an eighth late. Only the wait that follows synchronises memory.
func (c *Context) poll(event cl.Event) {
	// The shortest sleep takes about 60 µs, so up to eight times that, only spinning is prompt enough.
	const spinning, longest = 500 * time.Microsecond, 2 * time.Millisecond
	for began := clock.Now(); ; {
		if ended, err := c.driver.Ended(event); ended || err != nil {
			return
		}
		if waited := clock.Now() - began; waited > spinning {
			c.options.Sleep(min(waited/16, longest))
		}
	}
}

// Failure returns the error of the event's command, if that has failed already.
func (c *Context) Failure(event cl.Event) error {
	_, err := c.driver.Ended(event)
	return err
}

// Times returns when the event's command ran, on the host's clock, if the device can tell. It was issued at the given time.
func (c *Context) Times(event cl.Event, issued time.Duration) (start, end time.Duration, ok bool) {
	if !c.options.Profile || event == 0 || c.Quirks.Has(cl.WrongClock) {
		return 0, 0, false
	}
	// Rusticl 22 answers with times near zero, and no error.
	times, err := c.driver.Times(event)
	if err != nil || times.Start <= uint64(time.Millisecond) || times.End < times.Start {
		return 0, 0, false
	}
	// One offset for the device's whole life keeps its spans in their true order.
	c.clockOffset.CompareAndSwap(0, int64(issued)-int64(cmp.Or(times.Queued, times.Start)))
	offset := time.Duration(c.clockOffset.Load())
	return time.Duration(times.Start) + offset, time.Duration(times.End) + offset, true
}
