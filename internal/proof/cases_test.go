package proof

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/clsim"
	"github.com/clflow/clflow/internal/cltest"
)

// heavy is enough elements for a transfer to take a copy queue.
const heavy = 64 << 10

func all(n int, value uint32) []uint32 { return slices.Repeat([]uint32{value}, n) }

func TestKernelSeesBothUploadsWhenTheFirstIsSlow(t *testing.T) {
	onBlockingWaits(t, func(b *bench) {
		x, y := b.buffer("x", 2*heavy), b.buffer("y", 8)
		release := b.hold(func(c clsim.Command) bool { return c.Op == cl.OpWrite && c.Bytes == 4*x.Len() })
		b.start(flow.Write(x, all(x.Len(), 2)))
		second := b.start(flow.Write(y, all(8, 3)))
		kernel := b.start(b.mix(y, x.Slice(0, 8), 0))
		b.must(b.wait(second))
		b.wantUnfinished("the kernel", kernel)
		release()
		b.wantAll(y, mixed(3, 2, 0))
	})
}

func TestOverwriteWaitsForASlowReader(t *testing.T) {
	onBlockingWaits(t, func(b *bench) {
		x, seen := b.buffer("x", heavy), b.buffer("seen", heavy)
		b.must(b.run(flow.Fill(x, 1)))
		release := b.hold(isKernel)
		b.start(b.mix(seen, x, 0))
		overwrite := b.start(flow.Write(x, all(heavy, 9)))
		b.wantUnfinished("the overwrite", overwrite)
		release()
		b.wantAll(seen, 1)
		b.wantAll(x, 9)
	})
}

func TestUploadWaitsForASlowDownloadToItsSlice(t *testing.T) {
	onBlockingWaits(t, func(b *bench) {
		x, y, host := b.buffer("x", heavy), b.buffer("y", heavy), make([]uint32, heavy)
		release := b.hold(func(c clsim.Command) bool { return c.Op == cl.OpRead })
		b.start(flow.Fill(x, 4), flow.Read(host, x))
		b.wantUnfinished("the upload", b.start(flow.Write(y, host)))
		release()
		b.wantAll(y, 4)
	})
}

func TestSlowReaderOutlivesTheCloseOfItsInput(t *testing.T) {
	onBlockingWaits(t, func(b *bench) {
		x, seen := b.buffer("x", 8), b.buffer("seen", 8)
		release := b.hold(isKernel)
		b.start(flow.Fill(x, 1), b.mix(seen, x, 0))
		b.must(x.Close())
		y := b.buffer("y", 8)
		b.must(b.run(flow.Fill(y, 2)))
		if settle(); isClosed(x.Released()) || b.dev.Usage().Buffers["x"] == 0 {
			b.Fatal("x was freed under its reader")
		}
		release()
		b.wantAll(seen, 1)
		if settle(); !isClosed(x.Released()) {
			b.Fatal("x was not freed after its reader")
		}
	})
}

func TestUnmapWaitsForASlowMapOfTheSameAllocation(t *testing.T) {
	onBlockingWaits(t, func(b *bench) {
		x := b.buffer("x", 8)
		_, unmap := b.claim(x, flow.ForRead)
		release := b.hold(func(c clsim.Command) bool { return c.Op == cl.OpMap })
		slow := b.start(flow.MapFunc(x, flow.ForRead, func(context.Context, []uint32) error { return nil }))
		unmap()
		b.wantUnfinished("the second map", slow)
		release()
		b.must(b.run(flow.Fill(x, 1)))
	})
}

func TestUnmapWaitsForASlowTransferFromItsSlice(t *testing.T) {
	onBlockingWaits(t, func(b *bench) {
		x, y := b.buffer("x", heavy), b.buffer("y", heavy)
		b.start(flow.Fill(x, 1))
		data, unmap := b.claim(x, flow.ForRead)
		release := b.hold(func(c clsim.Command) bool { return c.Op == cl.OpWrite })
		b.start(flow.Write(y, data))
		unmap()
		b.wantUnfinished("the writer behind the mapping", b.start(flow.Fill(x, 2)))
		release()
		b.wantAll(y, 1)
	})
}

