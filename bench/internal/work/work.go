// Package work holds the workloads that bench and bench/compare measure. Each
// checks its results, and returns ErrWrong in place of a figure if they differ.
//
// Workloads use only the public API. Their memory is freed with the device.
package work

import (
	_ "embed"
	"errors"
	"slices"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// ErrWrong means that the device returned wrong data.
var ErrWrong = errors.New("wrong result")

//go:embed kernels.cl
var kernels string

// A Rig is a device with the workloads' kernels built for it.
type Rig struct {
	Device *clmem.Device
	prog   *flow.Program
}

// NewRig builds the kernels. The caller still owns dev.
func NewRig(dev *clmem.Device) (*Rig, error) {
	prog, err := flow.Build(dev, kernels)
	return &Rig{dev, prog}, err
}

// Samples are measurements of one thing, in any order.
type Samples []float64

// Quantile interpolates between the samples, of which there must be some.
func (s Samples) Quantile(q float64) float64 {
	sorted := slices.Sorted(slices.Values(s))
	at := q * float64(len(s)-1)
	below := int(at)
	above := min(below+1, len(s)-1)
	return sorted[below] + (at-float64(below))*(sorted[above]-sorted[below])
}

// Median is Quantile(0.5).
func (s Samples) Median() float64 { return s.Quantile(0.5) }

// A Trial does some work once, and returns how long the part that counts took.
type Trial func() (time.Duration, error)

// Timed makes a Trial of all of fn.
func Timed(fn func() error) Trial {
	return func() (time.Duration, error) {
		start := time.Now()
		err := fn()
		return time.Since(start), err
	}
}

// Repeat warms up, then runs trial for about budget and at least three times.
// It returns seconds.
func Repeat(budget time.Duration, trial Trial) (Samples, error) {
	var samples Samples
	// Drivers compile on first use, so that call does not count as warming up.
	for _, phase := range []struct {
		budget time.Duration
		fewest int
	}{{0, 1}, {budget / 5, 0}, {budget, 3}} {
		samples = samples[:0]
		for start := time.Now(); len(samples) < phase.fewest || time.Since(start) < phase.budget; {
			elapsed, err := trial()
			if err != nil {
				return nil, err
			}
			// A coarse clock must not make a rate infinite.
			samples = append(samples, max(elapsed, 1).Seconds())
		}
	}
	return samples, nil
}
