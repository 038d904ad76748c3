package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"github.com/clflow/clflow/internal/backend"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/errs"
)

// hostPart is the host's side of wrapped or pinned memory.
type hostPart struct {
	host unsafe.Pointer
	pin  runtime.Pinner
	loan *loan
}

// NewPinned allocates page-locked host memory, which in OpenCL is a host buffer that stays mapped.
func (d *Device) NewPinned(spec Spec) (*Memory, unsafe.Pointer, error) {
	spec.Flags = cl.AllocHostPtr
	m, err := d.describe(spec, "pinned")
	if err != nil {
		return nil, nil, err
	}
	m.Buffer.Pinned = true
	if _, err := m.allocate(func() error { return d.Backend.Allocate(m.Buffer, backend.Contents{}) }); err != nil {
		return nil, nil, err
	}
	return m, m.Buffer.Host, nil
}

func (m *Memory) lendPinned() {
	m.host = m.Buffer.Host
	if m.host != nil {
		m.loan = lendAnew(&loan{span: hostSpan(m.host, m.Bytes), memory: m})
	}
}

// takeOverHost pins the slice behind a wrapped buffer and keeps other users off it.
func (m *Memory) takeOverHost() error {
	if m.host == nil {
		return nil
	}
	span := hostSpan(m.host, m.Bytes)
	if owners := order.loans.Conflicts(nil, span, true); len(owners) > 0 {
		return errs.Invalidf("the slice overlaps %s", owners[0].describe())
	}
	if !order.host.idle(span) {
		return errs.Invalidf("an unfinished command uses the slice; wait for its job first")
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

// freeHost frees wrapped or pinned memory, which takes commands, and so a goroutine of its own. It takes the lock.
func (m *Memory) freeHost() {
	d := m.Device
	_ = d.freeingHost.Acquire(context.Background(), 1) // it fails only when its context ends
	defer d.freeingHost.Release(1)
	var err error
	if m.wrapped() {
		err = d.Backend.FreeWrapped(m.Buffer, m.host)
	} else {
		// The address is the driver's to hand out again as soon as it is unmapped.
		lock()
		m.loan.end()
		unlock()
		err = d.Backend.FreePinned(m.Buffer)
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

// Disown lets commands name a wrapped slice as they would any other, before Released. The slice must be
// up to date, and the buffer must not be written again. It takes the lock.
func (m *Memory) Disown() {
	lock()
	defer unlock()
	if m.loan != nil && m.wrapped() {
		m.loan.end()
	}
}
