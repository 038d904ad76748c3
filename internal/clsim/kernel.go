package clsim

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/clflow/clflow/internal/cl"
)

// Kernel is a one-dimensional kernel whose work-item i touches only element i of each pointer.
type Kernel struct {
	Name   string
	Params []Param
	// Run gets a slice for each parameter: a pointer's has an element for each work-item, and a value's has one.
	Run func(args [][]uint32)
}

// Param is a kernel parameter, as declared and as really used.
type Param int

// The parameters.
const (
	Value     Param = iota // uint
	Const                  // global const uint *
	Written                // global uint *
	Unwritten              // global uint *, which the kernel only reads
)

func (p Param) declared() cl.Param {
	if p == Value {
		return cl.Param{Name: "value", Type: "uint", Space: cl.Private}
	}
	return cl.Param{Name: "pointer", Type: "uint*", Space: cl.Global, ReadOnly: p == Const}
}

type program struct{ context *context }

type kernel struct {
	Kernel
	context *context
	args    [][]byte
}

// Build implements cl.Driver. It ignores the source.
func (s *Sim) Build(c cl.Context, _ cl.Device, _, _ string) (cl.Program, string, error) {
	p, err := call(s, "clBuildProgram", func() cl.Program { return add[cl.Program](s, &program{find[context](s, c)}) })
	return p, "", err
}

// CreateKernels implements cl.Driver.
func (s *Sim) CreateKernels(p cl.Program, _ cl.Device) ([]cl.KernelInfo, error) {
	return call(s, "clCreateKernelsInProgram", func() (infos []cl.KernelInfo) {
		c := find[program](s, p).context
		for _, k := range s.kernels {
			info := cl.KernelInfo{Name: k.Name, MaxLocal: 256}
			info.Handle = add[cl.Kernel](s, &kernel{k, c, make([][]byte, len(k.Params))})
			for _, param := range k.Params {
				info.Params = append(info.Params, param.declared())
			}
			infos = append(infos, info)
		}
		return infos
	})
}

// SetArg implements cl.Driver.
func (s *Sim) SetArg(handle cl.Kernel, index, size int, value []byte) error {
	return do(s, "clSetKernelArg", func() {
		k, want := find[kernel](s, handle), 8
		require(index < len(k.Params), "there is no such parameter")
		if k.Params[index] == Value {
			want = 4
		}
		require(size == want && len(value) == want, "the argument has the wrong size")
		k.args[index] = bytes.Clone(value)
		s.note(Call{Name: "clSetKernelArg", Command: Command{Kernel: k.Name}})
	})
}

// planKernel takes the arguments as they are now.
func (s *Sim) planKernel(c *command, handle cl.Kernel, space *cl.Range) {
	k := find[kernel](s, handle)
	require(k.context == c.queue.context, "the kernel belongs to another context")
	require(space.Rank == 1, "simulated kernels have one dimension")
	require(!slices.ContainsFunc(k.args, func(arg []byte) bool { return arg == nil }), "an argument is not set")
	args := make([][]uint32, len(k.args))
	for i, arg := range k.args {
		if k.Params[i] == Value {
			args[i] = []uint32{binary.NativeEndian.Uint32(arg)}
			continue
		}
		data := part(s.use(c, cl.Mem(binary.NativeEndian.Uint64(arg))).data, 4*space.Offset[0], 4*space.Global[0])
		c.touch(access{writes: k.Params[i] == Written}, data)
		args[i] = unsafe.Slice((*uint32)(unsafe.Pointer(&data[0])), space.Global[0])
	}
	c.load = load{engine: kernels, items: space.Global[0]}
	c.Kernel, c.work = k.Name, func() { k.Run(args) }
}
