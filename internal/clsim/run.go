package clsim

import (
	"runtime"
	"slices"
	"time"

	"github.com/clflow/clflow/internal/cl"
)

// await runs commands until c has ended, and notes what the host then knows.
func (s *Sim) await(c *command) {
	if c.seq > c.queue.flushed {
		s.flush(c.queue)
	}
	began := time.Now()
	s.stats.Waiting++
	for !c.ended {
		switch {
		case s.random.IntN(2) == 0: // let the host get ahead
			s.mu.Unlock()
			runtime.Gosched()
			s.mu.Lock()
		case s.stopped() || !s.step():
			s.changed.Wait()
		}
	}
	s.stats.Waiting--
	if c.queue.context.model.Spins() {
		s.stats.Spun += time.Since(began)
	}
	for i, seq := range c.after {
		if q := s.queues[i]; seq > q.seen {
			clear(q.unseen[:seq-q.seen])
			q.unseen, q.seen = q.unseen[seq-q.seen:], seq
		}
	}
}

// Step runs up to n commands, even while paused.
func (s *Sim) Step(n int) {
	s.set(func() {
		for n > 0 && s.step() {
			n--
		}
	})
}

// step begins one of the commands that may run now, and reports whether there was any. With a clock it is the oldest.
func (s *Sim) step() bool {
	var chosen *command
	candidates := 0
	for _, q := range s.queues {
		if len(q.pending) == 0 || !q.pending[0].mayRun() || s.engineBusy(q.pending[0]) {
			continue
		}
		candidates++
		c := q.pending[0]
		if chosen == nil || s.speed == nil && s.random.IntN(candidates) == 0 || s.speed != nil && c.Number < chosen.Number {
			chosen = c
		}
	}
	if chosen != nil {
		s.begin(chosen)
	}
	return chosen != nil
}

func (c *command) mayRun() bool {
	return c.seq <= c.queue.flushed &&
		!slices.ContainsFunc(c.waits, func(earlier *command) bool { return !earlier.ended }) &&
		!slices.ContainsFunc(c.holds, func(h *hold) bool { return !h.released })
}

// end does the command's work, unless it fails.
func (s *Sim) end(c *command) {
	q := c.queue
	q.pending[0], q.pending = nil, q.pending[1:]
	if c.doomed {
		s.stats.Faults++
		s.vanished[Remote] = s.vanished[Remote] || q.context.model == Remote
	}
	switch {
	case s.vanished[q.context.model]:
	case c.doomed || q.failing || slices.ContainsFunc(c.waits, func(earlier *command) bool { return earlier.failed }):
		c.failed, q.failing = true, true
	default:
		c.work()
	}
	for _, m := range c.memories {
		m.users--
	}
	if c.Op == cl.OpUnmap {
		c.mapping.leave()
	}
	c.ended, c.waits, c.work = true, nil, nil
	s.changed.Broadcast()
}
