package kafka

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// missingFor is how long a topic must stay missing to count as such. A broker that is catching up may deny one that exists.
	missingFor = time.Second

	readUncommitted = 0
	readCommitted   = 1
)

// A remote is a topic at its brokers. Each method that takes a context makes one attempt.
type remote struct {
	*client
	name string

	// Only describe changes these, and id only at its first success.
	id           [16]byte
	isKnown      bool
	missingSince time.Time
}

// A leader is the broker that has a partition, or else its node is negative.
type leader struct{ node, epoch int32 }

// origin is the topic's ID, as Kafka's tools show it.
func (t *remote) origin() string { return base64.RawURLEncoding.EncodeToString(t.id[:]) }

var errMadeAgain = errors.New("the topic has been deleted and made again, or is another cluster's")

// describe returns the leader of each partition.
func (t *remote) describe(ctx context.Context) (map[int32]leader, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &t.name}}
	response, err := request.RequestWith(ctx, t)
	if err == nil && len(response.Topics) != 1 {
		err = errNoAnswer
	}
	if err == nil {
		err = kerr.ErrorForCode(response.Topics[0].ErrorCode)
	}
	if err := t.checkMissing(err); err != nil {
		return nil, err
	}
	topic := response.Topics[0]
	if !t.isKnown {
		t.id, t.isKnown = topic.TopicID, true
	}
	if topic.TopicID != t.id {
		return nil, finalError{errMadeAgain}
	}
	leaders := map[int32]leader{}
	for _, p := range topic.Partitions {
		leaders[p.Partition] = leader{p.Leader, p.LeaderEpoch}
	}
	return leaders, nil
}

// checkMissing returns err, which it makes final if the topic has been missing for long enough.
func (t *remote) checkMissing(err error) error {
	switch {
	case !errors.Is(err, kerr.UnknownTopicOrPartition):
		t.missingSince = time.Time{}
	case t.missingSince.IsZero():
		t.missingSince = time.Now()
	case time.Since(t.missingSince) > missingFor:
		return finalf("the topic does not exist: %w", err)
	}
	return err
}

// An extent is the offsets that a partition has.
type extent struct {
	start  int64
	stable int64 // where the first open transaction starts, or else end
	end    int64
}

func (t *remote) extents(ctx context.Context, numbers []int32) (map[int32]extent, error) {
	const earliest, latest = -2, -1
	starts, err := t.listOffsets(ctx, numbers, earliest, readUncommitted)
	if err != nil {
		return nil, err
	}
	stable, err := t.listOffsets(ctx, numbers, latest, readCommitted)
	if err != nil {
		return nil, err
	}
	ends, err := t.listOffsets(ctx, numbers, latest, readUncommitted)
	if err != nil {
		return nil, err
	}
	extents := map[int32]extent{}
	for _, number := range numbers {
		extents[number] = extent{starts[number], stable[number], ends[number]}
	}
	return extents, nil
}

// listOffsets asks only about the given partitions, unlike kadm, so that another's outage does not matter.
func (t *remote) listOffsets(ctx context.Context, numbers []int32, timestamp int64, isolation int8) (map[int32]int64, error) {
	asked := kmsg.ListOffsetsRequestTopic{Topic: t.name}
	for _, number := range numbers {
		p := kmsg.NewListOffsetsRequestTopicPartition()
		p.Partition, p.Timestamp = number, timestamp
		asked.Partitions = append(asked.Partitions, p)
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel, request.Topics = isolation, []kmsg.ListOffsetsRequestTopic{asked}
	response, err := request.RequestWith(ctx, t)
	if err != nil {
		return nil, err
	}
	offsets := map[int32]int64{}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			offsets[p.Partition] = p.Offset
			err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
		}
	}
	if err == nil && len(offsets) < len(numbers) {
		err = errNoAnswer
	}
	return offsets, err
}

// committed returns the offsets that a group has, by partition. It fails while a transaction may yet change one.
func (t *remote) committed(ctx context.Context, group string) (map[int32]kadm.Offset, error) {
	fetched, err := kadm.NewClient(t.Client).FetchOffsets(kadm.RequireStable(ctx), group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		err = nil
	}
	offsets := map[int32]kadm.Offset{}
	for number, o := range fetched[t.name] {
		err = cmp.Or(err, o.Err)
		if o.At >= 0 {
			offsets[number] = o.Offset
		}
	}
	return offsets, blameGroup(group, err)
}

// commit is for a group that has no members.
func (t *remote) commit(ctx context.Context, group string, offsets map[int32]int64, metadata string) error {
	var all kadm.Offsets
	for number, offset := range offsets {
		all.Add(kadm.Offset{Topic: t.name, Partition: number, At: offset, LeaderEpoch: -1, Metadata: metadata})
	}
	return blameGroup(group, kadm.NewClient(t.Client).CommitAllOffsets(ctx, group, all))
}

func blameGroup(group string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("group %s: %w", group, err)
}
