package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/clflow/clflow/examples/internal/cli"
	"github.com/clflow/clflow/stage"
)

// files reads the lines of the command's files in turn. As grep does, it reports one that it cannot read, and goes on.
type files struct {
	*command
	interrupt context.Context //nolint:containedctx // it is for Read
	console   *console

	left    []string
	current *text
	close   func()
	offset  int64

	mu      sync.Mutex // a Read may be left behind
	starts  []fileStart
	skipped bool
	binary  string // the last file that did not start as text does, if any
}

type fileStart struct {
	name   string
	offset int64
}

func (f *files) Read(p []byte) (int, error) {
	for {
		if f.current == nil {
			if len(f.left) == 0 || f.interrupt.Err() != nil {
				return 0, io.EOF
			}
			if err := f.openNext(); err != nil {
				f.finish(err)
				continue
			}
		}
		n, err := f.current.Read(p)
		if err != nil {
			f.finish(err)
		}
		if n > 0 {
			f.offset += int64(n)
			return n, nil
		}
	}
}

func (f *files) openNext() error {
	path := f.left[0]
	f.left = f.left[1:]
	t := &text{input: input{name: path}, console: f.console}
	f.current = t
	f.close = func() {}

	in := f.stdin
	if path == "-" {
		t.name = "standard input"
	} else {
		// Opening a FIFO waits for its writer.
		file, err := await(f.interrupt, func() (*os.File, error) { return os.Open(path) })
		if err != nil {
			return err
		}
		in = file
		f.close = func() { _ = file.Close() }
	}
	if out := cli.Stat(f.stdout); out != nil && out.Mode().IsRegular() && os.SameFile(cli.Stat(in), out) {
		return errors.New("it is also the output")
	}
	t.Reader = &interruptible{ctx: f.interrupt, r: in}
	// The files of /proc are regular too, but have no size, and may block.
	if info := cli.Stat(in); info != nil && info.Mode().IsRegular() && info.Size() > 0 {
		t.Reader = in
		t.interrupt = f.interrupt
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.starts = append(f.starts, fileStart{t.name, f.offset})
	return nil
}

// finish ends the current file.
func (f *files) finish(err error) {
	t := f.current
	if file, ok := t.Reader.(*os.File); ok && t.lines != nil && t.packed == nil {
		_, _ = file.Seek(-int64(t.lines.Buffered()), io.SeekCurrent) // for whoever reads standard input next
	}
	f.close()
	f.current = nil
	f.mu.Lock()
	defer f.mu.Unlock()
	if t.isBinary {
		f.binary = t.name
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	// The same Ctrl-C may have cut off the program that was writing to us.
	if !errors.Is(err, io.EOF) && f.interrupt.Err() == nil {
		f.console.Say("%s: %v", t.name, err)
		f.skipped = true
	}
}

// blame says in which file a long line is.
func (f *files) blame(long *stage.RecordTooLongError) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	var in fileStart
	for _, start := range f.starts {
		if start.offset <= long.Offset {
			in = start
		}
	}
	return longLineError{input: in.name, offset: long.Offset - in.offset, limit: long.Limit - 1}
}

// verdict is for the end of a run that has not failed.
func (f *files) verdict() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.skipped:
		return errReported
	case f.binary != "" && f.console.sum().Matches == 0:
		const cure = "if it is UTF-16, convert it with iconv -f UTF-16LE -t UTF-8, or UTF-16BE"
		return fmt.Errorf("nothing matches, but %s is binary; %s", f.binary, cure)
	}
	return nil
}
