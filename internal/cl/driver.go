// Package cl is the only package that calls OpenCL. It loads the library at
// run time, so that programs build without cgo, headers or an SDK.
//
// [Driver] is the seam: the engine sees nothing else, and tests wrap or replace
// it to count handles, inject faults and reorder commands.
package cl

// Handle is an OpenCL object of any kind. Zero is no object.
type Handle uintptr

type (
	// Device is a cl_device_id.
	Device Handle
	// Context is a cl_context.
	Context Handle
	// Queue is a cl_command_queue.
	Queue Handle
	// Mem is a cl_mem.
	Mem Handle
	// Program is a cl_program.
	Program Handle
	// Kernel is a cl_kernel.
	Kernel Handle
	// Event is a cl_event.
	Event Handle
)

// Kind says which release function a handle needs.
type Kind uint8

// The kinds of object that must be released.
const (
	KindContext Kind = iota
	KindQueue
	KindMem
	KindProgram
	KindKernel
	KindEvent
)

func (k Kind) String() string {
	return [...]string{"context", "queue", "memory object", "program", "kernel", "event"}[k]
}

// Driver is the part of OpenCL that clflow uses. Its methods are safe for
// concurrent use, except that calls naming one Kernel must not overlap. Errors
// are of type *Error. No method keeps a slice or a *Command that it is given.
type Driver interface {
	// Devices lists the devices of every platform.
	Devices() ([]DeviceInfo, error)
	// Available reports whether the device can still be reached.
	Available(d Device) (bool, error)

	CreateContext(d Device) (Context, error)
	// CreateQueue makes an in-order queue.
	CreateQueue(c Context, d Device, profile bool) (Queue, error)
	CreateBuffer(c Context, spec BufferSpec) (Mem, error)
	// CreateSubBuffer makes a sub-buffer that inherits its parent's flags.
	CreateSubBuffer(parent Mem, offset, size int) (Mem, error)
	CreateImage(c Context, spec ImageSpec) (Mem, error)
	// ImageFormats lists the formats that CreateImage takes with spec's flags and dimensions.
	ImageFormats(c Context, spec ImageSpec) ([]ImageFormat, error)
	// Inspect describes a memory object. Of one that is no buffer it gives only the context.
	Inspect(m Mem) (MemInfo, error)
	// Retain adds a reference, which takes a Release of its own.
	Retain(m Mem) error

	// Build compiles source. If the compiler rejects it, log says why.
	Build(c Context, d Device, source, options string) (p Program, log string, err error)
	// CreateKernels makes one kernel object for each kernel of the program, or none.
	CreateKernels(p Program, d Device) ([]KernelInfo, error)
	// SetArg sets an argument to value, or to size bytes of local memory if value is nil.
	// The value of a memory argument is the bytes of its Mem.
	SetArg(k Kernel, index, size int, value []byte) error

	// Enqueue adds a command to the queue without waiting for it.
	Enqueue(q Queue, c *Command) (Enqueued, error)
	Flush(q Queue) error
	Finish(q Queue) error
	// Wait blocks until the event has ended, and fails if its command did.
	Wait(e Event) error
	// Ended polls the event, and fails if its command did.
	Ended(e Event) (bool, error)
	// Times gives the device's clock, in nanoseconds, for a finished command of a profiling queue.
	Times(e Event) (Times, error)

	Release(k Kind, h Handle) error
}

// Times holds three readings of a device's clock.
type Times struct{ Queued, Start, End uint64 }
