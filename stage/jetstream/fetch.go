package jetstream

import (
	"cmp"
	"context"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/stage"
)

// How long requests stay open.
const (
	idleWait  = 2 * time.Second        // for a chunk's first message
	minLinger = 20 * time.Millisecond  // for the rest, which other workers may have taken
	maxLinger = 200 * time.Millisecond // for the rest, if they are many
	stopGrace = 300 * time.Millisecond // for the rest, after Stop
)

// minAppetite keeps a passing stall from shrinking the requests to nothing.
const minAppetite = 64

// fill waits for one message, and adds those that are ready behind it. It fetches nothing ahead, and
// nothing while there is a backlog.
func (s *Source) fill(ctx context.Context, f *stage.Filling) (*batch, error) {
	s.fetching.Lock()
	defer s.fetching.Unlock()
	if s.suspect != nil && ctx.Err() == nil { // after Stop, only the backlog is left
		select {
		case <-s.suspect.settled:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if err := s.checkStall(ctx); err != nil {
		return nil, err
	}

	b, dst := s.batches.At(f.Chunk), s.Data.Room(f)
	b.intake = ctx
	b.settled = make(chan struct{})
	b.company = s.limits.messages
	s.backlog.offer(func(msg natsjs.Msg) bool { return s.pack(b, dst, msg) })
	if len(b.messages) > 0 {
		b.keepAlive(s.limits.renewal())
	} else if err := s.fetch(ctx, b, dst); err != nil {
		return nil, err
	}

	// If this chunk ends the run, those behind it are given up, and may have no delivery to spare.
	s.suspect = nil
	if s.info.Config.MaxDeliver > 0 && s.travelsAlone(b.messages[0]) {
		s.suspect = b
	}
	s.stall.possible = s.info.Config.MaxDeliver <= 0 && deliveries(b.messages[0]) > sharedDeliveries+1
	s.Data.Commit(f, b.size())
	s.Ends.Commit(f, copy(s.Ends.Room(f), b.ends))
	b.adopted.Store(true)
	return b, nil
}

// fetch gives an empty batch at least one message.
func (s *Source) fetch(ctx context.Context, b *batch, dst []byte) error {
	probe := func(ctx context.Context) error {
		_, err := s.consumer.Info(ctx)
		return err
	}
	retry := retrier{conn: s.js.Conn(), report: s.report, doing: "fetching from consumer " + s.info.Name, probe: probe}
	for {
		err := s.fetchFirst(ctx, b, dst)
		if len(b.messages) > 0 {
			break
		}
		if err := retry.after(ctx, err); err != nil {
			return err
		}
	}
	b.keepAlive(s.limits.renewal())
	s.fetchRest(ctx, b, dst)
	s.backlog.keepAlive(ctx, s.limits.renewal())
	return nil
}

// fetchFirst sets no limit on the bytes, or a message that is too large would block the stream.
func (s *Source) fetchFirst(ctx context.Context, b *batch, dst []byte) error {
	// The client would send a request even after ctx has ended, and its message would use up a delivery.
	if err := cmp.Or(ctx.Err(), connected(s.js.Conn())); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, s.limits.idleWait)
	defer cancel()
	fetched, err := s.consumer.Fetch(1, natsjs.FetchContext(ctx))
	if err != nil {
		return err
	}
	for msg := range fetched.Messages() {
		s.pack(b, dst, msg)
	}
	return fetched.Error()
}

// fetchRest asks for no more than should come well before the request expires. That spares a quiet
// stream the wait, and a busy one a fault of nats-server 2.9.10, which does not announce the end of a
// request that expires while messages flow: the client then waits for a second more.
//
// It leaves errors for the next fetchFirst to meet.
func (s *Source) fetchRest(ctx context.Context, b *batch, dst []byte) {
	first, err := b.messages[0].Metadata()
	if err != nil || ctx.Err() != nil {
		return
	}
	ready := int(min(first.NumPending, 1<<20))
	if first.NumDelivered > 1 { // others may be due again too, and NumPending leaves those out
		ready += s.appetite
	}
	count, room := min(ready, s.appetite, b.company-1), min(len(dst)-b.size(), s.limits.bytes)
	if count == 0 || room == 0 {
		return
	}
	linger := min(minLinger+time.Duration(ready)*time.Millisecond, maxLinger)
	messages, err := s.pull(count, room, linger)
	if err != nil {
		return
	}

	if flowed := s.packAll(ctx, b, dst, messages); flowed > maxLinger/2 {
		s.appetite = max(s.appetite/2, minAppetite)
	} else if len(b.messages) > s.appetite {
		s.appetite += s.appetite / 4
	}
}

// packAll returns the time from the first message to the last. It lets the request run out even after
// Stop: messages on their way would otherwise reach nobody until the acknowledgement wait was over.
func (s *Source) packAll(ctx context.Context, b *batch, dst []byte, messages <-chan natsjs.Msg) (flowed time.Duration) {
	giveUp := make(chan struct{})
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, func() { close(giveUp) }) })()
	var began time.Time
	for {
		select {
		case msg, ok := <-messages:
			if !ok {
				return flowed
			}
			if began.IsZero() {
				began = time.Now()
			}
			flowed = time.Since(began)
			if !s.pack(b, dst, msg) {
				s.backlog.add(msg)
			}
		case <-giveUp:
			go func() { // ends with the request, in about a second
				for late := range messages {
					_ = late.Nak()
				}
			}()
			return flowed
		}
	}
}

// endRequests waits for a source that is ending, so that what is handed back does not go to its last
// request. Asking for the consumer's state makes the server forget that request: nats-server 2.9.10
// would otherwise spend a message on it, which then sits out its acknowledgement wait.
func (s *Source) endRequests(ctx context.Context) {
	s.fetching.Lock()
	defer s.fetching.Unlock()
	if connected(s.js.Conn()) == nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), probeWait)
		defer cancel()
		_, _ = s.consumer.Info(ctx)
	}
}

// pack adds msg to the chunk, and reports whether it could. An empty batch takes any message: one that
// is too large then fails the chunk.
func (s *Source) pack(b *batch, dst []byte, msg natsjs.Msg) bool {
	size := len(msg.Data())
	if s.lacksTerminator(msg) {
		size++
	}
	company, room := min(b.company, s.company(msg)), dst[b.size():]
	switch {
	case len(b.messages) == 0 && size > len(dst):
		b.messages, b.company = []natsjs.Msg{msg}, 1
		b.tooLarge = s.tooLarge(msg, "", size, len(dst))
	case len(b.messages) >= company || size > len(room):
		return false
	default:
		n := copy(room, msg.Data())
		if n < size {
			room[n] = s.terminator
		}
		b.company = company
		b.add(msg, size)
	}
	return true
}
