package stage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/clflow/clflow/stage/internal/cut"
	"github.com/clflow/clflow/stage/internal/store"
)

// listenerLimits bound a listener's memory. A connection that finds one reached waits, and loses nothing.
type listenerLimits struct {
	connections int64
	sharedRoom  int // for those that have more ready than ownRoom, or a longer record; each then takes a whole chunk's
}

const ownRoom = 16 << 10 // that each connection has

const listenerLinger = 100 * time.Millisecond

// FromListener adds a source that reads elements from each connection of l, as [FromReader] would. Each is a
// partition, named by its remote address. It takes [Delimiter], and [Linger], whose default is 100 ms.
//
// It ends at Stop, or when l and all its connections are closed. Run closes l and them when it ends.
//
// No peer can end the run. An element or a record that a connection ends within, or a record longer than chunkLen,
// goes to [OnReject]. Without that it is logged through [slog], and its connection is closed.
//
// Up to 8,192 connections are read at once, with 32 KiB each. They share 256 MiB, or one chunk if that is more, for longer pieces.
func FromListener[T any](p *Pipeline, l net.Listener, chunkLen int, opts ...SourceOption) *Stream[T] {
	return fromListener[T](p, l, chunkLen, opts, listenerLimits{connections: 8192, sharedRoom: 256 << 20})
}

func fromListener[T any](p *Pipeline, l net.Listener, chunkLen int, opts []SourceOption, limits listenerLimits) *Stream[T] {
	s := &listener[T]{
		cutSource: newCutSource[T](p, "FromListener", chunkLen, append([]SourceOption{Linger(listenerLinger)}, opts...)),
		listener:  l, limits: limits, offers: make(chan *offer), watches: map[string]*cut.Watch{},
	}
	refusePadding[T](p, "FromListener")
	if s.overlap != 0 || s.keyOf != nil {
		p.Refuse("FromListener: Overlap and CutBy would mix the connections")
	}
	source := Source[struct{}]{
		Streams: []Port{s.stream}, Pieces: Partitioned, Fill: s.fill, Buffered: s.buffered, Close: s.close, Endless: true, Quiet: s.quiet,
	}
	if l == nil {
		p.Refuse("FromListener: the Listener is nil")
		source.Close = nil
	}
	s.Peer = true
	AddSource(p, source)
	return s.stream
}

type listener[T any] struct {
	*cutSource[T]
	listener net.Listener
	limits   listenerLimits

	offers  chan *offer // closed when every connection has ended
	waiting *offer      // received by buffered, for fill
	stop    func()      // nil until the first fill

	chunks *semaphore.Weighted // that connections may borrow
	spare  sync.Pool           // of *[]byte, each a chunk

	mu      sync.Mutex
	watches map[string]*cut.Watch // by partition
}

// An offer is a connection's start, a piece, a bad record or its end. The connection waits for the answer, which is whether to go on.
type offer struct {
	conn         net.Conn
	partition    string
	begins, ends bool
	piece        cut.Piece
	bad          *cut.Bad
	answer       chan bool
}

func (s *listener[T]) fill(ctx context.Context, f *Filling) (none struct{}, _ error) {
	if s.stop == nil {
		s.start(ctx)
	}
	for {
		o, open := s.waiting, true
		s.waiting = nil
		if o == nil {
			select {
			case o, open = <-s.offers:
			case <-ctx.Done():
				return none, ctx.Err()
			}
		}
		if !open {
			return none, io.EOF
		}
		hungUp := false
		f.Partition = o.partition
		f.Disconnect = func() { _ = o.conn.Close() }
		if o.bad == nil {
			f.BeginsPartition, f.EndsPartition, f.CaughtUp = o.begins, o.ends, o.piece.CaughtUp
			s.stream.Commit(f, copy(store.Bytes(s.stream.Room(f)), o.piece.Data)/s.ElemSize)
			o.answer <- true
			return none, nil
		}
		f.Disconnect = func() { hungUp = true }
		goOn := f.Reject(recordError[T](*o.bad))
		o.answer <- goOn && !hungUp
		if !goOn {
			return none, io.EOF
		}
	}
}

func (s *listener[T]) buffered() bool {
	if s.stop != nil && s.waiting == nil {
		s.waiting = <-s.offers
	}
	return s.waiting != nil
}

