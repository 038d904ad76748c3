package cl

import "sync"

// Around returns a Driver that passes each call on d through hook, with the name
// of the OpenCL function. The hook may refuse a call by returning an error without making it.
func Around(d Driver, hook func(name string, call func() error) error) Driver {
	return around{d, hook}
}

// oneAtATime spans the process, because a driver's state does.
var oneAtATime sync.Mutex

// serialized returns a Driver whose calls never overlap, for NotThreadSafe.
func serialized(d Driver) Driver {
	return Around(d, func(_ string, call func() error) error {
		oneAtATime.Lock()
		defer oneAtATime.Unlock()
		return call()
	})
}

type around struct {
	next Driver
	hook func(name string, call func() error) error
}

func through[T any](a around, name string, call func() (T, error)) (T, error) {
	var result T
	err := a.hook(name, func() (err error) {
		result, err = call()
		return err
	})
	return result, err
}

func (a around) Devices() ([]DeviceInfo, error) { return through(a, "clGetDeviceIDs", a.next.Devices) }

func (a around) Available(d Device) (bool, error) {
	return through(a, "clGetDeviceInfo", func() (bool, error) { return a.next.Available(d) })
}

func (a around) CreateContext(d Device) (Context, error) {
	return through(a, "clCreateContext", func() (Context, error) { return a.next.CreateContext(d) })
}

func (a around) CreateQueue(c Context, d Device, profile bool) (Queue, error) {
	return through(a, "clCreateCommandQueue", func() (Queue, error) { return a.next.CreateQueue(c, d, profile) })
}

func (a around) CreateBuffer(c Context, spec BufferSpec) (Mem, error) {
	return through(a, "clCreateBuffer", func() (Mem, error) { return a.next.CreateBuffer(c, spec) })
}

func (a around) CreateSubBuffer(parent Mem, offset, size int) (Mem, error) {
	return through(a, "clCreateSubBuffer", func() (Mem, error) { return a.next.CreateSubBuffer(parent, offset, size) })
}

func (a around) CreateImage(c Context, spec ImageSpec) (Mem, error) {
	return through(a, "clCreateImage", func() (Mem, error) { return a.next.CreateImage(c, spec) })
}

func (a around) ImageFormats(c Context, spec ImageSpec) ([]ImageFormat, error) {
	return through(a, "clGetSupportedImageFormats", func() ([]ImageFormat, error) { return a.next.ImageFormats(c, spec) })
}

func (a around) Inspect(m Mem) (MemInfo, error) {
	return through(a, "clGetMemObjectInfo", func() (MemInfo, error) { return a.next.Inspect(m) })
}

func (a around) Retain(m Mem) error {
	return a.hook("clRetainMemObject", func() error { return a.next.Retain(m) })
}

func (a around) Build(c Context, d Device, source, options string) (p Program, log string, err error) {
	err = a.hook("clBuildProgram", func() (err error) {
		p, log, err = a.next.Build(c, d, source, options)
		return err
	})
	return p, log, err
}

func (a around) CreateKernels(p Program, d Device) ([]KernelInfo, error) {
	return through(a, "clCreateKernelsInProgram", func() ([]KernelInfo, error) { return a.next.CreateKernels(p, d) })
}

func (a around) SetArg(k Kernel, index, size int, value []byte) error {
	return a.hook("clSetKernelArg", func() error { return a.next.SetArg(k, index, size, value) })
}

func (a around) Enqueue(q Queue, c *Command) (Enqueued, error) {
	return through(a, c.Op.String(), func() (Enqueued, error) { return a.next.Enqueue(q, c) })
}

func (a around) Flush(q Queue) error {
	return a.hook("clFlush", func() error { return a.next.Flush(q) })
}

func (a around) Finish(q Queue) error {
	return a.hook("clFinish", func() error { return a.next.Finish(q) })
}

func (a around) Wait(e Event) error {
	return a.hook("clWaitForEvents", func() error { return a.next.Wait(e) })
}

func (a around) Ended(e Event) (bool, error) {
	return through(a, "clGetEventInfo", func() (bool, error) { return a.next.Ended(e) })
}

func (a around) Times(e Event) (Times, error) {
	return through(a, "clGetEventProfilingInfo", func() (Times, error) { return a.next.Times(e) })
}

func (a around) Release(k Kind, h Handle) error {
	return a.hook("clRelease", func() error { return a.next.Release(k, h) })
}
