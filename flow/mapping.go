package flow

import (
	"context"
	"fmt"
	"reflect"
	"runtime"
	"unsafe"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/internal/errs"
)

// MapMode is what the host does with mapped elements.
type MapMode int

// The map modes. Any number of ForRead mappings of a buffer may be open at once.
const (
	ForRead      MapMode = iota // the slice must not be written
	ForUpdate                   // the slice has the contents, and changes to it are kept
	ForOverwrite                // the old contents are not fetched, so every element must be written
)

// MapFunc maps r, calls fn with its elements on a goroutine of its own, and unmaps when fn returns.
// Commands that conflict with the mapping wait for that, and all others go past.
//
// fn must not keep the slice. If it fails or panics, the job gets the error (a panic's has the stack)
// and a mapping that is not ForRead is spoiled. A [Start] with fn's context returns [ErrNested] until fn has returned.
func MapFunc[T any](r clmem.Region[T], mode MapMode, fn func(ctx context.Context, data []T) error) Command {
	if fn == nil {
		return invalid("map", "the function is nil")
	}
	n := command.Len(command.RegionOf(r))
	return mapCommand(r, mode, engine.Mapper{Func: func(ctx context.Context, data unsafe.Pointer) error {
		return fn(ctx, sliceOf[T](data, n))
	}})
}

// MapTo maps r and sends the [Mapping] on ch. It sends one for each start, failed or not, in
// the order of the starts on that channel, unless the job's context ends first. It never closes ch.
// The receiver must call Unmap, and the job is not done until then.
//
// So that a producer cannot run away from its consumer, Start waits while clmem.MaxJobs jobs wait for ch's receiver to
// claim their mappings. It does not while the receiver holds a mapping that other jobs wait for, since the receiver may
// be the caller.
func MapTo[T any](r clmem.Region[T], mode MapMode, ch chan<- *Mapping[T]) Command {
	if ch == nil {
		return invalid("map", "the channel is nil")
	}
	n := command.Len(command.RegionOf(r))
	send := func(m *engine.Mapping, stop <-chan struct{}) bool {
		mapping := &Mapping[T]{mapping: m, len: n}
		select {
		case ch <- mapping:
		default:
			select {
			case ch <- mapping:
			case <-stop:
				return false
			}
		}
		engine.UnmapIfLost(mapping, m)
		return true
	}
	return mapCommand(r, mode, engine.Mapper{Send: send, Channel: reflect.ValueOf(ch).UnsafePointer()})
}

// Map starts a map of r at once, blocking only as [Start] does. The channel always yields exactly
// one [Mapping], and is never closed. Claim reports any failure, Start's included.
func Map[T any](ctx context.Context, r clmem.Region[T], mode MapMode) <-chan *Mapping[T] {
	ch := make(chan *Mapping[T], 1)
	n, pending := command.Len(command.RegionOf(r)), ch
	send := func(m *engine.Mapping, _ <-chan struct{}) bool {
		mapping := &Mapping[T]{mapping: m, len: n}
		engine.UnmapIfLost(mapping, m)
		pending <- mapping
		pending = nil // so that a channel that nobody receives from can be collected, and its mapping unmapped
		return true
	}
	if _, err := Start(ctx, mapCommand(r, mode, engine.Mapper{Send: send})); err != nil {
		ch <- &Mapping[T]{err: err}
	}
	return ch
}

func mapCommand(r command.Regional, mode MapMode, mapper engine.Mapper) Command {
	if mode < ForRead || mode > ForOverwrite {
		return invalid("map", fmt.Sprintf("mode %d is not ForRead, ForUpdate or ForOverwrite", mode))
	}
	access := [...]engine.Mode{ForRead: engine.Reads, ForUpdate: engine.Reads | engine.Writes, ForOverwrite: engine.Writes}[mode]
	return command.Map(command.RegionOf(r), access, mapper)
}

func sliceOf[T any](data unsafe.Pointer, n int) []T {
	if n == 0 {
		return []T{}
	}
	return unsafe.Slice((*T)(data), n)
}

// Mapping is a region that the host can address. Commands that conflict with it wait for its
// unmap, and all others go past. On a device with unified memory nothing is copied.
//
// Until it is claimed, the library may take it back: it is unmapped when its job's context ends, when
// its device is closed, or when it is garbage collected. Once claimed, it is its holder's until Unmap.
// If it is then garbage collected, that is logged through log/slog and it stays mapped, since its
// slice may still be in use.
type Mapping[T any] struct {
	mapping *engine.Mapping
	len     int
	err     error // why there is no mapping
}

// Claim returns the elements, or the reason that the map failed. It does not block, and may be
// repeated. The slice is valid until Unmap, after which Claim returns [ErrUnmapped].
//
// The slice may be the host side of another buffer's transfer, and the unmap then waits for that
// transfer. [Start] refuses one that would itself wait for the unmap.
//
// It also refuses a Read into a ForRead mapping. If a Read into another fails, the mapped buffer is spoiled there.
func (m *Mapping[T]) Claim() ([]T, error) {
	defer runtime.KeepAlive(m)
	if m == nil || m.mapping == nil {
		return nil, m.failure()
	}
	data, err := m.mapping.Claim()
	if err != nil {
		return nil, fmt.Errorf("flow: %w", err)
	}
	return sliceOf[T](data, m.len), nil
}

func (m *Mapping[T]) failure() error {
	if m == nil || m.err == nil {
		return fmt.Errorf("flow: %w", errs.Invalidf("the mapping is nil"))
	}
	return m.err
}

// Unmap gives the mapping up, and lets the commands behind it go on. It does not wait for the device.
// It may be repeated, and is safe on a failed mapping. Unmapping a ForOverwrite mapping that was
// never claimed spoils its bytes.
func (m *Mapping[T]) Unmap() {
	defer runtime.KeepAlive(m)
	if m != nil && m.mapping != nil {
		m.mapping.Unmap()
	}
}
