package main

import (
	"bufio"
	"bytes"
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

// A format is a way to pack a text, after which a search for its bytes finds nothing.
type format struct {
	name       string
	signatures []string
	open       func(*bufio.Reader) (io.Reader, error) // nil if ingest can only name the format
}

var formats = []format{
	{"gzip", []string{"\x1f\x8b\x08"}, func(r *bufio.Reader) (io.Reader, error) { return &members{raw: r}, nil }},
	{"bzip2", []string{"BZh?1AY&SY", "BZh?\x17rE8P\x90"}, func(r *bufio.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }},
	{"xz", []string{"\xfd7zXZ\x00"}, func(r *bufio.Reader) (io.Reader, error) {
		return xz.NewReader(bufio.NewReader(&wholeXZ{raw: r}))
	}},
	{"lz4", []string{"\x04\x22\x4d\x18", "\x02\x21\x4c\x18"}, func(r *bufio.Reader) (io.Reader, error) { return lz4.NewReader(r), nil }},
	{"zstd", []string{"\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18"}, func(r *bufio.Reader) (io.Reader, error) {
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1)) // which starts no goroutines, and needs no Close
	}},
	{"zip", []string{"PK\x03\x04"}, nil},
	{"7z", []string{"7z\xbc\xaf\x27\x1c"}, nil},
	{"rar", []string{"Rar!\x1a\x07"}, nil},
	{"compress (.Z)", []string{"\x1f\x9d"}, nil},
	{"lzma", []string{"\x5d\x00\x00??\xff\xff\xff"}, nil},
	{"lzip", []string{"LZIP\x01"}, nil},
	{"lzop", []string{"\x89LZO\x00"}, nil},
	{"snappy", []string{"\xff\x06\x00\x00sNaPpY"}, nil},
	{"zlib", []string{"\x78\x9c"}, nil},
}

// identify returns the format that r starts with, if any.
func identify(r *bufio.Reader) (*format, error) {
	for i, f := range formats {
		for _, signature := range f.signatures {
			if found, err := startsWith(r, signature); found {
				return &formats[i], nil
			} else if err != nil {
				return nil, err
			}
		}
	}
	return nil, nil
}

// unpack returns the text that raw holds in this format.
func (f *format) unpack(raw *bufio.Reader, fromConnection bool) (*bufio.Reader, error) {
	switch {
	case f.open == nil:
		return nil, fmt.Errorf("the data is %s, in which -match finds nothing; unpack it first", f.name)
	case fromConnection && f.name != "gzip": // in the others, the sender says how much memory it takes
		return nil, fmt.Errorf("the data is %s; a connection takes only text and gzip", f.name)
	}
	unpacked, err := f.open(raw)
	if err != nil {
		return nil, f.explain(err)
	}
	text := bufio.NewReader(&unpacker{format: f, text: unpacked})
	inner, err := identify(text)
	if inner != nil {
		return nil, fmt.Errorf("the data is %s inside %s, in which -match finds nothing; unpack it first", inner.name, f.name)
	}
	return text, err
}

// explain gives the format's name to an error of its library.
func (f *format) explain(err error) error {
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the %s data is cut off", f.name)
	case unlessEOF(err) != nil && !strings.Contains(err.Error(), f.name):
		return fmt.Errorf("%s: %w", f.name, err)
	}
	return err
}

// An unpacker repeats its first error. A peek at the text may use one up, and not every library says
// it again.
type unpacker struct {
	format *format
	text   io.Reader
	err    error
}

func (u *unpacker) Read(p []byte) (n int, err error) {
	if u.err == nil {
		n, err = u.text.Read(p)
		u.err = u.format.explain(err)
	}
	return n, u.err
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
