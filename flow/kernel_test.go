package flow_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

const argumentSource = `
typedef float real;
typedef struct { int count; float4 position; } particle;

kernel void integers(global long *out, char a, uchar b, short c, ushort d, int e, uint f, long g, ulong h) {
	out[0] = a; out[1] = b; out[2] = c; out[3] = d; out[4] = e; out[5] = f; out[6] = g; out[7] = h;
}
kernel void floats(global float4 *out, float a, float2 b, float3 c, real d, particle e) {
	out[0] = (float4)(a, b, d);
	out[1] = (float4)(c, e.count);
	out[2] = e.position;
}
kernel void trusted(global real *out, global const uint *maybe) { out[0] = maybe ? 1 : 2; }
kernel void scale(global uint *out, uchar by) { out[get_global_id(0)] *= by; }
kernel __attribute__((reqd_work_group_size(4, 1, 1)))
void reverse(global uint *data, local uint *scratch) {
	scratch[get_local_id(0)] = data[get_global_id(0)];
	barrier(CLK_LOCAL_MEM_FENCE);
	data[get_global_id(0)] = scratch[3 - get_local_id(0)];
}`

type particleArg struct {
	Count    int32
	_        [3]int32
	Position [4]float32
}

func (f *fixture) build(source string, opts ...flow.BuildOption) *flow.Program {
	f.Helper()
	program, err := flow.Build(f.dev, source, opts...)
	f.check(err)
	return program
}

func contentsOf[T any](f *fixture, r clmem.Region[T]) []T {
	f.Helper()
	data, err := flow.ReadAll(f.ctx, r)
	f.check(err)
	return data
}

func zeros[T any](f *fixture, name string, n int, opts ...clmem.BufferOption) *clmem.Buffer[T] {
	f.Helper()
	b, err := clmem.New[T](f.dev, n, append(opts, clmem.Name(name))...)
	f.check(err)
	return b
}

