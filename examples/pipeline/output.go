package main

import (
	"cmp"
	"errors"
	"io"
	"os"

	"github.com/clflow/clflow/examples/internal/cli"
	"github.com/clflow/clflow/examples/pipeline/internal/y4m"
)

// checkOutputs settles where the video goes, and refuses outputs that would do harm. It leaves
// c.output as a path, "-" for standard output, or "" for nowhere.
func (c *command) checkOutputs(in *input) error {
	onlyLooking := cli.IsTerminal(c.stdout) && cmp.Or(c.png, c.dot, c.Trace) != ""
	if c.output == "" && !c.demo && !onlyLooking {
		c.output = "-"
	}
	if c.output != "-" {
		return cli.CheckOutputs(in.info, c.output, c.png, c.dot, c.Trace)
	}
	if cli.IsTerminal(c.stdout) {
		return errTerminal
	}
	if stdout := cli.Stat(c.stdout); os.SameFile(stdout, in.info) && stdout.Mode().IsRegular() {
		return errors.New("standard output is the input: write to another file")
	}
	return cli.CheckOutputs(in.info, c.png, c.dot, c.Trace)
}

var errTerminal = errors.New("will not write video to a terminal: name a file with -o, or pipe it to 'ffplay -'")

// createOutput creates the output, and writes the stream's header to it.
func (c *command) createOutput(h y4m.Header) (io.WriteCloser, error) {
	var out io.WriteCloser
	switch c.output {
	case "":
		out = keepOpen{io.Discard}
	case "-":
		out = keepOpen{c.stdout}
	default:
		// Not os.Create: with a named pipe open for reading too, we would not see its reader leave.
		f, err := os.OpenFile(c.output, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
		if err != nil {
			return nil, err
		}
		out = f
	}
	if cli.IsTerminal(out) {
		return nil, cmp.Or(errTerminal, out.Close())
	}
	if _, err := io.WriteString(out, h.Line); err != nil {
		return nil, cmp.Or(err, out.Close())
	}
	return out, nil
}

type keepOpen struct{ io.Writer }

func (keepOpen) Close() error { return nil }
