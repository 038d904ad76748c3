// Rollup sums up an access log: hits, errors, bytes, and mean and p99 latency for each host and minute.
//
//	rollup access.csv access.csv.1.gz -o minutes.csv
//	tail -F access.jsonl | rollup -from json
//	rollup -port 7000 -from json -rejects rejects.jsonl
//	rollup kafka://localhost:9092/access -o minutes.csv -checkpoint state
//
// The dataflow is in rollup.go: start reading there. The manual is docs/examples.md.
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
