// Package agg sums up streams of records by keys and by windows of event time.
//
// [Group] gives the rows that a plain loop over the records would, whatever the chunks' lengths.
package agg

import (
	"errors"
	"reflect"
	"time"

	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/expr"
)

// Fields says how to compute a row. It has one Field for each field of the row's struct, by its name.
type Fields map[string]Field

// A Field is a [Window], or comes from one of this package's functions.
//
// Its code is that of [stage.Map], in which T is the type of the row's field. So (T){v, cond} makes a sql.Null, whose V then has
// 64 bits. What the code gives is not converted to the field's type before the end, and a result that this cannot hold fails the run.
// A null is skipped, but by Key and Last. A field that is a sql.Null is null if all were skipped.
type Field interface{ define() definition }

type verb string

const (
	key      verb = "Key"
	count    verb = "Count"
	sum      verb = "Sum"
	least    verb = "Min"
	greatest verb = "Max"
	mean     verb = "Mean"
	quantile verb = "Quantile"
	last     verb = "Last"
	fold     verb = "Fold"
	window   verb = "Window"
)

// A definition is any Field.
type definition struct {
	verb     verb
	code, by string
	q        float64
	op       *expr.Op
	folded   reflect.Type
	window   Window
}

func (d definition) define() definition { return d }

// Key gives each value its own rows. Its field is an integer, a string, a bool or a time, or a sql.Null of one.
// A float is rounded down.
func Key(code string) Field { return definition{verb: key, code: code} }

// Count counts the records. To count only some, Sum a condition.
func Count() Field { return definition{verb: count} }

// Sum adds up numbers. Integers are added exactly, and a field that is an integer refuses floats.
// A sum of floats is nearly always the exact one, rounded once. It errs by at most 10⁻⁹ times the sum of their magnitudes.
func Sum(code string) Field { return definition{verb: sum, code: code} }

// Min takes the least number or time. It skips NaN, and gives that if there is nothing else.
// If the code gives a sql.Null, the field must be one. That also holds for Max, Mean and Quantile.
func Min(code string) Field { return definition{verb: least, code: code} }

// Max takes the greatest, and is otherwise like [Min].
func Max(code string) Field { return definition{verb: greatest, code: code} }

// Mean is the [Sum] over the number of values. Its field is a float.
func Mean(code string) Field { return definition{verb: mean, code: code} }

// Quantile is within 1% of the value at rank ⌈q·n⌉ among the n values, or at rank 1 if q is 0. Its field is a float.
// It treats NaN as [Min] does. Its memory follows the range of the values, and not their number.
func Quantile(code string, q float64) Field { return definition{verb: quantile, code: code, q: q} }

// Last takes a value, of any type that code can give, from the record for which by, a number or a time, is greatest. A
// null or a NaN is least. Of equals the later wins, and among partitions any may.
func Last(code, by string) Field { return definition{verb: last, code: code, by: by} }

// Fold combines values with op, which must be commutative. Its field is an A, which is no record, or a sql.Null of one.
func Fold[A any](code string, op ops.Op[A]) Field {
	return definition{verb: fold, code: code, op: expr.OpOf(op), folded: reflect.TypeFor[A]()}
}

// A Window is the Field that divides time. Its field is a [time.Time], and gets the window's start.
//
// Each partition has a clock: the latest time that two of its records in a row have both reached, so one wrong time moves nothing.
// A time up to a day ahead of the wall clock counts as the wall clock's, and the clock passes over any later one.
// A window closes when the clock of every partition that has not ended is Late or more past its end.
//
// A record is rejected with [ErrLate] if the clock of its own partition is that far past the end of the
// record's first window, or if that window has closed. A record whose Time is null or zero is rejected too.
//
// If the records are the rows of another Group, with at most Filters between, and Time is just that Group's Window
// field, the clock is the start of the first window that it has yet to give. No Late then means zero.
type Window struct {
	Time string // code that gives the record's time: a time.Time, or nanoseconds since 1970
	// Windows begin at multiples of Hop since 1970. Hop divides Size, at most 4,096 times. No Hop means Size.
	Size, Hop time.Duration
	// Late is how long a window waits for stragglers. None means until the input ends, which is refused if that never happens.
	Late time.Duration
	// Idle is how long a partition may give no record, and have none waiting to be read, before windows stop waiting for it.
	// Records that are rejected, or over a day in the future, do not count.
	// While that is so of all, time runs on at the wall clock's rate. None means that time stands still while input does.
	Idle time.Duration
}

func (w Window) define() definition { return definition{verb: window, code: w.Time, window: w} }

// ErrLate is the Err of a [stage.RecordError] for a record that has come too late for its [Window].
var ErrLate = errors.New("the record is late")
