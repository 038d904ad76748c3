package jetstream

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"
)

const (
	// minWait is the least that a consumer may allow for an acknowledgement or a request.
	minWait = 250 * time.Millisecond
	// maxFetchBytes is half of what a server buffers for a client, by default, before it drops it as slow.
	maxFetchBytes = 32 << 20
)

// limits are what the consumer's settings allow.
type limits struct {
	messages, bytes           int           // in one request
	idleWait                  time.Duration // for one request
	shortestWait, longestWait time.Duration // before a message is delivered again
}

// renewal is how often the server is told that a message is in progress.
func (l limits) renewal() time.Duration { return l.shortestWait / 3 }

// checkConsumer sets s.limits, or says why the guarantees cannot hold.
func (s *Source) checkConsumer(chunkLen int) error {
	config, name := s.info.Config, s.info.Name
	waits := config.BackOff // which overrides AckWait
	if len(waits) == 0 {
		waits = []time.Duration{config.AckWait}
	}
	s.limits = limits{
		messages:     within(within(s.maxMessages, (config.MaxAckPending+3)/4), config.MaxRequestBatch),
		bytes:        within(min(chunkLen, maxFetchBytes), config.MaxRequestMaxBytes),
		idleWait:     within(idleWait, config.MaxRequestExpires),
		shortestWait: slices.Min(waits),
		longestWait:  slices.Max(waits),
	}
	switch {
	case config.Durable == "":
		return invalid("consumer %s is not durable, so it would forget its place; set Durable", name)
	case config.AckPolicy != natsjs.AckExplicitPolicy:
		return invalid("consumer %s has the policy %v, under which a dead worker's messages are lost; use AckExplicitPolicy",
			name, config.AckPolicy)
	case config.HeadersOnly:
		return invalid("consumer %s delivers no payloads; unset HeadersOnly", name)
	case len(config.PriorityGroups) > 0:
		return invalid("consumer %s serves only requests that name a priority group; use one without PriorityGroups", name)
	case s.limits.shortestWait < minWait:
		return invalid("consumer %s waits %v for an acknowledgement; set AckWait and BackOff to at least %v",
			name, s.limits.shortestWait, minWait)
	case s.limits.idleWait < minWait:
		return invalid("consumer %s lets a request wait %v; set MaxRequestExpires to at least %v", name, s.limits.idleWait, minWait)
	case config.MaxDeliver > 0:
		s.report(fmt.Errorf("jetstream: consumer %s has MaxDeliver %d, so it gives up a message that has failed that often",
			name, config.MaxDeliver))
	}
	return nil
}

// checkLoop refuses a consumer whose stream stores the traffic of fetching, which would never end.
// A delivery is stored again under its first subject, so no filter keeps that one out.
func (s *Source) checkLoop(ctx context.Context) error {
	conn := s.js.Conn()
	ack := "$JS.ACK." + s.info.Stream + "." + s.info.Name + ".1.1.1.1.0"
	unread := func(subject string) bool { return subject == "" || !s.reads(subject) }
	for _, subject := range append(slices.DeleteFunc([]string{conn.NewRespInbox(), s.pullSubject, ack}, unread), conn.NewInbox()) {
		name, err := s.js.StreamNameBySubject(ctx, subject)
		if err != nil || name != s.info.Stream {
			continue
		}
		stream, err := s.js.Stream(ctx, name)
		if err != nil {
			return fmt.Errorf("jetstream: reading the stream's settings: %w", err)
		}
		return invalid("stream %s stores %s, which includes the traffic of consumer %s, such as %s; start the subjects with a word",
			name, strings.Join(stream.CachedInfo().Config.Subjects, " and "), s.info.Name, subject)
	}
	return nil
}

// within applies one of the server's limits, which are off unless positive.
func within[T int | time.Duration](value, limit T) T {
	if limit > 0 {
		return min(value, limit)
	}
	return value
}

// checkOutput says why results cannot safely be published on a subject of this stream.
func (s *Source) checkOutput(stream natsjs.StreamConfig, subject string) error {
	switch {
	case stream.NoAck:
		return invalid("stream %s does not confirm what it stores; unset NoAck", stream.Name)
	case stream.Duplicates < 2*s.limits.longestWait:
		return invalid("stream %s drops duplicates for %v, but consumer %s may redeliver after %v; set Duplicates to at least %v",
			stream.Name, stream.Duplicates, s.info.Name, s.limits.longestWait, 2*s.limits.longestWait)
	case stream.Name == s.info.Stream && s.reads(subject):
		return invalid("consumer %s would read its own results from %s; publish on another subject", s.info.Name, subject)
	}
	return nil
}

// reads reports whether the consumer's filters pass a subject of its stream.
func (s *Source) reads(subject string) bool { return passes(s.info.Config, subject) }

func passes(consumer natsjs.ConsumerConfig, subject string) bool {
	filters := consumer.FilterSubjects
	if consumer.FilterSubject != "" {
		filters = []string{consumer.FilterSubject}
	}
	return len(filters) == 0 || overlapsAny(filters, subject)
}
