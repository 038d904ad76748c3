package main

import (
	"archive/tar"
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

// unpack finds the input's format, and sets lines.
func (t *text) unpack() error {
	kind, err := t.decompress()
	if kind == tarArchive {
		files := &archive{outer: t, raw: t.lines, files: tar.NewReader(t.lines)}
		t.lines = bufio.NewReaderSize(&sticky{r: files}, t.lines.Size())
	}
	return err
}

// decompress sets lines to what any compression holds, and returns its media type.
func (t *text) decompress() (kind string, err error) {
	size := 64 << 10
	if t.connection { // there may be thousands
		size = 2 << 10
	}
	t.lines = bufio.NewReaderSize(&sticky{r: t.Reader}, size)
	start := identify(t.lines)
	inside := ""
	if packed := unpackers[start.kind]; packed != nil {
		if t.connection && packed.name != "gzip" { // in the others, the sender says how much memory it takes
			return "", fmt.Errorf("the data is %s; a connection takes only text and gzip", packed.name)
		}
		var unpacked io.Reader
		t.packed, unpacked, err = packed.start(t.lines)
		if err != nil {
			return "", err
		}
		t.lines = bufio.NewReaderSize(&sticky{r: unpacked}, size)
		start = identify(t.lines)
		inside = " inside " + t.packed.name
	}
	t.isBinary = start.kind == unnamedData
	if err := start.checkSearchable(inside); err != nil {
		t.packed = nil // the error is not its own
		return "", err
	}
	return start.kind, nil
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
	case u == nil || err == nil || err == io.EOF: //nolint:errorlint // one that wraps it is a failure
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
		m.open = !errors.Is(err, io.EOF)
		if !m.open {
			err = nil
		}
	}
	return n, err
}

func (m *members) next() error {
	if err := skipZeros(m.raw); err != nil {
		return err
	}
	err := m.member.Reset(m.raw)
	m.member.Multistream(false)
	return err
}

func skipZeros(r *bufio.Reader) error {
	b, err := r.ReadByte()
	for err == nil && b == 0 {
		b, err = r.ReadByte()
	}
	if err != nil {
		return err
	}
	return r.UnreadByte()
}
