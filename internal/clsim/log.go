package clsim

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"
)

// Call is a driver call that shows a choice of its caller's: an enqueue, a flush, a wait, a kernel's
// argument, or the making or freeing of memory.
type Call struct {
	Name      string // of the OpenCL function
	Goroutine int    // that made it
	At        time.Time

	// Command is what was enqueued, or whose event was asked about. For a new buffer or sub-buffer it has only Bytes and Offset.
	Command
	Queue int   // of the command, or that was flushed or finished; queues are numbered as they are made
	Event bool  // the command has one
	Waits []int // the Numbers of the commands in its wait list
}

// Log is driver calls, in the order in which they began.
type Log []Call

// Record starts a log. The function that it returns gives the calls that have been made since.
func (s *Sim) Record() (calls func() Log) {
	var first int
	s.set(func() { s.recording, first = true, len(s.log) })
	return func() (log Log) {
		s.set(func() { log = slices.Clone(s.log[first:]) })
		return log
	}
}

// note adds to the log, if there is one, an entry for the call in progress.
func (s *Sim) note(c Call) {
	if s.recording {
		c.Goroutine, c.At = Goroutine(), time.Now()
		s.log = append(s.log, c)
	}
}

func (s *Sim) noteCommand(name string, c *command, event bool) {
	entry := Call{Name: name, Command: c.Command, Queue: c.queue.index, Event: event}
	for _, earlier := range c.waits {
		entry.Waits = append(entry.Waits, earlier.Number)
	}
	s.note(entry)
}

// Named returns the calls of the functions whose names start with prefix.
func (l Log) Named(prefix string) Log {
	return l.Where(func(c Call) bool { return strings.HasPrefix(c.Name, prefix) })
}

// Commands returns the calls that enqueued something.
func (l Log) Commands() Log { return l.Named("clEnqueue") }

// Where returns the calls that match.
func (l Log) Where(matches func(Call) bool) Log {
	return slices.DeleteFunc(slices.Clone(l), func(c Call) bool { return !matches(c) })
}

// Queues returns the queues that the calls name, each once, in rising order.
func (l Log) Queues() (queues []int) {
	for _, c := range l {
		queues = append(queues, c.Queue)
	}
	slices.Sort(queues)
	return slices.Compact(queues)
}

// String has a line for each of the first calls.
func (l Log) String() string {
	const shown = 40
	var text strings.Builder
	for _, c := range l[:min(len(l), shown)] {
		fmt.Fprintf(&text, "\n%s %s on goroutine %d: command %d, queue %d, %d bytes, event %t, waits for %v",
			c.Name, c.Kernel, c.Goroutine, c.Number, c.Queue, c.Bytes, c.Event, c.Waits)
	}
	if len(l) > shown {
		fmt.Fprintf(&text, "\nand %d more", len(l)-shown)
	}
	return text.String()
}

// Goroutine returns the caller's number, as stack traces give it.
func Goroutine() (id int) {
	var header [32]byte
	_, _ = fmt.Sscanf(string(header[:runtime.Stack(header[:], false)]), "goroutine %d", &id)
	return id
}
