package flow_test

import (
	"context"
	"math"
	"slices"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

func TestQueuedJobsEachHaveTheirOwnTemp(t *testing.T) {
	const jobs = 12
	onBothKinds(t, func(f *fixture) {
		for _, opts := range [][]clmem.BufferOption{nil, {clmem.HostMemory()}} {
			temp, far := clmem.Temp[uint32](f.dev, size, opts...), setUp(f.T).buffer("far", 0)
			var outputs [jobs]*clmem.Buffer[uint32]
			for i := range outputs {
				outputs[i] = f.buffer("output", 0)
			}
			for i, out := range outputs {
				f.start(flow.Fill(temp, uint32(i)), f.add(temp, temp, 1), f.add(out, temp, 1))
			}
			f.run(flow.Fill(temp, 7), flow.Copy(far, temp), flow.Fill(temp, 0), flow.Copy(temp, far), flow.Copy(outputs[5], temp))
			for i, out := range outputs {
				f.holds(out, uint32(i+2))
			}
		}
	})
}

func TestATempsSpoilageAndMemoryEndWithItsJob(t *testing.T) {
	f := setUp(t, clmem.Budget(8*size))
	x, temp := f.buffer("x", 0), clmem.Temp[uint32](f.dev, size, clmem.Name("temp"))
	f.check(temp.Close())
	f.fails(f.try(failing(temp), flow.Copy(x, temp)), errBoom)
	f.fails(f.try(flow.Read(repeat(0), x)), flow.ErrSpoiled)
	f.run(flow.Copy(x, temp))
	other := f.buffer("other", 0) // in the room of the idle block
	f.fails(f.try(flow.Fill(temp, 1)), clmem.ErrBudget, "other")
	f.holds(other, 0)
}

func TestATempNeverShowsTheDataOfAnotherJob(t *testing.T) {
	onBothKinds(t, func(f *fixture) {
		x, temp := f.buffer("x", 1), clmem.Temp[uint32](f.dev, size)
		firsts := []flow.Command{flow.Group("nothing"), flow.Fill(temp.Slice(0, 1), 0), f.add(temp, temp, 0), flow.Recover(temp)}
		for _, first := range firsts {
			f.run(flow.Fill(temp, 7))
			f.run(first, flow.Copy(x, temp))
			f.holds(x, 0)
		}
		var trace flow.Trace
		uninitialized := clmem.Temp[uint32](f.dev, size, clmem.Uninitialized())
		f.check(flow.Run(flow.WithTrace(f.ctx, &trace), flow.Copy(temp, x), f.add(temp, temp, 1), flow.Copy(x, uninitialized)))
		if spans := trace.Spans(); len(spans) != 3 {
			f.Errorf("a Temp that needs no zeros got them: %v", spans)
		}
	})
}

func TestATempMappedForOverwriteHoldsZeros(t *testing.T) {
	onBothKinds(t, func(f *fixture) {
		x, temp := f.buffer("x", 1), clmem.Temp[uint32](f.dev, size)
		f.run(flow.Fill(temp, 7))
		f.run(flow.MapFunc(temp, flow.ForOverwrite, func(context.Context, []uint32) error { return nil }), flow.Copy(x, temp))
		f.holds(x, 0)

		f.run(flow.Fill(temp, 7))
		mapping := <-flow.Map(f.ctx, temp, flow.ForOverwrite)
		defer mapping.Unmap()
		for claims := range uint32(2) {
			data, err := mapping.Claim()
			f.check(err)
			if slices.Max(data) != claims {
				f.Errorf("after %d claims, each of which adds 1, the greatest element is %d", claims, slices.Max(data))
			}
			data[0]++
		}
	})
}

func TestBadTempsSurfaceAtStart(t *testing.T) {
	f := setUp(t)
	for want, temp := range map[string]*clmem.Buffer[uint32]{
		"negative":                 clmem.Temp[uint32](f.dev, -1),
		"overflows":                clmem.Temp[uint32](f.dev, math.MaxInt),
		"MaxAlloc":                 clmem.Temp[uint32](f.dev, int(f.dev.Info().MaxAlloc)),
		"the device is nil":        clmem.Temp[uint32](nil, 1),
		"Normalized is for images": clmem.Temp[uint32](f.dev, 1, clmem.Normalized()),
	} {
		f.refuses(flow.Fill(temp, 0), clmem.ErrInvalid, "Temp", want)
		f.refuses(f.add(temp.Slice(0, 0), temp, 0), clmem.ErrInvalid, "Temp", want)
		f.mentions(temp.String(), "Temp")
		_, err := flow.Clone(f.ctx, temp)
		f.fails(err, clmem.ErrInvalid)
	}
	f.refuses(flow.Fill(clmem.Temp[string](f.dev, 1), ""), clmem.ErrInvalid, "Temp", "string")
	f.refuses(flow.Read(repeat(0), clmem.Temp[uint32](f.dev, size, clmem.NoHostAccess())), clmem.ErrInvalid, "NoHostAccess")
	empty := clmem.Temp[uint32](f.dev, 0)
	f.run(flow.Fill(empty, 1), f.add(empty, empty, 1), mapOut(nil, empty))
	f.check(f.dev.Close())
	f.refuses(flow.Fill(clmem.Temp[uint32](f.dev, 1), 0), clmem.ErrClosed)
}
