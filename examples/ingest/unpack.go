package main

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"
)

// An unpacker reads a compressed format.
type unpacker struct {
	name string
	open func(*bufio.Reader) (io.Reader, error)
}

const zstdKind = "application/zstd"

// unpackers has them by media type.
var unpackers = map[string]*unpacker{
	"application/gzip":    {"gzip", func(r *bufio.Reader) (io.Reader, error) { return &members{raw: r}, nil }},
	"application/x-bzip2": {"bzip2", func(r *bufio.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }},
	"application/x-lz4":   {"lz4", func(r *bufio.Reader) (io.Reader, error) { return lz4.NewReader(r), nil }},
	"application/x-xz": {"xz", func(r *bufio.Reader) (io.Reader, error) {
		return xz.NewReader(bufio.NewReader(&wholeXZ{raw: r}))
	}},
	zstdKind: {"zstd", func(r *bufio.Reader) (io.Reader, error) {
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1)) // which starts no goroutines, and needs no Close
	}},
}

// unpack returns the text of in, behind a buffer of at least that size, and what unpacks it, if anything does.
func (m *merger) unpack(in input, size int) (text *bufio.Reader, packed *unpacker, err error) {
	size = max(size, headSize)
	text = bufio.NewReaderSize(&sticky{r: in}, size)
	start, inside := identify(text), ""
	packed = unpackers[start.kind]
	if packed != nil {
		if in.connection && packed.name != "gzip" { // in the others, the sender says how much memory it takes
			return nil, nil, fmt.Errorf("the data is %s; a connection takes only text and gzip", packed.name)
		}
		var unpacked io.Reader
		packed, unpacked, err = packed.start(text)
		if err != nil {
			return nil, nil, packed.explain(err)
		}
		text = bufio.NewReaderSize(&sticky{r: unpacked}, size)
		start, inside = identify(text), " inside "+packed.name
	}
	if start.kind == unnamedData && !in.connection {
		m.binaryInput = in.name
	}
	return text, packed, start.checkSearchable(inside)
}

// start opens r. Zstd and lz4 share their skippable frames, so what follows those may call for another unpacker.
func (u *unpacker) start(r *bufio.Reader) (*unpacker, io.Reader, error) {
	for u == unpackers[zstdKind] {
		var frame zstd.Header
		start, _ := r.Peek(8) // a skippable frame's whole header
		err := frame.Decode(start)
		if err != nil || !frame.Skippable {
			break
		}
		_, err = io.CopyN(io.Discard, r, int64(frame.HeaderSize)+int64(frame.SkippableSize))
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return u, nil, err
		}
		u = cmp.Or(unpackers[identify(r).kind], u)
	}
	unpacked, err := u.open(r)
	return u, unpacked, err
}

// explain gives the format's name, if there is one, to an error of its library.
func (u *unpacker) explain(err error) error {
	switch {
	case u == nil || err == nil:
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the %s data is cut off", u.name)
	case !strings.Contains(err.Error(), u.name):
		return fmt.Errorf("%s: %w", u.name, err)
	}
	return err
}

// A sticky repeats its first error. A peek may use one up, and neither a terminal nor every library
// says it again.
type sticky struct {
	r   io.Reader
	err error
}

func (s *sticky) Read(p []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.r.Read(p)
	}
	return n, s.err
}

// wholeXZ fails unless the data ends with a footer, and perhaps zeros. The library takes a file
// that is cut off between two blocks for a whole one.
type wholeXZ struct {
	raw  io.Reader
	last []byte // two bytes, not counting zeros at the end
}

func (w *wholeXZ) Read(p []byte) (n int, err error) {
	n, err = w.raw.Read(p)
	data := bytes.TrimRight(p[:n], "\x00")
	w.last = append(w.last, data[max(len(data)-2, 0):]...)
	w.last = w.last[max(len(w.last)-2, 0):]
	if errors.Is(err, io.EOF) && string(w.last) != "YZ" {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// members unpacks one gzip member after another. A gzip.Reader alone would hold back the end of one
// until the next had begun, and would refuse the zeros with which tapes and disks pad a file.
type members struct {
	raw    *bufio.Reader
	member gzip.Reader
	open   bool
}

func (m *members) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil {
		if !m.open {
			if err := m.next(); err != nil {
				return 0, err
			}
		}
		n, err = m.member.Read(p)
		if m.open = !errors.Is(err, io.EOF); !m.open {
			err = nil
		}
	}
	return n, err
}

func (m *members) next() error {
	b, err := m.raw.ReadByte()
	for err == nil && b == 0 {
		b, err = m.raw.ReadByte()
	}
	if err != nil {
		return err
	}
	_ = m.raw.UnreadByte() // which cannot fail after ReadByte
	err = m.member.Reset(m.raw)
	m.member.Multistream(false)
	return err
}
