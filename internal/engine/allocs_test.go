package engine_test

import (
	"math"
	"testing"

	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/clsim"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/simtest"
)

func onNullDriver(t *testing.T, test func(*simtest.Fixture)) {
	t.Helper()
	for _, model := range []clsim.Model{clsim.Discrete, clsim.Unified} {
		simtest.OnModel(t, model, test, cltest.Wrap(clsim.Null))
	}
}

// allocsOfReplay takes the least of several tries, since a collection empties pools, and the race detector does so at random.
func allocsOfReplay(f *simtest.Fixture, graph *flow.Graph) int {
	ctx, least := cltest.Context(f), math.Inf(1)
	for range 30 {
		least = min(least, testing.AllocsPerRun(1, func() {
			if err := flow.Run(ctx, graph); err != nil {
				f.Fatal(err)
			}
		}))
	}
	return int(least)
}

// wantConstantAllocs replays graphs of a few and of many commands.
func wantConstantAllocs(f *simtest.Fixture, limit int, command func(i int) flow.Command) {
	f.Helper()
	for _, n := range []int{8, 512} {
		cmds := make([]flow.Command, n)
		for i := range cmds {
			cmds[i] = command(i)
		}
		if got := allocsOfReplay(f, f.Graph(cmds...)); got > limit {
			f.Errorf("a replay of %d commands allocates %d times, want at most %d", n, got, limit)
		}
	}
}

func TestReplayAllocatesOnlyItsJob(t *testing.T) {
	onNullDriver(t, func(f *simtest.Fixture) {
		x, y, salt := f.Buffer("x", 8), f.Buffer("y", 8), uint32(1)
		cmds := []flow.Command{
			f.Mix(x, y, 1), flow.Copy(y, x), flow.Fill(x, 1), f.Program.Kernel("mixin").Over(8).With(y, x, flow.Ref(&salt)),
		}
		wantConstantAllocs(f, 2, func(i int) flow.Command { return cmds[i%len(cmds)] })
	})
}
