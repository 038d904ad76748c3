package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// errReported ends a run whose trouble the user has been told of.
var errReported = errors.New("some input could not be read")

// filterInputs filters the files and the connections, until they end or interrupt does.
func (c *command) filterInputs(ctx, interrupt context.Context, d *dataflow) error {
	lines, w := io.Pipe()
	m := &merger{lines: w, maxLine: int(c.chunk), console: d.console}
	d.printMatches(lines)

	reading, stopReading := context.WithCancel(interrupt)
	defer stopReading()
	inputs, reading := errgroup.WithContext(reading)
	if c.listen != "" {
		listener, err := net.Listen("tcp", onLoopback(c.listen))
		if err != nil {
			return err
		}
		d.console.say("listening on %s", listener.Addr())
		inputs.Go(func() error { m.serve(reading, listener); return nil })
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
		_ = w.Close()
	}()
	_, err := d.Run(ctx)
	stopReading()
	_ = lines.Close()
	switch readErr := <-read; {
	case err != nil:
		return err
	case readErr == nil && skipped:
		return errReported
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
	if out := stat(c.stdout); out != nil && out.Mode().IsRegular() && os.SameFile(stat(in), out) {
		return errors.New("it is also the output")
	}
	return m.add(ctx, name, in)
}

// stat returns nil unless stream is a file.
func stat(stream any) fs.FileInfo {
	file, _ := stream.(*os.File)
	info, _ := file.Stat()
	return info
}

// serve reads each connection on a goroutine of its own, until ctx ends.
func (m *merger) serve(ctx context.Context, listener net.Listener) {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	var connections sync.WaitGroup
	defer connections.Wait()
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			m.console.say("%v", err) // such as too many open files, which passes
			sleep(ctx, time.Second)
			continue
		}
		connections.Go(func() {
			defer conn.Close()
			name := "connection from " + conn.RemoteAddr().String()
			if err := m.add(ctx, name, conn); err != nil {
				m.console.say("%s: %v", name, err)
			}
		})
	}
}

// onLoopback completes an address that has no host.
func onLoopback(address string) string {
	if port := strings.TrimPrefix(address, ":"); !strings.Contains(port, ":") {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return address
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
