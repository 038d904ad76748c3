package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/agg"
)

// patience is how long word of late records waits for a minute to go with.
const patience = 10 * time.Second

// A report writes the rows, and tells what is left out of them.
type report struct {
	csv *bufio.Writer
	log *log.Logger

	late, timeless atomic.Int64 // records since the last look
	isCut          atomic.Bool  // the file ends within a record

	told                 time.Time
	lateInOpen           int64 // they go with the minute that was open when they came
	counted, allTimeless int64
}

func newReport(stdout io.Writer, log *log.Logger) *report {
	r := &report{csv: bufio.NewWriterSize(stdout, 64<<10), log: log, told: time.Now()}
	fmt.Fprintln(r.csv, "minute,sensor,count,mean,least,greatest")
	return r
}

func (r *report) reject(e *stage.RecordError) error {
	switch {
	case errors.Is(e, agg.ErrLate):
		r.late.Add(1)
	case !errors.Is(e, io.ErrUnexpectedEOF):
		r.timeless.Add(1)
	case e.Partition != "":
		r.log.Print(e.Partition, " ends within a record; all before it are counted")
	default:
		r.isCut.Store(true)
	}
	return nil
}

func (r *report) write(_ context.Context, _ *stage.Chunk, summaries []summary) error {
	if len(summaries) == 0 && time.Since(r.told) > patience {
		r.tell("", 0, 0)
	}
	for len(summaries) > 0 {
		summaries = r.writeMinute(summaries)
	}
	r.lateInOpen += r.late.Swap(0)
	return r.csv.Flush()
}

// writeMinute writes the first, and returns the others.
func (r *report) writeMinute(summaries []summary) []summary {
	minute := summaries[0].Minute
	when := minute.Format(time.RFC3339)
	var unknown, infinite int64
	for len(summaries) > 0 && summaries[0].Minute.Equal(minute) {
		s := summaries[0]
		summaries = summaries[1:]
		r.counted += s.Count
		switch s.Sensor {
		case unknownSensor:
			unknown = s.Count
		case notFinite:
			infinite = s.Count
		default:
			row := s.appendTo(r.csv.AvailableBuffer(), when)
			_, _ = r.csv.Write(row) // Flush has the error
		}
	}
	r.tell(when+": ", unknown, infinite)
	return summaries
}

func (s summary) appendTo(row []byte, when string) []byte {
	row = append(row, when...)
	row = append(row, ',')
	row = strconv.AppendInt(row, s.Sensor, 10)
	row = append(row, ',')
	row = strconv.AppendInt(row, s.Count, 10)
	row = append(row, ',')
	row = strconv.AppendFloat(row, s.Mean, 'g', 7, 64)
	row = append(row, ',')
	row = strconv.AppendFloat(row, float64(s.Least), 'g', -1, 32)
	row = append(row, ',')
	row = strconv.AppendFloat(row, float64(s.Greatest), 'g', -1, 32)
	return append(row, '\n')
}

func (r *report) tell(prefix string, unknown, infinite int64) {
	late := r.lateInOpen
	r.lateInOpen = 0
	r.told = time.Now()
	if unknown+infinite+late > 0 {
		r.log.Printf("%srecords left out: %d beyond -sensors, %d NaN or infinite, %d later than -late", prefix, unknown, infinite, late)
	}
	timeless := r.timeless.Swap(0)
	r.allTimeless += timeless
	if timeless > 0 {
		r.log.Printf("records left out: %d with a time outside the years 1678 to 2261; times are Unix milliseconds", timeless)
	}
}

// finish is for after the run, and returns what was wrong with its input.
func (r *report) finish() error {
	r.lateInOpen += r.late.Swap(0)
	r.tell("", 0, 0)
	err := r.csv.Flush()
	switch {
	case err != nil:
		return err
	case r.allTimeless > r.counted:
		return errors.New("most of the input has no possible time; a record is 16 bytes, not text, and -h shows its form")
	case r.isCut.Load():
		return errors.New("the input ends within a record; all before it are counted")
	}
	return nil
}
