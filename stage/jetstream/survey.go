package jetstream

import (
	"cmp"
	"fmt"
	"slices"

	natsjs "github.com/nats-io/nats.go/jetstream"
)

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
