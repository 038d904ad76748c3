package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"unsafe"

	"github.com/clflow/clflow/internal/backend"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/internal/layout"
)

// Use is a region with the way that a command uses it. A zero Mode leaves that to the command.
type Use struct {
	Region Region
	Mode   engine.Mode
}

// HostUse is a slice with the way that a function uses it.
type HostUse struct {
	Data  unsafe.Pointer
	Bytes int
	Mode  engine.Mode
}

// Func is Go code that uses the given slices.
func Func(name string, fn func(context.Context) error, uses []HostUse) *Node {
	b := newBuilder(name)
	for _, use := range uses {
		b.UseHost(use.Data, layout.Linear(0, use.Bytes), use.Mode)
	}
	b.Func = fn
	return b.as(engine.HostFunc)
}

// NativeMem is a region as a foreign library addresses it, in elements.
type NativeMem struct {
	Handle      unsafe.Pointer
	Offset, Len int
}

// Native is whatever fn enqueues on the queue that it is given.
func Native(name string, fn func(queue unsafe.Pointer, mem []NativeMem) error, uses []Use) *Node {
	b := newBuilder(name)
	if len(uses) == 0 {
		return b.invalid(errors.New("it uses no buffer, so it has no device and no place in the order"))
	}
	operands := make([]backend.Operand, len(uses))
	for i, use := range uses {
		r := use.Region
		b.use(r, cmp.Or(use.Mode, engine.Reads|engine.Writes))
		switch {
		case b.Err != nil:
			return b.done()
		case r.owner.Device != b.Device:
			return b.invalid(fmt.Errorf("%s and %s are on different devices", uses[0].Region.name(), r.name()))
		case !r.shape.Contiguous():
			return b.invalid(fmt.Errorf("%s is not contiguous; pass the whole buffer", Describe(r)))
		case StartByte(r)%r.element.Size != 0:
			return b.invalid(fmt.Errorf("%s starts at byte %d, which is no whole number of its elements", Describe(r), StartByte(r)))
		case r.owner.Buffer.Pooled && Len(r) == 0:
			operands[i].Buffer = r.owner.Buffer // which has no handle
		default:
			operands[i] = b.operand(r)
		}
	}
	b.Native = func(queue cl.Queue, slots []*backend.Buffer) error {
		mem := make([]NativeMem, len(uses))
		for i, use := range uses {
			handle, shape := operands[i].Resolve(slots)
			mem[i] = NativeMem{cl.Pointer(uintptr(handle)), shape.Offset / use.Region.element.Size, Len(use.Region)}
		}
		return fn(cl.Pointer(uintptr(queue)), mem)
	}
	return b.as(engine.Foreign)
}
