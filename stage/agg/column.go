package agg

import (
	"fmt"
	"math"
	"reflect"
	"unsafe"

	"github.com/clflow/clflow/internal/record"
)

// A column is a field of the rows.
type column struct {
	definition
	name   string
	goType reflect.Type
	inRow  reflect.Type // which is T in code

	// If it is a sql.Null, these are of its V.
	value  reflect.Type
	at     uintptr
	isNull bool
	valid  uintptr

	gives string // the kinds of value that its codes give, for a Checkpoint

	// write sets the value in a row, and reports whether there is one.
	write func(row unsafe.Pointer, r *result) (valid bool, _ error)
}

func newColumn(field, inRow reflect.StructField, d definition) *column {
	c := &column{definition: d, name: field.Name, goType: field.Type, inRow: inRow.Type, value: inRow.Type, at: inRow.Offset}
	if record.IsNull(c.inRow) {
		c.value, c.isNull, c.valid = c.inRow.Field(0).Type, true, c.at+c.inRow.Field(1).Offset
	}
	return c
}

func (c *column) title() string { return fmt.Sprintf("the %s for %s", c.verb, c.name) }

func (c *column) codes() []string {
	switch c.verb {
	case count:
		return nil
	case last:
		return []string{c.code, c.by}
	}
	return []string{c.code}
}

func (c *column) isFloat() bool { return reflect.Zero(c.value).CanFloat() }

func (c *column) isInteger() bool {
	zero := reflect.Zero(c.value)
	return (zero.CanInt() || zero.CanUint()) && c.value != record.TimeType && c.value != record.BoolType
}

func (c *column) isNumber() bool { return c.isFloat() || c.isInteger() }

// check refuses a field whose type cannot hold what it is defined as.
func (c *column) check() error {
	var fits bool
	var wanted string
	switch isTime := c.value == record.TimeType; c.verb {
	case key:
		fits = c.isInteger() || isTime || c.value == record.BoolType || c.value == record.StringType
		wanted = "an integer, a string, a bool or a time"
	case count, sum:
		fits, wanted = c.isNumber(), "a number"
	case least, greatest:
		fits, wanted = c.isNumber() || isTime, "a number or a time"
	case mean, quantile:
		fits, wanted = c.isFloat(), "a float"
	case window:
		fits, wanted = isTime, "a time.Time"
	case fold:
		fits, wanted = c.value == c.folded, c.folded.String()
	case last:
		fits = true
	}
	switch {
	case c.verb == fold && record.Is(c.folded):
		return fmt.Errorf("%s is a record, which an Op cannot combine; use sized numbers, and arrays and structs of them", c.folded)
	case !fits:
		return fmt.Errorf("the field is of type %s, and must be %s", c.goType, wanted)
	case c.verb == quantile && !(c.q >= 0 && c.q <= 1):
		return fmt.Errorf("q is %v, and must be from 0 to 1", c.q)
	case c.verb == fold:
		return c.op.Err()
	}
	return nil
}

// A class says how to read the 64 bits of a number. Kernels have a function for each.
type class string

const (
	signed   class = "signed"
	unsigned class = "unsigned"
	float    class = "float"
)

const signBit = 1 << 63

// fromRank undoes the kernels' rank.
func (k class) fromRank(rank uint64) (bits uint64) {
	switch {
	case k == unsigned:
		return rank
	case k == signed || rank >= signBit:
		return rank ^ signBit
	}
	return ^rank
}

func (k class) float(bits uint64) float64 {
	switch k {
	case signed:
		return float64(int64(bits))
	case unsigned:
		return float64(bits)
	}
	return math.Float64frombits(bits)
}

func (k class) whole(bits uint64) whole {
	if k == signed {
		return whole{bits, uint64(int64(bits) >> 63)}
	}
	return whole{low: bits}
}

func (c *column) setNumber(row unsafe.Pointer, k class, bits uint64) error {
	if k == float {
		return c.setFloat(row, k.float(bits))
	}
	return c.setWhole(row, k.whole(bits))
}

func (c *column) setFloat(row unsafe.Pointer, x float64) error {
	switch kind := c.value.Kind(); {
	case kind == reflect.Float64:
		*record.At[float64](row, c.at) = x
	case kind == reflect.Float32 && (math.IsInf(x, 0) || !math.IsInf(float64(float32(x)), 0)):
		*record.At[float32](row, c.at) = float32(x)
	case kind == reflect.Float32 || x != math.Trunc(x) || x < math.MinInt64 || x >= 1<<64:
		return c.misfit(x)
	case x < 0:
		return c.setWhole(row, signed.whole(uint64(int64(x))))
	default:
		return c.setWhole(row, whole{low: uint64(x)})
	}
	return nil
}

func (c *column) setWhole(row unsafe.Pointer, w whole) error {
	kind := c.value.Kind()
	if kind == reflect.Float32 || kind == reflect.Float64 {
		return c.setFloat(row, w.scaled(0, 1))
	}
	unused := 64 - 8*c.value.Size()
	kept := whole{low: w.low << unused >> unused}
	if kind >= reflect.Int && kind <= reflect.Int64 {
		kept = signed.whole(uint64(int64(w.low<<unused) >> unused))
	}
	if kept != w {
		return c.misfit(w)
	}
	c.setBytes(row, unsafe.Slice((*byte)(unsafe.Pointer(&w.low)), 8)) // every device is little-endian, and so is its host
	return nil
}

func (c *column) setBytes(row unsafe.Pointer, value []byte) {
	copy(unsafe.Slice(record.At[byte](row, c.at), c.value.Size()), value)
}

func (c *column) misfit(value any) error {
	return fmt.Errorf("%s is %v, which does not fit its field of type %s", c.title(), value, c.goType)
}

// bytesOf returns the memory that a pointer points to.
func bytesOf(pointer reflect.Value) []byte {
	return unsafe.Slice((*byte)(pointer.UnsafePointer()), pointer.Type().Elem().Size())
}
