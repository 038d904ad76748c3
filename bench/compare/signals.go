package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"runtime"
	"sync"

	"github.com/dustin/go-humanize"
	"gonum.org/v1/gonum/dsp/fourier"

	"github.com/clflow/clflow/bench/internal/work"
	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
)

const (
	fftPoints = 1 << 22 // in all, as in bench/baselines/fftw.c
	searches  = 1 << 20
)

var (
	fftLengths    = []int{16, 60, 256, 1000, 1024, 2048, 4096, 48_000, 1 << 16, 1 << 20}
	searchedAmong = []int{1000, 1_000_000}
)

func count(n int) string { return humanize.Comma(int64(n)) }

func fftAgainstPeers() experiment {
	e := experiment{
		name: "fft", rounds: 5,
		contenders: []contender{side("fft"), peer("FFTW", "fftw"), {name: "gonum", measure: side("fft-gonum").measure}},
		rows:       []row{{"4,096 FFTs of 1,024 points", "ms", ours("fft1024"), ref{"FFTW", "fft1024"}, atMost(1.3)}},
	}
	for _, n := range fftLengths {
		figure := fmt.Sprint("fft", n)
		e.rows = append(e.rows, row{"FFTs of " + count(n) + " points, 2²² in all", "ms", ours(figure), ref{"gonum", figure}, below(1)})
	}
	return e
}

func rowsAgainstReduce() experiment {
	e := experiment{name: "rows", rounds: 5, contenders: []contender{side("rows")}}
	for _, element := range []string{"uint32", "float32"} {
		add := func(title, figure string) {
			title = fmt.Sprintf("%s, 2²⁴ %s, against Reduce", title, element)
			e.rows = append(e.rows, row{title, "ms", ours(element + figure), ours(element + "all"), atMost(1.5)})
		}
		for _, width := range work.RowWidths {
			add("ReduceRows of "+count(width), fmt.Sprint("rows", width))
			add("ReduceColumns of "+count(width), fmt.Sprint("columns", width))
		}
		add("ReduceSegments of 1 to 2 million", "segments")
	}
	return e
}

func searchAgainstGo() experiment {
	e := experiment{name: "search", rounds: 3, contenders: []contender{side("search")}}
	for _, among := range searchedAmong {
		figure := fmt.Sprint("search", among)
		title := "Search, 2²⁰ numbers among " + count(among) + ", against a Go loop"
		e.rows = append(e.rows, row{title, "ms", ours(figure), ours("go" + figure), below(1)})
	}
	return e
}

func rowsOnDevice(ctx context.Context, rig *work.Rig, out figures) error {
	integers, err1 := work.Rows[uint32](rig.Device, opsLength)
	floats, err2 := work.Rows[float32](rig.Device, opsLength)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	return errors.Join(timeOnDevice(ctx, "uint32", out, integers...), timeOnDevice(ctx, "float32", out, floats...))
}

func searchOnBoth(ctx context.Context, rig *work.Rig, out figures) error {
	for _, among := range searchedAmong {
		search, err := work.Search(rig.Device, searches, among)
		if err != nil {
			return err
		}
		if err := timeOnDevice(ctx, "", out, search); err != nil {
			return err
		}
		timeInGo("go", out, search)
	}
	return nil
}

func noise() []complex128 {
	rng := rand.New(rand.NewPCG(1, 2))
	points := make([]complex128, fftPoints)
	for i := range points {
		points[i] = complex(float64(rng.Float32()-0.5), float64(rng.Float32()-0.5))
	}
	return points
}

func fftOnDevice(ctx context.Context, rig *work.Rig, out figures) error {
	points, narrow := noise(), make([]complex64, fftPoints)
	for i, point := range points {
		narrow[i] = complex64(point)
	}
	in, err1 := clmem.From(rig.Device, narrow)
	dst, err2 := clmem.New[complex64](rig.Device, fftPoints)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	for _, n := range fftLengths {
		end := fftPoints / n * n
		transform := work.Operation{
			Name:    fmt.Sprint("fft", n),
			Command: func() flow.Command { return ops.FFT(dst.Slice(0, end), ops.Of(in.Slice(0, end)), n) },
			Check:   func(ctx context.Context) error { return checkTransform(ctx, dst.Slice(end-n, end), points[end-n:end]) },
		}
		if err := timeOnDevice(ctx, "", out, transform); err != nil {
			return err
		}
	}
	return nil
}

func checkTransform(ctx context.Context, result clmem.View[complex64], points []complex128) error {
	got, err := flow.ReadAll(ctx, result)
	if err != nil {
		return err
	}
	for i, want := range fourier.NewCmplxFFT(len(points)).Coefficients(nil, points) {
		if wrong := cmplx.Abs(complex128(got[i]) - want); !(wrong < 1e-5*math.Sqrt(float64(len(points)))) {
			return work.ErrWrong
		}
	}
	return nil
}

// fftInGonum has a goroutine for each core. Gonum has no transform of complex64.
//
//nolint:unparam // every side has this signature
func fftInGonum(_ context.Context, _ *work.Rig, out figures) error {
	in, dst := noise(), make([]complex128, fftPoints)
	for _, n := range fftLengths {
		runs := fftPoints / n
		plans := make([]*fourier.CmplxFFT, min(runtime.NumCPU(), runs))
		for i := range plans {
			plans[i] = fourier.NewCmplxFFT(n)
		}
		transform := func() {
			var workers sync.WaitGroup
			for i, plan := range plans {
				workers.Go(func() {
					for run := i * runs / len(plans); run < (i+1)*runs/len(plans); run++ {
						plan.Coefficients(dst[run*n:][:n], in[run*n:][:n])
					}
				})
			}
			workers.Wait()
		}
		timeInGo("", out, work.Operation{Name: fmt.Sprint("fft", n), InGo: transform})
	}
	return nil
}
