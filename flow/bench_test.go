package flow_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cltest"
)

const benchWords = 1024

// A benchRig runs the workload of bench/baselines/chains.h.
type benchRig struct {
	*testing.B
	dev *clmem.Device
	add flow.Kernel
}

func newBenchRig(b *testing.B, opts ...clmem.Option) benchRig {
	b.Helper()
	b.ReportAllocs()
	r := benchRig{B: b, dev: cltest.Open(b, opts...)}
	prog, err := flow.Build(r.dev, `kernel void add(global uint *sum, global const uint *a, global const uint *b) {
		size_t i = get_global_id(0);
		sum[i] += a[i] + b[i];
	}`)
	r.check(err)
	r.add = prog.Kernel("add").Over(benchWords)
	return r
}

func (r benchRig) check(err error) {
	if err != nil {
		r.Helper()
		r.Fatal(err)
	}
}

func (r benchRig) buffer() *clmem.Buffer[uint32] {
	buf, err := clmem.New[uint32](r.dev, benchWords)
	r.check(err)
	return buf
}

// chains deals fills, copies and kernels in turn to independent chains.
func (r benchRig) chains(chains, commands int) []flow.Command {
	cmds := make([]flow.Command, commands)
	for chain := range chains {
		a, b, sum := r.buffer(), r.buffer(), r.buffer()
		for step := range commands / chains {
			cmds[step*chains+chain] = []flow.Command{flow.Fill(a, uint32(step)), flow.Copy(b, a), r.add.With(sum, a, b)}[step%3]
		}
	}
	return cmds
}

func (r benchRig) graph(cmds []flow.Command) *flow.Graph {
	g, err := flow.NewGraph(cmds...)
	r.check(err)
	return g
}

// loop times op, which handles the given number of commands, after one call in
// which the driver may compile.
func (r benchRig) loop(commands int, op func() error) {
	r.check(op())
	for r.Loop() {
		r.check(op())
	}
	if commands > 1 {
		r.ReportMetric(float64(r.Elapsed().Nanoseconds())/float64(r.N*commands), "ns/command")
	}
}

func (r benchRig) loopRun(ctx context.Context, commands int, cmds ...flow.Command) {
	r.loop(commands, func() error { return flow.Run(ctx, cmds...) })
}

func BenchmarkReplay(b *testing.B) {
	for _, size := range [][2]int{{1, 64}, {8, 64}, {8, 4096}} {
		b.Run(fmt.Sprintf("chains=%d/commands=%d", size[0], size[1]), func(b *testing.B) {
			r := newBenchRig(b)
			r.loopRun(context.Background(), size[1], r.graph(r.chains(size[0], size[1])))
		})
	}
}

func BenchmarkReplayTraced(b *testing.B) {
	r := newBenchRig(b, clmem.Profile())
	g := r.graph(r.chains(1, 64))
	r.loop(64, func() error { return flow.Run(flow.WithTrace(context.Background(), new(flow.Trace)), g) })
}

func BenchmarkPlainStart(b *testing.B) {
	for _, chains := range []int{1, 8} {
		b.Run(fmt.Sprint("chains=", chains), func(b *testing.B) {
			r := newBenchRig(b)
			r.loopRun(context.Background(), 64, r.chains(chains, 64)...)
		})
	}
}

// BenchmarkStartEach makes each command a job, and waits only for the last.
func BenchmarkStartEach(b *testing.B) {
	r := newBenchRig(b)
	cmds := r.chains(1, 64)
	r.loop(len(cmds), func() error {
		for cmd := range slices.Chunk(cmds[:len(cmds)-1], 1) {
			if _, err := flow.Start(context.Background(), cmd...); err != nil {
				return err
			}
		}
		return flow.Run(context.Background(), cmds[len(cmds)-1:]...)
	})
}

func BenchmarkOneKernel(b *testing.B) {
	b.Run("wait=Run", func(b *testing.B) {
		r := newBenchRig(b)
		r.loopRun(context.Background(), 1, r.add.With(r.buffer(), r.buffer(), r.buffer()))
	})
	b.Run("wait=RunWithCancel", func(b *testing.B) {
		r := newBenchRig(b)
		r.loopRun(b.Context(), 1, r.add.With(r.buffer(), r.buffer(), r.buffer()))
	})
	b.Run("wait=Done", func(b *testing.B) {
		r := newBenchRig(b)
		cmd := r.add.With(r.buffer(), r.buffer(), r.buffer())
		r.loop(1, func() error {
			job, err := flow.Start(context.Background(), cmd)
			if err != nil {
				return err
			}
			<-job.Done()
			return job.Err()
		})
	})
}

// BenchmarkRoundTrip makes its commands anew each time, as most programs do.
func BenchmarkRoundTrip(b *testing.B) {
	r := newBenchRig(b)
	x, sum := r.buffer(), r.buffer()
	in, out := make([]uint32, benchWords), make([]uint32, benchWords)
	r.loop(3, func() error {
		return flow.Run(context.Background(), flow.Write(x, in), r.add.With(sum, x, x), flow.Read(out, sum))
	})
}

func BenchmarkMapFunc(b *testing.B) {
	r := newBenchRig(b)
	r.loopRun(context.Background(), 1, flow.MapFunc(r.buffer(), flow.ForUpdate, func(_ context.Context, data []uint32) error {
		data[0]++
		return nil
	}))
}

func BenchmarkNewGraph(b *testing.B) {
	for _, commands := range []int{64, 10_000, 100_000} {
		b.Run(fmt.Sprint("commands=", commands), func(b *testing.B) {
			r := newBenchRig(b)
			cmds := r.chains(8, commands)
			r.loop(commands, func() error {
				_, err := flow.NewGraph(cmds...)
				return err
			})
		})
	}
}
