package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"

	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/algo"
	"github.com/clflow/clflow/internal/cl"
)

// These are numbers of elements.
const (
	simulated = 7 << 12 // whole tiles, and whole transforms
	chunk     = 1 << 17
	large     = 1 << 24
)

func countAll(ctx context.Context) error {
	if err := os.Setenv("OCLGRIND_GLOBAL_MEM_SIZE", strconv.Itoa(1<<31)); err != nil {
		return err
	}
	fmt.Println("| Command | Bytes | Local accesses | Barriers | Instructions | Launches, 2¹⁷ | Launches, 2²⁴ | Groups, 2¹⁷ |")
	fmt.Println("|---|--:|--:|--:|--:|--:|--:|--:|")
	for _, w := range counted {
		// The difference between two lengths leaves out what a launch costs at any length.
		once, err1 := countInstructions(ctx, w, simulated)
		twice, err2 := countInstructions(ctx, w, 2*simulated)
		ofChunk, err3 := groupsOfLaunches(ctx, w, chunk)
		ofLarge, err4 := groupsOfLaunches(ctx, w, large)
		if err := errors.Join(err1, err2, err3, err4); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		fmt.Printf("| %s | %.1f | %.1f | %.1f | %.0f | %d | %d | %d |\n", w.name,
			(twice.bytes-once.bytes)/simulated, (twice.local-once.local)/simulated, (twice.barriers-once.barriers)/simulated,
			(twice.all-once.all)/simulated, len(ofChunk), len(ofLarge), slices.Max(ofChunk))
	}
	return nil
}

var (
	countLine = regexp.MustCompile(`(?m)^ *(\d+) - (.*?)(?: \((\d+) bytes\))?$`)
	isGlobal  = regexp.MustCompile(`^(load|store) global`)
	isLocal   = regexp.MustCompile(`^(load|store) local|atomic_.*AS3`)
	isBarrier = regexp.MustCompile(`^call .*barrier`)
)

// counts are the bytes of global memory that a workload moves, and how many instructions of each kind it runs.
type counts struct{ bytes, local, barriers, all float64 }

// countInstructions starts another process, since Oclgrind prints its counts itself.
func countInstructions(ctx context.Context, w workload, n int) (c counts, err error) {
	self, err := os.Executable()
	if err != nil {
		return c, err
	}
	child := exec.CommandContext(ctx, self, "simulate", w.name, strconv.Itoa(n))
	child.Env, child.Stderr = append(os.Environ(), "OCLGRIND_INST_COUNTS=1", "LC_ALL=C"), os.Stderr
	output, err := child.Output()
	if err != nil {
		return c, err
	}
	for _, match := range countLine.FindAllStringSubmatch(string(output), -1) {
		times, _ := strconv.ParseFloat(match[1], 64)
		moved, _ := strconv.ParseFloat(match[3], 64)
		c.all += times
		switch instruction := match[2]; {
		case isGlobal.MatchString(instruction):
			c.bytes += moved
		case isLocal.MatchString(instruction):
			c.local += times
		case isBarrier.MatchString(instruction):
			c.barriers += times
		}
	}
	if c.all == 0 {
		return c, errors.New("nothing was counted: is the runtime Oclgrind?")
	}
	return c, nil
}

// simulatedBlocks is few enough that a longer input makes the blocks longer, as it does on a full card.
const simulatedBlocks = 16

func simulate(ctx context.Context, name, length string) error {
	n, err := strconv.Atoi(length)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(counted, func(w workload) bool { return w.name == name })
	if i < 0 {
		return fmt.Errorf("there is no workload %q", name)
	}
	return new(spy).runOnGPU(ctx, counted[i], 1, n, simulatedBlocks)
}

// groupsOfLaunches returns how many groups each launch has on an H100. It runs none of them.
func groupsOfLaunches(ctx context.Context, w workload, n int) (groups []int, err error) {
	s := &spy{launched: func(r *cl.Range) bool {
		groups = append(groups, r.Global[0]/r.Local[0])
		return false
	}}
	err = s.runOnGPU(ctx, w, h100, n, 0)
	return groups, err
}

// runOnGPU runs a workload on n elements, in at most so many blocks unless that is zero.
func (s *spy) runOnGPU(ctx context.Context, w workload, computeUnits, n, maxBlocks int) error {
	dev, err := s.openAsGPU(computeUnits)
	if err != nil {
		return err
	}
	if tuning := algo.TuningOf(dev); maxBlocks > 0 {
		tuning.MaxBlocks = maxBlocks
		algo.Tune(dev, tuning)
	}
	in, err := newInput(dev, n)
	if err == nil {
		err = flow.Run(ctx, w.command(in))
	}
	return errors.Join(err, dev.Close())
}
