package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/clflow/clflow/examples/internal/cli"
)

// errReported ends a run whose trouble the user has been told of.
var errReported = errors.New("some input could not be read")

// filterInputs filters the files and the connections, until they end or interrupt does.
func (c *command) filterInputs(ctx, interrupt context.Context, d *dataflow) error {
	m := newMerger(d.chunkLen, d.console)
	d.printMatches(m)

	reading, stopReading := context.WithCancel(interrupt)
	defer stopReading()
	inputs, reading := errgroup.WithContext(reading)
	if c.listen != "" {
		listener, err := net.Listen("tcp", onLoopback(c.listen))
		if err != nil {
			return err
		}
		d.console.say("listening on %s", listener.Addr())
		inputs.Go(func() error { return m.serve(reading, listener, maxConnections) })
	}
	var skipped bool
	inputs.Go(func() (err error) {
		skipped, err = c.addFiles(reading, m)
		return err
	})

	// The pipeline sees only an end of file, so it finishes all that was read before any error is told.
	read := make(chan error, 1)
	go func() {
		read <- inputs.Wait()
		close(m.ended)
	}()
	_, err := d.Run(ctx)
	stopReading()
	close(m.abandoned)
	switch readErr := <-read; {
	case err != nil:
		return err
	case readErr == nil && skipped:
		return errReported
	case readErr == nil && m.binaryInput != "" && !d.console.matched():
		return fmt.Errorf("nothing matches, but %s is binary; if it is UTF-16, convert it with iconv -f UTF-16LE -t UTF-8, or UTF-16BE",
			m.binaryInput)
	default:
		return readErr
	}
}

// addFiles reads the files in turn. As grep does, it reports one that it cannot read, and goes on.
func (c *command) addFiles(ctx context.Context, m *merger) (skipped bool, err error) {
	for _, path := range c.files {
		name := path
		if path == "-" {
			name = "standard input"
		}
		err := c.addFile(ctx, m, name, path)
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		switch {
		case errors.Is(err, errLongLine):
			return skipped, fmt.Errorf("%s: %w", name, err)
		case err != nil && ctx.Err() == nil:
			m.console.say("%s: %v", name, err)
			skipped = true
		}
	}
	return skipped, nil
}

func (c *command) addFile(ctx context.Context, m *merger, name, path string) error {
	in := c.stdin
	if path != "-" {
		// Opening a FIFO waits for its writer.
		file, err := await(ctx, func() (*os.File, error) { return os.Open(path) })
		if err != nil {
			return err
		}
		defer file.Close()
		in = file
	}
	if out := cli.Stat(c.stdout); out != nil && out.Mode().IsRegular() && os.SameFile(cli.Stat(in), out) {
		return errors.New("it is also the output")
	}
	source := input{Reader: interruptible{ctx, in}, name: name}
	// The files of /proc are regular too, but have no size, and may block or change between reads.
	if info := cli.Stat(in); info != nil && info.Mode().IsRegular() && info.Size() > 0 {
		if start, err := in.(*os.File).Seek(0, io.SeekCurrent); err == nil {
			source.file, source.start = in.(*os.File), start
		}
	}
	return m.add(ctx, source)
}
