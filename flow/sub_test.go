package flow_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// subUnit is the number of uint32 from one place where a sub-buffer may start to the next. It is at least size.
func subUnit(f *fixture) int { return max(f.dev.Info().Align/4, size) }

// subCommand returns a random command that writes a, and may read b.
func subCommand(f *fixture, rng *rand.Rand, a, b mirror[uint32]) flow.Command {
	n := 1 + rng.IntN(min(a.Len(), b.Len()))
	dst, src, values := a.randomSlice(rng, n), b.randomSlice(rng, n), noise[uint32](rng, n)
	switch kind := rng.IntN(7); kind {
	case 0:
		dst.set(values)
		return flow.Write(dst.View, values)
	case 1:
		dst.set(values)
		return mapIn(dst.View, []flow.MapMode{flow.ForUpdate, flow.ForOverwrite}[rng.IntN(2)], values)
	case 2:
		pattern := values[:[]int{1, n}[rng.IntN(2)]]
		dst.set(pattern)
		return flow.Fill(dst.View, pattern...)
	case 3, 4:
		if dst.overlaps(src) {
			f.refuses(flow.Copy(dst.View, src.View), clmem.ErrInvalid, "overlap")
			return flow.Group("")
		}
		return copyPart(dst, src)
	default:
		aligned := func(m mirror[uint32]) mirrorPart[uint32] {
			lo := rng.IntN(m.Len()/subUnit(f)) * subUnit(f)
			return m.slice(lo, lo+size)
		}
		dst, src = aligned(a), aligned(b)
		sums := src.get()
		for i := range sums {
			sums[i] += values[0]
		}
		dst.set(sums)
		return f.kernel("add").Over(size).With(dst.View, src.View, values[0])
	}
}

func TestRandomCommandsOnSubBuffersShowInTheirRelatives(t *testing.T) {
	onBothKinds(t, func(f *fixture) {
		unit := subUnit(f)
		for i, mode := range allocModes {
			rng := seeded(uint64(i))
			parent := newMirror(f, mode, noise[uint32](rng, 6*unit+3))
			parent.verify(f, "before it has children")
			left, right := parent.sub(f, 0, 3*unit), parent.sub(f, 3*unit, 6*unit+3)
			straddling := parent.sub(f, 2*unit, 5*unit)
			inner := right.sub(f, unit, 3*unit)
			family := []mirror[uint32]{parent, left, right, straddling, inner, inner.sub(f, unit, 2*unit)}
			for round := range 6 {
				for range 8 {
					f.start(subCommand(f, rng, family[rng.IntN(len(family))], family[rng.IntN(len(family))]))
				}
				what, m := fmt.Sprintf("%s, round %d", mode, round), family[round]
				got := make([]uint32, m.Len())
				f.run(mapOut(got, m.Buffer))
				sameElements(f, what+", mapped", got, m.model)
				m.verify(f, what+", read")
				parent.verify(f, what+", parent")
			}
		}
	})
}

func TestRectanglesCopyBetweenABufferAndItsSubBuffer(t *testing.T) {
	f := setUp(t)
	unit, box := subUnit(f), [3]int{5, 2, 1}
	grid := newGridMirror[uint32](f, seeded(1), [3]int{unit, 4, 1})
	row := grid.sub(f, unit, 2*unit)
	f.run(
		copyPart(row.slice(20, 30), grid.rect([3]int{3, 0}, box)),
		copyPart(grid.rect([3]int{7, 2}, box), row.slice(18, 28)),
	)
	f.refuses(flow.Copy(row.Slice(7, 17), grid.Rect([3]int{3, 0}, box)), clmem.ErrInvalid, "overlap")
	grid.verify(f, "grid")
}

