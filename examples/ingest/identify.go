package main

import (
	"bufio"
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/gabriel-vasile/mimetype"
)

const (
	headSize      = 512 // of an input's start, which is enough to name its format
	signatureSize = 8
)

// The kinds of input that can be searched without an unpacker.
const (
	plainText   = "text/plain"
	unnamedData = "application/octet-stream"
	tarArchive  = "application/x-tar"
)

// A head is the start of an input, and its media type.
type head struct {
	data []byte
	kind string
}

// identify consumes nothing. It waits for no more than a line, because more may be long in coming.
func identify(r *bufio.Reader) head {
	for n := 1; ; n = r.Buffered() + 1 {
		_, err := r.Peek(n)
		data, _ := r.Peek(min(r.Buffered(), headSize))
		h := head{data, mimetype.Detect(data).String()}
		hasLine := bytes.Contains(data, []byte("\n"))
		// Some signatures are words, such as BZh and MZ, but none of those formats is all printable.
		cutOff := err != nil && !hasLine && unpackers[h.kind] != nil
		if !bytes.ContainsFunc(data, isBinary) && h.wideEncoding() == "" && !cutOff {
			h.kind = plainText
		}
		named := h.kind != plainText && h.kind != unnamedData && len(data) >= 4 // UTF-32's mark starts with UTF-16's
		if named || hasLine || err != nil || len(data) == headSize {
			return h
		}
	}
}

func isBinary(r rune) bool { return r < ' ' && !strings.ContainsRune("\t\n\f\r\x1b", r) }

// startsAsText is false of a compressed format, and true of a log, even one with stray bytes further on.
func (h head) startsAsText() bool {
	stray := bytes.IndexRune(h.data, utf8.RuneError)
	return stray < 0 || stray >= signatureSize
}

// wideEncoding returns UTF-16 or UTF-32 if the text has such a byte-order mark.
func (h head) wideEncoding() string {
	_, charset, _ := strings.Cut(strings.ToUpper(h.kind), "CHARSET=")
	if !strings.HasPrefix(charset, "UTF-16") && !strings.HasPrefix(charset, "UTF-32") {
		return ""
	}
	return charset[:len("UTF-16")]
}

// checkSearchable says why a search of the bytes would miss the text, if it would. inside names any packing around them.
func (h head) checkSearchable(inside string) error {
	switch {
	case h.wideEncoding() != "":
		return fmt.Errorf("the text is %s, in which -match finds nothing; convert it with iconv -f %[1]s -t UTF-8", h.wideEncoding())
	case h.kind == unnamedData && !h.startsAsText():
		return fmt.Errorf("the data is binary%s, and in no format that ingest knows; if it is compressed, unpack it first", inside)
	case h.kind == unnamedData || h.kind == tarArchive || strings.HasPrefix(h.kind, "text/"):
		return nil
	}
	return fmt.Errorf("the data is %s%s, in which -match finds nothing; unpack or convert it first", shortName(h.kind), inside)
}

// shortName is what people call a media type.
func shortName(kind string) string {
	return strings.TrimPrefix(strings.TrimPrefix(kind, "application/"), "x-")
}
