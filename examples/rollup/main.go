// Rollup sums up an access log: hits, errors, bytes, and mean and p99 latency for each host and minute.
//
//	rollup access.csv access.csv.1.gz -o minutes.csv
//	tail -F access.jsonl | rollup -from json
//	rollup -port 7000 -from json -rejects rejects.jsonl
//	rollup kafka://localhost:9092/access -o minutes.csv -checkpoint state
//
// The dataflow is in rollup.go: start reading there.
//
// # Input and output
//
// The log is CSV or JSON Lines with time, host, status, bytes and latency. Other columns are passed over. Files and
// pipes may be packed with gzip or zstd. -port takes any number of TCP connections, on 127.0.0.1 unless -host says
// otherwise, and in CSV each needs a header.
//
// A row is start,host,hits,errors,bytes,mean_latency,p99_latency. The start is in UTC, latencies keep the log's unit,
// and the p99 is within 1%. Without -from and -to, a name such as access.jsonl.2.gz decides the format, and if none
// does it is CSV. Inputs whose names disagree are refused, and so is an -o or -rejects that is an input.
//
// The input, or -o, may be a topic or a stream that exists: kafka://HOST:PORT/TOPIC or nats://HOST:PORT/STREAM. Its
// messages are JSON. ?partition=0&partition=1 and ?subject=logs.web choose among them, and -until-end reads only those
// that are there at the start.
//
// # When rows come
//
// From files they come at the end, so files may be unsorted or overlap in time. All rows are in memory until then: for
// a long log that is in order, give -late.
//
// From a pipe, a port or a broker they come once the log is -late (10 s) past the minute, on every connection or
// partition. For a pipe that is not in order, give -late end. One that has been quiet for -idle (30 s) is not waited
// for, and while all are, the log's time runs on with the wall clock. Ctrl-C writes the minutes that are open.
//
// With -checkpoint DIR, for files or a broker, the same command goes on where it was after a kill or Ctrl-C, and no row
// is missing or there twice. Open minutes then stay open at Ctrl-C. ?group=NAME lets Kafka's tools show the lag.
//
// # Bad records
//
// A record that cannot be read, or that comes after its minute has closed, is rejected. Standard error shows the first
// ten, then at most one a minute, and at the end their number. -rejects keeps them all, as JSON Lines with source,
// line, field, reason and text, and base64 for text that is not UTF-8. A late record has no line, and its text is its
// five values as CSV. With -checkpoint that file is added to, and may get a record again.
//
// The exit status is 0 if every record of this run is in a row, 3 if the rows are complete but for rejected records,
// and 1 after a failure or Ctrl-C while files were read.
package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/examples/internal/cli"
	"github.com/clflow/clflow/stage"
)

// The exit statuses. Go itself ends with 2 after a panic.
const (
	exitOK       = 0
	exitFailed   = 1
	exitRejected = 3
)

func main() {
	defer runtime.KeepAlive(os.Stdin) // collecting it would close descriptor 0
	os.Stdin = cli.Stdin()            // which files.Read takes for "-"
	interrupt, _ := cli.Interrupt()
	os.Exit(run(interrupt, os.Args[1:], os.Stdout, os.Stderr))
}

// run returns the exit status.
func run(interrupt context.Context, args []string, stdout, stderr io.Writer) int {
	console := cli.NewConsole("rollup", stdout, stderr)
	bad := &rejects{console: console}
	opts, done, err := parseOptions(args, stdout)
	if !done {
		if cli.IsTerminal(stdout) {
			opts.output.terminal = console
		}
		err = execute(interrupt, opts, console, bad)
	}
	console.Progress("")
	bad.sumUp()
	switch {
	case err != nil:
		console.Say("%v", err)
		return exitFailed
	case bad.count > 0:
		return exitRejected
	}
	return exitOK
}

// execute opens what the pipeline needs, and runs it.
func execute(interrupt context.Context, opts *options, console *cli.Console, bad *rejects) error {
	dev, err := opts.OpenOne()
	if err != nil {
		return err
	}
	defer dev.Close()

	in := &opts.input
	if in.port != "" {
		in.listener, err = in.listen()
		if err != nil {
			return err
		}
		defer in.listener.Close()
		console.Say("listening on %s for %s", in.listener.Addr(), in.format)
	}
	for _, b := range []*broker{in.broker, opts.output.broker} {
		disconnect, err := b.connect()
		if err != nil {
			return err
		}
		defer disconnect()
	}
	if err := opts.output.broker.checkSubject(interrupt); err != nil {
		return err
	}
	if err := bad.open(opts.rejects, *in, opts.folder != ""); err != nil {
		return err
	}

	p := newPipeline(dev, opts, console, bad)
	rollUp(p, *in, opts.timing, opts.output)
	err = runUntilInterrupted(interrupt, p, opts)
	traceErr := opts.WriteTrace()
	return cmp.Or(err, traceErr, bad.close())
}

func newPipeline(dev *clmem.Device, opts *options, console *cli.Console, bad *rejects) *stage.Pipeline {
	showProgress := func(s stage.Stats) { console.Progress(progress(s, opts.input.format, opts.timing)) }
	options := []stage.Option{stage.OnReject(bad.add), stage.Progress(showProgress)}
	if opts.folder != "" {
		options = append(options, stage.Checkpoint(opts.folder, time.Second))
	}
	return stage.New(dev, options...)
}

func runUntilInterrupted(interrupt context.Context, p *stage.Pipeline, opts *options) error {
	// Stop closes the open windows, or saves them, whereas cancelling would drop them.
	disarm := context.AfterFunc(interrupt, p.Stop)
	defer disarm()

	_, err := p.Run(opts.Context(context.Background()))
	switch {
	case err != nil:
		return opts.input.explain(err)
	case interrupt.Err() == nil || opts.input.isLive:
		return nil
	case opts.folder != "":
		return errors.New("interrupted: the same command goes on from here")
	}
	return errors.New("interrupted: the rows cover only what had been read")
}
