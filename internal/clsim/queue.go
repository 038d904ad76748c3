package clsim

import (
	"fmt"
	"runtime"
	"slices"
	"unsafe"

	"github.com/clflow/clflow/internal/cl"
)

// queue numbers its commands from 1.
type queue struct {
	context *context
	index   int
	last    *command

	pending []*command // not yet run
	unseen  []*command // not yet known by the host to have ended
	seen    int
	flushed int
	failing bool // a command has failed, and the host has not been told

	flushFailed bool // so the host is not to blame for what is unflushed
}

// clock holds, for each queue, the last command that is certain to end first.
type clock []int

func (c clock) of(q *queue) int {
	if q.index < len(c) {
		return c[q.index]
	}
	return 0
}

func (c clock) merge(other clock) {
	for i, seq := range other {
		c[i] = max(c[i], seq)
	}
}

// command is also its own event.
type command struct {
	Command
	queue    *queue
	seq      int
	after    clock
	waits    []*command
	holds    []*hold
	accesses []access
	memories []*memory
	mapping  *mapping
	work     func()
	blocks   bool // Enqueue waits for it

	doomed, ended, failed bool
	told                  bool // the host knows that it failed
	runningPolls          int  // answers that it was still running, not yet used by a wait list
}

func (c *command) String() string {
	return fmt.Sprintf("%v %s(command %d of queue %d)", c.Op, c.Kernel, c.seq, c.queue.index)
}

func (c *command) seen() bool { return c.seq <= c.queue.seen }

// CreateQueue implements cl.Driver.
func (s *Sim) CreateQueue(c cl.Context, _ cl.Device, _ bool) (cl.Queue, error) {
	return call(s, "clCreateCommandQueue", func() cl.Queue {
		q := &queue{context: find[context](s, c), index: len(s.queues)}
		q.last = &command{queue: q, ended: true}
		s.queues = append(s.queues, q)
		return add[cl.Queue](s, q)
	})
}

// Enqueue implements cl.Driver.
func (s *Sim) Enqueue(handle cl.Queue, args *cl.Command) (cl.Enqueued, error) {
	return call(s, args.Op.String(), func() (result cl.Enqueued) {
		q := find[queue](s, handle)
		if s.vanished[q.context.model] {
			reject(cl.DeviceNotAvailable)
		}
		c := &command{queue: q, seq: q.last.seq + 1, after: make(clock, len(s.queues))}
		c.Op, c.Number, c.Offset = args.Op, s.stats.Commands+1, args.To.Offset
		c.after.merge(q.last.after)
		c.after[q.index] = c.seq
		for _, e := range args.Waits {
			s.addWait(c, find[command](s, e))
		}
		s.plan(c, args)
		if s.refuses != nil && s.refuses(c.Command) {
			reject(Injected)
		}
		s.check(c)
		s.accept(c)
		s.noteCommand(args.Op.String(), c, args.WantEvent)
		if args.Op == cl.OpMap {
			result.Mapped = unsafe.Pointer(&c.mapping.host[0])
		}
		if args.WantEvent {
			result.Event = add[cl.Event](s, c)
		}
		if c.blocks {
			s.await(c)
		}
		return result
	})
}

func (s *Sim) addWait(c, earlier *command) {
	require(earlier.queue.context == c.queue.context, "the event belongs to another context")
	if earlier.queue != c.queue {
		s.requireFlushed(earlier)
	}
	// A command may fail between a look at its event and the next call, and nobody can help that.
	if earlier.runningPolls > 0 {
		earlier.runningPolls--
	} else if earlier.told {
		s.report("failed event: %v waits for %v, of whose failure the host was told", c, earlier)
	}
	c.waits = append(c.waits, earlier)
	c.after.merge(earlier.after)
}

// requireFlushed also flushes, so that the test ends with the report and not with a hang.
func (s *Sim) requireFlushed(c *command) {
	if q := c.queue; c.seq > q.flushed {
		if !q.flushFailed {
			s.report("unflushed: something waits for %v, which may never run", c)
		}
		s.flush(q)
	}
}

