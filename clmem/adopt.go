package clmem

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/internal/errs"
)

// Handles returns the device's cl_context and cl_device_id, so that other code can make buffers for [Adopt].
// They are lent until the device's Close. Work on a queue of the caller's own is outside the order; see flow.Native.
func (d *Device) Handles() (context, device unsafe.Pointer, err error) {
	e, err := engine.DeviceOf(d)
	if err != nil {
		return nil, nil, fmt.Errorf("clmem: handles: %w", err)
	}
	c, id, err := e.Handles()
	if err != nil {
		return nil, nil, fmt.Errorf("clmem: handles: %w", err)
	}
	return cl.Pointer(uintptr(c)), cl.Pointer(uintptr(id)), nil
}

// Adopt makes a one-dimensional buffer of a live cl_mem that other code made in the context that [Device.Handles] gives.
// The buffer has the cl_mem's contents, size and flags, and counts in [Usage] and against the [Budget]. Options may
// name it and forbid more, as for [Buffer.SubWith]. Adopt takes a reference of its own, so the caller still releases theirs.
//
// Other work on the cl_mem must have ended. From then until [Buffer.Released] is closed, use it only through
// commands, such as flow.Native. If it was made with CL_MEM_USE_HOST_PTR, that goes for the host memory too.
//
// It is [ErrInvalid] to adopt an image, a sub-buffer, memory of another context, a size that is no whole
// number of T, or a cl_mem that is already one of the device's buffers.
//
// Host memory behind it is not brought up to date at the end.
func Adopt[T any](d *Device, handle unsafe.Pointer, opts ...BufferOption) (*Buffer[T], error) {
	owner, err := adopt[T](d, cl.Mem(uintptr(handle)), opts)
	if err != nil {
		return nil, fmt.Errorf("clmem: adopt a cl_mem as a buffer of %s: %w", reflect.TypeFor[T](), err)
	}
	return bufferOf[T](owner), nil
}

func adopt[T any](d *Device, handle cl.Mem, opts []BufferOption) (*engine.Owner, error) {
	device, spec, err := configure[T](d, engine.Spec{}, nil)
	if err != nil {
		return nil, err
	}
	info, err := device.Inspect(handle)
	if err != nil {
		return nil, err
	}
	size := spec.Element.Size
	if info.Size%size != 0 {
		return nil, errs.Invalidf("its %d bytes are no whole number of elements of %d; adopt it as bytes, and Cast a Slice",
			info.Size, size)
	}
	spec.Dims, spec.Flags = [3]int{info.Size / size, 1, 1}, info.Flags&(cl.KernelFlags|cl.HostFlags|cl.AllocHostPtr|cl.UseHostPtr)
	spec, err = restrict(spec, "the cl_mem", opts)
	if err != nil {
		return nil, err
	}
	return device.AdoptBuffer(spec, handle, info)
}
