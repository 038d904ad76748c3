package stage

import (
	"context"
	"sync/atomic"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// A stagedStore has host memory apart from its buffer, or none, and transfers between them.
//
// The transfers use page-locked memory where that can be had, since they overlap with nothing otherwise.
// Users get that same memory, unless they may keep it after the device is closed. They then get Go's,
// at the cost of a copy on the host.
type stagedStore[T any] struct {
	deviceSide[T]
	device *clmem.Device
	data   []T     // what users get
	staged []T     // what the transfers use
	pinned *pinned // behind staged, or nil

	unsent  int // elements that the host has written and the device lacks
	current int // elements that the host has, or has asked for, as they are on the device
}

func newStagedStore[T any](spec storeSpec) (store, error) {
	opts := []clmem.BufferOption{clmem.Name(spec.name)}
	if spec.stream.grows() {
		opts = append(opts, clmem.Uninitialized()) // it is made in the middle of the run
	}
	buffer, err := clmem.New[T](spec.device, spec.capacity, opts...)
	if err != nil {
		return nil, err
	}
	return &stagedStore[T]{deviceSide: deviceSide[T]{spec.stream, buffer}, device: spec.device}, nil
}

func (s *stagedStore[T]) prepare(ctx context.Context) error {
	if !s.stream.hostFills && !s.stream.hostReads {
		return nil
	}
	s.pinned, s.staged = pin[T](ctx, s.device, s.capacity(), s.buffer.Info().Name+" staging")
	if s.data = s.staged; s.pinned == nil || s.stream.outlivesRun {
		s.data = make([]T, s.capacity())
	}
	if s.pinned == nil {
		s.staged = s.data
	}
	return nil
}

// copies reports whether data and staged are different memory.
func (s *stagedStore[T]) copies() bool { return s.pinned != nil && s.stream.outlivesRun }

func (s *stagedStore[T]) reset()       { s.unsent, s.current = 0, 0 }
func (s *stagedStore[T]) host() []byte { return asBytes(s.data) }

func (s *stagedStore[T]) borrow() *pinned {
	if s.pinned == nil || s.copies() {
		return nil
	}
	s.pinned.users.Add(1)
	return s.pinned
}

func (s *stagedStore[T]) filled(n int) {
	if s.unsent, s.current = n, n; s.copies() {
		copy(s.staged, s.data[:n])
	}
}

func (s *stagedStore[T]) toDevice(b *batch, writes bool) {
	if s.unsent > 0 {
		b.commands = append(b.commands, flow.Write(s.view(s.unsent), s.staged[:s.unsent]))
		s.unsent = 0
	}
	if writes {
		s.current = 0
	}
}

func (s *stagedStore[T]) toHost(b *batch, n int) {
	if n > s.current {
		s.toDevice(b, false)
		s.current = n
		b.commands, b.awaited = append(b.commands, flow.Read(s.staged[:n], s.view(n))), append(b.awaited, s)
	}
}

func (s *stagedStore[T]) await(context.Context) error {
	if s.copies() {
		copy(s.data, s.staged[:s.current])
	}
	return nil
}

func (s *stagedStore[T]) free() {
	closeAndWait(s.buffer)
	if s.pinned != nil {
		s.pinned.release()
	}
}

// pinned is page-locked memory: a host-memory buffer that stays mapped. Unlike a clmem.Pinned, it
// survives Device.Close, so a function that was left behind cannot touch freed memory.
type pinned struct {
	users atomic.Int32 // the store, and the calls that borrowed it
	free  func()
}

// pin returns nil if the budget or the driver refuses. Ordinary memory is only slower.
func pin[T any](ctx context.Context, dev *clmem.Device, n int, name string) (*pinned, []T) {
	buffer, err := clmem.New[T](dev, n, clmem.Name(name), clmem.HostMemory(), clmem.Uninitialized())
	if err != nil {
		return nil, nil
	}
	mapping := <-flow.Map(ctx, buffer, flow.ForOverwrite)
	p := &pinned{free: func() {
		mapping.Unmap()
		closeAndWait(buffer)
	}}
	data, err := mapping.Claim()
	if err != nil {
		p.free()
		return nil, nil
	}
	p.users.Store(1)
	return p, data
}

func (p *pinned) release() {
	if p.users.Add(-1) == 0 {
		p.free()
	}
}
