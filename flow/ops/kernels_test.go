package ops_test

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/algo"
)

// TestKernelsAgreeWithGo shares a device among its subtests, so that each program is compiled once.
func TestKernelsAgreeWithGo(t *testing.T) {
	onBothFamilies(t, func(f *fixture, _ bool) {
		f.subtest("Store", func(f *fixture) { storeMatches(f, f.lengths()) })
		f.subtest("Pack", func(f *fixture) { packMatches(f, f.lengths()) })
		f.subtest("Reduce", func(f *fixture) { reduceMatches(f, f.lengths()) })
		f.subtest("ReduceFloats", reduceFloatsMatches)
		f.subtest("RowsAndColumns", func(f *fixture) { rowsAndColumnsMatch(f, f.fewLengths(), f.widths()) })
		f.subtest("FloatRowsAndColumns", floatRowsAndColumnsMatch)
		f.subtest("Segments", func(f *fixture) { segmentsMatch(f, f.fewLengths()) })
		f.subtest("Search", func(f *fixture) { searchMatches(f, f.fewLengths(), awkwardFloats[float32]) })
		f.subtest("SearchBytes", func(f *fixture) { searchMatches(f, f.fewLengths(), random[int8]) })
		f.subtest("Scan", func(f *fixture) { scanMatches(f, f.lengths()) })
		f.subtest("ScanInOrder", scanKeepsOrder)
		f.subtest("SmallStructs", smallStructsFold)
		f.subtest("Histogram", func(f *fixture) { histogramMatches(f, f.lengths(), 0, 1, 32, 33, 1000) })
		f.subtest("GroupBy", func(f *fixture) { groupByMatches(f, f.fewLengths(), 0, 1, 5, 9, 32, 33, 256) })
		f.subtest("Scatter", scatterKeepsTheLastOfEachKey)
		f.subtest("Sort", func(f *fixture) { sortMatches(f, f.lengths(), random[uint32]) })
		f.subtest("SortSkewed", sortOfSkewedKeysMatches)
		f.subtest("SortBytes", func(f *fixture) { sortMatches(f, f.fewLengths(), random[int8]) })
		f.subtest("SortFloats", func(f *fixture) { sortMatches(f, f.fewLengths(), awkwardFloats[float64]) })
		f.subtest("SortBy", sortByIsStable)
		f.subtest("Top", func(f *fixture) { topMatches(f, f.fewLengths(), 0, 1, 8, 9, 30, 100) })
		f.subtest("RandomPrograms", randomProgramsMatch)
	})
}

// TestRealSizes runs the family that the device would choose, as it is tuned for users.
func TestRealSizes(t *testing.T) {
	f := setUp(t)
	lengths := []int{300_007}
	if f.simulated() {
		lengths = []int{algo.DefaultTuning(f.dev, true).MinBlock + 1}
	}
	storeMatches(f, lengths)
	packMatches(f, lengths)
	reduceMatches(f, lengths)
	scanMatches(f, lengths)
	histogramMatches(f, lengths, 256, 100_000)
	sortMatches(f, lengths, random[uint32])
	topMatches(f, lengths, 10, 257)
	groupByMatches(f, lengths, 1, 100, 300)
	segmentsMatch(f, lengths)
	for _, width := range []int{3, 16, 100, 1024} {
		rowsAndColumnsMatch(f, []int{lengths[0] / width}, []int{width})
	}
	rowsAndColumnsMatch(f, []int{2}, lengths)
}

// mixed is a chain of Maps that uses a variable, a second input and the position. The next function is the same in Go.
func mixed(x, y view[uint32], k uint32) ops.Expr[uint32] {
	scaled := ops.Map[uint32](ops.Of(x.View), "x*k + y", ops.Vars{"k": k, "y": y.View})
	return ops.Map[uint32](scaled, "x ^ i")
}

func mix(x, y []uint32, k uint32) []uint32 {
	return generate(len(x), func(i int) uint32 { return (x[i]*k + y[i]) ^ uint32(i) })
}

func storeMatches(f *fixture, lengths []int) {
	for _, n := range lengths {
		xs, ys, k := random[uint32](f, n), random[uint32](f, n), f.rng.Uint32()
		x, y, dst := upload(f, xs), upload(f, ys), output[uint32](f, n)
		f.run(ops.Store(dst.View, mixed(x, y, k)), ops.Store(y.View, mixed(x, y, k)))
		dst.holds(mix(xs, ys, k))
		y.holds(mix(xs, ys, k))
	}
}

