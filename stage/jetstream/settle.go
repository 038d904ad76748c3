package jetstream

import (
	"cmp"
	"context"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/stage"
)

// confirmWait bounds the wait for the server to confirm a chunk's answers.
const confirmWait = 2 * time.Second

// settle answers the server for a chunk's messages. It waits until the server has the answers, so that the
// program may exit as soon as Run returns.
//
// It ignores errors in answering: a message whose answer is lost is delivered again, and the source and
// the sinks report a bad connection.
func (s *Source) settle(ctx context.Context, c *stage.Chunk, failure error) error {
	b := s.batches.At(c)
	if !b.release() {
		return nil // a closing chunk
	}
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
	return cmp.Or(b.lastingFailure(), s.handBackBacklog(ctx, b.intake))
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

// handBackBacklog acts once intake has ended. It fails if a message will not come again, since no stage
// has even seen it.
func (s *Source) handBackBacklog(ctx, intake context.Context) (err error) {
	if intake.Err() == nil {
		return nil
	}
	s.fetching.Lock() // or an open request would fetch them again
	defer s.fetching.Unlock()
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
