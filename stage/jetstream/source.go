package jetstream

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"sync"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/stage"
)

// A Source is a pipeline's share of a consumer's messages. Its streams are for that pipeline's steps
// and sinks.
type Source struct {
	// Data holds the payloads of a chunk's messages, back to back.
	Data *stage.Stream[byte]
	// Ends has an element for each message: message i is Data[Ends[i-1]:Ends[i]], and the first
	// starts at 0.
	Ends *stage.Stream[uint32]

	options
	js       natsjs.JetStream
	consumer natsjs.Consumer
	info     *natsjs.ConsumerInfo
	limits   limits
	batches  stage.Var[batch]

	pullSubject string // where requests for messages go, if known

	fetching sync.Mutex // held while a request may be open
	appetite int        // the most messages to ask for at once

	reporting sync.Mutex
}

// An Option configures a [Source].
type Option func(*options)

type options struct {
	maxMessages int
	terminated  bool
	terminator  byte
	onTrouble   func(error)
}

// MaxMessages sets the most messages in a chunk. The default is 4096. Either way a chunk takes no
// more than a quarter of the consumer's MaxAckPending, so that several can be in flight.
func MaxMessages(n int) Option {
	return func(o *options) { o.maxMessages = n }
}

// Terminator appends b to each message that is not empty and does not end with it, for steps that
// work on delimited records. [Source.Publish] takes it off the end of such a message's result.
func Terminator(b byte) Option {
	return func(o *options) { o.terminated, o.terminator = true, b }
}

// Report has fn told of trouble that does not end the run: a [*TooLargeError], a failure that is
// being retried, or a setting that weakens the guarantees. The calls come one at a time, and hold up
// the pipeline. The default logs a warning through [slog].
func Report(fn func(error)) Option {
	return func(o *options) { o.onTrouble = fn }
}

// A TooLargeError reports a message that was terminated, because it does not fit in a chunk or its
// result cannot be stored. The consumer never delivers it again. A stream that retains by limits
// still holds it.
type TooLargeError struct {
	Stream      string
	Sequence    uint64 // of the message in Stream
	Subject     string // on which its result was to be published, or "" if the message is too large
	Size, Limit int    // in bytes, with a message's Terminator or a result's headers
}

func (e *TooLargeError) Error() string {
	if e.Subject == "" {
		return fmt.Sprintf("jetstream: message %d of stream %s is terminated: it takes %d bytes, and a chunk has %d",
			e.Sequence, e.Stream, e.Size, e.Limit)
	}
	return fmt.Sprintf("jetstream: message %d of stream %s is terminated: its result takes %d bytes, and %s allows %d",
		e.Sequence, e.Stream, e.Size, e.Subject, e.Limit)
}

// FromConsumer adds to p a source of the consumer's messages, in chunks of up to chunkLen bytes. A
// chunk takes the messages that are ready, and does not wait to fill up. The source never ends by itself: call
// [stage.Pipeline.Stop].
//
// FromConsumer blocks, until ctx ends, to ask the server for the consumer's settings. It must be a
// durable pull consumer with explicit acknowledgements, or the error is [clmem.ErrInvalid]. After an
// error p is unchanged. No message is fetched before p runs, and none is held once Run has returned.
// The connection is js's, and stays the caller's to close after that.
func FromConsumer(ctx context.Context, p *stage.Pipeline, js natsjs.JetStream, consumer natsjs.Consumer, chunkLen int, opts ...Option) (*Source, error) {
	s := &Source{js: js, consumer: consumer, options: options{
		maxMessages: 4096,
		onTrouble:   func(err error) { slog.Warn(err.Error()) },
	}}
	for _, opt := range opts {
		opt(&s.options)
	}
	switch {
	case p == nil || js == nil || consumer == nil || s.onTrouble == nil:
		return nil, invalid("the pipeline, JetStream, the consumer and the Report function must not be nil")
	case chunkLen < 1 || chunkLen > math.MaxInt32:
		return nil, invalid("a chunk of %d bytes; it must hold from 1 to %d", chunkLen, math.MaxInt32)
	case s.maxMessages < 1:
		return nil, invalid("MaxMessages(%d): a chunk must hold at least 1", s.maxMessages)
	}
	var err error
	if s.info, err = consumer.Info(ctx); err != nil {
		return nil, fmt.Errorf("jetstream: reading the consumer's settings: %w", err)
	}
	if err := s.checkConsumer(chunkLen); err != nil {
		return nil, err
	}
	s.findPullSubject(ctx)
	if err := s.checkLoop(ctx); err != nil {
		return nil, err
	}

	s.appetite = min(s.limits.messages, 16*minAppetite)
	s.Data = stage.FromFunc(p, chunkLen, s.fill)
	s.Ends = stage.NewStream[uint32](p, s.limits.messages)
	p.Step("message ends", func(c *stage.Chunk) flow.Command {
		b := s.batches.At(c)
		b.adopted.Store(true)
		return flow.Write(s.Ends.Resize(c, len(b.ends)), b.ends)
	})
	p.AfterSinks(func(ctx context.Context, c *stage.Chunk, failure error) error {
		if failure != nil {
			s.endRequests(ctx)
		}
		s.batches.At(c).settle(ctx, s.js.Conn(), failure == nil)
		return nil
	})
	return s, nil
}

// Messages returns the messages of chunk c, in the order of Ends, for their subjects, headers and
// metadata. Steps and sinks may call it at the same time. They must neither change the messages nor
// acknowledge them.
func (s *Source) Messages(c *stage.Chunk) []natsjs.Msg { return s.batches.At(c).messages }

func (s *Source) lacksTerminator(msg natsjs.Msg) bool {
	data := msg.Data()
	return s.terminated && len(data) > 0 && data[len(data)-1] != s.terminator
}

func (s *Source) report(trouble error) {
	s.reporting.Lock()
	defer s.reporting.Unlock()
	s.onTrouble(trouble)
}

func (s *Source) reportTooLarge(msg natsjs.Msg, subject string, size, limit int) {
	trouble := &TooLargeError{Stream: s.info.Stream, Subject: subject, Size: size, Limit: limit}
	if meta, err := msg.Metadata(); err == nil {
		trouble.Sequence = meta.Sequence.Stream
	}
	s.report(trouble)
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("jetstream: %w: %s", clmem.ErrInvalid, fmt.Sprintf(format, args...))
}
