package main

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"
)

// A format is a way to pack or encode a text, after which a search for its bytes finds nothing.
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
	{"UTF-32", []string{"\xff\xfe\x00\x00", "\x00\x00\xfe\xff"}, nil},
	{"UTF-16", []string{"\xff\xfe", "\xfe\xff"}, nil},
}

// unmarked has the patterns of zeros with which ASCII starts in UTF-16.
var unmarked = map[string]string{strings.Repeat("\x01\x00", 8): "UTF-16LE", strings.Repeat("\x00\x01", 8): "UTF-16BE"}

const convert = "%s, in which -match finds nothing; convert it with iconv -f %[1]s -t UTF-8"

// unpack returns the text of in, behind a buffer of that size, and the format that it was packed in, if any.
func (m *merger) unpack(in input, size int) (text *bufio.Reader, packed *format, err error) {
	text = bufio.NewReaderSize(&sticky{r: in}, size)
	found, inside := identify(text), ""
	if found != nil && found.open != nil {
		if in.connection && found.name != "gzip" { // in the others, the sender says how much memory it takes
			return nil, nil, fmt.Errorf("the data is %s; a connection takes only text and gzip", found.name)
		}
		unpacked, err := found.open(text)
		if err != nil {
			return nil, nil, found.explain(err)
		}
		text = bufio.NewReaderSize(&sticky{r: unpacked}, size)
		packed, found, inside = found, identify(text), " inside "+found.name
	}
	switch {
	case found != nil && strings.HasPrefix(found.name, "UTF"):
		return nil, nil, fmt.Errorf("the text is "+convert, found.name)
	case found != nil:
		return nil, nil, fmt.Errorf("the data is %s%s, in which -match finds nothing; unpack it first", found.name, inside)
	}
	// Without a mark UTF-16 is only a guess, and NUL bytes are welcome.
	start, _ := text.Peek(min(text.Buffered(), 16))
	if guess, ok := unmarked[string(bytes.Map(func(r rune) rune { return min(r, 1) }, start))]; ok {
		m.console.say("%s: this looks like %s", in.name, fmt.Sprintf(convert, guess))
	}
	return text, packed, nil
}

// identify returns the format that r starts with, if any.
func identify(r *bufio.Reader) *format {
	for i, f := range formats {
		if slices.ContainsFunc(f.signatures, func(signature string) bool { return startsWith(r, signature) }) {
			return &formats[i]
		}
	}
	return nil
}

// startsWith waits for no more bytes than it needs, because they may be long in coming. A ? in
// prefix stands for any byte but a newline.
func startsWith(r *bufio.Reader, prefix string) bool {
	for i := range len(prefix) {
		start, err := r.Peek(i + 1)
		if err != nil || start[i] != prefix[i] && (prefix[i] != '?' || start[i] == '\n') {
			return false
		}
	}
	return true
}

// explain gives the format's name, if there is one, to an error of its library.
func (f *format) explain(err error) error {
	switch {
	case f == nil || err == nil:
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the %s data is cut off", f.name)
	case !strings.Contains(err.Error(), f.name):
		return fmt.Errorf("%s: %w", f.name, err)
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
