package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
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
// After an error both are as they were.
func (w *writer) missing(ctx context.Context, results []result) ([]result, error) {
	info, err := w.inspect(ctx)
	switch {
	case err != nil || info.State.LastSeq == w.at.Last:
		return results, err
	case !w.inDoubt:
		return results, otherWriter(w.at.Last + 1)
	}
	s := survey{after: w.at.Last, end: info.State.LastSeq, results: results}
	s.isStored, s.isTaken = make([]bool, len(results)), make([]bool, len(results))
	if err := w.scan(ctx, &s); err != nil {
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
func (w *writer) scan(ctx context.Context, s *survey) error {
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
			passed, _, err := c.passed(ctx)
			if err == nil && passed < s.end {
				err = errStuck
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

// A survey finds which results are among some messages of a stream. With no other writer, result i has the place after+1+i.
type survey struct {
	after, end uint64
	results    []result

	isStored  []bool // by result
	isTaken   []bool // by place
	messages  uint64
	hasOthers bool
}

// note reports whether a message is one of the results.
func (s *survey) note(sequence, number uint64) bool {
	place := sequence - s.after - 1
	if place < uint64(len(s.isTaken)) {
		s.isTaken[place] = true
	}
	i, isOurs := slices.BinarySearchFunc(s.results, number, func(r result, number uint64) int { return cmp.Compare(r.number, number) })
	if isOurs {
		s.isStored[i] = true
	}
	s.messages++
	s.hasOthers = s.hasOthers || !isOurs || uint64(i) != place
	return isOurs
}

// countRemoved takes the messages that the stream's limits have removed for the results that belong there.
// One that was deleted by hand, from among others, is more likely an intruder's.
func (s *survey) countRemoved(info *natsjs.StreamInfo) error {
	places, config := s.end-s.after, info.Config
	removable := max(info.State.FirstSeq, s.after+1) - s.after - 1
	if config.MaxMsgsPerSubject > 0 || config.AllowMsgTTL || config.AllowRollup {
		removable = places
	}
	switch {
	case removable == 0 || s.messages == places || !slices.Contains(s.isStored, false):
		return nil
	case s.hasOthers || places > uint64(len(s.results)):
		return refusal{fmt.Errorf("it has had another's messages and has removed some after %d, so which results it got cannot be told: %w",
			s.after, errOtherWriter)}
	}
	for place := range min(removable, places) {
		s.isStored[place] = s.isStored[place] || !s.isTaken[place]
	}
	return nil
}
