package jetstream

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/clmem"
)

const (
	firstPause = 25 * time.Millisecond
	lastPause  = 500 * time.Millisecond
	probeWait  = 2 * time.Second
	answerWait = 5 * time.Second
	// missingFor is how long a stream or a consumer must stay missing to count as deleted, or changed to count as that.
	// A server that is shutting down or catching up may deny one that exists, or report an old state.
	missingFor = time.Second
)

// A retrier decides whether to try something again, and paces the attempts.
type retrier struct {
	conn   *nats.Conn
	report func(error)
	doing  string
	probe  func(context.Context) error // looks up the stream or the consumer that the attempts need

	pause        time.Duration // 0 while all is well
	missingSince time.Time
}

// after is given each attempt's outcome, and returns nil when it is time for the next one.
func (r *retrier) after(ctx context.Context, failure error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	// A quiet stream's answer, that there is nothing, may just have been late.
	if failure == nil || errors.Is(failure, context.DeadlineExceeded) && r.look(ctx) == nil {
		r.pause, r.missingSince = 0, time.Time{}
		return nil
	}
	if err := r.hopeless(ctx, failure); err != nil {
		return fmt.Errorf("jetstream: %s: %w", r.doing, err)
	} else if ctx.Err() != nil {
		return ctx.Err()
	}
	if r.pause == 0 {
		r.report(fmt.Errorf("jetstream: %s: %w; retrying", r.doing, failure))
	}
	r.pause = min(max(2*r.pause, firstPause), lastPause)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(r.pause):
		return nil
	}
}

// until repeats an attempt until it succeeds, or cannot.
func (r *retrier) until(ctx context.Context, attempt func(context.Context) error) error {
	r.pause, r.missingSince = 0, time.Time{}
	for {
		failure := attempt(ctx)
		if failure == nil {
			return nil
		}
		if err := r.after(ctx, failure); err != nil {
			return err
		}
	}
}

// hopeless returns the reason why no attempt can succeed, if there is one.
func (r *retrier) hopeless(ctx context.Context, failure error) error {
	if isRefusal(failure) {
		return failure
	}
	switch err := r.look(ctx); {
	case errors.Is(err, nats.ErrConnectionClosed):
		return err
	case !errors.Is(err, natsjs.ErrConsumerNotFound) && !errors.Is(err, natsjs.ErrStreamNotFound) && !errors.Is(err, errChanged):
		r.missingSince = time.Time{}
	case r.missingSince.IsZero():
		r.missingSince = time.Now()
	case time.Since(r.missingSince) > missingFor:
		return err
	}
	return nil
}

func (r *retrier) look(ctx context.Context) error {
	if err := connected(r.conn); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, probeWait)
	defer cancel()
	return r.probe(ctx)
}

const (
	accountFull   natsjs.ErrorCode = 10002 // has the code of a bad request, but passes as a full stream does
	rollupRefused natsjs.ErrorCode = 10111 // is a bad request, but has the code of a fault in the server
)

// A refusal is a failure of our own finding that no further attempt can mend.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// isRefusal reports whether the request itself is at fault. The server's codes are HTTP's.
func isRefusal(err error) bool {
	if api, ok := errors.AsType[*natsjs.APIError](err); ok && api != nil {
		return api.Code == 400 && api.ErrorCode != accountFull || api.ErrorCode == rollupRefused
	}
	return errors.Is(err, natsjs.ErrBadRequest) || errors.Is(err, nats.ErrMaxPayload) || errors.Is(err, nats.ErrBadSubject) ||
		errors.Is(err, clmem.ErrInvalid) || errors.As(err, new(refusal))
}

func warn(trouble error) { slog.Warn(trouble.Error()) }

// ask makes a request. Its timeout is not the context's, which a retrier takes for a quiet stream's.
func ask[T any](ctx context.Context, conn *nats.Conn, request func(context.Context) (T, error)) (answer T, err error) {
	if err := connected(conn); err != nil {
		return answer, err
	}
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	answer, err = request(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		err = nats.ErrTimeout
	}
	return answer, err
}

// connected keeps requests out of the client's buffer, where they would pile up during an outage.
func connected(conn *nats.Conn) error {
	switch {
	case conn.IsClosed():
		return nats.ErrConnectionClosed
	case !conn.IsConnected():
		return nats.ErrDisconnected
	}
	return nil
}
