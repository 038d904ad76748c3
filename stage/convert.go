package stage

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/clflow/clflow/internal/record"
	"github.com/clflow/clflow/stage/internal/store"
)

// Records are converted only where Go code takes or gives them. Other elements are their own rows.

// refuseRecords is for what shows or takes elements as they lie in memory.
func refuseRecords[T any](p *Pipeline, name string) {
	if element := reflect.TypeFor[T](); record.Is(element) {
		p.Refuse("%s: %s", name, noRawRecords(element))
	}
}

func noRawRecords(element reflect.Type) string {
	return element.String() + " has strings, bools, times or ints, so it has no raw bytes; Map it from or to sized numbers"
}

// elements returns the chunk's elements, which the host must have, with their texts.
func (s *Stream[T]) elements(c *Chunk) []T {
	rows := c.hostData(&s.stream)
	if s.layout == nil {
		return store.Elements[T](rows)
	}
	decoder := s.decoder(c)
	values := make([]T, len(rows)/s.elemSize)
	for i := range values {
		decoder.Decode(unsafe.Pointer(&values[i]), unsafe.Pointer(&rows[i*s.elemSize]))
	}
	return values
}

func (s *stream) decoder(c *Chunk) *record.Decoder {
	decoder := new(record.Decoder)
	decoder.Layout, _ = record.LayoutOf(s.goType) // NewStream has checked it
	for _, t := range s.texts {
		decoder.Texts = append(decoder.Texts, t.onHost(c))
	}
	return decoder
}

// emptyRoom returns a slice for a Go stage to append to: the store's own memory, where elements need no converting.
func (s *Stream[T]) emptyRoom(dst []byte) []T {
	if s.layout != nil {
		return []T{}
	}
	return store.Elements[T](dst)[:0]
}

// loaded is elements that the host has made for a chunk, and that may not be in its stores yet.
type loaded struct {
	stage      string
	stream     *stream
	rows, text []byte
}

// encode returns the rows and the text of values that have passed screen. It uses dst if that is large enough.
func (s *Stream[T]) encode(values []T, dst []byte) (l loaded, err error) {
	l = loaded{stage: s.name, stream: &s.stream}
	if s.layout == nil {
		l.rows = store.Bytes(values)
		return l, nil
	}
	var text record.Text
	if s.ownText != nil {
		text.ID = s.ownText.id
	}
	size := len(values) * s.elemSize
	l.rows = slices.Grow(dst[:0], size)[:size]
	for i := range values {
		s.layout.Encode(unsafe.Pointer(&l.rows[i*s.elemSize]), unsafe.Pointer(&values[i]), &text)
	}
	l.text, err = text.Bytes()
	return l, err
}

// flaw returns why no row can hold the value, or nil.
func (s *Stream[T]) flaw(value *T) *RecordError {
	if s.layout == nil {
		return nil
	}
	if field, err := s.layout.Check(unsafe.Pointer(value)); err != nil {
		return &RecordError{Line: -1, Field: field, Record: *value, Err: err}
	}
	return nil
}

// screen returns the values that rows can hold, up to any whose rejection ends the run.
func (s *Stream[T]) screen(values []T, reject func(i int, e *RecordError) bool) []T {
	first := -1
	for i := 0; s.layout != nil && first < 0 && i < len(values); i++ {
		if s.flaw(&values[i]) != nil {
			first = i
		}
	}
	if first < 0 {
		return values
	}
	good := slices.Clone(values[:first])
	for i := first; i < len(values); i++ {
		e := s.flaw(&values[i])
		if e == nil {
			good = append(good, values[i])
		} else if goOn := reject(i, e); !goOn {
			break
		}
	}
	return good
}

// loadOf is for the results of a Go stage.
func (s *Stream[T]) loadOf(c *Chunk, results []T, dst []byte) (loaded, error) {
	if c.slot.run.plan.answers && s.layout != nil {
		return s.encode(s.failOwnCalls(c, results), dst)
	}
	return s.encode(s.screen(results, func(_ int, e *RecordError) bool { return c.Reject(e) }), dst)
}

// failOwnCalls is screen for Serve, where each result must keep its place. One that no row can hold gives way to a zero.
func (s *Stream[T]) failOwnCalls(c *Chunk, results []T) []T {
	results = slices.Clone(results)
	for i := range results {
		if e := s.flaw(&results[i]); e != nil {
			c.failCall(i, e)
			clear(results[i : i+1])
		}
	}
	return results
}

// take puts what is loaded in the chunk's stores.
func (c *Chunk) take(l loaded) error {
	if own := l.stream.ownText; own != nil {
		if err := c.receive(own.stream, l.text); err != nil {
			return err
		}
	}
	return c.receive(l.stream, l.rows)
}

// A recordQueue has the records that a source has given and no chunk has taken. They wait as
// Go values, because a piece may be cut to keep sources in step, and a text cannot be.
type recordQueue[T any] struct {
	stream  *Stream[T]
	room    []T
	waiting []T
	seen    int64
}

// queue is a recordQueue of any element type.
type queue interface {
	// push takes the n records that Fill has committed, and returns how many of them are good.
	push(f *Filling, n int) int
	pop(n int, dst []byte) (loaded, error)
	// count returns where it counts the records that have been pushed.
	count() *int64
}

func (q *recordQueue[T]) count() *int64 { return &q.seen }

func (q *recordQueue[T]) push(f *Filling, n int) int {
	good := q.stream.screen(q.room[:n], func(i int, e *RecordError) bool {
		e.Line = q.seen + int64(i) + 1
		if m := f.Chunk.messages; m != nil {
			e.Line = m.Numbers[i]
		}
		goOn := f.Reject(e)
		f.cutShort = !goOn
		return goOn
	})
	q.seen += int64(n)
	q.waiting = append(q.waiting, good...)
	return len(good)
}

func (q *recordQueue[T]) pop(n int, dst []byte) (loaded, error) {
	l, err := q.stream.encode(q.waiting[:n], dst)
	q.waiting = slices.Delete(q.waiting, 0, n)
	return l, err
}
