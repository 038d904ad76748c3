package ops_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/cltest"
)

func TestMistakesInCodeAreQuoted(t *testing.T) {
	f := setUp(t)
	in, dst := ops.Of(upload(f, []reading{{}}).View), output[float32](f, 1)
	store := func(code string, vars ...ops.Vars) flow.Command {
		return ops.Store(dst.View, ops.Map[float32](ops.Map[reading](in, "x"), code, vars...))
	}
	for _, c := range []struct {
		cmd   flow.Command
		words []string
	}{
		{store("0.5*gain*t(1) + ofset", ops.Vars{"gain": 2.0, "offset": 1, "t": ops.Table(output[uint8](f, 1).View)}), []string{
			"Map's code, at 1:17: use of undeclared identifier 'ofset'", "\t0.5*gain*t(1) + ofset\n\t                ^\n",
			"it can see: x (reading {Time, Sensor, Spare, Celsius}), i (long), gain (float), offset (long), " +
				"t(k) (uchar), t.len (long), the type T (float)",
		}},
		{store("// °C\r\n\tfloat c = /* ° */ x.Celsus;\r\n\treturn c;"), []string{"at 2:22", "'Celsus'", "struct reading"}},
		{store("x.Celsius +"), []string{"at 1:12: expected expression", "x.Celsius +"}},
		{store("if (x.Sensor) return 1;"), []string{"at 1:24", "return"}},
		{store("1 + add_sat(x.Sensor, n)", ops.Vars{"n": 3}), []string{"at 1:5", "'add_sat'", "cast one"}},
		{store("f(1)", ops.Helpers("float f(float v) {\n\treturn v * gain;\n}")),
			[]string{"the Helpers of Map's code, at 2:13", "return v * gain;"}},
		{ops.Reduce(dst.View, ops.Map[float32](ops.Filter(in, "i > 0"), "i"), ops.Sum[float32]()),
			[]string{"Map's code, at 1:1", "after a Filter"}},
		{ops.Reduce(dst.View, ops.Map[float32](in, "1"), ops.Combine[float32]("a + x", 0)),
			[]string{"Combine's code, at 1:5", "a and b (float)"}},

		// These never reach the compiler.
		{store("float c = 1; c"), []string{"at 1:12: statements need a return"}},
		{store("1); } kernel void k() { (0"), []string{"at 1:2: this ')' has no partner"}},
		{store("sqrt(1 + (2)"), []string{"at 1:5: this '(' is not closed"}},
		{store("1 /* one"), []string{"at 1:3: this comment does not end"}},
		{store("1\x00"), []string{"NUL"}},
		{ops.Top[float32](dst.View, ops.Map[float32](in, "1"), "x]"), []string{"Top's key, at 1:2"}},
	} {
		err := f.refuses(c.cmd, c.words...)
		rejected, ok := errors.AsType[*flow.BuildError](err)
		if !ok {
			t.Fatalf("this is no BuildError: %v", err)
		}
		if !strings.Contains(rejected.Error(), ", in `") {
			t.Errorf("the BuildError quotes no code: %v", rejected)
		}
		for _, generated := range []string{"__", "clflow_", "_cl_", "PARAMS", "0.5f"} {
			if strings.Contains(err.Error()+rejected.Log, generated) {
				t.Errorf("%q is generated source, in: %v\n%s", generated, err, rejected.Log)
			}
		}
	}

	t.Setenv("CLFLOW_OPS_SOURCE", "1")
	_ = f.refuses(store("const int c = 1; c = 2; return c;"), "kernel void store(")
}

