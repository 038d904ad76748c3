package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync/atomic"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/stage/internal/broker"
)

const (
	// newsEvery is the least time between a batch and one that only moves the position.
	newsEvery = time.Second
	// quietFor is how long the stream counts as quiet without further proof, which the next request should bring.
	quietFor = longWait + 250*time.Millisecond
	// patience is how many requests in a row may bring nothing while the stream has more. The messages
	// may have been lost on their way, or the consumer's replica be cut off.
	patience = 3
)

// A reader is the [broker.Reader] of a stream.
type reader struct {
	from   Stream
	retry  *retrier
	limits natsjs.StreamConsumerLimits
	end    uint64 // the last message to give
	sifts  bool   // the server cannot filter by the Subjects

	next uint64 // the sequence to read next, or 0 for the oldest
	mark mark

	cursor *cursor    // nil after a failure
	spare  []delivery // the last batch's memory
	misses int        // such requests so far
	quiet  atomic.Pointer[quiet]

	hasBegun bool
	told     uint64 // next, as the last batch had it
	toldAt   time.Time
}

// quiet is proof that a cursor had caught up.
type quiet struct {
	cursor *cursor
	until  time.Time
}

func newReader(from Stream) broker.Reader[delivery] { return &reader{from: from, end: math.MaxInt64} }

func (r *reader) Open(ctx context.Context, saved map[string]broker.Position) (err error) {
	for name, position := range saved {
		if name != r.from.Name {
			return invalid("the checkpoint is of stream %s, not of %s; start afresh in another folder", name, r.from.Name)
		}
		r.next = uint64(position.Next)
		r.mark, err = parseMark(position.Origin)
		if err != nil {
			return err
		}
	}
	r.retry = r.from.retrier("reading", func(ctx context.Context) error {
		_, err := r.inspect(ctx)
		return err
	})
	return r.retry.until(ctx, func(ctx context.Context) error {
		info, err := r.inspect(ctx)
		if err != nil {
			return err
		}
		r.limits = info.Config.ConsumerLimits
		if r.from.UntilEnd {
			r.end = info.State.LastSeq
		}
		return r.from.checkConfig(info.Config)
	})
}

// inspect returns the stream's state and settings, if it can be read on from the position.
func (r *reader) inspect(ctx context.Context) (*natsjs.StreamInfo, error) {
	info, err := r.from.inspect(ctx, max(r.next, 1)-1, r.mark)
	if err != nil {
		return nil, err
	}
	return info, checkStart(info.State, r.next)
}

func checkStart(state natsjs.StreamState, next uint64) error {
	if next == 0 || state.FirstSeq <= next {
		return nil
	}
	return fmt.Errorf("%w: it begins at message %d, after %d, the next to read: its limits or a purge have removed unread messages",
		errChanged, state.FirstSeq, next)
}

func (r *reader) Next(ctx context.Context) (b broker.Batch[delivery], err error) {
	switch {
	case !r.hasBegun:
		r.hasBegun, b.Begins = true, true
	case r.hasEnded():
		return b, io.EOF
	}
	for !b.Begins && len(b.Messages) == 0 && !r.hasEnded() && (r.next == r.told || time.Since(r.toldAt) < newsEvery) {
		err := r.retry.until(ctx, func(ctx context.Context) error {
			b, err = r.advance(ctx)
			if err != nil && ctx.Err() == nil {
				r.dropCursor(ctx)
			}
			return err
		})
		if err != nil {
			return broker.Batch[delivery]{}, err
		}
	}
	r.quiet.Store(nil) // no request is open while the pipeline has the batch
	r.told, r.toldAt = r.next, time.Now()
	b.After = broker.Position{Partition: r.from.Name, Next: int64(r.next), Origin: r.mark.origin()}
	return b, nil
}

func (r *reader) hasEnded() bool { return max(r.next, 1) > r.end }

// advance makes one request. It moves the position only if it succeeds.
func (r *reader) advance(ctx context.Context) (b broker.Batch[delivery], _ error) {
	if r.cursor == nil {
		if err := r.openCursor(ctx); err != nil {
			return b, err
		}
	}
	clear(r.spare)
	got, isDrained, err := r.cursor.read(ctx, r.spare[:0])
	if err != nil {
		return b, err
	}
	r.spare = got
	if len(got) == 0 {
		b.CaughtUp, err = r.catchUp(ctx)
		return b, err
	}
	r.misses = 0
	r.quiet.Store(nil)
	b.Messages, err = r.accept(ctx, got)
	b.CaughtUp = isDrained
	return b, err
}

