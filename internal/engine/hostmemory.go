package engine

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/hazard"
)

// NewPinned allocates page-locked host memory, which in OpenCL is a host buffer that stays mapped.
func (d *Device) NewPinned(spec Spec) (*Memory, unsafe.Pointer, error) {
	spec.Flags = cl.AllocHostPtr
	m, err := newMemory(d, spec, "pinned")
	if err != nil {
		return nil, nil, err
	}
	err = m.allocate(func() error {
		handle, host, err := d.createPinned(m.Bytes)
		if err != nil {
			return err
		}
		clear(unsafe.Slice((*byte)(host), m.Bytes))
		lock()
		defer unlock()
		m.handle, m.host = handle, host
		m.loan = lendAnew(&loan{span: hostSpan(host, m.Bytes), memory: m})
		return nil
	})
	return m, m.host, err
}

// createPinned and freePinned run without the lock.
func (d *Device) createPinned(size int) (cl.Mem, unsafe.Pointer, error) {
	handle, err := d.driver.CreateBuffer(d.context, cl.BufferSpec{Flags: cl.AllocHostPtr, Size: size})
	if err != nil {
		return 0, nil, err
	}
	host, err := d.mapNow(handle, size, cl.MapRead|cl.MapWrite)
	if err != nil {
		return 0, nil, errors.Join(err, d.release(cl.KindMem, cl.Handle(handle)))
	}
	return handle, host, nil
}

func (d *Device) freePinned(handle cl.Mem, host unsafe.Pointer) error {
	return errors.Join(d.unmapNow(handle, host), d.release(cl.KindMem, cl.Handle(handle)))
}

func (d *Device) mapNow(handle cl.Mem, size int, flags cl.MapFlags) (unsafe.Pointer, error) {
	host, err := d.runNow(d.side, func(s *sender) {
		c := s.next(cl.OpMap)
		c.Dst, c.Size[0], c.Map = handle, size, flags
	})
	if err != nil && host != nil {
		return nil, errors.Join(err, d.unmapNow(handle, host))
	}
	return host, err
}

// unmapNow tries twice, because memory that stays mapped can never be freed.
func (d *Device) unmapNow(handle cl.Mem, host unsafe.Pointer) error {
	unmap := func(s *sender) { s.unmap(handle, host) }
	first := d.fly(d.side, unmap)
	err := first.land()
	if first.refused != nil && !errors.Is(err, ErrDeviceLost) {
		_, _ = d.runNow(d.side, unmap)
	}
	return err
}

func hostSpan(p unsafe.Pointer, size int) hazard.Span {
	return hazard.Span{Lo: uintptr(p), Hi: uintptr(p) + uintptr(size)}
}

// takeOverHost pins the slice behind a wrapped buffer and keeps other users off it.
func (m *Memory) takeOverHost() error {
	if m.host == nil {
		return nil
	}
	span := hostSpan(m.host, m.Bytes)
	if owners := loansOn(span); len(owners) > 0 {
		return Invalidf("the slice overlaps %s", owners[0].describe())
	}
	if !order.host.idle(span) {
		return Invalidf("an unfinished command uses the slice; wait for its job first")
	}
	m.pin.Pin(m.host)
	order.pins++
	m.loan = lend(&loan{span: span, memory: m})
	return nil
}

func (m *Memory) giveBackHost() {
	if m.loan != nil && m.wrapped() {
		m.loan.end()
		m.pin.Unpin()
		m.host = nil
		order.pins--
	}
}

func (m *Memory) wrapped() bool { return m.Flags&cl.UseHostPtr != 0 }

// disposeOfHost frees wrapped or pinned memory, which takes commands, and so a goroutine of its own.
func (m *Memory) disposeOfHost() {
	d := m.device
	d.disposing.Lock()
	defer d.disposing.Unlock()
	var err error
	if m.wrapped() {
		err = errors.Join(m.fetchWrapped(), d.release(cl.KindMem, cl.Handle(m.handle)))
	} else {
		// The address is the driver's to hand out again as soon as it is unmapped.
		lock()
		m.loan.end()
		unlock()
		err = d.freePinned(m.handle, m.host)
	}
	lock()
	defer unlock()
	m.giveBackHost()
	if err != nil && (m.wrapped() || d.lost == nil) {
		d.stray = errors.Join(d.stray, fmt.Errorf("releasing %s: %w", m.Name, err))
	}
	close(m.Released)
	d.leave()
}

// fetchWrapped brings the slice up to date: a device may work on a copy until the buffer is mapped.
func (m *Memory) fetchWrapped() error {
	d := m.device
	host, err := d.mapNow(m.handle, m.Bytes, cl.MapRead)
	if err != nil && !errors.Is(err, ErrDeviceLost) {
		// Released has no way to report a failure, so a passing one is worth a second try.
		host, err = d.mapNow(m.handle, m.Bytes, cl.MapRead)
	}
	if err != nil {
		return fmt.Errorf("its slice may be out of date: %w", d.loseUnlocked(err))
	}
	if host != m.host {
		copy(unsafe.Slice((*byte)(m.host), m.Bytes), unsafe.Slice((*byte)(host), m.Bytes))
	}
	return d.unmapNow(m.handle, host)
}
