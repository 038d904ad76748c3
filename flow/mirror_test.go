package flow_test

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/layout"
)

// mirror is a buffer with a host model of its contents.
type mirror[T comparable] struct {
	*clmem.Buffer[T]
	model []T
}

// allocMode is one of the ways to allocate that the conformance suite runs its buffer tests over.
type allocMode string

var allocModes = []allocMode{"New", "New+HostMemory", "From", "From+HostMemory", "Wrap", misalignedWrap}

// misalignedWrap starts one element past a page, as a part of a Go slice may.
const misalignedWrap allocMode = "Wrap, misaligned"

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 3)) }

// noise returns random elements. Read as floats of any width, they are finite and normal.
func noise[T any](rng *rand.Rand, n int) []T {
	data := make([]T, n)
	raw := layout.Bytes(data)
	for i := 0; i < len(raw); {
		for bits, end := rng.Uint64(), min(i+8, len(raw)); i < end; i, bits = i+1, bits>>8 {
			raw[i] = byte(bits)&0x9f | 0x20
		}
	}
	return data
}

// vectorAligned returns a copy of data that any vector type may point to.
func vectorAligned[T any](data []T) []T {
	const pageAligned = 64 << 10 // Go gives a large allocation pages of its own
	return append(make([]T, 0, len(data)+pageAligned/len(layout.Bytes(make([]T, 1)))), data...)
}

// newMirror makes a buffer that holds data, which becomes its model.
func newMirror[T comparable](f *fixture, mode allocMode, data []T, opts ...clmem.BufferOption) mirror[T] {
	f.Helper()
	var b *clmem.Buffer[T]
	var err error
	if mode == "New+HostMemory" || mode == "From+HostMemory" {
		opts = append(slices.Clip(opts), clmem.HostMemory())
	}
	switch mode {
	case "From", "From+HostMemory":
		b, err = clmem.From(f.dev, data, opts...)
	case "Wrap":
		b, err = clmem.Wrap(f.dev, vectorAligned(data), opts...)
	case misalignedWrap:
		b, err = clmem.Wrap(f.dev, vectorAligned(slices.Concat(make([]T, 1), data))[1:], opts...)
	default:
		b, err = clmem.New[T](f.dev, len(data), opts...)
		f.check(err)
		loadAnyhow(f, b, data)
	}
	f.check(err)
	return mirror[T]{b, data}
}

// newGridMirror makes a 3D buffer of noise.
func newGridMirror[T comparable](f *fixture, rng *rand.Rand, dims [3]int, opts ...clmem.BufferOption) mirror[T] {
	f.Helper()
	b, err := clmem.New3D[T](f.dev, dims[0], dims[1], dims[2], opts...)
	f.check(err)
	m := mirror[T]{b, noise[T](rng, b.Len())}
	loadAnyhow(f, b, m.model)
	return m
}

// loadAnyhow and fetchByCopy work whatever the buffer's host flags.
func loadAnyhow[T any](f *fixture, dst *clmem.Buffer[T], data []T) {
	f.Helper()
	if info := dst.Info(); !info.NoHostAccess && info.HostAccess != clmem.ReadOnly {
		f.run(flow.Write(dst, data))
		return
	}
	plain, err := clmem.From(f.dev, data)
	f.check(err)
	defer plain.Close()
	f.run(flow.Copy(dst, plain))
}

func fetchByCopy[T any](f *fixture, src clmem.Region[T]) []T {
	f.Helper()
	plain, err := clmem.New[T](f.dev, src.Len())
	f.check(err)
	defer plain.Close()
	data := make([]T, src.Len())
	f.run(flow.Copy(plain, src), flow.Read(data, plain))
	return data
}

func fetch[T any](f *fixture, src clmem.Region[T]) []T {
	f.Helper()
	data, err := flow.ReadAll(f.ctx, src)
	f.check(err)
	return data
}

func (m mirror[T]) sub(f *fixture, lo, hi int) mirror[T] {
	f.Helper()
	b, err := m.Sub(lo, hi)
	f.check(err)
	return mirror[T]{b, m.model[lo:hi]}
}

