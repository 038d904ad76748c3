package clmem_test

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cltest"
)

func TestClosedBufferLivesUntilItsCommandsEnd(t *testing.T) {
	d, ctx := cltest.Open(t), cltest.Context(t)
	x, gate := must(clmem.From(d, []int32{1, 2}, clmem.Name("x"))), must(clmem.New[int32](d, 2))
	mapping, _ := claim(t, gate)
	must(flow.Start(ctx, flow.Copy(gate, x)))
	check(t, errors.Join(x.Close(), x.Close()))
	fails(t, flow.Run(ctx, flow.Fill(x.Slice(0, 1), 0)), clmem.ErrClosed, "x is closed")
	equal(t, "whether it is released", isClosed(x.Released()), false)
	equal(t, "its share of Usage", d.Usage().Buffers["x"], 8)

	mapping.Unmap()
	receive(t, x.Released())
	equal(t, "its share of Usage", d.Usage().Buffers["x"], 0)
	equal(t, "its name", x.Info().Name, "x")
	holds(t, gate, []int32{1, 2})
}

func TestClosingTheDeviceFreesEverything(t *testing.T) {
	handles := cltest.Handles()
	d, ctx := cltest.Open(t), cltest.Context(t)
	data := make([]int32, 2)
	x, wrapped, empty := must(clmem.New[int32](d, 4, clmem.Name("x"))), must(clmem.Wrap(d, data)), must(clmem.New[int32](d, 0))
	sub, pinned := must(x.Sub(0, 2)), must(clmem.NewPinned[int32](d, 2))
	check(t, flow.Run(ctx, flow.Fill(wrapped, 7)))

	check(t, errors.Join(d.Close(), d.Close()))
	for _, b := range []*clmem.Buffer[int32]{x, sub, wrapped, empty} {
		equal(t, "whether "+b.String()+" is released", isClosed(b.Released()), true)
		check(t, b.Close())
	}
	equal(t, "the wrapped slice", [2]int32(data), [2]int32{7, 7})
	equal(t, "whether pinned data is gone", pinned.Data() == nil, true)
	equal(t, "Live", d.Usage().Live, 0)
	equal(t, "the number of handles", cltest.Handles(), handles)

	fails(t, flow.Run(ctx, flow.Fill(x, 0)), clmem.ErrClosed, "x: device")
	fails(t, errorOf(clmem.New[int32](d, 1)), clmem.ErrClosed)
	fails(t, errorOf(clmem.NewPinned[int32](d, 1)), clmem.ErrClosed)
	fails(t, errorOf(x.Sub(0, 1)), clmem.ErrClosed)
}

func TestCloseMayRaceWithAllocations(t *testing.T) {
	d := cltest.Open(t)
	started := make(chan struct{}, 3)
	var wg sync.WaitGroup
	for _, allocate := range []func() error{
		func() error { return errorOf(clmem.Wrap(d, make([]byte, 64))) },
		func() error { return errorOf(clmem.NewPinned[byte](d, 64)) },
		func() error {
			b, err := clmem.New[byte](d, 64)
			if err != nil {
				return err
			}
			return errors.Join(errorOf(b.Sub(0, 1)), b.Close())
		},
	} {
		wg.Go(func() {
			err := allocate()
			for started <- struct{}{}; err == nil; {
				err = allocate()
			}
			fails(t, err, clmem.ErrClosed)
		})
	}
	for range cap(started) {
		receive(t, started)
	}
	check(t, d.Close())
	wg.Wait()
	equal(t, "Live", d.Usage().Live, 0)
}

func TestCloseOfNilIsHarmless(t *testing.T) {
	check(t, errors.Join((*clmem.Device)(nil).Close(), (*clmem.Buffer[byte])(nil).Close(),
		(*clmem.Image[byte])(nil).Close(), (*clmem.Pinned[byte])(nil).Close()))
}

// collectUntil runs the garbage collector until released is closed.
func collectUntil(t *testing.T, released <-chan struct{}) {
	t.Helper()
	for ctx := cltest.Context(t); !isClosed(released); time.Sleep(time.Millisecond) {
		check(t, ctx.Err())
		runtime.GC()
	}
}

func TestUnreachableBuffersAreFreed(t *testing.T) {
	d := cltest.Open(t)
	data := make([]int32, 4)
	released := func() <-chan struct{} {
		b := must(clmem.Wrap(d, data))
		must(flow.Start(cltest.Context(t), flow.Fill(must(b.Sub(0, 2)), 3)))
		return b.Released()
	}()
	collectUntil(t, released)
	equal(t, "the wrapped slice", [4]int32(data), [4]int32{3, 3})
	equal(t, "Live", d.Usage().Live, 0)
}

