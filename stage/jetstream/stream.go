package jetstream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/internal/broker"
)

// A Stream is one to read or to write. It must exist when Run begins, and retain by limits. Run fails with
// [clmem.ErrInvalid] if it has another policy, or cannot have one of the Subjects.
type Stream struct {
	JS   natsjs.JetStream // its connection stays the caller's to close, after Run
	Name string
	// Subjects are those to read, and may have wildcards. None means all. A Checkpoint keeps to them. For [Write] they
	// only give the default subject.
	Subjects []string
	// UntilEnd ends the input where the stream ended when Run began. Otherwise it goes on until [stage.Pipeline.Stop].
	UntilEnd bool
}

// ReadText adds a source of the messages' data, for the parsers of package records. Each message ends a record, and may hold several.
// It gets a line end if it has none. The Line of a [stage.RecordError] is its message's sequence.
//
// The source is one partition, named as the stream. It reads in order, from the oldest message or from where a [stage.Checkpoint]
// left it, through a consumer of its own that acknowledges nothing. It passes over deleted messages. The run fails if the stream
// comes to begin after the position reached, ends before it, or is deleted, even if it is made again. While there are no
// messages on the Subjects, the position follows the stream's end about once a second.
func ReadText(p *stage.Pipeline, from Stream) *stage.Stream[byte] {
	from = from.declare(p, "ReadText")
	return broker.ReadText(p, newReader(from), from.options())
}

// Read is as [ReadText], but gives what decode makes of each message. An error of decode rejects that message.
// The calls come one at a time, and decode may keep the message.
func Read[T any](p *stage.Pipeline, from Stream, decode func(natsjs.Msg) (T, error)) *stage.Stream[T] {
	if decode == nil {
		p.Refuse("jetstream.Read: decode is nil")
	}
	from = from.declare(p, "Read")
	return broker.Read(p, newReader(from), from.options(), func(d delivery) (T, error) { return decode(d.message) })
}

// options has the Subjects declared, since a position would pass over the older messages of further ones.
func (s Stream) options() broker.Options {
	return broker.Options{Endless: !s.UntilEnd, Declaration: fmt.Sprintf("the Subjects %q", s.Subjects)}
}

// Write adds a sink that stores the Subject, Header and Data that encode gives for each element. An empty Subject means the one
// literal subject among to.Subjects, or else among the stream's. A record is rejected if encode fails, if the stream does
// not store its subject, or if its message, with the headers that Write adds, is larger than the server's max_payload or the
// stream's MaxMsgSize were when Run began. A message that is refused later fails the run. A full stream is waited for.
//
// Without a [stage.Checkpoint] each result is stored at least once, and in order unless one has to be sent again. Others may write the
// stream too. A message without a Nats-Msg-Id gets one, so that the stream drops a repeat within its duplicate window.
//
// With a Checkpoint each is stored exactly once and in order, after the save, however long an outage lasts. It has the headers
// Nats-Expected-Last-Sequence and Clflow-Result, and one that sets Nats-Msg-Id or any Nats-Expected header is rejected. The
// stream must have no other writer: another's message during a run fails it, and the next goes on past it. Messages that the
// stream's limits remove before a run resumes count as its own. The run fails if the stream has lost its end, or was made again.
func Write[T any](in *stage.Stream[T], to Stream, encode func(T) (*nats.Msg, error)) {
	if encode == nil {
		in.Pipeline().Refuse("jetstream.Write: encode is nil")
	}
	broker.Write(in, "jetstream.Write to "+to.Name, true, &writer{to: to.declare(in.Pipeline(), "Write")}, encode)
}

// declare refuses what is wrong whatever the server says, and returns a copy that the caller cannot change.
func (s Stream) declare(p *stage.Pipeline, function string) Stream {
	switch {
	case isNil(s.JS) || s.JS.Conn() == nil:
		p.Refuse("jetstream.%s: the JetStream or its connection is nil", function)
	case s.Name == "":
		p.Refuse("jetstream.%s: the stream has no Name", function)
	case strings.ContainsAny(s.Name, ".*>/\\ \t\r\n"):
		p.Refuse("jetstream.%s: %q cannot be a stream's name; a subject goes in Subjects", function, s.Name)
	}
	for _, subject := range s.Subjects {
		if !isFilter(subject) {
			p.Refuse("jetstream.%s: %q is no subject: one has no spaces or empty parts, and > only at its end", function, subject)
		}
	}
	s.Subjects = slices.Compact(slices.Sorted(slices.Values(s.Subjects)))
	return s
}

// lookUp returns the stream, whose CachedInfo is fresh.
func (s Stream) lookUp(ctx context.Context) (natsjs.Stream, error) {
	stream, err := ask(ctx, s.JS.Conn(), func(ctx context.Context) (natsjs.Stream, error) { return s.JS.Stream(ctx, s.Name) })
	if err != nil {
		return nil, err
	}
	// Until there is a leader, a replica may answer with its own state, however old.
	if info := stream.CachedInfo(); info.Config.Replicas > 1 && info.Cluster != nil && leaderOf(info) == "" {
		return nil, errors.New("the stream has no leader")
	}
	return stream, nil
}

func (s Stream) retrier(doing string, probe func(context.Context) error) *retrier {
	return &retrier{conn: s.JS.Conn(), report: warn, doing: doing + " stream " + s.Name, probe: probe}
}

// checkConfig says why the stream can be neither read nor written.
func (s Stream) checkConfig(config natsjs.StreamConfig) error {
	if config.Retention != natsjs.LimitsPolicy {
		return unfit("it has the policy %v, so consumers remove messages; give it LimitsPolicy, or use FromConsumer", config.Retention)
	}
	stored := strings.Join(config.Subjects, " and ")
	if overlapsAny(config.Subjects, s.JS.Conn().NewInbox()+".1") {
		return unfit("it stores %s, which includes the server's answers; start the subjects with a word", stored)
	}
	if config.Mirror != nil || len(config.Sources) > 0 || config.SubjectTransform != nil {
		return nil // it has other subjects than those that it listens to
	}
	for _, subject := range s.Subjects {
		if !overlapsAny(config.Subjects, subject) {
			return unfit("it stores %s, and nothing of %s", stored, subject)
		}
	}
	return nil
}

func unfit(format string, args ...any) error {
	return fmt.Errorf("%w: %s", clmem.ErrInvalid, fmt.Sprintf(format, args...))
}
