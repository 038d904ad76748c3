package engine

import (
	"cmp"
	"fmt"
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/google/uuid"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/hazard"
	"github.com/clflow/clflow/internal/layout"
)

// Spec describes memory to allocate.
type Spec struct {
	Name          string
	Element       *layout.Element
	Dims          [3]int
	Flags         cl.MemFlags
	Properties    []uint64
	Uninitialized bool
	ImageRank     int // 0 for a buffer
	Normalized    bool
}

// Memory is a buffer, a sub-buffer, an image or pinned host memory. Its exported fields never change.
type Memory struct {
	Spec
	resource
	ID       uuid.UUID
	Bytes    int
	Parent   *Memory // nil unless this is a sub-buffer
	Offset   int     // bytes from the start of the allocation
	Released chan struct{}

	*allocation
	serial uint64 // unlike a handle, never reused
	handle cl.Mem // 0 if there are no bytes
	base   int    // where the bytes start in handle

	mappings int
}

// allocation is what a buffer shares with its sub-buffers.
type allocation struct {
	root  *Memory
	space space

	// For wrapped and pinned memory.
	host      unsafe.Pointer
	wrappedAt uintptr // the slice's address, which unlike host never changes; 0 unless wrapped
	pin       runtime.Pinner
	loan      *loan

	// PoCL crashes if an unmap is enqueued while a map of the same memory is unfinished.
	// So unmaps wait for the maps in flight, and, lest they starve, new maps wait for them.
	mapsInFlight  int
	waitingUnmaps []*Mapping
	waitingMaps   []*ticket
}

var serials atomic.Uint64

func newMemory(d *Device, spec Spec, noun string) (*Memory, error) {
	m := &Memory{Spec: spec, ID: uuid.New(), Released: make(chan struct{}), serial: serials.Add(1)}
	m.device, m.allocation = d, &allocation{root: m}
	m.Name = cmp.Or(m.Name, noun+"-"+m.ID.String()[:8])
	var err error
	if m.Bytes, err = layout.Volume(spec.Dims, spec.Element.Size); err != nil {
		return nil, Invalidf("%w", err)
	}
	return m, nil
}

// Closed reports whether the memory or its device has been closed.
func (m *Memory) Closed() bool {
	lock()
	defer unlock()
	return m.closed || m.device.closed
}

// Mappings returns the number of mappings that are open now.
func (m *Memory) Mappings() int {
	lock()
	defer unlock()
	return m.mappings
}

// NewBuffer allocates a buffer. With cl.CopyHostPtr or cl.UseHostPtr, data is its contents.
func (d *Device) NewBuffer(spec Spec, data unsafe.Pointer) (Region, error) {
	m, err := newMemory(d, spec, "buffer")
	if err != nil {
		return Region{}, err
	}
	if spec.Properties != nil && !d.Info.Properties {
		return Region{}, unsupportedf("buffer properties need OpenCL 3.0, and the device has %s", d.Info.Version)
	}
	if spec.Flags&cl.UseHostPtr != 0 && m.Bytes > 0 {
		m.host, m.wrappedAt = data, uintptr(data)
	}
	if err := m.allocate(func() error { return m.createBuffer(data) }); err != nil {
		return Region{}, err
	}
	return wholeOf(m), nil
}

// allocate enters the memory in the device's books, around a create that runs without the lock.
func (m *Memory) allocate(create func() error) error {
	d := m.device
	lock()
	defer unlock()
	if err := d.enter(); err != nil {
		return err
	}
	defer d.leave()
	if err := d.reserve(m); err != nil {
		return err
	}
	err := m.takeOverHost()
	if err == nil && m.Bytes > 0 {
		unlock()
		err = create()
		if err != nil {
			_ = d.release(cl.KindMem, cl.Handle(m.handle)) // the first failure is the one to report
		}
		lock()
	}
	if err != nil {
		m.giveBackHost()
		d.ledger.refund(m)
		return err
	}
	d.ledger.peak = max(d.ledger.peak, d.ledger.bytes)
	d.adopt(&m.resource, m.dispose)
	return nil
}

// createBuffer also runs a command on the buffer, because drivers put off allocating until then.
func (m *Memory) createBuffer(data unsafe.Pointer) (err error) {
	d := m.device
	m.handle, err = d.driver.CreateBuffer(d.context, cl.BufferSpec{
		Flags: m.driverFlags(), Size: m.Bytes, Host: data, Properties: m.Properties,
	})
	if code := cl.Code(err); len(m.Properties) > 0 && (code == cl.InvalidProperty || code == cl.InvalidValue) {
		return Invalidf("the driver does not take the properties %#x: %w", m.Properties, err)
	}
	if err != nil {
		return err
	}
	_, err = d.runNow(d.side, func(s *sender) {
		switch {
		case data != nil:
			s.copy(place{d.scratch, layout.Linear(0, 1)}, place{m.handle, layout.Linear(0, 1)})
		case m.Uninitialized:
			s.zero(m.handle, 1)
		default:
			s.zero(m.handle, m.Bytes)
		}
	})
	return err
}

