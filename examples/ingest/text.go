package main

import (
	"bufio"
	"bytes"
	"context"
	"io"
)

// An input is a file, a pipe or a connection.
type input struct {
	io.Reader
	name       string
	connection bool
	// interrupt, unless it is nil, ends an input that never waits, and so would not notice an interrupt.
	interrupt context.Context //nolint:containedctx // it is for Read
}

// A text reads the lines of an input. As grep does, it ends a last line that lacks its newline, also before an error.
type text struct {
	input
	console *console

	lines    *bufio.Reader // nil before the first Read
	packed   *unpacker
	isBinary bool // it does not start as text does
	midLine  bool
	end      error
}

func (t *text) Read(p []byte) (n int, err error) {
	if t.lines == nil && t.end == nil {
		t.end = t.unpack()
	}
	if t.end == nil {
		n, t.end = t.read(p)
	}
	switch {
	case n > 0:
		t.midLine = p[n-1] != '\n'
	case t.end != nil && t.midLine:
		n = copy(p, "\n")
		t.midLine = false
		t.console.added.Add(1)
	default:
		err = t.packed.explain(t.end)
	}
	return n, err
}

// read goes no further than the end of the line after an interrupt.
func (t *text) read(p []byte) (int, error) {
	if t.interrupt == nil || t.interrupt.Err() == nil {
		return t.lines.Read(p)
	}
	if !t.midLine {
		return 0, io.EOF
	}
	ahead, _ := t.lines.Peek(min(len(p), t.lines.Size()))
	if end := bytes.IndexByte(ahead, '\n'); end >= 0 {
		p = p[:end+1]
	}
	return t.lines.Read(p)
}
