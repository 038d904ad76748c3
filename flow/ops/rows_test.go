package ops_test

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
)

// widths has those with kernels of their own, and some on either side of a share, a team, a strip and a block.
func (f *fixture) widths() []int {
	if f.simulated() {
		return []int{0, 1, 3, 17}
	}
	return []int{0, 1, 2, 3, 4, 5, 14, 16, 17, 64, 67, 131}
}

func sumBelow(xs []uint32, limit uint32) uint32 { return fold(keepBelow(xs, limit), 0, add) }

func rowsAndColumnsMatch(f *fixture, heights, widths []int) {
	for _, height := range heights {
		for _, width := range widths {
			xs := random[uint32](f, height*width)
			in, sum := below(upload(f, xs), 3<<30), ops.Sum[uint32]()
			rows, columns := output[uint32](f, height), output[uint32](f, width)
			turnedRows, turnedColumns := output[uint32](f, width), output[uint32](f, height)
			f.run(
				ops.ReduceRows(rows.View, in, sum), ops.ReduceColumns(columns.View, in, sum),
				ops.ReduceRows(turnedRows.View, in, sum), ops.ReduceColumns(turnedColumns.View, in, sum),
			)
			rows.holds(rowSums(xs, height))
			columns.holds(columnSums(xs, width))
			turnedRows.holds(rowSums(xs, width))
			turnedColumns.holds(columnSums(xs, height))
		}
	}
}

func rowSums(xs []uint32, rows int) []uint32 {
	return generate(rows, func(row int) uint32 { return sumBelow(xs[row*len(xs)/rows:(row+1)*len(xs)/rows], 3<<30) })
}

func columnSums(xs []uint32, columns int) []uint32 {
	sums := make([]uint32, columns)
	for i := range xs {
		if xs[i] < 3<<30 {
			sums[i%columns] += xs[i]
		}
	}
	return sums
}

// Floats take other paths than integers on a CPU, and Max has an identity that is not zero.
func floatRowsAndColumnsMatch(f *fixture) {
	const height = 5
	for _, width := range append(f.widths(), 8, 203) {
		xs := generate(height*width, func(int) float32 { return -f.rng.Float32() })
		wantRows := slices.Repeat([]float32{float32(math.Inf(-1))}, height)
		wantColumns := slices.Repeat(wantRows[:1], width)
		for i, x := range xs {
			wantRows[i/width] = max(wantRows[i/width], x)
			wantColumns[i%width] = max(wantColumns[i%width], x)
		}
		in, rows, columns := ops.Of(upload(f, xs).View), output[float32](f, height), output[float32](f, width)
		f.run(ops.ReduceRows(rows.View, in, ops.Max[float32]()), ops.ReduceColumns(columns.View, in, ops.Max[float32]()))
		rows.holds(wantRows)
		columns.holds(wantColumns)
	}
}

// endsFor returns ways to cut n elements into segments.
func endsFor(f *fixture, n int) [][]uint32 {
	anywhere := func(int) uint32 { return f.rng.Uint32N(uint32(n) + 2) }
	var uneven []uint32
	for end := 0; end < n; {
		end += f.rng.IntN(1 << f.rng.IntN(1+f.rng.IntN(12)))
		uneven = append(uneven, uint32(end))
	}
	return [][]uint32{
		{}, {0}, {uint32(n)}, {uint32(n / 2)}, {1, math.MaxUint32, math.MaxUint32}, uneven,
		generate(n, func(k int) uint32 { return uint32(k + 1) }),
		slices.Sorted(slices.Values(generate(2*n, anywhere))),
		slices.Concat(make([]uint32, 100), slices.Repeat([]uint32{uint32(n - n/3)}, 100), []uint32{uint32(n)}),
		generate(n/5, anywhere),                   // these fall
		slices.Concat(uneven, make([]uint32, 70)), // as in a buffer that is only partly used
	}
}

func segmentsMatch(f *fixture, lengths []int) {
	for _, n := range lengths {
		xs := random[uint32](f, n)
		in := below(upload(f, xs), 3<<30)
		for _, ends := range endsFor(f, n) {
			dst := output[uint32](f, len(ends))
			f.run(ops.ReduceSegments(dst.View, in, upload(f, ends).View, ops.Sum[uint32]()))
			want, start := make([]uint32, len(ends)), uint32(0)
			for k, end := range ends {
				end = max(min(end, uint32(n)), start)
				want[k], start = sumBelow(xs[start:end], 3<<30), end
			}
			dst.holds(want)
		}
	}
}

func searchMatches[T cmp.Ordered](f *fixture, lengths []int, input func(*fixture, int) []T) {
	for _, count := range lengths {
		table := input(f, count)
		slices.Sort(table)
		sorted := upload(f, table)
		for _, n := range lengths {
			xs, dst := input(f, n), output[uint32](f, n)
			f.run(ops.Search(dst.View, sorted.View, ops.Of(upload(f, xs).View)))
			dst.holds(generate(n, func(i int) uint32 {
				position, _ := slices.BinarySearch(table, xs[i])
				return uint32(position)
			}))
		}
	}
}

func TestSearchInPlace(t *testing.T) {
	f := setUp(t)
	x, sorted := upload(f, []uint32{0, 1, 2, 3, 9}), upload(f, []uint32{2, 4, 4, 5})
	f.run(ops.Search(x.View, sorted.View, ops.Map[uint32](ops.Of(x.View), "2 * x")))
	x.holds([]uint32{0, 0, 1, 4, 4})
}

func TestNoCodeRunsAfterTheLastSegment(t *testing.T) {
	onBothFamilies(t, func(f *fixture, _ bool) {
		divisors := upload(f, slices.Concat(slices.Repeat([]int32{3}, 90), make([]int32, 90)))
		dst, ends := output[int32](f, 2), upload(f, []uint32{10, 90})
		f.run(ops.ReduceSegments(dst.View, ops.Map[int32](ops.Of(divisors.View), "6 / x"), ends.View, ops.Sum[int32]()))
		dst.holds([]int32{20, 160})
	})
}

func TestLongRowsOfFloatsKeepTheirDigits(t *testing.T) {
	f := setUp(t)
	n := 3 << 23
	if f.simulated() {
		n = 3 << 8
	}
	values, sum := ops.Map[float32](ops.Range(n), "20.1"), ops.Sum[float32]()
	ends := upload(f, []uint32{uint32(n / 3), uint32(2 * n / 3), uint32(n)})
	sums := clmem.Temp[float32](f.dev, 3)
	for name, cmd := range map[string]flow.Command{
		"rows":     ops.ReduceRows(sums, values, sum),
		"columns":  ops.ReduceColumns(sums, values, sum),
		"segments": ops.ReduceSegments(sums, values, ends.View, sum),
	} {
		got := make([]float32, 3)
		f.run(cmd, flow.Read(got, sums))
		for _, total := range got {
			if mean := float64(total) / float64(n/3); math.Abs(mean/20.1-1) > 2e-5 {
				t.Errorf("%s: the mean is %v", name, mean)
			}
		}
	}
}
