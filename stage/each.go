package stage

import (
	"cmp"
	"context"
	"io"
	"iter"
	"time"

	"github.com/clflow/clflow/stage/internal/call"
)

// FromEach adds a source that makes one chunk, of any length, of each item: a file's name, say. load is a Go
// stage, which [Workers] can run on several items at once. It appends to dst, which is empty, and returns it or
// any slice that it gives up. ctx, and calls that are left behind, are as for [ToFunc].
//
// An item is taken only when there is room for its chunk. Stop ends the iterator, and the items already
// taken are delivered. An iterator that stays blocked for half a second after that is left behind.
func FromEach[V, T any](
	p *Pipeline, items iter.Seq[V], load func(ctx context.Context, c *Chunk, item V, dst []T) ([]T, error), opts ...HostOption,
) *Stream[T] {
	if items == nil || load == nil {
		p.Refuse("FromEach: the iterator or the function is nil")
	}
	s := &iterator[V]{items: items, offers: make(chan V, 1), more: make(chan struct{}, 1)}
	AddSource(p, Source[struct{}]{Fill: s.next, Close: s.close})
	out, source := NewStream[T](p, AnyLength), p.sources[len(p.sources)-1]
	source.load = p.newHostStep(source.name, nil, []Port{out}, opts, func(ctx context.Context, c *Chunk, dst []byte) (loaded, error) {
		item := *s.item.At(c)
		if item == nil || !c.hasInput() {
			return out.encode(nil, dst)
		}
		results, err := load(ctx, c, *item, out.emptyRoom(dst))
		if err != nil {
			return loaded{}, err
		}
		return out.loadOf(c, results, dst)
	})
	out.origins = append(out.origins, source)
	return out
}

// An iterator gives each chunk an item. It runs on a goroutine of its own, and not under
// iter.Pull, which could not leave it behind.
type iterator[V any] struct {
	items iter.Seq[V]
	item  Var[*V]

	running *call.Call // nil before the first item, and once it has ended or is left behind
	offers  chan V
	more    chan struct{} // a value asks for the next item, and closing it ends the iterator
}

func (s *iterator[V]) iterate() error {
	for item := range s.items {
		s.offers <- item
		if _, ok := <-s.more; !ok {
			break
		}
	}
	return nil
}

func (s *iterator[V]) next(ctx context.Context, f *Filling) (none struct{}, err error) {
	if s.running == nil {
		s.running = call.Start(s.iterate)
	} else {
		s.more <- struct{}{}
	}
	var late <-chan time.Time
	for ended := ctx.Done(); err == nil; {
		select {
		case item := <-s.offers:
			*s.item.At(f.Chunk) = &item
			return none, nil
		case <-s.running.Done():
			err = cmp.Or(s.running.Wait(), io.EOF)
		case <-ended:
			ended = nil
			late = time.After(call.FuncGrace)
		case <-late:
			err = ctx.Err()
		}
	}
	s.running = nil
	return none, err
}

// close lets the iterator clean up before Run returns.
func (s *iterator[V]) close() error {
	close(s.more)
	if s.running != nil && s.running.EndsWithin(call.FuncGrace) {
		return s.running.Wait()
	}
	return nil
}
