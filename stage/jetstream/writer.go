package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/stage/internal/bridge"
	"github.com/clflow/clflow/stage/internal/broker"
	"github.com/clflow/clflow/stage/internal/checkpoint"
)

// The most that is sent before any of it must be confirmed.
const (
	windowMessages = 2048
	windowBytes    = 1 << 20
)

// A writer is the [broker.Writer] of a stream.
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
	Last      uint64 // the stream's last sequence
	Mark      mark
	Results   uint64 // delivered so far
	HasOthers bool   // another's message has been seen among the results that follow, and may since have been removed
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

// A result is a message that is not known to be stored.
type result struct {
	fields broker.Message
	number uint64
}

func (w *writer) Send(ctx context.Context, messages []broker.Message) error {
	results, before := make([]result, len(messages)), w.at
	for i, fields := range messages {
		if len(fields) < 2 || len(fields)%2 != 0 {
			return fmt.Errorf("%w: a message among its results has %d fields", checkpoint.ErrDamaged, len(fields))
		}
		w.at.Results++
		results[i] = result{fields, w.at.Results}
	}
	if !w.saves {
		return w.sendAtLeastOnce(ctx, results)
	}
	err := w.sendOnce(ctx, results)
	switch {
	case !errors.Is(err, errOtherWriter):
		w.at.HasOthers = false
		return err
	case w.inDoubt:
		w.at = before
		w.at.HasOthers = true
	default: // none has been sent, and the position is past the other's message
		w.at.Results = before.Results
	}
	return bridge.RevisedError{Err: err}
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
