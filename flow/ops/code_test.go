package ops_test

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/layout"
)

func stored[T any](f *fixture, n int, in ops.Expr[T]) []T {
	f.Helper()
	dst := output[T](f, n)
	f.run(ops.Store(dst.View, in))
	return dst.read()
}

// Some of the names are those that the generated code uses itself.
func TestVariablesOfEveryKind(t *testing.T) {
	type point struct {
		X    float32
		Tag  uint8
		Turn complex64
	}
	type result struct {
		Names, Sequences, Arrays, Tables, Ref int64
		Moved                                 point
	}
	f := setUp(t)
	rows := upload(f, [][3]int16{{1, 2, 3}, {4, 5, 6}})
	vectors := upload(f, [][4]int32{{1, 2, 3, 4}, {5, 6, 7, 8}})
	points := upload(f, []point{{X: 1.5, Tag: 9, Turn: 2i}})
	squares, offset := ops.Map[int64](ops.Range(2), "x*x + 10"), 0
	vars := ops.Vars{
		"n": 1, "dst": int8(2), "fetch": uint16(3), "PARAMS": uint(4), "origin": 5, "min": 6, "x1": 7, "Item": 8,
		"vector": vectors.View, "square": squares, "weights": [3]int32{100, 10, 1}, "shift": point{X: 0.25, Turn: 1},
		"t": ops.Table(rows.View), "step": ops.Table(points.View), "none": ops.Table(vectors.Slice(0, 0)), "offset": flow.Ref(&offset),
	}
	in := ops.Map[result](ops.Of(rows.View), `
		T r = {.Ref = offset + i};
		r.Names = n + dst + fetch + PARAMS + origin + min(min, 99L) + x1 + Item; // min is a variable and a function
		r.Sequences = vector.w + square;
		for (int i = 0; i < 3; i++) r.Arrays += x[i] * weights[i];
		r.Tables = t(i + 1)[2] + t(t(0)[0] - 2)[0] + 100*t.len + none(0).x + none.len;
		r.Moved = step(i);
		r.Moved.X += shift.X;
		r.Moved.Turn += shift.Turn;
		return r;`, vars)
	clear(vars)

	dst := output[result](f, 2)
	cmd := ops.Store(dst.View, in)
	for _, offset = range []int{5, 1 << 40} {
		f.run(cmd)
		want := []result{
			{36, 14, 123, 206, int64(offset), point{1.75, 9, 1 + 2i}},
			{36, 19, 456, 200, int64(offset) + 1, point{0.25, 0, 1}},
		}
		if got := dst.read(); !slices.Equal(got, want) {
			t.Errorf("got  %v\nwant %v", got, want)
		}
	}
}

func TestEachPieceOfCodeDecidesOnDoubles(t *testing.T) {
	f := setUp(t)
	// Each piece notes the sizes of a literal, a constant, a variable and a helper's literal, as digits.
	const sizes = "x*10000 + 1000*sizeof(1.8) + 100*sizeof(M_PI) + 10*sizeof(v) + size()"
	helper, v := ops.Helpers("int size(void) { return sizeof(1e-3); }"), ops.Vars{"v": 0.5}
	doubles, err := clmem.New[float64](f.dev, 1)
	f.check(err)
	in := ops.Map[int64](ops.Range(1), sizes, helper, v)
	in = ops.Map[int64](in, sizes, helper, v, ops.Vars{"t": ops.Table(doubles)})
	in = ops.Map[int64](in, sizes, helper, v)
	if !f.dev.Info().Doubles {
		if err := flow.Run(f.ctx, ops.Store(output[int64](f, 1).View, in)); !errors.Is(err, clmem.ErrUnsupported) {
			t.Errorf("got error %v", err)
		}
		return
	}
	equal(f, "the sizes", stored(f, 1, in), []int64{4444_8888_4444})
}

