package jetstream

import (
	"context"
	"sync"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"
)

// A backlog holds messages that came for a chunk which could not take them, until a later one does.
// Handing them back would use up a delivery.
type backlog struct {
	mu       sync.Mutex
	messages []natsjs.Msg
	renewal  *time.Timer // nil while none is due
}

func (q *backlog) add(msg natsjs.Msg) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.messages = append(q.messages, msg)
}

// offer removes messages from the front for as long as take accepts them.
func (q *backlog) offer(take func(natsjs.Msg) bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.messages) > 0 && take(q.messages[0]) {
		q.messages[0] = nil
		q.messages = q.messages[1:]
	}
}

func (q *backlog) waiting() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.messages) > 0
}

// drain removes all the messages.
func (q *backlog) drain() []natsjs.Msg {
	q.mu.Lock()
	defer q.mu.Unlock()
	messages := q.messages
	q.messages = nil
	return messages
}

// keepAlive restarts the messages' acknowledgement wait at every interval, while there are any and
// the pipeline may still take them.
func (q *backlog) keepAlive(intake context.Context, interval time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.renewal != nil || len(q.messages) == 0 {
		return
	}
	q.renewal = time.AfterFunc(interval, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if len(q.messages) == 0 || intake.Err() != nil {
			q.renewal = nil
			return
		}
		for _, msg := range q.messages {
			_ = msg.InProgress()
		}
		q.renewal.Reset(interval)
	})
}
