package kafka

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/clflow/clflow/stage/internal/broker"
)

// A transaction ends at either, so that it does not time out.
const (
	transactionLen   = 50_000
	transactionBytes = 16 << 20
)

const abortWait = time.Second

// takeOver takes the transactional ID, which fences its last holder and ends that one's transaction. Only then is the marker certain.
func (w *writer) takeOver(ctx context.Context) error {
	if _, err := w.topic.describe(ctx); err != nil {
		return err
	}
	if err := w.connect(kgo.TransactionalID(w.id), kgo.MaxVersions(w.versions())); err != nil {
		return finalError{err}
	}
	if _, _, err := w.producer.ProducerID(ctx); err != nil {
		return fmt.Errorf("transactional ID %s: %w", w.id, err)
	}
	offsets, err := w.topic.committed(ctx, w.id)
	if err != nil {
		return err
	}
	w.marker, w.isInDoubt = nil, false
	if o, ok := offsets[markerPartition]; ok {
		w.marker = &marker{o.At, o.Metadata}
	}
	return nil
}

// versions keeps to the form of TxnOffsetCommit that follows AddOffsetsToTxn. Later ones are only for clusters with transaction.version 2.
func (w *writer) versions() *kversion.Versions {
	versions := new(kversion.Versions)
	cmp.Or(option[*kversion.Versions](w.topic.client, kgo.MaxVersions), kversion.Stable()).EachMaxKeyVersion(func(key, version int16) {
		if key == kmsg.TxnOffsetCommit.Int16() {
			version = min(version, 4)
		}
		versions.SetMaxKeyVersion(key, version)
	})
	return versions
}

// deliver sends those of the messages that are not yet committed.
func (w *writer) deliver(ctx context.Context, messages []broker.Message) error {
	done, err := w.committedOf(messages)
	reached := w.delivered.plus(messages[:done])
	attempt := func() error {
		if w.isInDoubt {
			if err := w.takeOver(ctx); err != nil {
				return err
			}
			n, err := w.committedOf(messages)
			if err != nil {
				return err
			}
			done, reached = n, w.delivered.plus(messages[:n])
		}
		next := firstTransaction(messages[done:])
		after := reached.plus(next)
		if err := w.transact(ctx, next, after.marker()); err != nil {
			w.isInDoubt = true
			return err
		}
		done, reached = done+len(next), after
		return nil
	}
	for err == nil && done < len(messages) {
		err = retry(ctx, w.name, attempt)
	}
	if err == nil {
		w.delivered = reached
	}
	return err
}

// firstTransaction returns as many of the messages as one may have.
func firstTransaction(messages []broker.Message) []broker.Message {
	size := 0
	for i, m := range messages {
		if i == transactionLen || size >= transactionBytes {
			return messages[:i]
		}
		for _, field := range m {
			size += len(field)
		}
	}
	return messages
}

// transact commits the messages and the marker, or neither. An error does not tell which.
func (w *writer) transact(ctx context.Context, messages []broker.Message, m marker) error {
	if len(messages) == 0 {
		return nil
	}
	// Should the producer get another epoch from here on, which aborts the messages, the marker is refused.
	id, epoch, err := w.producer.ProducerID(ctx)
	if err != nil {
		return err
	}
	if err := w.producer.BeginTransaction(); err != nil {
		return err
	}
	if err := w.produce(ctx, messages); err != nil {
		return err
	}
	if err := w.addMarker(ctx, id, epoch, m); err != nil {
		return blameGroup(w.id, err)
	}
	if err := w.producer.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return err
	}
	w.marker = &m
	return nil
}

// addMarker makes its own requests, since franz-go commits in a transaction only for a member of the group.
func (w *writer) addMarker(ctx context.Context, id int64, epoch int16, m marker) error {
	add := kmsg.NewPtrAddOffsetsToTxnRequest()
	add.TransactionalID, add.Group, add.ProducerID, add.ProducerEpoch = w.id, w.id, id, epoch
	added, err := add.RequestWith(ctx, w.producer)
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(added.ErrorCode); err != nil {
		return err
	}
	offset := kmsg.NewTxnOffsetCommitRequestTopicPartition()
	offset.Partition, offset.Offset, offset.Metadata = markerPartition, m.count, &m.metadata
	commit := kmsg.NewPtrTxnOffsetCommitRequest()
	commit.TransactionalID, commit.Group, commit.ProducerID, commit.ProducerEpoch = w.id, w.id, id, epoch
	commit.Topics = []kmsg.TxnOffsetCommitRequestTopic{{Topic: w.name, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{offset}}}
	committed, err := commit.RequestWith(ctx, w.producer)
	if err != nil {
		return err
	}
	if len(committed.Topics) != 1 || len(committed.Topics[0].Partitions) != 1 {
		return errNoAnswer
	}
	return kerr.ErrorForCode(committed.Topics[0].Partitions[0].ErrorCode)
}

// abort is for a run that ends within a transaction, which would hold up the topic's readers until it timed out.
func (w *writer) abort() {
	ctx, cancel := context.WithTimeout(context.Background(), abortWait)
	defer cancel()
	_ = w.takeOver(ctx) // else the next run does so
}
