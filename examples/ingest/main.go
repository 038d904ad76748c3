// Ingest filters logs on an OpenCL device, while they stream.
//
//	tail -f /var/log/syslog | ingest -match error
//
// It prints what grep -ahF would, from plain and compressed files, pipes and TCP connections, or works
// as one of many on a NATS JetStream subject. Matching, compaction and the running totals are on
// the device. Start reading at stream.go, which holds the dataflow.
//
// # Inputs
//
// With no file, -listen or -nats it reads standard input. Each line of -match is a pattern, as is each further -match,
// up to 32 KiB in all, and an empty one matches every line. Files are read in turn, and connections all at once. Lines
// of different inputs never mix, and a last line without a newline gets one. CRLF, a UTF-8 byte-order mark, NUL bytes
// and invalid UTF-8 pass through as they are. A line waits at most 10 ms for others to share its chunk.
//
// A file or a pipe may be gzip, bzip2, xz, zstd or lz4, also several of one kind joined by cat, and is known by its
// content. Each file in a tar archive is read in the same way. A connection may be gzip; in the other formats the
// sender would choose how much memory unpacking takes.
//
// -listen binds to loopback unless it is given a host. Connections have no authentication or encryption. Up to 8,192
// are read at once, and their unfinished lines of over 16 KiB share 256 MiB, each counting as a whole -chunk. One that
// finds a limit reached waits, and loses nothing.
//
// # Trouble
//
// The exit status is 0 even if no line matches, or the output pipe is closed. It is 1, after the other files have been
// read, for a file that is missing, unreadable or also the output, whose compressed data is broken, or that is UTF-16,
// UTF-32 or another binary format. To search binary data as bytes, pipe it in after a line of text. It is 1 too if
// nothing matches and a file starts with binary bytes, as UTF-16 without a mark does.
//
// A line in a file that is longer than -chunk ends the run, after the earlier matches. On a connection it is reported
// and left out. A connection with broken data is reported and closed, and the others go on.
//
// # As a worker
//
//	ingest -match error -nats nats://127.0.0.1:4222 -subject 'logs.>' -publish errors
//
// Workers with the same -match, -subject and -publish share a durable consumer, and so the messages. A message holds
// one line or many. Its result is its matching lines, if it has any, without its headers. Without -publish they go to
// standard output, where a redelivered message shows twice. A message that is longer than -chunk, or whose result the
// output cannot take, is reported, stays in the stream and comes again.
//
// A stream that is missing is created with the server's defaults, and a consumer with an acknowledgement wait of 10 s
// and a pending limit of 131,072. A subject of wildcards alone is refused unless a narrower stream exists, since its
// stream would store the worker's own deliveries. The server must be up at the start. After that, a lost connection is
// retried for ever.
//
// # Kernels
//
// On a CPU, in strips.cl, a work-item has the lines that start in 64 KiB, and looks for a line's ends only around a
// match. Elsewhere, in blocks.cl, it has 32 bytes, so that neighbours read neighbouring memory, and a long line costs
// no more than short ones. Rusticl's CPU device gets those too, since it cuts long loops short.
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
