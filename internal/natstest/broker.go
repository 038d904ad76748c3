package natstest

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/internal/cltest"
)

// A Broker is a test's servers and a connection to them. Its methods fail the test on any error.
type Broker struct {
	*Server // the first of Nodes
	Nodes   []*Server
	JS      natsjs.JetStream

	t   testing.TB
	ctx context.Context
}

// New starts a server that ends with the test.
func New(t testing.TB) *Broker {
	t.Helper()
	return Configured(t, "")
}

// Configured starts a server for each text of a configuration file. They end with the test.
func Configured(t testing.TB, configs ...string) *Broker {
	t.Helper()
	b := &Broker{t: t, ctx: cltest.Context(t)}
	var urls []string
	for _, config := range configs {
		server, err := start(config)
		b.check(err)
		t.Cleanup(func() { b.check(server.Close()) })
		b.Nodes, urls = append(b.Nodes, server), append(urls, server.URL())
	}
	b.Server = b.Nodes[0]
	conn, err := nats.Connect(strings.Join(urls, ","),
		nats.MaxReconnects(-1), nats.ReconnectWait(10*time.Millisecond), nats.Timeout(cltest.Timeout))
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

// Stream creates or updates a stream. By default it stores the subject that is its name, on every node.
func (b *Broker) Stream(config natsjs.StreamConfig) {
	b.t.Helper()
	if config.Subjects == nil {
		config.Subjects = []string{config.Name}
	}
	config.Replicas = cmp.Or(config.Replicas, len(b.Nodes))
	ask(b, func(ctx context.Context) (natsjs.Stream, error) { return b.JS.CreateOrUpdateStream(ctx, config) })
	b.UntilReplicated(config.Name)
}

// Consumer creates a consumer.
func (b *Broker) Consumer(stream string, config natsjs.ConsumerConfig) natsjs.Consumer {
	b.t.Helper()
	return ask(b, func(ctx context.Context) (natsjs.Consumer, error) { return b.JS.CreateConsumer(ctx, stream, config) })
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
	return int(b.stream(stream).CachedInfo().State.Msgs)
}

func (b *Broker) stream(name string) natsjs.Stream {
	b.t.Helper()
	return ask(b, func(ctx context.Context) (natsjs.Stream, error) { return b.JS.Stream(ctx, name) })
}

// Payloads returns the data of Messages.
func (b *Broker) Payloads(stream string) (payloads []string) {
	b.t.Helper()
	for _, msg := range b.Messages(stream) {
		payloads = append(payloads, string(msg.Data))
	}
	return payloads
}

// Messages returns all that a stream holds, in order, as its leader has it.
func (b *Broker) Messages(name string) (all []*natsjs.RawStreamMsg) {
	b.t.Helper()
	stream := b.stream(name)
	state := ask(b, func(ctx context.Context) (*natsjs.StreamInfo, error) {
		return stream.Info(ctx, natsjs.WithDeletedDetails(true))
	}).State
	for seq := state.FirstSeq; len(all) < int(state.Msgs); seq++ {
		if slices.Contains(state.Deleted, seq) {
			continue
		}
		all = append(all, ask(b, func(ctx context.Context) (*natsjs.RawStreamMsg, error) { return stream.GetMsg(ctx, seq) }))
	}
	return all
}

// Info returns the consumer's state.
func (b *Broker) Info(consumer natsjs.Consumer) *natsjs.ConsumerInfo {
	b.t.Helper()
	return ask(b, consumer.Info)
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
	cltest.Until(b.ctx, b.t, what, condition)
}