func TestHelpersBelongToThePiecesThatTakeThem(t *testing.T) {
	type pair struct{ A, B int32 }
	f := setUp(t)
	base := ops.Helpers("\ufeff#define TWICE(v) \\\r\n (2*(v))\r\nconstant int primes[] = {2, 3, 5};\r\nenum { ONE = 1, TWO };")
	first := ops.Helpers(`
		struct wide { long v; };
		pair combine(struct wide w) { return (pair){TWICE(w.v), primes[TWO]}; }`)
	second := ops.Helpers("T combine(pair p) { return p.A * p.B; }")
	merged := maps.Clone(second)
	maps.Copy(merged, base)

	pairs := ops.Map[pair](ops.Range(3), "combine((struct wide){x})", base, first, base)
	products := ops.Map[int32](pairs, "combine(x) + ONE; // a semicolon may end an expression", merged)
	equal(f, "the products", stored(f, 3, products), []int32{1, 11, 21})
}

func TestHelpersThatAPieceDoesNotCallMayHaveOtherTypes(t *testing.T) {
	type tally struct{ Count, Sum int32 }
	f := setUp(t)
	shared := ops.Helpers(`
		static tally start(int sum);
		T one(int v) {
			#pragma unroll
			for (int k = 0; k < 2; k++) v++;
			return (T){.Count = start(v).Count, .Sum = v};
		}
		static __attribute__((always_inline)) tally start(int sum) { return (tally){1, sum}; }
		int low(int v) { return v & 1; }
		#define PARITY(v) low(v)`)
	dst := upload(f, make([]tally, 2))
	f.run(ops.GroupBy(dst.View, ops.Range(3), "PARITY(x)", "one(x)", ops.Combine("(T){a.Count + b.Count, a.Sum + b.Sum}", tally{}), shared))
	dst.holds([]tally{{2, 6}, {1, 3}})
}

func TestNamesInCodeMeanWhatTheyDoInC(t *testing.T) {
	f := setUp(t)
	helpers := ops.Helpers(`
		#define SIDES int w, h
		constant int HALF_WIDTH = 3, x = -1, i = -1, a = -1;
		typedef struct { SIDES; int area; } box;
		int area(box b) { return b.w*b.h + b.area; }`)
	vars := ops.Vars{"n": 100, "FP_SCALE": 2}
	in := ops.Map[int64](ops.Range(2), "struct { long n; } s = {n}; return s.n + area((box){x, HALF_WIDTH, 10});", helpers, vars)
	in = ops.Map[int64](in, "#if 1\nx*FP_SCALE + HALF_WIDTH + i\n#endif", helpers, vars)
	dst := output[int64](f, 2)
	f.run(ops.Scan(dst.View, in, ops.Combine[int64]("a + b", 0, helpers)))
	dst.holds([]int64{223, 223 + 230})
}

func TestCodeChangesOnlyItsOwnCopyOfAnArray(t *testing.T) {
	f := setUp(t)
	xs := [][3]int32{{3, 1, 2}, {3, 1, 5}, {0, 9, 4}}
	in, dst, count := ops.Of(upload(f, xs).View), output[[3]int32](f, 3), output[uint32](f, 1)
	f.run(ops.Pack(dst.View, count.View,
		ops.UniqueBy[int32](in, "y[1] = 0; return (x[0] *= 2) + (w[0] += x[1]);", ops.Vars{"w": [3]int32{}, "y": in})))
	count.holds([]uint32{2})
	equal(f, "the distinct rows", dst.read()[:2], [][3]int32{xs[0], xs[2]})
}

func TestArraysOfArraysAndOfComplexNumbers(t *testing.T) {
	f := setUp(t)
	grids := upload(f, [][2][3]int32{{{1, 2, 3}, {4, 5, 6}}, {{0, 8, 9}, {3, 2, 1}}})
	sums := ops.Map[int32](ops.Of(grids.View), "100*x[1][2] + 10*w[1][0] + t(1)[1][1]",
		ops.Vars{"w": [2][3]int8{{}, {7}}, "t": ops.Table(grids.View)})
	equal(f, "the sums", stored(f, 2, sums), []int32{672, 172})

	if f.dev.Info().Doubles {
		// The view is aligned as Go aligns a complex128, which is half of what C does.
		rows := clmem.Cast[[3]complex128](upload(f, []float64{1, 2, 3, 4, 5, 6}).View)
		equal(f, "the complex sum", stored(f, 1, ops.Map[complex128](ops.Of(rows), "x[0] + x[2]")), []complex128{6 + 8i})
	}
}

