package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
)

const readSize = 64 << 10 // what a pipe holds

var errLongLine = errors.New("longer than a chunk")

// A merger joins any number of inputs into one stream of whole lines.
type merger struct {
	// lines takes one Write at a time, so inputs that write only whole lines never mix them.
	lines   *io.PipeWriter
	maxLine int // without its newline
	console *console
}

// add passes on the lines of r, until r or ctx ends. Whatever was read by then goes on, also after
// an error. The name is for warnings.
func (m *merger) add(ctx context.Context, name string, r io.Reader) error {
	text, err := decompress(&interruptible{ctx: ctx, r: r})
	if err == nil {
		err = m.checkEncoding(name, text)
	}
	if err == nil {
		err = m.copyLines(text)
	}
	switch {
	case ctx.Err() != nil && !errors.Is(err, errLongLine):
		return nil // the same Ctrl-C may have cut off the program that was writing to us
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the gzip data is cut off")
	}
	return err
}

func (m *merger) copyLines(r io.Reader) error {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(make([]byte, min(readSize, m.maxLine+1)), m.maxLine+1)
	scanner.Split(m.wholeLines())
	var offset int64
	for scanner.Scan() {
		if len(scanner.Bytes()) > m.maxLine+1 {
			break // a last line that filled the buffer before it got its newline
		}
		n, err := m.lines.Write(scanner.Bytes())
		if err != nil {
			return err
		}
		offset += int64(n)
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) || len(scanner.Bytes()) > m.maxLine+1 {
		return fmt.Errorf("the line at offset %d is %w of %d bytes; raise -chunk", offset, errLongLine, m.maxLine)
	}
	return scanner.Err()
}

// wholeLines splits off all the lines that have arrived. As grep does, it ends a last line that
// lacks its newline.
func (m *merger) wholeLines() bufio.SplitFunc {
	searched := 0 // so that a long line that trickles in is searched only once
	return func(data []byte, atEOF bool) (int, []byte, error) {
		if i := bytes.LastIndexByte(data[searched:], '\n'); i >= 0 {
			end := searched + i + 1
			searched = len(data) - end
			return end, data[:end], nil
		}
		if atEOF && len(data) > 0 {
			searched = 0
			m.console.added.Add(1)
			return len(data), append(slices.Clip(data), '\n'), nil
		}
		searched = len(data)
		return 0, nil, nil
	}
}
