package jetstream

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	natsjs "github.com/nats-io/nats.go/jetstream"
)

// resultHeader has a result's label. It is not Nats-Msg-Id, which a replicated stream of 2.10 remembers even if it refuses the message.
const resultHeader = "Clflow-Result"

// The answers to a message that has not found the last sequence which it expects.
const (
	wrongLast                          = natsjs.JSErrCodeStreamWrongLastSequence
	wrongLastInFlight natsjs.ErrorCode = 10164
)

var (
	errOtherWriter = errors.New("with a Checkpoint the stream must have no other writer")
	errOvertaken   = errors.New("the stream does not end where it was expected to")
)

// sendOnce stores each result exactly once. Each names the sequence that it must follow, so it cannot be stored twice in its
// place. What became of those without an answer is read from the stream.
func (w *writer) sendOnce(ctx context.Context, results []result) error {
	err := w.retry.until(ctx, func(ctx context.Context) (err error) {
		results, err = w.missing(ctx, results)
		// The first goes alone. Once it is stored, no message of an earlier attempt is still on its way.
		for most := 1; err == nil && len(results) > 0; most = windowMessages {
			results, err = w.sendInPlace(ctx, results, most)
		}
		return err
	})
	if err != nil {
		return err
	}
	w.inDoubt = false
	return w.retry.until(ctx, func(ctx context.Context) error {
		info, err := w.inspect(ctx)
		if err == nil {
			w.at.Mark = w.at.Mark.movedTo(info.State)
		}
		return err
	})
}

// sendInPlace sends one window, and returns the results from the first that has failed.
func (w *writer) sendInPlace(ctx context.Context, results []result, most int) ([]result, error) {
	messages := window(results, most)
	for i, m := range messages {
		m.Header.Set(resultHeader, w.label(results[i].number))
		m.Header.Set(natsjs.ExpectedLastSeqHeader, strconv.FormatUint(w.at.Last+uint64(i), 10))
	}
	for i, failure := range store(ctx, w.to.JS.Conn(), w.to.Name, messages) {
		if failure == nil {
			w.at.Last++
			continue
		}
		w.inDoubt = true
		if hasCode(failure, wrongLast, wrongLastInFlight) {
			return results[i:], errOvertaken
		}
		return results[i:], w.explain(ctx, failure, messages[i])
	}
	return results[len(messages):], nil
}

// missing returns the results that the stream does not have after the position, which it moves to the stream's end.
// After any error but another writer's, both are as they were.
func (w *writer) missing(ctx context.Context, results []result) ([]result, error) {
	info, err := w.inspect(ctx)
	switch {
	case err != nil || info.State.LastSeq == w.at.Last:
		return results, err
	case !w.inDoubt:
		err := otherWriter(w.at.Last + 1)
		w.moveTo(info.State)
		return results, err
	}
	s := survey{after: w.at.Last, end: info.State.LastSeq, results: results, hasOthers: w.at.HasOthers}
	s.isStored, s.isTaken = make([]bool, len(results)), make([]bool, len(results))
	if err := w.scan(ctx, &s, info); err != nil {
		return results, err
	}
	later, err := w.inspect(ctx) // it may have removed more meanwhile
	if err == nil {
		err = s.countRemoved(later)
	}
	if err != nil {
		return results, err
	}
	w.moveTo(info.State)
	var left []result
	for i, r := range results {
		if !s.isStored[i] {
			left = append(left, r)
		}
	}
	return left, nil
}

func otherWriter(sequence uint64) error {
	return refusal{fmt.Errorf("message %d is another's, and %w; the next start goes on past it", sequence, errOtherWriter)}
}

// scan shows the survey each message in its range.
func (w *writer) scan(ctx context.Context, s *survey, info *natsjs.StreamInfo) error {
	c, err := w.to.openCursor(ctx, natsjs.ConsumerConfig{OptStartSeq: s.after + 1, HeadersOnly: true}, w.config.ConsumerLimits)
	if err != nil {
		return err
	}
	defer c.close(ctx)
	for reached := s.after; reached < s.end; {
		got, _, err := c.read(ctx, nil)
		if err != nil {
			return err
		}
		if len(got) == 0 {
			hasMore, _, err := Stream{JS: w.to.JS, Name: w.to.Name}.holds(ctx, reached+1, info)
			if hasMore {
				return errStuck
			}
			return err
		}
		for _, d := range got {
			isOurs := d.Sequence <= s.after || d.Sequence > s.end || s.note(d.Sequence, w.numberOf(d))
			if !isOurs && d.Sequence > w.began {
				return otherWriter(d.Sequence)
			}
			reached = d.Sequence
		}
	}
	return nil
}

// numberOf returns 0 for another's message.
func (w *writer) numberOf(d delivery) uint64 {
	digits, isOurs := strings.CutPrefix(d.Headers().Get(resultHeader), w.id+".")
	number, err := strconv.ParseUint(digits, 10, 64)
	if !isOurs || err != nil {
		return 0
	}
	return number
}
