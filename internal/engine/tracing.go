package engine

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/clflow/clflow/internal/trace"
)

// Recorder takes finished spans, whose times count from the start of the process. It is never called under the lock.
type Recorder func(trace.Span)

type recorderKey struct{}

// WithRecorder returns a context whose jobs and spans go to r.
func WithRecorder(ctx context.Context, r Recorder) context.Context {
	return context.WithValue(ctx, recorderKey{}, r)
}

var processStart = time.Now()

// Now is the clock of spans.
func Now() time.Duration { return time.Since(processStart) }

// traceFile is the recorder that CLFLOW_TRACE asks for, or nil.
var traceFile = sync.OnceValues(func() (Recorder, error) {
	path := os.Getenv("CLFLOW_TRACE")
	if path == "" {
		return nil, nil
	}
	file, err := trace.Create(path)
	if err != nil {
		return nil, fmt.Errorf("CLFLOW_TRACE: %w", err)
	}
	var warn sync.Once
	return func(span trace.Span) {
		if err := file.Add(span); err != nil {
			warn.Do(func() { slog.Warn("clflow: the trace is incomplete", "file", path, "error", err) })
		}
	}, nil
})

// recorders is the context's recorder and the environment's. Either may be nil.
type recorders [2]Recorder

func recordersOf(ctx context.Context) recorders {
	own, _ := ctx.Value(recorderKey{}).(Recorder)
	file, _ := traceFile() // Open has reported any failure
	return recorders{own, file}
}

func (r recorders) active() bool { return r[0] != nil || r[1] != nil }

func (r recorders) record(span trace.Span, err error) {
	if err != nil {
		span.Err = err.Error()
	}
	for _, recorder := range r {
		if recorder != nil {
			recorder(span)
		}
	}
}

// BeginSpan records host work that lasts until end is called.
func BeginSpan(ctx context.Context, lane, name string) (end func()) {
	r := recordersOf(ctx)
	if !r.active() {
		return func() {}
	}
	lock()
	id := newSpanIDs(1)
	unlock()
	began := Now()
	return sync.OnceFunc(func() { r.record(trace.Span{ID: id, Name: name, Lane: lane, Start: began, End: Now()}, nil) })
}

// spanID is a traced access. Unlike a position it still counts when its command has
// ended, so that a trace shows the same arrows however fast the device was.
type spanID int64

// traceWindow is how many spans back an arrow may reach, which bounds the memory of an endless trace.
const traceWindow = 1 << 16

// Finished implements hazard.User.
func (id spanID) Finished() bool { return int64(id) < order.spans-traceWindow }

// Implies implements hazard.User.
func (spanID) Implies(spanID) bool { return false }

func newSpanIDs(n int64) (first int64) {
	first, order.spans = order.spans+1, order.spans+n
	if order.spans/traceWindow != (first-1)/traceWindow {
		order.host.traced.Prune(allMemory)
	}
	return first
}

// A mapping has up to three spans, with consecutive IDs.
const (
	firstPhase = iota
	funcPhase
	unmapPhase
)

type opTrace struct {
	id       int64
	waitsFor []int64
	issued   time.Duration
}

func (o *op) beginTrace() {
	var phases int64 = 1
	if o.mapper != nil {
		phases += unmapPhase
	}
	t := &opTrace{id: newSpanIDs(phases)}
	for i := range o.accesses {
		a := &o.accesses[i]
		for _, id := range a.space.traced.Conflicts(nil, a.span, a.writes()) {
			t.waitsFor = append(t.waitsFor, int64(id))
		}
	}
	for i := range o.accesses {
		a := &o.accesses[i]
		a.space.traced.Record(a.span, a.writes(), spanID(t.id+phases-1))
	}
	slices.Sort(t.waitsFor)
	o.trace, t.waitsFor = t, slices.Compact(t.waitsFor)
}

// span, traceOnHost and traceOnDevice run without the lock, on the goroutine that will end the op's phase.
func (o *op) span(phase int64) trace.Span {
	span := trace.Span{
		ID: o.trace.id + phase, Name: o.name(), Job: int64(o.run.job.started), Bytes: int64(o.bytes), WaitsFor: o.trace.waitsFor,
	}
	if phase != firstPhase {
		span.WaitsFor = []int64{o.trace.id}
	}
	if phase == unmapPhase {
		span.Name = o.Group + "unmap " + Describe(o.dst)
		if o.mapper.Func != nil {
			span.WaitsFor = append(span.WaitsFor, o.trace.id+funcPhase)
		}
	}
	return span
}

func (o *op) traceOnHost(phase int64, lane string, began time.Duration, err error) {
	if o.trace != nil {
		span := o.span(phase)
		span.Lane, span.Start, span.End = lane, began, Now()
		o.run.recorders.record(span, err)
	}
}

func (o *op) traceOnDevice(err error) {
	d, q := o.device, o.queue
	span := o.span(firstPhase)
	if o.unmaps {
		span = o.span(unmapPhase)
	}
	span.Device, span.Lane = d.label, q.name
	span.Start, span.End, span.Estimated = max(o.trace.issued, q.lastEnd), Now(), true
	if d.config.Profile && o.event != 0 && err == nil {
		// Rusticl answers with times near zero, and no error.
		times, err := d.driver.Times(o.event)
		if err == nil && times.Start > uint64(time.Millisecond) && times.End >= times.Start {
			// One offset for the device's whole life keeps its spans in their true order.
			d.clockOffset.CompareAndSwap(0, int64(o.trace.issued)-int64(cmp.Or(times.Queued, times.Start)))
			offset := time.Duration(d.clockOffset.Load())
			span.Start, span.End, span.Estimated = time.Duration(times.Start)+offset, time.Duration(times.End)+offset, false
		}
	}
	q.lastEnd = span.End
	o.run.recorders.record(span, cmp.Or(o.err, err))
}