func (s *listener[T]) quiet(partition string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if partition != "" {
		return s.watches[partition] != nil && s.watches[partition].Quiet(partition)
	}
	for name, watch := range s.watches {
		if !watch.Quiet(name) {
			return false
		}
	}
	return true
}

// watch adds a connection's Watch until forget is called.
func (s *listener[T]) watch(partition string) (_ *cut.Watch, forget func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watches[partition] = new(cut.Watch)
	return s.watches[partition], func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watches, partition)
	}
}

func (s *listener[T]) close() error {
	_ = s.listener.Close() // its owner may have done so, to end the source
	if s.stop != nil {
		s.stop()
	}
	for s.buffered() {
		s.waiting.answer <- false
		s.waiting = nil
	}
	return nil
}

func (s *listener[T]) start(ctx context.Context) {
	ctx, s.stop = context.WithCancel(ctx)
	s.chunks = semaphore.NewWeighted(int64(max(s.limits.sharedRoom/s.Limit, 1)))
	context.AfterFunc(ctx, func() { _ = s.listener.Close() })
	go func() {
		defer close(s.offers)
		var connections sync.WaitGroup
		defer connections.Wait()
		vacancies := semaphore.NewWeighted(s.limits.connections)
		for number := 1; vacancies.Acquire(ctx, 1) == nil; number++ {
			conn := s.accept(ctx)
			if conn == nil {
				return
			}
			// It is made known before the next is accepted, whose records could otherwise close its windows.
			first := offer{conn: conn, partition: partitionName(conn, number), begins: true, answer: make(chan bool)}
			s.offers <- &first
			<-first.answer
			connections.Go(func() {
				defer vacancies.Release(1)
				s.read(ctx, conn, first.partition)
			})
		}
	}()
}

// accept returns nil when the listener is closed. It waits out any other trouble, such as a lack of descriptors.
func (s *listener[T]) accept(ctx context.Context) net.Conn {
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		conn, err := s.listener.Accept()
		if err == nil {
			return conn
		}
		if errors.Is(err, net.ErrClosed) || ctx.Err() != nil {
			return nil
		}
		slog.Warn("clflow: a listener cannot accept connections for now", "error", err)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func partitionName(conn net.Conn, number int) string {
	if address, ok := conn.RemoteAddr().(*net.TCPAddr); ok {
		return address.String()
	}
	return fmt.Sprint("connection ", number)
}

// read offers a connection's pieces until it ends.
func (s *listener[T]) read(ctx context.Context, conn net.Conn, name string) {
	defer conn.Close()
	watch, forget := s.watch(name)
	defer forget()
	answers, wanted := make(chan bool), true
	give := func(o offer) bool {
		o.conn, o.partition, o.answer = conn, name, answers
		s.offers <- &o
		wanted = <-answers
		return wanted
	}
	own := make([]byte, min(max(ownRoom/s.ElemSize, 1)*s.ElemSize, s.Limit))
	room, rules := own, s.Rules
	rules.Watch = watch
	rules.Reject = func(bad cut.Bad) bool { return give(offer{bad: &bad}) }
	rules.Grow = func(ctx context.Context, mustWait bool) []byte {
		if !s.chunks.TryAcquire(1) && (!mustWait || s.chunks.Acquire(ctx, 1) != nil) {
			return nil
		}
		room = s.borrow()
		return room
	}
	reader := cut.NewReader(conn, len(own), true, s.listener.Addr().Network() != "unixpacket")
	cutter := cut.New(reader, rules)
	var err error
	for err == nil && wanted {
		var piece cut.Piece
		piece, err = cutter.Next(ctx, room)
		if len(piece.Data) > 0 {
			give(offer{piece: piece})
		}
		if len(room) > len(own) && (cutter.Carried() < len(own) || err != nil || !wanted) {
			s.giveBack(ctx, room)
			room = own
		}
	}
	if wanted && !errors.Is(err, io.EOF) && !errors.Is(err, net.ErrClosed) && ctx.Err() == nil {
		slog.Warn("clflow: a connection has failed", "partition", name, "error", err)
	}
	give(offer{ends: true})
}

func (s *listener[T]) borrow() []byte {
	if chunk, ok := s.spare.Get().(*[]byte); ok {
		return *chunk
	}
	return make([]byte, s.Limit)
}

func (s *listener[T]) giveBack(ctx context.Context, chunk []byte) {
	if ctx.Err() == nil { // or a Read that was left behind may have it
		s.spare.Put(&chunk)
	}
	s.chunks.Release(1)
}
