package flow

import (
	"fmt"
	"unsafe"

	"github.com/clflow/clflow/internal/command"
)

// Mem is a region as a foreign library addresses it.
type Mem struct {
	Handle      unsafe.Pointer // a cl_mem, or nil if the buffer is empty
	Offset, Len int            // in elements
}

// Native puts a foreign library's work into the order. The uses are contiguous regions or images
// of one device, which count as read and written unless they are inside [In] or [Out].
//
// When the commands before it have ended, fn is called on a goroutine of its own with an in-order
// cl_command_queue and one Mem for each use. Whatever it enqueues there is the command: it need
// neither flush nor wait. It must not keep the handles. If it fails or panics, its outputs are spoiled.
//
// Always use a Mem's Offset: on some drivers a sub-buffer is its parent's handle. Oclgrind is not thread-safe, so
// there, run nothing else beside a Native command.
func Native(name string, fn func(queue unsafe.Pointer, mem []Mem) error, uses ...any) Command {
	if fn == nil {
		return invalid(name, "the function is nil")
	}
	regions := make([]command.Use, len(uses))
	for i, use := range uses {
		arg := command.ArgOf(use)
		if arg.Kind != command.MemoryArg {
			return invalid(name, fmt.Sprintf("use %d is not a buffer, a view, an image, In or Out", i))
		}
		regions[i] = arg.Use
	}
	return command.Native(name, func(queue unsafe.Pointer, native []command.NativeMem) error {
		mem := make([]Mem, len(native))
		for i, m := range native {
			mem[i] = Mem(m)
		}
		return fn(queue, mem)
	}, regions)
}
