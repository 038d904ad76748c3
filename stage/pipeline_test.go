package stage_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
)

func TestZippedSourcesReachEverySinkInOrder(t *testing.T) {
	for name, opts := range map[string][]clmem.Option{
		"default": nil, "one job": {clmem.MaxJobs(1)}, "serial": {clmem.Serial()},
	} {
		t.Run(name, func(t *testing.T) { onBothPaths(t, zipAddAndFilter, opts...) })
	}
}

func zipAddAndFilter(t *testing.T, dev *clmem.Device) {
	const chunkLen, chunks = 8, 12
	kernel := build(t, dev)
	scratch, err := clmem.New[uint32](dev, 1)
	must(t, err)
	defer scratch.Close()
	before := dev.Usage().Live

	p := stage.New(dev)
	a, b := counter(p, chunkLen, chunks), counter(p, chunkLen, chunks)
	sum := stage.Apply(a, "add", func(c *stage.Chunk, in, out clmem.View[uint32]) flow.Command {
		return kernel("add").With(in.Len(), in, b.At(c), out)
	})
	odd, counts := stage.NewStream[uint32](p, chunkLen), stage.NewStream[uint32](p, 1)
	p.Step("odd", func(c *stage.Chunk) flow.Command {
		return kernel("odd").With(chunkLen, b.At(c), odd.At(c), counts.At(c))
	})
	odd.Trim(counts)
	first, second, gotOdd, gotCounts := record(sum), record(sum), record(odd), record(counts)
	stage.ToFunc(a, func(ctx context.Context, _ *stage.Chunk, _ []uint32) error {
		return flow.Run(ctx, flow.Fill(scratch, 1)) // a sink may use the device too
	})
	stats := mustRun(t, p)

	want := ramp(chunkLen * chunks)
	equalSlices(t, "odd", gotOdd.all(), slices.DeleteFunc(slices.Clone(want), func(v uint32) bool { return v%2 == 0 }))
	equalSlices(t, "counts", gotCounts.all(), slices.Repeat([]uint32{chunkLen / 2}, chunks))
	for i := range want {
		want[i] *= 2
	}
	equalSlices(t, "first sink", first.all(), want)
	equalSlices(t, "second sink", second.all(), want)
	equal(t, "Chunks", stats.Chunks, chunks)
	equal(t, "BytesIn", stats.BytesIn, 2*4*chunkLen*chunks)
	equal(t, "live bytes", dev.Usage().Live, before)
}

func TestEmptyChunksAndVarsReachTheSink(t *testing.T) {
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		lengths := []int{0, 3, 0, 0, 4, 1}
		p := stage.New(dev, stage.Depth(2))
		var label, other stage.Var[string]
		out := copied(stage.FromFunc(p, 4, func(_ context.Context, c *stage.Chunk, _ []int16) (int, error) {
			*label.At(c) += fmt.Sprint("fill ", c.Seq())
			if int(c.Seq()) == len(lengths)-1 {
				return lengths[c.Seq()], io.EOF
			}
			return lengths[c.Seq()], nil
		}))
		p.Step("nothing", func(c *stage.Chunk) flow.Command {
			*label.At(c) += ", step"
			return nil
		})
		var got, want []string
		stage.ToFunc(out, func(_ context.Context, c *stage.Chunk, data []int16) error {
			got = append(got, fmt.Sprintf("%s%s: %d", *label.At(c), *other.At(c), len(data)))
			return nil
		})
		mustRun(t, p)
		for i, n := range lengths {
			want = append(want, fmt.Sprintf("fill %d, step: %d", i, n))
		}
		equalSlices(t, "chunks", got, want)
	})
}

func TestEmptyInputMakesNoChunk(t *testing.T) {
	p := stage.New(cltest.Open(t))
	got := record(stage.FromReader[byte](p, strings.NewReader(""), 4, stage.Overlap(2)))
	equal(t, "Chunks", mustRun(t, p).Chunks, 0)
	equal(t, "chunks delivered", len(got.chunks), 0)
}

func TestAPipelineWithoutSinksRunsItsSteps(t *testing.T) {
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		all, err := clmem.New[uint32](dev, 40)
		must(t, err)
		defer all.Close()
		p := stage.New(dev)
		in := counter(p, 4, 10)
		p.Step("keep", func(c *stage.Chunk) flow.Command {
			at := int(in.Offset(c))
			return flow.Copy(all.Slice(at, at+4), in.At(c))
		})
		equal(t, "Chunks", mustRun(t, p).Chunks, 10)
		got, err := flow.ReadAll(cltest.Context(t), all)
		must(t, err)
		equalSlices(t, "state", got, ramp(40))
	})
}

// The three stages meet, each with a different chunk. That is possible only if they overlap.
func TestSourceDeviceAndSinkWorkAtOnce(t *testing.T) {
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		var arrived atomic.Int32
		met := make(chan struct{})
		meet := func(ctx context.Context, here bool) error {
			if !here {
				return nil
			}
			if arrived.Add(1) == 3 {
				close(met)
			}
			select {
			case <-met:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		p := stage.New(dev)
		out := copied(stage.FromFunc(p, 4, func(ctx context.Context, c *stage.Chunk, dst []uint32) (int, error) {
			if c.Seq() == 9 {
				return 0, io.EOF
			}
			return count(c, dst), meet(ctx, c.Seq() == 7)
		}))
		p.Step("meet", func(c *stage.Chunk) flow.Command {
			return flow.MapFunc(out.At(c), flow.ForUpdate, func(ctx context.Context, _ []uint32) error {
				return meet(ctx, c.Seq() == 6)
			})
		})
		stage.ToFunc(out, func(ctx context.Context, c *stage.Chunk, _ []uint32) error { return meet(ctx, c.Seq() == 5) })
		must(t, receive(t, start(cltest.Context(t), p)).err)
	})
}

