package engine_test

import (
	"slices"
	"testing"

	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/clsim"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/simtest"
)

func TestOnlyChangedArgumentsAreSet(t *testing.T) {
	simtest.OnModel(t, clsim.Unified, func(f *simtest.Fixture) {
		x, y, z := f.Buffer("x", 8), f.Buffer("y", 8), f.Buffer("z", 8)
		salt := uint32(2)
		for _, test := range []struct {
			what string
			cmd  flow.Command
			want int
		}{
			{"the first launch", f.Mix(x, y, 1), 3},
			{"the same arguments", f.Mix(x, y, 1), 0},
			{"another value", f.Mix(x, y, 2), 1},
			{"that value by Ref", f.Program.Kernel("mixin").Over(8).With(x, y, flow.Ref(&salt)), 0},
			{"another buffer", f.Mix(x, z, 2), 1},
			{"a graph of the same", f.Graph(f.Mix(x, z, 2), f.Mix(x, z, 2)), 0},
		} {
			if got := len(callsOf(f, test.cmd).Named("clSetKernelArg")); got != test.want {
				f.Errorf("%s set %d arguments, want %d", test.what, got, test.want)
			}
		}
	})
}

// Each hand-over to another goroutine would cost about as much as a short command.
func TestRunIssuesAndWaitsOnItsOwnGoroutine(t *testing.T) {
	simtest.OnBlockingWaits(t, func(f *simtest.Fixture) {
		x := f.Buffer("x", 8)
		kernel := f.Mix(x, x, 1)
		for name, cmd := range map[string]flow.Command{"a kernel": kernel, "a graph": f.Graph(kernel, kernel)} {
			simtest.Settle()
			calls := f.Sim.Record()
			f.Must(flow.Run(cltest.Context(f), cmd))
			caller := clsim.Goroutine()
			log := calls()
			if len(log.Named("clWaitForEvents")) != 1 || len(log.Where(func(c clsim.Call) bool { return c.Goroutine != caller })) > 0 {
				f.Errorf("%s: want one wait, and every call on goroutine %d:%v", name, caller, log)
			}
		}
	})
}

func longJobs(f *simtest.Fixture, n int) map[string]flow.Command {
	return f.BothForms(slices.Repeat([]flow.Command{flow.Fill(f.Buffer("x", 1), 1)}, n)...)
}

// The device would idle until the flush, and a flush for each command would cost more than the commands.
func TestLongJobIsFlushedInBatches(t *testing.T) {
	const n, longest, shortest = 3000, 1024, 32
	simtest.OnModel(t, clsim.Unified, func(f *simtest.Fixture) {
		for name, cmd := range longJobs(f, n) {
			calls, unflushed := callsOf(f, cmd), 0
			for _, c := range calls {
				if c.Name == "clFlush" {
					unflushed = 0
				} else if unflushed++; unflushed > longest {
					f.Fatalf("%s: no flush in %d calls", name, unflushed)
				}
			}
			if flushes, events := len(calls.Named("clFlush")), len(calls.Commands().Where(hasEvent)); max(flushes, events) > n/shortest {
				f.Errorf("%s: %d commands took %d flushes and %d events", name, n, flushes, events)
			}
		}
	})
}

// A driver takes about a kilobyte for each command that it has.
func TestDriverHasABoundedNumberOfCommands(t *testing.T) {
	const n, bound = 20_000, 10_000
	simtest.OnModel(t, clsim.Unified, func(f *simtest.Fixture) {
		for name, cmd := range longJobs(f, n) {
			before := f.Sim.Stats().Commands
			f.Sim.Pause(true)
			job := f.Start(cmd)
			simtest.Settle()
			given := f.Sim.Stats().Commands - before
			f.Sim.Pause(false)
			f.Must(f.Wait(job))
			if all := f.Sim.Stats().Commands - before; given == 0 || given > bound || all != n {
				f.Errorf("%s: a device that stood still was given %d commands, and in the end %d; want at most %d, and %d",
					name, given, all, bound, n)
			}
		}
	})
}
