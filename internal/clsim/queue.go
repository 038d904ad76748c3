package clsim

import (
	"fmt"
	"runtime"
	"slices"
	"time"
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

	load          load
	queued, began time.Time
	running       bool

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
		c := &command{queue: q, seq: q.last.seq + 1, after: make(clock, len(s.queues)), queued: time.Now()}
		c.Op = args.Op
		c.Number = s.stats.Commands + 1
		c.Offset = args.To.Offset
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
		s.noteCommand(args.Op.String(), c, args.WantEvent)
		s.accept(c)
		if args.Op == cl.OpMap {
			result.Mapped = unsafe.Pointer(&c.mapping.host[0])
		}
		if args.WantEvent {
			result.Event = add[cl.Event](s, c)
		}
		if c.Blocks {
			s.stats.Blocking++
			s.blocked++
			s.changed.Broadcast()
			s.await(c)
			s.blocked--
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
	q.last = c
	q.pending = append(q.pending, c)
	q.unseen = append(q.unseen, c)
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
		if p := c.mapping; q.context.model == Rusticl && p.memory.wrapped != nil {
			p.copiesAs = p.enter()
		}
	case cl.OpUnmap:
		s.mappings = slices.DeleteFunc(s.mappings, func(p *mapping) bool { return p == c.mapping })
	}
}

func (s *Sim) flush(q *queue) {
	q.flushed = q.last.seq
	s.keepBusy()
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
	var takesTime bool
	ended, err := call(s, "clGetEventInfo", func() bool {
		c := find[command](s, e)
		s.stats.Polls++
		s.requireFlushed(c)
		if !s.stopped() {
			s.step()
		}
		if !c.ended {
			c.runningPolls++
			takesTime = s.speed != nil
		}
		c.tell() // but only a wait synchronises memory, so the command is not yet seen
		return c.ended
	})
	if takesTime {
		time.Sleep(pollTime)
	}
	return ended, err
}

func (c *command) tell() {
	if c.failed {
		if !c.told {
			c.told = true
			c.queue.failing = false
		}
		reject(Injected)
	}
}
