package flow_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/layout"
)

// reshapedBox is a Rect of the given size in a Reshape of random sides, at a random offset.
func reshapedBox[T comparable](rng *rand.Rand, r clmem.Region[T], model []T, size [3]int) mirrorPart[T] {
	dims := [3]int{size[0] + rng.IntN(4), size[1] + rng.IntN(3), size[2] + rng.IntN(2)}
	n, origin := dims[0]*dims[1]*dims[2], randomOrigin(rng, dims, size)
	lo := []int{rng.IntN(r.Len() - n + 1), r.Len() - n}[rng.IntN(4)/3] // at the very end, drivers' bounds checks matter
	view := r.Slice(lo, lo+n).Reshape(dims[0], dims[1], dims[2]).Rect(origin, size)
	return mirrorPart[T]{view, model[lo:], boxIndices(origin, size, dims[0], dims[0]*dims[1])}
}

// reshapedCommands runs every command that takes a Rect, on boxes of x and y, which may be one buffer.
func reshapedCommands[T comparable](f *fixture, rng *rand.Rand, x, y mirror[T]) {
	for round := range 42 {
		size := randomBoxSize(rng, [3]int{5, 4, 2})
		box, other := reshapedBox(rng, x.Buffer, x.model, size), reshapedBox(rng, y.Buffer, y.model, size)
		at, host := randomHostRect[T](rng, size)
		what := fmt.Sprintf("round %d on %v", round, box.View)
		switch round % 7 {
		case 0:
			box.set(host.get())
			f.run(flow.WriteRect(box.View, host.model, at))
		case 1:
			got := slices.Clone(host.model)
			host.set(box.get())
			f.run(flow.ReadRect(got, box.View, at))
			sameElements(f, what, got, host.model)
		case 2:
			box.set(host.get())
			f.run(flow.Write(box.View, host.get()))
			sameElements(f, what, fetch(f, box.View), box.get())
		case 3:
			pattern := noise[T](rng, []int{1, size[0], box.Len()}[rng.IntN(3)])
			box.set(pattern)
			f.run(flow.Fill(box.View, pattern...), flow.Recover(other.View))
		case 4:
			other = y.randomSlice(rng, box.Len())
			fallthrough
		default:
			if rng.IntN(2) == 0 {
				box, other = other, box
			}
			if box.overlaps(other) {
				f.refuses(flow.Copy(box.View, other.View), clmem.ErrInvalid, "overlap")
			} else {
				f.run(copyPart(box, other))
			}
		}
		x.verify(f, what)
		y.verify(f, what)
	}
}

func reshapedEverywhere[T comparable](f *fixture) {
	rng, n := seeded(5), max(f.dev.Info().Align, 256)
	x, y := newMirror(f, "New", noise[T](rng, 2*n+1)), newMirror(f, misalignedWrap, noise[T](rng, n+3))
	reshapedCommands(f, rng, x, x)
	reshapedCommands(f, rng, x.sub(f, n, 2*n+1), y)
	reshapedCommands(f, rng, x.sub(f, n, 2*n), x.sub(f, 0, 2*n))
	far := setUp(f.T)
	reshapedCommands(f, rng, x.sub(f, n, 2*n), newMirror(far, "From", noise[T](rng, 2*n)).sub(far, n, 2*n))
}

func TestRectsOfAReshapeEqualTheHostModelAtAnyOffset(t *testing.T) {
	f := setUp(t)
	reshapedEverywhere[uint8](f)
	reshapedEverywhere[[3]uint16](f)
	reshapedEverywhere[uint32](f)
}

// Such buffers take part in a copy between devices by way of another.
func TestRectsOfAReshapeCrossDevicesDespiteHostFlags(t *testing.T) {
	near, far, rng := setUp(t), setUp(t), seeded(6)
	unit := subUnit(near)
	hidden := func(f *fixture) mirror[uint32] {
		return newMirror(f, "From", noise[uint32](rng, unit+256), clmem.NoHostAccess()).sub(f, unit, unit+256)
	}
	x, y := hidden(near), hidden(far)
	for range 8 {
		size := randomBoxSize(rng, [3]int{5, 4, 2})
		near.start(copyPart(reshapedBox(rng, y.Buffer, y.model, size), reshapedBox(rng, x.Buffer, x.model, size)))
	}
	y.verify(far, "y")
}

func TestImagesTakeRectsOfAReshape(t *testing.T) {
	f, rng, dims := setUpImages(t), seeded(6), [3]int{5, 4, 2}
	image, err := newTestImage[[4]uint8](f, dims)
	f.check(err)
	unit := subUnit(f)
	parent := newMirror(f, "New", noise[[4]uint8](rng, unit+301))
	for _, x := range slices.Repeat([]mirror[[4]uint8]{parent, parent.sub(f, unit, unit+301)}, 12) {
		size := randomBoxSize(rng, dims)
		origin := randomOrigin(rng, dims, size)
		from, to := reshapedBox(rng, x.Buffer, x.model, size), reshapedBox(rng, x.Buffer, x.model, size)
		to.set(from.get())
		f.start(flow.CopyToImage(image, origin, size, from.View), flow.CopyFromImage(to.View, image, origin, size))
	}
	parent.verify(f, "the buffer")
}

