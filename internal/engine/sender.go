package engine

import (
	"cmp"
	"errors"
	"unsafe"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/layout"
)

// place is bytes as the driver addresses them.
type place struct {
	handle cl.Mem
	shape  layout.Shape
}

// sender makes the driver calls of one command, without the lock. A command may
// take several: the first carries the wait list and the last asks for the event.
// After a failure it makes no more, and end reports that.
type sender struct {
	device *Device
	queue  cl.Queue
	waits  []cl.Event

	call        cl.Command // filled in, and kept back until it is known whether it is the last
	pending     bool
	err         error
	temporaries []cl.Mem // to release when the command has ended

	// Scratch space for a launch.
	windows []opened
	handle  [handleSize]byte
}

func (s *sender) begin(queue cl.Queue, waits []cl.Event) {
	s.queue, s.waits, s.err = queue, waits, nil
}

// next returns a blank call for the caller to fill in.
func (s *sender) next(op cl.Op) *cl.Command {
	if s.pending {
		_, _ = s.end(false) // the error is sticky
	}
	s.call, s.pending = cl.Command{Op: op}, true
	return &s.call
}

func (s *sender) end(wantEvent bool) (result cl.Enqueued, err error) {
	if s.pending && s.err == nil {
		s.call.Waits, s.call.WantEvent, s.waits = s.waits, wantEvent, nil
		result, s.err = s.device.driver.Enqueue(s.queue, &s.call)
	}
	// A stale pointer here would keep a slice or a program from being collected.
	s.pending, s.call.Host, s.call.Range = false, nil, nil
	return result, s.err
}

// temporary makes a buffer that lives as long as the command, with a copy of contents unless that is nil.
func (s *sender) temporary(size int, contents unsafe.Pointer) place {
	spec := cl.BufferSpec{Size: size, Host: contents, Temporary: true}
	if contents != nil {
		spec.Flags = cl.CopyHostPtr
	}
	return place{s.keep(s.device.driver.CreateBuffer(s.device.context, spec)), layout.Linear(0, size)}
}

func (s *sender) keep(handle cl.Mem, err error) cl.Mem {
	if s.err = cmp.Or(s.err, err); err == nil {
		s.temporaries = append(s.temporaries, handle)
	}
	return handle
}

// move adds a linear call if it can, and else a rectangular one.
func (s *sender) move(linear, rect cl.Op, to, from layout.Shape) *cl.Command {
	if to.Contiguous() && from.Contiguous() {
		c := s.next(linear)
		c.To.Offset, c.From.Offset, c.Size = to.Offset, from.Offset, [3]int{to.Bytes(), 1, 1}
		return c
	}
	to, from = layout.Pair(to, from)
	c := s.next(rect)
	c.To = cl.Place{Offset: to.Offset, RowPitch: to.RowPitch, SlicePitch: to.SlicePitch}
	c.From = cl.Place{Offset: from.Offset, RowPitch: from.RowPitch, SlicePitch: from.SlicePitch}
	c.Size = [3]int{to.Width, to.Rows, to.Slices}
	return c
}

func (s *sender) copy(to, from place) {
	c := s.move(cl.OpCopy, cl.OpCopyRect, to.shape, from.shape)
	c.Dst, c.Src = to.handle, from.handle
}

// transfer moves bytes between the device and the given shape within a host slice.
func (s *sender) transfer(direction lane, at place, slice unsafe.Pointer, shape layout.Shape) {
	if !shape.Contiguous() && s.device.quirks.Has(cl.PackedHostRects) {
		onDevice, onHost := layout.Pair(at.shape, shape)
		for row := range onHost.Pieces(onHost.Width) {
			s.transfer(direction, place{at.handle, onDevice.Part(row)}, slice, onHost.Part(row))
		}
		return
	}
	// Linear calls have no host offset, so the pointer carries it for every call.
	first, shape := unsafe.Add(slice, shape.Offset), shape.Shift(-shape.Offset)
	if direction == uploadLane {
		c := s.move(cl.OpWrite, cl.OpWriteRect, at.shape, shape)
		c.Dst, c.Host = at.handle, first
	} else {
		c := s.move(cl.OpRead, cl.OpReadRect, shape, at.shape)
		c.Src, c.Host = at.handle, first
	}
}

func (s *sender) unmap(handle cl.Mem, mapped unsafe.Pointer) {
	c := s.next(cl.OpUnmap)
	c.Dst, c.Host = handle, mapped
}

// flight is driver work that has no position in a queue's books: its own goroutine waits for it.
type flight struct {
	sender
	result  cl.Enqueued
	refused error
}

// fly sends work and flushes it. Like the rest of flight, it runs without the lock.
func (d *Device) fly(queue cl.Queue, send func(*sender)) *flight {
	f := &flight{sender: sender{device: d, queue: queue}}
	send(&f.sender)
	f.result, f.refused = f.end(true)
	if err := d.driver.Flush(queue); err != nil {
		f.refused = d.loseUnlocked(err)
	}
	return f
}

// land waits until the driver has let go of everything that the flight gave it.
func (f *flight) land() error {
	d := f.device
	failure := d.awaitDriver(f.queue, f.result.Event)
	if failure != nil && cl.Code(failure) != cl.AllocationFailure {
		failure = d.loseUnlocked(failure)
	}
	failures := []error{cmp.Or(failure, f.refused), d.release(cl.KindEvent, cl.Handle(f.result.Event))}
	for _, handle := range f.temporaries {
		failures = append(failures, d.release(cl.KindMem, cl.Handle(handle)))
	}
	return errors.Join(failures...)
}

// runNow sends work and waits for it. If that was a map, it returns the address, even when the map then failed.
func (d *Device) runNow(queue cl.Queue, send func(*sender)) (unsafe.Pointer, error) {
	f := d.fly(queue, send)
	return f.result.Mapped, f.land()
}
