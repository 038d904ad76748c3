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

	"github.com/dustin/go-humanize/english"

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
		c.demo = true
		c.png = cmp.Or(c.png, demoPicture)
		return &input{ReadCloser: c.demoClip.open()}, nil
	case len(files) == 0 || files[0] == "-":
		return &input{ReadCloser: io.NopCloser(c.stdin), info: stdin}, nil
	}
	f, err := os.Open(files[0])
	if err != nil {
		return nil, err
	}
	return &input{ReadCloser: f, path: files[0], info: cli.Stat(f)}, nil
}

// explain puts the input's name to an error in its header and, if it is not Y4M, the way to make it so.
func (in *input) explain(err error) error {
	name := cmp.Or(in.path, "standard input")
	if !errors.Is(err, y4m.ErrNotY4M) {
		return fmt.Errorf("%s: %w", name, err)
	}
	file := shellWord(cmp.Or(in.path, "FILE"))
	cure := "ffmpeg -i " + file + " -pix_fmt yuv420p -f yuv4mpegpipe - | pipeline -o out.y4m"
	return fmt.Errorf("%s is %w; convert it on the way: %s", name, err, cure)
}

// explainFrame words an error of the run in frames, where stage can only speak of chunks.
func (in *input) explainFrame(err error) error {
	broken, ok := errors.AsType[*y4m.FrameError](err)
	if !ok {
		return err
	}
	written := english.Plural(broken.Frame-1, "whole frame", "")
	return fmt.Errorf("%w; wrote %s", in.explain(broken), written)
}

var plainWord = regexp.MustCompile(`^[\pL\pN_./+-]+$`)

// shellWord quotes s, if need be, so that a command with it can be pasted into a shell.
func shellWord(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
