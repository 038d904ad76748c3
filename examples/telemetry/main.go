// Telemetry sums up binary sensor records by the minute, as CSV.
//
//	telemetry readings.bin > minutes.csv
//	telemetry -port 7000
//
// The device keeps the open minutes, and only their rows come back. Start reading at the method summarize. The manual is docs/examples.md.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"io"
	"log"
	"net"
	"os"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/examples/internal/cli"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/agg"
)

// A record is the input's format.
type record struct {
	Time   int64 // milliseconds since 1970
	Sensor uint32
	Value  float32
}

const recordSize, chunkLen = 16, 1 << 20

// A summary is that of one sensor in one minute.
type summary struct {
	Minute          time.Time
	Sensor, Count   int64
	Mean            float64
	Least, Greatest float32
}

// Records that are left out are counted as these sensors.
const unknownSensor, notFinite = -2, -1

// A command is one run of the program.
type command struct {
	cli.Flags
	sensors, chunk int
	late           time.Duration
	log            *log.Logger
}

// A source adds the input to a pipeline.
type source func(*stage.Pipeline) *stage.Stream[record]

func main() {
	interrupt, _ := cli.Interrupt()
	c := command{chunk: chunkLen, log: log.New(os.Stderr, "telemetry: ", 0)}
	if err := c.run(interrupt, os.Args[1:], cli.Stdin(), os.Stdout); err != nil {
		c.log.Fatal(err)
	}
}

func (c *command) run(interrupt context.Context, args []string, in io.Reader, stdout io.Writer) error {
	flags := flag.NewFlagSet("telemetry", flag.ContinueOnError)
	flags.IntVar(&c.sensors, "sensors", 4096, "the sensors are numbered from 0 to `N`-1")
	flags.DurationVar(&c.late, "late", 10*time.Second, "wait for a minute's records until the input is this `TIME` past its end")
	port := flags.String("port", "", "read from all that connect to this TCP `PORT`")
	host := flags.String("host", "127.0.0.1", "the `ADDRESS` that -port is on")
	demo := flags.Bool("demo", false, "make up five minutes of readings")
	files, done, err := c.Parse(flags, args, "Usage: telemetry [flags] [FILE]\n\nSums up records (int64 Unix milliseconds, uint32 sensor, float32 value) by the minute, as CSV.\n\n", stdout)
	var listener net.Listener
	switch {
	case done:
		return err
	case c.sensors < 1 || c.sensors > 1<<20 || c.late < 0 || c.late > time.Minute:
		return errors.New("-sensors must be from 1 to 1048576, and -late from 0 to 1m")
	case *demo && len(files) == 0 && *port == "":
		in = demoRecords()
	case *port != "" && len(files) == 0 && !*demo:
		listener, err = net.Listen("tcp", net.JoinHostPort(*host, *port))
	case *demo || *port != "" || len(files) > 1 || len(files) == 0 && cli.IsTerminal(in):
		return errors.New("give one input: a file, a pipe, -port or -demo; -h lists the flags")
	case len(files) == 1 && files[0] != "-":
		in, err = os.Open(files[0])
	}
	if err != nil {
		return err
	}
	from := c.reading(in)
	if listener != nil {
		defer listener.Close()
		c.log.Print("listening on ", listener.Addr())
		from = func(p *stage.Pipeline) *stage.Stream[record] { return stage.FromListener[record](p, listener, c.chunk) }
	}
	if err := cli.CheckOutputs(cli.Stat(in), c.Trace); err != nil {
		return err
	}
	dev, err := c.OpenOne()
	if err != nil {
		return err
	}
	defer dev.Close()
	return cmp.Or(c.summarize(interrupt, dev, from, stdout), c.WriteTrace())
}

func (c *command) reading(in io.Reader) source {
	return func(p *stage.Pipeline) *stage.Stream[record] {
		return stage.FromReader[record](p, in, c.chunk, stage.Linger(100*time.Millisecond))
	}
}

// summarize is the pipeline. When interrupt ends, it writes what it has of the open minutes.
func (c *command) summarize(interrupt context.Context, dev *clmem.Device, from source, stdout io.Writer) error {
	r := newReport(stdout, c.log)
	p := stage.New(dev, stage.OnReject(r.reject))
	summaries := agg.Group[summary](from(p), agg.Fields{
		// A Late of 0 would wait for the end of the input, so it gets a nanosecond more, and so does each record.
		"Minute": agg.Window{
			Time: "x.Time > LONG_MIN / 1000000 && x.Time < LONG_MAX / 1000000 ? x.Time * 1000000 + 1 : LONG_MIN",
			Size: time.Minute, Late: c.late + 1, Idle: max(c.late, time.Second),
		},
		"Sensor":   agg.Key("x.Sensor >= sensors ? unknown : isfinite(x.Value) ? x.Sensor : not_finite"),
		"Count":    agg.Count(),
		"Mean":     agg.Mean("x.Value"),
		"Least":    agg.Min("x.Value"),
		"Greatest": agg.Max("x.Value"),
	}, ops.Vars{"sensors": c.sensors, "unknown": unknownSensor, "not_finite": notFinite})
	stage.ToFunc(summaries, r.write)
	defer context.AfterFunc(interrupt, p.Stop)()
	_, err := p.Run(c.Context(context.Background()))
	return cmp.Or(err, r.finish())
}
