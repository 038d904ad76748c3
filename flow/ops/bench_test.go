package ops_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/cltest"
)

type workload struct {
	name string
	make func() flow.Command
}

// workloads has a command of each kind, on n random numbers.
func workloads(b *testing.B, dev *clmem.Device, n int) []workload {
	b.Helper()
	rng := rand.New(rand.NewPCG(1, 2))
	x := checked(clmem.From(dev, generate(n, func(int) uint32 { return rng.Uint32() })))
	floats := checked(clmem.From(dev, generate(n, func(int) float32 { return float32(rng.NormFloat64()) })))
	y, one := checked(clmem.New[uint32](dev, n)), checked(clmem.New[uint32](dev, 1))
	in, sum, z := ops.Of(x), ops.Sum[uint32](), clmem.Cast[float32](y)
	sorted := checked(clmem.From(dev, generate(n/8, func(i int) uint32 { return uint32(i) * (math.MaxUint32 / uint32(n/8)) })))
	ends := checked(clmem.From(dev, generate(n/100, func(i int) uint32 { return uint32((i + 1) * (i + 1) * 10_000 / n) })))
	points, spectra := ops.Map[complex64](ops.Of(floats), "(T)(x, 0)"), checked(clmem.New[complex64](dev, n))
	return []workload{
		{"Store", func() flow.Command {
			return ops.Store(y, ops.Map[uint32](in, "a*x + y", ops.Vars{"a": uint32(3), "y": y}))
		}},
		{"Pack", func() flow.Command { return ops.Pack(y, one, ops.Filter(in, "x & 1")) }},
		{"Reduce", func() flow.Command { return ops.Reduce(one, in, sum) }},
		{"ReduceFloats", func() flow.Command { return ops.Reduce(z.Slice(0, 1), ops.Of(floats), ops.Max[float32]()) }},
		{"ReduceRowsOf16", func() flow.Command { return ops.ReduceRows(y.Slice(0, n/16), in, sum) }},
		{"Reduce16Rows", func() flow.Command { return ops.ReduceRows(y.Slice(0, 16), in, sum) }},
		{"ReduceColumns", func() flow.Command { return ops.ReduceColumns(y.Slice(0, 256), in, sum) }},
		{"ReduceSegments", func() flow.Command { return ops.ReduceSegments(y.Slice(0, ends.Len()), in, ends, sum) }},
		{"Search", func() flow.Command { return ops.Search(y, sorted, in) }},
		{"FFT256", func() flow.Command { return ops.FFT(spectra, points, 256) }},
		{"Scan", func() flow.Command { return ops.Scan(y, in, sum) }},
		{"GroupByFew", func() flow.Command { return ops.GroupBy(y.Slice(0, 256), in, "x >> 24", "1", sum) }},
		{"GroupByMany", func() flow.Command {
			return ops.GroupBy(y.Slice(0, n/8), in, "mul_hi(x, m)", "1", sum, ops.Vars{"m": uint32(n / 8)})
		}},
		{"Scatter", func() flow.Command { return ops.Scatter(y, in, "mul_hi(x, m)", "x", ops.Vars{"m": uint32(n)}) }},
		{"Sort", func() flow.Command { return ops.Sort(y, in) }},
		{"SortFloats", func() flow.Command { return ops.Sort(z, ops.Of(floats)) }},
		{"SortBy", func() flow.Command { return ops.SortBy[uint32](y, in, "~x") }},
		{"Top10", func() flow.Command { return ops.Top[uint32](y.Slice(0, 10), in, "x") }},
		{"Top10Floats", func() flow.Command { return ops.Top[float32](z.Slice(0, 10), ops.Of(floats), "x") }},
		{"Top1000", func() flow.Command { return ops.Top[uint32](y.Slice(0, 1000), in, "x") }},
	}
}

// BenchmarkRun shows how time grows with length.
func BenchmarkRun(b *testing.B) {
	for _, n := range []int{160_000, 1_600_000, 16_000_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for _, w := range workloads(b, cltest.Open(b), n) {
				b.Run(w.name, func(b *testing.B) {
					cmd := w.make()
					check(flow.Run(b.Context(), cmd)) // the driver compiles on first use
					for b.Loop() {
						check(flow.Run(b.Context(), cmd))
					}
					b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/element")
				})
			}
		})
	}
}

// BenchmarkMake makes commands whose shapes are cached.
func BenchmarkMake(b *testing.B) {
	for _, w := range workloads(b, cltest.Open(b), 1<<20) {
		b.Run(w.name, func(b *testing.B) {
			w.make()
			b.ReportAllocs()
			for b.Loop() {
				w.make()
			}
		})
	}
}