func TestMappingsComeInStartOrderWhenTheFirstIsSlow(t *testing.T) {
	onBlockingWaits(t, func(b *bench) {
		x, y, ch := b.buffer("x", 1), b.buffer("y", 2), make(chan *flow.Mapping[uint32], 2)
		release := b.hold(isKernel)
		b.start(b.mix(x, x, 1), flow.MapTo(x, flow.ForRead, ch))
		b.start(flow.MapTo(y, flow.ForRead, ch))
		if settle(); len(ch) > 0 {
			b.Fatal("a mapping came before the first was made")
		}
		release()
		for _, want := range []int{x.Len(), y.Len()} {
			m := <-ch
			if data, err := m.Claim(); len(data) != want {
				b.Errorf("got %d elements and %v, want %d", len(data), err, want)
			}
			m.Unmap()
		}
	})
}

func TestStartBlocksAtMaxJobsUnlessTheyWaitForAClaim(t *testing.T) {
	onBlockingWaits(t, func(b *bench) {
		x, y := b.buffer("x", 1), b.buffer("y", 1)
		b.claim(y, flow.ForUpdate)
		for range 5 {
			b.start(flow.Fill(y, 1))
		}
		release := b.hold(isKernel)
		b.start(b.mix(x, x, 1))
		b.start(b.mix(x, x, 1))
		_, err := flow.Start(cltest.Context(b), b.mix(x, x, 1))
		b.wantError(err, context.DeadlineExceeded)
		release()
		b.wantAll(x, mixed(1, 1, 1))
	}, clmem.MaxJobs(2))
}

// The second kernel keeps the engine's waiter in clFinish, after the driver has told it of the failure.
func TestFailedEventStaysOutOfWaitLists(t *testing.T) {
	onModel(t, clsim.Discrete, func(b *bench) {
		x, y := b.buffer("x", heavy), b.buffer("y", 1)
		b.sim.FailCommand(b.sim.Stats().Commands + 1)
		fail := b.hold(isKernel)
		b.start(b.mix(x, x, 1))
		release := b.hold(isKernel)
		b.start(b.mix(y, y, 1))
		fail()
		settle()
		download := b.start(flow.Read(make([]uint32, heavy), x))
		release()
		b.wantError(b.wait(download), clmem.ErrDeviceLost)
	})
}

func TestLostDeviceSpoilsItsDownloadsForOthers(t *testing.T) {
	onModel(t, clsim.Discrete, func(b *bench) {
		x, host := b.buffer("x", 1), make([]uint32, 1)
		y, err := clmem.New[uint32](cltest.Open(b, on(b.sim, clsim.Unified)...), 1)
		b.must(err)
		defer y.Close()
		b.sim.FailCommand(b.sim.Stats().Commands + 1)
		release := b.hold(func(c clsim.Command) bool { return c.Op == cl.OpRead })
		download, upload := b.start(flow.Read(host, x)), b.start(flow.Write(y, host))
		release()
		b.wantError(b.wait(download), clmem.ErrDeviceLost)
		b.wantError(b.wait(upload), flow.ErrSpoiled, clmem.ErrDeviceLost)
		b.must(b.run(flow.Fill(y, 1)))
	})
}

func TestManyWaitersShareOneWaitInTheDriver(t *testing.T) {
	onBlockingWaits(t, func(b *bench) {
		x := b.buffer("x", 1)
		release := b.hold(isKernel)
		job := b.start(b.mix(x, x, 1))
		var waiters sync.WaitGroup
		for range 100 {
			waiters.Go(func() {
				if err := b.wait(job); err != nil {
					b.Error(err)
				}
			})
		}
		settle()
		before := b.sim.Stats()
		time.Sleep(time.Minute)
		if after := b.sim.Stats(); after.Waiting != 1 || after.Calls != before.Calls {
			b.Errorf("%d threads wait in the driver, and a minute took %d calls; want 1 and 0", after.Waiting, after.Calls-before.Calls)
		}
		release()
		waiters.Wait()
	})
}

func TestPageableTransferDoesNotBlockStart(t *testing.T) {
	onModel(t, clsim.NVIDIA, func(b *bench) {
		x, y, host := b.buffer("x", heavy), b.buffer("y", 1), make([]uint32, heavy)
		for op, cmd := range map[cl.Op]flow.Command{cl.OpWrite: flow.Write(x, host), cl.OpRead: flow.Read(host, x)} {
			release := b.hold(func(c clsim.Command) bool { return c.Op == op })
			started := make(chan *flow.Job, 1)
			go func() {
				job, _ := flow.Start(b.Context(), cmd)
				started <- job
			}()
			if settle(); len(started) == 0 || b.sim.Stats().Waiting != 1 {
				b.Fatalf("%v: Start returned: %t; %d calls are blocked, want 1", op, len(started) > 0, b.sim.Stats().Waiting)
			}
			b.must(b.run(b.mix(y, y, 1)))
			release()
			b.must(b.wait(<-started))
		}
	})
}

