package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/clflow/clflow/bench/internal/work"
	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gb  = 1e9
)

// A plan says what to measure, and for how long.
type plan struct {
	options   []clmem.Option
	sizes     []int         // of transfers, each four times the last
	depths    []int         // the first is 1
	budget    time.Duration // for one sample of one figure
	rounds    int           // samples of each stream
	minChunks int           // in a stream's steady part
	slowTrial time.Duration // a checked transfer that takes longer ends the sizes
}

var fullPlan = plan{
	sizes:     []int{4 * kib, 16 * kib, 64 * kib, 256 * kib, mib, 4 * mib, 16 * mib, 64 * mib},
	depths:    []int{1, 2, 3, 4, 5},
	budget:    70 * time.Millisecond,
	rounds:    3,
	minChunks: 12,
	slowTrial: 80 * time.Millisecond,
}

var (
	memories   = []work.Memory{work.Pageable, work.Pinned, work.Mapped}
	directions = []work.Direction{work.Upload, work.Download, work.Both}
)

// ioLimit is the speed of a disk or a network, in bytes a second.
const ioLimit = 1 * gb

func (p plan) measure(ctx context.Context, prog *progress) (*results, error) {
	defer prog.clear()
	res := &results{
		Date: time.Now().UTC().Truncate(time.Second),
		Host: fmt.Sprintf("%s/%s, %d CPUs, %s", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version()),
	}
	var ring *work.Ring
	var chunks []int
	err := withRig(p.options, func(rig *work.Rig) (err error) {
		info := rig.Device.Info()
		res.Device = device{info.Name, info.Kind, info.Platform, info.Driver, info.Unified}
		if res.Transfers, err = p.transfers(ctx, rig, prog); err != nil {
			return err
		}
		chunks = p.chunkSizes(res.Transfers[len(res.Transfers)-1].Bytes)
		// With more chunks than slots, stale data cannot pass for new.
		ring = work.NewRing(8 * slices.Max(chunks))
		for _, limit := range []float64{0, ioLimit} {
			s, err := p.sweep(ctx, rig, work.Stream{Ring: ring, Rate: limit}, chunks, prog)
			if err != nil {
				return err
			}
			res.Streams = append(res.Streams, s)
		}
		res.Commands, err = p.costs(ctx, rig, prog)
		return err
	})
	if err != nil {
		return nil, err
	}

	prog.step("a timeline", 0, 1)
	return res, p.trace(ctx, res, work.Stream{Ring: ring, Chunk: chunks[max(len(chunks)-2, 0)], Rate: ioLimit})
}

// trace keeps the median run of a short pipeline whose stages are all long enough
// to see. It opens the device again, as timestamps would slow the other figures.
func (p plan) trace(ctx context.Context, res *results, s work.Stream) error {
	s.Depth = 3
	if !res.Device.Unified {
		s.Depth += 2 // for the upload and the download
	}
	if res.Device.Kind == "cpu" {
		s.Rate /= 10 // or sharing the cores with the kernel would blur the picture
	}
	res.timelineSetting = setting{Chunk: s.Chunk, Depth: s.Depth, Rate: s.Rate / gb}
	return withRig(append(slices.Clip(p.options), clmem.Profile()), func(rig *work.Rig) error {
		if err := rig.Balance(ctx, &s); err != nil {
			return err
		}
		traces := map[float64]*flow.Trace{} // by rate
		for range p.rounds {
			t := new(flow.Trace)
			rates, err := rig.Flow(flow.WithTrace(ctx, t), s, 4*s.Depth, 0)
			if err != nil {
				return err
			}
			traces[rates.Whole] = t
		}
		res.timeline = traces[slices.Sorted(maps.Keys(traces))[len(traces)/2]]
		return nil
	})
}

func withRig(options []clmem.Option, use func(*work.Rig) error) (err error) {
	dev, err := clmem.Open(options...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dev.Close()) }()
	rig, err := work.NewRig(dev)
	if err != nil {
		return err
	}
	return use(rig)
}

// transfers goes up the sizes until the device is too small or too slow.
func (p plan) transfers(ctx context.Context, rig *work.Rig, prog *progress) ([]transfer, error) {
	var all []transfer
	info := rig.Device.Info()
	for i, size := range p.sizes {
		if i > 0 && int64(size) > min(info.MaxAlloc/2, info.Memory/16) {
			break
		}
		prog.step("transfers", i, len(p.sizes))
		some, trial, err := p.transfersOf(ctx, rig, size)
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
		if trial > p.slowTrial {
			break
		}
	}
	return all, nil
}

// transfersOf also returns the median time of a transfer with its checks.
func (p plan) transfersOf(ctx context.Context, rig *work.Rig, size int) (all []transfer, withChecks time.Duration, err error) {
	t, err := rig.Transfers(size)
	if err != nil {
		return nil, 0, err
	}
	defer func() { err = errors.Join(err, t.Close()) }()
	var whole work.Samples
	for _, memory := range memories {
		for _, direction := range directions {
			trial := t.Trial(ctx, memory, direction)
			samples, err := work.Repeat(p.budget, func() (time.Duration, error) {
				defer func(start time.Time) { whole = append(whole, float64(time.Since(start))) }(time.Now())
				return trial()
			})
			if err != nil {
				return nil, 0, err
			}
			all = append(all, newTransfer(memory, direction, size, samples.Median(), rig.Device.Info().Unified))
		}
	}
	return all, time.Duration(whole.Median()), nil
}

