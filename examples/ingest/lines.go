package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

const readSize = 64 << 10 // what a pipe holds

var errLongLine = errors.New("longer than a chunk")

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
	text := bufio.NewReader(in)
	packed, err := identify(text)
	if packed != nil {
		text, err = packed.unpack(text, in.connection)
	}
	if err == nil {
		err = m.checkEncoding(in.name, text)
	}
	if err == nil && packed == nil && in.file != nil {
		err = m.readLines(ctx, in.file, in.start)
	} else if err == nil {
		err = m.copyLines(ctx, text, in.connection)
	}
	if ctx.Err() != nil && !errors.Is(err, errLongLine) {
		return nil // the same Ctrl-C may have cut off the program that was writing to us
	}
	return err
}

// readLines reads a file straight into the chunks. What there is of a chunk's last line is read again
// for the next. As grep does, it ends a last line that lacks its newline.
func (m *merger) readLines(ctx context.Context, file *os.File, start int64) (err error) {
	offset := start
	for err == nil && ctx.Err() == nil {
		if err := m.borrow(func(room []byte) (n int, full bool) {
			if n, err = file.ReadAt(room, offset); err == nil {
				n = len(wholeLines(room))
			}
			offset += int64(n)
			switch {
			case n == 0 && err == nil && len(room) == m.chunkLen:
				err = m.longLine(offset - start)
			case n > 0 && room[n-1] != '\n':
				room[n] = '\n'
				m.console.added.Add(1)
				n++
			}
			return n, err == nil
		}); err != nil {
			return err
		}
	}
	_, seekErr := file.Seek(offset, io.SeekStart) // for whoever reads standard input next
	return cmp.Or(unlessEOF(err), seekErr)
}

// copyLines is readLines for an input that may keep it waiting, and so needs a buffer of its own.
func (m *merger) copyLines(ctx context.Context, r io.Reader, connection bool) (err error) {
	b := lineBuffer{small: make([]byte, 0, min(readSize, m.chunkLen))}
	if connection {
		b = lineBuffer{small: make([]byte, 0, min(shortLine, m.chunkLen)), tokens: m.longLines}
	}
	defer b.reset(nil)
	var offset int64
	for b.reset(nil); err == nil && len(b.data) < m.chunkLen; {
		if err = b.makeRoom(ctx, m.chunkLen); err != nil {
			break
		}
		var n int
		old := len(b.data)
		n, err = r.Read(b.data[old:cap(b.data)])
		b.data = b.data[:old+n]
		if fresh := len(wholeLines(b.data[old:])); fresh > 0 {
			if err := m.write(b.data[:old+fresh]); err != nil {
				return err
			}
			offset += int64(old + fresh)
			b.reset(b.data[old+fresh:])
		}
	}
	switch len(b.data) {
	case 0:
		return unlessEOF(err)
	case m.chunkLen:
		return m.longLine(offset)
	}
	m.console.added.Add(1)
	// Clip, because a Read that was left behind may yet write after the data.
	return cmp.Or(m.write(append(slices.Clip(b.data), '\n')), unlessEOF(err))
}

func (m *merger) longLine(offset int64) error {
	return fmt.Errorf("the line at offset %d is %w of %d bytes; raise -chunk", offset, errLongLine, m.chunkLen-1)
}

func unlessEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// A lineBuffer holds the start of a line. It is small, except while that line is long.
type lineBuffer struct {
	data, small []byte
	tokens      chan struct{} // if not nil, the buffer has put one there while it is large
}

// makeRoom grows a full buffer, up to limit.
func (b *lineBuffer) makeRoom(ctx context.Context, limit int) error {
	if len(b.data) < cap(b.data) {
		return nil
	}
	if b.tokens != nil && cap(b.data) == cap(b.small) {
		select {
		case b.tokens <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	b.data = append(make([]byte, 0, min(2*len(b.data), limit)), b.data...)
	return nil
}

// reset leaves only rest in the buffer.
func (b *lineBuffer) reset(rest []byte) {
	if len(rest) < cap(b.small) {
		if b.tokens != nil && cap(b.data) > cap(b.small) {
			<-b.tokens
		}
		b.data = b.small
	}
	b.data = append(b.data[:0], rest...)
}