// openCursor checks the stream afterwards, so that the consumer is known to be of the right one.
func (r *reader) openCursor(ctx context.Context) (err error) {
	config := natsjs.ConsumerConfig{OptStartSeq: r.next}
	switch subjects := r.from.Subjects; {
	case r.sifts:
	case len(subjects) == 1:
		config.FilterSubject = subjects[0]
	default:
		config.FilterSubjects = subjects
	}
	r.cursor, err = r.from.openCursor(ctx, config, r.limits)
	// An old server takes only one filter, and only within one of the stream's subjects. None takes filters that cover each other.
	if !r.sifts && len(r.from.Subjects) > 0 && (isRefusal(err) || errors.Is(err, natsjs.ErrConsumerMultipleFilterSubjectsNotSupported)) {
		r.sifts = true
		return r.openCursor(ctx)
	}
	if err != nil {
		return err
	}
	r.misses = 0
	_, err = r.inspect(ctx)
	return err
}

// accept moves the position past the deliveries, and returns those to give.
func (r *reader) accept(ctx context.Context, got []delivery) ([]delivery, error) {
	// A consumer starts early if its replica is behind.
	got = slices.DeleteFunc(got, func(d delivery) bool { return d.Sequence < r.next })
	next, last, firstGap := r.next, r.mark, uint64(0)
	for i, d := range got {
		if firstGap == 0 && d.Sequence != next && next <= r.end {
			firstGap = next
		}
		if d.Sequence > r.end {
			got, next = got[:i], r.end+1
			break
		}
		next, last = d.Sequence+1, d.mark
	}
	if firstGap > 0 {
		stream, err := r.from.lookUp(ctx)
		if err == nil {
			err = checkStart(stream.CachedInfo().State, firstGap)
		}
		if err != nil {
			return nil, err
		}
	}
	r.next, r.mark = next, last
	if r.sifts {
		got = slices.DeleteFunc(got, func(d delivery) bool { return !overlapsAny(r.from.Subjects, d.Subject()) })
	}
	return got, nil
}

// catchUp follows a request that has brought nothing. If the stream has no more to give, it moves the position to the end.
func (r *reader) catchUp(ctx context.Context) (isCaughtUp bool, _ error) {
	info, err := r.inspect(ctx)
	if err != nil {
		return false, err
	}
	hasMore, later, err := r.from.holds(ctx, r.next, info)
	if err == nil && hasMore {
		return false, r.miss()
	}
	if err := cmp.Or(err, checkStart(later, r.next)); err != nil {
		return false, err
	}
	if last := info.State.LastSeq; last >= max(r.next, 1) {
		r.next, r.mark = min(last, r.end)+1, r.mark.movedTo(info.State)
	}
	r.misses = 0
	r.quiet.Store(&quiet{r.cursor, time.Now().Add(quietFor)})
	return true, nil
}

func (r *reader) miss() error {
	r.quiet.Store(nil)
	r.misses++
	if r.misses > patience {
		return errStuck
	}
	return nil
}

func (r *reader) Partitions() []string { return []string{r.from.Name} }

func (r *reader) Quiet(string) bool {
	q := r.quiet.Load()
	return q != nil && time.Now().Before(q.until) && q.cursor.intact() == nil
}

func (r *reader) dropCursor(ctx context.Context) {
	r.quiet.Store(nil)
	if r.cursor != nil {
		r.cursor.close(ctx)
		r.cursor = nil
	}
}

func (r *reader) Close() error {
	r.dropCursor(context.Background())
	return nil
}

func (*reader) Number(d delivery) int64 { return int64(d.Sequence) }
func (*reader) Data(d delivery) []byte  { return d.Data() }

func (*reader) Past(d delivery, after broker.Position) broker.Position {
	return broker.Position{Partition: after.Partition, Next: int64(d.Sequence) + 1, Origin: d.origin()}
}
