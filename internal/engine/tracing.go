package engine

import (
	"cmp"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/clflow/clflow/internal/clock"
	"github.com/clflow/clflow/internal/trace"
)

// tracedAccess names a command's last span. Unlike a position it still counts when
// the command has ended, so that a trace shows the same arrows however fast the device was.
type tracedAccess struct {
	id    int64
	chain *spanChain
	end   *spanEnd
}

// spanEnd is when the latest span of a command ended.
type spanEnd struct{ atomic.Int64 }

// spanChain is a line of commands in one trace, each of which waits for the one
// before. A later command that conflicts with several of them needs to list only the last.
type spanChain struct{ trace, last int64 }

// traceWindow is how many spans back an arrow may reach, which bounds the memory of an endless trace.
const traceWindow = 1 << 16

// Finished implements hazard.User.
func (a tracedAccess) Finished() bool { return a.id < order.spans-traceWindow }

// Implies implements hazard.User.
func (a tracedAccess) Implies(earlier tracedAccess) bool { return a.chain == earlier.chain }

func newSpanIDs(n int64) (first int64) {
	first = order.spans + 1
	order.spans += n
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

// The lanes of the spans that are on the host.
const (
	functionLane = "host functions"
	taskLane     = "host tasks"
)

type opTrace struct {
	id       int64
	waitsFor []int64
	issued   time.Duration
	end      *spanEnd
	after    []*spanEnd // the ends of the spans that it waits for
}

func (o *op) beginTrace() {
	var phases int64 = 1
	if o.Kind == Mapped {
		phases += unmapPhase
	}
	t := &opTrace{id: newSpanIDs(phases), end: new(spanEnd)}
	t.end.Store(math.MinInt64)
	var chain *spanChain
	for i := range o.accesses {
		a := &o.accesses[i]
		for _, earlier := range a.Space.traced.Conflicts(nil, a.Span, a.Writes()) {
			t.waitsFor = append(t.waitsFor, earlier.id)
			t.after = append(t.after, earlier.end)
			if c := earlier.chain; c.last == earlier.id && c.trace == o.exec.recorders.trace && (chain == nil || c.last > chain.last) {
				chain = c
			}
		}
	}
	if chain == nil {
		chain = &spanChain{trace: o.exec.recorders.trace}
	}
	chain.last = t.id + phases - 1
	for i := range o.accesses {
		a := &o.accesses[i]
		a.Space.traced.Record(a.Span, a.Writes(), tracedAccess{chain.last, chain, t.end})
	}
	slices.Sort(t.waitsFor)
	o.trace = t
	t.waitsFor = slices.Compact(t.waitsFor)
}

// span, traceOnHost and traceOnDevice run without the lock, on the goroutine that will end the op's phase.
func (o *op) span(phase int64) trace.Span {
	span := trace.Span{
		ID: o.trace.id + phase, Name: o.name(), Job: int64(o.exec.job.started), Bytes: int64(o.Bytes), WaitsFor: o.trace.waitsFor,
	}
	if phase != firstPhase {
		span.WaitsFor = []int64{o.trace.id}
	}
	if phase == unmapPhase {
		span.Name = fullName("unmap "+o.accesses[0].describe(), o.Path, o.outer)
		if o.Mapper.Func != nil {
			span.WaitsFor = append(span.WaitsFor, o.trace.id+funcPhase)
		}
	}
	return span
}

func (o *op) traceOnHost(phase int64, lane string, began time.Duration, err error) {
	if o.trace != nil {
		span := o.span(phase)
		span.Lane, span.Start, span.End = lane, began, clock.Now()
		o.record(span, err)
	}
}

// record moves the span's start after the ends of those that it waited for. They may have been seen late, or on another clock.
func (o *op) record(span trace.Span, err error) time.Duration {
	for _, end := range append(o.trace.after, o.trace.end) {
		span.Start = max(span.Start, time.Duration(end.Load()))
	}
	span.End = max(span.End, span.Start)
	o.trace.end.Store(int64(span.End))
	o.exec.recorders.record(span, err)
	return span.End
}

func (o *op) traceOnDevice(seen time.Duration, err error) {
	d, q := o.Device, o.queue
	span := o.span(firstPhase)
	if o.unmaps {
		span = o.span(unmapPhase)
	}
	span.Device, span.Lane = d.Label, q.name
	span.Start, span.End, span.Estimated = max(o.trace.issued, q.lastEnd), seen, true
	if err == nil {
		if start, end, ok := d.Backend.Times(o.event, o.trace.issued); ok {
			span.Start, span.End, span.Estimated = start, end, false
		}
	}
	q.lastEnd = o.record(span, cmp.Or(o.err, err))
}
