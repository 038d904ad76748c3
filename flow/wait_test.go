package flow_test

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/cltest"
)

// whileRunning gives try ever slower commands for dst = src + 1, until it reports that it saw
// what it needed before the command ended. That way no test depends on the device's speed.
func (f *fixture) whileRunning(try func(slow func(dst, src clmem.Region[uint32]) flow.Command) (inTime bool)) {
	f.Helper()
	for items := size; items <= 1<<23; items *= 4 {
		kernel := f.kernel("slow").Over(items).Local(16)
		if try(func(dst, src clmem.Region[uint32]) flow.Command { return kernel.With(dst, src, size) }) {
			return
		}
	}
	f.Fatal("even the slowest kernel had ended first")
}

// outlasts reports whether the job was still running after a Wait had timed out.
func (f *fixture) outlasts(job *flow.Job, d time.Duration) bool {
	brief, cancel := context.WithTimeout(f.ctx, d)
	defer cancel()
	return errors.Is(job.Wait(brief), context.DeadlineExceeded) && !isClosed(job.Done())
}

func TestWaitReturnsAtItsDeadlineAndMemoryStaysHeld(t *testing.T) {
	f := setUp(t)
	f.whileRunning(func(slow func(dst, src clmem.Region[uint32]) flow.Command) bool {
		a, b := f.buffer("a", 1), f.buffer("b", 0)
		job, cancel := f.startCancellable(slow(b, a))
		cancel() // too late: the driver has the kernel
		f.check(a.Close())
		inTime := f.outlasts(job, 10*time.Millisecond)
		freed, err := isClosed(a.Released()) || f.dev.Usage().Buffers["a"] == 0, job.Err()
		if !isClosed(job.Done()) && (freed || err != nil) {
			t.Fatalf("under a running kernel, freed is %v and Err is %v", freed, err)
		}
		f.check(job.Wait(f.ctx))
		f.holds(b, 2)
		receive(f, a.Released())
		return inTime
	})
}

func TestSlowReaderOfAClosedBufferSeesItsOldContents(t *testing.T) {
	onBothKinds(t, func(f *fixture) {
		f.whileRunning(func(slow func(dst, src clmem.Region[uint32]) flow.Command) bool {
			x, seen := f.buffer("x", 1), f.buffer("seen", 0)
			job := f.start(slow(seen, x))
			f.check(x.Close())
			inTime := f.outlasts(job, time.Millisecond)
			f.run(flow.Fill(f.buffer("y", 0), 9))
			f.holds(seen, 2)
			return inTime
		})
	})
}

func TestWriterWaitsForASlowReader(t *testing.T) {
	onBothKinds(t, func(f *fixture) {
		f.whileRunning(func(slow func(dst, src clmem.Region[uint32]) flow.Command) bool {
			a, b := f.buffer("a", 0), f.buffer("b", 0)
			gotA, gotB := repeat(0), repeat(0)
			f.start(flow.Fill(a, 1))
			reader := f.start(slow(b, a))
			last := f.start(flow.Fill(a, 9), flow.Read(gotA, a), flow.Read(gotB, b))
			inTime := f.outlasts(reader, time.Millisecond)
			f.check(f.wait(last))
			f.allAre(gotA, 9)
			f.allAre(gotB, 2)
			return inTime
		})
	})
}

func TestKernelSeesTwoUploadsOfWhichTheFirstIsSlow(t *testing.T) {
	onBothKinds(t, func(f *fixture) {
		f.whileRunning(func(slow func(dst, src clmem.Region[uint32]) flow.Command) bool {
			first, second, total := f.buffer("first", 0), f.buffer("second", 0), f.buffer("total", 0)
			// The first upload has to wait for a slow reader of its buffer.
			delay := f.start(slow(f.buffer("unused", 0), first), flow.Write(first, repeat(1)))
			f.start(flow.Write(second, repeat(2)))
			f.start(f.kernel("sum").Over(size).With(total, first, second))
			inTime := f.outlasts(delay, time.Millisecond)
			f.holds(total, 3)
			return inTime
		})
	})
}

// Rusticl runs nothing until its queue is flushed.
func TestReceivingFromDoneIsEnough(t *testing.T) {
	f := setUp(t)
	out := repeat(0)
	job := f.start(flow.Read(out, f.buffer("a", 1)))
	receive(f, job.Done())
	f.allAre(out, 1)
}

func TestManyWaitersShareOneWaitInTheDriver(t *testing.T) {
	var waits, polls atomic.Int64
	f := setUp(t, cltest.Wrap(func(d cl.Driver) cl.Driver {
		return cl.Around(d, func(name string, call func() error) error {
			switch name {
			case "clWaitForEvents", "clFinish":
				waits.Add(1)
			case "clGetEventInfo":
				polls.Add(1)
			}
			return call()
		})
	}))
	a := f.buffer("a", 0)
	f.whileRunning(func(slow func(dst, src clmem.Region[uint32]) flow.Command) bool {
		cmd := slow(a, a)
		waits.Store(0)
		polls.Store(0)
		threads, _ := runtime.ThreadCreateProfile(nil)
		job, results := f.start(cmd), make(chan error)
		for range 100 {
			go func() { results <- job.Wait(f.ctx) }()
		}
		inTime := f.outlasts(job, 20*time.Millisecond)
		for range 100 {
			f.check(receive(f, results))
		}
		now, _ := runtime.ThreadCreateProfile(nil)
		if waits.Load() != 1 || now-threads > 10+runtime.GOMAXPROCS(0) {
			t.Fatalf("%d waits in the driver, and %d new threads", waits.Load(), now-threads)
		}
		// Only NVIDIA's wait is replaced by polling, because it spins.
		if polls.Load() != 0 && f.dev.Info().Vendor != "NVIDIA Corporation" {
			t.Fatalf("%d polls", polls.Load())
		}
		return inTime
	})
}
