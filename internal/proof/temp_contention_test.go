package proof

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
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
