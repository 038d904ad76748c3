package engine

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/clflow/clflow/internal/backend"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/hazard"
	"github.com/clflow/clflow/internal/layout"
)

// Kind says how a command runs, and so which of its fields are set.
type Kind uint8

// The kinds of command.
const (
	Empty    Kind = iota // it does nothing
	Queued               // Work
	Segment              // Members, which are Queued, as one entry of a queue
	Mapped               // Mapper, and Work unless it maps no bytes
	Recovery             // it only heals the bytes that it writes
	Across               // Copy
	Foreign              // Native, and the slots of Work
	Verdict              // Judge, and the slots of Work
	HostFunc             // Func, on no device
)

// Command is a checked description of work. It may be started many times at
// once. Building one needs no lock, and its exported fields then never change.
type Command struct {
	Kind     Kind
	Lane     Lane
	Name     fmt.Stringer
	Err      error // what is wrong with it, which surfaces at Start
	Device   *Device
	Accesses []Access
	Programs []*Program // those whose kernels it launches
	Refs     []Ref
	Bytes    int // moved, filled or mapped

	Work    backend.Work
	Members []Step
	Pins    []unsafe.Pointer // the Constants of its Members
	Mapper  *Mapper
	Copy    *backend.Across
	Native  func(queue cl.Queue, slots []*backend.Buffer) error
	Judge   func(slots []*backend.Buffer) error
	Func    func(ctx context.Context) error

	usesTemps bool
	quick     bool // its kernels were quick when it last ran; guarded by the lock
}

// Ref is a kernel argument that is read at each Start.
type Ref struct {
	Value reflect.Value
	Type  *layout.Type
	Size  int
	Param string // for errors
	// Member is the index, within a Segment, of the command that it belongs to.
	Member int
}

// Mode is how a command uses memory.
type Mode uint8

// The modes. Writes alone means that every byte is overwritten.
const (
	Reads Mode = 1 << iota
	Writes
	// Sparsely, with Writes, means that some bytes may stay as they are. They are healed all the same.
	Sparsely
)

// Access is one command's use of one piece of memory. With neither Memory nor Host, it only orders the command.
type Access struct {
	Space  *Space
	Span   hazard.Span // what it conflicts over: a whole memory object, or the bounds of the host's bytes
	Mode   Mode
	Memory *Memory
	Host   unsafe.Pointer

	// Each start walks the fields above several times, so they are kept to a cache line.
	*Footprint
}

// Footprint is the bytes that an access touches, which are what it may spoil.
type Footprint struct {
	Shape layout.Shape // within the Space
	Name  fmt.Stringer // nil for host memory
}

// Writes reports whether the access may change the bytes.
func (a *Access) Writes() bool { return a.Mode&Writes != 0 }

// Overwrites reports whether the access sets every byte of its shape, and reads none.
func (a *Access) Overwrites() bool { return a.Mode == Writes }

func (a *Access) describe() string {
	if a.Name == nil {
		return "the host slice"
	}
	return a.Name.String()
}

// Use adds an access to m. The first one decides the command's device.
func (c *Command) Use(m *Memory, mode Mode, touches *Footprint) {
	a := Access{Space: &m.Root.space, Mode: mode, Memory: m, Footprint: touches}
	if touches.Shape.Bytes() > 0 {
		a.Span = m.Extent()
	}
	c.usesTemps = c.usesTemps || m.Buffer.Pooled
	c.Device = cmp.Or(c.Device, m.Device)
	c.Accesses = append(c.Accesses, a)
}

// UseHost adds an access to a shape within a host slice.
func (c *Command) UseHost(slice unsafe.Pointer, shape layout.Shape, mode Mode) {
	if shape.Bytes() > 0 {
		shape = shape.Shift(int(uintptr(slice)))
		c.Accesses = append(c.Accesses, Access{
			Space: &order.host, Span: hazard.Span{Lo: uintptr(shape.Offset), Hi: uintptr(shape.End())},
			Mode: mode, Host: slice, Footprint: &Footprint{Shape: shape},
		})
	}
}

// UseProgram says that the command launches a kernel of p.
func (c *Command) UseProgram(p *Program) {
	c.Device = p.Device
	c.Programs = p.alone[:]
	if p.SharesState {
		// Nothing could heal a program's variables, so the access has no bytes to spoil.
		c.Accesses = append(c.Accesses, Access{Space: &p.variables, Span: allMemory, Mode: Reads | Writes, Footprint: new(Footprint)})
	}
}

func (c *Command) launches() bool { return len(c.Programs) > 0 }

// size is the number of the user's commands that c stands for.
func (c *Command) size() int { return max(len(c.Members), 1) }

func (c *Command) touches(d *Device) bool {
	return c.Device == d || c.Kind == Across && c.source() == d
}

// source is the device that a command of kind Across copies from.
func (c *Command) source() *Device { return c.Accesses[1].Memory.Device }

// checkOpen fails if something that the command uses has been closed.
func (c *Command) checkOpen() error {
	for i := range c.Accesses {
		if m := c.Accesses[i].Memory; m != nil {
			if err := m.checkOpen(); err != nil {
				return err
			}
		}
	}
	for _, p := range c.Programs {
		if err := p.checkOpen(); err != nil {
			return err
		}
	}
	return nil
}

// Check returns the error with which Start would refuse the steps, as far as it does not depend on what else is running.
func Check(steps []Step) error {
	lock()
	defer unlock()
	for i, step := range steps {
		err := step.Err
		if err == nil {
			err = step.checkOpen()
		}
		if err != nil {
			return &commandError{step.Name.String(), step.Path, nil, i, len(steps), err}
		}
	}
	return nil
}
