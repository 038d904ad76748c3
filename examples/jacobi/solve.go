package main

import (
	"cmp"
	"context"
	_ "embed"
	"math"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

//go:embed jacobi.cl
var source string

// A round is this many replays, and then one look at the residual. The last few are damped:
// plain sweeps remove smooth error fastest, but never a checkerboard, which rounding keeps making.
const (
	replaysPerRound = 100
	dampedReplays   = 5
	dampedWeight    = 0.8
)

// progress is how far a solution has come.
type progress struct {
	replays  int     // of the graph, which has two sweeps
	residual float64 // root mean square, as a share of the source term's
}

// A solver holds one problem on a device. Closing the device frees it.
type solver struct {
	inner     clmem.View[float32] // the solution, without its boundary
	twoSweeps *flow.Graph
	measure   flow.Command

	weight  float32 // read by each start of twoSweeps
	squares float64 // written by measure
}

// newSolver uploads rhs, which has n rows of n points.
func newSolver(ctx context.Context, dev *clmem.Device, n int, rhs []float32) (*solver, error) {
	program, err := flow.Build(dev, source)
	if err != nil {
		return nil, err
	}
	side := n + 2
	u, err1 := clmem.New2D[float32](dev, side, side, clmem.Name("u"))
	v, err2 := clmem.New2D[float32](dev, side, side, clmem.Name("v"), clmem.NoHostAccess())
	f, err3 := clmem.New2D[float32](dev, side, side, clmem.Name("rhs"), clmem.KernelAccess(clmem.ReadOnly))
	rows, err4 := clmem.New[float32](dev, n, clmem.Name("rows"), clmem.HostMemory())
	if err := cmp.Or(err1, err2, err3, err4); err != nil {
		return nil, err
	}
	origin, size := [3]int{1, 1, 0}, [3]int{n, n, 1}
	s := &solver{inner: u.Rect(origin, size)}

	// There and back again, so that the solution is in u after every replay.
	sweep := program.Kernel("sweep").Over(n, n).Offset(1, 1)
	s.twoSweeps, err = flow.NewGraph(
		sweep.With(v, u, f, side, flow.Ref(&s.weight)),
		sweep.With(u, v, f, side, flow.Ref(&s.weight)),
	)
	if err != nil {
		return nil, err
	}
	s.measure = flow.Group("measure",
		program.Kernel("residual").Each(n).With(flow.Out(rows), u, f, side),
		flow.MapFunc(rows, flow.ForRead, func(_ context.Context, sums []float32) error {
			s.squares = 0
			for _, sum := range sums {
				s.squares += float64(sum)
			}
			return nil
		}),
	)
	return s, flow.Run(ctx, flow.Write(f.Rect(origin, size), rhs))
}

// round starts its replays without waiting for any. If one fails, it
// spoils the grid, and so the measurement returns its error.
func (s *solver) round(ctx context.Context) error {
	for left := replaysPerRound; left > 0; left-- {
		s.weight = 1
		if left <= dampedReplays {
			s.weight = dampedWeight
		}
		if _, err := flow.Start(ctx, s.twoSweeps); err != nil {
			return err
		}
	}
	return flow.Run(ctx, s.measure)
}

// solve iterates from zero until the residual is within the tolerance, or float32 lets it fall no further.
func (s *solver) solve(ctx context.Context, tolerance float64, report func(progress)) ([]float32, progress, error) {
	p := progress{residual: 1}
	if err := flow.Run(ctx, s.measure); err != nil {
		return nil, p, err
	}
	initial := s.squares
	previous := math.Inf(1)
	for p.residual > tolerance && p.residual < previous {
		if err := s.round(ctx); err != nil {
			return nil, p, err
		}
		previous = p.residual
		p.replays += replaysPerRound
		p.residual = math.Sqrt(s.squares / initial)
		report(p)
	}
	solution, err := flow.ReadAll(ctx, s.inner)
	return solution, p, err
}
