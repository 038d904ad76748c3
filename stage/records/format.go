package records

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"time"
	"unsafe"

	"github.com/clflow/clflow/internal/record"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/internal/bridge"
	"github.com/clflow/clflow/stage/internal/checkpoint"
)

// A writer is a format's way to write a struct.
type writer interface {
	appendHeader(dst []byte) []byte
	// appendRecord returns the field whose string is not UTF-8, if any.
	appendRecord(dst []byte, value unsafe.Pointer) ([]byte, *field)
}

// formatWith adds a Go stage that writes each record. Floats and times in their shortest forms are no work for a kernel.
func formatWith[T any](
	in *stage.Stream[T], name string, isCSV bool, opts []Option, newWriter func(*schema, *options) writer,
) *stage.Stream[byte] {
	p := in.Pipeline()
	o := configure(p, name, opts)
	s, err := newSchema(reflect.TypeFor[T](), isCSV)
	if err != nil {
		p.Refuse("%s: %v", name, err)
		return stage.NewStream[byte](p, stage.AnyLength)
	}
	w, begun := newWriter(s, o), false
	out := stage.Host(in, name, func(_ context.Context, c *stage.Chunk, values []T, dst []byte) ([]byte, error) {
		if !begun && (len(values) > 0 || c.EndsInput()) { // an empty chunk may be another source's
			dst = w.appendHeader(dst)
			begun = true
		}
		if len(dst) > 0 {
			bridge.Of(in).MustArrive(c)
		}
		for i := range values {
			longer, bad := w.appendRecord(dst, unsafe.Pointer(&values[i]))
			if bad == nil {
				dst = longer
				continue
			}
			err := &valueError{*record.At[string](unsafe.Pointer(&values[i]), bad.inGo), errNotWritable}
			if goOn := c.Reject(&stage.RecordError{Line: -1, Field: bad.goName, Record: values[i], Err: err}); !goOn {
				break
			}
		}
		return dst, nil
	})
	bridge.Of(out).JoinPartitions()
	bridge.Of(out).Keep(bridge.Keeper{
		Kind: name,
		Declaration: func() string {
			return fmt.Sprintf("the fields %q\nthe header %q", namesOf(s.fields), w.appendHeader(nil))
		},
		Save: func(bridge.Work) (bridge.Snapshot, error) {
			return checkpoint.Snapshot(begun), nil
		},
		Restore: func(fields [][]byte) (err error) {
			begun, err = checkpoint.Restore[bool](fields)
			return err
		},
	})
	return out
}

var errNotWritable = &problem{text: "is not UTF-8; convert it in stage.Host, as with strings.ToValidUTF8"}

// isAbsent reports whether the field is a null.
func (f *field) isAbsent(value unsafe.Pointer) bool {
	return f.isNull() && !*record.At[bool](value, f.validInGo)
}

// isOmitted reports whether the field may be left out, since it would be read back the same.
func (f *field) isOmitted(value unsafe.Pointer) bool {
	switch {
	case !f.omitEmpty || f.kind == kindObject:
		return false
	case f.isNull():
		return f.isAbsent(value)
	case f.kind == kindFloat:
		return math.Float64bits(f.float(value)) == 0
	}
	return reflect.NewAt(f.goType, unsafe.Add(value, f.inGo)).Elem().IsZero()
}

func (f *field) float(value unsafe.Pointer) float64 {
	if f.goType.Size() == 4 {
		return float64(*record.At[float32](value, f.inGo))
	}
	return *record.At[float64](value, f.inGo)
}

// appendValue is for all but strings and structs. It reports whether JSON needs quotes around what it has written.
func (f *field) appendValue(dst []byte, value unsafe.Pointer, zone *time.Location) (_ []byte, isText bool) {
	switch f.kind {
	case kindBool:
		return strconv.AppendBool(dst, *record.At[bool](value, f.inGo)), false
	case kindFloat:
		return appendFloat(dst, f.float(value), 8*int(f.goType.Size()))
	case kindInt, kindUint:
		var bits uint64
		size := f.goType.Size()
		copy(unsafe.Slice((*byte)(unsafe.Pointer(&bits)), size), unsafe.Slice(record.At[byte](value, f.inGo), size))
		if unused := 64 - 8*size; f.kind == kindInt {
			return strconv.AppendInt(dst, int64(bits<<unused)>>unused, 10), false
		}
		return strconv.AppendUint(dst, bits, 10), false
	}
	return f.appendTime(dst, *record.At[time.Time](value, f.inGo), zone), f.kind != kindUnixTime
}

// appendFloat uses an exponent only for what is very large or very small, as JavaScript and encoding/json do.
func appendFloat(dst []byte, x float64, bits int) (_ []byte, isText bool) {
	switch size := math.Abs(x); {
	case math.IsNaN(x):
		return append(dst, "NaN"...), true
	case math.IsInf(x, 1):
		return append(dst, "Infinity"...), true
	case math.IsInf(x, -1):
		return append(dst, "-Infinity"...), true
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.AppendFloat(dst, x, 'g', -1, bits), false
	}
	return strconv.AppendFloat(dst, x, 'f', -1, bits), false
}
