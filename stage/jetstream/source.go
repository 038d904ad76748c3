package jetstream

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"slices"
	"sync"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/clmem"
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

	subjects []string // of the calls of Publish

	fetching sync.Mutex // held while a request may be open
	appetite int        // the most messages to ask for at once
	suspect  *batch     // if not nil, the next chunk waits until it is settled
	backlog  backlog
	stall    stall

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

// Report has fn told of trouble that does not end the run: a failure that is being retried, a message
// that has used up MaxDeliver, or a setting that weakens the guarantees. The calls come one at a time, and
// hold up the pipeline. The default logs a warning through [slog].
func Report(fn func(error)) Option {
	return func(o *options) { o.onTrouble = fn }
}

// A TooLargeError fails the chunk of a message that does not fit in one, or whose result cannot be stored.
// It ends the run unless [stage.OnError] says otherwise. Either way the message stays in its stream and comes
// again, until a worker can take it or it is deleted there.
type TooLargeError struct {
	Stream      string
	Sequence    uint64 // of the message in Stream
	Subject     string // on which its result was to be published, or "" if the message is too large
	Size, Limit int    // in bytes, with a message's Terminator or a result's headers
}

func (e *TooLargeError) Error() string {
	if e.Subject == "" {
		return fmt.Sprintf("jetstream: message %d of stream %s takes %d bytes, and a chunk has %d; use longer chunks",
			e.Sequence, e.Stream, e.Size, e.Limit)
	}
	return fmt.Sprintf("jetstream: the result of message %d of stream %s takes %d bytes with its ID, and %s allows %d; "+
		"raise the server's max_payload or the output stream's MaxMsgSize",
		e.Sequence, e.Stream, e.Size, e.Subject, e.Limit)
}

// FromConsumer adds to p a source of the consumer's messages, in chunks of up to chunkLen bytes. A
// chunk takes the messages that are ready, and does not wait to fill up. The source never ends by itself: call
// [stage.Pipeline.Stop]. It fails the run if messages that keep failing fill the consumer's MaxAckPending, and hold up
// others for twice the acknowledgement wait.
//
// FromConsumer blocks, until ctx ends, to ask the server for the consumer's settings. It must be a
// durable pull consumer with explicit acknowledgements, or the error is [clmem.ErrInvalid]. After an
// error p is unchanged. No message is fetched before p runs, and none is held once Run has returned.
// The connection is js's, and stays the caller's to close after that.
//
// FromConsumer also refuses an acknowledgement wait or a MaxRequestExpires under 250 ms, HeadersOnly, PriorityGroups,
// and a stream whose subjects include the client's inboxes. js should be the one that the consumer came from: with
// another, a replicated consumer on nats-server 2.11.2 or later is very slow, which is reported.
func FromConsumer(
	ctx context.Context, p *stage.Pipeline, js natsjs.JetStream, consumer natsjs.Consumer, chunkLen int, opts ...Option,
) (*Source, error) {
	s := &Source{js: js, consumer: consumer, options: options{
		maxMessages: 4096,
		onTrouble:   warn,
	}}
	if slices.ContainsFunc(opts, func(opt Option) bool { return opt == nil }) {
		return nil, invalid("an option is nil")
	}
	for _, opt := range opts {
		opt(&s.options)
	}
	switch {
	case ctx == nil:
		return nil, invalid("the context is nil")
	case p == nil:
		return nil, invalid("the pipeline is nil")
	case isNil(js) || js.Conn() == nil:
		return nil, invalid("the JetStream or its connection is nil")
	case isNil(consumer):
		return nil, invalid("the consumer is nil")
	case s.onTrouble == nil:
		return nil, invalid("Report: the function is nil")
	case chunkLen < 1 || chunkLen > math.MaxInt32:
		return nil, invalid("a chunk of %d bytes; it must hold from 1 to %d", chunkLen, math.MaxInt32)
	case s.maxMessages < 1:
		return nil, invalid("MaxMessages(%d): a chunk must hold at least 1", s.maxMessages)
	}
	var err error
	s.info, err = consumer.Info(ctx)
	if err != nil {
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
	s.Data = stage.NewStream[byte](p, chunkLen)
	s.Ends = stage.NewStream[uint32](p, s.limits.messages)
	stage.AddSource(p, stage.Source[*batch]{
		Streams: []stage.Port{s.Data, s.Ends}, Fill: s.fill, Settle: s.settle, Buffered: s.backlog.waiting, Close: s.handBackBacklog,
		Endless: true,
	})
	p.Add(stage.Operator{Name: "fetch", Step: func(w *stage.Work) error { return s.batches.At(w.Chunk()).tooLarge }})
	return s, nil
}

// isNil also sees a nil pointer in an interface.
func isNil(value any) bool {
	v := reflect.ValueOf(value)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}

// Messages returns the messages of chunk c, in the order of Ends, for their subjects, headers and
// metadata. Steps and sinks may call it at the same time. They must neither change the messages nor
// acknowledge them. A nil chunk has none.
func (s *Source) Messages(c *stage.Chunk) []natsjs.Msg {
	if s == nil || c == nil {
		return nil
	}
	b := s.batches.At(c)
	return b.messages[:len(b.ends)]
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

func (s *Source) tooLarge(msg natsjs.Msg, subject string, size, limit int) error {
	return &TooLargeError{Stream: s.info.Stream, Sequence: sequence(msg), Subject: subject, Size: size, Limit: limit}
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("jetstream: %w: %s", clmem.ErrInvalid, fmt.Sprintf(format, args...))
}
