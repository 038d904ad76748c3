package ops_test

import (
	"errors"
	"math"
	"math/cmplx"
	"slices"
	"strings"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/algo"
	"github.com/clflow/clflow/internal/cltest"
)

func (f *fixture) noise(n int) []complex64 {
	return generate(n, func(int) complex64 { return complex64(complex(f.rng.NormFloat64(), f.rng.NormFloat64())) })
}

// transformIs checks a run against the definition, in doubles. Of a long run it checks some bins, chosen at random.
func (f *fixture) transformIs(got, xs []complex64, sign, scale float64) {
	f.Helper()
	n, power := len(xs), 0.0
	for _, x := range xs {
		power += math.Pow(cmplx.Abs(complex128(x)), 2)
	}
	roots := generate(n, func(k int) complex128 { return cmplx.Rect(scale, sign*2*math.Pi*float64(k)/float64(n)) })
	for trial := range min(n, 64) {
		bin := trial
		if n > 64 {
			bin = f.rng.IntN(n)
		}
		var want complex128
		for t, x := range xs {
			want += complex128(x) * roots[bin*t%n]
		}
		f.near(got[bin], want, scale*math.Sqrt(power), bin, n)
	}
}

// near allows a fifth of the error that FFT promises.
func (f *fixture) near(got complex64, want complex128, typical float64, bin, n int) {
	if wrong := cmplx.Abs(complex128(got) - want); !(wrong <= 4e-6*typical) {
		f.Helper()
		f.Fatalf("point %d of %d is %v, want %v", bin, n, got, want)
	}
}

func transformsMatch(f *fixture, n, runs int) {
	xs := f.noise(n * runs)
	x, forward, inverse := upload(f, xs), output[complex64](f, len(xs)), upload(f, xs)
	f.run(ops.FFT(forward.View, ops.Of(x.View), n), ops.InverseFFT(inverse.View, ops.Of(inverse.View), n))
	x.holds(xs)
	spectra, signals := forward.read(), inverse.read()
	for start := 0; start < len(xs); start += n {
		f.transformIs(spectra[start:][:n], xs[start:][:n], -1, 1)
		f.transformIs(signals[start:][:n], xs[start:][:n], 1, 1/float64(n))
	}

	// This reaches the points that were not checked.
	f.run(ops.InverseFFT(forward.View, ops.Of(forward.View), n))
	for i, got := range forward.read() {
		f.near(got, complex128(xs[i]), math.Sqrt2, i, n)
	}
}

func isSmooth(n int) bool {
	for _, prime := range []int{2, 3, 5, 7} {
		for n%prime == 0 {
			n /= prime
		}
	}
	return n == 1
}

// onFamiliesOfFFT leaves the CPU's kernel out on a device that never gets it: Rusticl compiles it for minutes.
func onFamiliesOfFFT(t *testing.T, test func(f *fixture)) {
	t.Helper()
	onBothFamilies(t, func(f *fixture, gpu bool) {
		if gpu || !algo.TuningOf(cltest.Open(f)).GPU {
			test(f)
		}
	})
}

func TestFFTAgreesWithItsDefinition(t *testing.T) {
	onFamiliesOfFFT(t, func(f *fixture) {
		lengths := []int{1, 6, 20, 28, 64, 105}
		if !f.simulated() {
			lengths = slices.DeleteFunc(generate(400, func(i int) int { return i + 1 }), func(n int) bool { return !isSmooth(n) })
			lengths = append(lengths, 1024, 2401, 4096, 44100)
		}
		for _, n := range lengths {
			transformsMatch(f, n, 1+200/n)
		}
		transformsMatch(f, 64, 0)
	})
}

func TestFFTAtRealSizes(t *testing.T) {
	f := setUp(t)
	if f.simulated() {
		transformsMatch(f, 1024, 1)
		return
	}
	for _, n := range []int{16, 1000, 1024, 2048, 4096, 48000, 1 << 18} {
		transformsMatch(f, n, 1+20_000/n)
	}
}

// A tone between two bins has a known spectrum with no zeros, and its sum loses more digits than that of noise.
func TestFFTOfAFusedTone(t *testing.T) {
	f := setUp(t)
	n := 1 << 21
	if f.simulated() {
		n = 1 << 6
	}
	tone := ops.Map[complex64](ops.Range(n), "(T)(cospi((float)x / n), sinpi((float)x / n))", ops.Vars{"n": float32(n)})
	dst, err := clmem.New[complex64](f.dev, n, clmem.KernelAccess(clmem.WriteOnly))
	f.check(err)
	f.run(ops.FFT(dst, tone, n))
	spectrum, err := flow.ReadAll(f.ctx, dst)
	f.check(err)
	var wrong, power float64
	for bin, got := range spectrum {
		want := 2 / (1 - cmplx.Rect(1, 2*math.Pi*(0.5-float64(bin))/float64(n)))
		wrong += math.Pow(cmplx.Abs(complex128(got)-want), 2)
		power += math.Pow(cmplx.Abs(want), 2)
	}
	if share := math.Sqrt(wrong / power); !(share < 1e-6) {
		t.Errorf("the error is %g of the result", share)
	}
}

func TestARunOfNaNLeavesTheOthersAlone(t *testing.T) {
	onFamiliesOfFFT(t, func(f *fixture) {
		const n = 12
		xs := f.noise(3 * n)
		xs[n] = complex64(cmplx.NaN())
		x := upload(f, xs)
		f.run(ops.FFT(x.View, ops.Of(x.View), n))
		got := x.read()
		f.transformIs(got[:n], xs[:n], -1, 1)
		f.transformIs(got[2*n:], xs[2*n:], -1, 1)
	})
}

func TestOtherLengthsOfFFTAreRefused(t *testing.T) {
	f := setUp(t)
	x := output[complex64](f, 22)
	advice := map[int]string{11: "fits is 12", 1021: "fits is 1024", 1<<24 - 1: "fits is 16777216", 1 << 25: "at most 16777216"}
	for n, want := range advice {
		err := flow.Run(f.ctx, ops.InverseFFT(x.View, ops.Of(x.View), n))
		if !errors.Is(err, clmem.ErrUnsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("%d points: got error %v, want ErrUnsupported with %q", n, err, want)
		}
	}
	_ = f.refuses(ops.FFT(x.View, ops.Of(x.View), 0), "at least one point")
	_ = f.refuses(ops.FFT(x.View, ops.Of(x.View), 4), "22 elements", "whole runs of 4")
	_ = f.refuses(ops.FFT(x.View, ops.Filter(ops.Of(x.View), "x.x > 0"), 2), "Pack it first")
	_ = f.refuses(ops.FFT(x.Slice(0, 20), ops.Of(x.Slice(2, 22)), 2), "the same elements")
	_ = f.refuses(ops.FFT(x.Slice(0, 20), ops.Of(x.View), 2), "dst has 20 elements")
}
