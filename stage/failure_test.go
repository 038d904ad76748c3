package stage_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
)

var errBoom = errors.New("boom")

func wantError(t *testing.T, err, cause error, mentions ...string) {
	t.Helper()
	if err == nil || cause != nil && !errors.Is(err, cause) {
		t.Fatalf("got %v, want an error that wraps %v", err, cause)
	}
	for _, text := range mentions {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("%q does not mention %q", err, text)
		}
	}
}

func TestAFailureNamesItsStageAndSparesEarlierChunks(t *testing.T) {
	const chunkLen, bad = 4, 5
	for _, test := range []struct {
		where, name string
		fail        func() error
		mention     string
	}{
		{"source", "source, chunk 5", func() error { return errBoom }, ""},
		{"source", "source, chunk 5", func() error { panic(errBoom) }, "failure_test.go"},
		{"step", `step "risky", chunk 5`, func() error { panic(errBoom) }, "failure_test.go"},
		{"command", "chunk 5", func() error { return errBoom }, "risky"},
		{"sink", "sink 2, chunk 5", func() error { return errBoom }, ""},
		{"sink", "sink 2, chunk 5", func() error { panic(errBoom) }, "failure_test.go"},
	} {
		t.Run(test.where, func(t *testing.T) {
			onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
				try := func(where string, c *stage.Chunk) error {
					if where == test.where && c.Seq() >= bad {
						return test.fail()
					}
					return nil
				}
				p := stage.New(dev)
				out := copied(stage.FromFunc(p, chunkLen, func(_ context.Context, c *stage.Chunk, dst []uint32) (int, error) {
					return count(c, dst), try("source", c)
				}))
				// No sink depends on this command, and its failure must count all the same.
				aside := stage.NewStream[uint32](p, 1)
				p.Step("risky", func(c *stage.Chunk) flow.Command {
					_ = try("step", c)
					return flow.MapFunc(aside.At(c), flow.ForRead, func(context.Context, []uint32) error { return try("command", c) })
				})
				got := record(out)
				stage.ToFunc(out, func(_ context.Context, c *stage.Chunk, _ []uint32) error { return try("sink", c) })
				stats, err := run(t, p)

				wantError(t, err, errBoom, test.name, test.mention)
				equal(t, "Chunks", stats.Chunks, bad)
				if test.where == "sink" { // the other sink may have been ahead
					got.chunks = got.chunks[:min(bad, len(got.chunks))]
				}
				equalSlices(t, "output", got.all(), ramp(bad*chunkLen))
				equal(t, "live bytes", dev.Usage().Live, 0)
			})
		})
	}
}

func TestTheEarliestChunksErrorIsReported(t *testing.T) {
	p := stage.New(cltest.Open(t), stage.Depth(4))
	sourceFailed := make(chan struct{})
	in := stage.FromFunc(p, 1, func(ctx context.Context, c *stage.Chunk, _ []byte) (int, error) {
		if c.Seq() < 3 {
			return 1, nil
		}
		context.AfterFunc(ctx, func() { close(sourceFailed) })
		return 0, errors.New("later")
	})
	stage.ToFunc(in, func(ctx context.Context, c *stage.Chunk, _ []byte) error {
		if <-sourceFailed; c.Seq() == 1 {
			return errBoom
		}
		return ctx.Err() // a later chunk's failure does not end this one's context
	})
	_, err := run(t, p)
	wantError(t, err, errBoom, "sink, chunk 1")
}

func TestAFailureWakesASinkThatWaitsOnTheSameChunk(t *testing.T) {
	p := stage.New(cltest.Open(t))
	in := counter(p, 1, endless)
	waiting, cause := make(chan struct{}), make(chan error, 1)
	stage.ToFunc(in, func(ctx context.Context, _ *stage.Chunk, _ []uint32) error {
		close(waiting)
		<-ctx.Done()
		cause <- context.Cause(ctx)
		return ctx.Err()
	})
	stage.ToFunc(in, func(context.Context, *stage.Chunk, []uint32) error {
		<-waiting
		return errBoom
	})
	_, err := run(t, p)
	wantError(t, err, errBoom, "sink 2, chunk 0")
	wantError(t, receive(t, cause), errBoom)
}

