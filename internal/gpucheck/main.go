// Gpucheck judges the kernels for GPUs on a machine that has none. It runs in the repository's root.
//
//	scripts/runtime pocl go run ./internal/gpucheck compile [FOLDER]
//	scripts/runtime oclgrind go run ./internal/gpucheck count
//
// Compile puts every kind of generated program through the vendors' compilers, and keeps their output in the folder, if one is given.
// Count prints what each operation asks of a GPU.
package main

import (
	"context"
	"errors"
	"log"
	"os"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/algo"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/cltest"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("gpucheck: ")
	if err := run(context.Background(), os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string) error {
	switch {
	case len(args) == 1 && args[0] == "compile":
		folder, err := os.MkdirTemp("", "clflow-gpucheck-")
		if err != nil {
			return err
		}
		return errors.Join(compileAll(ctx, folder), os.RemoveAll(folder))
	case len(args) == 2 && args[0] == "compile":
		return compileAll(ctx, args[1])
	case len(args) == 1 && args[0] == "count":
		return countAll(ctx)
	case len(args) == 3 && args[0] == "simulate":
		return simulate(ctx, args[1], args[2])
	}
	return errors.New("usage: gpucheck compile [FOLDER] | count")
}

// A spy is a driver that tells of builds and launches. A launch is left out if launched returns false.
type spy struct {
	cl.Driver
	built    func(source string)
	launched func(r *cl.Range) bool
}

func (s *spy) Build(c cl.Context, d cl.Device, source, options string) (cl.Program, string, error) {
	if s.built != nil {
		s.built(source)
	}
	return s.Driver.Build(c, d, source, options)
}

func (s *spy) Enqueue(q cl.Queue, c *cl.Command) (cl.Enqueued, error) {
	if c.Op == cl.OpKernel && s.launched != nil && !s.launched(c.Range) {
		c = &cl.Command{Op: cl.OpMarker, Waits: c.Waits, WantEvent: c.WantEvent}
	}
	return s.Driver.Enqueue(q, c)
}

// openAsGPU opens the device that there is, and has it pass for a GPU with so many compute units.
func (s *spy) openAsGPU(computeUnits int) (*clmem.Device, error) {
	dev, err := clmem.Open(
		cltest.Wrap(func(d cl.Driver) cl.Driver { s.Driver = d; return s }),
		cltest.Describe(func(info *cl.DeviceInfo) { info.Type, info.ComputeUnits = cl.TypeGPU, computeUnits }),
	)
	if err == nil && !algo.TuningOf(dev).GPU {
		err = errors.Join(errors.New("the device does not pass for a GPU"), dev.Close())
	}
	return dev, err
}

// h100 is the number of compute units of NVIDIA's H100.
const h100 = 132
