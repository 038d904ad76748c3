package main

import (
	"context"
	_ "embed"
	"errors"
	"io"
	"math"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/examples/internal/iq"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/stage"
)

//go:embed radio.cl
var source string

// receive is the pipeline. When interrupt ends, it finishes the samples that it has read.
func (c *command) receive(interrupt context.Context, dev *clmem.Device, in io.Reader, out io.Writer) error {
	r, err := c.newReceiver(dev)
	if err != nil {
		return err
	}
	if err := writeHeader(out, r.soundRate); err != nil {
		return err
	}

	p := stage.New(dev)
	pairs := stage.FromReader[[2]byte](p, iq.Unsigned(in), c.chunk)
	samples := stage.Map[complex64](pairs, "convert_float2(x) - 127.5f")
	station := stage.Windows(samples, "tune", stage.Window{Size: r.tuning.Len(), Hop: r.tuneHop, Out: 1}, r.tune)
	angles := stage.Windows(station, "discriminate", stage.Window{Size: 2, Hop: 1, Out: 1}, r.discriminate)
	sound := stage.Windows(angles, "smooth", stage.Window{Size: r.audio.Len(), Hop: r.audioHop, Out: 1}, r.smooth)
	stage.ToWriter(sound, out)

	disarm := context.AfterFunc(interrupt, p.Stop)
	defer disarm()
	_, err = p.Run(c.Context(context.Background()))
	if errors.Is(err, io.ErrUnexpectedEOF) {
		c.log.Print("the input ends halfway through a sample, which is left out")
		return nil
	}
	return err
}

// A receiver is the kernels and the taps for one station. Closing the device frees it.
type receiver struct {
	program *flow.Program
	tuning  *clmem.Buffer[complex64]
	audio   *clmem.Buffer[float32]

	tuneHop, audioHop int     // each filter gives one sample for this many
	carrier           float64 // the angle through which it turns between two tuned samples
	soundRate         uint32
}

func (c *command) newReceiver(dev *clmem.Device) (*receiver, error) {
	r := new(receiver)
	r.tuneHop = max(int(c.rate/channelRate), 1)
	tunedRate := c.rate / float64(r.tuneHop)
	r.carrier = 2 * math.Pi * math.Remainder(c.offset/tunedRate, 1)
	r.audioHop = int(math.Round(tunedRate / audioRate))
	r.soundRate = uint32(math.Round(tunedRate / float64(r.audioHop)))

	var err error
	r.tuning, err = clmem.From(dev, tuningTaps(c.rate, c.offset))
	if err != nil {
		return nil, err
	}
	r.audio, err = clmem.From(dev, audioTaps(tunedRate, c.deemphasis.Seconds()))
	if err != nil {
		return nil, err
	}
	r.program, err = flow.Build(dev, source)
	return r, err
}

func (r *receiver) tune(_ *stage.Chunk, windows int, in, out clmem.View[complex64]) flow.Command {
	return r.program.Kernel("tune").Each(windows).With(in, r.tuneHop, r.tuning, r.tuning.Len(), out)
}

func (r *receiver) discriminate(_ *stage.Chunk, windows int, in clmem.View[complex64], out clmem.View[float32]) flow.Command {
	return r.program.Kernel("discriminate").Each(windows).With(in, r.carrier, out)
}

func (r *receiver) smooth(_ *stage.Chunk, windows int, in clmem.View[float32], out clmem.View[int16]) flow.Command {
	return r.program.Kernel("smooth").Each(windows).With(in, r.audioHop, r.audio, r.audio.Len(), out)
}