func TestUnifiedMemoryIsNotCopiedAndOtherMemoryIsStaged(t *testing.T) {
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev, stage.Depth(1))
		var filled, mapped, sunk *uint32
		in := stage.FromFunc(p, 1024, func(_ context.Context, _ *stage.Chunk, dst []uint32) (int, error) {
			filled = &dst[0]
			return len(dst), io.EOF
		})
		p.Step("look", func(c *stage.Chunk) flow.Command {
			return flow.MapFunc(in.At(c), flow.ForRead, func(_ context.Context, data []uint32) error {
				mapped = &data[0]
				return nil
			})
		})
		stage.ToFunc(in, func(_ context.Context, _ *stage.Chunk, data []uint32) error {
			sunk = &data[0]
			return nil
		})
		mustRun(t, p)
		equal(t, "the source fills the device's buffer", filled == mapped, dev.Info().Unified)
		equal(t, "the sink reads the device's buffer", sunk == mapped, dev.Info().Unified)
		wantPeak := int64(4096)
		if !dev.Info().Unified {
			wantPeak *= 2
		}
		equal(t, "peak bytes", dev.Usage().Peak, wantPeak)
	})
}

func TestEveryWayInAndOutTransfersFromPinnedMemory(t *testing.T) {
	text := strings.Repeat("0123456789", 300)
	unknown := func() io.Reader { return struct{ io.Reader }{strings.NewReader(text)} }
	for name, connect := range map[string]func(p *stage.Pipeline, out *bytes.Buffer) (drain func()){
		"memory": func(p *stage.Pipeline, out *bytes.Buffer) func() {
			stage.ToWriter(copied(stage.FromReader[byte](p, strings.NewReader(text), 1024)), out)
			return func() {}
		},
		"Reader to Writer": func(p *stage.Pipeline, out *bytes.Buffer) func() {
			stage.ToWriter(copied(stage.FromReader[byte](p, unknown(), 1024)), writerFunc(out.Write))
			return func() {}
		},
		"lingering Reader to channel": func(p *stage.Pipeline, out *bytes.Buffer) func() {
			batches := stage.ToChan(copied(stage.FromReader[byte](p, unknown(), 1024, stage.Linger(time.Hour))))
			return func() {
				for batch := range batches {
					out.Write(batch.Data)
					batch.Release()
				}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			memory := new(driverSpy)
			p := stage.New(cltest.Open(t, cltest.Discrete(), cltest.Wrap(memory.watch)), stage.Depth(2))
			var out bytes.Buffer
			drain := connect(p, &out)
			done := start(cltest.Context(t), p)
			drain()
			must(t, receive(t, done).err)
			equal(t, "output", out.String(), text)
			equal(t, "transfers from pinned and from other memory", memory.transfers(), [2]int{6, 0})
		})
	}
}

func TestStagingTakesNothingFromTheBudget(t *testing.T) {
	const chunkLen, depth = 256, 3
	const buffers = 2 * depth * 4 * chunkLen
	for _, budget := range []int64{buffers, buffers + 4*chunkLen} {
		dev := cltest.Open(t, cltest.Discrete(), clmem.Budget(budget))
		p := stage.New(dev, stage.Depth(depth))
		got := record(copied(counter(p, chunkLen, 7)))
		mustRun(t, p)
		equalSlices(t, "output", got.all(), ramp(7*chunkLen))
		equal(t, "peak bytes", dev.Usage().Peak, buffers)
	}
}

func TestTooSmallABudgetFailsBeforeAnythingIsRead(t *testing.T) {
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev)
		input := strings.NewReader("text")
		batches := stage.ToChan(copied(stage.FromReader[byte](p, input, 1024)))
		if _, err := run(t, p); !errors.Is(err, clmem.ErrBudget) {
			t.Errorf("got %v, want ErrBudget", err)
		}
		equal(t, "unread bytes", input.Len(), 4)
		equal(t, "batch", receive(t, batches), nil)
		equal(t, "live bytes", dev.Usage().Live, 0)
	}, clmem.Budget(3000))
}

func TestAStalledSinkStopsTheSourceAfterDepthChunks(t *testing.T) {
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		for _, depth := range []int{1, 4} {
			p := stage.New(dev, stage.Depth(depth))
			var filled atomic.Int64
			out := copied(stage.FromFunc(p, 4, func(_ context.Context, c *stage.Chunk, dst []uint32) (int, error) {
				filled.Add(1)
				return count(c, dst), nil
			}))
			got := record(out)
			proceed := make(chan struct{})
			stage.ToFunc(out, func(context.Context, *stage.Chunk, []uint32) error {
				<-proceed
				return nil
			})
			done := start(cltest.Context(t), p)
			for want := int64(depth); want <= int64(depth)+1; want++ {
				eventually(t, "the slots to fill", func() bool { return filled.Load() >= want })
				time.Sleep(settle)
				equal(t, "chunks read", filled.Load(), want)
				if want == int64(depth) {
					proceed <- struct{}{}
				}
			}
			p.Stop()
			close(proceed)
			must(t, receive(t, done).err)
			equalSlices(t, "output", got.all(), ramp(4*(depth+1)))
		}
	})
}
