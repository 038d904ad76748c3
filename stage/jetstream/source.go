package jetstream

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/stage"
)

const (
	linger    = 25 * time.Millisecond  // how long a request for a chunk's messages stays open
	idleWait  = 2 * time.Second        // and one for a single message
	stopGrace = 100 * time.Millisecond // how long the former may take to end after Stop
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
// chunk waits about 25 ms for messages to fill it. The source never ends by itself: call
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

	s.Data = stage.FromFunc(p, chunkLen, s.fill)
	s.Ends = stage.NewStream[uint32](p, s.limits.messages)
	p.Step("message ends", func(c *stage.Chunk) flow.Command {
		b := s.batches.At(c)
		b.adopted.Store(true)
		return flow.Write(s.Ends.Resize(c, len(b.ends)), b.ends)
	})
	p.AfterSinks(func(ctx context.Context, c *stage.Chunk, failure error) error {
		s.batches.At(c).settle(ctx, s.js.Conn(), failure == nil)
		return nil
	})
	return s, nil
}

// Messages returns the messages of chunk c, in the order of Ends, for their subjects, headers and
// metadata. Steps and sinks may call it at the same time. They must neither change the messages nor
// acknowledge them.
func (s *Source) Messages(c *stage.Chunk) []natsjs.Msg { return s.batches.At(c).messages }

// fill waits for at least one message, and packs as many as are ready.
func (s *Source) fill(ctx context.Context, c *stage.Chunk, dst []byte) (int, error) {
	b := s.batches.At(c)
	retry := retrier{source: s, doing: "fetching from consumer " + s.info.Name, probe: func(ctx context.Context) error {
		_, err := s.consumer.Info(ctx)
		return err
	}}
	for len(b.messages) == 0 {
		err := s.fetchMany(ctx, b, dst)
		if err == nil && len(b.messages) == 0 {
			// The stream is quiet, or its next message is more than fetchMany allows.
			err = s.fetchOne(ctx, b, dst)
		}
		if len(b.messages) > 0 {
			break
		}
		if err := retry.after(ctx, err); err != nil {
			return 0, err
		}
	}
	b.keepAlive(ctx, s.limits.shortestWait/3)
	return b.size(), nil
}

// fetchMany lets its request run out even after Stop. Messages on their way would otherwise reach
// nobody until the acknowledgement wait was over.
func (s *Source) fetchMany(ctx context.Context, b *batch, dst []byte) error {
	request, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })()
	return s.fetch(request, b, dst, s.limits.messages, natsjs.FetchMaxBytes(s.limits.bytes), natsjs.FetchMaxWait(linger))
}

func (s *Source) fetchOne(ctx context.Context, b *batch, dst []byte) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	request, cancel := context.WithTimeout(ctx, s.limits.idleWait)
	defer cancel()
	return s.fetch(request, b, dst, 1, natsjs.FetchContext(request))
}

func (s *Source) fetch(ctx context.Context, b *batch, dst []byte, count int, opts ...natsjs.FetchOpt) error {
	if err := connected(s.js.Conn()); err != nil {
		return err
	}
	fetched, err := s.consumer.Fetch(count, opts...)
	if err != nil {
		return err
	}
	for messages := fetched.Messages(); ; {
		select {
		case msg, ok := <-messages:
			if !ok {
				return fetched.Error()
			}
			s.pack(b, dst, msg)
		case <-ctx.Done():
			if len(messages) == 0 {
				return ctx.Err()
			}
		}
	}
}

// pack ignores errors in answering the server, which then delivers the message again.
func (s *Source) pack(b *batch, dst []byte, msg natsjs.Msg) {
	size := len(msg.Data())
	if s.lacksTerminator(msg) {
		size++
	}
	switch room := dst[b.size():]; {
	case size > len(dst):
		_ = msg.Term()
		s.reportTooLarge(msg, "", size, len(dst))
	case size > len(room): // from a server too old to limit a request's bytes
		_ = msg.Nak()
	default:
		if n := copy(room, msg.Data()); n < size {
			room[n] = s.terminator
		}
		b.add(msg, size)
	}
}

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
