// Radio turns the samples of a software-defined radio into the sound of an FM station.
//
//	rtl_sdr -f 99.5M - | radio | ffplay -nodisp -
//
// Three windowed steps follow one another, each at its own rate: a decimating filter, the discriminator
// and a second decimation. Start reading at receive.go.
//
// The input is unsigned 8-bit I/Q samples, and the output mono 16-bit WAV. The samples do not say their rate, so -rate
// must be that of rtl_sdr -s; both default to 2,048,000. The sound's rate is a whole fraction of it, near 48 kHz. On
// one device the bytes are the same for any -chunk. Half a sample at the end is reported and left out.
//
// Floats, signed or wider samples, sound files and compressed files are refused, with the command that converts them.
// Raw samples have no header, so that goes by the look of the first 8 KiB.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"io"
	"log"
	"math"
	"os"
	"time"

	"github.com/clflow/clflow/examples/internal/cli"
)

const usage = `Usage: radio [flags] [FILE]

Turns 8-bit I/Q samples, as rtl_sdr writes them, into FM sound, as WAV on standard output.

`

// A command is one run of the program.
type command struct {
	cli.Flags
	rate, offset float64
	deemphasis   time.Duration
	chunk        int
	demo         bool
	log          *log.Logger
}

func main() {
	interrupt, _ := cli.Interrupt()
	c := command{log: log.New(os.Stderr, "radio: ", 0)}
	if err := c.run(interrupt, os.Args[1:], cli.Stdin(), os.Stdout); err != nil {
		c.log.Fatal(err)
	}
}

func (c *command) run(interrupt context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
	files, done, err := c.Parse(c.flagSet(), args, usage, stdout)
	if done {
		return err
	}
	if err := c.checkFlags(); err != nil {
		return err
	}
	in, err := c.openInput(files, stdin)
	if err != nil {
		return err
	}
	defer in.Close()
	if cli.IsTerminal(stdout) {
		return errors.New("the output is sound: add | ffplay -nodisp -autoexit - or > sound.wav")
	}
	dev, err := c.OpenOne()
	if err != nil {
		return err
	}
	defer dev.Close()

	err = c.receive(interrupt, dev, in, stdout)
	return cmp.Or(err, c.WriteTrace())
}

func (c *command) flagSet() *flag.FlagSet {
	flags := flag.NewFlagSet("radio", flag.ContinueOnError)
	flags.Float64Var(&c.rate, "rate", 2_048_000, "the input has `N` samples a second, as in rtl_sdr -s")
	flags.Float64Var(&c.offset, "offset", 0, "the station is `HZ` above the frequency of rtl_sdr -f")
	flags.DurationVar(&c.deemphasis, "deemphasis", 50*time.Microsecond,
		"the station's `TIME` constant: 75us in the Americas and South Korea")
	flags.IntVar(&c.chunk, "chunk", 1<<17, "work on `N` samples at a time")
	flags.BoolVar(&c.demo, "demo", false, "make up a station that plays a tune")
	return flags
}

func (c *command) checkFlags() error {
	switch {
	case math.IsNaN(c.rate) || c.rate < 225e3 || c.rate > 20e6:
		return errors.New("-rate must be from 225000 to 20000000")
	case math.IsNaN(c.offset) || math.Abs(c.offset) >= c.rate/2:
		return errors.New("-offset must be within half of -rate")
	case c.deemphasis < 0 || c.deemphasis > time.Millisecond:
		return errors.New("-deemphasis must be from 0 to 1ms")
	case c.chunk < 1 || c.chunk > 1<<24:
		return errors.New("-chunk must be from 1 to 16777216")
	}
	return cli.CheckOutputs(nil, c.Trace)
}

func (c *command) openInput(files []string, stdin io.Reader) (io.ReadCloser, error) {
	switch {
	case c.demo && len(files) == 0:
		return io.NopCloser(demoSamples(c.rate, c.offset)), nil
	case !c.demo && len(files) == 1:
		return c.OpenInput(files[0], stdin)
	case !c.demo && len(files) == 0 && !cli.IsTerminal(stdin):
		return c.OpenInput("-", stdin)
	}
	return nil, errors.New("give one input: a file, a pipe from rtl_sdr, or -demo; -h lists the flags")
}
