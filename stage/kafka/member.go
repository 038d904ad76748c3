package kafka

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A member is a reader's place in its Group. Its client fetches nothing.
type member struct {
	*client
	of    *reader
	ready chan struct{} // is closed once the client is set, which may call back before that

	mu        sync.Mutex
	owned     map[int32]bool
	hasJoined bool
	waitsFrom time.Time // with UntilEnd, since when it has had nothing to read
}

func (r *reader) join() (err error) {
	m := &member{of: r, owned: map[int32]bool{}, ready: make(chan struct{})}
	commits := newCommitter(r.from.Name, m.commit)
	m.client, err = newClient(r.from.Client, []kgo.Opt{
		kgo.ConsumerGroup(r.from.Group), kgo.ConsumeTopics(r.from.Name), kgo.DisableAutoCommit(),
		kgo.MetadataMinAge(metadataMinAge), kgo.MetadataMaxAge(2 * watchEvery), // the group's leader finds added partitions by it
		kgo.OnPartitionsAssigned(m.assigned), kgo.OnPartitionsRevoked(m.revoked), kgo.OnPartitionsLost(m.lost),
	})
	if err != nil {
		return err
	}
	m.PauseFetchTopics(r.from.Name)
	r.member, r.commits = m, commits
	close(m.ready)
	r.start(m.run)
	r.start(func() error { return commits.run(r.ctx) })
	return nil
}

// run returns the first error that the client will not get over.
func (m *member) run() error {
	for m.of.ctx.Err() == nil {
		for _, failure := range m.PollFetches(m.of.ctx).Errors() {
			if isFinal(failure.Err) {
				return blameGroup(m.of.from.Group, failure.Err)
			}
		}
	}
	return nil
}

func (m *member) assigned(_ context.Context, _ *kgo.Client, added map[string][]int32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, number := range added[m.of.from.Name] {
		m.owned[number] = true
	}
	m.hasJoined, m.waitsFrom = true, time.Time{}
	m.of.lookAgain()
}

func (m *member) revoked(ctx context.Context, c *kgo.Client, removed map[string][]int32) {
	<-m.ready
	ctx, cancel := context.WithTimeout(ctx, partingWait)
	defer cancel()
	if m.of.ctx.Err() == nil && len(removed) > 0 { // else Close does so
		m.of.commits.finish(ctx)
	}
	m.lost(ctx, c, removed)
}

func (m *member) lost(_ context.Context, _ *kgo.Client, removed map[string][]int32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, number := range removed[m.of.from.Name] {
		delete(m.owned, number)
	}
	m.of.backlog.revoke(removed[m.of.from.Name])
}

// share returns those of the partitions that it owns.
func (m *member) share(numbers []int32) []int32 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(numbers), func(number int32) bool { return !m.owned[number] })
}

// begin passes over the partitions that it has lost while their offsets were looked up.
func (m *member) begin(added []*partition) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.of.backlog.begin(slices.DeleteFunc(added, func(p *partition) bool { return !m.owned[p.number] }))
}

// commit passes over them too, or it could set back their new owner's offsets.
func (m *member) commit(ctx context.Context, offsets map[int32]int64) (failure error) {
	own := map[int32]kgo.EpochOffset{}
	for _, number := range m.share(slices.Collect(maps.Keys(offsets))) {
		own[number] = kgo.EpochOffset{Epoch: -1, Offset: offsets[number]}
	}
	if len(own) == 0 {
		return nil
	}
	done := func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, err error) {
		failure = err
		if err != nil {
			return
		}
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				failure = cmp.Or(failure, kerr.ErrorForCode(p.ErrorCode))
			}
		}
	}
	m.CommitOffsetsSync(ctx, map[string]map[int32]kgo.EpochOffset{m.of.from.Name: own}, done)
	return blameGroup(m.of.from.Group, failure)
}

func (m *member) leave(ctx context.Context) {
	_ = m.LeaveGroupContext(ctx) // the others then wait for its session to time out
	m.close()
}

// checkGroupEnd completes the input once this worker has read its share, and the others have committed theirs.
func (r *reader) checkGroupEnd(ctx context.Context) error {
	if !r.backlog.haveEnded() {
		return nil
	}
	committed, err := r.topic.committed(ctx, r.from.Group)
	if err != nil {
		return err
	}
	isUnread := func(number int32) bool {
		return max(committed[number].At, r.extents[number].start) < r.extents[number].stable
	}
	others := r.backlog.lacking(r.declared(nil))
	if r.backlog.haveEnded() && (!slices.ContainsFunc(others, isUnread) || r.member.hasWaited()) {
		r.backlog.complete()
	}
	return nil
}

// hasWaited reports whether a dead worker's partitions would have come by now. A live one may have found an earlier end.
func (m *member) hasWaited() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.waitsFrom.IsZero() {
		m.waitsFrom = time.Now()
	}
	return m.hasJoined && time.Since(m.waitsFrom) > 2*option[time.Duration](m.client, kgo.SessionTimeout)
}
