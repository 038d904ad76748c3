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
func (c *command) run(ctx, interrupt context.Context, args []string) (err error) {
	var done bool
	if c.files, done, err = c.Parse(c.flagSet(), args, usage, c.stdout); done {
		return err
	}
	if len(c.files) == 0 && c.listen == "" && c.natsURL == "" {
		c.files = []string{"-"}
	}
	if err := cmp.Or(c.check(), cli.CheckOutputs(cli.Stat(c.stdin), c.Trace)); err != nil {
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

	console := newConsole(c.stdout, c.stderr)
	d := &dataflow{
		chunkLen: int(c.chunk) + 1, // the longest line and its newline
		filters:  make(map[*clmem.Device]*filter),
		console:  console,
	}
	d.Pipeline = stage.New(devs[0], stage.Also(devs[1:]...), stage.Progress(console.progress), stage.OnError(console.passOver), stage.OnReject(d.reject))
	for _, dev := range devs {
		if d.filters[dev], err = newFilter(ctx, dev, c.build, *c.match, d.chunkLen); err != nil {
			return err
		}
	}
	if c.natsURL != "" {
		err = c.filterMessages(ctx, interrupt, d)
	} else {
		err = c.filterInputs(ctx, interrupt, d)
	}

	outputClosed := errors.Is(err, syscall.EPIPE) // as by head, which has seen all that it wants
	console.finish(!outputClosed)
	if outputClosed {
		err = nil
	}
	return cmp.Or(err, c.WriteTrace())
}
