package proof

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/clsim"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/simtest"
)

var workloads = map[string]workload{"mixed": mixedProgram, "pipeline": pipeline, "replays": replays}

// outcome is one run of a workload with at most one fault.
type outcome struct {
	faulted  bool // false if the run ended before the fault's turn
	failures []error
}

// judge accepts right data, and errors that name the fault.
func (o outcome) judge(namesFault func(error) bool) error {
	for _, err := range o.failures {
		if errors.Is(err, errWrong) || errors.Is(err, context.DeadlineExceeded) || !o.faulted || !namesFault(err) {
			return fmt.Errorf("%w\nall errors: %q", err, o.failures)
		}
	}
	return nil
}

// sweep moves the fault on until runs end without meeting it. Their length varies a little with the schedule.
func sweep(t *testing.T, stride int, run func(n int) outcome) {
	t.Helper()
	var met, missed, failed int
	for n := 1; missed < 5 && !t.Failed(); n += stride {
		if o := run(n); !o.faulted {
			missed += stride
		} else if met++; len(o.failures) > 0 {
			failed++
		}
	}
	if t.Logf("%d faults, of which %d ended in an error", met, failed); failed == 0 {
		t.Error("no fault had any effect")
	}
}

func sweepSimulator(t *testing.T, arm func(*clsim.Sim, int), namesFault func(clsim.Model, error) bool) {
	stride := 1
	if testing.Short() {
		stride = 7
	}
	for name, work := range workloads {
		for _, model := range clsim.Models {
			t.Run(name+"/"+model.String(), func(t *testing.T) {
				sweep(t, stride, func(n int) (o outcome) {
					synctest.Test(t, func(t *testing.T) {
						sim := simtest.NewSim(uint64(n))
						arm(sim, n)
						o.failures = work.run(cltest.Context(t), simtest.On(sim, model)...)
						leaks := simtest.LeaksInBubble()
						o.faulted = sim.Stats().Faults > 0
						wrong := o.judge(func(err error) bool { return namesFault(model, err) })
						if err := errors.Join(wrong, sim.Misuse(), leaks); err != nil {
							t.Errorf("fault %d: %v", n, err)
						}
					})
					return o
				})
			})
		}
	}
}

func TestEveryCallMayFail(t *testing.T) {
	sweepSimulator(t, (*clsim.Sim).FailCall, func(_ clsim.Model, err error) bool { return simtest.Injected(err) })
}

func TestEveryCommandMayFail(t *testing.T) {
	sweepSimulator(t, (*clsim.Sim).FailCommand, func(model clsim.Model, err error) bool {
		// A device that has vanished gives no code.
		return errors.Is(err, clmem.ErrDeviceLost) && (simtest.Injected(err) || model == clsim.Remote)
	})
}

// refusing fails the nth call to the real driver.
func refusing(n int, calls *atomic.Int64) clmem.Option {
	return cltest.Wrap(func(d cl.Driver) cl.Driver {
		return cl.Around(d, func(name string, call func() error) error {
			if calls.Add(1) != int64(n) {
				return call()
			}
			if name == "clRelease" {
				_ = call() // nobody could free the object otherwise
			}
			return &cl.Error{Op: name, Code: clsim.Injected}
		})
	})
}

// Each run builds a program, so only the soak tries every call.
func TestCallsToTheRealDriverMayFail(t *testing.T) { sweepRealDriver(t, 29) }

func sweepRealDriver(t *testing.T, stride int) {
	for name, work := range workloads {
		t.Run(name, func(t *testing.T) {
			sweep(t, stride, func(n int) (o outcome) {
				var calls atomic.Int64
				o.failures = work.run(cltest.Context(t), refusing(n, &calls))
				leaks := cltest.Leaks()
				o.faulted = calls.Load() >= int64(n)
				if err := errors.Join(o.judge(simtest.Injected), leaks); err != nil {
					t.Errorf("fault %d: %v", n, err)
				}
				return o
			})
		})
	}
}
