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
		err = m.longLine(offset)
	case ctx.Err() != nil:
		err = nil // the same Ctrl-C may have cut off the program that was writing to us
	}
	return err
}

func (m *merger) longLine(offset int64) error {
	return fmt.Errorf("the line at offset %d is %w of %d bytes; raise -chunk", offset, errLongLine, m.chunkLen-1)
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
		var long []byte
		n, long, err = m.putNext(text, in.connection)
		offset += n
		if in.connection && errors.Is(err, errLongLine) { // its sender cannot be asked for the rest again
			m.console.say("%s: %v; that line is left out", in.name, m.longLine(offset))
			n, err = skipLine(text, long)
			offset += n
		}
	}
	return offset, packed.explain(unlessEOF(err))
}

// putNext passes on the whole lines that have arrived, or else waits for one. An input that may keep
// it waiting must not hold the chunk meanwhile. With errLongLine, long is what has been read of that line.
func (m *merger) putNext(text *bufio.Reader, connection bool) (n int64, long []byte, err error) {
	arrived, _ := text.Peek(min(text.Buffered(), m.chunkLen))
	lines := wholeLines(arrived)
	_, err = text.Discard(len(lines))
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
	return n, lines[n:], cmp.Or(putErr, err)
}

// skipLine passes over the rest of the line that began with start, and returns its whole length.
func skipLine(text *bufio.Reader, start []byte) (int64, error) {
	length := int64(len(start))
	for part := start; !bytes.HasSuffix(part, []byte("\n")); {
		var err error
		part, err = text.ReadSlice('\n')
		length += int64(len(part))
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return length, err
		}
	}
	return length, nil
}

func unlessEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
