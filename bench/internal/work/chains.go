package work

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// GraphCommands is the size of the graph that the baselines run too.
const GraphCommands = 64

const chainWords = 1024

// Chains is a list of commands on 4 KiB buffers, dealt in turn to independent
// chains. Step s of a chain is, by s % 3: fill a with s; copy a to b; add a and
// b to the chain's sum.
type Chains struct {
	Commands []flow.Command

	sums []*clmem.Buffer[uint32]
	gain uint32 // what one run adds to each word of each sum
}

// Chains makes the given number of commands, a multiple of chains.
func (r *Rig) Chains(chains, commands int) (*Chains, error) {
	c := &Chains{Commands: make([]flow.Command, commands)}
	for chain := range chains {
		a, b, sum, err := r.operands()
		if err != nil {
			return nil, err
		}
		c.sums, c.gain = append(c.sums, sum), 0
		for step := range commands / chains {
			cmd := &c.Commands[step*chains+chain]
			switch step % 3 {
			case 0:
				*cmd = flow.Fill(a, uint32(step))
			case 1:
				*cmd = flow.Copy(b, a)
			case 2:
				*cmd = r.prog.Kernel("add").Over(chainWords).With(sum, a, b)
				c.gain += 2 * uint32(step-2)
			}
		}
	}
	return c, nil
}

// Single makes one chain of one kernel.
func (r *Rig) Single() (*Chains, error) {
	a, b, sum, err := r.operands()
	if err != nil {
		return nil, err
	}
	add := r.prog.Kernel("add").Over(chainWords).With(sum, a, b)
	return &Chains{Commands: []flow.Command{add}, sums: []*clmem.Buffer[uint32]{sum}, gain: 1 + 2}, nil
}

// operands hold ones, twos and zeros.
func (r *Rig) operands() (a, b, sum *clmem.Buffer[uint32], err error) {
	a, errA := clmem.From(r.Device, slices.Repeat([]uint32{1}, chainWords))
	b, errB := clmem.From(r.Device, slices.Repeat([]uint32{2}, chainWords))
	sum, errSum := clmem.New[uint32](r.Device, chainWords)
	return a, b, sum, errors.Join(errA, errB, errSum)
}

// Check reports whether the commands ran the given number of times since the
// last Check.
func (c *Chains) Check(ctx context.Context, runs int) error {
	got, want := make([]uint32, chainWords), c.gain*uint32(runs)
	for chain, sum := range c.sums {
		if err := flow.Run(ctx, flow.Read(got, sum), flow.Fill(sum, 0)); err != nil {
			return err
		}
		if i := slices.IndexFunc(got, func(word uint32) bool { return word != want }); i >= 0 {
			return fmt.Errorf("%w: word %d of chain %d is %d after %d runs, want %d", ErrWrong, i, chain, got[i], runs, want)
		}
	}
	return nil
}

// A Runner starts commands and waits for them: flow.Run or StartAndReceive.
type Runner func(context.Context, ...flow.Command) error

// StartAndReceive is flow.Run by way of the job's channel.
func StartAndReceive(ctx context.Context, cmds ...flow.Command) error {
	job, err := flow.Start(ctx, cmds...)
	if err != nil {
		return err
	}
	<-job.Done()
	return job.Err()
}

// Time runs the commands again and again, and returns the seconds of each run.
func (c *Chains) Time(ctx context.Context, budget time.Duration, run Runner) (Samples, error) {
	runs := 0
	samples, err := Repeat(budget, Timed(func() error {
		runs++
		return run(ctx, c.Commands...)
	}))
	if err != nil {
		return nil, err
	}
	return samples, c.Check(ctx, runs)
}

// Planned returns the same chains, on the same buffers, as one Graph.
func (c *Chains) Planned() (*Chains, error) {
	graph, err := flow.NewGraph(c.Commands...)
	return &Chains{[]flow.Command{graph}, c.sums, c.gain}, err
}
