package main

import (
	"context"
	"fmt"
	"io"
	"math"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/stage"
)

// formats has the source for each way to store I/Q samples. It scales them so that the loudest is 1.
var formats = map[string]func(p *stage.Pipeline, in io.Reader, chunk int) *stage.Stream[complex64]{
	"cu8":  samplesOf[uint8]("(convert_float2(x) - 127.5f) / 127.5f"),
	"cs8":  samplesOf[int8]("convert_float2(x) / 128.0f"),
	"cs16": samplesOf[int16]("convert_float2(x) / 32768.0f"),
	"cf32": samplesOf[float32]("x"),
}

func samplesOf[T uint8 | int8 | int16 | float32](code string) func(*stage.Pipeline, io.Reader, int) *stage.Stream[complex64] {
	return func(p *stage.Pipeline, in io.Reader, chunk int) *stage.Stream[complex64] {
		return stage.Map[complex64](stage.FromReader[[2]T](p, in, chunk), code)
	}
}

// analyse is the pipeline. It gives addRows the mean power in each bin, for whole rows.
// When interrupt ends, it finishes the samples that it has read.
func (c *command) analyse(interrupt context.Context, dev *clmem.Device, in io.Reader, addRows func([]float32) error) error {
	taper, err := clmem.From(dev, hann(c.bins))
	if err != nil {
		return err
	}
	defer taper.Close()
	transform := func(_ *stage.Chunk, _ int, in, out clmem.View[complex64]) flow.Command {
		vars := ops.Vars{"taper": ops.Table(taper), "bins": uint32(c.bins)}
		return ops.FFT(out, ops.Map[complex64](ops.Of(in), "x * taper((uint)i % bins)", vars), c.bins)
	}
	// A length that the FFT cannot take is better found before the radio is read.
	none := clmem.Temp[complex64](dev, 0).Slice(0, 0)
	if _, err := flow.NewGraph(transform(nil, 0, none, none)); err != nil {
		return fmt.Errorf("-bins %d: %w", c.bins, err)
	}

	p := stage.New(dev, stage.OnReject(func(*stage.RecordError) error {
		c.log.Print("the input ends halfway through a sample, which is left out") // nothing else can be wrong with one
		return nil
	}))
	samples := formats[c.format](p, in, c.chunk)
	spectra := stage.Windows(samples, "transform", stage.Window{Size: c.bins, Hop: c.bins, Out: c.bins}, transform)
	rows := integrate(p, spectra, c.bins, c.sum)
	stage.ToFunc(rows, func(_ context.Context, _ *stage.Chunk, powers []float32) error { return addRows(powers) })

	disarm := context.AfterFunc(interrupt, p.Stop)
	defer disarm()
	_, err = p.Run(c.Context(context.Background()))
	return err
}

// hann returns a taper, which keeps a strong signal out of far bins. Its sum is 1, so the loudest tone has a power of 1.
func hann(n int) []float32 {
	taper := make([]float32, n)
	for i := range taper {
		taper[i] = float32((1 - math.Cos(2*math.Pi*float64(i)/float64(n))) / float64(n))
	}
	return taper
}

// integrate returns the mean power of each perRow spectra, and of those left at the end.
// Between chunks it keeps only their sum, so a row may be of any number of them.
func integrate(p *stage.Pipeline, spectra *stage.Stream[complex64], bins, perRow int) *stage.Stream[float32] {
	rows := stage.NewStream[float32](p, stage.AnyLength)
	state := stage.NewState[float32](p, "sum", bins)
	step := func(w *stage.Work) error {
		chunk, sum := w.Chunk(), state.At(w)
		in := spectra.At(chunk)
		summed := int(w.Position(spectra) / int64(bins) % int64(perRow))
		if chunk.EndsInput() && summed > 0 {
			w.Do(endRow(rows.Resize(chunk, bins), sum, summed))
			return nil
		}

		left := in.Len() / bins
		out := rows.Resize(chunk, (summed+left)/perRow*bins)
		for left > 0 {
			taken := min(left, perRow-summed)
			w.Do(addPowers(sum, in.Slice(0, taken*bins)))
			in = in.Slice(taken*bins, in.Len())
			left -= taken
			summed = (summed + taken) % perRow
			if summed == 0 {
				w.Do(endRow(out.Slice(0, bins), sum, perRow))
				out = out.Slice(bins, out.Len())
			}
		}
		return nil
	}
	p.Add(stage.Operator{Name: "integrate", Reads: []stage.Port{spectra}, Writes: []stage.Port{rows}, Flush: stage.AtEnd, Step: step})
	return rows
}

func addPowers(sum clmem.View[float32], spectra clmem.View[complex64]) flow.Command {
	powers := ops.Map[float32](ops.Of(spectra), "x.x*x.x + x.y*x.y")
	part := clmem.Temp[float32](sum.Device(), sum.Len())
	return flow.Group("add",
		ops.ReduceColumns(part, powers, ops.Sum[float32]()),
		ops.Store(sum, ops.Map[float32](ops.Of(sum), "x + part", ops.Vars{"part": part})))
}

func endRow(row, sum clmem.View[float32], spectra int) flow.Command {
	mean := ops.Map[float32](ops.Of(sum), "x / spectra", ops.Vars{"spectra": float32(spectra)})
	return flow.Group("end row", ops.Store(row, mean), flow.Fill(sum, 0))
}
