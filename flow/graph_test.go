package flow_test

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

func (f *fixture) graph(cmds ...flow.Command) *flow.Graph {
	f.Helper()
	graph, err := flow.NewGraph(cmds...)
	f.check(err)
	return graph
}

func (f *fixture) waitsAre(graph *flow.Graph, want ...[]int) {
	f.Helper()
	steps := graph.Steps()
	if !slices.EqualFunc(steps, want, func(step flow.Step, waits []int) bool { return slices.Equal(step.WaitsFor, waits) }) {
		f.Errorf("got %v, want the waits %v", steps, want)
	}
}

func TestStepsAreFlatNamedAndReduced(t *testing.T) {
	f := setUp(t)
	x, y, host := f.buffer("x", 0), f.buffer("y", 0), repeat(0)
	inner := f.graph(flow.Group("load", flow.Write(x, host)), flow.Fill(y.Slice(0, 8), 1))
	got := f.graph(flow.Group("frame", inner, f.add(y, x, 1)), flow.Read(host, y), flow.Copy(x, y)).Steps()
	want := []flow.Step{
		{Name: "frame/load/write x"},
		{Name: "frame/fill y[0:8]"},
		{Name: "frame/add", WaitsFor: []int{0, 1}},
		{Name: "read y", WaitsFor: []int{2}}, // the write to host also follows step 0
		{Name: "copy y to x", WaitsFor: []int{2}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestKernelAccessComesFromSignaturesFlagsAndDeclarations(t *testing.T) {
	f := setUp(t)
	a, b, c := f.buffer("a", 0), f.buffer("b", 0), f.buffer("c", 0)
	frozen := zeros[uint32](f, "frozen", size, clmem.KernelAccess(clmem.ReadOnly))
	sum := f.kernel("sum").Over(size)
	f.waitsAre(f.graph(sum.With(a, c, c), sum.With(b, c, c), flow.Fill(c, 1)), nil, nil, []int{0, 1})
	f.waitsAre(f.graph(sum.With(a, c, c), sum.With(a, c, c)), nil, []int{0})
	f.waitsAre(f.graph(sum.With(frozen, c, c), sum.With(frozen, c, c), sum.With(flow.In(c), a, a)), nil, nil, nil)
}

func TestConflictsAreByObjectOnTheDeviceAndByByteOnTheHost(t *testing.T) {
	f := setUp(t)
	n := f.dev.Info().Align / 4
	parent := zeros[uint32](f, "parent", 3*n)
	sub := func(lo, hi int) *clmem.Buffer[uint32] {
		b, err := parent.Sub(lo*n, hi*n)
		f.check(err)
		return b
	}
	f.waitsAre(f.graph(flow.Fill(parent.Slice(0, 1), 1), flow.Fill(parent.Slice(n, n+1), 1)), nil, []int{0})
	f.waitsAre(f.graph(flow.Fill(sub(0, 1), 1), flow.Fill(sub(1, 2), 1), flow.Fill(sub(1, 3), 1), flow.Fill(parent.Slice(0, 1), 1)),
		nil, nil, []int{1}, []int{0, 2})

	a, host := f.buffer("a", 0), make([]uint32, 2*size)
	look := flow.MapFunc(a, flow.ForRead, func(context.Context, []uint32) error { return nil })
	f.waitsAre(f.graph(flow.Read(host[:size], a), flow.Read(host[size:], a), look, flow.Read(host[1:size+1], a)),
		nil, nil, nil, []int{0, 1})
}

func TestStepsOfALongChainThatReadsAConstant(t *testing.T) {
	f := setUp(t)
	a, constant := f.buffer("a", 0), f.buffer("constant", 0)
	link := f.kernel("sum").Over(size).With(a, constant, constant)
	steps := f.graph(flow.Fill(constant, 1), flow.Group("", slices.Repeat([]flow.Command{link}, 50_000)...), flow.Fill(constant, 2)).Steps()
	for i, step := range steps[1:] {
		if !slices.Equal(step.WaitsFor, []int{i}) {
			t.Fatalf("step %d waits for %v", i+1, step.WaitsFor)
		}
	}
}

func TestNewGraphChecksAndRunsNothing(t *testing.T) {
	f := setUp(t)
	a := f.buffer("a", 1)
	graph := f.graph(flow.Fill(a, 2))
	_, err := flow.NewGraph(graph, flow.Read(nil, a))
	f.fails(err, clmem.ErrInvalid, "command 1 (read a)")
	f.holds(a, 1)

	f.check(a.Close())
	f.refuses(graph, clmem.ErrClosed)
	_, err = flow.NewGraph(graph)
	f.fails(err, clmem.ErrClosed)
}

func TestDOTHasBuffersAsNodesAndCommandsAsEdges(t *testing.T) {
	f := setUp(t)
	x, y := f.buffer(`say "x"`, 0), f.buffer("y", 0)
	var dot strings.Builder
	f.check(f.graph(flow.Write(x, repeat(0)), f.add(y, x, 1)).WriteDOT(&dot))
	f.mentions(dot.String(), "digraph", `say \"x\"`, "64 uint32", "host slice 1", "add")
	if edges := strings.Count(dot.String(), "->"); edges != 2 {
		t.Errorf("got %d edges, want 2:\n%s", edges, &dot)
	}
}
