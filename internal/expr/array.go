package expr

import (
	"reflect"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/clc"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/internal/errs"
	"github.com/clflow/clflow/internal/layout"
)

// Array is a contiguous region that has been checked, without its Go type parameter.
// The zero Array has no elements and no memory.
type Array struct {
	Device  *clmem.Device
	Element reflect.Type
	Len     int
	region  command.Region
}

// The ways in which a kernel uses an array. Writes alone heals it.
const (
	Reads      = engine.Reads
	Writes     = engine.Writes
	Updates    = Reads | Writes
	WritesSome = Writes | engine.Sparsely
)

// ArrayOf checks that kernels can take r.
func ArrayOf(r command.Regional) (Array, error) {
	region := command.RegionOf(r)
	if err := command.Check(region); err != nil {
		return Array{}, err
	}
	memory := command.MemoryOf(region)
	a := Array{memory.Device.Public.(*clmem.Device), command.ElementOf(region).Type, command.Len(region), region}
	switch {
	case memory.ImageRank != 0:
		return Array{}, errs.Invalidf("%s is an image; use CopyFromImage first", a)
	case !command.Contiguous(region):
		return Array{}, errs.Invalidf("%s is not contiguous; Copy it to a buffer first", a)
	case a.Len > MaxLen:
		return Array{}, errs.Invalidf("%s has %d elements, and an operation takes at most %d", a, a.Len, MaxLen)
	}
	return a, nil
}

// Temp returns an array that has memory only within a job.
func Temp(d *clmem.Device, element reflect.Type, n int, opts ...clmem.BufferOption) Array {
	return Array{d, element, n, command.RegionOf(clmem.Temp[byte](d, n*int(element.Size()), opts...))}
}

// Region returns the memory that a names.
func (a Array) Region() command.Region { return a.region }

// Unaligned reports whether a holds vectors that are not aligned to their size.
func (a Array) Unaligned() bool {
	if a.Len == 0 || clc.Lanes(a.Element) < 2 {
		return false
	}
	memory := command.MemoryOf(a.region)
	return (uintptr(memory.Offset+command.StartByte(a.region))|memory.WrappedAt)%a.Element.Size() != 0
}

func (a Array) String() string { return command.Describe(a.region) }

// Overlaps reports whether a and b share a byte.
func (a Array) Overlaps(b Array) bool {
	return a.Len > 0 && b.Len > 0 && command.Overlap(a.region, b.region)
}

// Same reports whether a and b are the same elements.
func (a Array) Same(b Array) bool { return a.Len == b.Len && command.Same(a.region, b.region) }

// Allows reports whether the buffer's flags let kernels use it in that way.
func (a Array) Allows(mode engine.Mode) bool {
	memory := command.MemoryOf(a.region)
	return memory == nil ||
		(mode&Reads == 0 || memory.Flags&cl.KernelWriteOnly == 0) && (mode&Writes == 0 || memory.Flags&cl.KernelReadOnly == 0)
}

// AppendArgs appends the kernel arguments for a: its whole buffer, and its offset in bytes.
func (a Array) AppendArgs(args []command.Arg, mode engine.Mode) []command.Arg {
	buffer := command.Arg{Kind: command.MemoryArg, Use: command.Use{Region: a.region, Mode: mode}, Whole: true}
	return append(args, buffer, command.ArgOf(command.StartByte(a.region)))
}

// CopyTo returns the command that copies a to dst, which has as many bytes.
func (a Array) CopyTo(dst Array) flow.Command {
	bytes, _ := layout.ElementOf(reflect.TypeFor[byte]())
	return command.Copy(command.Cast(dst.region, bytes), command.Cast(a.region, bytes))
}

func typeOfArgument(value any) (reflect.Type, error) {
	arg, ok := value.(flow.Arg)
	if !ok {
		return reflect.TypeOf(value), nil
	}
	if ref := command.ArgOf(arg); ref.Kind == command.RefArg && ref.Value.IsValid() {
		return ref.Value.Type(), nil
	}
	return nil, errs.Invalidf("a flow.Arg must come from flow.Ref, of a pointer that is not nil")
}
