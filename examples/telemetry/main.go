// Telemetry sums up binary sensor records by the minute, as CSV.
//
//	telemetry readings.bin > minutes.csv
//	telemetry -port 7000
//
// The stream is cut where a minute is over. The device folds each chunk into a table, and only the table
// comes back, once a minute. Start reading at the method summarize. The manual is docs/examples.md.
package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"net"
	"os"
	"slices"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/examples/internal/cli"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/stage"
)

// A record is the input's format.
type record struct {
	Time   int64 // milliseconds since 1970
	Sensor uint32
	Value  float32
}

const recordSize, chunkLen, minute = 16, 1 << 17, 60_000

// Times are taken from the year 0 up to 10000, which RFC 3339 can show.
const firstTime, endTime int64 = -62167219200_000, 253402300800_000

// A summary is that of one sensor in one minute. Lost is what rounding has taken from Sum: not every device has doubles.
// Huge is the sum of the values that could make Sum overflow, divided by 2⁶⁴.
type summary struct {
	Count                            uint32
	Sum, Lost, Huge, Least, Greatest float32
}

var empty = summary{Least: 3.4028235e38, Greatest: -3.4028235e38} // the extremes of a float32

var merge = ops.Combine(`float sum = a.Sum + b.Sum, of_b = sum - a.Sum, lost = (a.Sum - (sum - of_b)) + (b.Sum - of_b);
	return (T){a.Count + b.Count, sum, a.Lost + (b.Lost + lost), a.Huge + b.Huge, min(a.Least, b.Least), max(a.Greatest, b.Greatest)};`, empty)

const summaryOf = `bool huge = fabs(x.Value) > 0x1p80f;
	return (T){1, huge ? 0 : x.Value, 0, huge ? x.Value * 0x1p-64f : 0, x.Value, x.Value};`

// The table has n summaries for the open minute, n for the next, which has begun while the first waits for
// late records, and four for records that are left out.
const place = "x.Sensor >= n ? 2*n : !isfinite(x.Value) ? 2*n + 1 : x.Time >= end ? 2*n + 3 : " +
	"x.Time < start ? 2*n + 2 : x.Sensor + (x.Time < start + 60000 ? 0 : n)"

// A command is one run of the program.
type command struct {
	cli.Flags
	sensors, chunk int
	late           time.Duration
	log            *log.Logger

	none, early []summary // an empty table, and what the last table had of the minute after its own,
	earlyKey    int64     // which is this one
}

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
	flags.DurationVar(&c.late, "late", 10*time.Second, "wait for a minute's records until one is this `TIME` past its end")
	port := flags.String("port", "", "read from all that connect to this TCP `PORT`")
	host := flags.String("host", "127.0.0.1", "the `ADDRESS` that -port is on")
	demo := flags.Bool("demo", false, "make up five minutes of readings")
	files, done, err := c.Parse(flags, args, "Usage: telemetry [flags] [FILE]\n\nSums up records (int64 Unix milliseconds, uint32 sensor, float32 value) by the minute, as CSV.\n\n", stdout)
	switch {
	case done:
		return err
	case c.sensors < 1 || c.sensors > 1<<20 || c.late < 0 || c.late > time.Minute:
		return errors.New("-sensors must be from 1 to 1048576, and -late from 0 to 1m")
	case *demo && len(files) == 0 && *port == "":
		in = demoRecords()
	case *port != "" && len(files) == 0 && !*demo:
		listener, err := net.Listen("tcp", net.JoinHostPort(*host, *port))
		if err != nil {
			return err
		}
		defer listener.Close()
		c.log.Print("listening on ", listener.Addr())
		r, w := io.Pipe()
		in = r
		go c.accept(listener, w)
	case *demo || *port != "" || len(files) > 1 || len(files) == 0 && cli.IsTerminal(in):
		return errors.New("give one input: a file, a pipe, -port or -demo; -h lists the flags")
	case len(files) == 1 && files[0] != "-":
		if in, err = os.Open(files[0]); err != nil {
			return err
		}
	}
	if err := cli.CheckOutputs(cli.Stat(in), c.Trace); err != nil {
		return err
	}
	dev, err := c.OpenOne()
	if err != nil {
		return err
	}
	defer dev.Close()
	return cmp.Or(c.summarize(interrupt, dev, in, stdout), c.WriteTrace())
}