func newTransfer(memory work.Memory, direction work.Direction, size int, seconds float64, unified bool) transfer {
	t := transfer{Memory: memory, Direction: direction, Bytes: size, Micros: seconds * 1e6}
	switch {
	case memory == work.Mapped && unified:
		t.ZeroCopy = true
	case direction == work.Both:
		t.Rate = 2 * float64(size) / seconds / gb
	default:
		t.Rate = float64(size) / seconds / gb
	}
	return t
}

// chunkSizes are up to four of the sizes below the largest that was measured.
func (p plan) chunkSizes(largest int) []int {
	end := max(slices.Index(p.sizes, largest), 1)
	return p.sizes[max(end-4, 0):end]
}

func (p plan) sweep(ctx context.Context, rig *work.Rig, s work.Stream, chunks []int, prog *progress) (sweep, error) {
	result := sweep{Limit: s.Rate / gb}
	for i, chunk := range chunks {
		prog.step("a pipeline "+result.pace(), i, len(chunks))
		s.Chunk = chunk
		c, err := p.depthsOf(ctx, rig, s)
		if err != nil {
			return sweep{}, err
		}
		result.Chunks = append(result.Chunks, c)
	}
	result.Best = recommend(result.Chunks)
	return result, nil
}

func (p plan) depthsOf(ctx context.Context, rig *work.Rig, s work.Stream) (chunkSize, error) {
	c := chunkSize{Bytes: s.Chunk}
	// The depths take turns, so that a noisy moment does not fall on one alone.
	samples := make([]work.Samples, len(p.depths))
	for range p.rounds {
		stages, err := rig.Stages(ctx, s, p.budget/3)
		if err != nil {
			return c, err
		}
		for i, alone := range stages {
			if i == len(c.Stages) {
				c.Stages = append(c.Stages, stageRate{Name: alone.Name})
			}
			// Noise only slows a stage down, which would flatter the share.
			c.Stages[i].Rate = max(c.Stages[i].Rate, alone.Rate/gb)
		}
		for i, depth := range p.depths {
			s.Depth = depth
			rates, err := rig.Flow(ctx, s, depth+p.minChunks, p.budget)
			if err != nil {
				return c, err
			}
			samples[i] = append(samples[i], rates.Steady/gb)
		}
	}
	c.Slowest = slices.MinFunc(c.Stages, func(a, b stageRate) int { return cmp.Compare(a.Rate, b.Rate) })
	for i, depth := range p.depths {
		rate := samples[i].Median()
		c.Depths = append(c.Depths, setting{s.Chunk, depth, rate, rate / c.Slowest.Rate, rate / samples[0].Median()})
	}
	return c, nil
}

// recommend picks the setting that needs the least memory among those within 5%
// of the fastest.
func recommend(chunks []chunkSize) setting {
	var all []setting
	for _, c := range chunks {
		all = append(all, c.Depths...)
	}
	fastest := slices.MaxFunc(all, func(a, b setting) int { return cmp.Compare(a.Rate, b.Rate) })
	all = slices.DeleteFunc(all, func(s setting) bool { return s.Rate < 0.95*fastest.Rate })
	return slices.MinFunc(all, func(a, b setting) int { return cmp.Compare(a.Chunk*a.Depth, b.Chunk*b.Depth) })
}

func (p plan) costs(ctx context.Context, rig *work.Rig, prog *progress) ([]cost, error) {
	one, err1 := rig.Chains(1, work.GraphCommands)
	eight, err8 := rig.Chains(8, work.GraphCommands)
	single, err := rig.Single()
	if err := errors.Join(err1, err8, err); err != nil {
		return nil, err
	}
	oneGraph, err1 := one.Planned()
	eightGraph, err8 := eight.Planned()
	if err := errors.Join(err1, err8); err != nil {
		return nil, err
	}
	cases := []struct {
		name     string
		chains   *work.Chains
		run      work.Runner
		commands float64
	}{
		{"Each command of a Graph, in 1 chain", oneGraph, flow.Run, work.GraphCommands},
		{"Each command of a Graph, in 8 chains", eightGraph, flow.Run, work.GraphCommands},
		{"Each command of a plain Start, in 1 chain", one, flow.Run, work.GraphCommands},
		{"One kernel, Start to <-job.Done()", single, work.StartAndReceive, 1},
		{"One kernel, Run", single, flow.Run, 1},
	}
	var costs []cost
	for i, c := range cases {
		prog.step("the cost of commands", i, len(cases))
		samples, err := c.chains.Time(ctx, 4*p.budget, c.run)
		if err != nil {
			return nil, err
		}
		costs = append(costs, cost{c.name, samples.Median() * 1e6 / c.commands, samples.Quantile(0.99) * 1e6 / c.commands})
	}
	return costs, nil
}
