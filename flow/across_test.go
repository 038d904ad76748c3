package flow_test

import (
	"fmt"
	"os"
	"sync/atomic"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/cltest"
)

// setUpPair opens two devices if the machine has them, and otherwise one device twice.
func setUpPair(t *testing.T, opts ...clmem.Option) (a, b *fixture) {
	t.Helper()
	infos, err := clmem.Devices()
	switch {
	case err != nil:
		t.Fatal(err)
	case len(infos) >= 2:
		return setUp(t, append(opts, clmem.Match(infos[0].ID))...), setUp(t, append(opts, clmem.Match(infos[1].ID))...)
	case os.Getenv("CLFLOW_TEST_DEVICES") == "2":
		t.Fatalf("CLFLOW_TEST_DEVICES asks for two devices, and there is only %s", infos[0].Name)
	}
	return setUp(t, opts...), setUp(t, opts...)
}

func TestDevicesCopyRandomPartsInOrder(t *testing.T) {
	for name, option := range map[string]clmem.Option{"native": nil, "discrete": cltest.Discrete(), "serial": clmem.Serial()} {
		t.Run(name, func(t *testing.T) {
			a, b := setUpPair(t, option)
			rng := seeded(1)
			grids := []mirror[record12]{
				newGridMirror[record12](a, rng, [3]int{9, 7, 5}), newGridMirror[record12](b, rng, [3]int{6, 8, 4}),
			}
			for range 40 {
				size := randomBoxSize(rng, [3]int{6, 7, 4})
				part := func(m mirror[record12]) mirrorPart[record12] {
					if rng.IntN(3) == 0 {
						return m.randomSlice(rng, size[0]*size[1]*size[2])
					}
					return m.randomRect(rng, size)
				}
				from := rng.IntN(2)
				fresh := part(grids[from])
				values := noise[record12](rng, fresh.Len())
				fresh.set(values)
				a.start(flow.Write(fresh.View, values), copyPart(part(grids[1-from]), part(grids[from])))
			}
			grids[0].verify(a, "first device")
			grids[1].verify(b, "second device")
		})
	}
}

// A copy between devices goes in pieces of 4 MiB, through two slots.
func copiesInPieces(a, b *fixture) {
	rng, dims := seeded(2), [3]int{600, 500, 4}
	src, dst := newGridMirror[uint64](a, rng, dims), newGridMirror[uint64](b, rng, dims)
	a.run(copyPart(dst.slice(3, dst.Len()), src.slice(0, src.Len()-3)))
	dst.verify(b, "slice")
	size := [3]int{598, 497, 4}
	a.run(copyPart(src.rect([3]int{2, 1}, size), dst.rect([3]int{1, 3}, size)))
	src.verify(a, "rectangle")
}

func TestDevicesCopyManyPieces(t *testing.T) { copiesInPieces(setUpPair(t)) }

// pinRefuser is a driver that has no pinned memory to give.
type pinRefuser struct {
	cl.Driver
	refusals *atomic.Int32
}

func (d pinRefuser) CreateBuffer(c cl.Context, spec cl.BufferSpec) (cl.Mem, error) {
	if spec.Flags&cl.AllocHostPtr != 0 {
		d.refusals.Add(1)
		return 0, &cl.Error{Op: "clCreateBuffer", Code: cl.AllocationFailure}
	}
	return d.Driver.CreateBuffer(c, spec)
}

func TestDevicesCopyWithoutPinnedMemory(t *testing.T) {
	var refusals atomic.Int32
	copiesInPieces(setUpPair(t, cltest.Wrap(func(d cl.Driver) cl.Driver { return pinRefuser{d, &refusals} })))
	if refusals.Load() == 0 {
		t.Error("no copy asked for pinned memory")
	}
}

func TestDevicesCopyWhateverTheFlags(t *testing.T) {
	a, b := setUpPair(t)
	rng, size := seeded(3), [3]int{3, 2, 2}
	for _, from := range hostFlags {
		for _, to := range hostFlags {
			src := newGridMirror[uint32](a, rng, [3]int{5, 4, 3}, from.option, clmem.KernelAccess(clmem.WriteOnly))
			dst := newGridMirror[uint32](b, rng, [3]int{4, 5, 2}, to.option, clmem.KernelAccess(clmem.ReadOnly))
			a.run(copyPart(dst.slice(1, 30), src.slice(7, 36)), copyPart(dst.randomRect(rng, size), src.randomRect(rng, size)))
			dst.verify(b, from.name+" to "+to.name)
		}
	}
}

