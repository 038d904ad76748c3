package main

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
)

const (
	readSize = 64 << 10 // what a pipe holds
	// readGrace is how long a Read may take to return after an interrupt, before it is left behind.
	readGrace = 20 * time.Millisecond
)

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
	text, err := decompress(interruptible{ctx, r})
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

// decompress returns what r holds, unpacked if it is gzip.
func decompress(r io.Reader) (*bufio.Reader, error) {
	raw := bufio.NewReaderSize(r, readSize)
	if isGzip, err := startsWith(raw, "\x1f\x8b\x08"); !isGzip {
		return raw, err
	}
	unpacked, err := gzip.NewReader(raw)
	if err != nil {
		return nil, err
	}
	return bufio.NewReader(unpacked), nil
}

// checkEncoding refuses the encodings in which a search for bytes would find nothing.
func (m *merger) checkEncoding(name string, text *bufio.Reader) error {
	const advice = "%s, in which -match finds nothing; convert it with iconv -f %[1]s -t UTF-8"
	for _, bom := range []struct{ mark, encoding string }{
		{"\xff\xfe\x00\x00", "UTF-32"}, {"\x00\x00\xfe\xff", "UTF-32"}, {"\xff\xfe", "UTF-16"}, {"\xfe\xff", "UTF-16"},
	} {
		if marked, err := startsWith(text, bom.mark); marked {
			return fmt.Errorf("the text is "+advice, bom.encoding)
		} else if err != nil {
			return err
		}
	}
	// Without a mark it is only a guess, and NUL bytes are welcome.
	if start, _ := text.Peek(min(text.Buffered(), 16)); len(start) == 16 {
		switch string(bytes.Map(func(r rune) rune { return min(r, 1) }, start)) {
		case string(bytes.Repeat([]byte{1, 0}, 8)):
			m.console.say("%s: this looks like %s", name, fmt.Sprintf(advice, "UTF-16LE"))
		case string(bytes.Repeat([]byte{0, 1}, 8)):
			m.console.say("%s: this looks like %s", name, fmt.Sprintf(advice, "UTF-16BE"))
		}
	}
	return nil
}

// startsWith waits for no more bytes than it needs, because they may be long in coming.
func startsWith(r *bufio.Reader, prefix string) (bool, error) {
	for i := range len(prefix) {
		start, err := r.Peek(i + 1)
		if errors.Is(err, io.EOF) || len(start) > i && start[i] != prefix[i] {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	return true, nil
}

// An interruptible is a Reader that ends with ctx, even during a Read. That Read may yet write to
// its slice, which must not be used again.
type interruptible struct {
	ctx context.Context
	r   io.Reader
}

func (in interruptible) Read(p []byte) (int, error) {
	return await(in.ctx, func() (int, error) { return in.r.Read(p) })
}

// await calls fn, which may block for ever, and gives up on it once ctx has ended.
func await[T any](ctx context.Context, fn func() (T, error)) (T, error) {
	var none T
	if ctx.Err() != nil {
		return none, ctx.Err()
	}
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = fn()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return value, err
	case <-time.After(readGrace):
		return none, ctx.Err()
	}
}
