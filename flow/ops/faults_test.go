package ops_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
)

func TestAFaultFailsItsCommandAndNothingElse(t *testing.T) {
	f := setUp(t)
	x, dst := upload(f, []int32{1, 2, 0, 1}), output[int32](f, 4)
	vars := ops.Vars{"w": [3]int32{1, 2, 3}, "v": [4]int32{1, 2, 3, 4}, "u": uint32(7)}
	helpers := ops.Helpers("int at(const int *p, long k) { return p[k]; }")
	for code, want := range map[string]string{
		"1 + 100 / x":              "Map's code: integer division by zero, in `100 / x`",
		"(v % (int4)(x)).x":        "integer division by zero, in `v % (int4)(x)`",
		"w[x * 100000000]":         "index out of range for 3 elements, in `w[x * 100000000]`",
		"v[x - 1]":                 "index out of range for 4 elements",
		"at(w + 1, x)":             "the Helpers of Map's code: index out of range, in `p[k]`",
		"vload2(x & 1, w).x":       "index out of range",
		"at(w + 1, -x)":            "index out of range",
		"min(v, x * 4294967296).x": "the type int cannot hold this number",
		"any((uint2)(u) > x - 1)":  "the type uint cannot hold this number",
		"((ulong)u - 5*x) / 2":     "a negative number meets an unsigned one",
		"((ulong)u - 5*x) >> 1":    "a negative number meets an unsigned one",
		"u % (2*x - 1)":            "a negative number meets an unsigned one",
		"int s = 0; for (int k = 0; k < 3; k++) { k += x; s += w[k]; } return s;": "`w[k]`",
	} {
		got := make([]int32, 4)
		err := flow.Run(f.ctx, ops.Store(dst.View, ops.Map[int32](ops.Of(x.View), code, vars, helpers)), flow.Read(got, dst.View))
		if !errors.Is(err, clmem.ErrInvalid) || !errors.Is(err, flow.ErrSpoiled) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got error %v, want %q", code, err, want)
		}
	}
	f.run(ops.Store(dst.View, ops.Map[int32](ops.Of(x.View), "x ? 100 / x : w[x]", vars)))
	dst.holds([]int32{100, 50, 1, 100})
}

func TestEveryCommandReportsAFault(t *testing.T) {
	onBothFamilies(t, func(f *fixture, _ bool) {
		const n = 131
		x, dst, count := upload(f, generate(n, func(i int) int32 { return int32(i - 100) })), output[int32](f, n), output[uint32](f, 1)
		in := ops.Of(x.View)
		for name, cmd := range map[string]flow.Command{
			"pack":    ops.Pack(dst.View, count.View, ops.Filter(in, "5 / x")),
			"combine": ops.Scan(dst.View, in, ops.Combine[int32]("a + b + 0 * (1 / (b + 99))", 0)),
			"group":   ops.GroupBy(dst.View, in, "5 / x", "x", ops.Sum[int32]()),
			"top":     ops.Top[int32](dst.Slice(0, 3), in, "5 / x"),
		} {
			err := flow.Run(f.ctx, flow.Recover(dst.View), cmd)
			if err == nil || !strings.Contains(err.Error(), "division by zero") {
				f.Errorf("%s: got error %v", name, err)
			}
		}
		if err := flow.Run(f.ctx, flow.Read(make([]uint32, 1), count.View)); !errors.Is(err, flow.ErrSpoiled) {
			f.Errorf("reading the count of the failed Pack: got error %v", err)
		}
	})
}

func TestCodeThatCannotFaultHasNoCheck(t *testing.T) {
	f := setUp(t)
	x, dst := upload(f, []uint32{1}), output[uint32](f, 1)
	steps := func(code string) int {
		graph, err := flow.NewGraph(ops.Store(dst.View, ops.Map[uint32](ops.Of(x.View), code, ops.Vars{"w": [10]uint32{}, "n": 3})))
		f.check(err)
		return len(graph.Steps())
	}
	const safe = `uint s = x / 3 + x % (x | 1) + x / max(n, 1) + w[x % 10] + w[x & 7] + w[clamp(n, 0, 9)] + w[x > 3] + (uint)(1.0f / x);
		int last = min(x, 9u);
		for (int k = 0; k < 10; k++) s += w[k] + w[last] + w[9 - k];
		return s;`
	if got, checked := steps(safe), steps("x / n"); got != 1 || checked != 2 {
		t.Errorf("got %d and %d steps, want 1 and 2", got, checked)
	}
}

func TestLongSumsOfFloatsKeepTheirDigits(t *testing.T) {
	type tally struct {
		Count uint32
		Sum   float32
	}
	f := setUp(t)
	n := 1 << 25
	if f.simulated() {
		n = 1 << 10
	}
	values := ops.Map[float32](ops.Range(n), "20.1")
	few, many, scanned := upload(f, make([]float32, 2)), upload(f, make([]float32, n/4)), clmem.Temp[float32](f.dev, n)
	total, last := output[tally](f, 1), make([]float32, 1)
	f.run(
		ops.GroupBy(few.View, values, "1", "x", ops.Sum[float32]()),
		ops.GroupBy(many.View, values, "1", "x", ops.Sum[float32]()),
		ops.Reduce(total.View, ops.Map[tally](values, "(T){1, x}"), ops.Combine("(T){a.Count + b.Count, a.Sum + b.Sum}", tally{})),
		ops.Scan(scanned, values, ops.Sum[float32]()),
		flow.Read(last, scanned.Slice(n-1, n)),
	)
	sums := map[string]float32{"few groups": few.read()[1], "many": many.read()[1], "structs": total.read()[0].Sum, "scan": last[0]}
	for name, sum := range sums {
		if mean := float64(sum) / float64(n); math.Abs(mean/20.1-1) > 1e-4 {
			t.Errorf("%s: the mean is %v", name, mean)
		}
	}
}

func TestVectorsAtAnyAddress(t *testing.T) {
	f := setUp(t)
	numbers := upload(f, []float32{1, 2, 3, 4, 5, 6, 7, 8}) // three floats into its buffer
	vectors := clmem.Cast[[4]float32](numbers.View)
	f.run(ops.Scan(vectors, ops.Map[[4]float32](ops.Of(vectors), "2 * x"), ops.Sum[[4]float32]()))
	numbers.holds([]float32{2, 4, 6, 8, 12, 16, 20, 24})
}

func TestPackLeavesTheRestAsItIs(t *testing.T) {
	onBothFamilies(t, func(f *fixture, _ bool) {
		x, count, spare := upload(f, []int32{1, 2, 3, 4}), output[uint32](f, 1), clmem.Temp[int32](f.dev, 4)
		even, got := ops.Filter(ops.Of(x.View), "x % 2 == 0"), make([]int32, 4)
		f.run(flow.Fill(spare, 9))
		f.run(ops.Pack(spare, count.View, even), flow.Read(got, spare), ops.Pack(x.View, count.View, even))
		equal(f, "the Temp", got, []int32{2, 4, 0, 0})
		x.holds([]int32{2, 4, 3, 4})
	})
}
