package engine

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"

	"github.com/clflow/clflow/internal/clock"
	"github.com/clflow/clflow/internal/errs"
	"github.com/clflow/clflow/internal/trace"
)

// Recorder takes finished spans, whose times count from the start of the process. It is never called under the lock.
type Recorder func(trace.Span)

type recorderKey struct{}

var traces atomic.Int64

// WithRecorder returns a context whose jobs and spans go to r.
func WithRecorder(ctx context.Context, r Recorder) context.Context {
	return context.WithValue(ctx, recorderKey{}, recorders{own: r, trace: traces.Add(1)})
}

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
type recorders struct {
	own, file Recorder
	trace     int64 // tells own from every other
}

func recordersOf(ctx context.Context) recorders {
	r, _ := ctx.Value(recorderKey{}).(recorders)
	r.file, _ = traceFile() // Open has reported any failure
	return r
}

func (r recorders) active() bool { return r.own != nil || r.file != nil }

func (r recorders) record(span trace.Span, err error) {
	if err != nil {
		span.Err = errs.Text(err)
	}
	for _, recorder := range [...]Recorder{r.own, r.file} {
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
	began := clock.Now()
	return sync.OnceFunc(func() { r.record(trace.Span{ID: id, Name: name, Lane: lane, Start: began, End: clock.Now()}, nil) })
}
