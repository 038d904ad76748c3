package clsim_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/clflow/clflow/internal/clsim"
)

// transferTime is that of a transfer with pinned memory.
const transferTime = size * time.Millisecond

func timed(t *testing.T, model clsim.Model, test func(*testing.T, *fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := open(1, model)
		f.SetSpeed(clsim.Speed{Byte: transferTime / size})
		test(t, f)
	})
}

func TestEnginesRunSideBySideAndEachOneCommandAtATime(t *testing.T) {
	timed(t, clsim.Discrete, func(t *testing.T, f *fixture) {
		up, down := write(f.x, f.pinned(f.context)), read(f.pinned(f.context), f.y)
		for _, test := range []struct {
			what      string
			send      func()
			transfers int
		}{
			{"up and down on two queues", func() { f.send(f.a, up); f.send(f.b, down) }, 1},
			{"up and down on one queue", func() { f.send(f.a, up); f.send(f.a, down) }, 2},
			{"up and then down by a wait list", func() { f.send(f.b, down, f.send(f.a, up).Event) }, 2},
			{"up on two queues", func() { f.send(f.a, up); f.send(f.b, write(f.y, f.pinned(f.context))) }, 2},
			{"up from pageable memory", func() { f.send(f.a, write(f.x, make([]byte, size))) }, 2},
			{"up while the host sleeps", func() { f.send(f.a, up); time.Sleep(transferTime) }, 1},
		} {
			began := time.Now()
			test.send()
			_, _ = f.Finish(f.a), f.Finish(f.b)
			if got := time.Since(began); got != time.Duration(test.transfers)*transferTime {
				t.Errorf("%s took %v, want %v", test.what, got, time.Duration(test.transfers)*transferTime)
			}
		}
	})
}

func TestSpinningAndTicksAreTheModels(t *testing.T) {
	for model, want := range map[clsim.Model]struct{ spun, measured time.Duration }{
		clsim.Discrete: {0, transferTime}, clsim.NVIDIA: {transferTime, transferTime}, clsim.Apple: {0, transferTime * 3 / 125},
	} {
		timed(t, model, func(t *testing.T, f *fixture) {
			times, _ := f.Times(f.run(f.a, write(f.x, f.pinned(f.context))).Event)
			if spun, measured := f.Stats().Spun, time.Duration(times.End-times.Start); spun != want.spun || measured != want.measured {
				t.Errorf("%v spun for %v and measured %v, want %v", model, spun, measured, want)
			}
		})
	}
}