// verify compares the buffer with its model.
func (m mirror[T]) verify(f *fixture, what string) {
	f.Helper()
	if info := m.Info(); info.NoHostAccess || info.HostAccess == clmem.WriteOnly {
		sameElements(f, what, fetchByCopy(f, m.Buffer), m.model)
	} else {
		sameElements(f, what, fetch(f, m.Buffer), m.model)
	}
}

func sameElements[T comparable](f *fixture, what string, got, want []T) {
	f.Helper()
	if len(got) != len(want) {
		f.Fatalf("%s: got %d elements, want %d", what, len(got), len(want))
	}
	for i := range got {
		if got[i] != want[i] {
			f.Fatalf("%s: element %d of %d is %v, want %v", what, i, len(got), got[i], want[i])
		}
	}
}

// mapOut and mapIn are a Read and a Write by way of a mapping.
func mapOut[T any](dst []T, src clmem.Region[T]) flow.Command {
	return flow.MapFunc(src, flow.ForRead, func(_ context.Context, data []T) error {
		copy(dst, data)
		return nil
	})
}

func mapIn[T any](dst clmem.Region[T], mode flow.MapMode, src []T) flow.Command {
	return flow.MapFunc(dst, mode, func(_ context.Context, data []T) error {
		copy(data, src)
		return nil
	})
}

// mirrorPart is a view, with the index in the model of each of its elements.
type mirrorPart[T comparable] struct {
	clmem.View[T]
	model   []T
	indices []int
}

func (m mirror[T]) slice(lo, hi int) mirrorPart[T] {
	return mirrorPart[T]{m.Slice(lo, hi), m.model, boxIndices([3]int{lo}, [3]int{hi - lo, 1, 1}, 0, 0)}
}

func (m mirror[T]) rect(origin, size [3]int) mirrorPart[T] {
	dims := m.Dims()
	return mirrorPart[T]{m.Rect(origin, size), m.model, boxIndices(origin, size, dims[0], dims[0]*dims[1])}
}

func (m mirror[T]) randomSlice(rng *rand.Rand, n int) mirrorPart[T] {
	lo := rng.IntN(m.Len() - n + 1)
	return m.slice(lo, lo+n)
}

func (m mirror[T]) randomRect(rng *rand.Rand, size [3]int) mirrorPart[T] {
	return m.rect(randomOrigin(rng, m.Dims(), size), size)
}

func (p mirrorPart[T]) get() []T {
	values := make([]T, len(p.indices))
	for i, index := range p.indices {
		values[i] = p.model[index]
	}
	return values
}

// set repeats the values over the part's model.
func (p mirrorPart[T]) set(values []T) {
	for i, index := range p.indices {
		p.model[index] = values[i%len(values)]
	}
}

func (p mirrorPart[T]) overlaps(other mirrorPart[T]) bool {
	elements := make(map[*T]bool, len(p.indices))
	for _, index := range p.indices {
		elements[&p.model[index]] = true
	}
	return slices.ContainsFunc(other.indices, func(index int) bool { return elements[&other.model[index]] })
}

// copyPart copies in the model, and returns the command that does so on the device.
func copyPart[T comparable](dst, src mirrorPart[T]) flow.Command {
	dst.set(src.get())
	return flow.Copy(dst.View, src.View)
}

func boxIndices(origin, size [3]int, rowPitch, slicePitch int) []int {
	indices := make([]int, 0, size[0]*size[1]*size[2])
	for z := range size[2] {
		for y := range size[1] {
			for x := range size[0] {
				indices = append(indices, origin[0]+x+(origin[1]+y)*rowPitch+(origin[2]+z)*slicePitch)
			}
		}
	}
	return indices
}

// randomBoxSize favours whole sides and sides of one, where a rectangle degenerates.
func randomBoxSize(rng *rand.Rand, limit [3]int) (size [3]int) {
	for axis, side := range limit {
		size[axis] = [...]int{1, side, 1 + rng.IntN(side), 1 + rng.IntN(side), 1 + rng.IntN(side)}[rng.IntN(5)]
	}
	return size
}

func randomOrigin(rng *rand.Rand, dims, size [3]int) (origin [3]int) {
	for axis := range origin {
		origin[axis] = rng.IntN(dims[axis] - size[axis] + 1)
	}
	return origin
}
