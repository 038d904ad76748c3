package records

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/clflow/clflow/internal/record"
	"github.com/clflow/clflow/stage"
)

// FormatCSV returns a header, even with no records, and a row for each struct. [ParseCSV] reads them back as
// the same records, with two exceptions. A row of nothing but null strings is blank. And unless there is [Verbatim],
// a string that a spreadsheet would run gets a ' in front: one that starts with =, +, -, @, a tab or a CR, and is more than
// a lone sign or a number. A string that is not UTF-8 is rejected.
func FormatCSV[T any](in *stage.Stream[T], opts ...Option) *stage.Stream[byte] {
	return formatWith(in, "FormatCSV", true, opts, func(s *schema, o *options) writer {
		w := &csvWriter{schema: s, options: o, separator: o.separators[0]}
		special := "\"\r\n" + o.separators[:1]
		if len(s.fields) == 1 {
			special += usualSeparators // the header will not tell which it is
		}
		for _, c := range []byte(special) {
			w.special[c] = true
		}
		return w
	})
}

type csvWriter struct {
	*schema
	*options
	separator byte
	special   [256]bool // the bytes that need quotes
	value     []byte
}

func (w *csvWriter) appendHeader(dst []byte) []byte {
	if w.noHeader {
		return dst
	}
	for _, f := range w.fields {
		dst = append(w.appendCell(dst, f.name), w.separator)
	}
	dst[len(dst)-1] = '\n'
	return dst
}

func (w *csvWriter) appendRecord(dst []byte, value unsafe.Pointer) ([]byte, *field) {
	start := len(dst)
	for _, f := range w.fields {
		switch {
		case f.isAbsent(value), f.kind >= kindTime && f.isOmitted(value):
		case f.kind != kindString:
			w.value, _ = f.appendValue(w.value[:0], value, w.zone)
			dst = w.appendCell(dst, unsafe.String(unsafe.SliceData(w.value), len(w.value)))
		default:
			text := *record.At[string](value, f.inGo)
			if !utf8.ValidString(text) {
				return nil, f
			}
			dst = w.appendString(dst, text, f.isNull())
		}
		dst = append(dst, w.separator)
	}
	dst[len(dst)-1] = '\n'
	if len(dst)-start > len(w.fields) {
		return dst, nil
	}
	// Quotes keep the row from being blank. Only to a null string do they mean something else.
	if i := slices.IndexFunc(w.fields, func(f *field) bool { return f.kind != kindString || !f.isNull() }); i >= 0 {
		dst = slices.Insert(dst, start+i, '"', '"')
	}
	return dst, nil
}

func (w *csvWriter) appendString(dst []byte, text string, mayBeNull bool) []byte {
	switch {
	case text == "" && mayBeNull:
		return append(dst, `""`...)
	case !w.verbatim && isFormula(text):
		return w.appendCell(dst, "'"+text)
	}
	return w.appendCell(dst, text)
}

func isFormula(text string) bool {
	if text == "" || strings.IndexByte("=+-@\t\r", text[0]) < 0 || text == "+" || text == "-" || text == "=" || text == "@" {
		return false
	}
	_, err := strconv.ParseFloat(text, 64)
	return err != nil || strings.Trim(text, "0123456789.eE+-") != ""
}

func (w *csvWriter) appendCell(dst []byte, text string) []byte {
	quoted := strings.HasPrefix(text, " ") || strings.HasPrefix(text, byteOrderMark)
	for i := 0; i < len(text) && !quoted; i++ {
		quoted = w.special[text[i]]
	}
	if !quoted {
		return append(dst, text...)
	}
	dst = append(dst, '"')
	dst = append(dst, strings.ReplaceAll(text, `"`, `""`)...)
	return append(dst, '"')
}