func TestRectanglesCopyToAndFromAnotherBuffersSubBuffer(t *testing.T) {
	f, rng := setUp(t), seeded(3)
	unit := subUnit(f)
	grid, parent := newGridMirror[uint32](f, rng, [3]int{5, 4, 3}), newMirror(f, "From", noise[uint32](rng, 3*unit))
	sub := parent.sub(f, unit, 2*unit)
	for range 10 {
		size := randomBoxSize(rng, grid.Dims())
		from, to := grid.randomRect(rng, size), grid.randomRect(rng, size)
		f.start(copyPart(sub.randomSlice(rng, from.Len()), from), copyPart(to, sub.randomSlice(rng, to.Len())))
	}
	grid.verify(f, "grid")
	parent.verify(f, "parent")
}

func TestDisjointSiblingsAreIndependentAndOtherRelativesAreNot(t *testing.T) {
	onBothKinds(t, func(f *fixture) {
		unit := subUnit(f)
		parent := newMirror(f, "New", make([]uint32, 3*unit))
		first, rest, straddling := parent.sub(f, 0, unit), parent.sub(f, unit, 3*unit), parent.sub(f, 0, 2*unit)
		mapping, data := f.claim(first.Buffer, flow.ForUpdate)
		f.run(flow.Fill(rest.Buffer, 2))
		f.holds(rest.Buffer, 2)

		// A view is ordered as its whole buffer, so these wait although their bytes are not mapped.
		fromParent, fromSibling := make([]uint32, 1), make([]uint32, 1)
		readers := []*flow.Job{
			f.start(flow.Read(fromParent, parent.Slice(unit, unit+1))),
			f.start(flow.Read(fromSibling, straddling.Slice(0, 1))),
		}
		for _, job := range readers {
			f.pending(job)
		}
		data[0] = 7
		mapping.Unmap()
		for _, job := range readers {
			f.check(f.wait(job))
		}
		f.allAre(fromParent, 2)
		f.allAre(fromSibling, 7)
	})
}

func TestSiblingsMayBeMappedWhileKernelsRunOnOthers(t *testing.T) {
	f := setUp(t)
	unit := subUnit(f)
	for _, mode := range allocModes {
		parent := newMirror(f, mode, make([]uint32, 4*unit))
		var parts [4]mirror[uint32]
		for i := range parts {
			parts[i] = parent.sub(f, i*unit, (i+1)*unit)
		}
		first, low := f.claim(parts[1].Buffer, flow.ForUpdate)
		second, high := f.claim(parts[2].Buffer, flow.ForOverwrite)
		copy(parts[1].model, noise[uint32](seeded(4), unit))
		copy(parts[2].model, noise[uint32](seeded(5), unit))
		copy(low, parts[1].model)
		copy(high, parts[2].model)
		for _, part := range []mirror[uint32]{parts[0], parts[3]} {
			f.run(f.kernel("add").Over(size).With(part.Buffer, part.Buffer, 9))
			copy(part.model, repeat(9))
			part.verify(f, fmt.Sprint(mode, ", beside the mappings"))
		}
		first.Unmap()
		second.Unmap()
		parent.verify(f, string(mode))
	}
}

func TestKernelsOnDisjointSiblingsLoseNothing(t *testing.T) {
	onBothKinds(t, func(f *fixture) {
		unit := subUnit(f)
		parent := newMirror(f, "New", make([]uint32, 4*unit))
		var parts []mirror[uint32]
		for lo := 0; lo < parent.Len(); lo += unit {
			parts = append(parts, parent.sub(f, lo, lo+size))
		}
		for range 10 {
			for i, part := range parts {
				f.start(f.kernel("add").Over(size).With(part.Buffer, part.Buffer, i+1))
			}
		}
		for i, part := range parts {
			copy(part.model, repeat(uint32(10*(i+1))))
		}
		parent.verify(f, "parent")
	})
}