// useAsWords puts r through each kind of command, and returns what its last commands read.
func useAsWords(f *fixture, r clmem.Region[uint32]) (cmds []flow.Command, got, want []uint32) {
	n := r.Len()
	got, want = make([]uint32, n), slices.Repeat([]uint32{11}, n)
	want[0], want[1], want[2], want[n-1] = 12, 13, 12, 14
	return []flow.Command{
		flow.Fill(r, 1),
		flow.Write(r.Slice(0, 1), []uint32{2}),
		mapIn(r.Slice(1, 2), flow.ForUpdate, []uint32{3}),
		flow.Copy(r.Slice(2, 3), r.Slice(0, 1)),
		flow.Fill(r.Slice(n-4, n).Reshape(2, 2, 1).Rect([3]int{1, 1, 0}, [3]int{1, 1, 1}), 4),
		f.kernel("add").Over(n).With(r, r, 10),
		mapOut(got[:n/2], r.Slice(0, n/2)),
		flow.Read(got[n/2:], r.Slice(n/2, n)),
	}, got, want
}

func TestCastsAndReshapesServeWhereverASliceDoes(t *testing.T) {
	onBothKinds(t, func(f *fixture) {
		const n = 4 * size
		skip := f.dev.Info().Align
		try := func(what string, r clmem.Region[uint32]) []uint32 {
			cmds, got, want := useAsWords(f, r)
			f.run(cmds...)
			sameElements(f, what, got, want)
			return want
		}
		for _, mode := range []allocMode{"New", "From+HostMemory", "Wrap"} {
			x := newMirror(f, mode, noise[uint8](seeded(7), skip+n+1))
			for what, bytes := range map[string]clmem.Region[uint8]{"view": x.Slice(skip, skip+n), "sub": x.sub(f, skip, skip+n).Buffer} {
				f.run(flow.Fill(bytes, 0))
				copy(x.model[skip:], layout.Bytes(try(fmt.Sprint(mode, ", ", what), clmem.Cast[uint32](bytes))))
				x.verify(f, fmt.Sprint(mode, ", ", what))
			}
		}
		try("Temp", clmem.Cast[uint32](clmem.Temp[[4]float32](f.dev, size/4)))
		try("part of a Temp", clmem.Cast[uint32](clmem.Temp[uint8](f.dev, skip+n).Slice(skip, skip+n)))
		try("Reshape", f.buffer("x", 0).Reshape(4, 8, 2))
		try("Cast of a Cast", clmem.Cast[uint32](clmem.Cast[[8]uint8](f.buffer("x", 0).Reshape(32, 2, 1))))
		try("Cast of whole rows", clmem.Cast[uint32](clmem.Temp[uint8](f.dev, 2*n).Reshape(n/2, 4, 1).Rect([3]int{}, [3]int{n / 2, 2, 1})))
	})
}

func TestACastMayStartInsideAnElement(t *testing.T) {
	f := setUp(t)
	x := newMirror(f, "New", noise[uint32](seeded(8), 8), clmem.Name("x"))
	triples := clmem.Cast[[3]uint8](clmem.Cast[uint8](x.Buffer).Slice(5, 17))
	f.run(flow.Fill(triples, [3]uint8{1, 2, 3}), mapIn(triples.Slice(1, 2), flow.ForUpdate, [][3]uint8{{7, 8, 9}}))
	copy(layout.Bytes(x.model)[5:], []uint8{1, 2, 3, 7, 8, 9, 1, 2, 3, 1, 2, 3})
	x.verify(f, "x")
	f.mentions(triples.String(), "x[bytes 5:17] as [3]uint8")
	f.refuses(flow.Native("work", func(unsafe.Pointer, []flow.Mem) error { return nil }, triples), clmem.ErrInvalid, "starts at byte 5")
}

func TestACastSpoilsAndHealsOnlyItsBytes(t *testing.T) {
	f := setUp(t)
	x := newMirror(f, "New", make([]uint8, 16))
	f.fails(f.try(failing(clmem.Cast[uint32](x.Buffer).Slice(1, 3))), errBoom)
	f.run(flow.Read(make([]uint8, 4), x.Slice(0, 4)), flow.Read(make([]uint8, 4), x.Slice(12, 16)))
	f.run(flow.Fill(clmem.Cast[uint16](x.Slice(4, 10)), 0))
	f.fails(f.try(flow.Read(make([]uint8, 1), x.Slice(11, 12))), flow.ErrSpoiled)
	f.run(flow.Recover(x.Reshape(2, 8, 1).Rect([3]int{0, 5, 0}, [3]int{2, 1, 1})))
	x.verify(f, "x")
}

