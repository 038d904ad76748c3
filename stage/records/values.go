package records

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/clflow/clflow/internal/record"
)

// A valueError says what is wrong with the text of one value. It is put into words only if somebody asks.
type valueError struct {
	text    string
	problem error // the rest of a sentence about the text
}

func (e *valueError) Error() string { return excerpt(e.text) + " " + e.problem.Error() }
func (e *valueError) Unwrap() error { return e.problem }

// excerpt quotes the start of a text.
func excerpt(text string) string {
	const longest = 100
	if len(text) > longest {
		return fmt.Sprintf("%.*q…", longest, text)
	}
	return strconv.Quote(text)
}

// A problem is the rest of a sentence about a value, and matches an error of strconv.
type problem struct {
	text string
	is   error
}

func (p *problem) Error() string { return p.text }
func (p *problem) Unwrap() error { return p.is }

var (
	errNotInteger = &problem{"is no integer; for other values make the field a float64 or a string", strconv.ErrSyntax}
	errNotNumber  = &problem{"is no number; for units, thousands separators or other text make the field a string", strconv.ErrSyntax}
	errThousands  = &problem{"is ambiguous, since its mark may be for thousands or for decimals; " +
		"save it without thousands separators", strconv.ErrSyntax}
	errOtherMark = &problem{"has another decimal mark than the numbers before it; " +
		"save it with one mark, and no thousands separators", strconv.ErrSyntax}
	errNotBool  = &problem{"is no boolean; write true, false, yes, no, t, f, 1 or 0", strconv.ErrSyntax}
	errTooLarge = &problem{"does not fit the field's type; use a larger one", strconv.ErrRange}
	errNegative = &problem{"has a sign, and the field is unsigned; use a signed type", strconv.ErrSyntax}
	errNotUTF8  = errors.New("is not UTF-8; " + saveAsUTF8)
	errMissing  = errors.New("the value is missing; if it may be, make the field a sql.Null or tag it omitempty")
)

const saveAsUTF8 = "save the file as UTF-8 text, or convert it with iconv"

// A converter reads the values of one partition into rows. It is the authority on them: the kernels take only what they are sure it would.
type converter struct {
	zone *time.Location
	// mark is the decimal mark, or 0 while it may still be a point or a comma.
	mark          byte
	mayHaveCommas bool
	hasTabs       bool // whose users write thousands with commas as often as decimals

	layout []byte // room for that of a time
}

// set stores the value, and the bytes of a string in strings.
func (c *converter) set(row unsafe.Pointer, f *field, value []byte, strings *record.Text) error {
	var err error
	switch {
	case f.kind != kindString:
		value = trim(value)
		err = c.setOther(unsafe.Add(row, f.inRow), f, unsafe.String(unsafe.SliceData(value), len(value)))
	case utf8.Valid(value):
		*record.At[record.String](row, f.inRow) = record.Add(strings, value)
	default:
		err = errNotUTF8
	}
	if err != nil {
		return &valueError{string(value), err}
	}
	if f.isNull() {
		*record.At[bool](row, f.validInRow) = true
	}
	return nil
}

// trim is much faster than bytes.Trim where there is nothing to trim.
func trim(value []byte) []byte {
	if len(value) > 0 && value[0] > ' ' && value[len(value)-1] > ' ' {
		return value
	}
	return bytes.Trim(value, " \t")
}

// setOther must not keep text, which is the caller's memory.
func (c *converter) setOther(to unsafe.Pointer, f *field, text string) (err error) {
	switch f.kind {
	case kindBool:
		*(*bool)(to), err = parseBool(text)
		return err
	case kindTime:
		*(*record.Time)(to), err = c.parseTime(text)
		return err
	case kindLayoutTime:
		*(*record.Time)(to), err = parseLayout(f.layout, text, c.zone)
		return err
	}
	text, mark, err := c.withPoint(text)
	switch {
	case err != nil:
	case f.kind == kindUnixTime:
		*(*record.Time)(to), err = parseUnixTime(text, f.places)
	case f.kind == kindFloat:
		err = setFloat(to, text, f.goType.Bits())
	default:
		err = setInteger(to, text, f.goType.Bits(), f.kind == kindInt)
		if errors.Is(err, errNotInteger) && mark != 0 && mayBeThousands(text) {
			err = errThousands // the advice to make it a float would turn 1.200 into 1.2
		}
	}
	if err == nil && c.mark == 0 {
		c.mark = mark
	}
	return err
}

// withPoint returns a number with a point for its decimal mark, and which mark it had, if any.
func (c *converter) withPoint(text string) (_ string, mark byte, _ error) {
	if !c.mayHaveCommas {
		return text, 0, nil
	}
	i := strings.IndexAny(text, ".,")
	switch {
	case i < 0 || strings.ContainsAny(text[i+1:], ".,"):
		return text, 0, nil
	case c.mark != 0 && text[i] != c.mark:
		return "", 0, errOtherMark
	case text[i] == '.':
		return text, '.', nil
	}
	text = text[:i] + "." + text[i+1:]
	if c.mark == 0 && c.hasTabs && mayBeThousands(text) {
		return "", 0, errThousands
	}
	return text, ',', nil
}

// mayBeThousands reports whether a number's point stands where a separator of thousands could.
func mayBeThousands(text string) bool {
	whole, fraction, _ := strings.Cut(strings.TrimLeft(text, "+-"), ".")
	return len(fraction) == 3 && len(whole) >= 1 && len(whole) <= 3 && whole[0] != '0'
}

func parseBool(text string) (bool, error) {
	for i, word := range []string{"true", "false", "yes", "no", "t", "f", "1", "0"} {
		if len(text) == len(word) && strings.EqualFold(text, word) {
			return i%2 == 0, nil
		}
	}
	return false, errNotBool
}

func setFloat(to unsafe.Pointer, text string, bits int) error {
	for i := range len(text) {
		if text[i]|0x20 == 'x' || text[i] == '_' { // as strconv allows in Go's source
			return errNotNumber
		}
	}
	value, err := strconv.ParseFloat(text, bits)
	switch {
	case err != nil && math.IsInf(value, 0):
		return errTooLarge
	case err != nil:
		return errNotNumber
	case bits == 32:
		*(*float32)(to) = float32(value)
	default:
		*(*float64)(to) = value
	}
	return nil
}

func setInteger(to unsafe.Pointer, text string, bits int, signed bool) error {
	whole, zeros, _ := strings.Cut(text, ".")
	var value uint64
	var err error
	if signed {
		var n int64
		n, err = strconv.ParseInt(whole, 10, bits)
		value = uint64(n)
	} else {
		value, err = strconv.ParseUint(whole, 10, bits)
	}
	switch {
	case err == nil && zeros == "":
	case err != nil && !signed && strings.IndexAny(text, "+-") == 0:
		return errNegative
	case errors.Is(err, strconv.ErrRange):
		return errTooLarge
	case err != nil || strings.TrimLeft(zeros, "0") != "":
		return errNotInteger
	case len(zeros) == 3:
		return errThousands
	}
	copy(unsafe.Slice((*byte)(to), bits/8), unsafe.Slice((*byte)(unsafe.Pointer(&value)), 8)) // the low bytes come first
	return nil
}
