package store

import (
	"context"
	"sync/atomic"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/engine"
)

// A stagedStore has host memory apart from its buffer, or none, and transfers between them.
//
// The transfers use page-locked memory where that can be had, since they overlap with nothing otherwise.
// Users get that same memory, unless they may keep it after the device is closed. They then get Go's,
// at the cost of a copy on the host.
type stagedStore[T any] struct {
	deviceSide[T]
	data   []T     // what users get
	staged []T     // what the transfers use
	pinned *Pinned // behind staged, or nil

	unsent  int // elements that the host has written and the device lacks
	current int // elements that the host has, or has asked for, as they are on the device
}

func newStagedStore[T any](spec Spec) (Store, error) {
	opts := []clmem.BufferOption{clmem.Name(spec.Name)}
	if spec.Uninitialized {
		opts = append(opts, clmem.Uninitialized()) // it is made in the middle of the run
	}
	buffer, err := clmem.New[T](spec.Device, spec.Capacity, opts...)
	if err != nil {
		return nil, err
	}
	return &stagedStore[T]{deviceSide: deviceSide[T]{spec, buffer}}, nil
}

func (s *stagedStore[T]) Prepare(ctx context.Context) error {
	if !s.spec.HostFills && !s.spec.HostReads {
		return nil
	}
	s.pinned, s.staged = pin[T](ctx, s.spec.Device, s.Capacity(), s.buffer.Info().Name+" staging")
	s.data = s.staged
	if s.pinned == nil || s.spec.OutlivesRun {
		s.data = make([]T, s.Capacity())
	}
	if s.pinned == nil {
		s.staged = s.data
	}
	return nil
}

// copies reports whether data and staged are different memory.
func (s *stagedStore[T]) copies() bool { return s.pinned != nil && s.spec.OutlivesRun }

func (s *stagedStore[T]) Reset()       { s.unsent, s.current = 0, 0 }
func (s *stagedStore[T]) Host() []byte { return Bytes(s.data) }

func (s *stagedStore[T]) Borrow() *Pinned {
	if s.pinned == nil || s.copies() {
		return nil
	}
	s.pinned.users.Add(1)
	return s.pinned
}

func (s *stagedStore[T]) Filled(n int) {
	s.unsent, s.current = n, n
	if s.copies() {
		copy(s.staged, s.data[:n])
	}
}

func (s *stagedStore[T]) ToDevice(jobs *Jobs, writes bool) {
	if s.unsent > 0 {
		jobs.Commands = append(jobs.Commands, flow.Write(s.View(s.unsent), s.staged[:s.unsent]))
		s.unsent = 0
	}
	if writes {
		s.current = 0
	}
}

func (s *stagedStore[T]) ToHost(jobs *Jobs, n int) {
	if n > s.current {
		s.ToDevice(jobs, false)
		s.current = n
		jobs.Commands = append(jobs.Commands, flow.Read(s.staged[:n], s.View(n)))
		jobs.awaited = append(jobs.awaited, s)
	}
}

func (s *stagedStore[T]) await(context.Context) error {
	if s.copies() {
		copy(s.data, s.staged[:s.current])
	}
	return nil
}

func (s *stagedStore[T]) Free() {
	CloseAndWait(s.buffer)
	s.pinned.Release()
}

// Pinned is page-locked memory: a host-memory buffer that stays mapped. Unlike a clmem.Pinned, it
// survives Device.Close, so a function that was left behind cannot touch freed memory.
type Pinned struct {
	users atomic.Int32 // the store, and the calls that borrowed it
	free  func()
}

// pin returns nil if the driver refuses. Ordinary memory is only slower, and counts against no budget either.
func pin[T any](ctx context.Context, dev *clmem.Device, n int, name string) (*Pinned, []T) {
	optional := func(c *engine.BufferConfig) { c.Optional = true }
	buffer, err := clmem.New[T](dev, n, clmem.Name(name), clmem.HostMemory(), clmem.Uninitialized(), optional)
	if err != nil {
		return nil, nil
	}
	mapping := <-flow.Map(ctx, buffer, flow.ForOverwrite)
	p := &Pinned{free: func() {
		mapping.Unmap()
		CloseAndWait(buffer)
	}}
	data, err := mapping.Claim()
	if err != nil {
		p.free()
		return nil, nil
	}
	p.users.Store(1)
	return p, data
}

// Release ends one use. p may be nil.
func (p *Pinned) Release() {
	if p != nil && p.users.Add(-1) == 0 {
		p.free()
	}
}
