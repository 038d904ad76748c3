package stage

import (
	"context"
	"fmt"
	"os"
	"unsafe"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// A store is one stream's memory in one slot: a device buffer and, if the host touches the stream,
// host memory. It knows which of the two is current, and moves the elements only when asked for the
// other. There are two kinds, mappedStore and stagedStore. Lengths are in elements.
type store interface {
	// prepare makes the host memory ready for the first chunk.
	prepare(ctx context.Context) error
	// reset forgets the contents, and any move that was asked for and not awaited.
	reset()

	// host returns all of the host memory.
	host() []byte
	// borrow keeps the host memory valid until the result is released. It is nil for Go's memory.
	borrow() *pinned
	// filled notes that the host has written n elements.
	filled(n int)
	// toDevice adds to b what must precede a command that uses the buffer.
	toDevice(b *batch, writes bool)
	// toHost adds to b what brings n elements to the host. If there is anything, b calls await later.
	toHost(b *batch, n int)
	await(ctx context.Context) error

	capacity() int
	region(n int) region
	zeroFirst() flow.Command
	recover() flow.Command
	// free blocks until the device memory is freed. No command on it may be unfinished.
	free()
}

// A viewer is a store of T.
type viewer[T any] interface{ view(n int) clmem.View[T] }

type storeSpec struct {
	stream   *stream
	device   *clmem.Device
	name     string
	capacity int
	reread   bool   // steps may use the elements after the host has had them back
	adopt    []byte // if not nil, the elements, in memory that the store may take for its own
}

func newStore[T any](spec storeSpec) (store, error) {
	s := spec.stream
	if err := checkSize(s, spec.device, spec.capacity); err != nil {
		return nil, err
	}
	if spec.device.Info().Unified && (s.hostFills || s.hostReads) {
		return newMappedStore[T](spec)
	}
	return newStagedStore[T](spec)
}

func checkSize(s *stream, dev *clmem.Device, n int) error {
	if info := dev.Info(); int64(n) > info.MaxAlloc/int64(s.elemSize) {
		return fmt.Errorf("%w: a chunk of %d elements of %d bytes is larger than the %d bytes that %s allows in a buffer",
			clmem.ErrInvalid, n, s.elemSize, info.MaxAlloc, info.Name)
	}
	return nil
}

// deviceSide is what both kinds of store have.
type deviceSide[T any] struct {
	stream *stream
	buffer *clmem.Buffer[T]
}

func (d *deviceSide[T]) view(n int) clmem.View[T] { return d.buffer.Slice(0, n) }

func (d *deviceSide[T]) region(n int) region { return d.view(n) }

func (d *deviceSide[T]) capacity() int { return d.buffer.Len() }

func (d *deviceSide[T]) zeroFirst() flow.Command {
	var zero T
	return flow.Fill(d.view(1), zero)
}

func (d *deviceSide[T]) recover() flow.Command { return flow.Recover(d.buffer) }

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

func closeAndWait[T any](b *clmem.Buffer[T]) {
	b.Close()
	<-b.Released()
}

// pageAligned allocates memory at the start of a page, which drivers ask for before they use it in place.
func pageAligned(size int) []byte {
	raw := make([]byte, size+os.Getpagesize())
	skip := toPage(raw)
	return raw[skip : skip+size : skip+size]
}

// toPage returns how far the next start of a page is from the start of data.
func toPage(data []byte) int {
	return int(-uintptr(unsafe.Pointer(unsafe.SliceData(data))) % uintptr(os.Getpagesize()))
}

func asBytes[T any](data []T) []byte {
	var zero T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(data))), len(data)*int(unsafe.Sizeof(zero)))
}

// asElements is the inverse of asBytes. Stream elements hold no pointers: clmem refuses such types.
func asElements[T any](data []byte) []T {
	if len(data) == 0 {
		return []T{}
	}
	var zero T
	return unsafe.Slice((*T)(unsafe.Pointer(&data[0])), len(data)/int(unsafe.Sizeof(zero)))
}