func TestUniqueComparesNeighbours(t *testing.T) {
	f := setUp(t)
	for _, n := range f.fewLengths() {
		xs := awkwardFloats[float32](f, n)
		x, count := upload(f, xs), output[uint32](f, 1)
		// The condition is a fraction, which holds although it would be 0 as an integer.
		distinct := ops.Filter(ops.UniqueBy[float32](ops.Of(x.View), "fabs(x)"), "isinf(x) ? 0 : 0.5")
		f.run(ops.Pack(x.View, count.View, distinct))
		want := slices.CompactFunc(xs, func(a, b float32) bool { return cmp.Compare(math.Abs(float64(a)), math.Abs(float64(b))) == 0 })
		want = slices.DeleteFunc(want, func(x float32) bool { return math.IsInf(float64(x), 0) })
		count.holds([]uint32{uint32(len(want))})
		equal(f, "the distinct numbers", x.read()[:len(want)], want)
	}
}

func TestBuiltInOperatorsOnOtherTypes(t *testing.T) {
	f := setUp(t)
	greatest := output[[2]int8](f, 1)
	for _, c := range []struct{ in, want [][2]int8 }{{nil, [][2]int8{{-128, -128}}}, {[][2]int8{{-5, 3}, {-7, 4}}, [][2]int8{{-5, 4}}}} {
		f.run(ops.Reduce(greatest.View, ops.Of(upload(f, c.in).View), ops.Max[[2]int8]()))
		greatest.holds(c.want)
	}
	n, sum := math.MaxInt32, output[int64](f, 1) // the longest sequence
	if f.simulated() {
		n = 100_003
	}
	f.run(ops.Reduce(sum.View, ops.Range(n), ops.Sum[int64]()))
	sum.holds([]int64{int64(n) * int64(n-1) / 2})
}

func TestAWholeStructIsStoredAtTheStartOfAView(t *testing.T) {
	type track struct {
		Score int32
		Pos   [3]float32
	}
	f := setUp(t)
	xs := []track{{2, [3]float32{1, 2, 3}}, {1, [3]float32{4, 5, 6}}}
	in, best, last := ops.Of(upload(f, xs).View), output[track](f, 1), output[track](f, 1)
	f.run(ops.Reduce(best.View, in, ops.Combine("a.Score > b.Score ? a : b", track{})), ops.Scatter(last.View, in, "0", "x"))
	best.holds(xs[:1])
	last.holds(xs[1:])
}

func TestViewsOfOtherKinds(t *testing.T) {
	f := setUp(t)
	xs := random[uint32](f, 150)
	want := slices.Sorted(slices.Values(xs))

	writeOnly, err := clmem.New[uint32](f.dev, len(xs), clmem.KernelAccess(clmem.WriteOnly))
	f.check(err)
	bytes := upload(f, append([]byte{0}, layout.Bytes(xs)...))
	temp, got := clmem.Temp[uint32](f.dev, len(xs)), make([]uint32, len(xs))
	f.run(
		ops.Sort(temp, ops.Of(clmem.Cast[uint32](bytes.Slice(1, bytes.Len())))),
		ops.Sort(writeOnly.Reshape(10, 15, 1), ops.Of(temp)),
		flow.Read(got, writeOnly),
	)
	equal(f, "the sorted numbers", got, want)

	both := upload(f, slices.Concat(xs, xs))
	f.run(ops.Sort(both.Slice(150, 300), ops.Of(both.Slice(0, 150))))
	both.holds(slices.Concat(xs, want))
}
