package clsim

import (
	"unsafe"

	"github.com/clflow/clflow/internal/cl"
)

// MaxNullMapping is the size of the memory that all mappings of a null driver share.
const MaxNullMapping = 1 << 16

// nullHandle is every event and sub-buffer of a null driver.
const nullHandle = firstHandle

// Null returns a driver that leaves devices, buffers and programs to d, and whose commands end at once
// and do nothing. They allocate nothing either, so a test can count the allocations of their caller.
func Null(d cl.Driver) cl.Driver { return &null{Driver: d} }

type null struct {
	cl.Driver
	mapped [MaxNullMapping]byte
}

func (n *null) Enqueue(_ cl.Queue, c *cl.Command) (result cl.Enqueued, _ error) {
	if c.WantEvent {
		result.Event = nullHandle
	}
	if c.Op == cl.OpMap {
		result.Mapped = unsafe.Pointer(&n.mapped[:c.Size[0]][0])
	}
	return result, nil
}

func (n *null) Release(kind cl.Kind, h cl.Handle) error {
	if h == nullHandle {
		return nil
	}
	return n.Driver.Release(kind, h)
}

func (*null) CreateSubBuffer(cl.Mem, int, int) (cl.Mem, error) { return nullHandle, nil }
func (*null) SetArg(cl.Kernel, int, int, []byte) error         { return nil }
func (*null) Flush(cl.Queue) error                             { return nil }
func (*null) Finish(cl.Queue) error                            { return nil }
func (*null) Wait(cl.Event) error                              { return nil }
func (*null) Ended(cl.Event) (bool, error)                     { return true, nil }
func (*null) Times(cl.Event) (cl.Times, error)                 { return cl.Times{}, nil }
