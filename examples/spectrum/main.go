// Spectrum turns the samples of a software-defined radio into a waterfall: a picture of power by frequency and time.
//
//	rtl_sdr -f 433.9M -n 20M - | spectrum -centre 433.9e6
//
// It has no kernel of its own. Start reading at analyse.go.
//
// A row is the mean power of -sum spectra of -bins frequencies, and the last is that of those left. Only their sum is
// kept between chunks. -o names a picture, or a CSV table of decibels below full scale.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/clflow/clflow/examples/internal/cli"
	"github.com/clflow/clflow/examples/internal/iq"
)

const usage = `Usage: spectrum [flags] [FILE]

Turns I/Q samples into a waterfall picture, or a table of decibels.

`

// A command is one run of the program.
type command struct {
	cli.Flags
	rate, centre     float64
	bins, sum, chunk int
	format, output   string
	demo             bool
	log              *log.Logger
}

func main() {
	interrupt, _ := cli.Interrupt()
	c := command{log: log.New(os.Stderr, "spectrum: ", 0)}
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
	if err := cli.CheckOutputs(cmp.Or(cli.Stat(in), cli.Stat(stdin)), c.output, c.Trace); err != nil {
		return err
	}
	dev, err := c.OpenOne()
	if err != nil {
		return err
	}
	defer dev.Close()

	samples := iq.Raw(in)
	if c.format == "" {
		c.format, samples = "cu8", iq.Unsigned(in)
	}
	w := waterfall{bins: c.bins, rate: c.rate, centre: c.centre, rowTime: float64(c.sum) * float64(c.bins) / c.rate}
	err = c.analyse(interrupt, dev, samples, w.addRows)
	if errors.Is(err, iq.ErrFormat) {
		return fmt.Errorf("%w; or give -format", err)
	}
	// The rows before a failure are written too.
	return cmp.Or(err, c.write(&w), c.WriteTrace())
}

func (c *command) flagSet() *flag.FlagSet {
	flags := flag.NewFlagSet("spectrum", flag.ContinueOnError)
	flags.Float64Var(&c.rate, "rate", 2_048_000, "the input has `N` samples a second, as in rtl_sdr -s")
	flags.Float64Var(&c.centre, "centre", 0, "the radio is tuned to `HZ`, as in rtl_sdr -f")
	flags.StringVar(&c.format, "format", "", "the samples are `cu8` (the default), cs8, cs16 or cf32, unless the file's name ends in one")
	flags.IntVar(&c.bins, "bins", 1024, "a spectrum has `N` frequencies")
	flags.IntVar(&c.sum, "sum", 20, "a row is the mean of `N` spectra")
	flags.StringVar(&c.output, "o", "spectrum.png", "write to `FILE`, which ends in .png or .csv")
	flags.IntVar(&c.chunk, "chunk", 1<<18, "work on `N` samples at a time")
	flags.BoolVar(&c.demo, "demo", false, "make up a band with a few transmitters")
	return flags
}

func (c *command) checkFlags() error {
	switch extension := strings.ToLower(filepath.Ext(c.output)); {
	case math.IsNaN(c.rate) || c.rate < 1 || c.rate > 1e12:
		return errors.New("-rate must be from 1 to 1e12")
	case math.IsNaN(c.centre) || math.Abs(c.centre) > 1e6*c.rate:
		return errors.New("-centre must be within a million times -rate")
	case c.format != "" && formats[c.format] == nil:
		return errors.New("-format must be cu8, cs8, cs16 or cf32")
	case c.demo && c.format != "":
		return errors.New("-demo has a format of its own")
	case c.bins < 2 || c.bins > 1<<20:
		return errors.New("-bins must be from 2 to 1048576")
	case c.sum < 1 || c.sum > 10_000_000:
		return errors.New("-sum must be from 1 to 10000000")
	case c.chunk < 1 || c.chunk > 1<<24:
		return errors.New("-chunk must be from 1 to 16777216")
	case extension != ".png" && extension != ".csv":
		return errors.New("-o must end in .png or .csv")
	}
	return nil
}

// openInput also takes the format from the file's name.
func (c *command) openInput(files []string, stdin io.Reader) (io.ReadCloser, error) {
	switch {
	case c.demo && len(files) == 0:
		c.format = "cf32"
		return io.NopCloser(demoSamples()), nil
	case !c.demo && len(files) == 1:
		if named := strings.ToLower(strings.TrimPrefix(filepath.Ext(files[0]), ".")); formats[named] != nil {
			c.format = cmp.Or(c.format, named)
		}
		return c.OpenInput(files[0], stdin)
	case !c.demo && len(files) == 0 && !cli.IsTerminal(stdin):
		return c.OpenInput("-", stdin)
	}
	return nil, errors.New("give one input: a file, a pipe from rtl_sdr, or -demo; -h lists the flags")
}

func (c *command) write(w *waterfall) error {
	if w.rows() == 0 {
		return fmt.Errorf("the input has fewer samples than the %d of one spectrum", c.bins)
	}
	write := w.writePNG
	if strings.EqualFold(filepath.Ext(c.output), ".csv") {
		write = w.writeCSV
	}
	if err := cli.WriteFile(c.output, write); err != nil {
		return err
	}
	c.log.Printf("wrote %s: %s", c.output, w.summary())
	return nil
}
