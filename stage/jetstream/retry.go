package jetstream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
)

const (
	firstPause = 25 * time.Millisecond
	lastPause  = 500 * time.Millisecond
	probeWait  = 2 * time.Second
	// missingFor is how long a stream or a consumer must stay missing to count as deleted. A server
	// that is shutting down or catching up may deny one that exists.
	missingFor = time.Second
)

// A retrier decides whether to try something again, and paces the attempts.
type retrier struct {
	source *Source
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
		r.source.report(fmt.Errorf("jetstream: %s: %w; retrying", r.doing, failure))
	}
	r.pause = min(max(2*r.pause, firstPause), lastPause)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(r.pause):
		return nil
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
	case !errors.Is(err, natsjs.ErrConsumerNotFound) && !errors.Is(err, natsjs.ErrStreamNotFound):
		r.missingSince = time.Time{}
	case r.missingSince.IsZero():
		r.missingSince = time.Now()
	case time.Since(r.missingSince) > missingFor:
		return err
	}
	return nil
}

func (r *retrier) look(ctx context.Context) error {
	if err := connected(r.source.js.Conn()); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, probeWait)
	defer cancel()
	return r.probe(ctx)
}

// accountFull has the code of a bad request, but passes as a full stream does.
const accountFull natsjs.ErrorCode = 10002

// isRefusal reports whether the request itself is at fault. The server's codes are HTTP's.
func isRefusal(err error) bool {
	if api, ok := errors.AsType[*natsjs.APIError](err); ok && api != nil && api.Code == 400 {
		return api.ErrorCode != accountFull
	}
	return errors.Is(err, natsjs.ErrBadRequest) || errors.Is(err, nats.ErrMaxPayload) || errors.Is(err, nats.ErrBadSubject) ||
		errors.Is(err, errNoInterest)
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
