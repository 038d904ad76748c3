package clsim

import (
	"time"

	"github.com/clflow/clflow/internal/cl"
)

// Speed is how long commands take. What stays on the device, other than a kernel, takes no time.
type Speed struct {
	Byte time.Duration // for each that crosses the bus; twice as long from or to pageable memory
	Item time.Duration // for each work-item
}

// pollTime is what a poll of an unfinished command takes. Without it a bubble's clock would stand still while a waiter spins.
const pollTime = time.Microsecond

// SetSpeed gives the devices a clock. From then on a command begins as soon as it may and its engine is
// free, and takes time there. Each device has an engine for uploads, one for downloads and one for kernels.
//
// The clock is package time's, so in a synctest bubble it is exact and costs nothing. A bubble's clock
// stands still while any goroutine waits for a sync.Mutex, so none may be held across a wait in the driver.
func (s *Sim) SetSpeed(speed Speed) { s.set(func() { s.speed = &speed }) }

type engine int

const (
	kernels engine = iota
	uploads
	downloads
	engines
)

// load is what a command asks of an engine.
type load struct {
	engine       engine
	bytes, items int
}

func (s *Sim) duration(c *command) time.Duration {
	if s.speed == nil {
		return 0
	}
	return time.Duration(c.load.bytes)*s.speed.Byte + time.Duration(c.load.items)*s.speed.Item
}

// engineBusy reports whether the command is running, or must wait for one that is.
func (s *Sim) engineBusy(c *command) bool {
	return c.running || s.duration(c) > 0 && s.busy[c.queue.context.model][c.load.engine]
}

// begin runs the command, and ends it when its time is up.
func (s *Sim) begin(c *command) {
	c.began = time.Now()
	duration := s.duration(c)
	if duration == 0 {
		s.end(c)
		return
	}
	busy := &s.busy[c.queue.context.model][c.load.engine]
	*busy, c.running = true, true
	time.AfterFunc(duration, func() {
		s.set(func() {
			*busy = false
			s.end(c)
		})
	})
}

// keepBusy begins all that a device with a clock would begin now.
func (s *Sim) keepBusy() {
	for more := s.speed != nil; more; {
		more = !s.stopped() && s.step()
	}
}

// Times implements cl.Driver. Without a clock they are zero, like those of early Rusticl.
func (s *Sim) Times(e cl.Event) (cl.Times, error) {
	return call(s, "clGetEventProfilingInfo", func() cl.Times {
		c := find[command](s, e)
		require(c.ended, "the command has not ended")
		if s.speed == nil {
			return cl.Times{}
		}
		ticks := func(t time.Time) uint64 {
			if c.queue.context.model == Apple {
				return uint64(t.UnixNano()) * 3 / 125
			}
			return uint64(t.UnixNano())
		}
		return cl.Times{Queued: ticks(c.queued), Start: ticks(c.began), End: ticks(c.began.Add(s.duration(c)))}
	})
}
