package stage

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/clflow/clflow/clmem"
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
func Serve[Q, A any](
	p *Pipeline, maxBatch int, linger time.Duration, define func(queries *Stream[Q]) *Stream[A],
) func(ctx context.Context, q Q) (A, error) {
	s := &server[Q, A]{
		queries: NewStream[Q](p, maxBatch), linger: linger, stopped: p.stopped.Done(),
		closed: make(chan struct{}), calls: make(chan *request[Q, A]),
	}
	if maxBatch < 1 || linger < 0 {
		p.Refuse("Serve: maxBatch is %d and linger %v; they must be at least 1 and 0", maxBatch, linger)
	}
	AddSource(p, Source[[]*request[Q, A]]{Streams: []Port{s.queries}, Pieces: callPieces, Fill: s.fill,
		Settle: s.reply, Close: s.close, Endless: true})
	if define == nil {
		p.Refuse("Serve: the function is nil")
	} else if answers := define(s.queries); answers == nil || answers.Pipeline() != p {
		p.Refuse("Serve: the answers are not a stream of this pipeline")
	} else if answers.joints != nil {
		p.Refuse("Serve: the answers come from %s, which does not give one for each query", answers.joints[0].name)
	} else {
		ToFunc(answers, s.answer)
	}
	return s.ask
}

// failedCalls are those of a chunk whose own record a stage has rejected.
var failedCalls Var[[]failedCall]

type failedCall struct {
	index int
	err   error
}

// A server is both the source and the sink of Serve.
type server[Q, A any] struct {
	queries  *Stream[Q]
	linger   time.Duration
	stopped  <-chan struct{}
	closed   chan struct{}
	calls    chan *request[Q, A] // unbuffered, so that a call is either waiting or sure of a reply
	requests Var[[]*request[Q, A]]
}

type request[Q, A any] struct {
	query   Q
	arrived time.Time

	replied chan struct{} // closed when the fields below are set
	answer  A
	err     error
}

func (s *server[Q, A]) ask(ctx context.Context, q Q) (none A, _ error) {
	select {
	case <-s.stopped:
		return none, errNotServing
	default:
	}
	if err := ctx.Err(); err != nil {
		return none, err
	}
	req := &request[Q, A]{query: q, arrived: time.Now(), replied: make(chan struct{})}
	select {
	case s.calls <- req:
	case <-ctx.Done():
		return none, ctx.Err()
	case <-s.stopped:
		return none, errNotServing
	case <-s.closed:
		return none, errNotServing
	}
	select {
	case <-req.replied:
		if req.err != nil {
			return none, req.err
		}
		return req.answer, nil
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func (s *server[Q, A]) fill(ctx context.Context, f *Filling) (requests []*request[Q, A], _ error) {
	queries := s.queries.Room(f)
	var due <-chan time.Time
	for len(requests) < len(queries) {
		req := s.receive(ctx, due)
		if req == nil {
			break
		}
		if e := s.queries.flaw(&req.query); e != nil {
			f.Disconnect = func() {} // no caller can end the run
			goOn := f.Reject(e)
			f.Disconnect = nil
			req.err = e
			close(req.replied)
			if !goOn {
				break
			}
			continue
		}
		if due == nil {
			due = time.After(s.linger - time.Since(req.arrived))
		}
		queries[len(requests)] = req.query
		requests = append(requests, req)
	}
	*s.requests.At(f.Chunk) = requests
	s.queries.Commit(f, len(requests))
	return requests, ctx.Err()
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

func (s *server[Q, A]) answer(_ context.Context, c *Chunk, answers []A) error {
	requests := *s.requests.At(c)
	switch {
	case !c.hasInput():
		return nil
	case len(answers) != len(requests):
		return fmt.Errorf("%w: Serve got %d answers for %d queries", clmem.ErrInvalid, len(answers), len(requests))
	}
	for i, req := range requests {
		req.answer = answers[i]
	}
	for _, failed := range *failedCalls.At(c) {
		if failed.index >= len(requests) { // that stage's results were not one for each call
			return failed.err
		}
		requests[failed.index].err = failed.err
	}
	return nil
}

// reply comes after all the sinks, so that a caller hears of the failure of any.
func (*server[Q, A]) reply(_ context.Context, requests []*request[Q, A], failure error) error {
	for _, req := range requests {
		req.err = cmp.Or(failure, req.err)
		close(req.replied)
	}
	return nil
}

func (s *server[Q, A]) close() error {
	close(s.closed)
	return nil
}