func below(x view[uint32], limit uint32) ops.Expr[uint32] {
	return ops.Filter(ops.Of(x.View), "x < limit", ops.Vars{"limit": limit})
}

func keepBelow(xs []uint32, limit uint32) []uint32 {
	return slices.DeleteFunc(slices.Clone(xs), func(x uint32) bool { return x >= limit })
}

var limits = []uint32{0, 1 << 26, 1 << 31, math.MaxUint32}

func packMatches(f *fixture, lengths []int) {
	for _, n := range lengths {
		for _, limit := range limits {
			xs := random[uint32](f, n)
			x, want := upload(f, xs), keepBelow(xs, limit)
			for _, dst := range []view[uint32]{output[uint32](f, n+2), x} {
				count := output[uint32](f, 1)
				f.run(ops.Pack(dst.View, count.View, below(x, limit)))
				count.holds([]uint32{uint32(len(want))})
				equal(f, "the kept elements", dst.read()[:len(want)], want)
			}
		}
	}
}

func fold[T any](data []T, total T, op func(a, b T) T) T {
	for _, x := range data {
		total = op(total, x)
	}
	return total
}

func add(a, b uint32) uint32 { return a + b }

func reduceMatches(f *fixture, lengths []int) {
	for _, n := range lengths {
		for _, limit := range limits {
			xs, dst := random[uint32](f, n), output[uint32](f, 1)
			f.run(ops.Reduce(dst.View, below(upload(f, xs), limit), ops.Sum[uint32]()))
			dst.holds([]uint32{fold(keepBelow(xs, limit), 0, add)})
		}
	}
}

func reduceFloatsMatches(f *fixture) {
	nan, negativeZero := float32(math.NaN()), float32(math.Copysign(0, -1))
	inputs := [][]float32{{nan}, {nan, 2, nan}, {0, negativeZero, 0}, slices.Repeat([]float32{negativeZero, nan, 0}, 100)}
	for _, n := range f.fewLengths() {
		inputs = append(inputs, awkwardFloats[float32](f, n), generate(n, func(int) float32 { return f.rng.Float32() }))
	}
	for _, xs := range inputs {
		dst := output[float32](f, 1)
		f.run(ops.Reduce(dst.View, ops.Of(upload(f, xs).View), ops.Min[float32]()))
		numbers := slices.DeleteFunc(xs, func(x float32) bool { return math.IsNaN(float64(x)) })
		dst.holds([]float32{slices.Min(append(numbers, float32(math.Inf(1))))})
	}
}

// scanned returns the n+1 totals, from that of no elements on.
func scanned[T any](data []T, total T, op func(a, b T) T) []T {
	totals := []T{total}
	for i, x := range data {
		totals = append(totals, op(totals[i], x))
	}
	return totals
}

func scansMatch[T any](f *fixture, xs []T, op ops.Op[T], identity T, inGo func(a, b T) T) {
	f.Helper()
	x, dst, want := upload(f, xs), output[T](f, len(xs)), scanned(xs, identity, inGo)
	f.run(ops.Scan(dst.View, ops.Of(x.View), op), ops.ExclusiveScan(x.View, ops.Of(x.View), op))
	dst.holds(want[1:])
	x.holds(want[:len(xs)])
}

func scanMatches(f *fixture, lengths []int) {
	for _, n := range lengths {
		scansMatch(f, random[uint32](f, n), ops.Sum[uint32](), 0, add)
	}
}

// Composing the functions v*x + v.y is associative, but does not commute.
func scanKeepsOrder(f *fixture) {
	op := ops.Combine("(T)(a.x*b.x, a.y*b.x + b.y) & mask", [2]uint64{1, 0}, ops.Vars{"mask": uint64(1<<50 - 1)})
	compose := func(a, b [2]uint64) [2]uint64 {
		return [2]uint64{a[0] * b[0] & (1<<50 - 1), (a[1]*b[0] + b[1]) & (1<<50 - 1)}
	}
	for _, n := range f.lengths() {
		xs := generate(n, func(int) [2]uint64 { return [2]uint64{f.rng.Uint64N(1<<50) | 1, f.rng.Uint64N(1 << 50)} })
		scansMatch(f, xs, op, [2]uint64{1, 0}, compose)
	}
}

