package stage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"time"
)

// A SourceOption sets how a source cuts its data into chunks.
type SourceOption func(*sourceOptions)

type sourceOptions struct {
	delimited bool
	delimiter byte
	overlap   int
	lingers   bool
	linger    time.Duration
}

// Delimiter ends every chunk of a byte stream just after a b, so that no record is split. The bytes
// after the last b go to the front of the next chunk. A last record without its b is delivered too,
// also on Stop. A record longer than chunkLen, counting its b, ends the run with a
// [*RecordTooLongError]. Delimiter cannot be combined with [Overlap].
func Delimiter(b byte) SourceOption {
	return func(o *sourceOptions) { o.delimited, o.delimiter = true, b }
}

// Overlap repeats, in front of each chunk, the n elements that came before it; before the first
// chunk they are zeros. They come on top of chunkLen. [Stream.At], the result of [Apply] and the
// stream's sinks include them.
func Overlap(n int) SourceOption {
	return func(o *sourceOptions) { o.overlap = n }
}

// Linger sends a partial chunk once its oldest data has waited for d, which bounds the latency of a
// quiet stream. It never splits an element or a record. It changes nothing for [FromFunc], whose
// chunks never wait.
func Linger(d time.Duration) SourceOption {
	return func(o *sourceOptions) { o.lingers, o.linger = true, d }
}

// A RecordTooLongError reports a record that, with its [Delimiter], does not fit in a chunk.
type RecordTooLongError struct {
	Offset int64 // of the record's first byte in the stream
	Limit  int   // the source's chunkLen
}

func (e *RecordTooLongError) Error() string {
	return fmt.Sprintf("the record at offset %d is longer than a chunk of %d bytes", e.Offset, e.Limit)
}

// FromFunc adds a source that calls fill for each chunk, one call at a time. fill writes up to
// chunkLen elements to dst, which is the memory that the device reads, and returns how many. It must
// not keep dst. With [Delimiter], dst is the room left in the chunk, and fill is called again until
// the chunk holds a whole record.
//
// fill ends the stream with [io.EOF]; elements returned with it still count. Any other error fails
// the chunk. ctx ends on Stop. An error that wraps ctx's then counts as io.EOF, and any other ends the
// stream without that call's elements. A call that is still running half a second after ctx has ended
// is left behind, and its result is ignored.
func FromFunc[T any](p *Pipeline, chunkLen int, fill func(ctx context.Context, c *Chunk, dst []T) (int, error), opts ...SourceOption) *Stream[T] {
	st, s := addSource[T](p, chunkLen, opts)
	if fill == nil {
		p.refuse("%s: the function is nil", st.name)
	}
	s.input, s.eager = &funcInput[T]{&st.stream, fill}, true
	return st
}

// FromReader adds a source that reads elements from r, in the host's byte order, until [io.EOF].
// Without [Linger], every chunk but the last is as full as it can be. Input that ends within an
// element is [io.ErrUnexpectedEOF]. What r delivered before an error still reaches the sinks.
//
// The pipeline owns r until Run returns, and does not close it. On Stop, cancellation or failure, Run
// does not wait for a Read that is blocked: the Read keeps valid memory, and its result is ignored.
func FromReader[T any](p *Pipeline, r io.Reader, chunkLen int, opts ...SourceOption) *Stream[T] {
	st, s := addSource[T](p, chunkLen, opts)
	if r == nil {
		p.refuse("%s: the Reader is nil", st.name)
	}
	in := &readerInput{stream: &st.stream, reader: r, grace: ioGrace}
	switch {
	case readsPromptly(r):
		in.grace = funcGrace
	case s.lingers:
		in.spare = make([]byte, spareSize)
	default:
		st.outlivesRun = true
	}
	s.input = in
	return st
}

// FromChan adds a source that receives slices from ch until it is closed. The pipeline owns what is
// sent: the sender must not change a slice afterwards. Each slice is a chunk, or several if it is
// longer than chunkLen. With [Linger], slices are packed together instead.
func FromChan[T any](p *Pipeline, ch <-chan []T, chunkLen int, opts ...SourceOption) *Stream[T] {
	st, s := addSource[T](p, chunkLen, opts)
	if ch == nil {
		p.refuse("%s: the channel is nil", st.name)
	}
	s.input, s.eager = &chanInput[T]{slices: ch}, !s.lingers
	return st
}

// A source cuts an input into chunks. It counts in bytes.
type source struct {
	sourceOptions
	stream *stream
	input  input
	eager  bool // every read makes a chunk

	history  []byte        // the overlap for the next chunk
	carry    []byte        // the start of an element or record that the last chunk could not take
	position int64         // of the next chunk
	waited   time.Duration // by the carry, up to the moment when the last chunk left
	end      error         // why the input ended, if it has
}

