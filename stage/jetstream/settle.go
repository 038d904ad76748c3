package jetstream

import (
	"context"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"
)

// confirmWait bounds the wait for the server to confirm a chunk's answers.
const confirmWait = 2 * time.Second

// settle answers the server for a chunk's messages. It waits until the server has the answers, so that the
// program may exit as soon as Run returns.
//
// It ignores errors in answering: a message whose answer is lost is delivered again, and the source and
// the sinks report a bad connection.
func (s *Source) settle(ctx context.Context, b *batch, failure error) error {
	b.release()
	defer close(b.settled)
	ending := b.intake.Err() != nil
	if ending && failure != nil {
		s.endRequests(ctx)
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), confirmWait)
	defer cancel()
	switch {
	case failure == nil:
		s.acknowledge(ctx, b.messages)
	case ending:
		for _, msg := range b.messages {
			s.handBack(msg)
		}
		s.flush(ctx)
	default:
		for _, msg := range b.messages {
			s.postpone(msg, len(b.messages) == 1)
		}
		s.flush(ctx)
	}
	return b.lastingFailure()
}

func (s *Source) acknowledge(ctx context.Context, messages []natsjs.Msg) {
	for i, msg := range messages {
		if i == len(messages)-1 && s.js.Conn().IsConnected() {
			_ = msg.DoubleAck(ctx) // the consumer takes its answers in order
		} else {
			_ = msg.Ack()
		}
	}
}

// handBackBacklog is for the end of a run that has failed. It reports a message that will not come again,
// since no stage has even seen it.
func (s *Source) handBackBacklog() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), confirmWait)
	defer cancel()
	messages := s.backlog.drain()
	for _, msg := range messages {
		s.handBack(msg)
		if err == nil && s.isLastDelivery(msg) {
			err = s.exhausted(msg)
		}
	}
	if len(messages) > 0 {
		s.flush(ctx)
	}
	return err
}

func (s *Source) flush(ctx context.Context) {
	if conn := s.js.Conn(); conn.IsConnected() {
		_ = conn.FlushWithContext(ctx)
	}
}