// driverFlags keeps a wrapped buffer's host flags from the driver: making its data current takes a map.
func (m *Memory) driverFlags() cl.MemFlags {
	switch d := m.device; {
	case !m.wrapped():
		return m.Flags
	case d.quirks.Has(cl.AlignedWrapOnly) && m.wrappedAt%uintptr(d.Info.Align) != 0:
		return m.Flags&^(cl.HostFlags|cl.UseHostPtr) | cl.CopyHostPtr
	default:
		return m.Flags &^ cl.HostFlags
	}
}

// Sub makes a sub-buffer of the elements from lo up to hi of a whole buffer.
func Sub(whole Region, lo, hi int) (Region, error) {
	defer runtime.KeepAlive(whole.owner) // or the parent might be closed under it
	sub, err := whole.memory().sub(lo, hi)
	if err != nil {
		return Region{}, err
	}
	return wholeOf(sub), nil
}

// sub takes the lock.
func (m *Memory) sub(lo, hi int) (*Memory, error) {
	d, size := m.device, m.Element.Size
	if lo < 0 || hi < lo || hi > m.Bytes/size {
		return nil, Invalidf("[%d:%d] is outside its %d elements", lo, hi, m.Bytes/size)
	}
	spec := m.Spec
	spec.Name, spec.Dims = fmt.Sprintf("%s[%d:%d]", m.Name, lo, hi), [3]int{hi - lo, 1, 1}
	sub, err := newMemory(d, spec, "")
	if err != nil {
		return nil, err
	}
	sub.Parent, sub.allocation, sub.Offset = m, m.allocation, m.Offset+lo*size
	if err := m.checkAligned(lo*size, sub.Bytes); err != nil {
		return nil, err
	}

	lock()
	defer unlock()
	if err := m.checkOpen(); err != nil {
		return nil, err
	}
	if err := d.enter(); err != nil {
		return nil, err
	}
	defer d.leave()
	m.users++
	if d.quirks.Has(cl.NoSubBuffers) {
		sub.handle, sub.base = m.root.handle, sub.Offset
	} else if sub.Bytes > 0 {
		unlock()
		sub.handle, err = d.driver.CreateSubBuffer(m.root.handle, sub.Offset, sub.Bytes)
		lock()
	}
	if err != nil {
		m.unuse()
		return nil, err
	}
	d.adopt(&sub.resource, sub.dispose)
	return sub, nil
}

func (m *Memory) checkAligned(offset, size int) error {
	if align := m.device.Info.Align; size > 0 && offset%align != 0 {
		return Invalidf("element %d of %s is at byte %d, which is not a multiple of the device's alignment of %d bytes",
			offset/m.Element.Size, m.Name, offset, align)
	}
	return nil
}

// checkPointer checks that a kernel's pointer of type t may point to r. A driver aligns its own
// memory for any type, but on a wrapped slice a misaligned vector load kills the process.
func (r Region) checkPointer(t layout.Type) error {
	m := r.memory()
	if t.Known() && r.shape.Bytes() > 0 && m.wrappedAt%uintptr(t.Size) != 0 {
		return Invalidf("%s needs an alignment of %d bytes, and the slice that %s wraps starts %d past it; use From, or an aligned slice",
			t.Name, t.Size, m.Name, m.wrappedAt%uintptr(t.Size))
	}
	return m.checkAligned(r.shape.Offset, r.shape.Bytes())
}

func (m *Memory) checkOpen() error {
	switch {
	case m.device.closed:
		return fmt.Errorf("%s: %w", m.Name, m.device.closedError())
	case m.closed:
		return fmt.Errorf("%s is %w", m.Name, ErrClosed)
	}
	return nil
}

// extent is the memory's bytes within its allocation.
func (m *Memory) extent() hazard.Span {
	return hazard.Span{Lo: uintptr(m.Offset), Hi: uintptr(m.Offset + m.Bytes)}
}

func (m *Memory) dispose() {
	d := m.device
	g := garbage{cl.KindMem, cl.Handle(m.handle), m.Released}
	if m.Parent != nil {
		if m.handle == m.root.handle {
			g.handle = 0
		}
		d.discard(g)
		m.Parent.unuse()
		return
	}
	d.ledger.refund(m)
	if m.host == nil {
		d.discard(g)
		return
	}
	d.busy++
	go m.disposeOfHost()
}
