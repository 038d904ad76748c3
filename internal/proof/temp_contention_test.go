package proof

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/clsim"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/simtest"
)

// slowMap has the region for the given time.
func slowMap(r clmem.Region[uint32], lasts time.Duration) flow.Command {
	return flow.MapFunc(r, flow.ForUpdate, func(context.Context, []uint32) error { time.Sleep(lasts); return nil })
}

// percentTemp takes so much of the tight budget.
func percentTemp(f *simtest.Fixture, percent int) *clmem.Buffer[uint32] {
	return newTemp(f, room*percent/100)
}

// The later job begins to wait as the owner of a block, and then gives that up while the earlier job waits too.
func TestJobThatHasReturnedItsBlockDoesNotBarAnEarlierOne(t *testing.T) {
	withinBudget(t, func(f *simtest.Fixture) {
		gate, x := f.Buffer("gate", 1), f.Buffer("x", 1)
		_, unmap := f.Claim(gate, flow.ForUpdate)
		earlier := f.Start(flow.Copy(percentTemp(f, 60).Slice(0, 1), gate))
		f.Start(slowMap(x, time.Second))
		later := f.Start(flow.Fill(x, 1), slowMap(percentTemp(f, 60), 2*time.Second), flow.Fill(percentTemp(f, 60), 1))
		simtest.Settle()
		unmap()
		f.Must(errors.Join(f.Wait(earlier), f.Wait(later)))
	})
}

// Nothing is claimed, and the mapping at the end of the first job has no bearing on its Temp.
func TestJobThatEndsInAMappingGivesItsMemoryBack(t *testing.T) {
	withinBudget(t, func(f *simtest.Fixture) {
		out, tmp, mappings := f.Buffer("out", 1), percentTemp(f, 60), make(chan *flow.Mapping[uint32], 1)
		first := f.Start(slowMap(tmp, time.Second), flow.Copy(out, tmp.Slice(0, 1)), flow.MapTo(out, flow.ForRead, mappings))
		second := f.Start(flow.Fill(percentTemp(f, 60), 1))
		(<-mappings).Unmap()
		f.Must(errors.Join(f.Wait(first), f.Wait(second)))
	})
}

func TestJobsOfThreeTempsThatEachFitAllGetTheirTurn(t *testing.T) {
	withinBudget(t, func(f *simtest.Fixture) {
		a, b := percentTemp(f, 30), percentTemp(f, 35)
		first := f.Start(slowMap(a, time.Second), flow.Copy(b.Slice(0, 1), a.Slice(0, 1)))
		c, d, e := percentTemp(f, 30), percentTemp(f, 30), percentTemp(f, 30)
		second := f.Start(flow.Fill(c, 1), flow.Fill(d, 2), flow.Fill(e, 3), flow.Copy(c, e), flow.Copy(d, e))
		f.Must(errors.Join(f.Wait(first), f.Wait(second)))
	})
}

// Run one at a time, the commands never need both Temps at once.
func TestWhetherAJobFitsDoesNotDependOnWhatItIsBehind(t *testing.T) {
	withinBudget(t, func(f *simtest.Fixture) {
		x, a, b := f.Buffer("x", 1), percentTemp(f, 60), percentTemp(f, 60)
		job := flow.Group("", flow.Fill(a, 1), flow.Copy(x, a.Slice(0, 1)), flow.Fill(b, 2), flow.Copy(x, b.Slice(0, 1)))
		f.Must(f.Run(job))
		f.Start(slowMap(x, time.Second))
		f.Must(f.Run(job))
	})
}

func TestJobWaitsForAClosedBufferThatAFunctionStillHas(t *testing.T) {
	withinBudget(t, func(f *simtest.Fixture) {
		x := f.Buffer("x", room-1)
		f.Start(slowMap(x, time.Second))
		f.Must(x.Close())
		f.Must(f.Run(flow.Fill(percentTemp(f, 60), 1)))
	})
}

func TestJobsQueuedBehindASlowConsumerTakeWhatAFewDo(t *testing.T) {
	const jobs, n, few = 200, 1024, 16
	onPlainModels(t, func(f *simtest.Fixture) {
		out, tmp := f.Buffer("out", n), newTemp(f, n)
		var last *flow.Job
		for range jobs {
			last = f.Start(flow.Fill(tmp, 1), flow.Copy(out, tmp), slowMap(out, 10*time.Millisecond))
		}
		f.Must(f.Wait(last))
		if peak := f.Dev.Usage().Peak - 4*n; peak > few*4*n {
			f.Errorf("Usage counted %d bytes, where one job takes %d", peak, 4*n)
		}
	})
}

