// Package store keeps the memory of one stream for one chunk in flight, and moves it between the host and a device.
package store

import (
	"context"
	"fmt"
	"os"
	"unsafe"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/engine"
)

// A Store is one stream's memory in one slot: a device buffer and, if the host touches the stream,
// host memory. It knows which of the two is current, and moves the elements only when asked for the
// other. There are two kinds, mappedStore and stagedStore. Lengths are in elements.
type Store interface {
	// Prepare makes the host memory ready for the first chunk.
	Prepare(ctx context.Context) error
	// Reset forgets the contents, and any move that was asked for and not awaited.
	Reset()

	// Host returns all of the host memory.
	Host() []byte
	// Borrow keeps the host memory valid until the result is released. It is nil for Go's memory.
	Borrow() *Pinned
	// Filled notes that the host has written n elements.
	Filled(n int)
	// ToDevice adds to jobs what must precede a command that uses the buffer.
	ToDevice(jobs *Jobs, writes bool)
	// ToHost adds to jobs what brings n elements to the host. If there is anything, jobs calls await later.
	ToHost(jobs *Jobs, n int)
	await(ctx context.Context) error

	Capacity() int
	Region(n int) command.Regional
	// Zero clears the bytes from lo up to hi.
	Zero(lo, hi int) flow.Command
	// Bytes returns the whole buffer.
	Bytes() clmem.View[byte]
	Recover() flow.Command
	// Free blocks until the device memory is freed. No command on it may be unfinished.
	Free()
}

// A Viewer is a Store of T.
type Viewer[T any] interface{ View(n int) clmem.View[T] }

// Spec describes a Store.
type Spec struct {
	Device             *clmem.Device
	Name               string
	Capacity, ElemSize int

	HostFills, HostReads bool
	// OutlivesRun means that the host memory may be in use after the device is closed. Only Go's stays valid that long.
	OutlivesRun   bool
	Reread        bool // commands may use the elements after the host has had them back
	Uninitialized bool
	Adopt         []byte // if not nil, the elements, in memory that the store may take for its own
}

// New allocates a Store of T.
func New[T any](spec Spec) (Store, error) {
	if err := CheckSize(spec.Device, spec.Capacity, spec.ElemSize); err != nil {
		return nil, err
	}
	if spec.Device.Info().Unified && (spec.HostFills || spec.HostReads) {
		return newMappedStore[T](spec)
	}
	return newStagedStore[T](spec)
}

// CheckSize refuses n elements that no buffer of the device can hold.
func CheckSize(dev *clmem.Device, n, elemSize int) error {
	if info := dev.Info(); int64(n) > info.MaxAlloc/int64(elemSize) {
		return fmt.Errorf("%w: a chunk of %d elements of %d bytes is larger than the %d bytes that %s allows in a buffer",
			clmem.ErrInvalid, n, elemSize, info.MaxAlloc, info.Name)
	}
	return nil
}

// MemoryOf identifies the Store's buffer, as commands name it.
func MemoryOf(s Store) *engine.Memory { return command.MemoryOf(command.RegionOf(s.Region(0))) }

// deviceSide is what both kinds of store have.
type deviceSide[T any] struct {
	spec   Spec
	buffer *clmem.Buffer[T]
}

func (d *deviceSide[T]) View(n int) clmem.View[T] { return d.buffer.Slice(0, n) }

func (d *deviceSide[T]) Region(n int) command.Regional { return d.View(n) }

func (d *deviceSide[T]) Capacity() int { return d.buffer.Len() }

func (d *deviceSide[T]) Zero(lo, hi int) flow.Command { return flow.Fill(d.Bytes().Slice(lo, hi), 0) }

func (d *deviceSide[T]) Bytes() clmem.View[byte] { return clmem.Cast[byte](d.buffer) }

// Move adds to jobs what copies the first n bytes of a store to a larger one.
func Move(jobs *Jobs, to, from Store, n int) {
	from.ToDevice(jobs, false)
	if n > 0 {
		to.ToDevice(jobs, true)
		jobs.Commands = append(jobs.Commands, flow.Copy(to.Bytes().Slice(0, n), from.Bytes().Slice(0, n)))
	}
}

func (d *deviceSide[T]) Recover() flow.Command { return flow.Recover(d.buffer) }

// claim takes the next mapping. After an error there is none to unmap.
func claim[T any](ctx context.Context, mappings <-chan *flow.Mapping[T]) (*flow.Mapping[T], []T, error) {
	select {
	case mapping := <-mappings:
		data, err := mapping.Claim()
		if err != nil {
			mapping.Unmap()
			return nil, nil, err
		}
		return mapping, data, nil
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
}

// CloseAndWait returns when the buffer is freed.
func CloseAndWait[T any](b *clmem.Buffer[T]) {
	b.Close()
	<-b.Released()
}

// pageAligned allocates memory at the start of a page, which drivers ask for before they use it in place.
func pageAligned(size int) []byte {
	raw := make([]byte, size+os.Getpagesize())
	skip := ToPage(raw)
	return raw[skip : skip+size : skip+size]
}

// ToPage returns how far the next start of a page is from the start of data.
func ToPage(data []byte) int {
	return int(-uintptr(unsafe.Pointer(unsafe.SliceData(data))) % uintptr(os.Getpagesize()))
}

// Bytes returns the memory of data.
func Bytes[T any](data []T) []byte {
	var zero T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(data))), len(data)*int(unsafe.Sizeof(zero)))
}

// Elements is the inverse of Bytes. Stream elements hold no pointers: clmem refuses such types.
func Elements[T any](data []byte) []T {
	if len(data) == 0 {
		return []T{}
	}
	var zero T
	return unsafe.Slice((*T)(unsafe.Pointer(&data[0])), len(data)/int(unsafe.Sizeof(zero)))
}
