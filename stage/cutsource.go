package stage

import (
	"context"
	"encoding/binary"
	"errors"
	"reflect"
	"slices"

	"github.com/clflow/clflow/internal/record"
	"github.com/clflow/clflow/stage/internal/cut"
	"github.com/clflow/clflow/stage/internal/store"
)

// A cutSource gives chunks the pieces of a cutter.
type cutSource[T any] struct {
	Source[struct{}]
	sourceOptions
	stream  *Stream[T]
	filling *Filling // the current one
}

func newCutSource[T any](p *Pipeline, name string, chunkLen int, opts []SourceOption) *cutSource[T] {
	s, element := &cutSource[T]{stream: NewStream[T](p, chunkLen)}, reflect.TypeFor[T]()
	configure(p, name, &s.sourceOptions, opts)
	s.ElemSize = int(element.Size())
	s.Limit = chunkLen * int(element.Size())
	s.Overlap = s.overlap
	s.Stopped = func() bool {
		select {
		case <-p.stopped.Done():
			return true
		default:
			return false
		}
	}
	if record.Is(element) {
		s.Copy = func(dst, src []byte) int { return copy(store.Elements[T](dst), store.Elements[T](src)) * s.ElemSize }
		s.Clone = func(data []byte) []byte { return store.Bytes(slices.Clone(store.Elements[T](data))) }
	}
	switch {
	case s.Delimited && record.Is(element):
		p.Refuse("%s: Delimiter needs a stream of bytes, not of %v", name, element)
	case s.Linger < 0:
		p.Refuse("%s: Linger(%v) is negative", name, s.Linger)
	case s.Delimited && s.overlap > 0:
		p.Refuse("%s: Delimiter and Overlap cannot be combined, because the overlap would split a record", name)
	case s.Delimited && s.ElemSize != 1:
		p.Refuse("%s: Delimiter needs a stream of bytes, but an element has %d", name, s.ElemSize)
	case s.keyOf == nil:
	case s.search == nil:
		p.Refuse("%s: CutBy: the function is nil", name)
	case s.keyOf != element:
		p.Refuse("%s: CutBy's function takes %v, but the elements are %v", name, s.keyOf, element)
	case s.Delimited || s.overlap > 0:
		p.Refuse("%s: CutBy cannot be combined with Overlap or Delimiter; Windows keeps a history across groups", name)
	default:
		s.Pieces = keyedPieces
	}
	return s
}

func (s *cutSource[T]) add(input cut.Input) *Stream[T] {
	s.Reject = s.reject
	s.Watch = new(cut.Watch)
	s.Quiet = s.Watch.Quiet
	plain := cut.New(input, s.Rules)
	next, buffered := plain.Next, plain.Buffered
	if s.search != nil {
		groups := cut.NewGroups(plain, s.search)
		next, buffered = groups.Next, groups.Buffered
	}
	s.Streams, s.Buffered = []Port{s.stream}, buffered
	s.Fill = func(ctx context.Context, f *Filling) (none struct{}, _ error) {
		s.filling = f
		piece, err := next(ctx, store.Bytes(s.stream.Room(f)))
		s.stream.Commit(f, len(piece.Data)/s.ElemSize)
		f.key, f.endsGroup, f.CaughtUp = piece.Key, piece.Closing, piece.CaughtUp
		return none, err
	}
	AddSource(s.stream.Pipeline(), s.Source)
	return s.stream
}

// divisible gives the source a kind of piece that may be cut, unless its pieces end at records or groups.
func (s *cutSource[T]) divisible(kind Pieces) {
	if s.Pieces == Plain && !s.Delimited {
		s.Pieces = kind
	}
}

func (s *cutSource[T]) reject(bad cut.Bad) bool {
	if bad.CutShort {
		s.filling.Disconnect = func() {} // the source has ended already
	}
	return s.filling.Reject(recordError[T](bad))
}

func recordError[T any](bad cut.Bad) *RecordError {
	e := &RecordError{Line: bad.Line, Record: string(bad.Record), Err: bad.Err}
	if bad.IsElement {
		e.Record = store.Elements[T](bad.Record)[0]
	}
	if tooLong, ok := errors.AsType[*cut.TooLongError](bad.Err); ok {
		e.Err = (*RecordTooLongError)(tooLong)
	}
	return e
}

// refusePadding is for elements that pass as bytes. The other side would not know of padding that only Go's compiler adds.
func refusePadding[T any](p *Pipeline, name string) {
	refuseRecords[T](p, name)
	element := reflect.TypeFor[T]()
	if packed := binary.Size(new(T)); packed >= 0 && packed != int(element.Size()) {
		p.Refuse("%s: %v takes %d bytes in memory, and its fields only %d; spell out the padding with _ fields, or order them by size",
			name, element, element.Size(), packed)
	}
}
