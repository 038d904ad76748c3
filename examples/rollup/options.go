package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/clflow/clflow/examples/internal/cli"
)

const usage = `Usage: rollup [flags] [FILE...]

Sums up an access log by host and minute. The log is CSV with a header, or JSON Lines, and may be packed with
gzip or zstd. It has time, host, status, bytes and latency. With no FILE, or with -, it is standard input.

The exit status is 0 if every record was counted, 3 if some were rejected, and 1 after a failure.

`

// standard names standard input and output.
const standard = "-"

type options struct {
	cli.Flags
	input   input
	output  output
	timing  timing
	rejects string
}

// parseOptions reports that the command is done if there is nothing to run, as after -h or an error.
func parseOptions(args []string, stdout io.Writer) (_ *options, done bool, err error) {
	o := new(options)
	set := flag.NewFlagSet("rollup", flag.ContinueOnError)
	set.Var(&o.input.format, "from", "the log's `FORMAT`, csv or json (default: by the files' names, else csv)")
	set.StringVar(&o.input.port, "port", "", "read from all that connect to this TCP `PORT`")
	set.StringVar(&o.input.host, "host", "127.0.0.1", "the `ADDRESS` that -port is on")
	set.BoolVar(&o.input.isDemo, "demo", false, "make up five minutes of a log")
	set.StringVar(&o.output.name, "o", standard, "write the rows to `FILE`")
	set.Var(&o.output.format, "to", "the rows' `FORMAT`, csv or json (default: by the name of -o, else csv)")
	set.StringVar(&o.rejects, "rejects", "", "write each rejected record to `FILE`, with where and why, as JSON Lines")
	set.DurationVar(&o.timing.window, "window", time.Minute, "the `TIME` that a row covers")
	late := set.String("late", "", "wait this `TIME` for stragglers, or \"end\" for all (default: end for files, else "+liveLate+")")
	set.DurationVar(&o.timing.idle, "idle", 30*time.Second, "stop waiting for an input that is quiet for this `TIME`; 0 is never")

	o.input.names, done, err = o.Parse(set, args, usage, stdout)
	if done {
		return nil, true, err
	}
	inputs, err := o.input.settle()
	if err != nil {
		return nil, true, err
	}
	err = cmp.Or(o.timing.settle(*late, o.input), o.output.settle(), o.checkOutputs(inputs, stdout))
	return o, err != nil, err
}

// checkOutputs refuses to write over an input, or to one file twice.
func (o *options) checkOutputs(inputs []fs.FileInfo, stdout io.Writer) error {
	if o.rejects == standard {
		return errors.New("-rejects needs the name of a file")
	}
	paths := []string{o.rejects, o.Trace}
	if o.output.name != standard {
		paths = append(paths, o.output.name)
	} else if isSameFile(o.rejects, cli.Stat(stdout)) {
		return fmt.Errorf("the rows and the rejects would both go to %s", o.rejects)
	}
	err := cli.CheckOutputs(nil, paths...)
	for _, input := range inputs {
		err = cmp.Or(err, cli.CheckOutputs(input, paths...))
	}
	return err
}

func isSameFile(name string, other fs.FileInfo) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular() && os.SameFile(info, other)
}
