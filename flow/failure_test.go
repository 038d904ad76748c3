package flow_test

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"weak"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/cltest"
)

// saboteur refuses the next call of one OpenCL function.
type saboteur struct{ target atomic.Pointer[string] }

func (s *saboteur) refuseNext(function string) { s.target.Store(&function) }

func (s *saboteur) option() clmem.Option {
	return cltest.Wrap(func(d cl.Driver) cl.Driver {
		return cl.Around(d, func(name string, call func() error) error {
			if target := s.target.Load(); target != nil && *target == name && s.target.CompareAndSwap(target, nil) {
				return &cl.Error{Op: name, Code: cl.OutOfResources}
			}
			return call()
		})
	})
}

func TestRefusalSpoilsDependantsAndNothingElse(t *testing.T) {
	var driver saboteur
	f := setUp(t, driver.option())
	a, b, c := f.buffer("a", 0), f.buffer("b", 0), f.buffer("c", 0)
	needsA, needsNothing := f.add(b, a, 1), f.add(c, c, 1)
	driver.refuseNext("clEnqueueWriteBuffer")
	jobs := []*flow.Job{f.start(flow.Write(a, repeat(1))), f.start(needsA), f.start(flow.Read(repeat(0), b))}
	f.run(needsNothing)

	for i, job := range jobs {
		err := f.wait(job)
		cause, ok := errors.AsType[*clmem.DriverError](err)
		if !ok || cause.Code != cl.OutOfResources || errors.Is(err, flow.ErrSpoiled) != (i > 0) {
			t.Fatalf("job %d failed with %v", i, err)
		}
		f.mentions(err.Error(), "write a", "CL_OUT_OF_RESOURCES")
	}
	f.holds(c, 1)
}

func TestRefusalInsideAJobStopsItsDependants(t *testing.T) {
	var driver saboteur
	f := setUp(t, driver.option(), cltest.Discrete())
	a, b, c := f.buffer("a", 1), f.buffer("b", 2), f.buffer("c", 3)
	untouched, independent := repeat(8), repeat(0)
	job := flow.Group("", f.add(c, c, 1), flow.Copy(a, c), f.add(b, a, 1), flow.Read(untouched, b),
		flow.Fill(a, 5), flow.Read(independent, a))
	driver.refuseNext("clEnqueueCopyBuffer")
	if err := f.try(job); err == nil || !strings.Contains(err.Error(), "command 1 (copy c to a)") {
		t.Fatalf("got %v, want the copy's error", err)
	}
	f.allAre(untouched, 8)
	f.allAre(independent, 5)
	f.run(flow.Recover(b))
	f.holds(b, 2)
}

func TestNoKindOfFailureHidesAnother(t *testing.T) {
	f := setUp(t)
	a, b := f.buffer("a", 1), f.buffer("b", 2)
	f.claim(a, flow.ForRead)
	job, cancel := f.startCancellable(flow.Fill(a, 1), failing(b), flow.Read(repeat(0), b))
	f.fails(f.try(flow.Read(repeat(0), b)), errBoom)
	cancel()
	for _, want := range []error{context.Canceled, errBoom, flow.ErrSpoiled} {
		f.fails(f.wait(job), want, "flow: command 0 (fill a): context canceled; command 1 (map b): boom")
	}
}

type printsBufferError struct{ buffer *clmem.Buffer[uint32] }

func (e printsBufferError) Error() string { return "bad data in " + e.buffer.String() }

// Buffer.String takes the engine's lock.
func TestUsersErrorsMayCallTheLibrary(t *testing.T) {
	f := setUp(t)
	a := f.buffer("a", 1)
	cause := printsBufferError{a}
	f.fails(f.try(flow.MapFunc(a, flow.ForUpdate, func(context.Context, []uint32) error { return cause })), cause, "bad data in a")
	f.fails(f.try(flow.Read(repeat(0), a)), cause, "bad data in a")

	ctx, cancel := context.WithCancelCause(f.ctx)
	m := receive(f, flow.Map(ctx, a, flow.ForOverwrite))
	cancel(cause)
	_, err := m.Claim()
	f.fails(err, cause, "bad data in a")
}