func TestBadCastsAndReshapesSurfaceAtStart(t *testing.T) {
	f := setUp(t)
	x, bytes := f.buffer("x", 1), newMirror(f, "New", make([]uint8, 16), clmem.Name("bytes"))
	odd := newMirror(f, misalignedWrap, make([]uint8, 16), clmem.Name("odd"))
	var none [3]int
	box := x.Reshape(8, 8, 1).Rect(none, [3]int{2, 2, 1})
	for want, view := range map[string]clmem.View[uint32]{
		"x has 64 elements, and a Reshape to 8x7 needs 56": x.Reshape(8, 7, 1),
		"a Reshape to 8x8x0 needs 0":                       x.Reshape(8, 8, 0),
		"size -8x-8 is negative":                           x.Reshape(-8, -8, 1),
		"overflows":                                        x.Reshape(math.MaxInt/2+1, 4, 1),
		"x[rect 2x2] has gaps, so it has no Reshape":       box.Reshape(4, 1, 1),
		"x[rect 2x2] has gaps, so it has no Cast":          clmem.Cast[uint32](box),
		"a Rect of x has no Rect":                          box.Rect(none, [3]int{1, 1, 1}),
		"a Rect of x cannot be sliced":                     box.Slice(0, 1),
		"leaves the bounds [8 8 1] in y":                   x.Reshape(8, 8, 1).Rect([3]int{0, 7}, [3]int{1, 2, 1}),
		"leaves the bounds [4 1 1] in y":                   x.Slice(0, 4).Rect(none, [3]int{2, 2, 1}),
		"slice [0:65] is outside":                          clmem.Cast[uint32](x.Slice(0, 65).Reshape(65, 1, 1)).Rect(none, none),
		"the 6 bytes of bytes[0:6] are no whole number":    clmem.Cast[uint32](bytes.Slice(0, 6)),
		"bytes[2:6] starts 2 past it":                      clmem.Cast[uint32](bytes.Slice(2, 6)),
		"odd starts 1 past it":                             clmem.Cast[uint32](odd.Buffer),
		"Cast of x: ":                                      clmem.Cast[uint32](clmem.Cast[*int](x)),
		"struct {}":                                        clmem.Cast[uint32](clmem.Cast[struct{}](x)),
		"the buffer is nil":                                clmem.Cast[uint32, uint8](nil).Reshape(1, 1, 1),
		"buffer is nil":                                    (*clmem.Buffer[uint32])(nil).Reshape(1, 1, 1).Rect(none, none),
		"Temp of -1 uint8":                                 clmem.Cast[uint32](clmem.Temp[uint8](f.dev, -1)),
		"the device is nil":                                clmem.Temp[uint32](nil, 4).Reshape(2, 2, 1),
	} {
		if view.Len() != 0 || view.Dims() != none {
			t.Errorf("%s: the view has length %d and sides %v", want, view.Len(), view.Dims())
		}
		for _, cmd := range []flow.Command{
			flow.Fill(view, 0), flow.Write(view, nil), flow.Read(nil, view), flow.Copy(x, view), flow.Copy(view, x), flow.Recover(view),
			mapOut(nil, view), f.add(x, view, 0), flow.Native("work", func(unsafe.Pointer, []flow.Mem) error { return nil }, view),
		} {
			f.refuses(cmd, clmem.ErrInvalid, want)
		}
	}
	f.refuses(f.kernel("add").Over(size).With(x, clmem.Cast[float32](x), 0), clmem.ErrInvalid, "float32")
	f.holds(clmem.Cast[uint32](odd.Slice(3, 15)), 0) // it is the address that counts
	f.holds(x, 1)
}

func TestEveryRegionKnowsItsDevice(t *testing.T) {
	f := setUp(t)
	x := newMirror(f, "New", make([]uint32, size))
	for _, r := range []clmem.Region[uint32]{
		x.Buffer, x.sub(f, 0, 1).Buffer, x.Slice(0, 65), x.Reshape(8, 8, 1), clmem.Cast[uint32](x.Buffer), clmem.Temp[uint32](f.dev, -1),
	} {
		if r.Device() != f.dev {
			t.Errorf("%v is on %v", r, r.Device())
		}
	}
	regions := []clmem.Region[uint32]{
		(*clmem.Buffer[uint32])(nil), new(clmem.Buffer[uint32]), clmem.View[uint32]{}, clmem.Temp[uint32](nil, 1),
	}
	for _, r := range regions {
		if r.Device() != nil {
			t.Errorf("%v has a device", r)
		}
	}
}
