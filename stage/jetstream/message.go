package jetstream

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
)

// A message is a [natsjs.Msg] that came to an inbox of ours. The client has no way to make one.
type message struct{ raw *nats.Msg }

func (m message) Data() []byte         { return m.raw.Data }
func (m message) Headers() nats.Header { return m.raw.Header }
func (m message) Subject() string      { return m.raw.Subject }
func (m message) Reply() string        { return m.raw.Reply }

func (m message) Ack() error                             { return m.raw.Ack() }
func (m message) DoubleAck(ctx context.Context) error    { return m.raw.AckSync(nats.Context(ctx)) }
func (m message) Nak() error                             { return m.raw.Nak() }
func (m message) NakWithDelay(delay time.Duration) error { return m.raw.NakWithDelay(delay) }
func (m message) InProgress() error                      { return m.raw.InProgress() }
func (m message) Term() error                            { return m.raw.Term() }
func (m message) TermWithReason(reason string) error     { return m.raw.Respond([]byte("+TERM " + reason)) }

func (m message) Metadata() (*natsjs.MsgMetadata, error) {
	meta, err := m.raw.Metadata()
	if err != nil {
		return nil, err
	}
	return &natsjs.MsgMetadata{
		Sequence:     natsjs.SequencePair(meta.Sequence),
		NumDelivered: meta.NumDelivered,
		NumPending:   meta.NumPending,
		Timestamp:    meta.Timestamp,
		Stream:       meta.Stream,
		Consumer:     meta.Consumer,
		Domain:       meta.Domain,
	}, nil
}
