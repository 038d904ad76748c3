package clmem

import (
	"fmt"
	"runtime"
	"strings"

	"github.com/google/uuid"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/internal/errs"
	"github.com/clflow/clflow/internal/layout"
)

// Buffer is an array of T on a device. Make one with [New], [From], [Wrap], [Temp] or their kin.
type Buffer[T any] struct {
	region
	memory *engine.Memory
}

// Len returns the number of elements.
func (b *Buffer[T]) Len() int { return command.Len(command.RegionOf(b)) }

// Dims returns the width, height and depth in elements. Unused ones are 1.
func (b *Buffer[T]) Dims() [3]int { return command.Size(command.RegionOf(b)) }

// Device returns the device that the buffer is on, or nil if b is nil.
func (b *Buffer[T]) Device() *Device { return deviceOf(command.RegionOf(b)) }

// Reshape returns a view of all the elements as depth slices of h rows of w. It serves wherever a Slice
// does, and its Rects lie within that shape. A shape of another length surfaces as bad bounds do.
func (b *Buffer[T]) Reshape(w, h, depth int) View[T] {
	return View[T]{command.Reshape(command.RegionOf(b), [3]int{w, h, depth})}
}

// Slice returns a view of the elements from lo up to hi. Commands on it are ordered as
// if they used the whole buffer; [Buffer.Sub] makes parts that are independent.
// Bad bounds surface when a command that uses the view is started.
func (b *Buffer[T]) Slice(lo, hi int) View[T] {
	return View[T]{command.Slice(command.RegionOf(b), lo, hi)}
}

// Rect returns a view of a box within [Buffer.Dims]. Origin and size are x, y and z in
// elements, so a 2D box has a z size of 1. Against slices, patterns and contiguous regions
// its elements run x fastest. It cannot be sliced or mapped. Bad bounds surface as for Slice.
func (b *Buffer[T]) Rect(origin, size [3]int) View[T] {
	return View[T]{command.Rect(command.RegionOf(b), origin, size)}
}

// Sub returns a one-dimensional buffer that shares the elements from lo up to hi, and b's
// flags. Its first byte must lie at a multiple of the device's Align. Commands on it conflict
// with those on b and on overlapping siblings, but not on disjoint ones.
//
// The sub-buffer is closed on its own. b may be closed first, and its memory then lives until its Subs are.
func (b *Buffer[T]) Sub(lo, hi int) (*Buffer[T], error) { return b.SubWith(lo, hi) }

// SubWith is [Buffer.Sub] with a [Name], a [KernelAccess] or a [HostAccess] of its own.
// It may forbid more than b does, but not allow more.
func (b *Buffer[T]) SubWith(lo, hi int, opts ...BufferOption) (*Buffer[T], error) {
	if b == nil || b.memory == nil {
		return nil, fmt.Errorf("clmem: sub-buffer: %w", errs.Invalidf("the buffer is nil"))
	}
	defer runtime.KeepAlive(b) // or it might be closed under its Sub
	var owner *engine.Owner
	spec, err := restrict(b.memory.Spec, "the parent", opts)
	if err == nil {
		owner, err = b.memory.Sub(lo, hi, spec)
	}
	if err != nil {
		return nil, fmt.Errorf("clmem: sub-buffer of %s: %w", b.memory.Name, err)
	}
	return bufferOf[T](owner), nil
}

// Close never blocks. Commands that were started before it still run, and the memory is
// freed when they have ended; later ones fail with [ErrClosed]. It may be repeated, and returns nil.
// For a [Temp] it does nothing.
func (b *Buffer[T]) Close() error {
	if b != nil && b.memory != nil && !b.memory.Buffer.Pooled {
		b.memory.Close()
	}
	return nil
}

// Released returns a channel that is closed once the buffer has been closed and freed. A [Temp]'s is closed from the start.
func (b *Buffer[T]) Released() <-chan struct{} { return b.memory.Released }

// BufferInfo describes a buffer or an image.
type BufferInfo struct {
	ID    uuid.UUID
	Name  string
	Bytes int64

	KernelAccess Access
	HostAccess   Access // says nothing if NoHostAccess is set
	NoHostAccess bool
	HostMemory   bool
	Wrapped      bool

	Parent uuid.UUID // the buffer that this is a Sub of, or uuid.Nil
	Offset int       // elements from the start of Parent

	Mappings int // open now on this buffer itself: mapped, and not yet given up
}

// Info returns a snapshot of the buffer's description. It works after Close too.
func (b *Buffer[T]) Info() BufferInfo { return infoOf(b.memory) }

func infoOf(m *engine.Memory) BufferInfo {
	access := func(readOnly, writeOnly cl.MemFlags) Access {
		return map[cl.MemFlags]Access{readOnly: ReadOnly, writeOnly: WriteOnly}[m.Flags&(readOnly|writeOnly)]
	}
	info := BufferInfo{
		ID: m.ID, Name: m.Name, Bytes: int64(m.Bytes), Mappings: m.Mappings(),
		KernelAccess: access(cl.KernelReadOnly, cl.KernelWriteOnly), HostAccess: access(cl.HostReadOnly, cl.HostWriteOnly),
		NoHostAccess: m.Flags&cl.HostNoAccess != 0, HostMemory: m.Flags&cl.AllocHostPtr != 0, Wrapped: m.Flags&cl.UseHostPtr != 0,
	}
	if m.Parent != nil {
		info.Parent, info.Offset = m.Parent.ID, (m.Offset-m.Parent.Offset)/m.Element.Size
	}
	return info
}

// String gives the name, shape, type, size and flags, as in "grid (64x32 float32, 8192 bytes, NoHostAccess)".
func (b *Buffer[T]) String() string {
	if b == nil || b.memory == nil {
		return "nil buffer"
	}
	return describeMemory(b.memory)
}

func describeMemory(m *engine.Memory) string {
	info := infoOf(m)
	facts := []string{fmt.Sprintf("%s %s, %d bytes", layout.FormatDims(m.Dims), m.Element.Type, m.Bytes)}
	add := func(holds bool, fact string) {
		if holds {
			facts = append(facts, fact)
		}
	}
	add(info.KernelAccess != ReadWrite, fmt.Sprintf("KernelAccess(%v)", info.KernelAccess))
	add(info.HostAccess != ReadWrite, fmt.Sprintf("HostAccess(%v)", info.HostAccess))
	add(info.NoHostAccess, "NoHostAccess")
	add(info.HostMemory, "HostMemory")
	add(m.Normalized, "Normalized")
	add(info.Wrapped, "wrapped")
	add(m.Buffer.Pooled, "Temp")
	add(info.Mappings > 0, "mapped")
	return fmt.Sprintf("%s (%s)", m.Name, strings.Join(facts, ", "))
}