func TestDevicesPassSubBuffersBetweenKernels(t *testing.T) {
	a, b := setUpPair(t)
	unit := max(subUnit(a), subUnit(b))
	for _, mode := range allocModes {
		here, there := newMirror(a, mode, make([]uint32, 2*unit)), newMirror(b, mode, make([]uint32, 3*unit))
		x, y := here.sub(a, unit, unit+size), there.sub(b, 2*unit, 2*unit+size)
		for range 3 {
			a.start(a.kernel("add").Over(size).With(x.Buffer, x.Buffer, 1), flow.Copy(y.Buffer, x.Buffer),
				b.kernel("add").Over(size).With(y.Buffer, y.Buffer, 10), flow.Copy(x.Buffer, y.Buffer))
		}
		copy(x.model, repeat(33))
		copy(y.model, repeat(33))
		here.verify(a, fmt.Sprint(mode, ", first device"))
		there.verify(b, fmt.Sprint(mode, ", second device"))
	}
}

func TestDevicesCopyBothWaysAtOnce(t *testing.T) {
	a, b := setUpPair(t)
	var arrivals []*clmem.Buffer[uint32]
	var cmds []flow.Command
	for i := range uint32(8) {
		arrivals = append(arrivals, b.buffer("to", 0))
		cmds = append(cmds, flow.Copy(arrivals[i], a.buffer("from", i+1)))
		a, b = b, a
	}
	a.run(cmds...)
	for i, arrival := range arrivals {
		a.holds(arrival, uint32(i+1))
	}
}

func TestDevicesCopyWaitsForMappingsAndCarriesFailure(t *testing.T) {
	a, b := setUpPair(t)
	x, y := a.buffer("x", 1), b.buffer("y", 0)
	mapping, data := a.claim(x, flow.ForUpdate)
	job := a.start(flow.Copy(y, x))
	b.pending(job)
	copy(data, repeat(4))
	mapping.Unmap()
	b.holds(y, 4)

	a.fails(a.try(failing(x), flow.Copy(y, x)), errBoom)
	b.fails(b.try(flow.Read(repeat(0), y)), flow.ErrSpoiled, "boom")
	a.run(flow.Fill(x, 6), flow.Copy(y, x))
	b.holds(y, 6)
}

func TestDevicesRefusedTransferSpoilsTheCopyAndNoMore(t *testing.T) {
	for _, call := range []string{"clEnqueueReadBuffer", "clEnqueueWriteBuffer"} {
		var armed atomic.Bool
		refusal := &cl.Error{Op: call, Code: cl.OutOfResources}
		a, b := setUpPair(t, cltest.Wrap(func(d cl.Driver) cl.Driver {
			return cl.Around(d, func(name string, next func() error) error {
				if name == call && armed.CompareAndSwap(true, false) {
					return refusal
				}
				return next()
			})
		}))
		x, y := a.buffer("x", 1), b.buffer("y", 0)
		armed.Store(true)
		a.fails(a.try(flow.Copy(y, x)), refusal, "copy x to y")
		b.fails(b.try(flow.Read(repeat(0), y)), flow.ErrSpoiled, call)
		a.run(flow.Copy(y, x))
		b.holds(y, 1)
	}
}

func TestDevicesSharePinnedMemory(t *testing.T) {
	a, b := setUpPair(t)
	pinned, err := clmem.NewPinned[uint32](a.dev, size)
	a.check(err)
	x, y := a.buffer("x", 5), b.buffer("y", 0)
	a.start(flow.Read(pinned.Data(), x), flow.Write(y, pinned.Data()))
	a.check(pinned.Close())
	b.holds(y, 5)
}

func TestDevicesCloseDuringCopiesEndsThemAll(t *testing.T) {
	for closing := range 2 {
		a, b := setUpPair(t)
		x, y := a.buffer("x", 1), b.buffer("y", 1)
		var jobs []*flow.Job
		for range 10 {
			jobs = append(jobs, a.start(flow.Copy(y, x), flow.Copy(x, y)))
		}
		a.check(a.wait(jobs[0]))
		a.check([]*fixture{a, b}[closing].dev.Close())
		for _, job := range jobs {
			if err := a.wait(job); err != nil {
				a.fails(err, clmem.ErrClosed)
			}
		}
		a.refuses(flow.Copy(y, x), clmem.ErrClosed)
	}
}
