package kafka

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

const (
	commitEvery = 100 * time.Millisecond // at most
	// partingWait bounds the last commit of a partition. If it is lost, messages come again.
	partingWait = 3 * time.Second
)

// A committer sends a group the latest of the offsets that it is told, so that no chunk waits for that.
type committer struct {
	topic string
	send  func(ctx context.Context, offsets map[int32]int64) error
	noted chan struct{} // has a value if an offset has come since the last look
	turn  chan struct{} // has one during a commit, so that none overtakes another

	mu      sync.Mutex
	pending map[int32]int64
	warned  time.Time
}

func newCommitter(topic string, send func(context.Context, map[int32]int64) error) *committer {
	return &committer{topic: topic, send: send, noted: make(chan struct{}, 1), turn: make(chan struct{}, 1), pending: map[int32]int64{}}
}

// showLag commits to a Group that is not joined. Nothing depends on that, so it cannot fail the run.
func (r *reader) showLag() {
	r.commits = newCommitter(r.from.Name, func(ctx context.Context, offsets map[int32]int64) error {
		err := r.topic.commit(ctx, r.from.Group, offsets, "")
		if isFinal(err) || errors.Is(err, kerr.UnknownMemberID) { // that is said of a group that has members
			r.commits.warn(err)
			return nil
		}
		return err
	})
	r.start(func() error { return r.commits.run(r.ctx) })
}

func (c *committer) note(number int32, offset int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending[number] = offset
	select {
	case c.noted <- struct{}{}:
	default:
	}
}

func (c *committer) run(ctx context.Context) error {
	for {
		select {
		case <-c.noted:
		case <-ctx.Done():
			return nil
		}
		select {
		case <-time.After(commitEvery):
		case <-ctx.Done():
			return nil
		}
		if err := c.flush(ctx); err != nil {
			return err
		}
	}
}

// finish is a flush that can only warn.
func (c *committer) finish(ctx context.Context) {
	if err := c.flush(ctx); err != nil {
		c.warn(err)
	}
}

// warn does so only now and then.
func (c *committer) warn(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.warned) > warnEvery {
		c.warned = time.Now()
		slog.Warn("kafka: offsets were not committed", "topic", c.topic, "cause", cause)
	}
}

func (c *committer) flush(ctx context.Context) error {
	return retry(ctx, c.topic, func() error { return c.attempt(ctx) })
}

func (c *committer) attempt(ctx context.Context) error {
	select {
	case c.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-c.turn }()
	c.mu.Lock()
	offsets := maps.Clone(c.pending)
	c.mu.Unlock()
	if len(offsets) == 0 {
		return nil
	}
	if err := c.send(ctx, offsets); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.pending, func(number int32, offset int64) bool {
		sent, ok := offsets[number]
		return ok && sent == offset
	})
	return nil
}
