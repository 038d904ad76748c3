package engine

import (
	"cmp"
	"errors"
	"fmt"
	"unsafe"

	"github.com/clflow/clflow/internal/cl"
)

// Use is a region with the way that a command uses it. A zero Mode leaves that to the command.
type Use struct {
	Region Region
	Mode   Mode
}

// NativeMem is a region as a foreign library addresses it, in elements.
type NativeMem struct {
	Handle      unsafe.Pointer
	Offset, Len int
}

// Native is whatever fn enqueues on the queue that it is given.
func Native(name string, fn func(queue unsafe.Pointer, mem []NativeMem) error, uses []Use) *Command {
	c := &Command{verb: name, userCode: true}
	if len(uses) == 0 {
		return c.invalid(errors.New("it uses no buffer, so it has no device and no place in the order"))
	}
	mems := make([]NativeMem, len(uses))
	for i, use := range uses {
		r := use.Region
		if !c.uses(r, cmp.Or(use.Mode, Reads|Writes)) {
			return c
		}
		switch m := r.memory(); {
		case m.device != c.device:
			return c.invalid(fmt.Errorf("%s and %s are on different devices", uses[0].Region.name(), m.Name))
		case !r.shape.Contiguous():
			return c.invalid(fmt.Errorf("%s is not contiguous; pass the whole buffer", Describe(r)))
		default:
			mems[i] = NativeMem{cl.Pointer(uintptr(m.handle)), r.place().shape.Offset / m.Element.Size, Len(r)}
		}
	}
	c.task = func(*op) error { return fn(cl.Pointer(uintptr(c.device.queueFor(computeLane).handle)), mems) }
	return c
}
