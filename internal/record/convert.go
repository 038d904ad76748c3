package record

import (
	"fmt"
	"math"
	"slices"
	"time"
	"unsafe"
)

// A Text gathers the bytes of strings on the host.
type Text struct {
	ID    uint32
	bytes []byte
}

// ErrTooMuchText is for strings that one buffer cannot hold.
var ErrTooMuchText = fmt.Errorf("the strings take more than %d bytes; use shorter chunks", MaxText)

// Add copies s into t. If there is too much, Bytes says so.
func Add[S string | []byte](t *Text, s S) String {
	if len(s) == 0 {
		return String{}
	}
	added := String{At: uint32(len(t.bytes)), Len: uint32(len(s)), Text: t.ID}
	t.bytes = append(t.bytes, s...)
	return added
}

// Bytes returns the text with its slack, or nil if it is empty. That is valid until t changes.
func (t *Text) Bytes() ([]byte, error) {
	switch n := len(t.bytes); {
	case n == 0:
		return nil, nil
	case n > MaxText-Slack:
		return nil, ErrTooMuchText
	}
	t.bytes = slices.Grow(t.bytes, Slack)
	return append(t.bytes, make([]byte, Slack)...), nil
}

// Grow makes room for n more bytes.
func (t *Text) Grow(n int) { t.bytes = slices.Grow(t.bytes, n) }

var earliest, latest = time.Unix(0, math.MinInt64+1), time.Unix(0, math.MaxInt64)

// TimeOf returns t as a row holds it.
func TimeOf(t time.Time) (Time, error) {
	switch {
	case t.IsZero():
		return ZeroTime, nil
	case t.Before(earliest) || t.After(latest):
		return 0, fmt.Errorf("the time %s is outside the range from 1677-09-21 to 2262-04-11", t.Format(time.RFC3339))
	}
	return Time(t.UnixNano()), nil
}

// Go returns the time in UTC.
func (t Time) Go() time.Time {
	if t == ZeroTime {
		return time.Time{}
	}
	return time.Unix(0, int64(t)).UTC()
}

// At returns the T at an offset in a row or a value.
func At[T any](base unsafe.Pointer, offset uintptr) *T { return (*T)(unsafe.Add(base, offset)) }

func bytesAt(base unsafe.Pointer, offset, size uintptr) []byte {
	return unsafe.Slice(At[byte](base, offset), size)
}

// Check returns the field, and the reason, for which no row can hold the value.
func (l *Layout) Check(value unsafe.Pointer) (field string, err error) {
	for i := range l.leaves {
		part := &l.leaves[i]
		if part.kind != TimeType || part.nullable && !*At[bool](value, part.validInGo) {
			continue
		}
		if _, err := TimeOf(*At[time.Time](value, part.inGo)); err != nil {
			return part.field, err
		}
	}
	return "", nil
}

// Encode writes the row of a value that has passed Check, and adds its strings to text.
func (l *Layout) Encode(row, value unsafe.Pointer, text *Text) {
	clear(bytesAt(row, 0, l.Row.Size()))
	for i := range l.leaves {
		switch part := &l.leaves[i]; {
		case part.nullable && !*At[bool](value, part.validInGo):
			if part.kind == TimeType {
				*At[Time](row, part.inRow) = ZeroTime
			}
		case part.kind == nil:
			copy(bytesAt(row, part.inRow, part.size), bytesAt(value, part.inGo, part.size))
		case part.kind == StringType:
			*At[String](row, part.inRow) = Add(text, *At[string](value, part.inGo))
		case part.kind == BoolType:
			*At[bool](row, part.inRow) = *At[bool](value, part.inGo)
		default:
			*At[Time](row, part.inRow), _ = TimeOf(*At[time.Time](value, part.inGo))
		}
	}
}

// Texts are the texts into which some rows point.
type Texts []HostText

// A HostText is a text whose bytes the host has.
type HostText struct {
	ID    uint32
	Bytes []byte
}

// Of returns the bytes of s, which are part of a text.
func (all Texts) Of(s String) []byte {
	if s.Len == 0 {
		return nil
	}
	i := slices.IndexFunc(all, func(t HostText) bool { return t.ID == s.Text })
	return all[i].Bytes[s.At:][:s.Len]
}

// slabSize is how many bytes of strings share an allocation. One for each would be slow, and
// with one for a whole chunk, a string that is kept would keep megabytes alive.
const slabSize = 1 << 10

// A Decoder turns rows into Go values, whose strings are copies.
type Decoder struct {
	Layout *Layout
	Texts  Texts
	slab   []byte
}

// Decode sets a value that is zero.
func (d *Decoder) Decode(value, row unsafe.Pointer) {
	for i := range d.Layout.leaves {
		switch part := &d.Layout.leaves[i]; {
		case part.nullable && *At[Bool](row, part.validInRow) == 0:
		case part.kind == nil:
			copy(bytesAt(value, part.inGo, part.size), bytesAt(row, part.inRow, part.size))
		case part.kind == StringType:
			*At[string](value, part.inGo) = d.clone(d.Texts.Of(*At[String](row, part.inRow)))
		case part.kind == BoolType:
			*At[bool](value, part.inGo) = *At[Bool](row, part.inRow) != 0
		default:
			*At[time.Time](value, part.inGo) = At[Time](row, part.inRow).Go()
		}
	}
}

func (d *Decoder) clone(s []byte) string {
	if len(s) == 0 || len(s) > slabSize/4 {
		return string(s)
	}
	if len(s) > len(d.slab) {
		d.slab = make([]byte, slabSize)
	}
	cloned := unsafe.String(&d.slab[0], copy(d.slab, s))
	d.slab = d.slab[len(s):]
	return cloned
}
