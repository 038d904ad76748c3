package backend

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/errs"
	"github.com/clflow/clflow/internal/layout"
)

// FreePinned unmaps and releases pinned memory.
func (c *Context) FreePinned(b *Buffer) error { return c.free(b) }

// FreeWrapped brings the slice at data up to date, since a device may work on a copy, and releases its buffer.
func (c *Context) FreeWrapped(b *Buffer, data unsafe.Pointer) error {
	c.releasePending() // its sub-buffers would keep it alive
	if b.adopted {
		return c.free(b) // mapping it is for its maker, whose flags may forbid that
	}
	return errors.Join(c.fetch(b, data), c.free(b))
}

func (c *Context) fetch(b *Buffer, data unsafe.Pointer) error {
	mapped, err := c.mapNow(b, cl.MapRead)
	if err != nil && !errors.Is(err, errs.ErrDeviceLost) {
		// Released has no way to report a failure, so a passing one is worth a second try.
		mapped, err = c.mapNow(b, cl.MapRead)
	}
	if err != nil {
		return fmt.Errorf("its slice may be out of date: %w", c.options.Lose(err))
	}
	if mapped != data {
		copy(unsafe.Slice((*byte)(data), b.Size), unsafe.Slice((*byte)(mapped), b.Size))
	}
	return c.unmapNow(b, mapped)
}

func (c *Context) mapNow(b *Buffer, flags cl.MapFlags) (unsafe.Pointer, error) {
	w := c.NewWork()
	w.Map(w.Operand(b, layout.Linear(0, b.Size)), flags)
	mapped, err := c.RunNow(c.side, &w, nil)
	if err != nil && mapped != nil {
		return nil, errors.Join(err, c.unmapNow(b, mapped))
	}
	return mapped, err
}

// unmapNow tries twice, because memory that stays mapped can never be freed.
func (c *Context) unmapNow(b *Buffer, mapped unsafe.Pointer) error {
	w := c.NewWork()
	w.add(Instr{Op: cl.OpUnmap, Dst: Operand{Buffer: b}, Host: mapped})
	first := c.send(c.side, &w, nil)
	err := first.await()
	if first.refused != nil && !errors.Is(err, errs.ErrDeviceLost) {
		_, _ = c.RunNow(c.side, &w, nil)
	}
	return err
}
