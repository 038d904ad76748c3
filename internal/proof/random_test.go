package proof

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/simtest"
)

func TestRandomProgramsGiveTheSerialResult(t *testing.T) { checkPrograms(t, programs(1, 1)) }

func TestRandomProgramsShareDevicesAcrossGoroutines(t *testing.T) { checkPrograms(t, programs(2, 4)) }

func TestRandomProgramsReportAFaultOrAreRight(t *testing.T) { checkPrograms(t, faultyPrograms()) }

// TestSoak is the long forms of other tests, and then the three above with fresh seeds. To repeat
// a failure of one of those, give its -rapid.seed to the test that it names.
func TestSoak(t *testing.T) {
	if *soak == 0 {
		t.Skip("it runs for as long as -soak says")
	}
	began := time.Now()
	t.Run("a million fills", func(t *testing.T) { fillsStayFlat(t, 1_000_000) })
	t.Run("every call to the real driver", func(t *testing.T) { sweepRealDriver(t, 1) })

	seed := flag.Lookup("rapid.seed").Value
	defer func(old string) { _ = seed.Set(old) }(seed.String())
	rounds := 0
	for ; (rounds == 0 || time.Since(began) < *soak) && !t.Failed(); rounds++ {
		if err := seed.Set(fmt.Sprint(rand.Uint64() | 1)); err != nil {
			t.Fatal(err)
		}
		t.Run("TestRandomProgramsGiveTheSerialResult", TestRandomProgramsGiveTheSerialResult)
		t.Run("TestRandomProgramsShareDevicesAcrossGoroutines", TestRandomProgramsShareDevicesAcrossGoroutines)
		t.Run("TestRandomProgramsReportAFaultOrAreRight", TestRandomProgramsReportAFaultOrAreRight)
	}
	t.Logf("%d rounds of three times %s programs", rounds, flag.Lookup("rapid.checks").Value)
}

func checkPrograms(t *testing.T, generator *rapid.Generator[program]) {
	t.Helper()
	rapid.Check(t, func(t *rapid.T) {
		p := generator.Draw(t, "program")
		rapid.SyncTest(t, func(t *rapid.T) {
			if err := errors.Join(p.run(), simtest.LeaksInBubble()); err != nil {
				t.Log(err) // a goroutine that is left makes the bubble panic, and that would hide the message
				t.FailNow()
			}
		})
	})
}

func (p program) run() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), cltest.Timeout)
	defer cancel()
	r := &rig{program: p, sim: simtest.NewSim(p.seed)}
	defer func() {
		for _, d := range r.devices {
			if closing := d.Close(); !r.isFault(closing) {
				err = errors.Join(err, closing)
			}
		}
		err = errors.Join(r.sim.Misuse(), err)
		runtime.KeepAlive(r) // the collector must not close its programs from outside the bubble
	}()
	for i, model := range p.models {
		opts := simtest.On(r.sim, model, clmem.MaxJobs(p.maxJobs))
		// Groups so small that Each has both whole ones and a rest.
		opts = append(opts, cltest.Describe(func(info *cl.DeviceInfo) { info.MaxLocalSizes[0] = 4 }))
		if p.serial {
			opts = append(opts, clmem.Serial())
		}
		if r.devices[i], err = clmem.Open(opts...); err != nil {
			return err
		}
		if r.programs[i], err = flow.Build(r.devices[i], simtest.Source); err != nil {
			return err
		}
	}
	play := map[int]func(context.Context, *rig, script) error{
		1: play[uint32], 3: play[[3]uint32], heavyWords: play[[heavyWords]uint32],
	}[p.words]
	failures := make([]error, len(p.scripts))
	var players sync.WaitGroup
	for i, s := range p.scripts {
		players.Go(func() { failures[i] = play(ctx, r, s) })
	}
	players.Wait()
	if err := errors.Join(failures...); err != nil {
		return err
	}
	simtest.Settle()
	for _, d := range r.devices {
		if usage := d.Usage(); usage.Live != 0 {
			return fmt.Errorf("with everything closed and ended, the usage is %+v", usage)
		}
	}
	return nil
}
