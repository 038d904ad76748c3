package main

import (
	"bufio"
	"bytes"
	"fmt"
)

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

// startsWith waits for no more bytes than it needs, because they may be long in coming. A ? in
// prefix stands for any byte but a newline.
func startsWith(r *bufio.Reader, prefix string) (bool, error) {
	for i := range len(prefix) {
		start, err := r.Peek(i + 1)
		if err != nil {
			return false, unlessEOF(err)
		}
		if got := start[i]; got != prefix[i] && (prefix[i] != '?' || got == '\n') {
			return false, nil
		}
	}
	return true, nil
}