func TestCopyBetweenOverlappingSiblingsIsJudgedByItsBytes(t *testing.T) {
	f := setUp(t)
	unit := subUnit(f)
	parent := newMirror(f, "From", noise[uint32](seeded(2), 3*unit), clmem.Name("parent"))
	low, high := parent.sub(f, 0, 2*unit), parent.sub(f, unit, 3*unit)
	f.run(copyPart(high.slice(0, unit), low.slice(0, unit)), copyPart(low.slice(5, 9), high.slice(unit, unit+4)))
	f.refuses(flow.Copy(high.Slice(0, 4), low.Slice(unit+3, unit+7)), clmem.ErrInvalid, "overlap in parent")
	f.refuses(flow.Copy(high.Slice(0, 4), parent.Slice(unit-3, unit+1)), clmem.ErrInvalid, "overlap in parent")
	f.refuses(flow.Copy(parent.Slice(unit, 3*unit), high.Buffer), clmem.ErrInvalid, "overlap in parent")
	parent.verify(f, "parent")
}

func TestTheNameOfASubBufferDoesNotGrowWithItsDepth(t *testing.T) {
	f := setUp(t)
	unit := subUnit(f)
	sub := zeros[uint32](f, "x", 101*unit)
	for range 100 {
		var err error
		sub, err = sub.Sub(unit, sub.Len())
		f.check(err)
	}
	if name := sub.Info().Name; len(name) > 100 || !strings.HasPrefix(name, "x[") {
		t.Errorf("got the name %s", name)
	}
}

func TestSubBufferOutlivesItsClosedParent(t *testing.T) {
	f := setUp(t)
	unit := subUnit(f)
	backing := vectorAligned(slices.Repeat([]uint32{1}, 2*unit))
	parent, err := clmem.Wrap(f.dev, backing, clmem.Name("parent"))
	f.check(err)
	child, err := parent.Sub(unit, unit+size)
	f.check(err)
	f.check(parent.Close())
	f.refuses(flow.Fill(parent, 0), clmem.ErrClosed, "parent")
	f.run(f.kernel("add").Over(size).With(child, child, 4))
	f.holds(child, 5)
	select {
	case <-parent.Released():
		f.Fatal("the parent was freed under its sub-buffer")
	default:
	}
	f.check(child.Close())
	receive(f, parent.Released())
	f.allAre(backing[:unit], 1)
	f.allAre(backing[unit:unit+size], 5)
}

func TestSpoiledBytesAreSharedWithRelatives(t *testing.T) {
	f := setUp(t)
	unit := subUnit(f)
	parent := newMirror(f, "New", make([]uint32, 2*unit))
	low, high := parent.sub(f, 0, unit), parent.sub(f, unit, 2*unit)
	f.fails(f.try(failing(high.Slice(1, 2))), errBoom)
	f.holds(low.Buffer, 0)
	f.holds(parent.Slice(0, unit+1), 0)
	f.fails(f.try(flow.Read(make([]uint32, 1), parent.Slice(unit+1, unit+2))), flow.ErrSpoiled)
	f.run(flow.Fill(parent.Slice(unit+1, unit+2), 0))
	f.holds(high.Buffer, 0)
}

// A kernel on a view has a sub-buffer for as long as it runs. PoCL 7 crashes if one is freed while a command on its parent is enqueued.
func TestSubBuffersEndWhileTheirParentIsInUse(t *testing.T) {
	f := setUp(t)
	const rounds, parts = 300, 8
	part := f.dev.Info().Align / 4
	whole, err := clmem.New[uint32](f.dev, parts*part)
	f.check(err)
	var last *flow.Job
	for round := range rounds {
		view := whole.Slice(round%parts*part, (round%parts+1)*part)
		sub, err := whole.Sub(0, part)
		f.check(err)
		job := f.start(f.add(view, view, 1), f.add(sub, sub, 0), f.add(whole, whole, 1))
		f.check(sub.Close())
		if last != nil && round%4 == 0 {
			f.check(f.wait(last))
		}
		last = job
	}
	f.holds(whole.Slice(0, part), rounds+(rounds+parts-1)/parts)
}