func TestMisbehaviourEndsTheRunWithAClearError(t *testing.T) {
	text := func(p *stage.Pipeline, r io.Reader) { stage.FromReader[byte](p, r, 4) }
	step := func(p *stage.Pipeline, fn func(c *stage.Chunk, in *stage.Stream[uint32]) flow.Command) {
		in := counter(p, 4, endless)
		p.Step("odd one", func(c *stage.Chunk) flow.Command { return fn(c, in) })
	}
	tests := []struct {
		mention string
		cause   error
		declare func(p *stage.Pipeline)
	}{
		{"source 2, chunk 2: unexpected EOF: source has more", io.ErrUnexpectedEOF, func(p *stage.Pipeline) {
			counter(p, 4, 3)
			counter(p, 4, 2)
		}},
		{"source, chunk 0: unexpected EOF: source 2 has more", io.ErrUnexpectedEOF, func(p *stage.Pipeline) {
			counter(p, 4, 0)
			counter(p, 4, 1)
		}},
		{"fill returned 5", clmem.ErrInvalid, func(p *stage.Pipeline) {
			stage.FromFunc(p, 4, func(context.Context, *stage.Chunk, []byte) (int, error) { return 5, nil })
		}},
		{"Read returned -1", clmem.ErrInvalid, func(p *stage.Pipeline) {
			text(p, readerFunc(func([]byte) (int, error) { return -1, nil }))
		}},
		{"source, chunk 0: panic: bad read", nil, func(p *stage.Pipeline) {
			text(p, readerFunc(func([]byte) (int, error) { panic("bad read") }))
		}},
		{"sink, chunk 0", io.ErrShortWrite, func(p *stage.Pipeline) {
			stage.ToWriter(counter(p, 4, 2), writerFunc(func([]byte) (int, error) { return 1, nil }))
		}},
		{"runtime.Goexit", nil, func(p *stage.Pipeline) {
			stage.ToFunc(counter(p, 4, 2), func(context.Context, *stage.Chunk, []uint32) error {
				runtime.Goexit()
				return nil
			})
		}},
		{`step "odd one", chunk 0`, clmem.ErrInvalid, func(p *stage.Pipeline) {
			step(p, func(c *stage.Chunk, in *stage.Stream[uint32]) flow.Command { return flow.Fill(in.Resize(c, 5), 0) })
		}},
		{"odd one", clmem.ErrInvalid, func(p *stage.Pipeline) {
			step(p, func(c *stage.Chunk, in *stage.Stream[uint32]) flow.Command { return flow.Write(in.At(c), ramp(3)) })
		}},
		{"different pipelines", nil, func(p *stage.Pipeline) {
			step(p, func(c *stage.Chunk, _ *stage.Stream[uint32]) flow.Command {
				return flow.Fill(stage.NewStream[byte](stage.New(c.Device()), 1).At(c), 0)
			})
		}},
		{"outside a step", nil, func(p *stage.Pipeline) {
			in := counter(p, 4, 1)
			stage.ToFunc(in, func(_ context.Context, c *stage.Chunk, _ []uint32) error {
				in.Resize(c, 1)
				return nil
			})
		}},
		{"chunk 5: ", clmem.ErrInvalid, func(p *stage.Pipeline) {
			in, counts := counter(p, 4, endless), stage.NewStream[uint32](p, 1)
			p.Step("count", func(c *stage.Chunk) flow.Command { return flow.Fill(counts.At(c), uint32(c.Seq())) })
			in.Trim(counts)
			record(in)
		}},
	}
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		for _, test := range tests {
			t.Run(test.mention, func(t *testing.T) {
				p := stage.New(dev)
				test.declare(p)
				_, err := run(t, p)
				wantError(t, err, test.cause, test.mention)
				equal(t, "live bytes", dev.Usage().Live, 0)
			})
		}
	})
}

