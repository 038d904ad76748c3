package jetstream

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"
)

// A batch is the messages of one chunk.
type batch struct {
	intake  context.Context // ends when the pipeline takes no more chunks
	settled chan struct{}   // closed when the server has been answered
	adopted atomic.Bool     // by the pipeline, which is then sure to settle it

	// These change only while the chunk is filled.
	messages []natsjs.Msg
	ends     []uint32
	company  int   // the most messages that those so far allow
	tooLarge error // if set, the only message is not in the chunk, and has no end

	mu      sync.Mutex
	renewal *time.Timer // nil once released
	lasting error       // a failure that ends the run, whatever OnError says
}

func (b *batch) add(msg natsjs.Msg, size int) {
	b.mu.Lock() // against keepAlive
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

// keepAlive restarts the messages' acknowledgement wait at every interval, until release. A pipeline
// whose intake has ended may have left the batch behind, and that one must not be kept for ever.
func (b *batch) keepAlive(interval time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.renewal = time.AfterFunc(interval, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.renewal == nil || b.intake.Err() != nil && !b.adopted.Load() {
			return
		}
		for _, msg := range b.messages {
			_ = msg.InProgress()
		}
		b.renewal.Reset(interval)
	})
}

// release ends keepAlive.
func (b *batch) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.renewal.Stop()
	b.renewal = nil
}

// endRun records a failure that every later chunk would meet too.
func (b *batch) endRun(failure error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lasting = failure
}

func (b *batch) lastingFailure() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lasting
}
