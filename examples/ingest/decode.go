package main

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
)

// decompress returns what r holds, unpacked if it is gzip.
func decompress(r io.Reader) (*bufio.Reader, error) {
	raw := bufio.NewReaderSize(r, readSize)
	if isGzip, err := startsWith(raw, "\x1f\x8b\x08"); !isGzip {
		return raw, err
	}
	return bufio.NewReader(&members{raw: raw}), nil
}

// members unpacks one gzip member after another. A gzip.Reader alone would hold back the end of one
// until the next had begun.
type members struct {
	raw    *bufio.Reader
	member gzip.Reader
	open   bool
}

func (m *members) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil {
		if !m.open {
			if err := m.member.Reset(m.raw); err != nil {
				return 0, err
			}
			m.member.Multistream(false)
		}
		n, err = m.member.Read(p)
		if m.open = !errors.Is(err, io.EOF); !m.open {
			err = nil
		}
	}
	return n, err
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
