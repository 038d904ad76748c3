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

// words is the length of a chunk of 1 MiB.
const words = 1 << 18

// buildAffine returns a step with one work-item for each word of such a chunk, already compiled.
func buildAffine(b *testing.B, dev *clmem.Device) func(*stage.Chunk, clmem.View[uint32], clmem.View[uint32]) flow.Command {
	prog, err := flow.Build(dev, `kernel void f(global const uint *in, global uint *out) {
		size_t i = get_global_id(0);
		out[i] = in[i] * 3 + 1;
	}`)
	must(b, err)
	b.Cleanup(func() { prog.Close() })
	step := func(_ *stage.Chunk, in, out clmem.View[uint32]) flow.Command {
		return prog.Kernel("f").Over(in.Len()).With(in, out)
	}
	p := stage.New(dev)
	stage.Apply(blanks(p, 1), "warm up", step)
	mustRun(b, p)
	return step
}

// blanks is a source that takes no time.
func blanks(p *stage.Pipeline, chunks int) *stage.Stream[uint32] {
	return stage.FromFunc(p, words, func(_ context.Context, c *stage.Chunk, dst []uint32) (int, error) {
		if c.Seq() == int64(chunks) {
			return 0, io.EOF
		}
		return len(dst), nil
	})
}

func discard[T any](s *stage.Stream[T]) {
	stage.ToFunc(s, func(context.Context, *stage.Chunk, []T) error { return nil })
}

// uploadTime returns the time for each of a train of chunks from pinned memory, with nothing else to do.
func uploadTime(b *testing.B, dev *clmem.Device) time.Duration {
	const train = 32
	host, err := clmem.NewPinned[uint32](dev, words)
	must(b, err)
	defer host.Close()
	buffer, err := clmem.New[uint32](dev, words)
	must(b, err)
	defer buffer.Close()
	uploads := make([]flow.Command, train)
	for i := range uploads {
		uploads[i] = flow.Write(buffer, host.Data())
	}
	began := time.Now()
	must(b, flow.Run(b.Context(), uploads...))
	return time.Since(began) / train
}

// BenchmarkOverlap gives the rate of each way in and out as a share of the bus's. It means something on a
// discrete device whose kernel keeps up with the bus. An operation is one chunk, and the whole Run is timed.
func BenchmarkOverlap(b *testing.B) {
	dev := cltest.Open(b, cltest.Discrete())
	affine := buildAffine(b, dev)
	prog, err := flow.Build(dev, `kernel void f(global const uint *in, global uint *out, global uint *count) {
		size_t i = get_global_id(0);
		out[i] = in[i] * 3 + 1;
		if (i == 0) count[0] = get_global_size(0);
	}`)
	must(b, err)
	defer prog.Close()
	counting := prog.Kernel("f").Over(words)
	fromReader := func(p *stage.Pipeline, chunks int) *stage.Stream[uint32] {
		endless := readerFunc(func(dst []byte) (int, error) { return len(dst), nil })
		return stage.Apply(stage.FromReader[uint32](p, io.LimitReader(endless, int64(chunks)*4*words), words), "f", affine)
	}
	for _, bench := range []struct {
		name    string
		connect func(p *stage.Pipeline, chunks int)
	}{
		{"FromFunc/ToFunc", func(p *stage.Pipeline, chunks int) { discard(stage.Apply(blanks(p, chunks), "f", affine)) }},
		{"FromFunc/Trim/ToFunc", func(p *stage.Pipeline, chunks int) {
			out, count := stage.Apply(blanks(p, chunks), "f", affine), stage.NewStream[uint32](p, 1)
			p.Step("count", func(c *stage.Chunk) flow.Command { return flow.Fill(count.At(c), words) })
			out.Trim(count)
			discard(out)
		}},
		{"FromFunc/Trim by the kernel/ToFunc", func(p *stage.Pipeline, chunks int) {
			count := stage.NewStream[uint32](p, 1)
			out := stage.Apply(blanks(p, chunks), "f", func(c *stage.Chunk, in, out clmem.View[uint32]) flow.Command {
				return counting.With(in, out, count.At(c))
			})
			out.Trim(count)
			discard(out)
		}},
		{"FromReader/ToWriter", func(p *stage.Pipeline, chunks int) {
			stage.ToWriter(fromReader(p, chunks), writerFunc(func(data []byte) (int, error) { return len(data), nil }))
		}},
		{"FromReader/ToChan", func(p *stage.Pipeline, chunks int) {
			batches := stage.ToChan(fromReader(p, chunks))
			go func() {
				for batch := range batches {
					batch.Release()
				}
			}()
		}},
	} {
		b.Run(bench.name, func(b *testing.B) {
			bus := uploadTime(b, dev)
			p := stage.New(dev)
			bench.connect(p, b.N)
			b.SetBytes(4 * words)
			b.ResetTimer()
			stats, err := p.Run(b.Context())
			must(b, err)
			equal(b, "bytes out", stats.BytesOut, int64(b.N)*4*words)
			b.ReportMetric(100*bus.Seconds()*float64(b.N)/b.Elapsed().Seconds(), "%-of-bus")
		})
	}
}

// BenchmarkHostBetweenSteps puts a Go stage between two device steps, and makes it as slow as the device is
// with both. It waits instead of computing, since a CPU device needs the cores. The rate is given as a share
// of the slower one's alone.
func BenchmarkHostBetweenSteps(b *testing.B) {
	dev := cltest.Open(b)
	step := buildAffine(b, dev)
	if dev.Info().Unified { // with no bus to wait for, the kernel must be the slow part
		prog, err := flow.Build(dev, `kernel void f(global const uint *in, global uint *out) {
			uint v = in[get_global_id(0)];
			for (int k = 0; k < 32; k++) v = (v ^ v >> 7) * 2654435761u;
			out[get_global_id(0)] = v;
		}`)
		must(b, err)
		defer prog.Close()
		step = func(_ *stage.Chunk, in, out clmem.View[uint32]) flow.Command {
			return prog.Kernel("f").Over(words).With(in, out)
		}
	}
	perChunk := func(chunks int, between func(*stage.Stream[uint32]) *stage.Stream[uint32]) time.Duration {
		p := stage.New(dev)
		discard(stage.Apply(between(stage.Apply(blanks(p, chunks), "first", step)), "second", step))
		stats, err := p.Run(b.Context())
		must(b, err)
		return stats.Elapsed / time.Duration(chunks)
	}
	nothing := func(s *stage.Stream[uint32]) *stage.Stream[uint32] { return s }
	perChunk(1, nothing)
	device := perChunk(64, nothing)
	var host time.Duration
	b.ResetTimer()
	all := perChunk(b.N, func(s *stage.Stream[uint32]) *stage.Stream[uint32] {
		return stage.Host(s, "between", func(_ context.Context, _ *stage.Chunk, in, dst []uint32) ([]uint32, error) {
			began := time.Now()
			dst = append(dst, in...)
			time.Sleep(device - time.Since(began))
			host += time.Since(began)
			return dst, nil
		})
	})
	b.ReportMetric(100*max(device, host/time.Duration(b.N)).Seconds()/all.Seconds(), "%-of-slowest-stage")
}
