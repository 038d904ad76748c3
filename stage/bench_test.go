package stage_test

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
)

// BenchmarkStream copies each chunk out of one ring, through a light kernel, and into another.
// An operation is one chunk, so the small size shows the cost for each.
func BenchmarkStream(b *testing.B) {
	const ringLen = 64 << 20 // 256 MiB, larger than the caches
	input, output := ramp(ringLen), ramp(ringLen)
	for _, bench := range []struct {
		name     string
		chunkLen int
		ioDelay  time.Duration
		opts     []clmem.Option
	}{
		{"4KiB", 1 << 10, 0, nil},
		{"4KiB/staged", 1 << 10, 0, []clmem.Option{cltest.Discrete()}},
		{"4MiB", 1 << 20, 0, nil},
		{"4MiB/staged", 1 << 20, 0, []clmem.Option{cltest.Discrete()}},
		{"4MiB/io=1GBps", 1 << 20, 4 << 20 * time.Nanosecond, nil},
	} {
		b.Run(bench.name, func(b *testing.B) {
			dev := cltest.Open(b, bench.opts...)
			prog, err := flow.Build(dev, `kernel void f(global const uint *in, global uint *out) {
				size_t i = get_global_id(0);
				out[i] = in[i] * 3 + 1;
			}`)
			must(b, err)
			defer prog.Close()
			kernel := prog.Kernel("f").Over(bench.chunkLen)
			stream := func(chunks int) stage.Stats {
				p := stage.New(dev)
				in := stage.FromFunc(p, bench.chunkLen, func(_ context.Context, c *stage.Chunk, dst []uint32) (int, error) {
					if c.Seq() == int64(chunks) {
						return 0, io.EOF
					}
					time.Sleep(bench.ioDelay)
					return copy(dst, input[int(c.Seq())*bench.chunkLen%ringLen:]), nil
				})
				out := stage.Apply(in, "f", func(_ *stage.Chunk, in, out clmem.View[uint32]) flow.Command { return kernel.With(in, out) })
				stage.ToFunc(out, func(_ context.Context, c *stage.Chunk, data []uint32) error {
					copy(output[out.Offset(c)%ringLen:], data)
					time.Sleep(bench.ioDelay)
					return nil
				})
				stats, err := p.Run(b.Context())
				must(b, err)
				return stats
			}
			stream(1) // compiles the kernel for this size
			clear(output[:bench.chunkLen])
			b.SetBytes(int64(4 * bench.chunkLen))
			b.ReportAllocs()
			b.ResetTimer()
			stats := stream(b.N)
			var busiest time.Duration
			for _, s := range stats.Stages {
				busiest = max(busiest, s.Busy)
			}
			b.ReportMetric(100*busiest.Seconds()/stats.Elapsed.Seconds(), "%-of-slowest-stage")
			equal(b, "output", output[5], 16)
		})
	}
}

// BenchmarkRecords cuts lines that arrive 64 KiB at a time, as from a pipe, into chunks of 1 MiB.
func BenchmarkRecords(b *testing.B) {
	piece := make([]byte, 64<<10)
	for i := 99; i < len(piece); i += 100 {
		piece[i] = '\n'
	}
	for _, bench := range []struct {
		name string
		opts []stage.SourceOption
	}{
		{"full", []stage.SourceOption{stage.Delimiter('\n')}},
		{"lingering", []stage.SourceOption{stage.Delimiter('\n'), stage.Linger(10 * time.Millisecond)}},
	} {
		b.Run(bench.name, func(b *testing.B) {
			p := stage.New(cltest.Open(b))
			pipe := readerFunc(func(dst []byte) (int, error) { return copy(dst, piece), nil })
			size := int64(b.N * len(piece))
			stage.ToWriter(stage.FromReader[byte](p, io.LimitReader(pipe, size), 1<<20, bench.opts...), io.Discard)
			b.SetBytes(int64(len(piece)))
			b.ReportAllocs()
			b.ResetTimer()
			equal(b, "BytesOut", mustRun(b, p).BytesOut, size)
		})
	}
}

// BenchmarkStopWhileReaderBlocks measures the time from Stop until Run returns.
func BenchmarkStopWhileReaderBlocks(b *testing.B) {
	dev := cltest.Open(b)
	for b.Loop() {
		b.StopTimer()
		p, trap := stage.New(dev), newTrap()
		stage.ToWriter(copied(stage.FromReader[byte](p, trap.after("text"), 4<<20)), io.Discard)
		done := start(b.Context(), p)
		receive(b, trap.entered)
		b.StartTimer()
		p.Stop()
		must(b, receive(b, done).err)
		trap.open(b)
	}
}
