package cltest

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"

	"github.com/clflow/clflow/internal/cl"
)

// ledger knows each live handle and mapping of the process, and where it was made.
type ledger struct {
	mu      sync.Mutex
	live    map[entry][]origin // several, because a handle may be retained, and two read mappings may share an address
	misuses []error
}

type entry struct {
	driver cl.Driver
	kind   cl.Kind
	handle cl.Handle
	mapped uintptr // if not zero, the entry is a mapping of the handle
}

func (e entry) String() string {
	if e.mapped != 0 {
		return "mapping"
	}
	return e.kind.String()
}

type origin [16]uintptr

func here() (o origin) {
	runtime.Callers(3, o[:])
	return o
}

func (o origin) String() string {
	var text strings.Builder
	for frames, more := runtime.CallersFrames(o[:]), true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if frame.PC != 0 {
			fmt.Fprintf(&text, "\n\t%s\n\t\t%s:%d", frame.Function, frame.File, frame.Line)
		}
	}
	return text.String()
}

var handles = ledger{live: map[entry][]origin{}}

// Handles returns the number of live handles and mappings in the process.
func Handles() int {
	handles.mu.Lock()
	defer handles.mu.Unlock()
	return len(handles.live)
}

func (l *ledger) add(e entry) {
	at := here()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.live[e] = append(l.live[e], at)
}

func (l *ledger) remove(e entry, mustBeLive bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch origins := l.live[e]; len(origins) {
	case 0:
		if mustBeLive {
			l.misuses = append(l.misuses, fmt.Errorf("released a %v that is not live, at%v", e, here()))
		}
	case 1:
		delete(l.live, e)
	default:
		l.live[e] = origins[1:]
	}
}

func (l *ledger) leaks() error {
	const shown = 10
	l.mu.Lock()
	defer l.mu.Unlock()
	found := append([]error{}, l.misuses...)
	for e, origins := range l.live {
		if len(found) >= shown {
			found = append(found, fmt.Errorf("and more: %d handles are live", len(l.live)))
			break
		}
		found = append(found, fmt.Errorf("leaked a %v, made at%v", e, origins[0]))
	}
	return errors.Join(found...)
}

// Track returns a driver that enters d's handles and mappings in the ledger. d must be comparable.
// A release counts as done once it has been asked of d, even if d fails it.
func Track(d cl.Driver) cl.Driver { return tracked{d} }

type tracked struct{ cl.Driver }

func made[H ~uintptr](t tracked, kind cl.Kind, handle H) {
	if handle != 0 {
		handles.add(entry{driver: t.Driver, kind: kind, handle: cl.Handle(handle)})
	}
}

func (t tracked) CreateContext(d cl.Device) (cl.Context, error) {
	h, err := t.Driver.CreateContext(d)
	made(t, cl.KindContext, h)
	return h, err
}

func (t tracked) CreateQueue(c cl.Context, d cl.Device, profile bool) (cl.Queue, error) {
	h, err := t.Driver.CreateQueue(c, d, profile)
	made(t, cl.KindQueue, h)
	return h, err
}

func (t tracked) CreateBuffer(c cl.Context, spec cl.BufferSpec) (cl.Mem, error) {
	h, err := t.Driver.CreateBuffer(c, spec)
	made(t, cl.KindMem, h)
	return h, err
}

func (t tracked) CreateSubBuffer(parent cl.Mem, offset, size int) (cl.Mem, error) {
	h, err := t.Driver.CreateSubBuffer(parent, offset, size)
	made(t, cl.KindMem, h)
	return h, err
}

func (t tracked) CreateImage(c cl.Context, spec cl.ImageSpec) (cl.Mem, error) {
	h, err := t.Driver.CreateImage(c, spec)
	made(t, cl.KindMem, h)
	return h, err
}

func (t tracked) Retain(m cl.Mem) error {
	err := t.Driver.Retain(m)
	if err == nil {
		made(t, cl.KindMem, m)
	}
	return err
}

func (t tracked) Build(c cl.Context, d cl.Device, source, options string) (cl.Program, string, error) {
	h, log, err := t.Driver.Build(c, d, source, options)
	made(t, cl.KindProgram, h)
	return h, log, err
}

func (t tracked) CreateKernels(p cl.Program, d cl.Device) ([]cl.KernelInfo, error) {
	kernels, err := t.Driver.CreateKernels(p, d)
	for _, k := range kernels {
		made(t, cl.KindKernel, k.Handle)
	}
	return kernels, err
}

func (t tracked) Enqueue(q cl.Queue, c *cl.Command) (cl.Enqueued, error) {
	result, err := t.Driver.Enqueue(q, c)
	made(t, cl.KindEvent, result.Event)
	if c.Op == cl.OpMap && err == nil {
		handles.add(entry{t.Driver, cl.KindMem, cl.Handle(c.Dst), uintptr(result.Mapped)})
	}
	// A device that has gone cannot unmap, and nothing is left of its mappings.
	if c.Op == cl.OpUnmap && (err == nil || cl.Code(err) == cl.DeviceNotAvailable) {
		handles.remove(entry{t.Driver, cl.KindMem, cl.Handle(c.Dst), uintptr(c.Host)}, err == nil)
	}
	return result, err
}

func (t tracked) Release(k cl.Kind, h cl.Handle) error {
	// First, since the driver may hand the same value to another goroutine at once.
	handles.remove(entry{driver: t.Driver, kind: k, handle: h}, true)
	return t.Driver.Release(k, h)
}
