package flow_test

import (
	"context"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// square is Go code in the order: dst = src².
func square(dst, src []uint32) flow.Command {
	return flow.Func("square", func(context.Context) error {
		for i, v := range src {
			dst[i] = v * v
		}
		return nil
	}, flow.HostOut(dst), flow.HostIn(src))
}

func TestFuncsAndTransfersShareSlicesInOrder(t *testing.T) {
	onBothKinds(t, func(f *fixture) {
		pinned, err := clmem.NewPinned[uint32](f.dev, size)
		f.check(err)
		x, a, b, want := f.buffer("x", 1), repeat(0), pinned.Data(), uint32(1)
		round, err := flow.NewGraph(flow.Read(a, x), square(b, a), flow.Write(x, b), f.add(x, x, 1))
		f.check(err)
		for range 20 {
			f.start(round)
			want = want*want + 1
		}
		f.holds(x, want)
	})
}

func TestAFailedFuncSpoilsWhatIsUploadedFromItsSlices(t *testing.T) {
	f := setUp(t)
	x, y, in, out := f.buffer("x", 0), f.buffer("y", 0), repeat(3), repeat(0)
	for _, fail := range []func(context.Context) error{
		func(context.Context) error { return errBoom }, func(context.Context) error { panic(errBoom) },
	} {
		f.fails(f.try(flow.Func("load", fail, out, flow.HostIn(in)), flow.Write(x, out), flow.Write(y, in)), errBoom, "load")
		f.fails(f.try(flow.Read(repeat(0), x)), flow.ErrSpoiled, "load")
		f.holds(y, 3)
		f.fails(f.try(flow.Func("load", fail, out), square(out, in), flow.Write(x, out)), errBoom)
		f.holds(x, 9)
	}
}

func TestBadFuncUsesAreRefused(t *testing.T) {
	f := setUp(t)
	x, data := f.buffer("x", 0), repeat(0)
	never := func(context.Context) error { panic("called") }
	f.refuses(flow.Func("work", nil), clmem.ErrInvalid, "work", "the function is nil")
	wrong := []any{
		nil, 3, "text", &data, [2]int{}, x, x.Slice(0, 1),
		flow.In(x), flow.Ref(&data), flow.Scratch[int32](1), flow.Arg{},
	}
	for _, use := range wrong {
		f.refuses(flow.Func("work", never, data, use), clmem.ErrInvalid, "work", "use 1", "not a slice")
	}
	f.refuses(f.kernel("add").Over(size).With(x, flow.HostIn(data), 1), clmem.ErrInvalid, "argument 1", "not a host slice")
	f.refuses(f.kernel("add").Over(size).With(x, x, flow.HostOut(data)), clmem.ErrInvalid, "argument 2", "not a host slice")
	_, err := clmem.Wrap(f.dev, data, clmem.Name("wrapper"))
	f.check(err)
	f.refuses(flow.Func("work", never, flow.HostIn(data[1:2])), clmem.ErrInvalid, "wrapper")
}
