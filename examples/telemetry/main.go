// Telemetry sums up binary sensor records by the minute, as CSV.
//
//	telemetry readings.bin > minutes.csv
//	telemetry -port 7000
//
// The device keeps the open minutes, and only their rows come back. Start reading at summarize.go.
//
// A record is 16 bytes, little-endian: Unix milliseconds as an int64, the sensor as a uint32, and the value as a
// float32. A row is minute,sensor,count,mean,least,greatest, with the minute in UTC. -port takes any number of TCP
// connections, on 127.0.0.1 unless -host says otherwise.
//
// Records need not be in order. A minute closes when the input, or each connection, is -late (10 s) past its end. One
// that has been quiet for -late, or for a second if that is more, is not waited for. Late records, times outside the
// years 1678 to 2261, sensors from -sensors on, NaNs and infinities are left out, and counted on standard error.
//
// If a file ends within a record, or is no file of records, the rows are written and the exit status is 1. If a
// connection is cut off, the others go on.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"io"
	"log"
	"os"
	"time"

	"github.com/clflow/clflow/examples/internal/cli"
)

const usage = `Usage: telemetry [flags] [FILE]

Sums up records (int64 Unix milliseconds, uint32 sensor, float32 value) by the minute, as CSV.

`

const chunkLen = 1 << 20 // records

// A command is one run of the program.
type command struct {
	cli.Flags
	sensors, chunk int
	late           time.Duration
	host, port     string
	demo           bool
	log            *log.Logger
}

func main() {
	interrupt, _ := cli.Interrupt()
	c := command{chunk: chunkLen, log: log.New(os.Stderr, "telemetry: ", 0)}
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
	dev, err := c.OpenOne()
	if err != nil {
		return err
	}
	defer dev.Close()

	err = c.summarize(interrupt, dev, in, stdout)
	return cmp.Or(err, c.WriteTrace())
}

func (c *command) flagSet() *flag.FlagSet {
	flags := flag.NewFlagSet("telemetry", flag.ContinueOnError)
	flags.IntVar(&c.sensors, "sensors", 4096, "the sensors are numbered from 0 to `N`-1")
	flags.DurationVar(&c.late, "late", 10*time.Second, "wait for a minute's records until the input is this `TIME` past its end")
	flags.StringVar(&c.port, "port", "", "read from all that connect to this TCP `PORT`")
	flags.StringVar(&c.host, "host", "127.0.0.1", "the `ADDRESS` that -port is on")
	flags.BoolVar(&c.demo, "demo", false, "make up five minutes of readings")
	return flags
}

func (c *command) checkFlags() error {
	switch {
	case c.sensors < 1 || c.sensors > 1<<20:
		return errors.New("-sensors must be from 1 to 1048576")
	case c.late < 0 || c.late > time.Minute:
		return errors.New("-late must be from 0 to 1m")
	}
	return cli.CheckOutputs(nil, c.Trace)
}
