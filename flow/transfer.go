package flow

import (
	"context"
	"unsafe"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/layout"
)

// Write uploads src to dst, which must be equally long. It reads src when it runs,
// so the caller must not change the slice until the job is done.
func Write[T any](dst clmem.Region[T], src []T) Command {
	return command.Write(command.RegionOf(dst), hostOf(src))
}

// Read downloads src to dst, which must be equally long. The caller must not touch the slice until the job is done.
func Read[T any](dst []T, src clmem.Region[T]) Command {
	return command.Read(hostOf(dst), command.RegionOf(src))
}

func hostOf[T any](data []T) command.Host {
	return command.Host{Data: unsafe.Pointer(unsafe.SliceData(data)), Len: len(data)}
}

// HostRect places a box within a host slice. Everything is counted in elements.
// The box has the size of the device side: a Rect's, a buffer's Dims, or a Slice's length.
type HostRect struct {
	Origin     [3]int // x, y and z of the box's first element
	RowPitch   int    // from one row to the next; 0 means the box's width
	SlicePitch int    // from one slice to the next, a multiple of RowPitch; 0 means the box's height times RowPitch
}

// WriteRect uploads a box within src to dst. It is ordered as if it read all of src from the box's first element to its last.
func WriteRect[T any](dst clmem.Region[T], src []T, from HostRect) Command {
	return command.Write(command.RegionOf(dst), from.within(hostOf(src)))
}

// ReadRect downloads src to a box within dst, and leaves the rest of dst alone. It is
// ordered as if it wrote all of dst from the box's first element to its last.
func ReadRect[T any](dst []T, src clmem.Region[T], to HostRect) Command {
	return command.Read(to.within(hostOf(dst)), command.RegionOf(src))
}

func (r HostRect) within(h command.Host) command.Host {
	h.Rect, h.Origin, h.RowPitch, h.SlicePitch = true, r.Origin, r.RowPitch, r.SlicePitch
	return h
}

// Copy copies src to dst. They must be equally long, must not overlap, and must have one shape
// if both are Rects. Between two devices the data passes through pinned host memory, in overlapped pieces.
func Copy[T any](dst, src clmem.Region[T]) Command {
	return command.Copy(command.RegionOf(dst), command.RegionOf(src))
}

// Fill repeats the pattern over dst. The pattern's length must divide dst's. It is copied before Fill returns.
//
// The driver does the work if dst has no gaps and the bytes repeat with a period that is a power of two, at most 128,
// and divides the offset. Any other fill uploads some repetitions, and doubles them by copying.
func Fill[T any](dst clmem.Region[T], pattern ...T) Command {
	return command.Fill(command.RegionOf(dst), layout.Bytes(pattern))
}

// Recover accepts the spoiled bytes of r as they are, so that commands may read them
// again. It is ordered as a write, but does no work on the device.
func Recover[T any](r clmem.Region[T]) Command { return command.Recover(command.RegionOf(r)) }

// ReadAll runs a [Read] of r into a new slice, and blocks like [Run].
func ReadAll[T any](ctx context.Context, r clmem.Region[T]) ([]T, error) {
	data := make([]T, command.Len(command.RegionOf(r)))
	if err := Run(ctx, Read(data, r)); err != nil {
		return nil, err
	}
	return data, nil
}

// Clone allocates a buffer as clmem.Like does, and runs a [Copy] of b into it. It blocks like [Run].
// The caller closes the new buffer.
func Clone[T any](ctx context.Context, b *clmem.Buffer[T], opts ...clmem.BufferOption) (*clmem.Buffer[T], error) {
	clone, err := clmem.Like(b, append([]clmem.BufferOption{clmem.Uninitialized()}, opts...)...)
	if err != nil {
		return nil, err
	}
	if err := Run(ctx, Copy(clone, b)); err != nil {
		_ = clone.Close() // it cannot fail
		return nil, err
	}
	return clone, nil
}
