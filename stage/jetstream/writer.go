package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/stage/internal/bridge"
	"github.com/clflow/clflow/stage/internal/broker"
	"github.com/clflow/clflow/stage/internal/checkpoint"
)

const (
	// The most that is sent before any of it must be confirmed.
	windowMessages = 2048
	windowBytes    = 1 << 20

	// maxSubject leaves room for the rest of a line of the protocol. A server closes the connection at a line above 4 KiB.
	maxSubject = 3900
	maxHeaders = math.MaxUint16
)

// A writer is the [broker.Writer] of a stream. A message's fields are its subject, its data, and then a name and a value for each header.
type writer struct {
	to    Stream
	retry *retrier
	id    string // of this sink and its folder, or without a Checkpoint of this run
	saves bool

	// These are as Open found them.
	config  natsjs.StreamConfig
	subject string // the default, if any
	maxSize int
	added   nats.Header // ours, at their longest

	at      position
	began   uint64 // the stream's last sequence in Open
	inDoubt bool   // results may be stored after the position
}

// A position is what a Checkpoint saves of a writer.
type position struct {
	Last    uint64 // the stream's last sequence
	Mark    mark
	Results uint64 // delivered so far
}

func (w *writer) Open(ctx context.Context, from bridge.Start) (err error) {
	w.id, w.saves = cmp.Or(from.ID, uuid.NewString()), from.ID != ""
	if from.Resumes {
		w.at, err = checkpoint.Unmarshal[position](from.Position)
		if err != nil {
			return err
		}
	}
	w.retry = w.to.retrier("writing", func(ctx context.Context) error {
		_, err := w.inspect(ctx)
		return err
	})
	return w.retry.until(ctx, func(ctx context.Context) error {
		info, err := w.inspect(ctx)
		if err != nil {
			return err
		}
		w.began, w.inDoubt = info.State.LastSeq, from.Owes > 0
		if w.saves && !w.inDoubt {
			w.moveTo(info.State)
		}
		return w.configure(info.Config)
	})
}

func (w *writer) inspect(ctx context.Context) (*natsjs.StreamInfo, error) {
	return w.to.inspect(ctx, w.at.Last, w.at.Mark)
}

func (w *writer) moveTo(state natsjs.StreamState) {
	w.at.Last, w.at.Mark = state.LastSeq, w.at.Mark.movedTo(state)
}

func (w *writer) configure(config natsjs.StreamConfig) error {
	switch {
	case config.NoAck:
		return unfit("it does not confirm what it stores; unset NoAck")
	case len(config.Subjects) == 0:
		return unfit("it has no subjects to publish on, and only copies other streams")
	}
	w.config = config
	w.subject = cmp.Or(onlyLiteral(w.to.Subjects), onlyLiteral(config.Subjects))
	w.maxSize = within(int(w.to.JS.Conn().MaxPayload()), int(config.MaxMsgSize))
	longest := strconv.FormatUint(math.MaxUint64, 10)
	w.added = nats.Header{natsjs.MsgIDHeader: {w.label(math.MaxUint64)}}
	if w.saves {
		w.added = nats.Header{resultHeader: {w.label(math.MaxUint64)}, natsjs.ExpectedLastSeqHeader: {longest}}
	}
	return w.to.checkConfig(config)
}

// label tells a result from all others.
func (w *writer) label(number uint64) string { return w.id + "." + strconv.FormatUint(number, 10) }

func (*writer) Begin(context.Context) error { return nil }
func (*writer) Close() error                { return nil }

func (w *writer) Position() ([]byte, error) { return checkpoint.Marshal(&w.at) }

func (w *writer) Split(fields broker.Message, m *nats.Msg) (broker.Message, error) {
	subject := cmp.Or(m.Subject, w.subject)
	if err := cmp.Or(w.checkSubject(subject), w.checkHeaders(m.Header), w.checkSize(m)); err != nil {
		return fields, err
	}
	fields = append(fields, []byte(subject), m.Data)
	for name, values := range m.Header {
		for _, value := range values {
			fields = append(fields, []byte(name), []byte(value))
		}
	}
	return fields, nil
}

func (w *writer) checkSubject(subject string) error {
	switch {
	case subject == "":
		return fmt.Errorf("the message has no Subject, and stream %s has no single one; set it in encode, or in Subjects", w.to.Name)
	case len(subject) > maxSubject:
		return fmt.Errorf("the message's subject has %d bytes, and may have %d", len(subject), maxSubject)
	case !isLiteral(subject):
		return fmt.Errorf("cannot publish on %q: a subject has no wildcards, spaces or empty parts", subject)
	}
	return checkStored(w.config, subject)
}

func checkStored(config natsjs.StreamConfig, subject string) error {
	if overlapsAny(config.Subjects, subject) {
		return nil
	}
	return fmt.Errorf("stream %s stores %s, and not %s", config.Name, strings.Join(config.Subjects, " and "), subject)
}

