package clmem

import (
	"unsafe"

	"github.com/clflow/clflow/internal/engine"
)

// Pinned is page-locked host memory. Transfers between it and a discrete device run at
// the full speed of the bus and overlap with kernels. It counts against the [Budget].
//
// It is not Go memory, and the collector neither sees slices of it nor frees it. They
// must not be touched after its Close, or its device's.
type Pinned[T any] struct {
	memory *engine.Memory
	data   []T
}

// NewPinned allocates n zero elements of pinned memory. Any device's transfers may use it.
func NewPinned[T any](d *Device, n int) (*Pinned[T], error) {
	device, spec, err := configure[T](d, engine.Spec{Dims: [3]int{n, 1, 1}}, nil)
	if err != nil {
		return nil, allocationError[T]("pinned memory", spec, err)
	}
	memory, data, err := device.NewPinned(spec)
	if err != nil {
		return nil, allocationError[T]("pinned memory", spec, err)
	}
	return &Pinned[T]{memory: memory, data: unsafe.Slice((*T)(data), n)}, nil
}

// Data returns the memory, or nil once it or its device is closed.
func (p *Pinned[T]) Data() []T {
	if p.memory.Closed() {
		return nil
	}
	return p.data
}

// Close never blocks. The memory is freed when the transfers already started with it
// have ended. It may be repeated, and returns nil.
func (p *Pinned[T]) Close() error {
	if p != nil && p.memory != nil {
		p.memory.Close()
	}
	return nil
}