func TestMistakesInGoAreRefused(t *testing.T) {
	f := setUp(t)
	buffer := func(dev *clmem.Device, name string, opts ...clmem.BufferOption) *clmem.Buffer[uint32] {
		b, err := clmem.New[uint32](dev, 8, append(opts, clmem.Name(name))...)
		f.check(err)
		return b
	}
	x, y, foreign := buffer(f.dev, "x"), buffer(f.dev, "y"), buffer(cltest.Open(t), "foreign")
	readOnly, writeOnly := buffer(f.dev, "r", clmem.KernelAccess(clmem.ReadOnly)), buffer(f.dev, "w", clmem.KernelAccess(clmem.WriteOnly))
	in, sum, one := ops.Of(x), ops.Sum[uint32](), buffer(f.dev, "one").Slice(0, 1)
	odd, records := ops.Filter(in, "x & 1"), output[reading](f, 8).View
	with := func(vars ...ops.Vars) flow.Command { return ops.Store(y, ops.Map[uint32](in, "x", vars...)) }
	var nowhere *clmem.Buffer[uint32]

	for want, cmds := range map[string][]flow.Command{
		"is no identifier, or is reserved": {with(ops.Vars{"a b": 1}), with(ops.Vars{"": 1}),
			with(ops.Vars{"float4": 1}), with(ops.Vars{"kernel": 1})},
		"a meaning of its own": {
			with(ops.Vars{"x": 1}), with(ops.Vars{"i": 1}), with(ops.Vars{"T": 1}),
			ops.Reduce(one, in, ops.Combine[uint32]("a", 0, ops.Vars{"b": 1})),
		},
		"v is given twice": {with(ops.Vars{"v": 1}, ops.Vars{"v": 1})},
		"variable v: invalid": {with(ops.Vars{"v": nil}), with(ops.Vars{"v": "1"}), with(ops.Vars{"v": true}),
			with(ops.Vars{"v": nowhere}), with(ops.Vars{"v": ops.Lookup{}})},
		"flow.Ref":           {with(ops.Vars{"v": new(int)}), with(ops.Vars{"v": flow.In(x)}), with(ops.Vars{"v": flow.Ref[int](nil)})},
		"(float v): invalid": {with(ops.Vars{"v": math.MaxFloat64}), with(ops.Vars{"v": flow.Ref(new(1e300))})},
		"pass an array":      {with(ops.Vars{"v": []float32{1}})},
		"and pass a Table":   {with(ops.Vars{"v": [1 << 16]float32{}})},
		"it has 7 elements":  {with(ops.Vars{"v": x.Slice(0, 7)}), with(ops.Vars{"v": ops.Range(7)})},
		"it is filtered":     {with(ops.Vars{"v": odd})},
		"after a Filter": {ops.Pack(y, one, ops.Filter(odd, "v", ops.Vars{"v": x})),
			ops.GroupBy(y, odd, "0", "v", sum, ops.Vars{"v": in})},
		"an Op has no position": {ops.Reduce(one, in, ops.Combine[uint32]("a", 0, ops.Vars{"v": x}))},
		"Pack it first": {ops.Store(y, odd), ops.Scan(y, odd, sum), ops.ExclusiveScan(y, odd, sum),
			ops.Sort(y, odd), ops.SortBy[uint32](y, odd, "x"), ops.Pack(y, one, ops.Unique(odd))},
		"dst has 1 elements": {ops.Store(one, in), ops.Scan(one, in, sum), ops.Sort(one, in),
			ops.SortBy[uint32](one, in, "x"), ops.Pack(y.Slice(0, 1), one, odd)},
		"must have one element": {ops.Reduce(y, in, sum), ops.Pack(y, readOnly, odd)},
		"the same elements": {ops.Store(x.Slice(0, 7), ops.Of(x.Slice(1, 8))), ops.Top[uint32](x.Slice(0, 2), in, "x"),
			ops.Pack(x, one, ops.Of(x.Slice(0, 7)))},
		"which is a Table": {with(ops.Vars{"t": ops.Table(y)}),
			ops.Scan(y, in, ops.Combine[uint32]("a", 0, ops.Vars{"t": ops.Table(y.Slice(7, 8))}))},
		"overlaps the input x": {ops.Reduce(x.Slice(0, 1), in, sum), ops.GroupBy(x, in, "0", "1", sum),
			ops.Scatter(x, in, "0", "1"), ops.Pack(y, x.Slice(3, 4), odd)},
		"overlaps the count": {ops.Pack(y, y.Slice(7, 8), odd)},
		"on another device":  {ops.Store(foreign, in), with(ops.Vars{"t": ops.Table(foreign)}), ops.Pack(y, foreign.Slice(0, 1), odd)},
		"not contiguous":     {ops.Store(y.Slice(0, 4), ops.Of(x.Reshape(4, 2, 1).Rect([3]int{}, [3]int{2, 2, 1})))},
		"is outside the 8":   {ops.Store(y.Slice(0, 9), in), ops.Store(y, ops.Of(x.Slice(1, 9)))},
		"the buffer is nil":  {ops.Store(nil, in), ops.Sort(nowhere, in), ops.Store(y, ops.Of[uint32](nil)), ops.Pack(y, nil, odd)},
		"is zero; get one": {ops.Store(y, ops.Expr[uint32]{}), ops.Reduce(one, in, ops.Op[uint32]{}),
			with(ops.Vars{"v": ops.Expr[int8]{}})},
		"a length lies between": {ops.Reduce(one, ops.Map[uint32](ops.Range(-1), "x"), sum),
			ops.Reduce(one, ops.Map[uint32](ops.Range(1<<31), "x"), sum)},
		"KernelAccess(ReadOnly)": {ops.Store(readOnly, in)},
		"KernelAccess(WriteOnly": {ops.Store(y, ops.Of(writeOnly)), ops.GroupBy(writeOnly, in, "0", "1", sum)},
		"cannot be a result":     {ops.Store(y, ops.Map[uint32](ops.Map[[3]int32](in, "x"), "1"))},
		"use int32 or int64":     {ops.Store(y, ops.Map[uint32](ops.Map[int](in, "x"), "1"))},
		"numbers, not": {ops.Sort(records, ops.Of(records)), ops.Scan(records, ops.Of(records), ops.Max[reading]()),
			ops.Pack(records, one, ops.Unique(ops.Of(records)))},
		"a key must be a number": {ops.SortBy[complex64](y, in, "x"), ops.Top[reading](y, in, "x")},
	} {
		for _, cmd := range cmds {
			_ = f.refuses(cmd, want)
		}
	}
}

