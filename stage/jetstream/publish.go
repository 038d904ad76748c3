package jetstream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/stage"
)

// headerSize is what an empty ID adds to a message on the wire.
const headerSize = len("NATS/1.0\r\n" + natsjs.MsgIDHeader + ": \r\n\r\n")

var errNoInterest = fmt.Errorf("%w: its stream keeps only what a consumer reads, and none reads that subject; "+
	"create one first, or give the stream LimitsPolicy", clmem.ErrInvalid)

// Publish adds a sink that publishes each message's result on subject. data and ends are laid out as
// the source's own streams are: ends has an element for each message, and the result of message i is
// data[ends[i-1]:ends[i]]. An empty result is not published. Ends that do not fit that layout fail
// the run with [clmem.ErrInvalid].
//
// The sink finishes a chunk when all its results are stored. It retries while the server is away or
// the stream or its account is full. A result's ID is made from the message, the consumer and the
// subject, so a second Publish on one subject is refused. A result that the server or the stream
// would not take fails its chunk with a [*TooLargeError]. If the stream has the interest policy and no
// consumer of subject, which would lose the results, the run fails with [clmem.ErrInvalid].
//
// Call it while declaring the pipeline. It blocks, until ctx ends, to ask the server for the stream
// that stores subject. That stream's duplicate window must be at least twice the consumer's
// acknowledgement wait, or the error is [clmem.ErrInvalid]. After an error the pipeline is unchanged.
func (s *Source) Publish(ctx context.Context, subject string, data *stage.Stream[byte], ends *stage.Stream[uint32]) error {
	switch {
	case s == nil || s.js == nil:
		return invalid("publishing on %s: the source is nil, or not from FromConsumer", subject)
	case ctx == nil:
		return invalid("publishing on %s: the context is nil", subject)
	case slices.Contains(s.subjects, subject):
		return invalid("publishing on %s twice: a message's second result would be dropped as a duplicate; use another subject", subject)
	case data == nil || ends == nil:
		return invalid("publishing on %s: a stream is nil", subject)
	case !isLiteral(subject):
		return invalid("cannot publish on %q: a subject has no wildcards, spaces or empty parts", subject)
	}
	p := &publisher{source: s, subject: subject}
	stream, err := p.lookUp(ctx)
	if err != nil {
		return fmt.Errorf("jetstream: looking for the stream that stores %s: %w", subject, err)
	}
	config := stream.CachedInfo().Config
	if err := s.checkOutput(config, subject); err != nil {
		return err
	}
	p.maxSize = within(int(s.js.Conn().MaxPayload()), int(config.MaxMsgSize))
	if config.Retention == natsjs.InterestPolicy {
		p.interest = stream
	}
	s.subjects = append(s.subjects, subject)

	stage.ToFunc(data, func(ctx context.Context, c *stage.Chunk, data []byte) error {
		return p.publish(ctx, s.batches.At(c), data, ends.Data(c))
	}, ends)
	return nil
}

type publisher struct {
	source  *Source
	subject string
	maxSize int // of a result with its headers

	interest natsjs.Stream // the output, if it has the interest policy
}

func (p *publisher) lookUp(ctx context.Context) (natsjs.Stream, error) {
	name, err := p.source.js.StreamNameBySubject(ctx, p.subject)
	if err != nil {
		return nil, err
	}
	return p.source.js.Stream(ctx, name)
}

// checkInterest comes before each attempt. The stream would confirm a result that it discards, and drop its repeat as a duplicate.
func (p *publisher) checkInterest(ctx context.Context) error {
	if p.interest == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, probeWait)
	defer cancel()
	consumers := p.interest.ListConsumers(ctx)
	read := false
	for consumer := range consumers.Info() {
		read = read || passes(consumer.Config, p.subject)
	}
	if read {
		return nil
	}
	return cmp.Or(consumers.Err(), errNoInterest)
}

func (p *publisher) publish(ctx context.Context, b *batch, data []byte, ends []uint32) error {
	results, err := p.results(b, data, ends)
	if err != nil {
		return err
	}
	retry := retrier{conn: p.source.js.Conn(), report: p.source.report, doing: "publishing on " + p.subject}
	retry.probe = func(ctx context.Context) error {
		_, err := p.lookUp(ctx)
		return err
	}
	for len(results) > 0 {
		results, err = p.store(ctx, results)
		err = retry.after(ctx, err)
		if errors.Is(err, natsjs.ErrStreamNotFound) || errors.Is(err, nats.ErrConnectionClosed) || errors.Is(err, errNoInterest) {
			b.endRun(err) // dropping chunk after chunk would only use up their deliveries
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// results cuts data into the messages to publish.
func (p *publisher) results(b *batch, data []byte, ends []uint32) ([]*nats.Msg, error) {
	switch {
	case len(ends) != len(b.messages):
		return nil, fmt.Errorf("jetstream: %w: %d ends for %d messages", clmem.ErrInvalid, len(ends), len(b.messages))
	case len(ends) == 0: // a chunk of another source
		return nil, nil
	case !slices.IsSorted(ends) || int64(ends[len(ends)-1]) > int64(len(data)):
		return nil, fmt.Errorf("jetstream: %w: the ends must rise, and stay within the %d bytes of results", clmem.ErrInvalid, len(data))
	}
	var results []*nats.Msg
	var start uint32
	for i, msg := range b.messages {
		result := data[start:ends[i]]
		start = ends[i]
		if len(result) == 0 {
			continue
		}
		if p.source.lacksTerminator(msg) {
			result = bytes.TrimSuffix(result, []byte{p.source.terminator})
		}
		id, err := p.id(msg)
		if err != nil {
			return nil, err
		}
		if size := headerSize + len(id) + len(result); size > p.maxSize {
			return nil, p.source.tooLarge(msg, p.subject, size, p.maxSize)
		}
		results = append(results, &nats.Msg{Subject: p.subject, Header: nats.Header{natsjs.MsgIDHeader: {id}}, Data: result})
	}
	return results, nil
}

// id is the same for every delivery of msg. The time tells it from the message with the same number
// in a stream that was deleted and made again.
func (p *publisher) id(msg natsjs.Msg) (string, error) {
	meta, err := msg.Metadata()
	if err != nil {
		return "", fmt.Errorf("jetstream: %w", err)
	}
	return fmt.Sprintf("%s.%s.%d.%x.%s", meta.Stream, meta.Consumer, meta.Sequence.Stream, meta.Timestamp.UnixNano(), p.subject), nil
}

// store makes one attempt, and returns the results that are not known to be stored, with the reason.
func (p *publisher) store(ctx context.Context, results []*nats.Msg) (left []*nats.Msg, err error) {
	conn := p.source.js.Conn()
	if err := connected(conn); err != nil {
		return results, err
	}
	if err := p.checkInterest(ctx); err != nil {
		return results, err
	}
	for i, failure := range store(ctx, conn, "", results) {
		if failure != nil {
			left, err = append(left, results[i]), cmp.Or(err, failure)
		}
	}
	return left, err
}
