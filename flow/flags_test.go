package flow_test

import (
	"fmt"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

type hostFlag struct {
	name          string
	option        clmem.BufferOption
	reads, writes bool
}

var hostFlags = []hostFlag{
	{"HostAccess(ReadOnly)", clmem.HostAccess(clmem.ReadOnly), true, false},
	{"HostAccess(WriteOnly)", clmem.HostAccess(clmem.WriteOnly), false, true},
	{"NoHostAccess", clmem.NoHostAccess(), false, false},
}

// obeysHostFlag tries each form of host access, and then what the flag does not bind.
func obeysHostFlag(f *fixture, flag hostFlag, m mirror[uint32], what string) {
	rng := seeded(1)
	part, at := m.slice(2, 10), flow.HostRect{Origin: [3]int{1}}
	try := func(allowed bool, cmd flow.Command) bool {
		f.Helper()
		if allowed {
			f.run(cmd)
		} else {
			f.refuses(cmd, clmem.ErrInvalid, m.Info().Name+" was made with "+flag.name)
		}
		return allowed
	}
	got := make([]uint32, 9)
	for _, read := range []flow.Command{flow.Read(got[1:], part.View), flow.ReadRect(got, part.View, at), mapOut(got[1:], part.View)} {
		if clear(got); try(flag.reads, read) {
			sameElements(f, what, got[1:], part.get())
		}
	}
	values := make([]uint32, 9)
	for _, write := range []flow.Command{
		flow.Write(part.View, values[1:]), flow.WriteRect(part.View, values, at), mapIn(part.View, flow.ForOverwrite, values[1:]),
	} {
		if copy(values, noise[uint32](rng, 9)); try(flag.writes, write) {
			part.set(values[1:])
		}
		m.verify(f, what)
	}
	try(false, mapIn(part.View, flow.ForUpdate, values))

	m.slice(0, size).set([]uint32{3})
	m.slice(10, 14).set([]uint32{8})
	m.slice(21, 27).set([]uint32{1, 2, 4})
	f.run(f.add(m.Slice(0, size), f.buffer("ones", 1), 2), flow.Fill(m.Slice(10, 14), 8), flow.Fill(m.Slice(21, 27), 1, 2, 4),
		copyPart(m.slice(30, 50), m.slice(8, 28)))
	m.verify(f, what+", on the device")
}

func TestHostFlagsBindTheHostAndNothingElse(t *testing.T) {
	f := setUp(t)
	unit := subUnit(f)
	for _, flag := range hostFlags {
		for _, mode := range allocModes {
			what := fmt.Sprint(flag.name, ", ", mode)
			parent := newMirror(f, mode, noise[uint32](seeded(2), 2*unit), flag.option, clmem.Name("x"))
			obeysHostFlag(f, flag, parent, what)
			obeysHostFlag(f, flag, parent.sub(f, unit, 2*unit), what+", sub-buffer")
			parent.verify(f, what)
		}
	}
}

func TestHostFlagsBindRectangles(t *testing.T) {
	f, rng := setUp(t), seeded(3)
	for _, flag := range hostFlags {
		grid := newGridMirror[uint32](f, rng, [3]int{6, 5, 2}, flag.option)
		box, host := grid.rect([3]int{1, 1}, [3]int{3, 2, 2}), noise[uint32](rng, 12)
		if write := flow.WriteRect(box.View, host, flow.HostRect{}); flag.writes {
			f.run(write)
			box.set(host)
		} else {
			f.refuses(write, clmem.ErrInvalid, flag.name)
		}
		if read := flow.ReadRect(host, box.View, flow.HostRect{}); flag.reads {
			f.run(read)
			sameElements(f, flag.name, host, box.get())
		} else {
			f.refuses(read, clmem.ErrInvalid, flag.name)
		}
		grid.verify(f, flag.name)
	}
}

func TestWrappedSliceIsCurrentOnceReleasedWhateverItsFlags(t *testing.T) {
	onBothKinds(t, func(f *fixture) {
		for _, option := range []clmem.BufferOption{
			nil, clmem.NoHostAccess(), clmem.HostAccess(clmem.WriteOnly), clmem.KernelAccess(clmem.WriteOnly),
		} {
			data := repeat(1)
			x, err := clmem.Wrap(f.dev, data, option)
			f.check(err)
			f.start(f.add(x, f.buffer("y", 4), 2), flow.Fill(x.Slice(0, 3), 9))
			f.check(x.Close())
			receive(f, x.Released())
			f.allAre(data[:3], 9)
			f.allAre(data[3:], 6)
		}
	})
}

func TestKernelFlagsBindKernelsAndNothingElse(t *testing.T) {
	f, rng := setUp(t), seeded(4)
	for _, mode := range allocModes {
		in := newMirror(f, mode, repeat(2), clmem.KernelAccess(clmem.ReadOnly), clmem.Name("in"))
		out := newMirror(f, mode, repeat(0), clmem.KernelAccess(clmem.WriteOnly), clmem.Name("out"))
		both := newMirror(f, mode, repeat(1), clmem.KernelAccess(clmem.ReadWrite))
		f.run(f.kernel("sum").Over(size).With(both.Buffer, in.Buffer, in.Buffer), f.add(out.Buffer, both.Buffer, 10))
		f.holds(out.Buffer, 15)

		f.refuses(f.add(in.Buffer, both.Buffer, 0), clmem.ErrInvalid, "in was made with KernelAccess(ReadOnly)")
		f.refuses(f.add(both.Buffer, out.Buffer, 0), clmem.ErrInvalid, "out was made with KernelAccess(WriteOnly)")

		for _, m := range []mirror[uint32]{in, out} {
			values := noise[uint32](rng, size)
			copy(m.model, values)
			m.slice(1, 7).set([]uint32{1, 2, 3})
			m.slice(8, 12).set([]uint32{5})
			f.run(flow.Write(m.Buffer, values), flow.Fill(m.Slice(1, 7), 1, 2, 3), flow.Fill(m.Slice(8, 12), 5),
				copyPart(m.slice(40, 60), m.slice(0, 20)))
			m.verify(f, fmt.Sprint(mode, ", ", m.Info().Name))
		}
	}
}
