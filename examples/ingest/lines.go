package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
)

const readSize = 64 << 10 // what a pipe holds

// An input is a file, a pipe or a connection.
type input struct {
	io.Reader
	name       string
	connection bool

	// file is set if Reader reads one that can also be read at any offset, from start on.
	file  *os.File
	start int64
}

// add passes on the lines of in, until it ends or ctx does. Whatever was read by then goes on, also
// after an error.
func (m *merger) add(ctx context.Context, in input) error {
	offset, err := m.read(ctx, in)
	switch {
	case errors.Is(err, errLongLine):
		err = fmt.Errorf("the line at offset %d is %w of %d bytes; raise -chunk", offset, errLongLine, m.chunkLen-1)
	case ctx.Err() != nil:
		err = nil // the same Ctrl-C may have cut off the program that was writing to us
	}
	return err
}

// read returns how much of the text it has passed on.
func (m *merger) read(ctx context.Context, in input) (offset int64, err error) {
	size := readSize
	if in.connection {
		size = shortLine
	}
	text, packed, err := m.unpack(in, min(size, m.chunkLen))
	if err != nil {
		return 0, err
	}
	if packed == nil && in.file != nil {
		offset, err = m.put(ctx, in.file, in.start)
		_, seekErr := in.file.Seek(in.start+offset, io.SeekStart) // for whoever reads standard input next
		return offset, cmp.Or(err, seekErr)
	}
	for err == nil {
		var n int64
		n, err = m.putNext(text, in.connection)
		offset += n
	}
	return offset, packed.explain(unlessEOF(err))
}

// putNext passes on the whole lines that have arrived, or else waits for one. An input that may keep
// it waiting must not hold the chunk meanwhile.
func (m *merger) putNext(text *bufio.Reader, connection bool) (int64, error) {
	arrived, _ := text.Peek(text.Buffered())
	lines := wholeLines(arrived)
	_, err := text.Discard(len(lines))
	if len(lines) == 0 {
		lines, err = text.ReadSlice('\n')
	}
	unfinished := func() bool { return errors.Is(err, bufio.ErrBufferFull) && len(lines) < m.chunkLen }
	if unfinished() {
		if connection {
			m.longLines <- struct{}{} // an interrupt ends those that hold the tokens
			defer func() { <-m.longLines }()
		}
		for lines = bytes.Clone(lines); unfinished(); lines = append(lines, arrived...) {
			arrived, err = text.ReadSlice('\n')
		}
	}
	n, putErr := m.put(context.Background(), bytes.NewReader(lines), 0)
	return n, cmp.Or(putErr, err)
}

func unlessEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
