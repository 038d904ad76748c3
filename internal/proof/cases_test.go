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
	"github.com/clflow/clflow/internal/simtest"
)

func TestKernelSeesBothUploadsWhenTheFirstIsSlow(t *testing.T) {
	simtest.OnBlockingWaits(t, func(f *simtest.Fixture) {
		x, y := f.Buffer("x", 2*simtest.Heavy), f.Buffer("y", 8)
		release := f.Hold(func(c clsim.Command) bool { return c.Op == cl.OpWrite && c.Bytes == 4*x.Len() })
		f.Start(flow.Write(x, simtest.All(x.Len(), 2)))
		second := f.Start(flow.Write(y, simtest.All(8, 3)))
		kernel := f.Start(f.Mix(y, x.Slice(0, 8), 0))
		f.Must(f.Wait(second))
		f.WantUnfinished("the kernel", kernel)
		release()
		f.WantAll(y, simtest.Mixed(3, 2, 0))
	})
}

func TestOverwriteWaitsForASlowReader(t *testing.T) {
	simtest.OnBlockingWaits(t, func(f *simtest.Fixture) {
		x, seen := f.Buffer("x", simtest.Heavy), f.Buffer("seen", simtest.Heavy)
		f.Must(f.Run(flow.Fill(x, 1)))
		release := f.Hold(simtest.IsKernel)
		f.Start(f.Mix(seen, x, 0))
		overwrite := f.Start(flow.Write(x, simtest.All(simtest.Heavy, 9)))
		f.WantUnfinished("the overwrite", overwrite)
		release()
		f.WantAll(seen, 1)
		f.WantAll(x, 9)
	})
}

func TestUploadWaitsForASlowDownloadToItsSlice(t *testing.T) {
	simtest.OnBlockingWaits(t, func(f *simtest.Fixture) {
		x, y, host := f.Buffer("x", simtest.Heavy), f.Buffer("y", simtest.Heavy), make([]uint32, simtest.Heavy)
		release := f.Hold(func(c clsim.Command) bool { return c.Op == cl.OpRead })
		f.Start(flow.Fill(x, 4), flow.Read(host, x))
		f.WantUnfinished("the upload", f.Start(flow.Write(y, host)))
		release()
		f.WantAll(y, 4)
	})
}

func TestSlowReaderOutlivesTheCloseOfItsInput(t *testing.T) {
	simtest.OnBlockingWaits(t, func(f *simtest.Fixture) {
		x, seen := f.Buffer("x", 8), f.Buffer("seen", 8)
		release := f.Hold(simtest.IsKernel)
		f.Start(flow.Fill(x, 1), f.Mix(seen, x, 0))
		f.Must(x.Close())
		y := f.Buffer("y", 8)
		f.Must(f.Run(flow.Fill(y, 2)))
		if simtest.Settle(); simtest.IsClosed(x.Released()) || f.Dev.Usage().Buffers["x"] == 0 {
			f.Fatal("x was freed under its reader")
		}
		release()
		f.WantAll(seen, 1)
		if simtest.Settle(); !simtest.IsClosed(x.Released()) {
			f.Fatal("x was not freed after its reader")
		}
	})
}

func TestUnmapWaitsForASlowMapOfTheSameAllocation(t *testing.T) {
	simtest.OnBlockingWaits(t, func(f *simtest.Fixture) {
		x := f.Buffer("x", 8)
		_, unmap := f.Claim(x, flow.ForRead)
		release := f.Hold(func(c clsim.Command) bool { return c.Op == cl.OpMap })
		slow := f.Start(flow.MapFunc(x.Slice(4, 8), flow.ForRead, func(context.Context, []uint32) error { return nil }))
		unmap()
		f.WantUnfinished("the second map", slow)
		release()
		f.Must(f.Run(flow.Fill(x, 1)))
	})
}

func TestUnmapWaitsForASlowTransferFromItsSlice(t *testing.T) {
	simtest.OnBlockingWaits(t, func(f *simtest.Fixture) {
		x, y := f.Buffer("x", simtest.Heavy), f.Buffer("y", simtest.Heavy)
		f.Start(flow.Fill(x, 1))
		data, unmap := f.Claim(x, flow.ForRead)
		release := f.Hold(func(c clsim.Command) bool { return c.Op == cl.OpWrite })
		f.Start(flow.Write(y, data))
		unmap()
		f.WantUnfinished("the writer behind the mapping", f.Start(flow.Fill(x, 2)))
		release()
		f.WantAll(y, 1)
	})
}

