package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/clflow/clflow/bench/internal/work"
	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// sides are clflow's halves of the experiments. Sizes and times are those of
// the programs in bench/baselines.
var sides = map[string]func(context.Context, *work.Rig, figures) error{
	"replay": func(ctx context.Context, rig *work.Rig, out figures) error {
		return errors.Join(replays(ctx, rig, out), plainStarts(ctx, rig, out), allocations(ctx, rig, out))
	},
	"bare":      bareCalls,
	"peers":     replays,
	"latency":   latency,
	"stream":    func(ctx context.Context, rig *work.Rig, out figures) error { return stream(ctx, rig, out, 0) },
	"throttled": func(ctx context.Context, rig *work.Rig, out figures) error { return stream(ctx, rig, out, 1e9) },
	"scaling":   scaling,
	"ops":       opsOnDevice,
	"ops-go":    opsInGo,
	"rows":      rowsOnDevice,
	"search":    searchOnBoth,
	"fft":       fftOnDevice,
	"fft-gonum": fftInGonum,
	"duplex":    duplex,
	"waiting":   waiting,
}

const (
	budget = 150 * time.Millisecond
	mib    = 1 << 20
)

func runSide(ctx context.Context, name string, w io.Writer) (err error) {
	measure := sides[name]
	if measure == nil {
		return fmt.Errorf("unknown side %q; there are %s", name, strings.Join(slices.Sorted(maps.Keys(sides)), ", "))
	}
	dev, err := clmem.Open()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dev.Close()) }()
	rig, err := work.NewRig(dev)
	if err != nil {
		return err
	}
	out := figures{}
	if err := measure(ctx, rig, out); err != nil {
		return err
	}
	for _, figure := range slices.Sorted(maps.Keys(out)) {
		fmt.Fprintln(w, figure, out[figure])
	}
	return nil
}

func graph(rig *work.Rig, chains, commands int) (*work.Chains, error) {
	c, err := rig.Chains(chains, commands)
	if err != nil {
		return nil, err
	}
	return c.Planned()
}

func replays(ctx context.Context, rig *work.Rig, out figures) error {
	return perCommand(ctx, rig, out, "replay", graph)
}

func plainStarts(ctx context.Context, rig *work.Rig, out figures) error {
	return perCommand(ctx, rig, out, "start", (*work.Rig).Chains)
}

func perCommand(ctx context.Context, rig *work.Rig, out figures, name string, build func(*work.Rig, int, int) (*work.Chains, error)) error {
	for _, chains := range []int{1, 8} {
		c, err := build(rig, chains, work.GraphCommands)
		if err != nil {
			return err
		}
		samples, err := c.Time(ctx, budget, flow.Run)
		if err != nil {
			return err
		}
		out[fmt.Sprint(name, chains)] = samples.Median() * 1e6 / work.GraphCommands
	}
	return nil
}

// allocated returns how many objects and bytes the whole process allocates during fn.
func allocated(fn func() error) (objects, bytes float64, err error) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err = fn()
	runtime.ReadMemStats(&after)
	return float64(after.Mallocs - before.Mallocs), float64(after.TotalAlloc - before.TotalAlloc), err
}

// allocations takes the costlier way to wait, which makes the job's channel.
func allocations(ctx context.Context, rig *work.Rig, out figures) error {
	const warmUp = 5
	for commands, runs := range map[int]int{64: 100, 4096: 11} {
		c, err := graph(rig, 8, commands)
		if err != nil {
			return err
		}
		var objects work.Samples
		for range warmUp + runs {
			n, _, err := allocated(func() error { return work.StartAndReceive(ctx, c.Commands...) })
			if err != nil {
				return err
			}
			objects = append(objects, n)
		}
		if err := c.Check(ctx, warmUp+runs); err != nil {
			return err
		}
		out[fmt.Sprint("allocs", commands)] = objects[warmUp:].Median()
	}
	return nil
}

func latency(ctx context.Context, rig *work.Rig, out figures) error {
	c, err := rig.Single()
	if err != nil {
		return err
	}
	for name, run := range map[string]work.Runner{"done": work.StartAndReceive, "run": flow.Run} {
		samples, err := c.Time(ctx, budget, run)
		if err != nil {
			return err
		}
		out[name] = samples.Median() * 1e6
	}
	return nil
}

func stream(ctx context.Context, rig *work.Rig, out figures, limit float64) error {
	const ring, chunks = 256 * mib, 256
	s := work.Stream{Ring: work.NewRing(ring), Chunk: 4 * mib, Depth: 3, Rate: limit, Output: make([]uint32, ring/4)}
	if _, err := rig.Flow(ctx, s, 2*s.Depth, 0); err != nil { // warm-up
		return err
	}
	for i := range s.Output {
		s.Output[i] = math.MaxUint32
	}
	rates, err := rig.Flow(ctx, s, chunks, 0)
	out["whole"], out["steady"] = rates.Whole/1e9, rates.Steady/1e9
	if limit > 0 {
		out["share"] = 100 * rates.Whole / limit
	}
	return err
}

func scaling(ctx context.Context, rig *work.Rig, out figures) error {
	// The first size only warms up. Going upwards, no size finds its memory ready.
	for _, commands := range []int{1000, 10_000, 100_000} {
		c, err := rig.Chains(8, commands)
		if err != nil {
			return err
		}
		debug.FreeOSMemory()
		var elapsed time.Duration
		_, bytes, err := allocated(func() error {
			defer func(start time.Time) { elapsed = time.Since(start) }(time.Now())
			planned, err := c.Planned()
			if err != nil {
				return err
			}
			return flow.Run(ctx, planned.Commands...)
		})
		if err := errors.Join(err, c.Check(ctx, 1)); err != nil {
			return err
		}
		out[fmt.Sprintf("ms%dk", commands/1000)] = elapsed.Seconds() * 1e3
		out[fmt.Sprintf("mb%dk", commands/1000)] = bytes / 1e6
	}
	return nil
}

func duplex(ctx context.Context, rig *work.Rig, out figures) error {
	const size = 64 * mib
	t, err := rig.Transfers(size)
	if err != nil {
		return err
	}
	samples, err := work.Repeat(time.Second, t.Trial(ctx, work.Pinned, work.Both))
	if err != nil {
		return err
	}
	out["duplex"] = 2 * size / samples.Median() / 1e9
	return t.Close()
}

// waiting lengthens a kernel until it runs for a third of a second, well short
// of a display's watchdog. On a CPU device, the kernel itself takes a core.
func waiting(ctx context.Context, rig *work.Rig, out figures) error {
	if _, _, err := rig.Spin(ctx, 1); err != nil { // the driver compiles on first use
		return err
	}
	for turns := uint32(1 << 12); turns != 0; turns *= 2 {
		before, err1 := cpuTime()
		elapsed, check, err2 := rig.Spin(ctx, turns)
		after, err3 := cpuTime()
		if err := errors.Join(err1, err2, err3); err != nil {
			return err
		}
		if elapsed >= time.Second/3 {
			out["cpu"] = 100 * (after - before).Seconds() / elapsed.Seconds()
			return check()
		}
	}
	return errors.New("the kernel never ran long enough: the driver may cut loops short")
}
