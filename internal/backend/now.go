package backend

import (
	"cmp"
	"errors"
	"runtime"
	"unsafe"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/layout"
)

// RunNow enqueues work and waits for it, and so for all that is before it on the queue. If the work is a map, it
// returns the address, even when the map then failed.
func (c *Context) RunNow(q *Queue, w *Work, slots []*Buffer) (unsafe.Pointer, error) {
	q.waiting.enter()
	defer q.waiting.leave()
	s := c.send(q, w, slots)
	return s.encoder.Mapped, s.await()
}

// Peek reads a uint32 whose writers have ended. It waits for no job.
func (c *Context) Peek(at Operand, slots []*Buffer) (uint32, error) {
	value, w := new(uint32), c.NewWork()
	w.Constants = unsafe.Pointer(value) // which pins it
	w.Read(w.Constants, layout.Linear(0, 4), at)
	_, err := c.RunNow(c.side, &w, slots)
	return *value, err
}

// sent is work that the engine's queues know nothing of: whoever sent it waits for it.
type sent struct {
	encoder Encoder
	queue   *Queue
	refused error
	pin     runtime.Pinner
}

func (c *Context) send(q *Queue, w *Work, slots []*Buffer) *sent {
	s := &sent{queue: q}
	if w.Constants != nil {
		s.pin.Pin(w.Constants)
	}
	s.encoder.Begin(c, q, nil)
	s.refused = s.encoder.Encode(w, Bindings{Slots: slots}, true)
	if s.refused == nil {
		s.refused = s.encoder.End(true)
	}
	if err := c.Flush(q); err != nil {
		s.refused = c.options.Lose(err)
	}
	return s
}

// await returns when the driver has let go of everything that it was sent.
func (s *sent) await() error {
	c := s.encoder.context
	failure := c.Await(s.queue, s.encoder.Event)
	s.pin.Unpin()
	if failure != nil && cl.Code(failure) != cl.AllocationFailure {
		failure = c.options.Lose(failure)
	}
	return errors.Join(cmp.Or(failure, s.refused), c.ReleaseEvent(s.encoder.Event))
}
