package proof

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/clsim"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/simtest"
)

var (
	contests     = flag.Uint64("contests", 150, "how many random contests for memory each test plays")
	firstContest = flag.Uint64("first-contest", 0, "the seed of the first of them")
)

// contest makes random jobs that compete for the tight budgets of one or two devices.
type contest struct {
	*simtest.Fixture
	random  *rand.Rand
	devices []*clmem.Device
	shared  []*clmem.Buffer[uint32]
	log     strings.Builder
}

// inContests plays each seed in a bubble of its own, and prints the jobs of the first that fails.
func inContests(t *testing.T, play func(*contest)) {
	t.Helper()
	for seed := *firstContest; seed < *firstContest+*contests && !t.Failed(); seed++ {
		synctest.Test(t, func(t *testing.T) {
			c := &contest{Fixture: &simtest.Fixture{T: t, Sim: simtest.NewSim(seed)}, random: rand.New(rand.NewPCG(seed, 0))}
			t.Cleanup(func() {
				if err := errors.Join(c.Sim.Misuse(), simtest.LeaksInBubble()); err != nil || t.Failed() {
					t.Errorf("seed %d: %v\n%s", seed, err, &c.log)
				}
			})
			for i := range 1 + seed%2 {
				model := []clsim.Model{clsim.Unified, clsim.Discrete}[c.random.IntN(2)]
				c.Dev = cltest.Open(t, simtest.On(c.Sim, model, tightBudget, clmem.MaxJobs(1+c.random.IntN(8)))...)
				c.devices = append(c.devices, c.Dev)
				c.shared = append(c.shared, c.Buffer(fmt.Sprint("x", i), 1), c.Buffer(fmt.Sprint("y", i), 1))
			}
			play(c)
			simtest.Settle()
			for _, d := range c.devices {
				if usage := d.Usage(); usage.Live > 8 || usage.Peak > 4*room {
					t.Errorf("the usage is %+v", usage)
				}
			}
		})
	}
}

func (c *contest) delay() time.Duration { return time.Duration(c.random.IntN(4)) * time.Second }

// job returns commands, and whether their Temps fit if they run one at a time.
func (c *contest) job(failures bool) (cmds []flow.Command, text string, fits bool) {
	regions := slices.Clone(c.shared)
	for i := range 1 + c.random.IntN(4) {
		d, percent := c.random.IntN(len(c.devices)), 10+10*c.random.IntN(7)
		regions = append(regions, clmem.Temp[uint32](c.devices[d], (room-2)*percent/100,
			clmem.Name(fmt.Sprintf("%c%d(%d%%)", 'a'+i, d, percent))))
	}
	uses := make([][]*clmem.Buffer[uint32], 1+c.random.IntN(7))
	for i := range uses {
		order := c.random.Perm(len(regions))
		dst, src, delay := regions[order[0]], regions[order[1]], c.delay()
		uses[i] = []*clmem.Buffer[uint32]{dst}
		var verb string
		switch kind := c.random.IntN(8); {
		case kind < 2:
			verb, cmds = "fill", append(cmds, flow.Fill(dst, 1))
		case kind < 4:
			verb, cmds = fmt.Sprint("map for ", delay), append(cmds, slowMap(dst, delay))
		case kind == 4 && dst.Device() == src.Device():
			native := func(unsafe.Pointer, []flow.Mem) error { time.Sleep(delay); return nil }
			verb = fmt.Sprint("native for ", delay)
			cmds = append(cmds, flow.Native("native", native, flow.Out(dst), flow.In(src)))
			uses[i] = append(uses[i], src)
		case kind == 5 && failures:
			verb = "fail"
			cmds = append(cmds, flow.MapFunc(dst, flow.ForUpdate, func(context.Context, []uint32) error { return errContest }))
		default:
			verb, cmds, uses[i] = "copy", append(cmds, flow.Copy(dst.Slice(0, 1), src.Slice(0, 1))), append(uses[i], src)
		}
		text += verb
		for _, b := range uses[i] {
			text += " " + b.Info().Name
		}
		text += "; "
	}
	return cmds, text, fitOneAtATime(uses)
}

var errContest = errors.New("it was to fail")

