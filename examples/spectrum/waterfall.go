package main

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// maxLevels bounds the memory of a waterfall and its picture, to about half a gigabyte.
var maxLevels = 1 << 26

// silence is the level of a bin that has no power at all.
const silence = -300

// A waterfall is rows of levels, in decibels below the loudest possible tone. Frequency rises along a row.
type waterfall struct {
	bins         int
	rate, centre float64 // in Hz
	rowTime      float64 // in seconds
	levels       []float32
}

func (w *waterfall) rows() int { return len(w.levels) / w.bins }

func (w *waterfall) frequency(column int) float64 {
	return w.centre + float64(column-w.bins/2)*w.rate/float64(w.bins)
}

// addRows takes powers in the order of an FFT, which has the negative frequencies last.
func (w *waterfall) addRows(powers []float32) error {
	for row := range slices.Chunk(powers, w.bins) {
		if len(w.levels)+w.bins > maxLevels {
			return fmt.Errorf("the output is full at %d rows; raise -sum, or lower -bins", w.rows())
		}
		if slices.ContainsFunc(row, isNoNumber) {
			return errors.New("some samples are infinite or NaN; check -format")
		}
		negative := (w.bins + 1) / 2
		for _, power := range slices.Concat(row[negative:], row[:negative]) {
			w.levels = append(w.levels, float32(max(10*math.Log10(float64(power)), silence)))
		}
	}
	return nil
}

func isNoNumber(x float32) bool { return math.IsNaN(float64(x)) || math.IsInf(float64(x), 0) }

func (w *waterfall) summary() string {
	peak := slices.Max(w.levels)
	at := w.frequency(slices.Index(w.levels, peak) % w.bins)
	return fmt.Sprintf("%s of %s; the peak is %.1f dB, at %s",
		english.Plural(w.rows(), "row", ""), humanize.SIWithDigits(w.rowTime, 2, "s"), peak, humanize.SIWithDigits(at, 6, "Hz"))
}

// writeCSV writes a column for each frequency, after one for the second at which the row starts.
func (w *waterfall) writeCSV(out io.Writer) error {
	table := csv.NewWriter(out)
	cells := []string{"seconds"}
	for column := range w.bins {
		cells = append(cells, strconv.FormatFloat(w.frequency(column), 'f', -1, 64))
	}
	_ = table.Write(cells) // Error reports it
	for row := range w.rows() {
		cells = append(cells[:0], strconv.FormatFloat(float64(row)*w.rowTime, 'g', 12, 64))
		for _, level := range w.levels[row*w.bins:][:w.bins] {
			cells = append(cells, strconv.FormatFloat(float64(level), 'f', 3, 32))
		}
		_ = table.Write(cells)
	}
	table.Flush()
	return table.Error()
}
