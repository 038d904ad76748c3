package jetstream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
)

// storeWait is how long the stream may take to confirm a result before it is sent again.
const storeWait = 5 * time.Second

// errOnlyNoted is a duplicate of nothing. A replicated stream of nats-server 2.10 notes a result's ID
// before it stores the result, and keeps the ID for the duplicate window even if it refuses the result.
var errOnlyNoted = errors.New("the stream has noted a result's ID, but has not stored the result")

// store publishes the results at once. It returns for each why the stream is not known to have it, or nil. No name means any stream.
func store(ctx context.Context, conn *nats.Conn, stream string, results []*nats.Msg) (failures []error) {
	failRest := func(err error) []error {
		return append(failures, slices.Repeat([]error{err}, len(results)-len(failures))...)
	}
	if err := connected(conn); err != nil {
		return failRest(err)
	}
	// A publisher for this attempt alone, so that answers that never come leave nothing behind.
	js, err := natsjs.New(conn, natsjs.WithPublishAsyncMaxPending(len(results)))
	if err != nil {
		return failRest(err)
	}
	defer js.CleanupPublisher()

	answers := make([]natsjs.PubAckFuture, 0, len(results))
	for _, result := range results {
		var answer natsjs.PubAckFuture
		answer, err = js.PublishMsgAsync(result, natsjs.WithRetryAttempts(0))
		if err != nil {
			break
		}
		answers = append(answers, answer)
	}

	patience := time.NewTimer(storeWait)
	defer patience.Stop()
	for _, answer := range answers {
		select {
		case ack := <-answer.Ok():
			patience.Reset(storeWait)
			failures = append(failures, checkAck(ack, stream))
		case failure := <-answer.Err():
			failures = append(failures, failure)
		case <-patience.C:
			return failRest(nats.ErrTimeout)
		case <-ctx.Done():
			return failRest(ctx.Err())
		}
	}
	return failRest(err)
}

func checkAck(ack *natsjs.PubAck, stream string) error {
	switch {
	case stream != "" && ack.Stream != stream:
		return refusal{fmt.Errorf("stream %s has taken over a result's subject", ack.Stream)}
	case ack.Duplicate && ack.Sequence == 0:
		return errOnlyNoted
	}
	return nil
}