func TestArgumentsArriveAsTheirParametersTypes(t *testing.T) {
	f := setUp(t)
	program := f.build(argumentSource)
	longs, floats := zeros[[8]int64](f, "longs", 1), zeros[[3][4]float32](f, "floats", 1)
	type named int16
	f.run(
		program.Kernel("integers").Over(1).With(longs, -128, 255.0, named(-3), int8(4), uint64(5), math.MaxUint32, math.MinInt64, uint(8)),
		program.Kernel("floats").Over(1).With(floats, 0.1, complex64(2+3i), [3]float32{5, 6, 7}, float32(4),
			particleArg{Count: 8, Position: [4]float32{9, 10, 11, 12}}),
	)
	if got, want := contentsOf(f, longs)[0], [8]int64{-128, 255, -3, 4, 5, math.MaxUint32, math.MinInt64, 8}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
	if got, want := contentsOf(f, floats)[0], [3][4]float32{{0.1, 2, 3, 4}, {5, 6, 7, 8}, {9, 10, 11, 12}}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}

	out := zeros[float32](f, "out", 1)
	f.run(program.Kernel("trusted").Over(1).With(out, zeros[uint32](f, "empty", 0)))
	if got := contentsOf(f, out)[0]; got != 2 {
		t.Errorf("an empty buffer was not NULL: got %v", got)
	}

	data, err := clmem.From(f.dev, []uint32{1, 2, 3, 4, 5, 6, 7, 8})
	f.check(err)
	f.run(program.Kernel("reverse").Over(8).With(data, flow.Scratch[uint32](4)))
	if got, want := [8]uint32(contentsOf(f, data)), [8]uint32{4, 3, 2, 1, 8, 7, 6, 5}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestBadLaunchesAreRefusedWithTheReason(t *testing.T) {
	f, g := setUp(t), setUp(t)
	program := f.build(argumentSource)
	step := f.dev.Info().Align / 4
	a, out := zeros[uint32](f, "a", 3*step), zeros[float32](f, "out", 12)
	readOnly := zeros[uint32](f, "frozen", size, clmem.KernelAccess(clmem.ReadOnly))
	writeOnly := zeros[uint32](f, "sink", size, clmem.KernelAccess(clmem.WriteOnly))
	scale, reverse, add := program.Kernel("scale").Over(8), program.Kernel("reverse").Over(8), f.kernel("add").Over(8)
	floats := func(vector, typedef, structure any) flow.Command {
		return program.Kernel("floats").Over(1).With(out, 1, vector, [4]float32{}, typedef, structure)
	}
	maxLocal, err := scale.MaxLocal()
	f.check(err)

	for _, test := range []struct {
		cmd  flow.Command
		says string
	}{
		{program.Kernel("scail").Over(1).With(), "floats, integers, reverse, scale, trusted"},
		{flow.Kernel{}.Over(1).With(), "program is nil"},
		{program.Kernel("scale").With(a, 1), "call Over"},
		{scale.Over(1, 1, 1, 1).With(a, 1), "4 dimensions"},
		{scale.Over(-1).With(a, 1), "negative"},
		{scale.Offset(math.MaxInt).With(a, 1), "overflows"},
		{scale.Offset(0, 0).With(a, 1), "offset has 2 dimensions"},
		{scale.Local(3).With(a, 1), "does not divide"},
		{scale.Local(0).With(a, 1), "between 1 and"},
		{scale.Over(maxLocal, 2).Local(maxLocal, 2).With(a, 1), "local size"},
		{reverse.Local(2).With(a, flow.Scratch[uint32](4)), "reqd_work_group_size"},
		{scale.With(a), "scale(uint* out, uchar by) takes 2"},
		{scale.With(a, 256), "argument 1 (uchar by): invalid argument: uchar cannot hold 256"},
		{scale.With(a, -1), "cannot hold -1"},
		{scale.With(a, 1.5), "cannot hold 1.5"},
		{scale.With(a, "1"), "string"},
		{scale.With(a, true), "uint8"},
		{scale.With(a, nil), "nil"},
		{scale.With(a, flow.Ref[int](nil)), "nil"},
		{scale.With(a, a), "takes a value, not a"},
		{scale.With([]uint32{1}, 1), "takes a buffer or a view, not []uint32"},
		{scale.With(out, 1), "uint* needs elements made of uint32, not float32"},
		{scale.With(a.Slice(1, 9), 1), "alignment"},
		{scale.With(a.Slice(0, 4*step), 1), "outside"},
		{scale.With(g.buffer("foreign", 0), 1), "foreign is on device"},
		{scale.With(flow.Out(readOnly), 1), "KernelAccess(ReadOnly)"},
		{add.With(a, writeOnly, 1), "KernelAccess(WriteOnly)"},
		{add.With(a, flow.Out(a), 1), "const"},
		{add.With(a.Slice(0, 2*step), a.Slice(step, 3*step), 1), "overlap"},
		{reverse.With(a, a), "takes Scratch"},
		{reverse.With(a, flow.Scratch[float32](4)), "made of uint32"},
		{reverse.With(a, flow.Scratch[uint32](-1)), "negative"},
		{reverse.With(a, flow.Scratch[uint32](int(f.dev.Info().LocalMemory))), "local memory"},
		{floats([2]int32{}, float32(1), particleArg{}), "float2 needs [2]float32"},
		{floats(complex64(1), 1e39, particleArg{}), "real (float) cannot hold 1e+39"},
		{floats(complex64(1), float32(1), [5]float32{}), "particle has 32 bytes"},
	} {
		if err := f.try(test.cmd); !errors.Is(err, clmem.ErrInvalid) || !strings.Contains(err.Error(), test.says) {
			t.Errorf("got %v, want ErrInvalid with %q", err, test.says)
		}
	}
}

func TestRefIsCopiedAtEachStart(t *testing.T) {
	f := setUp(t)
	a, by := f.buffer("a", 1), 1000
	graph, err := flow.NewGraph(f.build(argumentSource).Kernel("scale").Over(size).With(a, flow.Ref(&by)))
	f.check(err)
	f.refuses(graph, clmem.ErrInvalid, "cannot hold 1000")

	m, _ := f.claim(a, flow.ForRead) // so that nothing runs before by changes
	for _, by = range []int{2, 3, 3, 5} {
		f.start(graph)
	}
	by = 0
	m.Unmap()
	f.holds(a, 2*3*3*5)
}

func TestViewsOfOneBufferMayBeArgumentsOfOneKernel(t *testing.T) {
	f := setUp(t)
	n := f.dev.Info().Align / 4
	a := zeros[uint32](f, "a", 3*n)
	low, middle, high := a.Slice(0, n), a.Slice(n, 2*n), a.Slice(2*n, 3*n)
	f.run(f.add(middle, low, 1), f.add(middle, middle, 1), f.add(high, middle, 1), f.add(low, high, 1))
	f.holds(low, 4)
	f.holds(middle, 2)
	f.holds(high, 3)
}

// A new buffer may get the handle of a freed one, which must not pass for an unchanged argument.
func TestKernelSeesEachNewBuffer(t *testing.T) {
	f := setUp(t)
	total := f.buffer("total", 0)
	for i := range uint32(20) {
		term := f.buffer("term", i)
		f.run(f.kernel("sum").Over(size).With(total, term, term))
		f.check(term.Close())
		receive(f, term.Released())
	}
	f.holds(total, 19*20)
}