func TestWholeElementsBeforeAReadErrorAreDelivered(t *testing.T) {
	dev := cltest.Open(t)
	wrappedEOF := fmt.Errorf("connection reset: %w", io.EOF)
	for _, test := range []struct{ end, want error }{{errBoom, errBoom}, {wrappedEOF, wrappedEOF}, {io.EOF, io.ErrUnexpectedEOF}} {
		p := stage.New(dev)
		input := io.MultiReader(strings.NewReader("aabbccd"), iotest.ErrReader(test.end))
		var out strings.Builder
		stage.ToWriter(copied(stage.FromReader[uint16](p, input, 2)), &out)
		_, err := run(t, p)
		wantError(t, err, test.want, "source, chunk 2")
		equal(t, "output", out.String(), "aabbcc")
	}
}

func TestARecordCutOffByAReadErrorIsNotDelivered(t *testing.T) {
	p := stage.New(cltest.Open(t))
	input := io.MultiReader(strings.NewReader("one\ntwo\nthr"), iotest.ErrReader(errBoom))
	var out strings.Builder
	stage.ToWriter(stage.FromReader[byte](p, input, 64, stage.Delimiter('\n')), &out)
	_, err := run(t, p)
	wantError(t, err, errBoom)
	equal(t, "output", out.String(), "one\ntwo\n")
}

func TestARefusedCommandNeverPassesForSuccess(t *testing.T) {
	const chunkLen, chunks = 4, 2
	var countdown atomic.Int64
	refuseOne := cltest.Wrap(func(d cl.Driver) cl.Driver {
		return cl.Around(d, func(name string, call func() error) error {
			refusable := name == "clCreateBuffer" || strings.HasPrefix(name, "clEnqueue")
			if refusable && countdown.Add(-1) == 0 {
				return errBoom
			}
			return call()
		})
	})
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		failures := 0
		for nth := int64(1); countdown.Load() <= 0; nth++ {
			countdown.Store(nth)
			p := stage.New(dev, stage.Depth(1))
			out, counts := copied(counter(p, chunkLen, chunks)), stage.NewStream[uint32](p, 1)
			p.Step("count", func(c *stage.Chunk) flow.Command { return flow.Fill(counts.At(c), chunkLen) })
			out.Trim(counts)
			got := record(out)
			if _, err := run(t, p); err != nil {
				wantError(t, err, errBoom)
				failures++
			} else {
				equal(t, "chunks without an error", len(got.chunks), chunks)
			}
			equalSlices(t, "output", got.all(), ramp(chunkLen*len(got.chunks)))
			equal(t, "live bytes", dev.Usage().Live, 0)
		}
		countdown.Store(0)
		if err := dev.Close(); err != nil { // a refusal while a buffer is freed is reported here
			wantError(t, err, errBoom)
		}
		if failures < 3*chunks {
			t.Errorf("only %d runs failed", failures)
		}
	}, refuseOne)
}

func TestAPanicInProgressEndsTheRun(t *testing.T) {
	p := stage.New(cltest.Open(t), stage.Progress(func(stage.Stats) { panic(errBoom) }))
	stage.FromChan(p, make(chan []byte), 1)
	_, err := run(t, p)
	wantError(t, err, errBoom, "progress")
}

func TestClosingTheDeviceEndsTheRunAndKeepsLentMemory(t *testing.T) {
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev, stage.Depth(1))
		record(copied(stage.FromFunc(p, 1<<14, func(_ context.Context, c *stage.Chunk, dst []uint32) (int, error) {
			if c.Seq() == 2 {
				wantError(t, dev.Close(), nil, "source")
			}
			return count(c, dst), nil
		})))
		stats, err := run(t, p)
		wantError(t, err, clmem.ErrClosed, "chunk 2")
		equal(t, "Chunks", stats.Chunks, 2)
	})
}
