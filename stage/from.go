package stage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/stage/internal/cut"
	"github.com/clflow/clflow/stage/internal/store"
)

// A SourceOption sets how a source cuts its data into chunks.
type SourceOption func(*sourceOptions)

type sourceOptions struct {
	cut.Rules // as far as options set them
	overlap   int
	keyOf     reflect.Type // the element type of CutBy's function
	search    cut.Search
}

// Delimiter ends every chunk of a byte stream just after a b, so that no record is split. The bytes
// after the last b go to the front of the next chunk. A last record without its b is delivered too. One longer
// than chunkLen, counting its b, is rejected with a [*RecordTooLongError]: see [OnReject].
//
// At Stop, a Reader or a channel is read on to the end of its record; if it stays quiet for 300 ms, that is its last record.
// Any other that Stop cuts short is rejected, which does not fail the run. Delimiter cannot be combined with [Overlap].
func Delimiter(b byte) SourceOption {
	return func(o *sourceOptions) { o.Delimited, o.Delimiter = true, b }
}

// Overlap repeats, in front of each chunk, the n elements that came before it; before the first
// chunk they are zeros. They come on top of chunkLen. [Stream.At], the result of [Apply] and the
// stream's sinks include them. [Windows] does the same job for any stream, with less to get right.
func Overlap(n int) SourceOption {
	return func(o *sourceOptions) { o.overlap = n }
}

// Linger sends a partial chunk once its oldest data has waited for d, which bounds the latency of a
// quiet stream. It never splits an element or a record. It changes nothing for [FromFunc], whose
// chunks never wait.
func Linger(d time.Duration) SourceOption {
	return func(o *sourceOptions) { o.Lingers, o.Linger = true, d }
}

// CutBy divides the stream into groups, such as the readings of one minute. An element with a greater key
// than the current group's starts a new one, and one with a lesser key is rejected: see [OnReject]. No chunk spans two
// groups: see [Chunk.Key] and [Emit]. key is called once for each element, in order.
//
// CutBy is for a pipeline's only source, from [FromReader] or [FromChan], without [Overlap] or [Delimiter].
func CutBy[T any](key func(T) int64) SourceOption {
	return func(o *sourceOptions) {
		o.keyOf = reflect.TypeFor[T]()
		o.search = nil
		if key == nil {
			return
		}
		size := int(o.keyOf.Size())
		o.search = func(data []byte, current int64) (int, int64) {
			for i, element := range store.Elements[T](data) {
				if k := key(element); k != current {
					return i * size, k
				}
			}
			return len(data), current
		}
	}
}

// A RecordTooLongError reports a record that, with its [Delimiter], does not fit in a chunk.
type RecordTooLongError struct {
	Offset int64 // of the record's first byte in the stream
	Limit  int   // the source's chunkLen
}

func (e *RecordTooLongError) Error() string { return (*cut.TooLongError)(e).Error() }

// FromFunc adds a source that calls fill for each chunk, one call at a time. fill writes up to
// chunkLen elements to dst, which is the memory that the device reads, and returns how many. It must
// not keep dst. With [Delimiter], dst is the room left in the chunk, and fill is called again until
// the chunk holds a whole record.
//
// fill ends the stream with [io.EOF]; elements returned with it still count. Any other error ends
// the run. ctx ends on Stop. An error that wraps ctx's then counts as io.EOF, and any other only ends the stream.
// Run reports elements that came with such an error, and a call that is left behind half a second after Stop.
func FromFunc[T any](
	p *Pipeline, chunkLen int, fill func(ctx context.Context, c *Chunk, dst []T) (int, error), opts ...SourceOption,
) *Stream[T] {
	s := newCutSource[T](p, "FromFunc", chunkLen, opts)
	if fill == nil {
		p.Refuse("FromFunc: the function is nil")
	}
	if s.keyOf != nil {
		p.Refuse("FromFunc: CutBy cannot be combined with FromFunc, whose chunks carry the Vars of one call; use FromReader or FromChan")
	}
	if s.Delimited {
		NewState[byte](p, "Delimiter of FromFunc", 0) // it holds back the end of a message, which AfterSinks must not acknowledge
	}
	var withheld atomic.Pointer[error]
	s.Eager = true
	s.Close = func() error { return *cmp.Or(withheld.Load(), new(error)) }
	return s.add(cut.Func(func(ctx context.Context, room []byte) (int, error) {
		dst := store.Elements[T](room)
		n, err := fill(ctx, s.filling.Chunk, dst)
		switch {
		case err != nil && err != io.EOF && !errors.Is(err, ctx.Err()): //nolint:errorlint // one that wraps it is a failure
			if n > 0 { // they may be anything, and after Stop the error alone would pass
				withheld.Store(new(fmt.Errorf("the %d elements that fill returned with its error were not delivered: %w", n, err)))
			}
			return 0, err
		case n < 0 || n > len(dst):
			return 0, fmt.Errorf("%w: fill returned %d for a slice of %d elements", clmem.ErrInvalid, n, len(dst))
		}
		return n * s.ElemSize, err
	}))
}

// FromReader adds a source that reads elements from r, in the host's byte order, until [io.EOF].
// Without [Linger] or [CutBy], every chunk but the last is as full as it can be. An element that the input ends within is
// rejected with [io.ErrUnexpectedEOF]. What r delivered before an error still reaches the sinks. A struct must
// spell out any padding with _ fields, as encoding/binary needs it to.
//
// No datagram loses bytes, though it may continue in the next chunk. A Read that returns
// nothing is repeated; if for five seconds they all do so without waiting, the error is [io.ErrNoProgress].
//
// The pipeline owns r until Run returns, and does not close it. On Stop, cancellation or failure, a blocked Read is ended
// by SetReadDeadline, if r has that. Otherwise Run does not wait for it: it keeps valid memory, and its result is ignored.
func FromReader[T any](p *Pipeline, r io.Reader, chunkLen int, opts ...SourceOption) *Stream[T] {
	s := newCutSource[T](p, "FromReader", chunkLen, opts)
	if r == nil {
		p.Refuse("FromReader: the Reader is nil")
	}
	refusePadding[T](p, "FromReader")
	if file, ok := r.(*os.File); ok {
		if info, err := file.Stat(); err == nil {
			p.files = append(p.files, info) // so that no sink replaces it
		}
	}
	reader := cut.NewReader(r, s.Limit, s.Lingers, false)
	s.KeepsRoom = reader.MayKeepChunk()
	s.Close = func() error {
		reader.Buffered() // which ends a Read that a failure has left running
		return nil
	}
	s.divisible(Divisible)
	return s.add(reader)
}

// FromChan adds a source that receives slices from ch until it is closed. The pipeline owns what is
// sent: the sender must not change a slice afterwards. Each slice is a chunk, or several if it is
// longer than chunkLen. With [Linger], slices are packed together instead.
func FromChan[T any](p *Pipeline, ch <-chan []T, chunkLen int, opts ...SourceOption) *Stream[T] {
	s := newCutSource[T](p, "FromChan", chunkLen, opts)
	if ch == nil {
		p.Refuse("FromChan: the channel is nil")
	}
	s.Eager = !s.Lingers
	if s.Lingers {
		s.divisible(Divisible)
	} else {
		s.divisible(slicePieces)
	}
	return s.add(cut.Chan(ch, store.Bytes[T], s.Rules))
}
