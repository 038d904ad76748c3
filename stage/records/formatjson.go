package records

import (
	"encoding/json"
	"unicode/utf8"
	"unsafe"

	"github.com/clflow/clflow/internal/record"
	"github.com/clflow/clflow/stage"
)

// FormatJSON returns an object on a line for each struct, which [ParseJSON] reads back as the same record. NaN and the infinities
// are in quotes. A zero value that is tagged omitempty is left out. A string that is not UTF-8 is rejected.
func FormatJSON[T any](in *stage.Stream[T], opts ...Option) *stage.Stream[byte] {
	return formatWith(in, "FormatJSON", false, opts, func(s *schema, o *options) writer {
		w := &jsonWriter{schema: s, options: o}
		for _, f := range s.fields {
			w.keys = append(w.keys, append(appendQuoted(nil, f.name), ':'))
		}
		return w
	})
}

type jsonWriter struct {
	*schema
	*options
	keys  [][]byte // by field, with the colon
	value []byte
}

func (*jsonWriter) appendHeader(dst []byte) []byte { return dst }

func (w *jsonWriter) appendRecord(dst []byte, value unsafe.Pointer) ([]byte, *field) {
	dst, bad := w.appendObject(dst, w.top, value)
	return append(dst, '\n'), bad
}

func (w *jsonWriter) appendObject(dst []byte, fields []*field, value unsafe.Pointer) (_ []byte, bad *field) {
	dst = append(dst, '{')
	start := len(dst)
	for _, f := range fields {
		if f.isOmitted(value) {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst, bad = w.appendField(append(dst, w.keys[f.index]...), f, value)
		if bad != nil {
			return nil, bad
		}
	}
	return append(dst, '}'), nil
}

func (w *jsonWriter) appendField(dst []byte, f *field, value unsafe.Pointer) (_ []byte, bad *field) {
	switch {
	case f.isAbsent(value):
		return append(dst, "null"...), nil
	case f.kind == kindObject:
		return w.appendObject(dst, f.children, value)
	case f.kind == kindString:
		text := *record.At[string](value, f.inGo)
		if !utf8.ValidString(text) {
			return nil, f
		}
		return appendQuoted(dst, text), nil
	}
	var isText bool
	w.value, isText = f.appendValue(w.value[:0], value, w.zone)
	if isText {
		return appendQuoted(dst, unsafe.String(unsafe.SliceData(w.value), len(w.value))), nil
	}
	return append(dst, w.value...), nil
}

// needsEscape has the bytes that encoding/json escapes, or that begin a character which it does.
var needsEscape = func() (set [256]bool) {
	for c := range ' ' {
		set[c] = true
	}
	for _, c := range []byte("\"\\<>&\xE2") {
		set[c] = true
	}
	return set
}()

func appendQuoted(dst []byte, text string) []byte {
	for i := range len(text) {
		if needsEscape[text[i]] {
			quoted, _ := json.Marshal(text) // no string fails
			return append(dst, quoted...)
		}
	}
	dst = append(dst, '"')
	dst = append(dst, text...)
	return append(dst, '"')
}