func (s *Sim) accept(c *command) {
	q := c.queue
	q.last, q.pending, q.unseen = c, append(q.pending, c), append(q.unseen, c)
	s.stats.Commands++
	c.doomed = s.stats.Commands == s.failCommand
	for _, m := range c.memories {
		m.users++
	}
	for _, h := range s.holds {
		if !h.released && h.matches(c.Command) {
			c.holds = append(c.holds, h)
		}
	}
	switch c.Op {
	case cl.OpMap:
		s.mappings = append(s.mappings, c.mapping)
	case cl.OpUnmap:
		s.mappings = slices.DeleteFunc(s.mappings, func(p *mapping) bool { return p == c.mapping })
	}
}

func (s *Sim) flush(q *queue) {
	q.flushed = q.last.seq
	s.changed.Broadcast()
}

// Flush implements cl.Driver.
func (s *Sim) Flush(handle cl.Queue) error {
	err := do(s, "clFlush", func() {
		q := find[queue](s, handle)
		s.note(Call{Name: "clFlush", Queue: q.index})
		s.flush(q)
	})
	if err != nil {
		s.set(func() {
			if q, ok := s.objects[cl.Handle(handle)].(*queue); ok {
				q.flushFailed = true
			}
		})
	}
	return err
}

// Finish implements cl.Driver. Like the real one, it says nothing of commands that failed.
func (s *Sim) Finish(handle cl.Queue) error {
	return do(s, "clFinish", func() {
		q := find[queue](s, handle)
		s.note(Call{Name: "clFinish", Queue: q.index})
		s.await(q.last)
	})
}

// Wait implements cl.Driver.
func (s *Sim) Wait(e cl.Event) error {
	return do(s, "clWaitForEvents", func() {
		c := find[command](s, e)
		s.noteCommand("clWaitForEvents", c, true)
		s.requireFlushed(c)
		s.await(c)
		c.tell()
	})
}

// Ended implements cl.Driver.
func (s *Sim) Ended(e cl.Event) (bool, error) {
	runtime.Gosched() // its callers spin
	return call(s, "clGetEventInfo", func() bool {
		c := find[command](s, e)
		s.stats.Polls++
		if s.requireFlushed(c); !s.paused {
			s.step()
		}
		if !c.ended {
			c.runningPolls++
		}
		c.tell() // but only a wait synchronises memory, so the command is not yet seen
		return c.ended
	})
}

func (c *command) tell() {
	if c.failed {
		if !c.told {
			c.told, c.queue.failing = true, false
		}
		reject(Injected)
	}
}

// Times implements cl.Driver. Like Rusticl's, its times are zero.
func (s *Sim) Times(e cl.Event) (cl.Times, error) {
	return call(s, "clGetEventProfilingInfo", func() cl.Times {
		require(find[command](s, e).ended, "the command has not ended")
		return cl.Times{}
	})
}

// await runs commands until c has ended, and notes what the host then knows.
func (s *Sim) await(c *command) {
	if c.seq > c.queue.flushed {
		s.flush(c.queue)
	}
	s.stats.Waiting++
	for !c.ended {
		switch {
		case s.random.IntN(2) == 0: // let the host get ahead
			s.mu.Unlock()
			runtime.Gosched()
			s.mu.Lock()
		case s.paused || !s.step():
			s.changed.Wait()
		}
	}
	s.stats.Waiting--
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

// step runs one of the commands that may run now, and reports whether there was any.
func (s *Sim) step() bool {
	var chosen *queue
	candidates := 0
	for _, q := range s.queues {
		if len(q.pending) > 0 && q.pending[0].mayRun() {
			if candidates++; s.random.IntN(candidates) == 0 {
				chosen = q
			}
		}
	}
	if chosen == nil {
		return false
	}
	c := chosen.pending[0]
	chosen.pending[0], chosen.pending = nil, chosen.pending[1:]
	s.run(c)
	s.changed.Broadcast()
	return true
}

func (c *command) mayRun() bool {
	return c.seq <= c.queue.flushed &&
		!slices.ContainsFunc(c.waits, func(earlier *command) bool { return !earlier.ended }) &&
		!slices.ContainsFunc(c.holds, func(h *hold) bool { return !h.released })
}

func (s *Sim) run(c *command) {
	q := c.queue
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
	c.ended, c.waits, c.work = true, nil, nil
}
