package stage_test

import (
	"context"
	"encoding/binary"
	"io"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
)

// medianRatio runs the two in turn, and returns the median of the first's time over the second's.
func medianRatio(b *testing.B, first, second func() time.Duration) float64 {
	first() // these compile
	second()
	var ratios []float64
	for b.Loop() {
		ratios = append(ratios, first().Seconds()/second().Seconds())
	}
	slices.Sort(ratios)
	return ratios[len(ratios)/2]
}

type steps func(in *stage.Stream[uint32]) *stage.Stream[uint32]

// timed returns the time that chunks of 1 MiB take through the steps. The source and the sink do next to nothing.
func timed(b *testing.B, dev *clmem.Device, chunks int, declare steps) time.Duration {
	p := stage.New(dev)
	discard(declare(stage.FromFunc(p, words, func(_ context.Context, c *stage.Chunk, dst []uint32) (int, error) {
		switch {
		case c.Seq() == int64(chunks):
			return 0, io.EOF
		case dst[1] == 0: // the slot's first chunk
			count(c, dst)
		}
		return len(dst), nil
	})))
	stats, err := p.Run(b.Context())
	must(b, err)
	return stats.Elapsed
}

// BenchmarkFusion compares a run of Maps with one kernel written by hand, and one that has Filters with one Filter.
func BenchmarkFusion(b *testing.B) {
	dev := cltest.Open(b)
	prog, err := flow.Build(dev, `kernel void f(global const uint *in, global uint *out) {
		size_t i = get_global_id(0);
		uint x = in[i] * 3 + 1;
		out[i] = (x ^ x >> 3) + 7;
	}`)
	must(b, err)
	defer prog.Close()
	for _, bench := range []struct {
		name       string
		run, alone steps
	}{
		{"Maps", func(s *stage.Stream[uint32]) *stage.Stream[uint32] {
			for _, code := range []string{"x * 3", "x + 1", "x ^ x >> 3", "x + 7"} {
				s = stage.Map[uint32](s, code)
			}
			return s
		}, func(s *stage.Stream[uint32]) *stage.Stream[uint32] {
			return stage.Apply(s, "f", func(_ *stage.Chunk, in, out clmem.View[uint32]) flow.Command {
				return prog.Kernel("f").Over(in.Len()).With(in, out)
			})
		}},
		{"Filters", func(s *stage.Stream[uint32]) *stage.Stream[uint32] {
			return stage.Map[uint32](stage.Filter(stage.Filter(stage.Map[uint32](s, "x ^ 5"), "x & 8"), "x % 3"), "x ^ 5")
		}, func(s *stage.Stream[uint32]) *stage.Stream[uint32] {
			return stage.Filter(s, "(x ^ 5) & 8 && (x ^ 5) % 3")
		}},
	} {
		b.Run(bench.name, func(b *testing.B) {
			b.ReportMetric(medianRatio(b,
				func() time.Duration { return timed(b, dev, 200, bench.run) },
				func() time.Duration { return timed(b, dev, 200, bench.alone) }), "x-of-one")
		})
	}
}

