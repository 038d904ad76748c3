package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	fetchWait  = 250 * time.Millisecond // for a message, at the broker
	probeEvery = 100 * time.Millisecond
	// quietFor is how long to trust an answer that a partition has no more. The next comes sooner, unless the broker is away.
	quietFor = 2 * fetchWait
)

// A fetcher fetches the partitions that one broker leads, all at once, so that none runs far ahead.
type fetcher struct {
	*reader
	node   int32
	latest int64 // the number of the first entry of its last fetch, or -1
}

func (f *fetcher) run() error {
	for f.awaitPartitions() {
		if err := retry(f.ctx, f.from.Name, f.attempt); err != nil {
			return err
		}
		f.awaitRoom()
	}
	return nil
}

func (f *fetcher) awaitPartitions() bool {
	for f.ctx.Err() == nil {
		changed := f.backlog.changes()
		if len(f.backlog.cursors(f.node, false)) > 0 {
			return true
		}
		select {
		case <-changed:
		case <-f.ctx.Done():
		}
	}
	return false
}

// attempt has to keep to the room too, since a fetch that fails for one partition may bring batches of the others.
func (f *fetcher) attempt() (err error) {
	f.awaitRoom()
	f.latest, err = f.fetch(f.backlog.cursors(f.node, false), fetchWait)
	return err
}

// awaitRoom returns when Next has begun on the last fetch, so that at most two wait. Meanwhile it asks after the
// partitions that had no more, which could otherwise not be known to be idle.
func (f *fetcher) awaitRoom() {
	probe := time.NewTicker(probeEvery)
	defer probe.Stop()
	for f.ctx.Err() == nil {
		changed := f.backlog.changes()
		if f.backlog.hasPopped(f.latest) {
			return
		}
		select {
		case <-changed:
		case <-f.ctx.Done():
		case <-probe.C:
			_, _ = f.fetch(f.backlog.cursors(f.node, true), 0) // the next attempt meets the same error
		}
	}
}

// fetch adds to the backlog, and returns the number of the first entry, or -1.
func (f *fetcher) fetch(cursors []cursor, wait time.Duration) (first int64, _ error) {
	if len(cursors) == 0 {
		return -1, nil
	}
	answers, failure := f.ask(cursors, wait)
	quietTill := time.Now().Add(quietFor)
	hauls := make([]haul, len(cursors))
	for i, c := range cursors {
		var err error
		hauls[i], err = f.unpack(c, answers[c.of.number], quietTill)
		if failure == nil || isFinal(err) {
			failure = err
		}
	}
	first = f.backlog.add(hauls)
	if failure != nil || f.member != nil && f.from.UntilEnd && f.backlog.haveEnded() {
		f.lookAgain()
	}
	return first, failure
}

type answer = kmsg.FetchResponseTopicPartition

func (f *fetcher) ask(cursors []cursor, wait time.Duration) (map[int32]*answer, error) {
	asked := kmsg.FetchRequestTopic{Topic: f.topic.name, TopicID: f.topic.id}
	limit := option[int32](f.topic.client, kgo.FetchMaxPartitionBytes)
	for _, c := range cursors {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.FetchOffset, p.CurrentLeaderEpoch, p.PartitionMaxBytes = c.of.number, c.offset, c.epoch, limit
		asked.Partitions = append(asked.Partitions, p)
	}
	request := kmsg.NewPtrFetchRequest()
	request.Topics, request.IsolationLevel = []kmsg.FetchRequestTopic{asked}, readCommitted
	request.MinBytes, request.MaxBytes = 1, option[int32](f.topic.client, kgo.FetchMaxBytes)
	request.MaxWaitMillis = int32(wait.Milliseconds())
	response, err := request.RequestWith(f.ctx, f.topic.Broker(int(f.node)))
	if err != nil {
		return nil, err
	}
	answers := map[int32]*answer{}
	for _, topic := range response.Topics {
		for i, p := range topic.Partitions {
			answers[p.Partition] = &topic.Partitions[i]
		}
	}
	return answers, kerr.ErrorForCode(response.ErrorCode)
}

// unpack takes a nil answer if the fetch failed, or had no room for it. Then, as with an error, the haul leaves the partition where it is.
func (f *fetcher) unpack(c cursor, a *answer, quietTill time.Time) (haul, error) {
	h, name := haul{cursor: c, next: c.offset}, nameOf(f.from.Name, c.of.number)
	if a == nil {
		return h, nil
	}
	err := kerr.ErrorForCode(a.ErrorCode)
	if errors.Is(err, kerr.OffsetOutOfRange) {
		return h, f.explainRange(c)
	}
	if err != nil {
		return h, fmt.Errorf("%s: %w", name, err)
	}
	opts := kgo.ProcessFetchPartitionOpts{Topic: f.from.Name, Partition: c.of.number, Offset: c.offset, IsolationLevel: kgo.ReadCommitted()}
	fetched, next := kgo.ProcessFetchPartition(opts, a, option[kgo.Decompressor](f.topic.client, kgo.WithDecompressor), nil)
	if fetched.Err != nil {
		return h, finalf("%s, after offset %d: %w", name, next, fetched.Err)
	}
	h.messages, h.next = fetched.Records, next
	if next >= a.HighWatermark { // so an open transaction counts as waiting
		h.quietTill = quietTill
	}
	return h, nil
}

// explainRange returns a final error, unless the offset is in range after all, as it may be after a change of leader.
func (f *fetcher) explainRange(c cursor) error {
	name := nameOf(f.from.Name, c.of.number)
	extents, err := f.topic.extents(f.ctx, []int32{c.of.number})
	if err != nil {
		return err
	}
	return cmp.Or(extents[c.of.number].check(name, c.offset), fmt.Errorf("%s: its leader lacks offset %d", name, c.offset))
}