// The Native is skipped without a call to the driver, so nothing is running when the rest of the job enters.
func TestJobThatCannotFitFailsThoughNothingRuns(t *testing.T) {
	withinBudget(t, func(f *simtest.Fixture) {
		x, a, b := f.Buffer("x", 1), percentTemp(f, 60), percentTemp(f, 60)
		f.WantError(f.Run(flow.MapFunc(x, flow.ForUpdate, func(context.Context, []uint32) error { return errContest })), errContest)
		skipped := flow.Native("skipped", func(unsafe.Pointer, []flow.Mem) error { return nil }, flow.Out(a), flow.In(x))
		f.WantError(outcomeOf(f, skipped, flow.Fill(b, 1), flow.Copy(a, b)), clmem.ErrBudget)
	})
}

// Were c to have its memory first, b would not fit.
func TestTempWaitsItsTurnBehindOneThatItIsLaterUsedWith(t *testing.T) {
	withinBudget(t, func(f *simtest.Fixture) {
		x, a, b, c := f.Buffer("x", 1), percentTemp(f, 40), percentTemp(f, 40), percentTemp(f, 40)
		job := f.Start(slowMap(x, time.Second), flow.Copy(a.Slice(0, 1), x), flow.Copy(b, a), flow.Fill(c, 1), flow.Copy(a, c))
		f.Must(f.Run(flow.Fill(percentTemp(f, 1), 1))) // which has the waiting commands looked at again
		f.Must(f.Wait(job))
	})
}

// secondDevice has a tight budget of its own.
func secondDevice(f *simtest.Fixture) *simtest.Fixture {
	return &simtest.Fixture{T: f.T, Sim: f.Sim, Dev: cltest.Open(f, simtest.On(f.Sim, clsim.Unified, tightBudget)...)}
}

// The job that has this device's memory waits for another's, which a running function will give back.
func TestJobWaitsForOneThatWaitsForMemoryOnAnotherDevice(t *testing.T) {
	for name, isEarlier := range map[string]bool{"an earlier one": true, "one that passed it while it was behind a mapping": false} {
		t.Run(name, func(t *testing.T) {
			simtest.OnModel(t, clsim.Discrete, func(f *simtest.Fixture) {
				other, gate, near := secondDevice(f), f.Buffer("gate", 1), percentTemp(f, 60)
				_, unmap := f.Claim(gate, flow.ForUpdate)
				cmds := []flow.Command{
					flow.Copy(percentTemp(f, 60).Slice(0, 1), gate),
					flow.Group("", flow.Fill(near, 1), flow.Copy(percentTemp(other, 60), near)),
				}
				if isEarlier {
					slices.Reverse(cmds)
				}
				f.Start(slowMap(percentTemp(other, 60), time.Second))
				first, second := f.Start(cmds[0]), f.Start(cmds[1])
				simtest.Settle()
				unmap()
				f.Must(errors.Join(f.Wait(first), f.Wait(second)))
			}, tightBudget)
		})
	}
}

// Each job has one device's memory, and needs the other's. Only a mapping can bring that about.
func TestOneOfTwoJobsThatWaitForEachOthersDevicesFails(t *testing.T) {
	simtest.OnModel(t, clsim.Discrete, func(f *simtest.Fixture) {
		other, gate, near := secondDevice(f), f.Buffer("gate", 1), percentTemp(f, 60)
		far := percentTemp(other, 60)
		_, unmap := f.Claim(gate, flow.ForUpdate)
		first := f.Start(flow.Fill(far, 1), flow.Copy(far.Slice(0, 1), gate), flow.Copy(near, far))
		second := f.Start(flow.Fill(near, 1), slowMap(near, time.Second), flow.Copy(far, near))
		simtest.Settle()
		unmap()
		errFirst, errSecond := f.Wait(first), f.Wait(second)
		if f.WantError(errors.Join(errFirst, errSecond), clmem.ErrBudget); errFirst != nil && errSecond != nil {
			f.Errorf("both failed: %v; %v", errFirst, errSecond)
		}
	}, tightBudget)
}

