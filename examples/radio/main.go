// Radio turns the samples of a software-defined radio into the sound of an FM station.
//
//	rtl_sdr -f 99.5M - | radio | ffplay -nodisp -
//
// Three windowed steps follow one another, each at its own rate: a decimating filter, the discriminator
// and a second decimation. Start reading at the method receive. The manual is docs/examples.md.
package main

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/binary"
	"errors"
	"flag"
	"io"
	"log"
	"math"
	"os"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/examples/internal/cli"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/stage"
)

//go:embed radio.cl
var source string

const usage = "Usage: radio [flags] [FILE]\n\nTurns 8-bit I/Q samples, as rtl_sdr writes them, into FM sound, as WAV on standard output.\n\n"

// A command is one run of the program.
type command struct {
	cli.Flags
	rate, offset float64
	deemphasis   time.Duration
	chunk        int
	log          *log.Logger
}

func main() {
	interrupt, _ := cli.Interrupt()
	c := command{log: log.New(os.Stderr, "radio: ", 0)}
	if err := c.run(interrupt, os.Args[1:], cli.Stdin(), os.Stdout); err != nil {
		c.log.Fatal(err)
	}
}

func (c *command) run(interrupt context.Context, args []string, in io.Reader, stdout io.Writer) error {
	flags := flag.NewFlagSet("radio", flag.ContinueOnError)
	flags.Float64Var(&c.rate, "rate", 2_048_000, "the input has `N` samples a second, as in rtl_sdr -s")
	flags.Float64Var(&c.offset, "offset", 0, "the station is `HZ` above the frequency of rtl_sdr -f")
	flags.DurationVar(&c.deemphasis, "deemphasis", 50*time.Microsecond, "the station's `TIME` constant: 75us in the Americas and South Korea")
	flags.IntVar(&c.chunk, "chunk", 1<<17, "work on `N` samples at a time")
	demo := flags.Bool("demo", false, "make up a station that plays a tune")
	switch files, done, err := c.Parse(flags, args, usage, stdout); {
	case done:
		return err
	case !(c.rate >= 225e3 && c.rate <= 20e6 && math.Abs(c.offset) < c.rate/2):
		return errors.New("-rate must be from 225000 to 20000000, and -offset within half of it")
	case c.deemphasis < 0 || c.deemphasis > time.Millisecond || c.chunk < 1 || c.chunk > 1<<24:
		return errors.New("-deemphasis must be from 0 to 1ms, and -chunk from 1 to 16777216")
	case len(files) > 1 || *demo && len(files) > 0 || !*demo && len(files) == 0 && cli.IsTerminal(in):
		return errors.New("give one input: a file, a pipe from rtl_sdr, or -demo; -h lists the flags")
	case cli.IsTerminal(stdout):
		return errors.New("the output is sound: add | ffplay -nodisp -autoexit - or > sound.wav")
	case *demo:
		in = c.demo()
	case len(files) == 1 && files[0] != "-":
		f, err := os.Open(files[0])
		if err != nil {
			return err
		}
		defer f.Close()
		in = f
	}
	if err := cli.CheckOutputs(cli.Stat(in), c.Trace); err != nil {
		return err
	}
	dev, err := c.OpenOne()
	if err != nil {
		return err
	}
	defer dev.Close()
	return cmp.Or(c.receive(interrupt, dev, in, stdout), c.WriteTrace())
}

// receive is the pipeline. When interrupt ends, it finishes the samples that it has read.
func (c *command) receive(interrupt context.Context, dev *clmem.Device, in io.Reader, out io.Writer) error {
	tuneHop := max(int(c.rate/channelRate), 1)
	rate := c.rate / float64(tuneHop)
	audioHop := int(math.Round(rate / audioRate))
	carrier := 2 * math.Pi * math.Remainder(c.offset/rate, 1)
	tuning, tuningErr := clmem.From(dev, tuningTaps(c.rate, c.offset))
	audio, audioErr := clmem.From(dev, audioTaps(rate, c.deemphasis.Seconds()))
	prog, err := flow.Build(dev, source)
	if err = cmp.Or(tuningErr, audioErr, err, writeHeader(out, uint32(math.Round(rate/float64(audioHop))))); err != nil {
		return err
	}

	p := stage.New(dev)
	samples := stage.Map[complex64](stage.FromReader[[2]byte](p, &checked{r: in}, c.chunk), "convert_float2(x) - 127.5f")
	station := stage.Windows(samples, "tune", stage.Window{Size: tuning.Len(), Hop: tuneHop, Out: 1},
		func(_ *stage.Chunk, n int, in, out clmem.View[complex64]) flow.Command {
			return prog.Kernel("tune").Each(n).With(in, tuneHop, tuning, tuning.Len(), out)
		})
	angles := stage.Windows(station, "discriminate", stage.Window{Size: 2, Hop: 1, Out: 1},
		func(_ *stage.Chunk, n int, in clmem.View[complex64], out clmem.View[float32]) flow.Command {
			return prog.Kernel("discriminate").Each(n).With(in, carrier, out)
		})
	sound := stage.Windows(angles, "smooth", stage.Window{Size: audio.Len(), Hop: audioHop, Out: 1},
		func(_ *stage.Chunk, n int, in clmem.View[float32], out clmem.View[int16]) flow.Command {
			return prog.Kernel("smooth").Each(n).With(in, audioHop, audio, audio.Len(), out)
		})
	stage.ToWriter(sound, out)

	defer context.AfterFunc(interrupt, p.Stop)()
	if _, err = p.Run(c.Context(context.WithoutCancel(interrupt))); !errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	c.log.Print("the input ends halfway through a sample, which is left out")
	return nil
}

// writeHeader begins a WAV file of 16-bit mono sound. Players take the greatest length to mean "until it ends".
func writeHeader(w io.Writer, rate uint32) error {
	header := binary.LittleEndian.AppendUint32([]byte("RIFF\xff\xff\xff\xffWAVEfmt \x10\x00\x00\x00\x01\x00\x01\x00"), rate)
	_, err := w.Write(append(binary.LittleEndian.AppendUint32(header, 2*rate), "\x02\x00\x10\x00data\xff\xff\xff\xff"...))
	return err
}
