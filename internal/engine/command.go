package engine

import (
	"cmp"
	"fmt"
	"unsafe"

	"github.com/clflow/clflow/internal/hazard"
	"github.com/clflow/clflow/internal/layout"
)

// Command is a checked description of work. It never changes once built, and may
// be started many times at once. Building one needs no lock.
type Command struct {
	verb     string
	dst, src Region // for its name
	err      error  // what is wrong with it, which surfaces at Start

	device   *Device
	accesses []access
	bytes    int

	// The work is one of these, or none if the command is empty.
	send func(*sender, *op) // makes driver calls, in a queue's order
	task func(*op) error    // runs on a goroutine of its own, once its predecessors have ended

	lane     lane
	userCode bool // task runs the user's code
	recovers bool
	mapper   *Mapper
	launch   *launch
}

// Step is a command within a job or a graph.
type Step struct {
	*Command
	Group string // the names of the groups around it, each followed by a slash
}

func (s Step) name() string {
	switch {
	case s.dst.owner != nil && s.src.owner != nil:
		return fmt.Sprintf("%s%s %s to %s", s.Group, s.verb, Describe(s.src), Describe(s.dst))
	case s.dst.owner != nil:
		return s.Group + s.verb + " " + Describe(s.dst)
	case s.src.owner != nil:
		return s.Group + s.verb + " " + Describe(s.src)
	}
	return s.Group + s.verb
}

// blame puts the step's name before an error, and its index if it has company.
func (s Step) blame(index, steps int, err error) error {
	if steps > 1 {
		return chain(fmt.Sprintf("command %d (%s)", index, s.name()), err)
	}
	return chain(s.name(), err)
}

// Invalid returns a command that Start refuses with err.
func Invalid(name string, err error) *Command { return &Command{verb: name, err: err} }

// Mode is how a command uses memory.
type Mode uint8

// The modes. Writes alone means that every byte is overwritten.
const (
	Reads Mode = 1 << iota
	Writes
)

// access is one command's use of one piece of memory.
type access struct {
	space  *space
	span   hazard.Span // what it conflicts over: a whole memory object, or the bounds of the host's bytes
	mode   Mode
	memory *Memory        // device memory, or
	host   unsafe.Pointer // the slice

	// Each start walks the fields above several times, so they are kept to a cache line.
	*footprint
}

type footprint struct {
	shape  layout.Shape // the bytes that it touches, which are what it may spoil
	region Region       // if it is device memory
}

func (a *access) writes() bool { return a.mode&Writes != 0 }

func (a *access) describe() string {
	if a.host != nil {
		return "the host slice"
	}
	return Describe(a.region)
}

// uses adds an access, or reports false if the region is bad. The first one decides the command's device.
func (c *Command) uses(r Region, mode Mode) bool {
	if c.err = cmp.Or(c.err, r.check()); c.err != nil {
		return false
	}
	m := r.memory()
	a := access{space: &m.space, mode: mode, memory: m, footprint: &footprint{r.inRoot(), r}}
	if a.shape.Bytes() > 0 {
		a.span = m.extent()
	}
	if c.accesses == nil {
		c.accesses = make([]access, 0, 2)
	}
	c.device, c.accesses = cmp.Or(c.device, m.device), append(c.accesses, a)
	return true
}

func (c *Command) usesHost(slice unsafe.Pointer, shape layout.Shape, mode Mode) {
	if shape.Bytes() > 0 {
		shape = shape.Shift(int(uintptr(slice)))
		c.accesses = append(c.accesses, access{
			space: &order.host, span: hazard.Span{Lo: uintptr(shape.Offset), Hi: uintptr(shape.End())},
			mode: mode, host: slice, footprint: &footprint{shape: shape},
		})
	}
}

func (c *Command) invalid(err error) *Command {
	c.err = Invalidf("%w", err)
	return c
}

// enqueues completes a command that moves c.bytes, unless there are none.
func (c *Command) enqueues(l lane, send func(*sender, *op)) *Command {
	if c.bytes > 0 {
		c.lane, c.send = l, send
	}
	return c
}

func (c *Command) touches(d *Device) bool {
	for i := range c.accesses {
		if a := &c.accesses[i]; a.host == nil && a.memory.device == d {
			return true
		}
	}
	return c.device == d
}

// checkOpen fails if something that the command uses has been closed.
func (c *Command) checkOpen() error {
	for i := range c.accesses {
		if a := &c.accesses[i]; a.host == nil {
			if err := a.memory.checkOpen(); err != nil {
				return err
			}
		}
	}
	if c.launch != nil {
		return c.launch.kernel.program.checkOpen()
	}
	return nil
}

// Recover accepts the region's bytes as they are.
func Recover(r Region) *Command {
	c := &Command{verb: "recover", dst: r}
	c.recovers = c.uses(r, Writes) && r.shape.Bytes() > 0
	return c
}
