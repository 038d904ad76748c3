package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

const (
	firstPause   = 25 * time.Millisecond
	lastPause    = 500 * time.Millisecond
	firstWarning = 2 * time.Second
	warnEvery    = 30 * time.Second
)

// pause returns how long to wait after so many failures in a row.
func pause(failures int) time.Duration { return min(firstPause<<min(failures, 8), lastPause) }

// A finalError is one that no later attempt can mend.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

func finalf(format string, args ...any) error { return finalError{fmt.Errorf(format, args...)} }

// mendable has the answers that end a group's generation or a transaction, after which the next may succeed.
var mendable = []*kerr.Error{
	kerr.RebalanceInProgress, kerr.IllegalGeneration, kerr.UnknownMemberID, kerr.StaleMemberEpoch, kerr.FencedMemberEpoch,
	kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidProducerIDMapping, kerr.UnknownProducerID, kerr.OutOfOrderSequenceNumber,
	kerr.InvalidTxnState, kerr.TransactionAbortable, kerr.ConcurrentTransactions, kerr.OperationNotAttempted,
}

// isFinal takes an error that it does not know for the network's, of which franz-go has many that it does not export.
func isFinal(err error) bool {
	answer, isAnswer := errors.AsType[*kerr.Error](err)
	isRefusal := isAnswer && !answer.Retriable && !slices.Contains(mendable, answer)
	return isRefusal || is[finalError](err) || is[*tls.CertificateVerificationError](err)
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// retry makes attempts until one succeeds, or fails for good, or ctx ends. It warns of a long wait, also within an attempt.
func retry(ctx context.Context, topic string, attempt func() error) error {
	w := startWarning(topic)
	defer w.stop()
	for failures := 0; ; failures++ {
		err := attempt()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case isFinal(err):
			return err
		}
		w.note(err)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause(failures)):
		}
	}
}

// A warning is logged now and then, until it is stopped.
type warning struct {
	topic string
	began time.Time

	mu    sync.Mutex
	timer *time.Timer // nil once it is stopped
	cause error
}

var errNoAnswer = errors.New("no answer")

func startWarning(topic string) *warning {
	w := &warning{topic: topic, began: time.Now(), cause: errNoAnswer}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = time.AfterFunc(firstWarning, w.log)
	return w
}

func (w *warning) note(cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cause = cause
}

func (w *warning) log() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer != nil {
		slog.Warn("kafka: waiting for a broker", "topic", w.topic, "waited", time.Since(w.began).Round(time.Second), "cause", w.cause)
		w.timer.Reset(warnEvery)
	}
}

func (w *warning) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer.Stop()
	w.timer = nil
}
