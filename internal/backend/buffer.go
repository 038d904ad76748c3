package backend

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/errs"
	"github.com/clflow/clflow/internal/layout"
)

// Buffer is a memory object as the driver has it: a buffer, a sub-buffer or an image.
// It does not change once it has its handle.
type Buffer struct {
	Size       int
	Flags      cl.MemFlags
	Properties []uint64
	Pinned     bool // it stays mapped, at Host
	// Pooled means that it has no memory of its own. Work that names it gets a [Slot] for it.
	Pooled bool

	Handle cl.Mem // 0 if there are no bytes, or none yet
	Host   unsafe.Pointer
	Root   *Buffer // nil unless this is a sub-buffer
	Offset int     // bytes from the start of Root
	Base   int     // where the bytes start in Handle

	adopted   bool       // other code made the handle
	serial    uint64     // unlike a handle, never reused
	providing sync.Mutex // held to give a block of the pool its handle
}

var serials atomic.Uint64

// Contents says what a new buffer holds.
type Contents struct {
	Data  unsafe.Pointer // for cl.CopyHostPtr and cl.UseHostPtr
	Zeros bool
}

// Allocate gives b its memory. It also runs a command on it, because drivers put off allocating until then.
func (c *Context) Allocate(b *Buffer, contents Contents) error {
	c.allocating.enter()
	defer c.allocating.leave()
	if err := c.createBuffer(b, contents.Data); err != nil {
		return err
	}
	w := c.NewWork()
	switch first := layout.Linear(0, 1); {
	case b.Pinned:
		clear(unsafe.Slice((*byte)(b.Host), b.Size))
		return nil
	case contents.Data != nil:
		w.Copy(w.Operand(c.scratch, first), w.Operand(b, first))
	case contents.Zeros:
		w.Zero(b, b.Size)
	default:
		w.Zero(b, 1)
	}
	return c.firstUse(b, &w)
}

func (c *Context) firstUse(b *Buffer, w *Work) error {
	temporaries := make([]*Buffer, len(w.Slots))
	for i, slot := range w.Slots {
		temporaries[i] = &Buffer{Size: slot.Size}
	}
	err := c.Provide(temporaries...)
	if err == nil {
		_, err = c.RunNow(c.side, w, temporaries)
	}
	for _, temporary := range temporaries {
		err = errors.Join(err, c.free(temporary))
	}
	if err != nil {
		_ = c.release(cl.KindMem, cl.Handle(b.Handle)) // the first failure is the one to report
		b.Handle = 0
	}
	return err
}

func (c *Context) createBuffer(b *Buffer, data unsafe.Pointer) (err error) {
	c.releasePending()
	spec := cl.BufferSpec{Flags: c.driverFlags(b.Flags, data), Size: b.Size, Host: data, Properties: b.Properties}
	b.Handle, err = c.driver.CreateBuffer(c.handle, spec)
	if cl.Code(err) == cl.InvalidValue && spec.Flags&cl.ForceHostMemory != 0 {
		spec.Flags &^= cl.ForceHostMemory // older drivers lack the extension
		b.Handle, err = c.driver.CreateBuffer(c.handle, spec)
	}
	if code := cl.Code(err); len(b.Properties) > 0 && (code == cl.InvalidProperty || code == cl.InvalidValue) {
		return errs.Invalidf("the driver does not take the properties %#x: %w", b.Properties, err)
	}
	if err == nil {
		c.buffers.add(b.Handle)
	}
	if err == nil && b.Pinned {
		b.Host, err = c.mapNow(b, cl.MapRead|cl.MapWrite)
		if err != nil {
			err = errors.Join(err, c.free(b))
			b.Handle = 0
		}
	}
	b.serial = serials.Add(1)
	return err
}

// driverFlags keeps a wrapped buffer's host flags from the driver: making its data current takes a map.
func (c *Context) driverFlags(flags cl.MemFlags, data unsafe.Pointer) cl.MemFlags {
	if flags&(cl.AllocHostPtr|cl.UseHostPtr) != 0 && c.Quirks.Has(cl.HostMemoryOnDevice) && !c.Info.Unified {
		flags |= cl.ForceHostMemory
	}
	switch {
	case flags&cl.UseHostPtr == 0:
		return flags
	case c.Quirks.Has(cl.AlignedWrapOnly) && uintptr(data)%uintptr(c.Info.Align) != 0:
		return flags&^(cl.HostFlags|cl.UseHostPtr) | cl.CopyHostPtr
	default:
		return flags &^ cl.HostFlags
	}
}

// Provide gives the pool's blocks their memory, unless they have it. The pool hands a
// block out under the engine's lock, so the driver hears of it only at its first use.
func (c *Context) Provide(blocks ...*Buffer) (err error) {
	for _, b := range blocks {
		b.providing.Lock()
		if err == nil && b.Handle == 0 {
			err = c.createBuffer(b, nil)
		}
		b.providing.Unlock()
	}
	return err
}

// Divide gives a sub-buffer, whose Root, Offset and Size are set, its handle.
func (c *Context) Divide(sub *Buffer) (err error) {
	c.dividing.enter()
	defer c.dividing.leave()
	sub.serial = serials.Add(1)
	if c.Quirks.Has(cl.NoSubBuffers) {
		sub.Handle, sub.Base = sub.Root.Handle, sub.Offset
	} else if sub.Size > 0 {
		sub.Handle, err = c.driver.CreateSubBuffer(sub.Root.Handle, sub.Offset, sub.Size)
	}
	return err
}

// Garbage returns what to release for a buffer that is neither wrapped nor pinned.
func (b *Buffer) Garbage() Garbage {
	if b.Root != nil && b.Handle == b.Root.Handle {
		return Garbage{}
	}
	return Garbage{Kind: cl.KindMem, Handle: cl.Handle(b.Handle)}
}

// AllocateImage makes b an image of zero pixels. The pixel's name is for errors.
func (c *Context) AllocateImage(b *Buffer, image cl.ImageSpec, pixel string) error {
	c.allocating.enter()
	defer c.allocating.leave()
	c.releasePending()
	formats, err := c.driver.ImageFormats(c.handle, image)
	if err != nil {
		return err
	}
	if !slices.Contains(formats, image.Format) {
		return errs.Unsupportedf("no %dD images of %s; four channels are the most widely supported", image.Rank, pixel)
	}
	b.Handle, err = c.driver.CreateImage(c.handle, image)
	if err != nil {
		return err
	}
	b.serial = serials.Add(1)
	w := c.NewWork()
	w.add(Instr{Op: cl.OpZeroImage, Dst: Operand{Buffer: b}, Pixels: &Pixels{Size: image.Size}})
	return c.firstUse(b, &w)
}