// Rusticl drops a store to a member if only a copy of the struct reads it. Loops that it unrolls are full of those.
func smallStructsFold(f *fixture) {
	type line struct {
		Slope uint32
		At    [1]uint32
	}
	identity := line{Slope: 1}
	op := ops.Combine("(T){a.Slope * b.Slope, {a.At[0]*b.Slope + b.At[0]}}", identity)
	compose := func(a, b line) line { return line{a.Slope * b.Slope, [1]uint32{a.At[0]*b.Slope + b.At[0]}} }
	for _, n := range f.fewLengths() {
		lines := generate(n, func(int) line { return line{f.rng.Uint32() | 1, [1]uint32{f.rng.Uint32()}} })
		scansMatch(f, lines, op, identity, compose)
	}
}

func TestStructsKeepTheirMembersThroughCopiesAndPointers(t *testing.T) {
	type cell struct {
		Whole float32
		Parts [4]float32
	}
	f := setUp(t)
	x, dst := upload(f, []cell{{0, [4]float32{1, 2, 3, 4.5}}}), output[float32](f, 1)
	const code = `pair t; t.a = 1; t.b = 2; pair first = t; t.a = 30; t.b = 40; pair second = t;
		float rest = fract(vload4(0, x.Parts).w, &x.Whole);
		return first.a + first.b + second.a + second.b + 100*x.Whole + rest + STEPS.of[1];`
	helpers := ops.Helpers("typedef struct { int a, b; } pair; typedef struct { int of[2]; } steps; constant steps STEPS = {{0, 1000}};")
	f.run(ops.Store(dst.View, ops.Map[float32](ops.Of(x.View), code, helpers)))
	dst.holds([]float32{1473.5})
}

// histogram has keys on both sides of dst.
func histogram(dst, x view[uint32], limit uint32) flow.Command {
	return ops.GroupBy(dst.View, below(x, limit), "x % (groups + 2) - 1", "x >> 8", ops.Sum[uint32](), ops.Vars{"groups": dst.Len()})
}

func addToHistogram(bins, xs []uint32, limit uint32) {
	for _, x := range keepBelow(xs, limit) {
		if key := int(x)%(len(bins)+2) - 1; key >= 0 && key < len(bins) {
			bins[key] += x >> 8
		}
	}
}

func histogramMatches(f *fixture, lengths []int, groupCounts ...int) {
	for _, n := range lengths {
		for _, groups := range groupCounts {
			xs, bins := random[uint32](f, n), random[uint32](f, groups)
			dst := upload(f, bins)
			f.run(histogram(dst, upload(f, xs), 3<<30))
			addToHistogram(bins, xs, 3<<30)
			dst.holds(bins)
		}
	}
}

type reading struct {
	Time    int64
	Sensor  int16
	Spare   uint16
	Celsius float32
}

type summary struct {
	Count                uint32
	Sum, Least, Greatest float32
}

func groupByMatches(f *fixture, lengths []int, groupCounts ...int) {
	empty := summary{Least: float32(math.Inf(1)), Greatest: float32(math.Inf(-1))}
	merge := ops.Combine("(T){a.Count + b.Count, a.Sum + b.Sum, fmin(a.Least, b.Least), fmax(a.Greatest, b.Greatest)}", empty)
	summarise := func(dst view[summary], in view[reading]) flow.Command {
		const one = "(T){.Count = 1, .Sum = x.Celsius, .Least = x.Celsius, .Greatest = x.Celsius}"
		return ops.GroupBy(dst.View, ops.Of(in.View), "x.Sensor", one, merge)
	}
	for _, n := range lengths {
		for _, groups := range groupCounts {
			// Whole numbers add up exactly in any order.
			readings := generate(n, func(int) reading {
				return reading{Sensor: int16(f.rng.IntN(groups+2) - 1), Celsius: float32(1 + f.rng.IntN(99))}
			})
			want := slices.Repeat([]summary{{Count: 1, Sum: 50, Least: 50, Greatest: 50}}, groups)
			dst := upload(f, want)
			f.run(summarise(dst, upload(f, readings)))
			for _, r := range readings {
				if r.Sensor >= 0 && int(r.Sensor) < groups {
					s := &want[r.Sensor]
					*s = summary{s.Count + 1, s.Sum + r.Celsius, min(s.Least, r.Celsius), max(s.Greatest, r.Celsius)}
				}
			}
			dst.holds(want)
		}
	}

	in := upload(f, generate(705, func(i int) reading { return reading{Sensor: int16(i % 3), Celsius: f.rng.Float32()} }))
	first, second := upload(f, []summary{empty, empty, empty}), upload(f, []summary{empty, empty, empty})
	f.run(summarise(first, in), summarise(second, in))
	equal(f, "the same floats, added again", second.read(), first.read())
}