func TestMappingsComeInStartOrderWhenTheFirstIsSlow(t *testing.T) {
	simtest.OnBlockingWaits(t, func(f *simtest.Fixture) {
		x, y, ch := f.Buffer("x", 1), f.Buffer("y", 2), make(chan *flow.Mapping[uint32], 2)
		release := f.Hold(simtest.IsKernel)
		f.Start(f.Mix(x, x, 1), flow.MapTo(x, flow.ForRead, ch))
		f.Start(flow.MapTo(y, flow.ForRead, ch))
		if simtest.Settle(); len(ch) > 0 {
			f.Fatal("a mapping came before the first was made")
		}
		release()
		for _, want := range []int{x.Len(), y.Len()} {
			m := <-ch
			if data, err := m.Claim(); len(data) != want {
				f.Errorf("got %d elements and %v, want %d", len(data), err, want)
			}
			m.Unmap()
		}
	})
}

func TestStartBlocksAtMaxJobsUnlessTheyWaitForAClaim(t *testing.T) {
	simtest.OnBlockingWaits(t, func(f *simtest.Fixture) {
		x, y := f.Buffer("x", 1), f.Buffer("y", 1)
		f.Claim(y, flow.ForUpdate)
		for range 5 {
			f.Start(flow.Fill(y, 1))
		}
		release := f.Hold(simtest.IsKernel)
		f.Start(f.Mix(x, x, 1))
		f.Start(f.Mix(x, x, 1))
		_, err := flow.Start(cltest.Context(f), f.Mix(x, x, 1))
		f.WantError(err, context.DeadlineExceeded)
		release()
		f.WantAll(x, simtest.Mixed(1, 1, 1))
	}, clmem.MaxJobs(2))
}

// The second kernel keeps the engine's waiter in clFinish, after the driver has told it of the failure.
func TestFailedEventStaysOutOfWaitLists(t *testing.T) {
	simtest.OnModel(t, clsim.Discrete, func(f *simtest.Fixture) {
		x, y := f.Buffer("x", simtest.Heavy), f.Buffer("y", 1)
		f.Sim.FailCommand(f.Sim.Stats().Commands + 1)
		fail := f.Hold(simtest.IsKernel)
		f.Start(f.Mix(x, x, 1))
		release := f.Hold(simtest.IsKernel)
		f.Start(f.Mix(y, y, 1))
		fail()
		simtest.Settle()
		download := f.Start(flow.Read(make([]uint32, simtest.Heavy), x))
		release()
		f.WantError(f.Wait(download), clmem.ErrDeviceLost)
	})
}

func TestLostDeviceSpoilsItsDownloadsForOthers(t *testing.T) {
	simtest.OnModel(t, clsim.Discrete, func(f *simtest.Fixture) {
		x, host := f.Buffer("x", 1), make([]uint32, 1)
		y, err := clmem.New[uint32](cltest.Open(f, simtest.On(f.Sim, clsim.Unified)...), 1)
		f.Must(err)
		defer y.Close()
		f.Sim.FailCommand(f.Sim.Stats().Commands + 1)
		release := f.Hold(func(c clsim.Command) bool { return c.Op == cl.OpRead })
		download, upload := f.Start(flow.Read(host, x)), f.Start(flow.Write(y, host))
		release()
		f.WantError(f.Wait(download), clmem.ErrDeviceLost)
		f.WantError(f.Wait(upload), flow.ErrSpoiled, clmem.ErrDeviceLost)
		f.Must(f.Run(flow.Fill(y, 1)))
	})
}

func TestManyWaitersShareOneWaitInTheDriver(t *testing.T) {
	simtest.OnBlockingWaits(t, func(f *simtest.Fixture) {
		x := f.Buffer("x", 1)
		release := f.Hold(simtest.IsKernel)
		job := f.Start(f.Mix(x, x, 1))
		var waiters sync.WaitGroup
		for range 100 {
			waiters.Go(func() {
				if err := f.Wait(job); err != nil {
					f.Error(err)
				}
			})
		}
		simtest.Settle()
		before := f.Sim.Stats()
		time.Sleep(time.Minute)
		if after := f.Sim.Stats(); after.Waiting != 1 || after.Calls != before.Calls {
			f.Errorf("%d threads wait in the driver, and a minute took %d calls; want 1 and 0", after.Waiting, after.Calls-before.Calls)
		}
		release()
		waiters.Wait()
	})
}

