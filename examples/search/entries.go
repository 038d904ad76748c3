package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// An entry is a line of the file, or a request. An ID stays whatever JSON it was.
type entry struct {
	ID     json.RawMessage
	Vector []*float64 // pointers, or null would pass for 0
	K      int
}

// load reads JSON Lines, in UTF-8 or, after a byte order mark, UTF-16.
func (s *service) load(in io.Reader) error {
	text := transform.NewReader(in, unicode.BOMOverride(encoding.UTF8Validator))
	entries := json.NewDecoder(text)
	for {
		err := s.loadEntry(entries)
		if errors.Is(err, io.EOF) && len(s.ids) > 0 {
			return nil
		}
		if err != nil {
			return fmt.Errorf("entry %d: %w", len(s.ids)+1, err)
		}
	}
}

func (s *service) loadEntry(entries *json.Decoder) error {
	e, err := s.decode(entries)
	if err != nil {
		return err
	}
	if e.ID == nil {
		return errors.New(`it has no "id"`)
	}
	s.dims = len(e.Vector)
	s.ids = append(s.ids, e.ID)
	s.vectors = append(s.vectors, e.unitVector()...)
	return nil
}

// decode reads an entry, and checks its vector.
func (s *service) decode(entries *json.Decoder) (entry, error) {
	var e entry
	if err := entries.Decode(&e); err != nil {
		return entry{}, err
	}
	dims := s.dims
	if dims == 0 { // the file's first entry decides
		dims = min(max(len(e.Vector), 1), maxDims)
	}
	if len(e.Vector) != dims || slices.Contains(e.Vector, nil) {
		elements := english.Plural(len(e.Vector), "element", "")
		return entry{}, fmt.Errorf(`"vector" has %s, and must have %d, all numbers`, elements, dims)
	}
	return e, nil
}

// unitVector scales the vector to a length of one. A vector of zeros stays as it is.
func (e entry) unitVector() []float32 {
	largest := math.SmallestNonzeroFloat64
	for _, x := range e.Vector {
		largest = max(largest, math.Abs(*x))
	}
	length := 0.0 // as a multiple of largest, since the true length may be out of range
	for _, x := range e.Vector {
		length = math.Hypot(length, *x/largest)
	}
	unit := make([]float32, len(e.Vector))
	for i, x := range e.Vector {
		unit[i] = float32(*x / largest / max(length, 1))
	}
	return unit
}
