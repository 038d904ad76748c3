package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/clflow/clflow/stage/internal/bridge"
	"github.com/clflow/clflow/stage/internal/broker"
	"github.com/clflow/clflow/stage/internal/checkpoint"
)

// A writer is a broker.Writer.
type writer struct {
	name    string
	opts    []kgo.Opt
	numbers []byte // Split's own

	// These are set by Open.
	topic    *remote
	limit    limit
	producer *client

	// These are for a Checkpoint.
	id        string  // of its transactions, and of the group that has its marker
	delivered tally   // before the current delivery
	marker    *marker // as Kafka has it, or nil if it has none
	owes      bool    // the run resumes with results
	isInDoubt bool    // a transaction has failed since takeOver
}

// A position is what a Checkpoint saves of a sink.
type position struct {
	Delivered tally
	Origin    string
}

func (w *writer) Open(ctx context.Context, from bridge.Start) error {
	return w.blame(w.open(ctx, from))
}

func (w *writer) open(ctx context.Context, from bridge.Start) error {
	c, err := newClient([]kgo.Opt{limitOption(unlimited)}, w.opts, impatient)
	if err != nil {
		return err
	}
	w.topic = &remote{client: c, name: w.name}
	if err := c.refuse("DisableIdempotentWrite", "ManualFlushing"); err != nil {
		return err
	}
	if err := retry(ctx, w.name, func() error { return w.survey(ctx) }); err != nil {
		return err
	}
	if from.ID == "" {
		return w.connect()
	}
	w.id = "clflow-" + from.ID
	if from.Resumes {
		err = w.restore(from.Position)
	}
	if err == nil {
		err = retry(ctx, w.name, func() error { return w.takeOver(ctx) })
	}
	if err == nil && from.Owes == 0 && w.marker != nil {
		_, err = w.committedOf(nil)
	}
	w.owes = from.Owes > 0
	return err
}

func (w *writer) survey(ctx context.Context) error {
	_, err := w.topic.describe(ctx)
	if err == nil {
		w.limit, err = w.topic.limit(ctx)
	}
	return err
}

func (w *writer) restore(data []byte) error {
	saved, err := checkpoint.Unmarshal[position](data)
	if err != nil {
		return err
	}
	if saved.Origin != w.topic.origin() {
		return fmt.Errorf("since the checkpoint was saved, %w; start afresh in another folder", errMadeAgain)
	}
	w.delivered = saved.Delivered
	return nil
}

// connect replaces the producer.
func (w *writer) connect(opts ...kgo.Opt) (err error) {
	w.producer.close()
	w.producer, err = newClient(w.opts, opts, []kgo.Opt{
		kgo.DefaultProduceTopic(w.name), limitOption(w.limit.bytes),
		kgo.RecordRetries(math.MaxInt), kgo.RecordDeliveryTimeout(0), kgo.UnknownTopicRetries(int(missingFor / metadataMinAge)),
		kgo.AlwaysRetryEOF(), // or it would take a broker that dies at its first request for one that wants a login
	})
	return err
}

// Begin commits a marker if there is none and nothing is owed. From then on, none means that Kafka has forgotten it.
func (w *writer) Begin(ctx context.Context) error {
	if w.id == "" || w.marker != nil || w.owes {
		return nil
	}
	m := w.delivered.marker()
	w.marker = &m
	return w.blame(retry(ctx, w.name, func() error {
		return w.topic.commit(ctx, w.id, map[int32]int64{markerPartition: m.count}, m.metadata)
	}))
}

func (w *writer) Position() ([]byte, error) {
	return checkpoint.Marshal(&position{w.delivered, w.topic.origin()})
}

func (w *writer) Send(ctx context.Context, messages []broker.Message) error {
	if w.id != "" {
		return w.blame(w.deliver(ctx, messages))
	}
	warning := startWarning(w.name)
	defer warning.stop()
	return w.blame(w.produce(ctx, messages))
}

// produce returns when all the messages are acknowledged. The producer waits for a broker that is away.
func (w *writer) produce(ctx context.Context, messages []broker.Message) error {
	records, err := recordsOf(messages)
	if err != nil {
		return err
	}
	// The first failure keeps the rest from being sent.
	sending, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var unanswered sync.WaitGroup
	answer := func(_ *kgo.Record, err error) {
		if err != nil {
			fail(failureOf(err))
		}
		unanswered.Done()
	}
	for i := 0; i < len(records) && sending.Err() == nil; i++ {
		unanswered.Add(1)
		w.producer.Produce(sending, &records[i], answer)
	}
	if w.producer.Flush(sending) == nil {
		unanswered.Wait()
	}
	return context.Cause(sending)
}

func (w *writer) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("kafka: writing %s: %w", w.name, err)
}

func (w *writer) Close() error {
	if w.isInDoubt {
		w.abort()
	}
	w.producer.close()
	if w.topic != nil {
		w.topic.close()
	}
	return nil
}

// failureOf takes the error of a message. One that is neither a broker's nor the network's is the producer's own refusal.
func failureOf(err error) error {
	if is[*kerr.Error](err) || is[net.Error](err) || errors.Is(err, io.EOF) {
		return err
	}
	return finalError{err}
}