// BenchmarkServe has 64 callers ask small queries, of Serve and with a flow.Run for each.
func BenchmarkServe(b *testing.B) {
	const callers, rounds = 64, 50
	ctx, dev := b.Context(), cltest.Open(b)
	prog, err := flow.Build(dev, `kernel void f(global const uint *in, global uint *out) {
		out[get_global_id(0)] = in[get_global_id(0)] * 3 + 1;
	}`)
	must(b, err)
	defer prog.Close()
	load := func(ask func(caller int, q uint32) (uint32, error)) time.Duration {
		began := time.Now()
		var calls sync.WaitGroup
		for caller := range callers {
			calls.Go(func() {
				for q := range uint32(rounds) {
					if answer, err := ask(caller, q); err != nil || answer != q*3+1 {
						b.Errorf("the answer to %d is %d, %v", q, answer, err)
					}
				}
			})
		}
		calls.Wait()
		return time.Since(began)
	}

	p := stage.New(dev)
	serve := stage.Serve(p, callers, 0, func(queries *stage.Stream[uint32]) *stage.Stream[uint32] {
		return stage.Apply(queries, "f", func(_ *stage.Chunk, in, out clmem.View[uint32]) flow.Command {
			return prog.Kernel("f").Each(in.Len()).With(in, out)
		})
	})
	done := start(ctx, p)
	var own [callers][2]*clmem.Buffer[uint32]
	for i := range 2 * callers {
		own[i/2][i%2], err = clmem.New[uint32](dev, 1)
		must(b, err)
	}
	b.ReportMetric(medianRatio(b, func() time.Duration {
		return load(func(caller int, q uint32) (uint32, error) {
			in, out, answer := own[caller][0], own[caller][1], make([]uint32, 1)
			err := flow.Run(ctx, flow.Write(in, []uint32{q}), prog.Kernel("f").Each(1).With(in, out), flow.Read(answer, out))
			return answer[0], err
		})
	}, func() time.Duration {
		return load(func(_ int, q uint32) (uint32, error) { return serve(ctx, q) })
	}), "x-as-many")
	p.Stop()
	must(b, receive(b, done).err)
}

// BenchmarkTenTimesTheInput sends small chunks through every kind of step, and compares the time, and the live
// memory on the device and in Go at the last chunk, with those for a tenth as many.
func BenchmarkTenTimesTheInput(b *testing.B) {
	const chunks, chunkLen = 100, 4096
	dev := cltest.Open(b)
	total, err := clmem.New[uint32](dev, 1)
	must(b, err)
	live := map[int]float64{}
	pipeline := func(chunks int) time.Duration {
		next := uint32(0)
		input := readerFunc(func(dst []byte) (int, error) {
			for i := 0; i+4 <= len(dst); i, next = i+4, next+1 {
				binary.NativeEndian.PutUint32(dst[i:], next)
			}
			return len(dst) &^ 3, nil
		})
		p := stage.New(dev)
		s := stage.FromReader[uint32](p, io.LimitReader(input, int64(4*chunkLen*chunks)), chunkLen,
			stage.CutBy(func(v uint32) int64 { return int64(v / (10 * chunkLen)) }))
		s = stage.Windows(stage.Filter(stage.Map[uint32](s, "x * 3"), "x & 4"), "pairs", stage.Window{Size: 5, Hop: 2, Out: 1},
			func(_ *stage.Chunk, n int, in, out clmem.View[uint32]) flow.Command {
				return flow.Copy(out, in.Slice(0, n))
			})
		s = stage.Host(s, "half", func(_ context.Context, _ *stage.Chunk, in, _ []uint32) ([]uint32, error) {
			return in[:len(in)/2], nil
		}, stage.Workers(2))
		p.Step("sum", func(c *stage.Chunk) flow.Command {
			return ops.GroupBy(total, ops.Of(s.At(c)), "0", "x", ops.Sum[uint32]())
		})
		totals := stage.Emit(p, "total", 1, func(_ *stage.Chunk, out clmem.View[uint32]) flow.Command { return flow.Copy(out, total) })
		var measuring time.Duration
		stage.ToFunc(totals, func(_ context.Context, c *stage.Chunk, _ []uint32) error {
			if began := time.Now(); c.EndsGroup() && c.Key() == int64(chunks/10-1) {
				var heap runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&heap)
				live[chunks], measuring = float64(heap.HeapAlloc)+float64(dev.Usage().Live), time.Since(began)
			}
			return nil
		})
		return mustRun(b, p).Elapsed - measuring
	}
	b.ReportMetric(medianRatio(b,
		func() time.Duration { return pipeline(10 * chunks) },
		func() time.Duration { return pipeline(chunks) }), "x-time")
	b.ReportMetric(live[10*chunks]/live[chunks], "x-memory")
}
