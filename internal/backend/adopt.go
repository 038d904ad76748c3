package backend

import (
	"sync"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/errs"
)

// handleSet has the handles of a context's buffers. Two Buffers with one handle would not be ordered against each other.
type handleSet struct {
	mu      sync.Mutex
	handles map[cl.Mem]struct{}
}

// add reports whether the handle is new.
func (s *handleSet) add(handle cl.Mem) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.handles == nil {
		s.handles = map[cl.Mem]struct{}{}
	}
	_, known := s.handles[handle]
	s.handles[handle] = struct{}{}
	return !known
}

func (s *handleSet) remove(handle cl.Mem) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.handles, handle)
}

// Handle returns the cl_context.
func (c *Context) Handle() cl.Context { return c.handle }

// Inspect describes a foreign memory object, or says why it cannot be adopted.
func (c *Context) Inspect(handle cl.Mem) (cl.MemInfo, error) {
	if handle == 0 {
		return cl.MemInfo{}, errs.Invalidf("the handle is nil")
	}
	c.allocating.enter()
	defer c.allocating.leave()
	info, err := c.driver.Inspect(handle)
	switch {
	case cl.Code(err) == cl.InvalidMemObject:
		err = errs.Invalidf("the handle is no cl_mem: %w", err)
	case err != nil:
	case info.Context != c.handle:
		err = errs.Invalidf("it belongs to another context; make it in the one that this device's Handles gives")
	case !info.Buffer:
		err = errs.Invalidf("it is an image or a pipe, and not a buffer")
	case info.Parent != 0:
		err = errs.Invalidf("it is a sub-buffer, whose overlap with others could not be known; adopt its parent, and take a Sub")
	case c.Quirks.Has(cl.AlignedWrapOnly) && uintptr(info.Host)%uintptr(c.Info.Align) != 0:
		err = errs.Unsupportedf("its host pointer is not a multiple of %d, and this driver would lose writes to parts of it", c.Info.Align)
	}
	return info, err
}

// Adopt gives b a handle that has passed Inspect, with a reference of its own.
func (c *Context) Adopt(b *Buffer, handle cl.Mem) error {
	c.allocating.enter()
	defer c.allocating.leave()
	c.releasePending() // an earlier Buffer may have let go of it
	if !c.buffers.add(handle) {
		return errs.Invalidf("it is already one of the device's buffers; use that one, or close it and wait until it is Released")
	}
	if err := c.driver.Retain(handle); err != nil {
		c.buffers.remove(handle)
		return err
	}
	b.Handle = handle
	b.adopted = true
	b.serial = serials.Add(1)
	return nil
}
