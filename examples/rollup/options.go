package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/clflow/clflow/examples/internal/cli"
)

const usage = `Usage: rollup [flags] [FILE... | URL]

Sums up an access log by host and minute. The log is CSV with a header, or JSON Lines, and may be packed with
gzip or zstd. It has time, host, status, bytes and latency. With no FILE, or with -, it is standard input.

A URL, here or for -o, is a Kafka topic or a JetStream stream, whose messages are JSON:

  kafka://HOST:PORT/TOPIC    and to read, perhaps ?partition=0&partition=1&group=NAME
  nats://HOST:PORT/STREAM    and perhaps ?subject=logs.web

The exit status is 0 if every record was counted, 3 if some were rejected, and 1 after a failure.

`

// standard names standard input and output.
const standard = "-"

type options struct {
	cli.Flags
	input   input
	output  output
	timing  timing
	late    string // as it was given
	rejects string
	folder  string // of the checkpoint
}

// parseOptions reports that the command is done if there is nothing to run, as after -h or an error.
func parseOptions(args []string, stdout io.Writer) (_ *options, done bool, err error) {
	o := new(options)
	o.input.names, done, err = o.Parse(o.flagSet(), args, usage, stdout)
	if done {
		return nil, true, err
	}
	if err := o.settle(stdout); err != nil {
		return nil, true, err
	}
	return o, false, nil
}

func (o *options) flagSet() *flag.FlagSet {
	set := flag.NewFlagSet("rollup", flag.ContinueOnError)
	set.Var(&o.input.format, "from", "the log's `FORMAT`, csv or json (default: json for a URL, or by the files' names, else csv)")
	set.StringVar(&o.input.port, "port", "", "read from all that connect to this TCP `PORT`")
	set.StringVar(&o.input.host, "host", "127.0.0.1", "the `ADDRESS` that -port is on")
	set.BoolVar(&o.input.isDemo, "demo", false, "make up five minutes of a log")
	set.BoolVar(&o.input.untilEnd, "until-end", false, "read only what the broker has at the start")
	set.StringVar(&o.folder, "checkpoint", "", "save to `DIR` each second, and go on from there when started again")
	set.StringVar(&o.output.name, "o", standard, "write the rows to `FILE`, or to a URL")
	set.Var(&o.output.format, "to", "the rows' `FORMAT`, csv or json (default: by the name of -o, else csv)")
	set.StringVar(&o.rejects, "rejects", "", "write each rejected record to `FILE`, with where and why, as JSON Lines")
	set.DurationVar(&o.timing.window, "window", time.Minute, "the `TIME` that a row covers")
	set.StringVar(&o.late, "late", "",
		"wait this `TIME` for stragglers, or \"end\" for all (default: end for files and -until-end, else "+liveLate+")")
	set.DurationVar(&o.timing.idle, "idle", 30*time.Second, "stop waiting for an input that is quiet for this `TIME`; 0 is never")
	return set
}

// settle checks the flags and fills in what they leave open.
func (o *options) settle(stdout io.Writer) error {
	inputs, err := o.input.settle()
	if err != nil {
		return err
	}
	if err := o.timing.settle(o.late, o.input); err != nil {
		return err
	}
	if err := o.output.settle(); err != nil {
		return err
	}
	if err := o.checkOutputs(inputs, stdout); err != nil {
		return err
	}
	return o.checkResuming()
}

func (o *options) checkResuming() error {
	switch {
	case o.folder == "" && o.input.broker != nil && o.input.broker.topic.Group != "":
		return errors.New("a group needs -checkpoint, and then shows the lag; to share a topic, give each process its own partitions")
	case o.folder == "":
		return nil
	case !o.input.canResume():
		return errors.New("-checkpoint needs an input that can be read again: files or a broker")
	case o.output.name == standard:
		return errors.New("-checkpoint needs -o, since standard output could get a row twice")
	}
	return nil
}

// checkOutputs refuses to write over an input, or to one file twice.
func (o *options) checkOutputs(inputs []fs.FileInfo, stdout io.Writer) error {
	if o.rejects == standard {
		return errors.New("-rejects needs the name of a file")
	}
	paths := []string{o.rejects, o.Trace}
	if o.output.name == standard && isSameFile(o.rejects, cli.Stat(stdout)) {
		return fmt.Errorf("the rows and the rejects would both go to %s", o.rejects)
	}
	if o.output.name != standard && o.output.broker == nil {
		paths = append(paths, o.output.name)
	}
	for _, input := range inputs {
		if err := cli.CheckOutputs(input, paths...); err != nil {
			return err
		}
	}
	return cli.CheckOutputs(nil, paths...) // there may be no input that is a file
}

func isSameFile(name string, other fs.FileInfo) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular() && os.SameFile(info, other)
}
