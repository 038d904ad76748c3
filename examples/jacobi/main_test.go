package main

import (
	"context"
	"errors"
	"fmt"
	"image/color"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/examples/internal/clitest"
	"github.com/clflow/clflow/examples/internal/heat"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/cltest"
)

func TestMain(m *testing.M) { cltest.Main(m) }

// testSize is the only size that is solved, since drivers compile a kernel anew for each.
const testSize = 8

func newTestSolver(t *testing.T, opts ...clmem.Option) *solver {
	t.Helper()
	s, err := newSolver(cltest.Context(t), cltest.Open(t, opts...), testSize, rightHandSide(testSize))
	clitest.Check(t, err)
	return s
}

// gridEigenvalue is the factor by which the five-point stencil multiplies the wave.
func gridEigenvalue(w wave, h float64) float64 {
	return 4 - 2*math.Cos(w.kx*math.Pi*h) - 2*math.Cos(w.ky*math.Pi*h)
}

// gridSolution solves the five-point equations exactly.
func gridSolution(n int) []float32 {
	h := spacing(n)
	return sample(n, func(w wave) float64 { return w.eigenvalue() * h * h / gridEigenvalue(w, h) })
}

func TestSolverReachesTheGridsExactSolution(t *testing.T) {
	for _, option := range []clmem.Option{nil, cltest.Discrete()} {
		got, p, err := newTestSolver(t, option).solve(cltest.Context(t), 1e-6, func(progress) {})
		clitest.Check(t, err)
		if off := largestDifference(got, gridSolution(testSize)); !(off < 1e-5 && p.residual <= 1e-6) {
			t.Errorf("the solution is off by %g after %+v", off, p)
		}
	}
}

func TestEachReplayTakesTheWeightOfItsStart(t *testing.T) {
	for _, weight := range []float32{1, dampedWeight} {
		s, ctx := newTestSolver(t), cltest.Context(t)
		s.weight = weight
		_, err := flow.Start(ctx, s.twoSweeps)
		clitest.Check(t, err)
		s.weight = 0
		got, err := flow.ReadAll(ctx, s.inner)
		clitest.Check(t, err)

		h := spacing(testSize)
		want := sample(testSize, func(w wave) float64 {
			step := float64(weight) / 4
			return w.eigenvalue() * h * h * step * (2 - step*gridEigenvalue(w, h))
		})
		if off := largestDifference(got, want); !(off < 1e-6) {
			t.Errorf("with weight %v, two sweeps are off by %g", weight, off)
		}
	}
}

func TestErrorFallsWithTheSquareOfTheSpacing(t *testing.T) {
	coarse := largestDifference(gridSolution(31), knownSolution(31))
	fine := largestDifference(gridSolution(63), knownSolution(63))
	if ratio := coarse / fine; !(ratio > 3.9 && ratio < 4.1) {
		t.Errorf("halving the spacing divides the error by %g", ratio)
	}
}

func TestARefusedSweepIsAnError(t *testing.T) {
	var launches atomic.Int32
	refusal := &cl.Error{Op: "clEnqueueNDRangeKernel", Code: cl.OutOfResources}
	s := newTestSolver(t, cltest.Wrap(func(d cl.Driver) cl.Driver {
		return cl.Around(d, func(name string, call func() error) error {
			if name == refusal.Op && launches.Add(1) == 10 {
				return refusal
			}
			return call()
		})
	}))
	if _, _, err := s.solve(cltest.Context(t), 1e-4, func(progress) {}); !errors.Is(err, refusal) {
		t.Errorf("got error %v, want %v", err, refusal)
	}
}

func TestSolverStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(cltest.Context(t))
	defer cancel()
	if _, _, err := newTestSolver(t).solve(ctx, 0, func(progress) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Errorf("got error %v", err)
	}
}

func runJacobi(t *testing.T, args ...string) (string, error) {
	t.Helper()
	var out strings.Builder
	c := command{stdout: &out, stderr: &out}
	err := c.run(cltest.Context(t), append([]string{"-size", fmt.Sprint(testSize)}, args...))
	return out.String(), err
}

func TestProgramPrintsItsErrorAndDrawsTheSolution(t *testing.T) {
	t.Chdir(t.TempDir())
	out, err := runJacobi(t, "-trace", "trace.json")
	clitest.Check(t, err)
	want := gridSolution(testSize)
	if line := fmt.Sprintf("error     %.1e", largestDifference(want, knownSolution(testSize))); !strings.Contains(out, line) {
		t.Errorf("the output lacks %q:\n%s", line, out)
	}
	if trace, err := os.ReadFile("trace.json"); err != nil || !strings.Contains(string(trace), "sweep") {
		t.Errorf("the trace has no sweep: %v", err)
	}

	file, err := os.Open("jacobi.png")
	clitest.Check(t, err)
	defer file.Close()
	picture, err := png.Decode(file)
	clitest.Check(t, err)
	expected := heatMap(testSize, want)
	if picture.Bounds() != expected.Bounds() {
		t.Fatalf("the picture is %v, want %v", picture.Bounds(), expected.Bounds())
	}
	for i := range testSize * testSize {
		x, y := i%testSize*minPicture/testSize, i/testSize*minPicture/testSize
		if got, want := grey(picture.At(x, y)), grey(expected.At(x, y)); got < want-1 || got > want+1 {
			t.Fatalf("pixel %d, %d has lightness %d, want %d", x, y, got, want)
		}
	}
}

func grey(c color.Color) int { return int(color.GrayModel.Convert(c).(color.Gray).Y) }

func TestHeatMapHasYUpwardsAndHotterLighter(t *testing.T) {
	picture, last := heatMap(2, []float32{-1, 0, 2, 5}), minPicture-1
	rising := []int{grey(picture.At(0, last)), grey(picture.At(last, last)), grey(picture.At(0, 0)), grey(picture.At(last, 0))}
	if !slices.IsSorted(rising) || len(slices.Compact(rising)) != 4 {
		t.Errorf("the lightness of rising values is %v", rising)
	}
	if flat := heatMap(1, []float32{3}); flat.At(0, 0) != heat.Colour(0) {
		t.Errorf("a flat grid is %v", flat.At(0, 0))
	}
}

func TestAToleranceOutOfReachEndsAndSaysSo(t *testing.T) {
	out, err := runJacobi(t, "-tolerance", "0", "-png", "")
	clitest.Check(t, err)
	if !strings.Contains(out, "float32 allows no better") || strings.Contains(out, "heat map") {
		t.Errorf("the output is:\n%s", out)
	}
}

func TestBadArgumentsGetOneClearLine(t *testing.T) {
	t.Chdir(t.TempDir())
	for want, args := range map[string][]string{
		"-size 0 is not from 1":   {"-size", "0"},
		"-size 513 is not from 1": {"-size", "513"},
		"-tolerance NaN is not":   {"-tolerance", "nan"},
		"-tolerance -1 is not":    {"-tolerance", "-1"},
		"-h lists the flags":      {"-colour"},
		`unexpected argument "x"`: {"x"},
		`matches "abacus"`:        {"-device", "abacus"},
		"cannot write":            {"-png", filepath.Join("missing", "u.png")},
	} {
		out, err := runJacobi(t, args...)
		clitest.WantError(t, err, want)
		if strings.Contains(fmt.Sprint(err), "\n") || out != "" {
			t.Errorf("%v gives error %v and output %q, want one line", args, err, out)
		}
	}
	if files, err := os.ReadDir("."); err != nil || len(files) > 0 {
		t.Errorf("failed runs left %v: %v", files, err)
	}
}
