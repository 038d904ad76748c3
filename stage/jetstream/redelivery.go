package jetstream

import (
	"fmt"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"
)

const (
	// secondCompany is the most messages in a chunk with one that comes for the second time. It is more
	// than 1 because a dead worker's thousands come again too, and each chunk takes a round trip.
	secondCompany = 64
	// sharedDeliveries is how often a message comes with others, if there is no MaxDeliver.
	sharedDeliveries = 2
	// firstDelay is the wait after a message's first failure. It doubles with each further one.
	firstDelay = 250 * time.Millisecond
	// sharedDelay bounds the wait of messages that may only have shared a chunk with a bad one.
	sharedDelay = time.Second
)

// company returns the most messages that a chunk with msg may hold.
func (s *Source) company(msg natsjs.Msg) int {
	switch {
	case s.travelsAlone(msg):
		return 1
	case deliveries(msg) > 1:
		return secondCompany
	}
	return s.limits.messages
}

// travelsAlone holds of a message that keeps failing, and sooner if others could run out of deliveries beside it.
func (s *Source) travelsAlone(msg natsjs.Msg) bool {
	if most := s.info.Config.MaxDeliver; most > 0 {
		return most == 1 || deliveries(msg) > 1
	}
	return deliveries(msg) > sharedDeliveries
}

// postpone hands back a message whose chunk was dropped, to come again after a while.
func (s *Source) postpone(msg natsjs.Msg, alone bool) {
	// The output's duplicate window is known to cover only the longest wait.
	doubled := min(firstDelay<<min(deliveries(msg)-1, 20), s.limits.longestWait)
	backOff := s.info.Config.BackOff
	switch {
	case s.isLastDelivery(msg):
		s.handBack(msg)
	case len(backOff) == 0:
		_ = msg.NakWithDelay(doubled)
	case alone:
		_ = msg.InProgress() // the server then applies BackOff, which it would add to a delay of ours
	default:
		_ = msg.NakWithDelay(min(backOff[0], sharedDelay))
	}
}

// handBack lets another worker have the message at once.
func (s *Source) handBack(msg natsjs.Msg) {
	_ = msg.Nak()
	if s.isLastDelivery(msg) {
		s.report(s.exhausted(msg))
	}
}

func (s *Source) isLastDelivery(msg natsjs.Msg) bool {
	most := s.info.Config.MaxDeliver
	return most > 0 && deliveries(msg) >= most
}

func (s *Source) exhausted(msg natsjs.Msg) error {
	return fmt.Errorf("jetstream: message %d stays in stream %s unprocessed: consumer %s has used up its MaxDeliver of %d",
		sequence(msg), s.info.Stream, s.info.Name, s.info.Config.MaxDeliver)
}

// deliveries counts this delivery too.
func deliveries(msg natsjs.Msg) int {
	meta, err := msg.Metadata()
	if err != nil {
		return 1
	}
	return max(int(meta.NumDelivered), 1)
}

func sequence(msg natsjs.Msg) uint64 {
	meta, err := msg.Metadata()
	if err != nil {
		return 0
	}
	return meta.Sequence.Stream
}