// summarize is the pipeline. When interrupt ends, it writes what it has of the open minutes.
func (c *command) summarize(interrupt context.Context, dev *clmem.Device, in io.Reader, stdout io.Writer) error {
	c.none = slices.Repeat([]summary{empty}, 2*c.sensors+4)
	table, err := clmem.From(dev, c.none)
	if c.early = c.none; err != nil {
		return err
	}
	p, late, open, csv := stage.New(dev), c.late.Milliseconds(), int64(0), bufio.NewWriter(stdout)
	fmt.Fprintln(csv, "minute,sensor,count,mean,least,greatest")
	latest := int64(math.MinInt64)
	latestMinute := func(r record) int64 { // CutBy rejects a key that falls
		latest = max(latest, openMinute(r.Time, late))
		return latest
	}
	records := stage.FromReader[record](p, in, c.chunk, stage.Linger(time.Second), stage.CutBy(latestMinute))
	p.Step("fold", func(chunk *stage.Chunk) flow.Command {
		open = chunk.Key()
		return ops.GroupBy(table, ops.Of(records.At(chunk)), place, summaryOf, merge,
			ops.Vars{"n": c.sensors, "start": open * minute, "end": endTime})
	})
	tables := stage.Emit(p, "minute", table.Len(), func(_ *stage.Chunk, out clmem.View[summary]) flow.Command {
		return flow.Group("", flow.Copy(out, table), flow.Fill(table, empty))
	})
	stage.ToFunc(tables, func(_ context.Context, chunk *stage.Chunk, table []summary) error {
		return c.write(csv, chunk.Key(), table)
	})

	defer context.AfterFunc(interrupt, p.Stop)()
	if _, err = p.Run(c.Context(context.Background())); errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the input ends within a record; all before it are counted")
	}
	rest, readErr := flow.ReadAll(context.Background(), table) // a failure leaves the last group open
	return cmp.Or(err, readErr, c.write(csv, open, rest), c.write(csv, open+1, c.none))
}

// openMinute returns the first minute that a record of that time leaves open. An impossible time closes none.
func openMinute(ms, late int64) int64 {
	if ms < firstTime || ms >= endTime {
		ms = firstTime
	}
	return max(ms-late-firstTime, 0)/minute + firstTime/minute // which rounds down before 1970 too
}

// write adds the rows of a minute that is over. A chunk within a minute brings no table.
func (c *command) write(csv *bufio.Writer, key int64, table []summary) error {
	if len(table) == 0 {
		return nil
	} else if key != c.earlyKey {
		_ = c.write(csv, c.earlyKey, c.none) // csv keeps its error
	}
	when := time.Unix(key*60, 0).UTC().Format(time.RFC3339)
	for sensor, a := range table[:c.sensors] {
		if b := c.early[sensor]; a.Count+b.Count > 0 {
			sum := float64(a.Sum) + float64(a.Lost) + float64(b.Sum) + float64(b.Lost) + (float64(a.Huge)+float64(b.Huge))*0x1p64
			count, least, greatest := uint64(a.Count)+uint64(b.Count), min(a.Least, b.Least), max(a.Greatest, b.Greatest)
			mean := min(max(sum/float64(count), float64(least)), float64(greatest))
			fmt.Fprintf(csv, "%s,%d,%d,%.7g,%v,%v\n", when, sensor, count, mean, least, greatest)
		}
	}
	if out := table[2*c.sensors:]; out[0].Count|out[1].Count|out[2].Count != 0 {
		c.log.Printf("%s: records left out: %d beyond -sensors, %d NaN or infinite, %d later than -late", when, out[0].Count, out[1].Count, out[2].Count)
	}
	if n := table[2*c.sensors+3].Count; n > 0 {
		c.log.Printf("records left out: %d with a time past the year 9999; times are Unix milliseconds", n)
	}
	c.early, c.earlyKey = slices.Clone(table[c.sensors:]), key+1
	return csv.Flush()
}

// accept joins the records of all connections in a pipe, which keeps each Write in one piece.
func (c *command) accept(listener net.Listener, pipe *io.PipeWriter) {
	conn, err := listener.Accept()
	for ; err == nil; conn, err = listener.Accept() {
		go c.forward(pipe, conn)
	}
	pipe.CloseWithError(err)
}

// forward writes only whole records.
func (c *command) forward(w io.Writer, conn net.Conn) {
	defer conn.Close()
	r := bufio.NewReader(conn)
	for _, err := r.Peek(recordSize); err == nil; _, err = r.Peek(recordSize) {
		_, _ = io.CopyN(w, r, int64(r.Buffered()/recordSize*recordSize))
	}
	if r.Buffered() > 0 {
		c.log.Print(conn.RemoteAddr(), " ends within a record; all before it are counted")
	}
}