func TestBlockedStartLearnsOfAFailureThatItWaitedOut(t *testing.T) {
	f := setUp(t, clmem.MaxJobs(1))
	a, b, carrier, g := f.buffer("a", 1), f.buffer("b", 2), repeat(7), newGate()
	f.start(g.on(a), failing(a), flow.Read(carrier, a))
	result := make(chan error)
	go func() { result <- flow.Run(f.ctx, flow.Write(b, carrier)) }()
	for stacks := make([]byte, 1<<20); !bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("awaitRoom")); {
		f.check(f.ctx.Err())
		runtime.Gosched()
	}
	g.open()
	f.fails(receive(f, result), flow.ErrSpoiled, "boom")
	f.run(flow.Write(b, carrier))
}

func TestSliceIsKeptExactlyAsLongAsItsFailureMatters(t *testing.T) {
	f := setUp(t)
	a, b := f.buffer("a", 1), f.buffer("b", 2)
	f.claim(a, flow.ForUpdate)
	f.start(failing(b))
	read := func(src *clmem.Buffer[uint32]) (flow.Command, weak.Pointer[uint32]) {
		out := repeat(0)
		return flow.Read(out, src), weak.Make(&out[0])
	}

	// While the job lasts its slice is spoiled, and a new slice at that address would be too.
	cmd, spoiled := read(b)
	job, cancel := f.startCancellable(cmd, flow.Fill(a, 0))
	f.pending(job)
	if runtime.GC(); spoiled.Value() == nil {
		t.Error("the spoiled slice of an unfinished job was collected")
	}
	cancel()
	f.fails(f.wait(job), errBoom)

	cmd, dropped := read(a)
	job, cancel = f.startCancellable(cmd)
	cancel()
	f.fails(f.wait(job), context.Canceled)
	for dropped.Value() != nil || spoiled.Value() != nil {
		f.check(f.ctx.Err())
		runtime.GC()
	}
}

func TestRefusedMapAndUnmapAreReportedAndLeaveNothingMapped(t *testing.T) {
	var driver saboteur
	f := setUp(t, driver.option())
	a := f.buffer("a", 1)
	for _, function := range []string{"clEnqueueMapBuffer", "clEnqueueUnmapMemObject"} {
		driver.refuseNext(function)
		err := f.try(flow.MapFunc(a, flow.ForUpdate, func(context.Context, []uint32) error { return nil }))
		if err == nil {
			t.Fatal("no error from", function)
		}
		f.fails(f.try(flow.Read(repeat(0), a)), flow.ErrSpoiled, function)
		f.run(flow.Fill(a, 2))
	}
}

func TestSpoilingIsByByteAndOverwritingHeals(t *testing.T) {
	f := setUp(t)
	a, b := f.buffer("a", 1), f.buffer("b", 2)
	f.fails(f.try(failing(a.Slice(8, 24))), errBoom, "map a[8:24]")
	f.holds(a.Slice(0, 8), 1)
	f.holds(a.Slice(24, size), 1)
	f.fails(f.try(f.kernel("add").Over(size).With(a, b, 0)), flow.ErrSpoiled, "boom") // without Out, it reads a
	f.fails(f.try(flow.Read(make([]uint32, 1), a.Slice(0, 1))), errBoom)

	f.run(flow.Fill(a.Slice(0, 32), 3), flow.Write(a.Slice(33, size), repeat(3)[33:]))
	f.fails(f.try(flow.Copy(b, a)), errBoom)
	f.run(flow.Fill(a.Slice(32, 33), 3), f.add(b, a, 1))
	f.holds(b, 4)
}

func TestFailedReadMappingSpoilsNothing(t *testing.T) {
	f := setUp(t)
	a := f.buffer("a", 1)
	f.fails(f.try(flow.MapFunc(a, flow.ForRead, func(context.Context, []uint32) error { return errBoom })), errBoom)
	f.holds(a, 1)
}

func TestHostSliceIsSpoiledOnlyForJobsStartedBeforeDone(t *testing.T) {
	f, g := setUp(t), setUp(t)
	a, near, far := f.buffer("a", 1), f.buffer("near", 2), g.buffer("far", 3)
	carrier := repeat(7)
	blocker, _ := f.claim(a, flow.ForRead)
	delay, _ := g.claim(far, flow.ForRead)
	failed := f.start(failing(a), flow.Read(carrier, a))
	early, stillWaiting := f.start(flow.Write(near, carrier)), f.start(flow.Write(far, carrier))
	blocker.Unmap()
	f.fails(f.wait(failed), errBoom)
	f.fails(f.wait(early), flow.ErrSpoiled, "host slice", "boom")

	f.run(flow.Write(near, carrier))
	f.holds(near, 7)
	delay.Unmap()
	f.fails(f.wait(stillWaiting), flow.ErrSpoiled)
}

