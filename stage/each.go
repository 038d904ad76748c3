package stage

import (
	"context"
	"io"
	"iter"
	"time"

	"github.com/clflow/clflow/stage/internal/call"
	"github.com/clflow/clflow/stage/internal/cut"
)

// FromEach adds a source that makes one chunk, of any length, of each item: a file's name, say. load is a Go
// stage, which [Workers] can run on several items at once. It appends to dst, which is empty, and returns it or
// any slice that it gives up. ctx, and calls that are left behind, are as for [ToFunc].
//
// An item is taken only when there is room for its chunk. Stop ends the iterator, and the items already
// taken are delivered. An iterator that stays blocked for half a second after that is left behind.
func FromEach[V, T any](p *Pipeline, items iter.Seq[V], load func(ctx context.Context, c *Chunk, item V, dst []T) ([]T, error), opts ...HostOption) *Stream[T] {
	st, source := addSource[T](p, AnyLength)
	if items == nil || load == nil {
		p.refuse("%s: the iterator or the function is nil", st.name)
	}
	s := &eachSupply[V]{items: items, offers: make(chan V, 1), more: make(chan struct{}, 1)}
	source.open = func(*run) supply { return s }
	source.load = p.newHostStep(st.name, nil, &st.stream, opts, func(ctx context.Context, c *Chunk, _, dst []byte) ([]byte, error) {
		if c.closing {
			return nil, nil
		}
		result, err := load(ctx, c, *s.item.At(c), asElements[T](dst)[:0])
		return asBytes(result), err
	})
	return st
}

// An eachSupply gives each chunk an item. The iterator runs on a goroutine of its own, and not under
// iter.Pull, which could not leave it behind.
type eachSupply[V any] struct {
	items iter.Seq[V]
	item  Var[V]

	iterating *call.Call // nil before the first item, and once it has ended or is left behind
	offers    chan V
	more      chan struct{} // a value asks for the next item, and closing it ends the iterator
	end       error
}

func (s *eachSupply[V]) iterate() error {
	for item := range s.items {
		s.offers <- item
		if _, ok := <-s.more; !ok {
			break
		}
	}
	return io.EOF
}

func (s *eachSupply[V]) next(ctx context.Context, c *Chunk) (int, error) {
	switch {
	case s.end != nil:
		return 0, s.end
	case ctx.Err() != nil:
		return 0, cut.ErrStopped
	case s.iterating == nil:
		s.iterating = call.Start(s.iterate)
	default:
		s.more <- struct{}{}
	}
	var late <-chan time.Time
	for ended := ctx.Done(); s.end == nil; {
		select {
		case *s.item.At(c) = <-s.offers:
			return 0, nil
		case <-s.iterating.Done():
			s.end = s.iterating.Wait()
		case <-ended:
			ended, late = nil, time.After(call.FuncGrace)
		case <-late:
			s.end = cut.ErrStopped
		}
	}
	s.iterating = nil
	return 0, s.end
}

func (*eachSupply[V]) empty(*Chunk)                   {}
func (s *eachSupply[V]) Ended() bool                  { return cut.IsEnd(s.end) }
func (*eachSupply[V]) HoldsMore(context.Context) bool { return false }

// close lets the iterator clean up before Run returns.
func (s *eachSupply[V]) close(ctx context.Context) error {
	close(s.more)
	if s.iterating != nil && s.iterating.Returns(ctx, call.FuncGrace) && !cut.IsEnd(s.iterating.Wait()) {
		return s.iterating.Wait()
	}
	return nil
}
