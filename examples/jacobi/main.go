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
	"math"
	"os"
	"time"

	"github.com/dustin/go-humanize/english"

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
	others, done, err := c.Parse(c.flagSet(), args, usage, c.stdout)
	if done {
		return err
	}
	if err := c.checkArgs(others); err != nil {
		return err
	}
	if err := c.solveAndDraw(c.Context(ctx)); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return c.WriteTrace()
}

func (c *command) flagSet() *flag.FlagSet {
	flags := flag.NewFlagSet("jacobi", flag.ContinueOnError)
	flags.IntVar(&c.size, "size", 128, "solve for `N` by N points")
	flags.Float64Var(&c.tolerance, "tolerance", 1e-4, "stop when the residual has fallen to this `SHARE` of its start")
	flags.StringVar(&c.png, "png", "jacobi.png", "write the heat map to `FILE`, or nowhere if that is empty")
	return flags
}

func (c *command) checkArgs(others []string) error {
	switch {
	case len(others) > 0:
		return fmt.Errorf("unexpected argument %q; -h lists the flags", others[0])
	case c.size < 1 || c.size > maxSize:
		return fmt.Errorf("-size %d is not from 1 to %d", c.size, maxSize)
	case math.IsNaN(c.tolerance) || c.tolerance < 0 || c.tolerance >= 1:
		return fmt.Errorf("-tolerance %g is not from 0 up to 1", c.tolerance)
	}
	return cli.CheckOutputs(nil, c.png, c.Trace)
}

func (c *command) solveAndDraw(ctx context.Context) (err error) {
	dev, err := c.OpenOne()
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, dev.Close()) }()
	s, err := newSolver(ctx, dev, c.size, rightHandSide(c.size))
	if err != nil {
		return err
	}

	console := cli.NewConsole("jacobi", c.stdout, c.stderr)
	began := time.Now()
	solution, p, err := s.solve(ctx, c.tolerance, func(p progress) {
		sweeps := english.Plural(2*p.replays, "sweep", "")
		console.Progress(fmt.Sprintf("%s, residual %.1e", sweeps, p.residual))
	})
	console.Progress("")
	if err != nil {
		return err
	}
	c.summarize(dev.Info().Name, solution, p, time.Since(began))
	return c.draw(solution)
}

func (c *command) draw(solution []float32) error {
	if c.png == "" {
		return nil
	}
	picture := heatMap(c.size, solution)
	encode := func(w io.Writer) error { return png.Encode(w, picture) }
	if err := cli.WriteFile(c.png, encode); err != nil {
		return err
	}
	fmt.Fprintf(c.stdout, "heat map  %s\n", c.png)
	return nil
}

func (c *command) summarize(device string, solution []float32, p progress, elapsed time.Duration) {
	short := ""
	if p.residual > c.tolerance {
		short = fmt.Sprintf(", short of %g: float32 allows no better on this grid", c.tolerance)
	}
	largestError := largestDifference(solution, knownSolution(c.size))
	fmt.Fprintf(c.stdout, "grid      %d x %d on %s\n", c.size, c.size, device)
	fmt.Fprintf(c.stdout, "sweeps    %d, in %d replays of one graph and %.2f s\n", 2*p.replays, p.replays, elapsed.Seconds())
	fmt.Fprintf(c.stdout, "residual  %.1e%s\n", p.residual, short)
	fmt.Fprintf(c.stdout, "error     %.1e at most, against the known solution\n", largestError)
}
