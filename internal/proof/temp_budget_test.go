package proof

import (
	"context"
	"errors"
	"math/rand/v2"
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

// room is the elements that these tests' budget holds. It is no size that a pool would round to.
const room = 10_007

var tightBudget = clmem.Budget(4 * room)

func newTemp(f *simtest.Fixture, n int) *clmem.Buffer[uint32] {
	return clmem.Temp[uint32](f.Dev, n, clmem.Name("tmp"))
}

// withinBudget also checks what the driver has allocated when the test ends, idle blocks included.
func withinBudget(t *testing.T, test func(*simtest.Fixture)) {
	t.Helper()
	onPlainModels(t, func(f *simtest.Fixture) {
		before := f.Sim.Stats().DeviceBytes
		test(f)
		if peak, took := f.Dev.Usage().Peak, f.Sim.Stats().PeakBytes-before; peak > 4*room || took > 4*room {
			f.Errorf("the peak was %d bytes, and the driver's %d; the budget is %d", peak, took, 4*room)
		}
	}, tightBudget)
}

// outcomeOf returns the error of Start or else of the job.
func outcomeOf(f *simtest.Fixture, cmds ...flow.Command) error {
	return flow.Run(cltest.Context(f), cmds...)
}

func TestTempCountsInUsageWhileAJobHasIt(t *testing.T) {
	onPlainModels(t, func(f *simtest.Fixture) {
		tmp := newTemp(f, 1000)
		for range 2 { // the second time from the pool
			release := f.Hold(simtest.IsKernel)
			job := f.Start(f.Mix(tmp, tmp, 1), f.Mix(tmp, tmp, 2))
			simtest.Settle()
			if usage := f.Dev.Usage(); usage.Live < 4000 || usage.Live >= 8000 || usage.Buffers["tmp"] != usage.Live {
				f.Errorf("while the job has 4000 bytes, the usage is %+v", usage)
			}
			release()
			f.Must(f.Wait(job))
			if usage := f.Dev.Usage(); usage.Live != 0 || len(usage.Buffers) != 0 || usage.Peak < 4000 {
				f.Errorf("after the job, the usage is %+v", usage)
			}
		}
	})
}

func TestRoundingNeverFailsTempsThatFit(t *testing.T) {
	withinBudget(t, func(f *simtest.Fixture) {
		// Each job needs all of its Temps at once, and finds the blocks of the one before in the pool.
		shares := [][]int{{room}, {room - 1, 1}, {4097, 4097, room - 2*4097}, {1, room - 1}, {5000}, {4500, room - 4500}, {room}}
		for _, lengths := range shares {
			var cmds []flow.Command
			for _, n := range lengths {
				cmds = append(cmds, flow.Fill(newTemp(f, n), 1))
			}
			if err := outcomeOf(f, append(cmds, cmds...)...); err != nil {
				f.Errorf("%v: %v", lengths, err)
			}
		}
		f.WantError(outcomeOf(f, flow.Fill(newTemp(f, room+1), 1)), clmem.ErrBudget)
		f.Buffer("x", 3)
		f.Must(outcomeOf(f, flow.Fill(newTemp(f, room-3), 1)))
		f.WantError(outcomeOf(f, flow.Fill(newTemp(f, room-2), 1)), clmem.ErrBudget)
		a, b := newTemp(f, room/2), newTemp(f, room/2)
		f.WantError(outcomeOf(f, flow.Copy(a, b)), clmem.ErrBudget)
	})
}

func TestIdleBlocksGiveWayToNew(t *testing.T) {
	withinBudget(t, func(f *simtest.Fixture) {
		f.Must(f.Run(flow.Fill(newTemp(f, room), 1)))
		f.WantAll(f.Buffer("x", room), 0)
	})
}

// The small Temp's block is rounded up, and that alone leaves no room for the idle one.
func TestIdleBlocksGiveWayToRounding(t *testing.T) {
	const small = 257
	for _, buffer := range []int{0, 1000} {
		withinBudget(t, func(f *simtest.Fixture) {
			f.Must(f.Run(flow.Fill(newTemp(f, room-small-buffer), 1)))
			tmp, release := newTemp(f, small), f.Hold(simtest.IsKernel)
			job := f.Start(f.Mix(tmp, tmp, 1))
			simtest.Settle()
			if buffer > 0 {
				f.Buffer("x", buffer)
			}
			release()
			f.Must(f.Wait(job))
		})
	}
}

// With no Budget it is the device's memory that an idle block must give up.
func TestIdleBlocksGiveWayWithinTheDevicesMemory(t *testing.T) {
	simtest.OnModel(t, clsim.Discrete, func(f *simtest.Fixture) {
		before := f.Sim.Stats().DeviceBytes
		f.Must(f.Run(flow.Fill(newTemp(f, room), 1)))
		f.WantError(outcomeOf(f, flow.Fill(newTemp(f, room+1), 1)), clmem.ErrBudget)
		if f.Buffer("x", room); f.Sim.Stats().PeakBytes-before > 4*room {
			f.Errorf("the driver had %d bytes of a device of %d", f.Sim.Stats().PeakBytes-before, 4*room)
		}
	}, cltest.Describe(func(info *cl.DeviceInfo) { info.Memory = 4 * room }))
}

func TestThousandQueuedJobsTakeWhatAFewDo(t *testing.T) {
	const jobs, n, few = 1000, 1024, 16
	onEachForm(t, func(f *simtest.Fixture, pack func(int, ...flow.Command) flow.Command) {
		sum, tmp, salt, want := f.Buffer("sum", n), newTemp(f, n), uint32(0), uint32(0)
		job := pack(1, f.Program.Kernel("derive").Over(n).With(flow.Out(tmp), flow.In(sum), flow.Ref(&salt)), f.Mix(sum, tmp, 1))
		before, release := f.Sim.Stats().DeviceBytes, f.Hold(everything)
		for salt = range jobs {
			f.Start(job)
			want = simtest.Mixed(want, simtest.Derived(want, salt), 1)
		}
		simtest.Settle()
		release()
		f.WantAll(sum, want)
		if peak, took := f.Dev.Usage().Peak-4*n, f.Sim.Stats().PeakBytes-before; peak > few*4*n || took > few*4*n {
			f.Errorf("Usage counted %d bytes and the driver %d, where one job takes %d", peak, took, 4*n)
		}
	})
}

// hogs take the whole budget but for one element, until they are released, and are running all the while.
var hogs = map[string]func(f *simtest.Fixture) (release func()){
	"a slow kernel": func(f *simtest.Fixture) func() {
		tmp, release := newTemp(f, room-1), f.Hold(simtest.IsKernel)
		f.Start(f.Mix(tmp, tmp, 1))
		return release
	},
	"a slow kernel on a closed buffer": func(f *simtest.Fixture) func() {
		x, release := f.Buffer("x", room-1), f.Hold(simtest.IsKernel)
		f.Start(f.Mix(x, x, 1))
		f.Must(x.Close())
		return release
	},
	"a slow kernel on a closed part of a closed buffer": func(f *simtest.Fixture) func() {
		x, release := f.Buffer("x", room-1), f.Hold(simtest.IsKernel)
		part := f.Keep(x.Sub(0, 1))
		f.Start(f.Mix(part, part, 1))
		f.Must(errors.Join(x.Close(), part.Close()))
		return release
	},
	"a slow Func on closed pinned memory": func(f *simtest.Fixture) func() {
		pinned, err := clmem.NewPinned[uint32](f.Dev, room-1)
		f.Must(err)
		released := make(chan struct{})
		release := sync.OnceFunc(func() { close(released) })
		f.Cleanup(release)
		f.Start(flow.Func("slow", func(context.Context) error { <-released; return nil }, pinned.Data()))
		f.Must(pinned.Close())
		return release
	},
	"a slow MapFunc": func(f *simtest.Fixture) func() {
		released := make(chan struct{})
		release := sync.OnceFunc(func() { close(released) })
		f.Cleanup(release)
		f.Start(flow.MapFunc(newTemp(f, room-1), flow.ForOverwrite, func(context.Context, []uint32) error { <-released; return nil }))
		return release
	},
}

func TestJobWaitsForMemoryThatRunningWorkWillGiveBack(t *testing.T) {
	for name, hog := range hogs {
		t.Run(name, func(t *testing.T) {
			withinBudget(t, func(f *simtest.Fixture) {
				out, a, b := f.Buffer("out", 1), newTemp(f, room/3), newTemp(f, room/3)
				release := hog(f)
				simtest.Settle()
				var waiting *flow.Job
				if took := timeOf(func() { waiting = f.Start(flow.Fill(a, 4), flow.Copy(b, a), flow.Copy(out, b.Slice(0, 1))) }); took > 0 {
					f.Errorf("Start waited for %v", took)
				}
				later := f.Start(flow.MapFunc(out, flow.ForUpdate, increment))
				f.WantUnfinished("the job that needs memory", waiting)
				f.WantUnfinished("the job behind it", later)
				release()
				f.Must(f.Wait(waiting))
				f.WantAll(out, 5)
			})
		})
	}
}

func TestJobThatWaitsForMemoryCanBeInterrupted(t *testing.T) {
	for name, interrupt := range interruptions {
		t.Run(name, func(t *testing.T) {
			withinBudget(t, func(f *simtest.Fixture) {
				release, a, b := hogs["a slow kernel"](f), newTemp(f, room/3), newTemp(f, room/3)
				ctx, cancel := context.WithCancel(cltest.Context(f))
				defer cancel()
				waiting, err := flow.Start(ctx, flow.Copy(a, b))
				f.Must(err)
				simtest.Settle()
				wait, cause := interrupt(f, cancel)
				f.WantError(f.Wait(waiting), cause)
				release()
				wait()
			})
		})
	}
}

func TestWorkBehindAClaimedMappingGivesNoMemoryBack(t *testing.T) {
	for name, stick := range map[string]func(f *simtest.Fixture) (claim, unmap func()){
		"the Temp's own mapping": func(f *simtest.Fixture) (claim, unmap func()) {
			m := <-flow.Map(cltest.Context(f), newTemp(f, room-1), flow.ForRead)
			return func() { _, _ = m.Claim() }, m.Unmap
		},
		"another buffer's": func(f *simtest.Fixture) (claim, unmap func()) {
			gate, tmp := f.Buffer("gate", 1), newTemp(f, room-1)
			m := <-flow.Map(cltest.Context(f), gate, flow.ForRead)
			f.Start(flow.Fill(tmp, 1), flow.Copy(gate, tmp.Slice(0, 1)))
			return func() { _, _ = m.Claim() }, m.Unmap
		},
	} {
		for _, claimFirst := range []bool{true, false} {
			t.Run(name, func(t *testing.T) {
				withinBudget(t, func(f *simtest.Fixture) {
					claim, unmap := stick(f)
					defer unmap()
					if claimFirst {
						claim()
					}
					needy, result := flow.Fill(newTemp(f, room/2), 1), make(chan error, 1)
					go func() { result <- outcomeOf(f, needy) }()
					simtest.Settle()
					claim()
					f.WantError(<-result, clmem.ErrBudget)
					unmap()
					simtest.Settle()
					f.Must(outcomeOf(f, needy))
				})
			})
		}
	}
}

// The first job is slow to reach its Temp. The second could take the memory first, and would then wait for the first.
// With the second pair of lengths both fit, unless the second job's block is rounded up.
func TestLaterJobCannotDeadlockAnEarlierOverMemory(t *testing.T) {
	for _, lengths := range [][2]int{{room - 1, room - 1}, {room - 1 - 257, 257}} {
		withinBudget(t, func(f *simtest.Fixture) {
			x, a, b := f.Buffer("x", 1), newTemp(f, lengths[0]), newTemp(f, lengths[1])
			slow := flow.MapFunc(x, flow.ForUpdate, func(context.Context, []uint32) error { time.Sleep(time.Second); return nil })
			first := f.Start(slow, flow.Copy(a.Slice(0, 1), x), flow.Fill(a.Slice(0, 1), 1), flow.Copy(x, a.Slice(0, 1)))
			second := f.Start(flow.Fill(b, 2), flow.Copy(x, b.Slice(0, 1)))
			f.Must(errors.Join(f.Wait(first), f.Wait(second)))
			f.WantAll(x, 2)
		})
	}
}

// Each job fits by itself, and nothing is claimed, so there is always running work to wait for.
func TestJobsThatEachFitAllGetTheirTurn(t *testing.T) {
	const starters, rounds = 4, 40
	withinBudget(t, func(f *simtest.Fixture) {
		shared := f.Buffer("shared", 1)
		var goroutines sync.WaitGroup
		for seed := range uint64(starters) {
			goroutines.Go(func() {
				random, got := rand.New(rand.NewPCG(seed, 0)), make([]uint32, rounds)
				var jobs []*flow.Job
				for i := range rounds {
					n := 1 + random.IntN(room-2)
					a, b := newTemp(f, n), newTemp(f, 1+random.IntN(room-1-n))
					detours := []flow.Command{
						flow.Fill(shared, 1), flow.Copy(shared, a.Slice(0, 1)), flow.MapFunc(a, flow.ForRead, ignore),
						flow.MapFunc(shared, flow.ForUpdate, increment),
					}
					job, err := flow.Start(cltest.Context(f), detours[3*random.IntN(2)], flow.Fill(a, uint32(i)),
						detours[random.IntN(len(detours))],
						flow.Copy(b.Slice(0, 1), a.Slice(n-1, n)), flow.Read(got[i:i+1], b.Slice(0, 1)))
					if err != nil {
						f.Error(err)
						return
					}
					jobs = append(jobs, job)
				}
				for _, job := range jobs {
					if err := f.Wait(job); err != nil {
						f.Error(err)
						return
					}
				}
				if err := compare("the results", got, simtest.Ramp(rounds)); err != nil {
					f.Error(err)
				}
			})
		}
		goroutines.Wait()
	})
}
