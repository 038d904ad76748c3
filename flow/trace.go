package flow

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/internal/errs"
	"github.com/clflow/clflow/internal/hazard"
	"github.com/clflow/clflow/internal/trace"
)

// Trace collects a [Span] for each command that ran. The zero Trace is ready, and must not be copied.
// It grows without bound. To trace a long run, or any program without changing it, set the
// environment variable CLFLOW_TRACE to the name of a file, which gets JSON as from WriteJSON.
//
// Devices then keep timestamps, as with clmem.Profile, and memory stays bounded. The file is replaced, and is valid
// JSON after every span; a pipe gets the format's array form, without its closing bracket. Arrows join spans that ended
// within 16,384 spans of each other. If the file cannot be created, clmem.Open fails. If a write fails later, log/slog
// gets one warning, and the program goes on.
//
// Any name is safe in any output. The pictures spell out control characters and invalid UTF-8 as Go does. JSON keeps
// names exactly, except that invalid UTF-8 becomes U+FFFD.
type Trace struct {
	mu    sync.Mutex
	spans []trace.Span
}

// Span is a command's time on a device, or some work on the host.
type Span struct {
	ID         int64
	Name       string
	Device     string        // tells each opened device from the others; empty on the host
	Lane       string        // the queue, or the stage on the host
	Job        int64         // the same for the commands of one Start; 0 from BeginSpan
	Start, End time.Duration // since the start of the trace's first span
	Bytes      int64         // moved, filled or mapped
	WaitsFor   []int64       // IDs of the spans that it was derived to wait for
	Estimated  bool          // the times are as seen from the host, because the device gave none
	Err        string        // why it failed, if it did
}

// Lane sums up the spans of one queue, or of one stage on the host.
type Lane struct {
	Device, Name string        // as a Span's Device and Lane
	Busy         time.Duration // the time in which at least one of its spans ran
	Hidden       time.Duration // the part of Busy in which another lane was busy too
	Estimated    bool          // Busy or Hidden rests on Estimated spans, which count a wait inside the driver as work
}

// WithTrace returns a context whose jobs are recorded in t. A job's spans are all there when it is done.
// Times come from the device if it was opened with clmem.Profile, and are otherwise Estimated.
// Tracing gives each command an event, which slows small ones down. It panics if ctx is nil.
func WithTrace(ctx context.Context, t *Trace) context.Context {
	if ctx == nil {
		panic("flow: WithTrace: the context is nil")
	}
	if t == nil {
		return ctx
	}
	return engine.WithRecorder(ctx, func(span trace.Span) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.spans = append(t.spans, span)
	})
}

// BeginSpan records work on the host, from now until end is called, in ctx's trace and in
// CLFLOW_TRACE. Spans with the same lane share a row. Without a trace it costs almost nothing. A nil ctx has no trace.
func BeginSpan(ctx context.Context, lane, name string) (end func()) {
	if ctx == nil {
		return engine.BeginSpan(context.Background(), lane, name) //nolint:contextcheck // there is none to pass on
	}
	return engine.BeginSpan(ctx, lane, name)
}

// Spans returns the spans so far, in the order in which their commands were started.
// WaitsFor holds only spans of this trace, and none that another implies.
func (t *Trace) Spans() []Span {
	snapshot := t.snapshot()
	spans := make([]Span, len(snapshot))
	for i, span := range snapshot {
		spans[i] = Span(span)
	}
	return spans
}

// Lanes tells how much of each lane's time so far was hidden behind the others, in the order of their first spans.
//
// The time in which a pipeline only waits for other lanes is left out: its lanes "pipeline" and "device", and a
// step's Work.Wait. So is the time for which a [Mapping] is held. A source, a sink and a span from [BeginSpan] are
// busy from start to end, even while they block, so end a span of your own before you wait for a job.
func (t *Trace) Lanes() []Lane {
	var lanes []Lane
	for _, lane := range trace.Lanes(t.recorded()) {
		lanes = append(lanes, Lane(lane))
	}
	return lanes
}

// WriteJSON writes the Chrome trace format, which Perfetto opens, with arrows for the derived dependencies.
func (t *Trace) WriteJSON(w io.Writer) error { return t.write(w, "JSON", trace.WriteJSON) }

// WriteSVG draws a timeline with a lane for each queue and each stage on the host, and beside each its figures from Lanes.
func (t *Trace) WriteSVG(w io.Writer) error { return t.write(w, "SVG", trace.WriteSVG) }

func (t *Trace) write(w io.Writer, format string, write func(io.Writer, []trace.Span) error) error {
	if t == nil {
		return fmt.Errorf("flow: write trace as %s: %w", format, errs.Invalidf("the trace is nil"))
	}
	if w == nil {
		return fmt.Errorf("flow: write trace as %s: %w", format, errs.Invalidf("the writer is nil"))
	}
	if err := write(w, t.snapshot()); err != nil {
		return fmt.Errorf("flow: write trace as %s: %w", format, err)
	}
	return nil
}

func (t *Trace) recorded() []trace.Span {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.spans)
}

func (t *Trace) snapshot() []trace.Span {
	spans := t.recorded()
	if len(spans) == 0 {
		return nil
	}
	slices.SortFunc(spans, func(a, b trace.Span) int { return cmp.Compare(a.ID, b.ID) })
	began := slices.MinFunc(spans, func(a, b trace.Span) int { return cmp.Compare(a.Start, b.Start) }).Start
	predecessors := make([][]int, len(spans))
	for i, span := range spans {
		for _, id := range span.WaitsFor {
			if at, ok := slices.BinarySearchFunc(spans, id, func(s trace.Span, id int64) int { return cmp.Compare(s.ID, id) }); ok {
				predecessors[i] = append(predecessors[i], at)
			}
		}
	}
	for i, waitsFor := range hazard.Reduce(predecessors) {
		span := &spans[i]
		span.Start, span.End, span.WaitsFor = span.Start-began, span.End-began, nil
		for _, at := range waitsFor {
			span.WaitsFor = append(span.WaitsFor, spans[at].ID)
		}
	}
	return spans
}
