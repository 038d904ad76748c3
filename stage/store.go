package stage

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"unsafe"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// A store is one stream's memory in one slot: a device buffer and, if the host touches the stream,
// host memory. There are two arrangements.
//
// A mapped store, on unified memory, wraps Go memory in the buffer. It is mapped except while the
// steps run, and nothing is copied. A staged store has separate host memory, pinned where possible,
// and transfers to and from it.
type store interface {
	// prepare makes the host memory ready for the first chunk.
	prepare(ctx context.Context) error
	// host returns all of the host memory.
	host() []byte
	// lend runs user code that uses the host memory, which stays valid until the code returns.
	lend(fn func() error) *call

	mapped() bool
	// remap returns a command that maps at least n elements; claim then waits for the mapping.
	remap(n int) flow.Command
	claim(ctx context.Context) error
	unmap()

	upload(n int) flow.Command
	download(n int) flow.Command
	zeroFirst() flow.Command

	// free blocks until the device memory is freed. No command on it may be unfinished.
	free()
}

type typedStore[T any] struct {
	stream *stream
	device *clmem.Device
	buffer *clmem.Buffer[T]
	data   []T

	mappings chan *flow.Mapping[T] // nil in a staged store
	mapping  *flow.Mapping[T]

	staging *staging[T] // nil if data is Go memory
}

func newStore[T any](s *stream, dev *clmem.Device, name string) (store, error) {
	info := dev.Info()
	if int64(s.capacity) > info.MaxAlloc/int64(s.elemSize) {
		return nil, fmt.Errorf("%w: a chunk of %d elements of %d bytes is larger than the %d bytes that %s allows in a buffer",
			clmem.ErrInvalid, s.capacity, s.elemSize, info.MaxAlloc, info.Name)
	}
	st := &typedStore[T]{stream: s, device: dev}
	var err error
	if info.Unified && s.onHost() {
		st.data = pageAligned[T](s.capacity)
		st.mappings = make(chan *flow.Mapping[T], 1)
		st.buffer, err = clmem.Wrap(dev, st.data, clmem.Name(name))
	} else {
		st.buffer, err = clmem.New[T](dev, s.capacity, clmem.Name(name))
	}
	if err != nil {
		return nil, err
	}
	return st, nil
}

func (s *typedStore[T]) prepare(ctx context.Context) error {
	switch {
	case s.mapped() && s.stream.source != nil:
		if _, err := flow.Start(ctx, s.remap(0)); err != nil {
			return err
		}
		return s.claim(ctx)
	case s.mapped() || !s.stream.onHost():
		return nil
	case !s.stream.outlivesRun:
		s.staging = newStaging[T](ctx, s.device, s.stream.capacity, s.buffer.Info().Name+" staging")
	}
	if s.staging != nil {
		s.data = s.staging.data
	} else {
		s.data = make([]T, s.stream.capacity)
	}
	return nil
}

func (s *typedStore[T]) host() []byte { return asBytes(s.data) }

func (s *typedStore[T]) lend(fn func() error) *call {
	if s.staging == nil {
		return startCall(fn)
	}
	s.staging.users.Add(1)
	return startCall(func() error {
		defer s.staging.release()
		return fn()
	})
}

func (s *typedStore[T]) mapped() bool { return s.mappings != nil }

// One mapping serves this chunk's sinks and the next chunk's source, so that a slot is ready to be
// filled as soon as it is free.
func (s *typedStore[T]) remap(n int) flow.Command {
	switch {
	case s.stream.source == nil:
		return flow.MapTo(s.buffer.Slice(0, n), flow.ForRead, s.mappings)
	case s.stream.returns():
		return flow.MapTo(s.buffer, flow.ForUpdate, s.mappings)
	default:
		return flow.MapTo(s.buffer, flow.ForOverwrite, s.mappings)
	}
}

func (s *typedStore[T]) claim(ctx context.Context) error {
	select {
	case s.mapping = <-s.mappings:
		_, err := s.mapping.Claim() // a wrapped buffer maps to s.data itself
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *typedStore[T]) unmap() {
	if s.mapping != nil {
		s.mapping.Unmap()
		s.mapping = nil
	}
}

func (s *typedStore[T]) upload(n int) flow.Command {
	return flow.Write(s.buffer.Slice(0, n), s.data[:n])
}

func (s *typedStore[T]) download(n int) flow.Command {
	return flow.Read(s.data[:n], s.buffer.Slice(0, n))
}

func (s *typedStore[T]) zeroFirst() flow.Command {
	var zero T
	return flow.Fill(s.buffer.Slice(0, 1), zero)
}

func (s *typedStore[T]) free() {
	s.unmap()
	closeAndWait(s.buffer)
	if s.staging != nil {
		s.staging.release()
	}
}

// staging is page-locked memory: a host-memory buffer that stays mapped. Unlike a clmem.Pinned, it
// survives Device.Close, so a function that was left behind cannot touch freed memory.
type staging[T any] struct {
	buffer  *clmem.Buffer[T]
	mapping *flow.Mapping[T]
	data    []T
	users   atomic.Int32 // the store, and the calls that it lent data to
}

// newStaging returns nil if the budget or the driver refuses. Ordinary memory is only slower.
func newStaging[T any](ctx context.Context, dev *clmem.Device, n int, name string) *staging[T] {
	buffer, err := clmem.New[T](dev, n, clmem.Name(name), clmem.HostMemory(), clmem.Uninitialized())
	if err != nil {
		return nil
	}
	s := &staging[T]{buffer: buffer, mapping: <-flow.Map(ctx, buffer, flow.ForOverwrite)}
	s.users.Store(1)
	if s.data, err = s.mapping.Claim(); err != nil {
		s.release()
		return nil
	}
	return s
}

func (s *staging[T]) release() {
	if s.users.Add(-1) == 0 {
		s.mapping.Unmap()
		closeAndWait(s.buffer)
	}
}

func closeAndWait[T any](b *clmem.Buffer[T]) {
	b.Close()
	<-b.Released()
}

// pageAligned allocates n elements at the start of a page, which drivers ask for before they use
// host memory in place.
func pageAligned[T any](n int) []T {
	var zero T
	page, size := os.Getpagesize(), n*int(unsafe.Sizeof(zero))
	raw := make([]byte, size+page)
	skip := int(-uintptr(unsafe.Pointer(&raw[0])) % uintptr(page))
	return asElements[T](raw[skip : skip+size])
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