// fitOneAtATime takes each buffer to need memory from its first use to its last.
func fitOneAtATime(uses [][]*clmem.Buffer[uint32]) bool {
	last, live, need := map[*clmem.Buffer[uint32]]int{}, map[*clmem.Buffer[uint32]]bool{}, map[*clmem.Device]int{}
	for i, buffers := range uses {
		for _, b := range buffers {
			last[b] = i
		}
	}
	for i, buffers := range uses {
		for _, b := range buffers {
			if !live[b] && b.Len() > 1 {
				if live[b], need[b.Device()] = true, need[b.Device()]+b.Len(); need[b.Device()] > room-2 {
					return false
				}
			}
		}
		for _, b := range buffers {
			if live[b] && last[b] == i {
				need[b.Device()] -= b.Len()
			}
		}
	}
	return true
}

// Nothing is claimed, so there is always running work to wait for.
func TestRandomJobsThatEachFitNeverLackMemory(t *testing.T) {
	inContests(t, func(c *contest) {
		var jobs []*flow.Job
		for n := 1 + c.random.IntN(6); len(jobs) < n; {
			if cmds, text, fits := c.job(false); fits {
				fmt.Fprintln(&c.log, text)
				jobs = append(jobs, c.Start(cmds...))
			}
		}
		for i, job := range jobs {
			if err := c.Wait(job); err != nil {
				c.Errorf("job %d: %v", i, err)
			}
		}
	})
}

// accept takes any outcome but a hang.
func (c *contest) accept(err error) {
	if errors.Is(err, context.DeadlineExceeded) {
		c.Errorf("a job hangs: %v", err)
	}
}

func (c *contest) device() *clmem.Device { return c.devices[c.random.IntN(len(c.devices))] }

// holder returns a MapTo, and its receiver. That waits for an upload of the slice to a Temp, and
// then unmaps with one under way that may be behind other holders.
func (c *contest) holder(ctx context.Context) (mapTo flow.Command, receive func()) {
	mapped, dst := c.shared[c.random.IntN(len(c.shared))], c.shared[c.random.IntN(len(c.shared))]
	tmp, delay := clmem.Temp[uint32](c.device(), 1+c.random.IntN(room)), c.delay()
	fmt.Fprintf(&c.log, "ending in a holder of %v for %v, who uploads to %d elements and to %v: ", mapped, delay, tmp.Len(), dst)
	mappings := make(chan *flow.Mapping[uint32], 1)
	return flow.MapTo(mapped, flow.ForUpdate, mappings), func() {
		select {
		case m := <-mappings:
			defer m.Unmap()
			if data, err := m.Claim(); err == nil {
				time.Sleep(delay)
				c.accept(flow.Run(cltest.Context(c), flow.Write(tmp.Slice(0, 1), data)))
				job, err := flow.Start(cltest.Context(c), flow.Fill(tmp, 1), flow.Write(dst, data), flow.Copy(tmp.Slice(0, 1), dst))
				if m.Unmap(); err == nil {
					err = job.Wait(cltest.Context(c))
				}
				c.accept(err)
			}
		case <-ctx.Done():
		}
	}
}

// Jobs may be too large, fail or be cancelled, buffers and devices are closed under them, and holders wait for jobs of their own.
func TestRandomJobsNeverWaitForMemoryForEver(t *testing.T) {
	inContests(t, func(c *contest) {
		var goroutines sync.WaitGroup
		for range 1 + c.random.IntN(8) {
			cmds, text, _ := c.job(true)
			ctx, cancel := context.WithCancel(cltest.Context(c))
			delay, device := c.delay(), c.device()
			switch kind := c.random.IntN(24); {
			case kind < 4:
				fmt.Fprintf(&c.log, "cancelled after %v: ", delay)
				time.AfterFunc(delay, cancel)
			case kind < 10:
				mapTo, receive := c.holder(ctx)
				cmds = append(cmds, mapTo)
				goroutines.Go(receive)
			case kind < 14:
				if b, err := clmem.New[uint32](device, room/2); err == nil {
					fmt.Fprintf(&c.log, "with half the budget in a buffer that is closed and mapped for %v: ", delay)
					cmds = append(cmds, slowMap(b, delay))
					time.AfterFunc(time.Microsecond, func() { _ = b.Close() })
				}
			case kind == 14:
				fmt.Fprintf(&c.log, "with a device closed after %v: ", delay)
				goroutines.Go(func() { time.Sleep(delay); _ = device.Close() }) // it may name running functions
			}
			fmt.Fprintln(&c.log, text)
			goroutines.Go(func() { defer cancel(); c.accept(flow.Run(ctx, cmds...)) })
			time.Sleep(time.Millisecond + c.delay()/3)
		}
		goroutines.Wait()
	})
}