// A mapping of no elements keeps its buffer alive, but is in nobody's way.
func TestJobStopsWaitingForAClosedBufferWhenOnlyAHolderHasIt(t *testing.T) {
	withinBudget(t, func(f *simtest.Fixture) {
		x, release := f.Buffer("x", room), f.Hold(simtest.IsKernel)
		f.Claim(x.Slice(0, 0), flow.ForRead)
		f.Start(f.Mix(x, x, 1))
		f.Must(x.Close())
		job := f.Start(flow.Fill(percentTemp(f, 60), 1))
		simtest.Settle()
		release()
		f.WantError(f.Wait(job), clmem.ErrBudget)
	})
}

func TestJobDoesNotWaitForAClosedBufferWithAnOpenPart(t *testing.T) {
	withinBudget(t, func(f *simtest.Fixture) {
		x := f.Buffer("x", room)
		part := f.Keep(x.Sub(0, 2))
		inner := f.Keep(part.Sub(0, 1))
		defer f.Hold(simtest.IsKernel)()
		f.Start(f.Mix(inner, inner, 1))
		f.Must(errors.Join(x.Close(), part.Close(), part.Close()))
		f.WantError(outcomeOf(f, flow.Fill(percentTemp(f, 60), 1)), clmem.ErrBudget)
	})
}

// The second job waits for no other, but once it had this device's memory, it would wait for the first on the other device.
func TestJobWithTempsOnTwoDevicesPassesNoEarlierOne(t *testing.T) {
	simtest.OnModel(t, clsim.Discrete, func(f *simtest.Fixture) {
		other, x := secondDevice(f), f.Buffer("x", 1)
		f.Start(slowMap(percentTemp(other, 80), 2*time.Second))
		near, far := percentTemp(f, 80), percentTemp(other, 80)
		first := f.Start(slowMap(x, time.Second), flow.Copy(near.Slice(0, 1), x), flow.Copy(far, near))
		near, far = percentTemp(f, 30), percentTemp(other, 30)
		second := f.Start(flow.Fill(near, 1), flow.Copy(far, near))
		f.Must(errors.Join(f.Wait(first), f.Wait(second)))
	}, tightBudget)
}

// Six is more than the blocks of one size that queued jobs share.
func TestStartsOfOneGraphAllRunTheirFunctionsAtOnce(t *testing.T) {
	const starts = 6
	onPlainModels(t, func(f *simtest.Fixture) {
		entered, release := make(chan struct{}, starts), make(chan struct{})
		graph := f.Graph(flow.MapFunc(newTemp(f, 8), flow.ForOverwrite, func(context.Context, []uint32) error {
			entered <- struct{}{}
			<-release
			return nil
		}))
		var jobs []*flow.Job
		for range starts {
			jobs = append(jobs, f.Start(graph))
			simtest.Settle()
		}
		if len(entered) != starts {
			f.Errorf("%d of %d starts run", len(entered), starts)
		}
		close(release)
		for _, job := range jobs {
			f.Must(f.Wait(job))
		}
	})
}

func TestJobBehindAMappingWaitsForALaterOneThatPassedIt(t *testing.T) {
	withinBudget(t, func(f *simtest.Fixture) {
		gate := f.Buffer("gate", 1)
		_, unmap := f.Claim(gate, flow.ForUpdate)
		first := f.Start(flow.Copy(percentTemp(f, 60).Slice(0, 1), gate))
		second := f.Start(slowMap(percentTemp(f, 60), time.Second))
		simtest.Settle()
		unmap()
		f.Must(errors.Join(f.Wait(first), f.Wait(second)))
	})
}

func TestJobDoesNotWaitForWorkThatHasNoMemoryToGiveBack(t *testing.T) {
	withinBudget(t, func(f *simtest.Fixture) {
		gate := f.Buffer("gate", 1)
		_, unmap := f.Claim(gate, flow.ForUpdate)
		stalled := f.Start(flow.Copy(percentTemp(f, 60).Slice(0, 1), gate))
		unrelated := f.Start(slowMap(f.Buffer("unrelated", 1), time.Hour))
		f.Must(f.Run(flow.Fill(percentTemp(f, 60), 1)))
		f.WantError(outcomeOf(f, flow.Fill(newTemp(f, room+1), 1)), clmem.ErrBudget)
		f.WantUnfinished("the unrelated job", unrelated)
		unmap()
		f.Must(f.Wait(stalled))
		time.Sleep(time.Hour)
		simtest.Settle()
	})
}
