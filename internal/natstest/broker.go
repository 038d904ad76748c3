package natstest

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/internal/cltest"
)

// A Broker is a test's server and a connection to it. Its methods fail the test on any error.
type Broker struct {
	*Server
	JS natsjs.JetStream

	t   testing.TB
	ctx context.Context
}

// New starts a server that ends with the test.
func New(t testing.TB) *Broker {
	t.Helper()
	server, err := Start()
	b := &Broker{Server: server, t: t, ctx: cltest.Context(t)}
	b.check(err)
	t.Cleanup(func() { b.check(server.Close()) })
	conn, err := nats.Connect(server.URL(), nats.MaxReconnects(-1), nats.ReconnectWait(10*time.Millisecond), nats.Timeout(cltest.Timeout))
	b.check(err)
	t.Cleanup(conn.Close)
	b.JS, err = natsjs.New(conn)
	b.check(err)
	return b
}

func (b *Broker) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// Resume starts the stopped server again, and waits for the connection.
func (b *Broker) Resume() {
	b.t.Helper()
	b.Until("the connection is down", func() bool { return !b.JS.Conn().IsConnected() })
	b.check(b.Server.Resume())
	b.Until("the connection is back", b.JS.Conn().IsConnected)
}

// Stream creates or updates a stream. By default it stores the subject that is its name.
func (b *Broker) Stream(config natsjs.StreamConfig) {
	b.t.Helper()
	if config.Subjects == nil {
		config.Subjects = []string{config.Name}
	}
	_, err := b.JS.CreateOrUpdateStream(b.ctx, config)
	b.check(err)
}

// Consumer creates a consumer.
func (b *Broker) Consumer(stream string, config natsjs.ConsumerConfig) natsjs.Consumer {
	b.t.Helper()
	consumer, err := b.JS.CreateConsumer(b.ctx, stream, config)
	b.check(err)
	return consumer
}

// Publish returns when the payloads are stored.
func (b *Broker) Publish(subject string, payloads ...string) {
	b.t.Helper()
	for some := range slices.Chunk(payloads, 2000) {
		answers := make([]natsjs.PubAckFuture, len(some))
		for i, payload := range some {
			var err error
			answers[i], err = b.JS.PublishAsync(subject, []byte(payload))
			b.check(err)
		}
		for _, answer := range answers {
			select {
			case <-answer.Ok():
			case err := <-answer.Err():
				b.check(err)
			case <-b.ctx.Done():
				b.check(b.ctx.Err())
			}
		}
	}
}

// Count returns how many messages a stream holds.
func (b *Broker) Count(stream string) int {
	b.t.Helper()
	s, err := b.JS.Stream(b.ctx, stream)
	b.check(err)
	return int(s.CachedInfo().State.Msgs)
}

// Payloads returns all that a stream holds, in order.
func (b *Broker) Payloads(stream string) []string {
	b.t.Helper()
	count := b.Count(stream)
	messages, err := b.Consumer(stream, natsjs.ConsumerConfig{AckPolicy: natsjs.AckNonePolicy, InactiveThreshold: cltest.Timeout}).Messages()
	b.check(err)
	defer messages.Stop()
	var payloads []string
	for range count {
		msg, err := messages.Next(natsjs.NextContext(b.ctx))
		b.check(err)
		payloads = append(payloads, string(msg.Data()))
	}
	return payloads
}

// Info returns the consumer's state.
func (b *Broker) Info(consumer natsjs.Consumer) *natsjs.ConsumerInfo {
	b.t.Helper()
	info, err := consumer.Info(b.ctx)
	b.check(err)
	return info
}

// UntilSettled waits until every message is acknowledged or terminated.
func (b *Broker) UntilSettled(consumer natsjs.Consumer) {
	b.t.Helper()
	b.Until("every message is settled", func() bool {
		info := b.Info(consumer)
		return info.NumPending == 0 && info.NumAckPending == 0
	})
}

// Until waits until the condition holds.
func (b *Broker) Until(what string, condition func() bool) {
	b.t.Helper()
	for !condition() {
		select {
		case <-b.ctx.Done():
			b.t.Fatalf("timed out before %s", what)
		case <-time.After(10 * time.Millisecond):
		}
	}
}
