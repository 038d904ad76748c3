package jetstream

import (
	"context"
	"errors"
	"fmt"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/stage/internal/checkpoint"
)

// errChanged is a verdict on a stream, which a retrier believes once it has lasted.
var errChanged = errors.New("the stream has changed")

// A mark is a message that has been seen, and tells its stream from another of that name. The time of a stream's
// creation would not, since a restart of the server can change it. The zero mark fits any stream.
type mark struct {
	Sequence uint64
	Time     int64 // in nanoseconds
}

// origin is the mark as a source's position has it.
func (m mark) origin() string { return fmt.Sprintf("%d@%d", m.Sequence, m.Time) }

func parseMark(text string) (m mark, _ error) {
	if _, err := fmt.Sscanf(text, "%d@%d", &m.Sequence, &m.Time); err != nil {
		return m, fmt.Errorf("%w: %q is no message of a stream", checkpoint.ErrDamaged, text)
	}
	return m, nil
}

// movedTo returns the mark of the stream's last message, or m if the server does not know its time.
func (m mark) movedTo(state natsjs.StreamState) mark {
	if state.Msgs == 0 || state.LastTime.Before(state.FirstTime) {
		return m
	}
	return mark{state.LastSeq, state.LastTime.UnixNano()}
}

// inspect returns the stream's state and settings, if it still goes as far as last and is the one that had the mark.
func (s Stream) inspect(ctx context.Context, last uint64, m mark) (*natsjs.StreamInfo, error) {
	stream, err := s.lookUp(ctx)
	if err != nil {
		return nil, err
	}
	info := stream.CachedInfo()
	state := info.State
	if state.LastSeq < last {
		return nil, fmt.Errorf("%w: it ends at message %d, and had reached %d, so it has lost messages or was made again",
			errChanged, state.LastSeq, last)
	}
	isSame := true
	switch {
	case state.Msgs == 0 || m.Sequence < state.FirstSeq:
	case m.Sequence == state.LastSeq && m.Time == state.LastTime.UnixNano():
	default:
		isSame, err = s.has(ctx, stream, m)
	}
	switch {
	case err != nil:
		return nil, err
	case !isSame:
		return nil, fmt.Errorf("%w: its message %d is not the one that it had, so it was made again or has lost messages",
			errChanged, m.Sequence)
	}
	return info, nil
}

// has reports whether the stream has the mark's message or, if that is deleted, an earlier one.
func (s Stream) has(ctx context.Context, stream natsjs.Stream, m mark) (bool, error) {
	msg, err := ask(ctx, s.JS.Conn(), func(ctx context.Context) (*natsjs.RawStreamMsg, error) { return stream.GetMsg(ctx, m.Sequence) })
	if errors.Is(err, natsjs.ErrMsgNotFound) {
		return stream.CachedInfo().State.FirstTime.UnixNano() <= m.Time, nil
	}
	return err == nil && msg.Time.UnixNano() == m.Time, err
}
