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
	screen := &console{stdout: stdout, stderr: stderr}
	bad := &rejects{screen: screen}
	opts, done, err := parseOptions(args, stdout)
	if !done {
		err = execute(interrupt, opts, screen, bad)
	}
	screen.show("")
	bad.sumUp()
	switch {
	case err != nil:
		screen.say("%v", err)
		return exitFailed
	case bad.count > 0:
		return exitRejected
	}
	return exitOK
}

func execute(interrupt context.Context, opts *options, screen *console, bad *rejects) (err error) {
	dev, err := opts.OpenOne()
	if err != nil {
		return err
	}
	defer dev.Close()

	in := opts.input
	if in.port != "" {
		in.listener, err = in.listen()
		if err != nil {
			return err
		}
		defer in.listener.Close()
		screen.say("listening on %s for %s", in.listener.Addr(), in.format)
	}
	for _, b := range []*broker{in.broker, opts.output.broker} {
		disconnect, err := b.connect()
		if err != nil {
			return err
		}
		defer disconnect()
	}
	err = opts.output.broker.checkSubject(interrupt)
	if err != nil {
		return err
	}
	err = bad.open(opts.rejects, in, opts.folder != "")
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, bad.close()) }()

	out := opts.output
	out.terminal = screen.rows()
	showProgress := func(s stage.Stats) { screen.show(progress(s, in.format, opts.timing)) }
	options := []stage.Option{stage.OnReject(bad.add), stage.Progress(showProgress)}
	if opts.folder != "" {
		options = append(options, stage.Checkpoint(opts.folder, time.Second))
	}
	p := stage.New(dev, options...)
	rollUp(p, in, opts.timing, out)

	// Stop closes the open windows, or saves them, whereas cancelling would drop them.
	defer context.AfterFunc(interrupt, p.Stop)()
	_, err = p.Run(opts.Context(context.Background()))
	if err == nil && interrupt.Err() != nil && !in.isLive {
		err = errors.New("interrupted: the rows cover only what had been read")
		if opts.folder != "" {
			err = errors.New("interrupted: the same command goes on from here")
		}
	}
	return cmp.Or(in.explain(err), opts.WriteTrace())
}
