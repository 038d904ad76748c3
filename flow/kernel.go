package flow

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/engine"
)

// Kernel is a kernel function with its index space. It is a value: each method returns a changed copy.
type Kernel struct {
	program *engine.Program
	name    string
	sizes   command.Sizes
}

// Kernel returns the named kernel. An unknown name surfaces at [Start], with the known ones.
func (p *Program) Kernel(name string) Kernel {
	k := Kernel{name: name}
	if p != nil {
		k.program = p.program
	}
	return k
}

// Over sets the number of work-items in one, two or three dimensions. It or [Kernel.Each] is required.
// If there are no work-items, the command does nothing.
func (k Kernel) Over(global ...int) Kernel {
	k.sizes.Global, k.sizes.Each = slices.Clone(global), false
	return k
}

// Each runs exactly n work-items, grouped as suits the device. The kernel needs no guard. If it uses only
// get_global_id(0), any length is fast, and the number of times that the driver compiles does not grow
// with the number of lengths; any other runs as with Over(n). Of Each and Over, the last wins. With Local, Offset,
// [Scratch] or a reqd_work_group_size it is clmem.ErrInvalid.
//
// It makes up to two launches: one of whole groups, and one of the rest. A kernel that reaches a macro with ## also
// runs as with Over(n), since that could spell any function.
func (k Kernel) Each(n int) Kernel {
	k.sizes.Global, k.sizes.Each = []int{n}, true
	return k
}

// Local sets the size of a work-group, which must divide the global size in each dimension.
// The default is the kernel's reqd_work_group_size, or else the driver's choice.
func (k Kernel) Local(local ...int) Kernel {
	k.sizes.Local = slices.Clone(local)
	return k
}

// Offset sets the first global ID in each dimension.
func (k Kernel) Offset(offset ...int) Kernel {
	k.sizes.Offset = slices.Clone(offset)
	return k
}

// MaxLocal returns the most work-items that a group of this kernel may have on its device.
func (k Kernel) MaxLocal() (int, error) {
	n, err := command.MaxLocal(k.program, k.name)
	if err != nil {
		return 0, fmt.Errorf("flow: %s: %w", k.name, err)
	}
	return n, nil
}

// With returns the command that runs the kernel with these arguments, one for each parameter.
//
//   - A pointer takes a buffer or a view, perhaps inside [In] or [Out]. Its components must be of the
//     pointer's type (float32 serves float* and float4*); see [clmem.Cast] for another. A view
//     must be contiguous and start at a multiple of the device's Align. An empty one is NULL.
//   - A local pointer takes [Scratch], and an image parameter a *clmem.Image.
//   - A scalar takes any Go number, or a [Ref] to one. Floats may round, and integers must be exact.
//   - A vector takes an array of its component type, and a float2 also a complex64.
//   - A typedef of a built-in type counts as that type. A struct, or a pointer to one, takes a Go struct
//     of the same layout, whose bytes are passed as they are; [Struct] makes the two agree.
//
// A buffer's element must be whole values of the pointer's type or an even part of one, so [3]float32 does not serve
// float4*. Two arguments may be the same memory, or disjoint parts of one buffer. Any other overlap is refused if the
// kernel writes one. A sampler_t takes nothing: declare a constant one in the source. Where a driver keeps no
// information on parameters, every buffer counts as read and written, and values are passed unconverted.
//
// OpenCL cannot be asked how a type is laid out, so if parameters have typedefs or structs that are not from Struct,
// Build compiles the program a second time and measures them on the device. One that cannot be measured takes only
// bytes.
//
//   - A struct takes a Go struct of its size whose numbers have C's kinds and offsets, or a Go type made only of those.
//     Fields of one name must be at one offset, and padding is spelled _. It also takes bytes, or plain numbers if all
//     of its own are of their kind. An array of those must be whole structs, or an even part of one that has no
//     padding.
//   - A pointer to an array is checked as the array's elements are.
//   - An enum, and a pointer to bool, take integers of their size.
//   - A union takes anything of its size, and void * or a pointer to a struct with no body anything at all.
func (k Kernel) With(args ...any) Command {
	bound := make([]command.Arg, len(args))
	for i, arg := range args {
		bound[i] = command.ArgOf(arg)
	}
	return command.Launch(k.program, k.name, k.sizes, bound)
}

// Arg is an argument that says more than its value does.
type Arg struct{ sealedArg }

func newArg(arg command.Arg) Arg { return Arg{command.Seal(arg)} }

func memoryArg(r command.Regional, mode engine.Mode) Arg {
	return newArg(command.Arg{Kind: command.MemoryArg, Use: command.Use{Region: command.RegionOf(r), Mode: mode}})
}

// In promises that r is only read, whatever the kernel's signature says, so that other readers may overlap with it.
func In[T any](r clmem.Region[T]) Arg { return memoryArg(r, engine.Reads) }

// Out promises that all of r is overwritten and none of it read. The command then runs even if r is spoiled, and heals it.
func Out[T any](r clmem.Region[T]) Arg { return memoryArg(r, engine.Writes) }

// Scratch is local memory for n elements, for each work-group.
func Scratch[T any](n int) Arg {
	return newArg(command.Arg{Kind: command.ScratchArg, Element: reflect.TypeFor[T](), Count: n})
}

// Ref is a value that changes between the starts of one command or graph. *p is copied at each [Start], before Start returns.
func Ref[T any](p *T) Arg {
	return newArg(command.Arg{Kind: command.RefArg, Value: reflect.ValueOf(p).Elem()})
}