// slowPolls gives each poll a cost, without which a bubble's clock would stand still while a waiter spins.
func slowPolls(d cl.Driver) cl.Driver {
	return cl.Around(d, func(name string, call func() error) error {
		if name == "clGetEventInfo" {
			time.Sleep(time.Microsecond)
		}
		return call()
	})
}

func TestPollingBacksOff(t *testing.T) {
	onModel(t, clsim.NVIDIA, func(b *bench) {
		x := b.buffer("x", 1)
		release := b.hold(isKernel)
		job := b.start(b.mix(x, x, 1))
		time.Sleep(time.Second)
		before := b.sim.Stats().Polls
		time.Sleep(time.Second)
		if stats := b.sim.Stats(); stats.Waiting > 0 || stats.Polls == before || stats.Polls > before+1000 {
			b.Errorf("a second took %d polls, with %d threads in the driver's spinning wait", stats.Polls-before, stats.Waiting)
		}
		release()
		released := time.Now()
		if b.must(b.wait(job)); time.Since(released) > 5*time.Millisecond {
			b.Errorf("the end was noticed after %v", time.Since(released))
		}
	}, cltest.Wrap(slowPolls))
}

// noPinning refuses page-locked memory.
type noPinning struct{ cl.Driver }

func withoutPinning(d cl.Driver) cl.Driver { return noPinning{d} }

func (n noPinning) CreateBuffer(c cl.Context, spec cl.BufferSpec) (cl.Mem, error) {
	if spec.Flags&cl.AllocHostPtr != 0 {
		return 0, &cl.Error{Op: "clCreateBuffer", Code: cl.AllocationFailure}
	}
	return n.Driver.CreateBuffer(c, spec)
}

func TestRefusedPinningIsAnErrorOrFallsBack(t *testing.T) {
	onEachModel(t, func(b *bench) {
		if _, err := clmem.NewPinned[uint32](b.dev, 8); cl.Code(err) != cl.AllocationFailure || b.dev.Usage().Live != 0 {
			b.Errorf("NewPinned returned %v, and left %d bytes live", err, b.dev.Usage().Live)
		}
		// Long enough for a copy between devices to use both halves of its staging, and one twice.
		const n = 9 << 20 / 4
		x, want := b.buffer("x", n), ramp(n)
		y, err := clmem.New[uint32](cltest.Open(b, on(b.sim, clsim.Discrete, cltest.Wrap(withoutPinning))...), n)
		b.must(err)
		defer y.Close()
		got := make([]uint32, n)
		if b.must(b.run(flow.Write(x, want), flow.Copy(y, x), flow.Read(got, y))); !slices.Equal(got, want) {
			b.Error("the copy between devices is wrong")
		}
		b.must(streamChunks(cltest.Context(b), b.dev, b.program))
	}, cltest.Wrap(withoutPinning))
}

func ramp(n int) []uint32 {
	values := make([]uint32, n)
	for i := range values {
		values[i] = uint32(i)
	}
	return values
}

func TestUncollectedFillsLeaveNothingBehind(t *testing.T) { fillsStayFlat(t, 30_000) }

func fillsStayFlat(t *testing.T, fills int) {
	t.Helper()
	const maxJobs = 64
	onModel(t, clsim.Discrete, func(b *bench) {
		x, ctx := b.buffer("x", 8), cltest.Context(b)
		idle := cltest.Handles()
		heapAfter := func(n int) int64 {
			for i := range n {
				_, err := flow.Start(ctx, flow.Fill(x, uint32(i)))
				// An event for each unfinished job, and some that are on their way to being released.
				if b.must(err); cltest.Handles() > idle+4*maxJobs {
					b.Fatalf("%d handles are live after %d fills", cltest.Handles(), i)
				}
			}
			if settle(); cltest.Handles() != idle {
				b.Fatalf("%d handles are live, and were %d", cltest.Handles(), idle)
			}
			var stats runtime.MemStats
			runtime.GC()
			runtime.GC() // the second empties the pools
			runtime.ReadMemStats(&stats)
			return int64(stats.HeapAlloc)
		}
		warm := heapAfter(1000)
		// Less than the smallest allocation for each fill.
		if growth := heapAfter(fills) - warm; growth > 128<<10 {
			b.Errorf("the heap grew by %d bytes in %d fills", growth, fills)
		}
		b.wantAll(x, uint32(fills-1))
	}, clmem.MaxJobs(maxJobs))
}
