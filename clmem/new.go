package clmem

import (
	"fmt"
	"unsafe"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/internal/errs"
)

// New allocates a buffer of n zero elements. n may be 0.
//
// Like every constructor here it waits for the driver, so that memory that
// cannot be had is an error now and not at its first use.
func New[T any](d *Device, n int, opts ...BufferOption) (*Buffer[T], error) {
	return New3D[T](d, n, 1, 1, opts...)
}

// New2D allocates h rows of w zero elements, without padding.
func New2D[T any](d *Device, w, h int, opts ...BufferOption) (*Buffer[T], error) {
	return New3D[T](d, w, h, 1, opts...)
}

// New3D allocates depth slices of h rows of w zero elements, without padding.
func New3D[T any](d *Device, w, h, depth int, opts ...BufferOption) (*Buffer[T], error) {
	return newBuffer[T](d, engine.Spec{Dims: [3]int{w, h, depth}}, nil, opts)
}

// From allocates a buffer that holds a copy of data. The caller may change data as soon as From returns.
func From[T any](d *Device, data []T, opts ...BufferOption) (*Buffer[T], error) {
	return newBuffer(d, engine.Spec{Dims: [3]int{len(data), 1, 1}, Flags: cl.CopyHostPtr}, data, opts)
}

// Wrap makes a buffer whose storage is data. The slice belongs to the buffer, and may be
// touched only through a mapping, until [Buffer.Released] is closed. It then holds the buffer's contents.
//
// A device with unified memory works on the slice itself, most surely if it starts on a
// 4096-byte boundary. Others keep a copy. A kernel's pointer refuses a slice that is
// less aligned than its type, as a vector or a struct that holds one may be.
func Wrap[T any](d *Device, data []T, opts ...BufferOption) (*Buffer[T], error) {
	return newBuffer(d, engine.Spec{Dims: [3]int{len(data), 1, 1}, Flags: cl.UseHostPtr}, data, opts)
}

// Like allocates a zeroed buffer with b's device, shape, access flags, HostMemory and
// Properties. Options override those. It takes neither b's name nor a wrapped slice.
func Like[T any](b *Buffer[T], opts ...BufferOption) (*Buffer[T], error) {
	if b == nil || b.memory == nil {
		return nil, fmt.Errorf("clmem: like: %w", errs.Invalidf("the buffer is nil"))
	}
	m := b.memory
	spec := engine.Spec{Dims: m.Dims, Flags: m.Flags &^ (cl.CopyHostPtr | cl.UseHostPtr), Properties: m.Properties}
	return newBuffer[T](b.Device(), spec, nil, opts)
}

func newBuffer[T any](d *Device, spec engine.Spec, data []T, opts []BufferOption) (*Buffer[T], error) {
	device, spec, err := configure[T](d, spec, opts)
	if err != nil {
		return nil, allocationError[T]("buffer", spec, err)
	}
	owner, err := device.NewBuffer(spec, unsafe.Pointer(unsafe.SliceData(data)))
	if err != nil {
		return nil, allocationError[T]("buffer", spec, err)
	}
	return bufferOf[T](owner), nil
}

func bufferOf[T any](owner *engine.Owner) *Buffer[T] {
	return &Buffer[T]{region: command.Whole(owner), memory: owner.Memory}
}