func addSource[T any](p *Pipeline, chunkLen int, opts []SourceOption) (*Stream[T], *source) {
	st := addStream[T](p, numbered("source", len(p.sources)), chunkLen)
	s := &source{stream: &st.stream}
	for _, opt := range opts {
		opt(&s.sourceOptions)
	}
	switch {
	case s.overlap < 0 || chunkLen > math.MaxInt-s.overlap:
		p.refuse("%s: Overlap(%d) is out of range", st.name, s.overlap)
	case s.linger < 0:
		p.refuse("%s: Linger(%v) is negative", st.name, s.linger)
	case s.delimited && s.overlap > 0:
		p.refuse("%s: Delimiter and Overlap cannot be combined, because the overlap would split a record", st.name)
	case s.delimited && st.elemSize != 1:
		p.refuse("%s: Delimiter needs a stream of bytes, but an element has %d", st.name, st.elemSize)
	}
	st.source = s
	st.capacity += s.overlap
	p.sources = append(p.sources, s)
	return st, s
}

// errStopped is the end of an input whose context has ended.
var errStopped = errors.New("stopped")

// isEnd compares exactly: an error that merely wraps io.EOF is a failure, as it is for io.Copy.
func isEnd(err error) bool {
	return err == io.EOF || err == errStopped //nolint:errorlint // see above
}

// next fills the source's part of c, and returns the number of new bytes in it. An error, io.EOF and
// errStopped among them, means that there are none: one that follows data waits for the next call.
func (s *source) next(ctx context.Context, c *Chunk) (int, error) {
	size := s.stream.elemSize
	if s.history == nil {
		s.history = make([]byte, s.overlap*size)
	}
	host := c.store(s.stream).host()
	dst := host[copy(host, s.history):]
	c.parts[s.stream.index] = part{offset: s.position / int64(size)}

	n, whole := s.gather(ctx, c, dst)
	if s.delimited && whole == 0 && n == len(dst) && s.hasMore(ctx, c) {
		s.end = &RecordTooLongError{Offset: s.position, Limit: len(dst)}
	}
	switch {
	case s.end == nil:
		s.carry = append(s.carry[:0], dst[whole:n]...)
	case s.delimited && isEnd(s.end):
		s.carry, whole = nil, n
	case s.end == io.EOF && whole < n: //nolint:errorlint // as in isEnd
		s.carry = nil
		s.end = fmt.Errorf("%w: the input ends %d bytes into an element of %d", io.ErrUnexpectedEOF, n-whole, size)
	default:
		s.carry = nil
	}
	if whole == 0 && s.end != nil {
		return 0, s.end
	}
	copy(s.history, host[whole:])
	s.position += int64(whole)
	c.part(s.stream).length = s.overlap + whole/size
	return whole, nil
}

// gather reads until the chunk should go. Of the n bytes then in dst, whole end on a boundary.
func (s *source) gather(ctx context.Context, c *Chunk, dst []byte) (n, whole int) {
	var deadline, tailArrived time.Time
	var due <-chan time.Time
	// The wait for a slot does not count, or back-pressure would shrink every chunk to one read.
	linger := s.linger
	if n = copy(dst, s.carry); n > 0 {
		linger -= s.waited
	}
	for s.end == nil && n < len(dst) {
		if s.lingers && n > 0 && due == nil {
			deadline, due = time.Now().Add(linger), time.After(linger)
		}
		var got int
		got, s.end = s.input.read(ctx, c, dst[n:], due)
		if !s.delimited {
			whole = (n + got) / s.stream.elemSize * s.stream.elemSize
		} else if i := bytes.LastIndexByte(dst[n:n+got], s.delimiter); i >= 0 {
			whole = n + i + 1
		}
		now := time.Now()
		if whole >= n && got > 0 { // what follows the last boundary came with this read
			tailArrived = now
		}
		n += got
		overdue := due != nil && !now.Before(deadline)
		if whole > 0 && (s.eager || overdue) || got == 0 && s.eager {
			break
		}
	}
	if !tailArrived.IsZero() {
		s.waited = time.Since(tailArrived)
	}
	return n, whole
}

// hasMore reads one more byte, which is lost. It tells a record that is too long from an unterminated
// last one that fills a chunk exactly.
func (s *source) hasMore(ctx context.Context, c *Chunk) bool {
	for range maxEmptyReads {
		if s.end != nil {
			return false
		}
		var got int
		if got, s.end = s.input.read(ctx, c, make([]byte, 1), nil); got > 0 {
			break
		}
	}
	return true
}

// holdsMore reports, once ctx has ended, whether next has data or a failure left to deliver.
func (s *source) holdsMore(ctx context.Context) bool {
	if s.end != nil {
		return !isEnd(s.end)
	}
	return s.delimited && len(s.carry) > 0 || s.input.holdsMore(ctx)
}