func TestDoublesNeedADeviceThatHasThem(t *testing.T) {
	f := setUp(t, cltest.Describe(func(info *cl.DeviceInfo) { info.Doubles = false }))
	err := flow.Run(f.ctx, ops.Store(output[float64](f, 1).View, ops.Map[float64](ops.Range(1), "x")))
	if !errors.Is(err, clmem.ErrUnsupported) {
		t.Errorf("got error %v", err)
	}
}

func TestMistakesInRowsAndSearchesAreRefused(t *testing.T) {
	f := setUp(t)
	x, y, ends := output[uint32](f, 8).View, output[uint32](f, 8).View, output[uint32](f, 8).View
	foreign, err := clmem.New[uint32](cltest.Open(t), 8)
	f.check(err)
	in, sum, records := ops.Of(x), ops.Sum[uint32](), output[reading](f, 8).View
	for want, cmds := range map[string][]flow.Command{
		"not 3 rows of equal length": {ops.ReduceRows(y.Slice(0, 3), in, sum)},
		"not 0 rows":                 {ops.ReduceRows(y.Slice(0, 0), in, sum)},
		"not whole rows of":          {ops.ReduceColumns(y.Slice(0, 3), in, sum), ops.ReduceColumns(y.Slice(0, 0), in, sum)},
		"and ends 7":                 {ops.ReduceSegments(y, in, ends.Slice(0, 7), sum)},
		"overlaps the input": {
			ops.ReduceRows(x, in, sum), ops.ReduceColumns(x.Slice(0, 2), in, sum), ops.ReduceSegments(x, in, ends, sum),
			ops.ReduceSegments(y, in, y, sum), ops.Search(y, y.Slice(7, 8), in),
		},
		"on another device":     {ops.ReduceSegments(y, in, foreign, sum), ops.Search(y, foreign, in)},
		"the buffer is nil":     {ops.ReduceSegments(y, in, nil, sum), ops.Search(y, nil, in)},
		"Pack it first":         {ops.Search(y, ends, ops.Filter(in, "x"))},
		"dst has 7 elements":    {ops.Search(y.Slice(0, 7), ends, in)},
		"Search is for numbers": {ops.Search(y, records, ops.Of(records))},
	} {
		for _, cmd := range cmds {
			_ = f.refuses(cmd, want)
		}
	}
}
