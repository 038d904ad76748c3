// Package cli holds what the example commands share: the flags that choose devices and record a
// trace, the answer to signals, the progress line, and care with the files that they write.
package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/clflow/clflow/flow"
)

// Flags are the flags that every example has. The zero value is the best device, with no trace.
type Flags struct {
	Device string // devices, separated by commas, or "all"
	Trace  string // where WriteTrace writes

	trace flow.Trace
}

// Parse adds -device, -list and -trace to set, parses args, and returns those that are not flags.
// It answers -h and -list itself, on stdout, and then reports that the command is done.
func (f *Flags) Parse(set *flag.FlagSet, args []string, usage string, stdout io.Writer) (others []string, done bool, err error) {
	set.StringVar(&f.Device, "device", "", "use the device `NAME`: an ID, gpu, cpu or part of a name; several, with commas; or all")
	set.StringVar(&f.Trace, "trace", "", "write a trace to `FILE`: a timeline if it ends in .svg, else Chrome's JSON")
	list := set.Bool("list", false, "list the devices")
	set.SetOutput(io.Discard) // an error is one line, without the usage

	others, err = parseAnywhere(set, args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprint(stdout, usage)
		set.SetOutput(stdout)
		set.PrintDefaults()
		return nil, true, nil
	case err != nil:
		return nil, true, fmt.Errorf("%w; -h lists the flags", err)
	case *list:
		return nil, true, listDevices(stdout)
	}
	return others, false, nil
}

// Context returns a context under which work is recorded, if -trace was given.
func (f *Flags) Context(ctx context.Context) context.Context {
	if f.Trace == "" {
		return ctx
	}
	return flow.WithTrace(ctx, &f.trace)
}

// WriteTrace writes what has been recorded, if -trace was given.
func (f *Flags) WriteTrace() error {
	switch {
	case f.Trace == "":
		return nil
	case strings.EqualFold(filepath.Ext(f.Trace), ".svg"):
		return WriteFile(f.Trace, f.trace.WriteSVG)
	default:
		return WriteFile(f.Trace, f.trace.WriteJSON)
	}
}

// parseAnywhere also takes the flags that follow a file name.
func parseAnywhere(set *flag.FlagSet, args []string) ([]string, error) {
	var others []string
	for {
		if err := set.Parse(args); err != nil {
			return nil, err
		}
		rest := set.Args()
		used := len(args) - len(rest)
		flagsHaveEnded := used > 0 && args[used-1] == "--"
		if len(rest) == 0 || flagsHaveEnded {
			return append(others, rest...), nil
		}
		others = append(others, rest[0])
		args = rest[1:]
	}
}
