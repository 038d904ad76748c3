package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/clflow/clflow/examples/internal/cli"
	"github.com/clflow/clflow/examples/pipeline/internal/y4m"
)

const demoPicture = "pipeline.png"

// An input is where the video comes from.
type input struct {
	io.ReadCloser
	path string      // empty for standard input and the demo
	info fs.FileInfo // nil if it is no file of any kind
}

// openInput opens the named file, standard input or the demo clip.
func (c *command) openInput(files []string) (*input, error) {
	stdin := cli.Stat(c.stdin)
	nothingPiped := stdin != nil && stdin.Mode()&fs.ModeCharDevice != 0 // a terminal, or /dev/null
	switch {
	case len(files) > 1:
		return nil, fmt.Errorf("want one input, not %q; -o names the output", files)
	case len(files) == 1 && c.demo:
		return nil, fmt.Errorf("-demo makes its own clip: leave out -demo or %s", files[0])
	case len(files) == 0 && (c.demo || nothingPiped):
		c.demo, c.png = true, cmp.Or(c.png, demoPicture)
		return &input{ReadCloser: c.demoClip.open()}, nil
	case len(files) == 0 || files[0] == "-":
		return &input{ReadCloser: io.NopCloser(c.stdin), info: stdin}, nil
	}
	f, err := os.Open(files[0])
	if err != nil {
		return nil, err
	}
	return &input{f, files[0], cli.Stat(f)}, nil
}

// explain puts the input's name to an error in its header and, if it is not Y4M, the way to make it so.
func (in *input) explain(err error) error {
	name := cmp.Or(in.path, "standard input")
	if !errors.Is(err, y4m.ErrNotY4M) {
		return fmt.Errorf("%s: %w", name, err)
	}
	return fmt.Errorf("%s is %w; convert it on the way: ffmpeg -i %s -pix_fmt yuv420p -f yuv4mpegpipe - | pipeline -o out.y4m",
		name, err, shellWord(cmp.Or(in.path, "FILE")))
}

// explainFrame words an error of the run in frames, where stage can only speak of chunks.
func (in *input) explainFrame(err error) error {
	broken, ok := errors.AsType[*y4m.FrameError](err)
	if !ok {
		return err
	}
	return fmt.Errorf("%w; wrote %s", in.explain(broken), count(int64(broken.Frame-1), "whole frame"))
}

var plainWord = regexp.MustCompile(`^[\pL\pN_./+-]+$`)

// shellWord quotes s, if need be, so that a command with it can be pasted into a shell.
func shellWord(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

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
