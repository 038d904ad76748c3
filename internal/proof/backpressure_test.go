package proof

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/clsim"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/simtest"
)

func TestUnrelatedClaimLeavesAProducerItsBackPressure(t *testing.T) {
	const maxJobs, tries = 2, 100
	simtest.OnModel(t, clsim.Discrete, func(f *simtest.Fixture) {
		f.Claim(f.Buffer("table", 1), flow.ForRead)
		ctx, cancel := context.WithTimeout(cltest.Context(f), time.Second)
		defer cancel()
		x, mappings, started := f.Buffer("x", 1), make(chan *flow.Mapping[uint32]), 0
		for ; started < tries; started++ {
			if _, err := flow.Start(ctx, flow.Fill(x, 1), flow.MapTo(x, flow.ForRead, mappings)); err != nil {
				break
			}
		}
		if started > 2*maxJobs {
			f.Errorf("%d jobs started ahead of a receiver that has claimed none; MaxJobs is %d", started, maxJobs)
		}
	}, clmem.MaxJobs(maxJobs))
}

func TestStartsThatWaitForAnotherDeviceKeepToMaxJobs(t *testing.T) {
	const starters = 20
	simtest.OnModel(t, clsim.Discrete, func(f *simtest.Fixture) {
		far := cltest.Open(f, simtest.On(f.Sim, clsim.Unified, clmem.MaxJobs(starters))...)
		x, y := f.Buffer("x", 1), f.Keep(clmem.New[uint32](far, 1))
		lasting := func(b *clmem.Buffer[uint32], d time.Duration) flow.Command {
			return flow.MapFunc(b, flow.ForRead, func(context.Context, []uint32) error { time.Sleep(d); return nil })
		}
		for range starters {
			f.Start(lasting(y, time.Second))
		}
		var started atomic.Int32
		var goroutines sync.WaitGroup
		for range starters {
			goroutines.Go(func() {
				job, err := flow.Start(cltest.Context(f), lasting(x, 200*time.Millisecond), flow.Fill(y, 1))
				if started.Add(1); err == nil {
					err = f.Wait(job)
				}
				if err != nil {
					f.Error(err)
				}
			})
		}
		time.Sleep(1100 * time.Millisecond)
		if n := started.Load(); n > 2 {
			f.Errorf("a device with a MaxJobs of 1 has %d unfinished jobs", n)
		}
		goroutines.Wait()
	}, clmem.MaxJobs(1))
}
