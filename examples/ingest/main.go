// Ingest filters logs on an OpenCL device, while they stream.
//
//	tail -f /var/log/syslog | ingest -match error
//
// It prints what grep -ahF would, from plain and compressed files, pipes and TCP connections, or works
// as one of many on a NATS JetStream subject. Matching, compaction and the running totals are on
// the device. Start reading at stream.go, which holds the dataflow. The manual is docs/ingest.md.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/examples/internal/cli"
	"github.com/clflow/clflow/stage"
)

// A command is one run of the program.
type command struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	build          builder
	options
}

func main() {
	debug.SetGCPercent(10)         // the heap is nearly all chunks: do not let as much garbage again pile up
	signal.Ignore(syscall.SIGPIPE) // a closed output is then an error like any other
	interrupt, stop := cli.Interrupt()
	defer stop()

	c := command{stdin: cli.Stdin(), stdout: os.Stdout, stderr: os.Stderr, build: buildToSuit}
	if err := c.run(context.Background(), interrupt, os.Args[1:]); err != nil {
		if !errors.Is(err, errReported) {
			fmt.Fprintln(os.Stderr, "ingest:", err)
		}
		os.Exit(1)
	}
}

// run gives up when ctx ends. When interrupt ends, it stops reading and finishes what it has read.
func (c *command) run(ctx, interrupt context.Context, args []string) error {
	files, done, err := c.Parse(c.flagSet(), args, usage, c.stdout)
	if done {
		return err
	}
	c.files = files
	if len(c.files) == 0 && c.listen == "" && c.natsURL == "" {
		c.files = []string{"-"}
	}
	if err := c.check(); err != nil {
		return err
	}
	if err := cli.CheckOutputs(cli.Stat(c.stdin), c.Trace); err != nil {
		return err
	}
	return c.filter(c.Context(ctx), interrupt)
}

func (c *command) filter(ctx, interrupt context.Context) (err error) {
	devs, err := c.Open()
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, devs.Close()) }()
	d, err := c.newDataflow(ctx, devs)
	if err != nil {
		return err
	}

	if c.natsURL != "" {
		err = c.filterMessages(ctx, interrupt, d)
	} else {
		err = c.filterInputs(ctx, interrupt, d)
	}
	d.console.Progress("")
	if errors.Is(err, syscall.EPIPE) { // as after head, which has seen all that it wants
		return c.WriteTrace()
	}
	if d.console.hasRun.Load() {
		fmt.Fprintln(c.stderr, d.console.sum())
	}
	return cmp.Or(err, c.WriteTrace())
}

func (c *command) newDataflow(ctx context.Context, devs cli.Devices) (*dataflow, error) {
	d := &dataflow{
		chunkLen: int(c.chunk) + 1, // the longest line and its newline
		filters:  make(map[*clmem.Device]*filter),
		console:  newConsole(c.stdout, c.stderr),
	}
	for _, dev := range devs {
		f, err := newFilter(ctx, dev, c.build, *c.match, d.chunkLen)
		if err != nil {
			return nil, err
		}
		d.filters[dev] = f
	}
	d.Pipeline = stage.New(devs[0],
		stage.Also(devs[1:]...),
		stage.Progress(d.console.showTotals),
		stage.OnError(d.console.passOver),
		stage.OnReject(d.reject),
	)
	return d, nil
}
