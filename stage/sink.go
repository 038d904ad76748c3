package stage

import (
	"bytes"
	"context"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/clflow/clflow/stage/internal/call"
)

type sink struct {
	streams []*stream // its own, and any that Data gives it
	// deliver hands over c's elements, and calls done when the receiver has finished with it. If that is after
	// deliver has returned, it closes released then.
	deliver func(c *Chunk, done func()) (released <-chan struct{}, err error)
	close   func()
	output  *output // or nil
}

func addSink(st *stream, others ...Port) *sink {
	p := st.pipeline
	p.declare()
	s := &sink{streams: append([]*stream{st}, p.resolve("a sink of "+st.name, others)...), close: func() {}}
	for _, read := range s.streams {
		if !read.sunk {
			read.sunkAt = len(p.steps)
		}
		read.hostReads, read.sunk = true, true
	}
	p.sinks = append(p.sinks, s)
	return s
}

func closeSinks(sinks []*sink) {
	for _, s := range sinks {
		s.close()
	}
}

func addFuncSink(st *stream, grace time.Duration, fn func(context.Context, *Chunk) error, others ...Port) {
	s := addSink(st, others...)
	s.deliver = func(c *Chunk, done func()) (<-chan struct{}, error) {
		defer done()
		return nil, c.lend(func() error { return fn(c.ctx, c) }, s.streams...).Result(c.slot.ctx, grace)
	}
}

// ToFunc adds a sink that calls fn with every chunk of s, empty ones too, one at a time and in order.
// Different sinks run at the same time. data is the memory that the device wrote: fn must neither
// change it nor keep it, though it may keep a string. [Stream.Data] gives fn the same chunk of the others.
//
// ctx ends if the run is cancelled or the chunk is given up, but not on Stop. If the run is ending, a call
// that is still running half a second after that is left behind, and its result is ignored.
func ToFunc[T any](s *Stream[T], fn func(ctx context.Context, c *Chunk, data []T) error, others ...Port) {
	addFuncSink(&s.stream, call.FuncGrace, func(ctx context.Context, c *Chunk) error {
		return fn(ctx, c, s.elements(c))
	}, others...)
	if fn == nil {
		s.pipeline.Refuse("ToFunc of %s: the function is nil", s.name)
	}
}

// ToWriter adds a sink that writes the elements of s to w, in the host's byte order, with one Write
// for each chunk that is not empty. As for [FromReader], a struct must spell out its padding.
//
// The pipeline owns w until Run returns, and does not close it. If the run is cancelled or fails at
// the chunk, Run does not wait for a Write that is blocked: the Write keeps valid memory.
func ToWriter[T any](s *Stream[T], w io.Writer) {
	prompt := writesPromptly(w)
	grace := call.IOGrace
	if prompt {
		grace = call.FuncGrace
	}
	addFuncSink(&s.stream, grace, func(_ context.Context, c *Chunk) error {
		data := c.hostData(&s.stream)
		if len(data) == 0 {
			return nil
		}
		n, err := w.Write(data)
		if err == nil && n < len(data) {
			return io.ErrShortWrite
		}
		return err
	})
	s.outlivesRun = s.outlivesRun || !prompt
	refusePadding[T](s.pipeline, "ToWriter")
	if w == nil {
		s.pipeline.Refuse("ToWriter of %s: the Writer is nil", s.name)
	}
}

// writesPromptly reports whether w is known never to wait for a reader.
func writesPromptly(w io.Writer) bool {
	switch w := w.(type) {
	case *bytes.Buffer, *strings.Builder:
		return true
	case *os.File:
		info, err := w.Stat()
		return err == nil && info.Mode().IsRegular()
	}
	return w == io.Discard
}

// A Batch is one chunk of a stream, lent by [ToChan].
type Batch[T any] struct {
	Chunk *Chunk
	// Data is the memory that the device wrote, and must not be changed. It is valid until Release,
	// even after Run has returned and the device is closed.
	Data []T

	release func()
}

// Release gives the batch's memory back for another chunk. It does not block, and may be called from
// any goroutine, in any order among batches, and more than once.
func (b *Batch[T]) Release() { b.release() }

// ToChan adds a sink that sends every chunk of s, empty ones too, in order. Run closes the channel
// after the last one, also when it fails.
//
// The receiver must release each [Batch]. Until then its chunk counts against [Depth], so receive
// while Run runs in another goroutine. Run does not wait for the last batches to be received or
// released, unless there is a [Pipeline.AfterSinks] function or a [Checkpoint].
func ToChan[T any](s *Stream[T]) <-chan *Batch[T] {
	sink := addSink(&s.stream)
	s.outlivesRun = s.layout == nil // records are copies
	// There is room for every chunk that a device can have in flight, so no send blocks.
	batches := make(chan *Batch[T], len(s.pipeline.devices)*maxDepth)
	sink.close = func() { close(batches) }
	sink.deliver = func(c *Chunk, done func()) (<-chan struct{}, error) {
		released := make(chan struct{})
		batches <- &Batch[T]{Chunk: c, Data: s.elements(c), release: sync.OnceFunc(func() {
			done()
			close(released)
		})}
		return released, nil
	}
	return batches
}
