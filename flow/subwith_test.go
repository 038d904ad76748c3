package flow_test

import (
	"fmt"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

func TestSubWithForbidsMoreThanItsParent(t *testing.T) {
	f := setUp(t)
	unit := subUnit(f)
	subWith := func(parent mirror[uint32], opts ...clmem.BufferOption) mirror[uint32] {
		sub, err := parent.SubWith(unit, 2*unit, opts...)
		f.check(err)
		return mirror[uint32]{sub, parent.model[unit:]}
	}
	for _, mode := range []allocMode{"New", "Wrap"} {
		parent := newMirror(f, mode, noise[uint32](seeded(9), 2*unit))
		for _, flag := range hostFlags {
			obeysHostFlag(f, flag, subWith(parent, flag.option, clmem.Name("x")), fmt.Sprint(mode, ", ", flag.name))
		}
		parent.verify(f, "the parent")

		table, y := subWith(parent, clmem.Name("table"), clmem.KernelAccess(clmem.ReadOnly)), f.buffer("y", 0)
		f.refuses(f.add(table.Buffer, parent.Slice(0, unit), 0), clmem.ErrInvalid, "table", "KernelAccess(ReadOnly)")
		f.refuses(f.add(table.sub(f, 0, size).Buffer, y, 0), clmem.ErrInvalid, "KernelAccess(ReadOnly)")
		f.run(flow.Fill(parent.Buffer, 1), f.add(parent.Buffer, parent.Buffer, 1), f.add(y, table.Slice(0, size), 1))
		f.holds(y, 3)
	}
}

func TestSubWithAllowsNothingThatItsParentForbids(t *testing.T) {
	f := setUp(t)
	x := newMirror(f, "From", repeat(0), clmem.Name("x"), clmem.KernelAccess(clmem.ReadOnly), clmem.HostAccess(clmem.ReadOnly))
	refused := func(parent *clmem.Buffer[uint32], want string, opts ...clmem.BufferOption) {
		t.Helper()
		_, err := parent.SubWith(0, 1, opts...)
		f.fails(err, clmem.ErrInvalid, want)
	}
	for _, access := range []clmem.Access{clmem.ReadWrite, clmem.WriteOnly} {
		refused(x.Buffer, fmt.Sprintf("KernelAccess(%v) allows what the parent forbids", access), clmem.KernelAccess(access))
		refused(x.Buffer, fmt.Sprintf("HostAccess(%v) allows what the parent forbids", access), clmem.HostAccess(access))
	}
	for _, opt := range []clmem.BufferOption{clmem.HostMemory(), clmem.Uninitialized(), clmem.Normalized(), clmem.Properties(1, 1)} {
		refused(x.Buffer, "the only options are", opt)
	}
	refused(x.Buffer, "contradicts", clmem.NoHostAccess(), clmem.HostAccess(clmem.ReadOnly))
	refused(clmem.Temp[uint32](f.dev, 4), "a Temp has no sub-buffers")
	refused(clmem.Temp[uint32](nil, 4), "a Temp has no sub-buffers")
	refused(nil, "the buffer is nil")
	hidden, err := x.SubWith(0, 1, nil, clmem.KernelAccess(clmem.ReadOnly), clmem.NoHostAccess())
	f.check(err)
	f.mentions(hidden.String(), "x[0:1] (1 uint32, 4 bytes, KernelAccess(ReadOnly), NoHostAccess)")
	refused(hidden, "allows what the parent forbids", clmem.HostAccess(clmem.ReadOnly))
}