func scatterKeepsTheLastOfEachKey(f *fixture) {
	for _, n := range f.fewLengths() {
		for _, slots := range []int{0, 3, 500} {
			keys, want := generate(n, func(int) uint32 { return f.rng.Uint32N(uint32(slots + 2)) }), random[int64](f, slots)
			dst := upload(f, want)
			f.run(ops.Scatter(dst.View, ops.Of(upload(f, keys).View), "x", "i"))
			for i, key := range keys {
				if int(key) < slots {
					want[key] = int64(i)
				}
			}
			dst.holds(want)
		}
	}
}

func sortMatches[T cmp.Ordered](f *fixture, lengths []int, input func(*fixture, int) []T) {
	f.Helper()
	for _, n := range lengths {
		xs := input(f, n)
		x, dst := upload(f, xs), output[T](f, n)
		f.run(ops.Sort(dst.View, ops.Of(x.View)))
		x.holds(xs)
		f.run(ops.Sort(x.View, ops.Of(x.View)))
		slices.SortStableFunc(xs, cmp.Compare)
		dst.holds(xs)
		x.holds(xs)
	}
}

func sortOfSkewedKeysMatches(f *fixture) {
	for _, key := range []func(i int) uint32{
		func(int) uint32 { return 7 },
		func(i int) uint32 { return -uint32(i) },
		func(i int) uint32 { return uint32(i%3) << 31 >> (i % 2) },
		func(int) uint32 { return f.rng.Uint32() >> f.rng.IntN(33) },
	} {
		sortMatches(f, f.fewLengths()[2:], func(_ *fixture, n int) []uint32 { return generate(n, key) })
	}
	for varying := range uint32(16) { // a bit for each byte in which the keys differ
		mask := (varying * 0x00204081 & 0x01010101) * 0xff
		sortMatches(f, []int{67}, func(_ *fixture, n int) []uint32 {
			return generate(n, func(int) uint32 { return f.rng.Uint32()&mask | 0x12345678&^mask })
		})
	}

	xs, ys := random[uint32](f, 200), random[uint32](f, 200)
	x, y := upload(f, xs), upload(f, ys)
	f.run(ops.Sort(y.View, mixed(x, y, 3)))
	y.holds(slices.Sorted(slices.Values(mix(xs, ys, 3))))
}

func sortByIsStable(f *fixture) {
	for _, n := range f.fewLengths() {
		keys := awkwardFloats[float32](f, n)
		readings := generate(n, func(i int) reading { return reading{Time: int64(i), Celsius: keys[i]} })
		x, dst := upload(f, readings), output[reading](f, n)
		f.run(ops.SortBy[float32](dst.View, ops.Of(x.View), "x.Celsius"), ops.SortBy[float32](x.View, ops.Of(x.View), "x.Celsius"))
		slices.SortStableFunc(readings, func(a, b reading) int { return cmp.Compare(a.Celsius, b.Celsius) })
		dst.holds(readings)
		x.holds(readings)
	}
}

// top ranks by some of the bits, so that with few of them many keys are equal, and many are the least of all.
func top(dst, x view[uint32], limit, bits uint32) flow.Command {
	return ops.Top[uint16](dst.View, below(x, limit), "x & bits", ops.Vars{"bits": bits})
}

func topInGo(k int, xs []uint32, limit, bits uint32) []uint32 {
	kept := keepBelow(xs, limit)
	slices.SortStableFunc(kept, func(a, b uint32) int { return cmp.Compare(b&bits, a&bits) })
	return append(kept, make([]uint32, k)...)[:k]
}

func topMatches(f *fixture, lengths []int, ks ...int) {
	for _, n := range lengths {
		xs, rising := random[uint32](f, n), generate(n, func(i int) uint32 { return uint32(i) })
		for _, c := range []struct {
			xs          []uint32
			limit, bits uint32
		}{{xs, 1 << 31, 0xffff}, {xs, 1 << 26, 1}, {rising, math.MaxUint32, 0xffff}} {
			x := upload(f, c.xs)
			for _, k := range ks {
				dst := output[uint32](f, k)
				f.run(top(dst, x, c.limit, c.bits))
				dst.holds(topInGo(k, c.xs, c.limit, c.bits))
			}
			if n < 1000 && c.bits == 1 {
				f.run(top(x, x, c.limit, c.bits))
				x.holds(topInGo(n, c.xs, c.limit, c.bits))
			}
		}
	}
}
