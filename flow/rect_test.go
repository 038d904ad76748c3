package flow_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// randomHostRect places a box in a slice that ends with the box, or a little after it.
func randomHostRect[T comparable](rng *rand.Rand, size [3]int) (flow.HostRect, mirrorPart[T]) {
	r := flow.HostRect{Origin: [3]int{rng.IntN(3), rng.IntN(3), rng.IntN(2)}}
	row := size[0]
	if rng.IntN(3) > 0 {
		row += rng.IntN(4)
		r.RowPitch = row
	}
	slice := row * size[1]
	if rng.IntN(3) > 0 {
		slice += row * rng.IntN(3)
		r.SlicePitch = slice
	}
	indices := boxIndices(r.Origin, size, row, slice)
	return r, mirrorPart[T]{model: noise[T](rng, indices[len(indices)-1]+1+rng.IntN(2)), indices: indices}
}

// rectCommand returns a random command on a box of a, and what must hold once it has run.
func rectCommand[T comparable](f *fixture, rng *rand.Rand, a, b mirror[T]) (flow.Command, func()) {
	da, db := a.Dims(), b.Dims()
	size := randomBoxSize(rng, [3]int{min(da[0], db[0]), min(da[1], db[1]), min(da[2], db[2])})
	box := a.randomRect(rng, size)
	at, host := randomHostRect[T](rng, size)
	what := fmt.Sprintf("%v, host %+v", box.View, at)
	nothing := func() {}
	switch kind := rng.IntN(9); kind {
	case 0:
		box.set(host.get())
		return flow.WriteRect(box.View, host.model, at), nothing
	case 1:
		got := slices.Clone(host.model)
		host.set(box.get())
		return flow.ReadRect(got, box.View, at), func() { sameElements(f, "ReadRect of "+what, got, host.model) }
	case 2:
		box.set(host.get())
		return flow.Write(box.View, host.get()), nothing
	case 3:
		got, want := make([]T, box.Len()), box.get()
		return flow.Read(got, box.View), func() { sameElements(f, "Read of "+what, got, want) }
	case 4:
		pattern := noise[T](rng, []int{1, size[0], size[1], box.Len()}[rng.IntN(4)])
		box.set(pattern)
		return flow.Fill(box.View, pattern...), nothing
	default:
		other := b.randomRect(rng, size)
		if kind > 6 {
			other = b.randomSlice(rng, box.Len())
		}
		if kind%2 == 0 {
			box, other = other, box
		}
		if box.overlaps(other) {
			f.refuses(flow.Copy(box.View, other.View), clmem.ErrInvalid, "overlap")
			return flow.Group(""), nothing
		}
		return copyPart(box, other), nothing
	}
}

func randomRectangles[T comparable](f *fixture, seed uint64) {
	rng := seeded(seed)
	grids := []mirror[T]{
		newGridMirror[T](f, rng, [3]int{9, 7, 5}),
		newGridMirror[T](f, rng, [3]int{6, 8, 4}, clmem.HostMemory()),
		newGridMirror[T](f, rng, [3]int{13, 5, 1}),
	}
	for round := range 15 {
		var cmds []flow.Command
		var checks []func()
		for range 6 {
			cmd, check := rectCommand(f, rng, grids[rng.IntN(len(grids))], grids[rng.IntN(len(grids))])
			cmds, checks = append(cmds, cmd), append(checks, check)
		}
		f.run(cmds...)
		for _, check := range checks {
			check()
		}
		for i, grid := range grids {
			got := make([]T, grid.Len())
			if round%2 == 0 {
				f.run(flow.Read(got, grid.Buffer))
			} else {
				f.run(mapOut(got, grid.Buffer))
			}
			sameElements(f, fmt.Sprintf("seed %d, round %d, grid %d", seed, round, i), got, grid.model)
		}
	}
}

func TestRandomRectanglesEqualTheHostModel(t *testing.T) {
	onBothKinds(t, func(f *fixture) {
		randomRectangles[uint8](f, 1)
		randomRectangles[float32](f, 2)
		randomRectangles[record12](f, 3)
	})
}

func TestHostRectTakesItsSizeFromTheDeviceSide(t *testing.T) {
	f, rng := setUp(t), seeded(4)
	grid := newGridMirror[uint16](f, rng, [3]int{4, 3, 2})
	at := flow.HostRect{Origin: [3]int{1, 1, 1}, RowPitch: 6, SlicePitch: 30}
	host := mirrorPart[uint16]{model: noise[uint16](rng, 90), indices: boxIndices(at.Origin, grid.Dims(), 6, 30)}
	f.run(flow.WriteRect(grid.Buffer, host.model, at))
	sameElements(f, "whole buffer", fetch(f, grid.Buffer), host.get())

	got := make([]uint16, 42)
	f.run(flow.ReadRect(got, grid.Slice(2, 7), at))
	sameElements(f, "slice", got, append(make([]uint16, 37), host.get()[2:7]...))
}

func TestInterleavedRectanglesOfOneBufferDoNotOverlap(t *testing.T) {
	f := setUp(t)
	grid := newGridMirror[uint32](f, seeded(5), [3]int{8, 4, 2}, clmem.Name("grid"))
	half := [3]int{4, 4, 2}
	f.run(copyPart(grid.rect([3]int{}, half), grid.rect([3]int{4}, half)))
	f.refuses(flow.Copy(grid.Rect([3]int{}, half), grid.Rect([3]int{3}, half)), clmem.ErrInvalid, "overlap in grid")
	grid.verify(f, "grid")
}