func TestDroppedDownloadDoesNotHideAFailureThatEndsLater(t *testing.T) {
	f := setUp(t)
	a, b, carrier := f.buffer("a", 1), f.buffer("b", 2), repeat(7)
	blocker, _ := f.claim(a, flow.ForRead)
	f.start(failing(a))
	f.start(flow.Read(carrier, a))
	dropped, cancel := f.startCancellable(flow.Read(carrier, b))
	cancel()
	f.fails(f.wait(dropped), context.Canceled)
	upload := f.start(flow.Write(b, carrier))
	blocker.Unmap()
	f.fails(f.wait(upload), flow.ErrSpoiled, "boom")
}

func TestCancellingHeldWorkWaitsForNothingAndBlocksNothing(t *testing.T) {
	onBothKinds(t, func(f *fixture) {
		a, b, c := f.buffer("a", 1), f.buffer("b", 2), f.buffer("c", 3)
		out := repeat(0)
		m, data := f.claim(a, flow.ForUpdate)
		job, cancel := f.startCancellable(f.add(c, c, 1), flow.Copy(b, a), flow.Read(out, b), flow.Recover(a))
		f.holds(c, 4)
		cancel()
		f.fails(f.wait(job), context.Canceled, "copy a to b")

		// All this is while a is still mapped.
		f.fails(f.try(flow.Read(out, b)), flow.ErrSpoiled, "canceled")
		f.run(flow.Write(b, repeat(5)), f.add(b, b, 1), flow.Read(out, b))
		f.allAre(out, 6)
		copy(data, repeat(9))
		m.Unmap()
		f.holds(a, 9)
	})
}

func TestDroppedCommandPassesItsPredecessorsOn(t *testing.T) {
	f := setUp(t)
	a := f.buffer("a", 1)
	m, data := f.claim(a, flow.ForRead)
	before := repeat(0)
	f.start(flow.Fill(a, 2), flow.Read(before, a))
	dropped, cancel := f.startCancellable(flow.Fill(a, 3))
	after := f.start(flow.Fill(a.Slice(0, 8), 4))
	cancel()
	f.fails(f.wait(dropped), context.Canceled)
	f.pending(after)
	f.allAre(data, 1)
	m.Unmap()

	f.holds(a.Slice(0, 8), 4)
	f.allAre(before, 2)
	f.fails(f.try(flow.Read(repeat(0), a)), flow.ErrSpoiled)
}

func TestWhatIsCancelledBeforeAnUnmapNeverRuns(t *testing.T) {
	f := setUp(t)
	a := f.buffer("a", 1)
	for range 50 {
		m, _ := f.claim(a, flow.ForRead)
		job, cancel := f.startCancellable(flow.Fill(a, 2))
		cancel()
		m.Unmap()
		f.fails(f.wait(job), context.Canceled)
		f.run(flow.Recover(a))
	}
	f.holds(a, 1)
}

func TestFailureInsideTheDriverLosesOnlyThatDevice(t *testing.T) {
	var driver saboteur
	f, g := setUp(t, driver.option()), setUp(t)
	a, b, elsewhere := f.buffer("a", 1), f.buffer("b", 2), g.buffer("elsewhere", 3)
	m, _ := f.claim(a, flow.ForRead)
	carrier := repeat(0)
	held := f.start(flow.Fill(a, 2), flow.Read(carrier, a))
	downstream := g.start(flow.Write(elsewhere, carrier))
	driver.refuseNext("clWaitForEvents")
	f.fails(f.try(flow.Fill(b, 3)), clmem.ErrDeviceLost, "CL_OUT_OF_RESOURCES")

	f.fails(f.wait(held), clmem.ErrDeviceLost)
	f.fails(f.wait(f.start(flow.Fill(b, 4))), clmem.ErrDeviceLost)
	_, err := receive(f, flow.Map(f.ctx, b, flow.ForRead)).Claim()
	f.fails(err, clmem.ErrDeviceLost)
	_, err = clmem.New[uint32](f.dev, 1)
	f.fails(err, clmem.ErrDeviceLost)
	f.fails(g.wait(downstream), flow.ErrSpoiled, "device lost")
	g.run(flow.Fill(elsewhere, 5))
	m.Unmap()
}
