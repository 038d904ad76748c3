//go:build linux

package flow_test

import (
	"fmt"
	"sync"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// foreignSymbol binds a function of a shared library, as a program that uses Native would.
func foreignSymbol[F any](library, name string) func() (F, error) {
	return sync.OnceValues(func() (fn F, err error) {
		handle, err := purego.Dlopen(library, purego.RTLD_NOW)
		if err == nil {
			purego.RegisterLibFunc(&fn, handle, name)
		}
		return fn, err
	})
}

var (
	clblastSgemm = foreignSymbol[func(layout, transposeA, transposeB int32, m, n, k int, alpha float32,
		a unsafe.Pointer, aOffset, aPitch int, b unsafe.Pointer, bOffset, bPitch int, beta float32,
		c unsafe.Pointer, cOffset, cPitch int, queue, event *unsafe.Pointer) int32]("libclblast.so.1", "CLBlastSgemm")
	clblastClearCache = foreignSymbol[func() int32]("libclblast.so.1", "CLBlastClearCache")
	foreignCopyBuffer = foreignSymbol[func(queue, src, dst unsafe.Pointer, from, to, bytes int,
		waits uint32, list, event *unsafe.Pointer) int32]("libOpenCL.so.1", "clEnqueueCopyBuffer")
)

func foreignStatus(name string, status int32) error {
	if status != 0 {
		return fmt.Errorf("%s returned %d", name, status)
	}
	return nil
}

func TestNativeSGEMMRunsBetweenAWriteAndARead(t *testing.T) {
	if testing.Short() {
		t.Skip("-short does not compile CLBlast's kernels")
	}
	const m, n, k, rowMajor, asItIs = 5, 4, 3, 101, 111
	f := setUp(t) // first, or CLBlast brings a libstdc++ that is too old for some drivers
	sgemm, err := clblastSgemm()
	if err != nil {
		t.Fatalf("%v; install CLBlast (Debian: libclblast1)", err)
	}
	clearCache, err := clblastClearCache()
	f.check(err)
	defer clearCache() // CLBlast keeps programs, and so the context

	inputs, want := make([]float32, 1+m*k+k*n), make([]float32, m*n)
	for i := range inputs {
		inputs[i] = float32(i%7 - 3)
	}
	for i := range want {
		for j := range k {
			want[i] += 2 * inputs[1+i/n*k+j] * inputs[1+m*k+j*n+i%n]
		}
		want[i] += 0.5 * 10
	}
	in, err := clmem.New[float32](f.dev, len(inputs))
	f.check(err)
	out, err := clmem.New[float32](f.dev, 2+m*n)
	f.check(err)
	got, product := make([]float32, m*n), out.Slice(2, 2+m*n)
	f.run(
		flow.Write(in, inputs),
		flow.Fill(product, 10),
		flow.Native("sgemm", func(queue unsafe.Pointer, mem []flow.Mem) error {
			a, b, c := mem[0], mem[1], mem[2]
			return foreignStatus("CLBlastSgemm", sgemm(rowMajor, asItIs, asItIs, m, n, k, 2,
				a.Handle, a.Offset, k, b.Handle, b.Offset, n, 0.5, c.Handle, c.Offset, n, &queue, nil))
		}, flow.In(in.Slice(1, 1+m*k)), flow.In(in.Slice(1+m*k, len(inputs))), product),
		flow.Fill(in, 0),
		flow.Read(got, product),
	)
	sameElements(f, "product", got, want)
}

// foreignCopy is a Copy that the library knows only as a Native command. Then is its function's result.
func foreignCopy(f *fixture, dst, src clmem.Region[uint32], then func() error) flow.Command {
	enqueue, err := foreignCopyBuffer()
	f.check(err)
	return flow.Native("foreign copy", func(queue unsafe.Pointer, mem []flow.Mem) error {
		to, from := mem[0], mem[1]
		status := enqueue(queue, from.Handle, to.Handle, 4*from.Offset, 4*to.Offset, 4*to.Len, 0, nil, nil)
		if status != 0 || then == nil {
			return foreignStatus("clEnqueueCopyBuffer", status)
		}
		return then()
	}, flow.Out(dst), flow.In(src))
}

func TestNativeWorkIsOrderedLikeAnyCommand(t *testing.T) {
	onBothKinds(t, func(f *fixture) {
		unit := subUnit(f)
		parent := newMirror(f, "New", make([]uint32, 3*unit))
		x, y := f.buffer("x", 0), parent.sub(f, unit, 3*unit)
		graph, err := flow.NewGraph(
			f.kernel("add").Over(size).With(x, x, 1),
			foreignCopy(f, y.Slice(3, 3+size), x, nil),
			flow.Fill(x, 0),
			flow.Copy(x, parent.Slice(unit+3, unit+3+size)),
		)
		f.check(err)
		sameElements(f, "the waits of the Native", graph.Steps()[1].WaitsFor, []int{0})
		sameElements(f, "the waits of the Fill", graph.Steps()[2].WaitsFor, []int{1})
		for range 20 {
			f.start(graph)
		}
		f.holds(x, 20)
		copy(y.model[3:], repeat(20))
		parent.verify(f, "parent")
	})
}

func TestNativeFailureSpoilsOnlyItsOutputs(t *testing.T) {
	f := setUp(t)
	x, y := f.buffer("x", 1), f.buffer("y", 2)
	for _, fail := range []func() error{func() error { return errBoom }, func() error { panic(errBoom) }} {
		f.fails(f.try(foreignCopy(f, y, x, fail)), errBoom, "foreign copy")
		f.fails(f.try(flow.Read(repeat(0), y)), flow.ErrSpoiled, "foreign copy")
		f.holds(x, 1)
		f.fails(f.try(foreignCopy(f, x.Slice(0, 1), y.Slice(0, 1), func() error { panic("called on spoiled input") })), flow.ErrSpoiled)
		f.run(flow.Fill(x, 1), foreignCopy(f, y, x, nil))
		f.holds(y, 1)
	}
}

func TestBadNativeUsesAreRefused(t *testing.T) {
	f := setUp(t)
	x, far := f.buffer("x", 1), setUp(t).buffer("far", 1)
	grid := newGridMirror[uint32](f, seeded(1), [3]int{4, 4, 1}, clmem.Name("grid"))
	never := func(unsafe.Pointer, []flow.Mem) error { panic("called") }
	for want, cmd := range map[string]flow.Command{
		"the function is nil":                flow.Native("work", nil, x),
		"it uses no buffer":                  flow.Native("work", never),
		"use 1 is not a buffer":              flow.Native("work", never, x, 3),
		"use 0 is not a buffer":              flow.Native("work", never, nil),
		"x and far are on different devices": flow.Native("work", never, x, far),
		"grid[rect 2x2] is not contiguous":   flow.Native("work", never, grid.Rect([3]int{}, [3]int{2, 2, 1})),
		"slice [0:65] is outside":            flow.Native("work", never, flow.In(x.Slice(0, 65))),
	} {
		f.refuses(cmd, clmem.ErrInvalid, "work", want)
	}
}
