package kafka

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/clflow/clflow/stage/internal/broker"
)

// A reader is a broker.Reader. Its goroutines work ahead of Next:
//
//	watch    finds the partitions to read, and their leaders
//	fetch    one for each leader, puts batches in the backlog
//	commit   with a Group, sends the positions that are safe
//	member   if it shares the partitions, reports the group's errors
//
// It makes its own fetch requests, since franz-go's consumer keeps quiet about an answer without messages. Only that tells an
// idle partition from an outage, or that the offsets before the end are a gap.
type reader struct {
	from  Topic
	saves bool

	// These are set by Open.
	topic   *remote
	saved   map[string]broker.Position
	extents map[int32]extent // with UntilEnd, as they then were
	commits *committer       // nil without a Group
	member  *member          // nil unless it shares the partitions
	ctx     context.Context  // of the goroutines, with their failure as its cause
	fail    context.CancelCauseFunc

	backlog  *backlog
	fetching map[int32]bool // by node; watch's own
	stale    chan struct{}  // has a value if watch should look again at once
	working  sync.WaitGroup
}

func newReader(from Topic) *reader {
	from.Client, from.Partitions = slices.Clone(from.Client), slices.Clone(from.Partitions)
	return &reader{from: from, backlog: newBacklog(), fetching: map[int32]bool{}, stale: make(chan struct{}, 1)}
}

func (r *reader) options() broker.Options {
	o := broker.Options{Endless: !r.from.UntilEnd}
	if r.from.Group != "" {
		o.Settle = r.settle
	}
	return o
}

func (r *reader) shares() bool { return r.from.Group != "" && !r.saves }

func (r *reader) Open(ctx context.Context, saved map[string]broker.Position) error {
	r.saved = saved
	r.ctx, r.fail = context.WithCancelCause(context.Background())
	return r.blame(r.open(ctx))
}

func (r *reader) open(ctx context.Context) error {
	c, err := newClient(r.from.Client, impatient)
	if err != nil {
		return err
	}
	r.topic = &remote{client: c, name: r.from.Name}
	if err := c.refuse("BlockRebalanceOnPoll"); err != nil {
		return err
	}
	if err := retry(ctx, r.from.Name, func() error { return r.survey(ctx) }); err != nil {
		return err
	}
	switch {
	case r.shares():
		err = r.join()
	case r.from.Group != "":
		r.showLag()
	}
	if err == nil {
		err = retry(ctx, r.from.Name, func() error { return r.refresh(ctx) })
	}
	if err == nil {
		r.start(r.watch)
	}
	return err
}

// start runs a goroutine until Close. If it fails, Next does so after the backlog.
func (r *reader) start(work func() error) {
	r.working.Go(func() {
		if err := work(); err != nil {
			r.fail(err)
		}
	})
}

func (r *reader) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("kafka: reading %s: %w", r.from.Name, err)
}

func (r *reader) Next(ctx context.Context) (batch, error) {
	for ctx.Err() == nil {
		changed, failure := r.backlog.changes(), context.Cause(r.ctx)
		b, err := r.backlog.pop()
		switch {
		case err == nil || err == io.EOF: //nolint:errorlint // nothing wraps it
			return b, err
		case failure != nil:
			return batch{}, r.blame(failure)
		}
		select {
		case <-changed:
		case <-r.ctx.Done():
		case <-ctx.Done():
		}
	}
	return batch{}, ctx.Err()
}

func (r *reader) Partitions() (names []string) {
	for _, number := range r.backlog.numbers() {
		names = append(names, nameOf(r.from.Name, number))
	}
	return names
}

func (r *reader) Quiet(partition string) bool { return r.backlog.isQuiet(partition) }

func (r *reader) settle(_ context.Context, safe broker.Position) error {
	r.commits.note(numberOf(safe.Partition), safe.Next)
	return nil
}

func (r *reader) Close() error {
	if r.topic == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), partingWait)
	defer cancel()
	r.fail(nil)
	r.working.Wait()
	if r.commits != nil {
		r.commits.finish(ctx)
	}
	if r.member != nil {
		r.member.leave(ctx)
	}
	r.topic.close()
	return nil
}

func (*reader) Number(m *kgo.Record) int64 { return m.Offset }

func (*reader) Data(m *kgo.Record) []byte { return m.Value }

func (*reader) Past(m *kgo.Record, after broker.Position) broker.Position {
	after.Next = m.Offset + 1
	return after
}
