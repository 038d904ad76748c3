package stage

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/stage/internal/cut"
)

var errNotServing = fmt.Errorf("stage: the pipeline is %w", clmem.ErrClosed)

// Serve makes the pipeline answer calls, and returns the function to call, from any number of goroutines.
// It packs concurrent calls into chunks of up to maxBatch queries, so that they share each launch. A call
// waits at most linger for company.
//
// Serve must be the pipeline's only source. define declares the steps, and returns a stream that has one
// answer for each query; otherwise the chunk fails with [clmem.ErrInvalid]. A failed chunk fails only its own
// calls, unless [OnError] says otherwise or the damage lasts.
//
// A call returns when it has its answer or its ctx ends. Calls before Run wait, and Stop answers those in
// flight. After Stop, or once Run has returned for any reason, waiting and later calls get [clmem.ErrClosed].
func Serve[Q, A any](p *Pipeline, maxBatch int, linger time.Duration, define func(queries *Stream[Q]) *Stream[A]) func(ctx context.Context, q Q) (A, error) {
	queries, source := addSource[Q](p, maxBatch)
	s := &server[Q, A]{
		stream: &queries.stream, linger: linger, stop: &p.stop, returned: &p.returned, calls: make(chan *request[Q, A]),
	}
	source.alone, source.open, p.serves = "Serve", func(*run) supply { return s }, true
	if maxBatch < 1 || linger < 0 {
		p.refuse("Serve: maxBatch is %d and linger %v; they must be at least 1 and 0", maxBatch, linger)
	}
	if define == nil {
		p.refuse("Serve: the function is nil")
	} else if answers := define(queries); answers == nil || answers.pipeline != p {
		p.refuse("Serve: the answers are not a stream of this pipeline")
	} else {
		sink := addSink(&answers.stream)
		sink.deliver, sink.missed = s.answer, s.fail
	}
	return s.ask
}

// A server is both the source and the sink of Serve.
type server[Q, A any] struct {
	stream         *stream
	linger         time.Duration
	stop, returned *signal
	calls          chan *request[Q, A] // unbuffered, so that a call is either waiting or sure of a reply
	requests       Var[[]*request[Q, A]]
	offset         int64
}

type request[Q, A any] struct {
	query   Q
	arrived time.Time

	replied chan struct{} // closed when the fields below are set
	answer  A
	err     error
}

func (s *server[Q, A]) ask(ctx context.Context, q Q) (none A, _ error) {
	if s.stop.raised() || s.returned.raised() {
		return none, errNotServing
	}
	if err := ctx.Err(); err != nil {
		return none, err
	}
	req := &request[Q, A]{query: q, arrived: time.Now(), replied: make(chan struct{})}
	select {
	case s.calls <- req:
	case <-ctx.Done():
		return none, ctx.Err()
	case <-s.stop.done():
		return none, errNotServing
	case <-s.returned.done():
		return none, errNotServing
	}
	select {
	case <-req.replied:
		return req.answer, req.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func (s *server[Q, A]) next(ctx context.Context, c *Chunk) (int, error) {
	queries := asElements[Q](c.part(s.stream).store.host())
	var requests []*request[Q, A]
	var due <-chan time.Time
	for len(requests) < s.stream.capacity {
		req := s.receive(ctx, due)
		if req == nil {
			break
		}
		if due == nil {
			due = time.After(s.linger - time.Since(req.arrived))
		}
		queries[len(requests)], requests = req.query, append(requests, req)
	}
	if len(requests) == 0 {
		return 0, cut.ErrStopped
	}
	*s.requests.At(c) = requests
	s.place(c, len(requests))
	return len(requests) * s.stream.elemSize, nil
}

// receive prefers a call that is already waiting to the end of the wait.
func (s *server[Q, A]) receive(ctx context.Context, due <-chan time.Time) (req *request[Q, A]) {
	for range 2 {
		select {
		case req = <-s.calls:
			return req
		default:
			runtime.Gosched() // the callers that one chunk has answered tend to call again together
		}
	}
	select {
	case req = <-s.calls:
	case <-due:
	case <-ctx.Done():
	}
	return req
}

func (s *server[Q, A]) place(c *Chunk, n int) {
	c.part(s.stream).offset, s.offset = s.offset, s.offset+int64(n)
	c.fill(s.stream, n)
}

func (s *server[Q, A]) empty(c *Chunk)               { s.place(c, 0) }
func (*server[Q, A]) Ended() bool                    { return false }
func (*server[Q, A]) HoldsMore(context.Context) bool { return false }
func (*server[Q, A]) close(context.Context) error    { return nil }

func (s *server[Q, A]) answer(c *Chunk, data []byte, done func()) (<-chan struct{}, error) {
	defer done()
	requests, answers := s.requests.At(c), asElements[A](data)
	if len(answers) != len(*requests) && !c.closing {
		return nil, fmt.Errorf("%w: Serve got %d answers for %d queries", clmem.ErrInvalid, len(answers), len(*requests))
	}
	for i, req := range *requests {
		req.answer = answers[i]
		close(req.replied)
	}
	*requests = nil
	return nil, nil
}

func (s *server[Q, A]) fail(c *Chunk) {
	err := context.Cause(c.ctx)
	if c.slot.ctx.Err() != nil {
		err = fmt.Errorf("%w: %w", errNotServing, err)
	}
	for _, req := range *s.requests.At(c) {
		req.err = err
		close(req.replied)
	}
}