func TestPageableTransferDoesNotBlockStart(t *testing.T) {
	simtest.OnModel(t, clsim.NVIDIA, func(f *simtest.Fixture) {
		x, y, host := f.Buffer("x", simtest.Heavy), f.Buffer("y", 1), make([]uint32, simtest.Heavy)
		for op, cmd := range map[cl.Op]flow.Command{cl.OpWrite: flow.Write(x, host), cl.OpRead: flow.Read(host, x)} {
			release := f.Hold(func(c clsim.Command) bool { return c.Op == op })
			started := make(chan *flow.Job, 1)
			go func() {
				job, _ := flow.Start(f.Context(), cmd)
				started <- job
			}()
			if simtest.Settle(); len(started) == 0 || f.Sim.Stats().Waiting != 1 {
				f.Fatalf("%v: Start returned: %t; %d calls are blocked, want 1", op, len(started) > 0, f.Sim.Stats().Waiting)
			}
			f.Must(f.Run(f.Mix(y, y, 1)))
			release()
			f.Must(f.Wait(<-started))
		}
	})
}

func TestPollingBacksOff(t *testing.T) {
	simtest.OnModel(t, clsim.NVIDIA, func(f *simtest.Fixture) {
		f.Sim.SetSpeed(clsim.Speed{}) // so that polls take time
		x := f.Buffer("x", 1)
		release := f.Hold(simtest.IsKernel)
		job := f.Start(f.Mix(x, x, 1))
		time.Sleep(time.Second)
		before := f.Sim.Stats().Polls
		time.Sleep(time.Second)
		if stats := f.Sim.Stats(); stats.Waiting > 0 || stats.Polls == before || stats.Polls > before+1000 {
			f.Errorf("a second took %d polls, with %d threads in the driver's spinning wait", stats.Polls-before, stats.Waiting)
		}
		release()
		released := time.Now()
		if f.Must(f.Wait(job)); time.Since(released) > 5*time.Millisecond {
			f.Errorf("the end was noticed after %v", time.Since(released))
		}
	})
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
	simtest.OnEachModel(t, func(f *simtest.Fixture) {
		if _, err := clmem.NewPinned[uint32](f.Dev, 8); cl.Code(err) != cl.AllocationFailure || f.Dev.Usage().Live != 0 {
			f.Errorf("NewPinned returned %v, and left %d bytes live", err, f.Dev.Usage().Live)
		}
		// Long enough for a copy between devices to use both halves of its staging, and one twice.
		const n = 9 << 20 / 4
		x, want := f.Buffer("x", n), simtest.Ramp(n)
		y, err := clmem.New[uint32](cltest.Open(f, simtest.On(f.Sim, clsim.Discrete, cltest.Wrap(withoutPinning))...), n)
		f.Must(err)
		defer y.Close()
		got := make([]uint32, n)
		if f.Must(f.Run(flow.Write(x, want), flow.Copy(y, x), flow.Read(got, y))); !slices.Equal(got, want) {
			f.Error("the copy between devices is wrong")
		}
		f.Must(streamChunks(cltest.Context(f), f.Dev, f.Program))
	}, cltest.Wrap(withoutPinning))
}

func TestUncollectedFillsLeaveNothingBehind(t *testing.T) { fillsStayFlat(t, 30_000) }

func fillsStayFlat(t *testing.T, fills int) {
	t.Helper()
	const maxJobs = 64
	simtest.OnModel(t, clsim.Discrete, func(f *simtest.Fixture) {
		x, ctx := f.Buffer("x", 8), cltest.Context(f)
		idle := cltest.Handles()
		heapAfter := func(n int) int64 {
			for i := range n {
				_, err := flow.Start(ctx, flow.Fill(x, uint32(i)))
				// An event for each unfinished job, and some that are on their way to being released.
				if f.Must(err); cltest.Handles() > idle+4*maxJobs {
					f.Fatalf("%d handles are live after %d fills", cltest.Handles(), i)
				}
			}
			if simtest.Settle(); cltest.Handles() != idle {
				f.Fatalf("%d handles are live, and were %d", cltest.Handles(), idle)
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
			f.Errorf("the heap grew by %d bytes in %d fills", growth, fills)
		}
		f.WantAll(x, uint32(fills-1))
	}, clmem.MaxJobs(maxJobs))
}
