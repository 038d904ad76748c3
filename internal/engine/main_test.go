// These tests guard what the engine chooses, which no result shows: queues, events, flushes, arguments and allocations.
// They drive it through the public API, and read the simulated driver's log.
package engine_test

import (
	"testing"

	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/clsim"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/simtest"
)

func TestMain(m *testing.M) { cltest.Main(m) }

// callsOf runs the commands as one job, and returns the driver calls that it took.
// The device stands still until the engine has given it all that it will, so that no command ends early by luck.
func callsOf(f *simtest.Fixture, cmds ...flow.Command) clsim.Log {
	f.Helper()
	simtest.Settle()
	calls := f.Sim.Record()
	f.Sim.Pause(true)
	job := f.Start(cmds...)
	simtest.Settle()
	f.Sim.Pause(false)
	f.Must(f.Wait(job))
	return calls()
}

func hasEvent(c clsim.Call) bool { return c.Event }
func hasWaits(c clsim.Call) bool { return len(c.Waits) > 0 }
