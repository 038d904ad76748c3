package jetstream

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
)

// confirmWait bounds the wait for the server to confirm a chunk's acknowledgements.
const confirmWait = 2 * time.Second

// A batch is the messages of one chunk. It ignores errors in answering the server: a message whose
// answer is lost is delivered again, and the source and the sinks report a bad connection.
type batch struct {
	adopted atomic.Bool // by the pipeline, which is then sure to settle it

	mu       sync.Mutex
	messages []natsjs.Msg // these two change only while the chunk is filled
	ends     []uint32
	renewal  *time.Timer // nil once settled
	rejected map[int]bool
}

func (b *batch) add(msg natsjs.Msg, size int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ends = append(b.ends, uint32(b.size()+size))
	b.messages = append(b.messages, msg)
}

func (b *batch) size() int {
	if len(b.ends) == 0 {
		return 0
	}
	return int(b.ends[len(b.ends)-1])
}

// keepAlive restarts the messages' acknowledgement wait at every interval, until settle. A pipeline
// whose intake has ended may have left the batch behind, and that one must not be kept for ever.
func (b *batch) keepAlive(intake context.Context, interval time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.renewal = time.AfterFunc(interval, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.renewal == nil || intake.Err() != nil && !b.adopted.Load() {
			return
		}
		for _, msg := range b.messages {
			_ = msg.InProgress()
		}
		b.renewal.Reset(interval)
	})
}

// reject has message i terminated, but only once the other sinks have had it.
func (b *batch) reject(i int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.rejected == nil {
		b.rejected = make(map[int]bool)
	}
	b.rejected[i] = true
}

// settle acknowledges the messages of a finished chunk, and hands back those of any other. It waits
// until the server has its answers, so that the program may exit as soon as Run returns.
func (b *batch) settle(ctx context.Context, conn *nats.Conn, finished bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.renewal == nil {
		return
	}
	b.renewal.Stop()
	b.renewal = nil

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), confirmWait)
	defer cancel()
	for i, msg := range b.messages {
		switch {
		case !finished:
			_ = msg.Nak()
		case b.rejected[i]:
			_ = msg.Term()
		case i == len(b.messages)-1 && conn.IsConnected():
			_ = msg.DoubleAck(ctx) // the consumer takes its answers in order
			return
		default:
			_ = msg.Ack()
		}
	}
	if conn.IsConnected() {
		_ = conn.FlushWithContext(ctx)
	}
}
