package main

import "math"

// A wave is amplitude·sin(kx·πx)·sin(ky·πy). It is zero on the edges of the unit square.
type wave struct{ amplitude, kx, ky float64 }

// waves add up to the known solution.
var waves = []wave{{0.6, 1, 1}, {0.4, 3, 2}}

// eigenvalue is the factor by which -∇² multiplies the wave.
func (w wave) eigenvalue() float64 { return math.Pi * math.Pi * (w.kx*w.kx + w.ky*w.ky) }

// spacing is the distance between the points of a grid with n inner points a side.
func spacing(n int) float64 { return 1 / float64(n+1) }

// sample adds up the waves, each times its scale, at the inner points of the grid.
func sample(n int, scale func(wave) float64) []float32 {
	values := make([]float32, n*n)
	h := spacing(n)
	for i := range values {
		x := float64(i%n+1) * h
		y := float64(i/n+1) * h
		sum := 0.0
		for _, w := range waves {
			sum += scale(w) * w.amplitude * math.Sin(w.kx*math.Pi*x) * math.Sin(w.ky*math.Pi*y)
		}
		values[i] = float32(sum)
	}
	return values
}

func knownSolution(n int) []float32 { return sample(n, func(wave) float64 { return 1 }) }

// rightHandSide is -∇² of the known solution, times the square of the spacing.
func rightHandSide(n int) []float32 {
	h := spacing(n)
	return sample(n, func(w wave) float64 { return w.eigenvalue() * h * h })
}

func largestDifference(a, b []float32) (largest float64) {
	for i := range a {
		largest = max(largest, math.Abs(float64(a[i]-b[i])))
	}
	return largest
}
