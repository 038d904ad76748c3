// Jacobi solves Poisson's equation on an OpenCL device, and draws the solution as a heat map.
//
//	jacobi [-size N] [-tolerance T] [-png FILE]
//
// The equation is -∇²u = f on the unit square, with u = 0 on its edges. f is made from a known u,
// so the program can print its error. Start reading at solve.go: one graph of two sweeps between
// ping-pong buffers is replayed thousands of times, with a weight that changes between replays,
// and now and then the residual is read through a mapping.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"image/png"
	"io"
	"os"
	"time"

	"github.com/clflow/clflow/examples/internal/cli"
)

const usage = `Usage: jacobi [flags]

Solves Poisson's equation on an OpenCL device, prints the error against the known solution, and draws a heat map.

`

// maxSize keeps a run within minutes, since the work grows with the fourth power of the size.
const maxSize = 512

// A command is one run of the program.
type command struct {
	stdout, stderr io.Writer

	cli.Flags
	size      int
	tolerance float64
	png       string
}

func main() {
	ctx, stop := cli.Interrupt()
	defer stop()
	c := command{stdout: os.Stdout, stderr: os.Stderr}
	if err := c.run(ctx, os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "jacobi:", err)
		os.Exit(1)
	}
}

func (c *command) run(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("jacobi", flag.ContinueOnError)
	flags.IntVar(&c.size, "size", 128, "solve for `N` by N points")
	flags.Float64Var(&c.tolerance, "tolerance", 1e-4, "stop when the residual has fallen to this `SHARE` of its start")
	flags.StringVar(&c.png, "png", "jacobi.png", "write the heat map to `FILE`, or nowhere if that is empty")
	switch others, done, err := c.Parse(flags, args, usage, c.stdout); {
	case done:
		return err
	case len(others) > 0:
		return fmt.Errorf("unexpected argument %q; -h lists the flags", others[0])
	case c.size < 1 || c.size > maxSize:
		return fmt.Errorf("-size %d is not from 1 to %d", c.size, maxSize)
	case !(c.tolerance >= 0 && c.tolerance < 1):
		return fmt.Errorf("-tolerance %g is not from 0 up to 1", c.tolerance)
	}
	if err := cli.CheckOutputs(nil, c.png, c.Trace); err != nil {
		return err
	}
	if err := c.solveAndDraw(c.Context(ctx)); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return c.WriteTrace()
}

func (c *command) solveAndDraw(ctx context.Context) (err error) {
	devs, err := c.Open()
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, devs.Close()) }()
	if len(devs) > 1 {
		return fmt.Errorf("-device names %d devices, and the solver uses one", len(devs))
	}
	s, err := newSolver(ctx, devs[0], c.size, rightHandSide(c.size))
	if err != nil {
		return err
	}

	began := time.Now()
	solution, p, err := s.solve(ctx, c.tolerance, func(p progress) {
		c.status(fmt.Sprintf("%d sweeps, residual %.1e", 2*p.replays, p.residual))
	})
	if c.status(""); err != nil {
		return err
	}
	c.summarize(devs.String(), solution, p, time.Since(began))
	if c.png == "" {
		return nil
	}
	if err := cli.WriteFile(c.png, func(w io.Writer) error { return png.Encode(w, heatMap(c.size, solution)) }); err != nil {
		return err
	}
	fmt.Fprintf(c.stdout, "heat map  %s\n", c.png)
	return nil
}

// status replaces the current line of a terminal.
func (c *command) status(line string) {
	if cli.IsTerminal(c.stderr) {
		fmt.Fprint(c.stderr, "\r\x1b[K", line)
	}
}

func (c *command) summarize(device string, solution []float32, p progress, elapsed time.Duration) {
	short := ""
	if p.residual > c.tolerance {
		short = fmt.Sprintf(", short of %g: float32 allows no better on this grid", c.tolerance)
	}
	fmt.Fprintf(c.stdout, "grid      %d x %d on %s\n", c.size, c.size, device)
	fmt.Fprintf(c.stdout, "sweeps    %d, in %d replays of one graph and %.2f s\n", 2*p.replays, p.replays, elapsed.Seconds())
	fmt.Fprintf(c.stdout, "residual  %.1e%s\n", p.residual, short)
	fmt.Fprintf(c.stdout, "error     %.1e at most, against the known solution\n", largestDifference(solution, knownSolution(c.size)))
}
