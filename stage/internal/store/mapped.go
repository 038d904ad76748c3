package store

import (
	"context"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// cacheLine is what the size of a wrapped buffer must be a multiple of for Intel's GPUs to work on it in
// place. Otherwise each map waits for the device inside the driver, and copies.
const cacheLine = 64

// A mappedStore is for unified memory. Its buffer wraps Go memory, which the host has while it is mapped,
// and nothing is copied.
//
// It is always mapped whole and in one mode, because Rusticl gives a map that closely follows an unmap
// the length and the mode of the earlier one.
type mappedStore[T any] struct {
	deviceSide[T]
	data     []T
	mode     flow.MapMode
	mappings chan *flow.Mapping[T]
	mapping  *flow.Mapping[T] // nil while the device has the buffer
	asked    bool             // a map is on its way
}

func newMappedStore[T any](spec Spec) (Store, error) {
	memory, n, size := spec.Adopt, spec.Capacity, spec.ElemSize
	if memory == nil {
		for spec.Device.Info().Kind == "gpu" && n*size%cacheLine != 0 {
			n++
		}
		memory = pageAligned(n * size)
	}
	data := Elements[T](memory)
	buffer, err := clmem.Wrap(spec.Device, data, clmem.Name(spec.Name))
	if err != nil {
		return nil, err
	}
	return &mappedStore[T]{
		deviceSide: deviceSide[T]{spec, buffer}, data: data, mode: mapMode(spec), mappings: make(chan *flow.Mapping[T], 1),
	}, nil
}

func mapMode(spec Spec) flow.MapMode {
	switch {
	case !spec.HostFills:
		return flow.ForRead
	case spec.HostReads || spec.Reread:
		return flow.ForUpdate
	}
	return flow.ForOverwrite // the driver may discard the elements
}

func (s *mappedStore[T]) Prepare(ctx context.Context) error {
	if !s.spec.HostFills {
		return nil
	}
	var jobs Jobs
	s.ToHost(&jobs, 0)
	return jobs.Run(ctx)
}

func (s *mappedStore[T]) Reset()          { s.asked = false }
func (s *mappedStore[T]) Host() []byte    { return Bytes(s.data) }
func (s *mappedStore[T]) Borrow() *Pinned { return nil }
func (s *mappedStore[T]) Filled(int)      {}

func (s *mappedStore[T]) ToDevice(*Jobs, bool) { s.unmap() }

// One mapping serves this chunk's sinks and the next chunk's source, so that a slot is ready to be
// filled as soon as it is free.
func (s *mappedStore[T]) ToHost(jobs *Jobs, _ int) {
	if s.mapping != nil || s.asked {
		return
	}
	s.asked = true
	jobs.maps = append(jobs.maps, flow.MapTo(s.buffer, s.mode, s.mappings))
	jobs.awaited = append(jobs.awaited, s)
}

func (s *mappedStore[T]) await(ctx context.Context) (err error) {
	s.asked = false
	s.mapping, _, err = claim(ctx, s.mappings) // a wrapped buffer maps to s.data itself
	return err
}

func (s *mappedStore[T]) unmap() {
	s.mapping.Unmap()
	s.mapping = nil
}

func (s *mappedStore[T]) Free() {
	// A Batch may be the host side of a transfer at any time, also between the unmap and the release.
	if s.spec.OutlivesRun {
		MemoryOf(s).Disown()
	}
	s.unmap()
	CloseAndWait(s.buffer)
}
