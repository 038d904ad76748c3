package stage

import (
	"context"
	"io"
	"math"
	"reflect"
	"time"

	"github.com/clflow/clflow/stage/internal/cut"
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
// after the last b go to the front of the next chunk. A last record without its b is delivered too,
// also on Stop. A record longer than chunkLen, counting its b, ends the run with a
// [*RecordTooLongError]. Delimiter cannot be combined with [Overlap].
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
// than the current group's starts a new one, and one with a lesser key stays in it. No chunk spans two
// groups: see [Chunk.Key] and [Emit]. key is called once for each element, in order.
//
// CutBy is for a pipeline's only source, from [FromReader] or [FromChan], without [Overlap] or [Delimiter].
func CutBy[T any](key func(T) int64) SourceOption {
	return func(o *sourceOptions) {
		if o.keyOf, o.search = reflect.TypeFor[T](), nil; key == nil {
			return
		}
		size := int(o.keyOf.Size())
		o.search = func(data []byte, current int64) (int, int64) {
			for i, element := range asElements[T](data) {
				if k := key(element); k > current {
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
// the run. ctx ends on Stop. An error that wraps ctx's then counts as io.EOF, and any other ends the
// stream without that call's elements. A call that is still running half a second after ctx has ended
// is left behind, and its result is ignored.
func FromFunc[T any](p *Pipeline, chunkLen int, fill func(ctx context.Context, c *Chunk, dst []T) (int, error), opts ...SourceOption) *Stream[T] {
	st, s := addCutSource[T](p, chunkLen, opts)
	if fill == nil {
		p.refuse("%s: the function is nil", st.name)
	}
	if s.keyOf != nil {
		p.refuse("%s: CutBy cannot be combined with FromFunc, whose chunks carry the Vars of one call; use FromReader or FromChan", st.name)
	}
	s.input, s.Eager = &funcInput[T]{supply: s, stop: &p.stop, fill: fill}, true
	return st
}

// FromReader adds a source that reads elements from r, in the host's byte order, until [io.EOF].
// Without [Linger] or [CutBy], every chunk but the last is as full as it can be. Input that ends within an
// element is [io.ErrUnexpectedEOF]. What r delivered before an error still reaches the sinks.
//
// No datagram that fits a chunk loses bytes, though it may continue in the next chunk. A Read that returns
// nothing is repeated; if for five seconds they all do so without waiting, the error is [io.ErrNoProgress].
//
// The pipeline owns r until Run returns, and does not close it. On Stop, cancellation or failure, Run
// does not wait for a Read that is blocked: the Read keeps valid memory, and its result is ignored.
func FromReader[T any](p *Pipeline, r io.Reader, chunkLen int, opts ...SourceOption) *Stream[T] {
	st, s := addCutSource[T](p, chunkLen, opts)
	if r == nil {
		p.refuse("%s: the Reader is nil", st.name)
	}
	reader := cut.NewReader(r, chunkLen*st.elemSize, s.Lingers, p.stop.raised)
	s.input, st.outlivesRun = reader, reader.MayKeepChunk()
	return st
}

// FromChan adds a source that receives slices from ch until it is closed. The pipeline owns what is
// sent: the sender must not change a slice afterwards. Each slice is a chunk, or several if it is
// longer than chunkLen. With [Linger], slices are packed together instead.
func FromChan[T any](p *Pipeline, ch <-chan []T, chunkLen int, opts ...SourceOption) *Stream[T] {
	st, s := addCutSource[T](p, chunkLen, opts)
	if ch == nil {
		p.refuse("%s: the channel is nil", st.name)
	}
	s.input, s.Eager = cut.Chan(ch, asBytes[T]), !s.Lingers
	return st
}

func addCutSource[T any](p *Pipeline, chunkLen int, opts []SourceOption) (*Stream[T], *cutSupply) {
	st, source := addSource[T](p, chunkLen)
	s := &cutSupply{stream: &st.stream}
	configure(p, st.name, &s.sourceOptions, opts)
	switch {
	case chunkLen < 1:
		p.refuseCapacity(st.name, chunkLen)
	case s.overlap < 0 || chunkLen > math.MaxInt-s.overlap:
		p.refuse("%s: Overlap(%d) is out of range", st.name, s.overlap)
	case s.Linger < 0:
		p.refuse("%s: Linger(%v) is negative", st.name, s.Linger)
	case s.Delimited && s.overlap > 0:
		p.refuse("%s: Delimiter and Overlap cannot be combined, because the overlap would split a record", st.name)
	case s.Delimited && st.elemSize != 1:
		p.refuse("%s: Delimiter needs a stream of bytes, but an element has %d", st.name, st.elemSize)
	case s.keyOf == nil:
	case s.search == nil:
		p.refuse("%s: CutBy: the function is nil", st.name)
	case s.keyOf != st.element:
		p.refuse("%s: CutBy's function takes %v, but the elements are %v", st.name, s.keyOf, st.element)
	case s.Delimited || s.overlap > 0:
		p.refuse("%s: CutBy cannot be combined with Overlap or Delimiter; Windows keeps a history across groups", st.name)
	default:
		source.alone = "CutBy"
	}
	st.capacity, st.overlaps = chunkLen+s.overlap, s.overlap > 0
	source.open = s.open
	return st, s
}