func (w *writer) checkHeaders(header nats.Header) error {
	for name := range header {
		lower := strings.ToLower(name)
		if w.saves && (lower == "nats-msg-id" || strings.HasPrefix(lower, "nats-expected-")) {
			return fmt.Errorf("the message sets %s, which with a Checkpoint could have the stream drop or refuse it; leave that out", name)
		}
	}
	if len(header) > 0 && wireSize(header) == 0 {
		return fmt.Errorf("%w: a name has only printable ASCII, without spaces or separators", nats.ErrBadHeaderMsg)
	}
	return nil
}

func (w *writer) checkSize(m *nats.Msg) error {
	headers := wireSize(m.Header)
	if w.saves || m.Header.Get(natsjs.MsgIDHeader) == "" {
		headers = max(headers-len("NATS/1.0\r\n\r\n"), 0) + wireSize(w.added)
	}
	switch size := headers + len(m.Data); {
	case size > w.maxSize:
		return fmt.Errorf("the message takes %d bytes with its headers, and stream %s allows %d; raise its MaxMsgSize or the server's max_payload",
			size, w.to.Name, w.maxSize)
	case headers > maxHeaders:
		return fmt.Errorf("the message's headers take %d bytes, and may take %d", headers, maxHeaders)
	}
	return nil
}

// wireSize is 0 if there are no headers, or the client would refuse one.
func wireSize(header nats.Header) int { return (&nats.Msg{Header: header}).Size() }

// join undoes Split.
func join(fields broker.Message) *nats.Msg {
	m := &nats.Msg{Subject: string(fields[0]), Data: fields[1], Header: nats.Header{}}
	for header := range slices.Chunk(fields[2:], 2) {
		m.Header.Add(string(header[0]), string(header[1]))
	}
	return m
}

// A result is a message that is not known to be stored.
type result struct {
	fields broker.Message
	number uint64
}

func (w *writer) Send(ctx context.Context, messages []broker.Message) error {
	results := make([]result, len(messages))
	for i, fields := range messages {
		if len(fields) < 2 || len(fields)%2 != 0 {
			return fmt.Errorf("%w: a message among its results has %d fields", checkpoint.ErrDamaged, len(fields))
		}
		w.at.Results++
		results[i] = result{fields, w.at.Results}
	}
	if w.saves {
		return w.sendOnce(ctx, results)
	}
	return w.sendAtLeastOnce(ctx, results)
}

// window returns the first results as messages: at least one, and no more than most.
func window(results []result, most int) (messages []*nats.Msg) {
	size := 0
	for _, r := range results[:min(len(results), most)] {
		for _, field := range r.fields {
			size += len(field)
		}
		if size > windowBytes && len(messages) > 0 {
			break
		}
		messages = append(messages, join(r.fields))
	}
	return messages
}

// sendAtLeastOnce goes on after a failure with one message, so that a full stream does not take later ones ahead of it.
func (w *writer) sendAtLeastOnce(ctx context.Context, results []result) error {
	for len(results) > 0 {
		most := windowMessages
		err := w.retry.until(ctx, func(ctx context.Context) (err error) {
			results, err = w.sendWithIDs(ctx, results, most)
			most = 1
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// sendWithIDs sends one window, and returns the results that are left.
func (w *writer) sendWithIDs(ctx context.Context, results []result, most int) (_ []result, err error) {
	messages := window(results, most)
	for i, m := range messages {
		if m.Header.Get(natsjs.MsgIDHeader) == "" {
			m.Header.Set(natsjs.MsgIDHeader, w.label(results[i].number))
		}
	}
	var left []result
	for i, failure := range store(ctx, w.to.JS.Conn(), w.to.Name, messages) {
		if failure == nil {
			continue
		}
		if hasCode(failure, notStored) { // a replicated stream before 2.12 would go on refusing that ID
			w.at.Results++
			results[i].number = w.at.Results
		}
		if err == nil {
			err = w.explain(ctx, failure, messages[i])
		}
		left = append(left, results[i])
	}
	results = results[len(messages)-len(left):]
	copy(results, left)
	return results, err
}

// notStored is the answer of a full stream.
const notStored natsjs.ErrorCode = 10077

func hasCode(err error, codes ...natsjs.ErrorCode) bool {
	api, ok := errors.AsType[*natsjs.APIError](err)
	return ok && api != nil && slices.Contains(codes, api.ErrorCode)
}

// explain tells a stream that is away from one that has given up the message's subject.
func (w *writer) explain(ctx context.Context, failure error, m *nats.Msg) error {
	if !errors.Is(failure, natsjs.ErrNoStreamResponse) {
		return failure
	}
	stream, err := w.to.lookUp(ctx)
	if err != nil {
		return err
	}
	if err := checkStored(stream.CachedInfo().Config, m.Subject); err != nil {
		return refusal{err}
	}
	return failure
}