func TestEmptyRectanglesDoNothing(t *testing.T) {
	f := setUp(t)
	grid := newGridMirror[uint32](f, seeded(6), [3]int{4, 3, 2})
	for _, size := range [][3]int{{0, 3, 2}, {4, 0, 2}, {4, 3, 0}} {
		empty := grid.Rect([3]int{}, size)
		f.run(flow.Write(empty, nil), flow.Fill(empty, 1), flow.Copy(empty, grid.Rect([3]int{4, 3, 2}, [3]int{})),
			flow.WriteRect(empty, nil, flow.HostRect{RowPitch: 9}), flow.ReadRect(nil, empty, flow.HostRect{}))
	}
	grid.verify(f, "grid")
}

func TestBadRectanglesGetTheSameErrorEverywhere(t *testing.T) {
	f := setUp(t)
	grid := newGridMirror[uint32](f, seeded(7), [3]int{8, 4, 2}, clmem.Name("grid"))
	other := newGridMirror[uint32](f, seeded(8), [3]int{8, 4, 2}, clmem.Name("other"))
	size, host := [3]int{3, 2, 2}, repeat(9)[:12]
	box := grid.Rect([3]int{1, 1, 0}, size)
	for want, cmd := range map[string]flow.Command{
		"at [6 0 0] of size [3 2 2] leaves the bounds [8 4 2] in x":  flow.Write(grid.Rect([3]int{6}, size), host),
		"at [0 3 0] of size [3 2 2] leaves the bounds [8 4 2] in y":  flow.Read(host, grid.Rect([3]int{0, 3}, size)),
		"at [0 0 1] of size [3 2 2] leaves the bounds [8 4 2] in z":  flow.Fill(grid.Rect([3]int{0, 0, 1}, size), 0),
		"at [-1 0 0] of size [3 2 2] leaves the bounds [8 4 2] in x": flow.Copy(box, grid.Rect([3]int{-1}, size)),
		"of size [-3 -2 2] leaves the bounds":                        flow.Write(grid.Rect([3]int{4, 3}, [3]int{-3, -2, 2}), host),
		"of size [3 2 2] leaves the bounds":                          flow.Write(grid.Rect([3]int{math.MaxInt}, size), host),
		"the slice has 11 elements, but grid[rect 3x2x2] has 12":     flow.Write(box, host[1:]),
		"the rectangles differ in shape: [2 3 2] and [3 2 2]":        flow.Copy(box, other.Rect([3]int{}, [3]int{2, 3, 2})),
		"a Rect of grid cannot be sliced":                            flow.Fill(box.Slice(0, 1), 0),
		"a Rect cannot be mapped":                                    mapOut(host, box),
		"grid[rect 3x2x2] is not contiguous":                         f.add(box, other.Buffer, 0),
	} {
		f.refuses(cmd, clmem.ErrInvalid, "grid", want)
	}
	for want, at := range map[string]flow.HostRect{
		"at [1 0 0] of size [3 2 2] needs 13 elements, but the slice has 12":       {Origin: [3]int{1}},
		"at [0 0 0] of size [3 2 2] needs 15 elements, but the slice has 12":       {RowPitch: 4},
		"host row pitch 2 is less than the width 3":                                {RowPitch: 2},
		"host slice pitch 3 must be a multiple of the row pitch 3, and at least 6": {SlicePitch: 3},
		"host slice pitch 7 must be a multiple of the row pitch 3, and at least 6": {SlicePitch: 7},
		"host origin [3 -1 0]":                           {Origin: [3]int{3, -1}},
		"row pitch -3 and slice pitch 0 must not be":     {RowPitch: -3},
		"at [0 0 0] of size [3 2 2] overflows":           {RowPitch: math.MaxInt/2 + 1},
		"4611686018427387904] of size [3 2 2] overflows": {Origin: [3]int{0, 0, 1 << 62}, SlicePitch: 12},
	} {
		f.refuses(flow.WriteRect(box, host, at), clmem.ErrInvalid, "write grid", want)
		f.refuses(flow.ReadRect(host, box, at), clmem.ErrInvalid, "read grid", want)
	}
	grid.verify(f, "grid")
	f.allAre(host, 9)
}

func TestRectanglesSpoilAndHealOnlyTheirOwnElements(t *testing.T) {
	f := setUp(t)
	grid := newGridMirror[uint32](f, seeded(9), [3]int{8, 4, 1})
	half, bad := [3]int{4, 4, 1}, f.buffer("bad", 0)
	left, right := grid.rect([3]int{}, half), grid.rect([3]int{4}, half)
	f.fails(f.try(failing(bad), flow.Copy(left.View, bad.Slice(0, 16))), errBoom)
	sameElements(f, "right", fetch(f, right.View), right.get())
	f.fails(f.try(flow.Read(make([]uint32, 1), grid.Slice(27, 28))), flow.ErrSpoiled)
	f.run(copyPart(left, right))
	grid.verify(f, "healed")
}