func TestViewsCommandsAndSubBuffersKeepABufferAlive(t *testing.T) {
	d := cltest.Open(t)
	fresh := func() *clmem.Buffer[int32] { return must(clmem.From(d, []int32{1, 2})) }
	got := make([]int32, 2)
	view, sub, read := fresh().Slice(1, 2), must(fresh().Sub(0, 1)), flow.Read(got, fresh())
	for range 2 {
		collectUntil(t, fresh().Released())
	}
	holds(t, view, []int32{2})
	holds(t, sub, []int32{1})
	check(t, flow.Run(cltest.Context(t), read))
	equal(t, "what was read", [2]int32(got), [2]int32{1, 2})
}

func TestWrappedSliceBelongsToItsBufferUntilReleased(t *testing.T) {
	d, ctx := cltest.Open(t), cltest.Context(t)
	data := []int32{1, 2, 3, 4}
	wrapped, other := must(clmem.Wrap(d, data[:3], clmem.Name("w"))), must(clmem.New[int32](d, 2))
	fails(t, errorOf(clmem.Wrap(d, data[2:])), clmem.ErrInvalid, "overlaps the data of the wrapped buffer w")
	fails(t, flow.Run(ctx, flow.Read(data[2:], other)), clmem.ErrInvalid, "wrapped buffer w", "Released")
	check(t, flow.Run(ctx, flow.Write(other.Slice(0, 1), data[3:])))

	mapping, mapped := claim(t, wrapped.Slice(1, 3))
	check(t, flow.Run(ctx, flow.Read(mapped, other)))
	mapping.Unmap()
	check(t, wrapped.Close())
	receive(t, wrapped.Released())
	holds(t, must(clmem.Wrap(d, data)), []int32{1, 4, 0, 4})
}

func TestAlignedWrappedSliceIsMappedInPlace(t *testing.T) {
	data := make([]byte, 64<<10) // large enough for Go to start it on a page
	_, mapped := claim(t, must(clmem.Wrap(cltest.Open(t), data)).Slice(5, 9))
	equal(t, "the address of the mapping", &mapped[0], &data[5])
}

func TestWrapRefusesASliceThatACommandUses(t *testing.T) {
	d, data := cltest.Open(t), make([]int32, 2)
	gate := must(clmem.New[int32](d, 2))
	mapping, _ := claim(t, gate)
	job := must(flow.Start(cltest.Context(t), flow.Read(data, gate)))
	fails(t, errorOf(clmem.Wrap(d, data)), clmem.ErrInvalid, "unfinished command")
	mapping.Unmap()
	receive(t, job.Done())
	check(t, errorOf(clmem.Wrap(d, data)))
}

func TestPinnedMemoryServesTransfersUntilTheyEnd(t *testing.T) {
	for _, d := range []*clmem.Device{cltest.Open(t), cltest.Open(t, cltest.Discrete())} {
		ctx := cltest.Context(t)
		pinned := must(clmem.NewPinned[int32](d, 4))
		data := pinned.Data()
		equal(t, "new pinned memory", [4]int32(data), [4]int32{})
		x, y := must(clmem.From(d, []int32{1, 2, 3})), must(clmem.New[int32](d, 4))
		check(t, flow.Run(ctx, flow.Read(data[1:], x)))
		want := slices.Clone(data)
		equal(t, "what was read", [4]int32(want), [4]int32{0, 1, 2, 3})

		mapping, _ := claim(t, y)
		must(flow.Start(ctx, flow.Write(y, data)))
		check(t, errors.Join(pinned.Close(), pinned.Close()))
		equal(t, "whether Data is gone", pinned.Data() == nil, true)
		equal(t, "Live", d.Usage().Live, x.Info().Bytes+32)
		fails(t, flow.Run(ctx, flow.Write(x, data[:3])), clmem.ErrClosed, "pinned memory")
		mapping.Unmap()
		holds(t, y, want)
		equal(t, "Live", d.Usage().Live, x.Info().Bytes+y.Info().Bytes)
	}
}

func TestPinnedMemoryChecksItsSizeAndType(t *testing.T) {
	d := cltest.Open(t)
	empty := must(clmem.NewPinned[int32](d, 0))
	equal(t, "the length", len(empty.Data()), 0)
	check(t, empty.Close())
	fails(t, errorOf(clmem.NewPinned[int32](d, -1)), clmem.ErrInvalid, "pinned memory of -1 int32")
	fails(t, errorOf(clmem.NewPinned[*int32](d, 1)), clmem.ErrInvalid, "pointer")
}
