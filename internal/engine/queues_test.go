package engine_test

import (
	"slices"
	"testing"
	"time"

	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/clsim"
	"github.com/clflow/clflow/internal/simtest"
)

func TestDiscreteDeviceHasAQueueForEachEngine(t *testing.T) {
	simtest.OnModel(t, clsim.Discrete, func(f *simtest.Fixture) {
		var cmds []flow.Command
		for range 4 {
			x := f.Buffer("x", simtest.Heavy)
			cmds = append(cmds, flow.Write(x, simtest.Ramp(x.Len())), f.Mix(x, x, 1), flow.Read(make([]uint32, x.Len()), x))
		}
		commands := callsOf(f, cmds...).Commands()
		for _, op := range []cl.Op{cl.OpWrite, cl.OpKernel, cl.OpRead} {
			if queues := commands.Named(op.String()).Queues(); len(queues) != 1 {
				f.Errorf("%v took the queues %v, want one", op, queues)
			}
		}
		if len(commands.Queues()) != 3 {
			f.Errorf("uploads, kernels and downloads do not have a queue each:%v", commands)
		}
	})
}

func TestSmallReadDoesNotStopOtherQueuesWhileALargeOneRuns(t *testing.T) {
	simtest.OnModel(t, clsim.Discrete, func(f *simtest.Fixture) {
		large, small := f.Buffer("large", simtest.Heavy), f.Buffer("small", 1)
		release := f.Hold(func(c clsim.Command) bool { return c.Op == cl.OpRead })
		f.Start(flow.Read(make([]uint32, large.Len()), large))
		f.Start(flow.Read(make([]uint32, 1), small))
		x := f.Buffer("x", simtest.Heavy)
		f.Must(f.Run(flow.Write(x, simtest.Ramp(x.Len())), f.Mix(x, x, 1)))
		release()
	})
}

func TestChainTakesOneQueueOneEventAndOneFlush(t *testing.T) {
	simtest.OnBlockingWaits(t, func(f *simtest.Fixture) {
		x, y := f.Buffer("x", 8), f.Buffer("y", 8)
		chain := []flow.Command{flow.Write(x, simtest.Ramp(8))}
		for range 10 {
			chain = append(chain, f.Mix(y, x, 1), flow.Copy(x, y))
		}
		for name, cmd := range f.BothForms(chain...) {
			calls := callsOf(f, cmd)
			commands := calls.Commands()
			if len(commands) != len(chain) || len(commands.Queues()) != 1 || len(commands.Where(hasWaits)) > 0 ||
				len(commands.Where(hasEvent)) != 1 || len(calls.Named("clFlush")) != 1 {
				f.Errorf("%s: want %d commands on one queue, with no wait list, one event and one flush:%v", name, len(chain), calls)
			}
		}
	})
}

// The first kernel takes the first queue, so the chain is on another, which only its own edges can tell it.
func TestChainStaysOnItsQueueBesideOtherWork(t *testing.T) {
	simtest.OnModel(t, clsim.Unified, func(f *simtest.Fixture) {
		x, y := f.Buffer("x", 8), f.Buffer("y", 8)
		cmds := []flow.Command{f.Mix(x, x, 1)}
		for range 10 {
			cmds = append(cmds, f.Mix(y, y, 1))
		}
		commands := callsOf(f, cmds...).Commands()
		if chain := commands[1:]; len(chain.Queues()) != 1 || chain[0].Queue == commands[0].Queue || len(chain.Where(hasWaits)) > 0 {
			f.Errorf("want the chain on one queue of its own:%v", commands)
		}
	})
}

func TestOnlyASlowKernelSendsOtherWorkToAnotherQueue(t *testing.T) {
	simtest.OnModel(t, clsim.Unified, func(f *simtest.Fixture) {
		x, y := f.Buffer("x", 8), f.Buffer("y", 8)
		kernel := f.Mix(x, x, 1)
		for _, test := range []struct {
			lastTime time.Duration
			queues   int
		}{{time.Microsecond, 1}, {time.Millisecond, 2}, {time.Microsecond, 1}} {
			release := f.Hold(simtest.IsKernel)
			job := f.Start(kernel)
			time.Sleep(test.lastTime)
			release()
			f.Must(f.Wait(job))
			if commands := callsOf(f, kernel, flow.Fill(y, 1)).Commands(); len(commands.Queues()) != test.queues {
				f.Errorf("after the kernel took %v, want it and a Fill on %d queues:%v", test.lastTime, test.queues, commands)
			}
		}
	})
}

// Drivers free a chain of events recursively, and a long one overflows their stack.
func TestChainsOfEventsAreCut(t *testing.T) {
	const limit = 2048
	simtest.OnModel(t, clsim.Discrete, func(f *simtest.Fixture) {
		x := f.Buffer("x", simtest.Heavy)
		pair := []flow.Command{flow.Write(x, simtest.Ramp(x.Len())), f.Mix(x.Slice(0, 1), x.Slice(0, 1), 1)}
		edges, longest := map[int]int{}, 0
		for _, c := range callsOf(f, slices.Repeat(pair, limit*3/4)...).Commands() {
			for _, earlier := range c.Waits {
				edges[c.Number] = max(edges[c.Number], edges[earlier]+1)
			}
			longest = max(longest, edges[c.Number])
		}
		if longest < 2 || longest > limit {
			f.Errorf("the longest chain has %d events, want from 2 to %d", longest, limit)
		}
	})
}
