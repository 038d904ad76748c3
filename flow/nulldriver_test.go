package flow_test

import (
	"sync"
	"unsafe"

	"github.com/clflow/clflow/internal/cl"
)

// nullDriver moves no data, and takes the same time for a call however much it has been given.
// Real drivers and the simulator do not, and their growth would hide that of clflow.
type nullDriver struct {
	cl.Driver // it has no programs or images

	paused sync.RWMutex // no command ends while it is locked

	mu      sync.Mutex
	last    cl.Handle
	buffers map[cl.Mem]nullBuffer
}

// nullBuffer has bytes only once it is mapped.
type nullBuffer struct {
	bytes  func() []byte
	offset int
}

func (d *nullDriver) Devices() ([]cl.DeviceInfo, error) {
	return []cl.DeviceInfo{{
		Handle: 1, Name: "null", Type: cl.TypeGPU, Unified: true, Align: 4, ComputeUnits: 1, AddressBits: 64,
		MaxAlloc: 1 << 40, Memory: 1 << 50,
	}}, nil
}

func (d *nullDriver) CreateBuffer(_ cl.Context, spec cl.BufferSpec) (cl.Mem, error) {
	return d.add(nullBuffer{bytes: sync.OnceValue(func() []byte {
		if spec.Flags&cl.UseHostPtr != 0 {
			return unsafe.Slice((*byte)(spec.Host), spec.Size)
		}
		return make([]byte, spec.Size)
	})}), nil
}

func (d *nullDriver) CreateSubBuffer(parent cl.Mem, offset, _ int) (cl.Mem, error) {
	return d.add(nullBuffer{d.buffer(parent).bytes, offset}), nil
}

func (d *nullDriver) add(b nullBuffer) cl.Mem {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.last++
	handle := cl.Mem(1<<16 + d.last) // Go takes a pointer into the first page for corruption
	d.buffers[handle] = b
	return handle
}

func (d *nullDriver) buffer(handle cl.Mem) nullBuffer {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.buffers[handle]
}

func (d *nullDriver) Release(kind cl.Kind, handle cl.Handle) error {
	if kind == cl.KindMem {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.buffers, cl.Mem(handle))
	}
	return nil
}

func (d *nullDriver) Enqueue(_ cl.Queue, c *cl.Command) (result cl.Enqueued, _ error) {
	if c.WantEvent {
		result.Event = 1
	}
	if c.Op == cl.OpMap {
		b := d.buffer(c.Dst)
		result.Mapped = unsafe.Pointer(&b.bytes()[b.offset+c.To.Offset])
	}
	return result, nil
}

func (d *nullDriver) Wait(cl.Event) error {
	d.paused.RLock()
	defer d.paused.RUnlock()
	return nil
}

func (d *nullDriver) Ended(cl.Event) (bool, error) {
	running := d.paused.TryRLock()
	if running {
		d.paused.RUnlock()
	}
	return running, nil
}

func (d *nullDriver) Finish(cl.Queue) error                                     { return d.Wait(0) }
func (d *nullDriver) Flush(cl.Queue) error                                      { return nil }
func (d *nullDriver) Available(cl.Device) (bool, error)                         { return true, nil }
func (d *nullDriver) CreateContext(cl.Device) (cl.Context, error)               { return 1, nil }
func (d *nullDriver) CreateQueue(cl.Context, cl.Device, bool) (cl.Queue, error) { return 1 << 16, nil }
