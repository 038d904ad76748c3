package stage

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/stage/internal/call"
	"github.com/clflow/clflow/stage/internal/cut"
)

// A source is where a stream enters the pipeline.
type source struct {
	stream *stream
	open   func(r *run) supply
	load   *step  // FromEach's Go stage
	alone  string // what forbids a second source, if anything does
}

// A supply is a source at work. Only one goroutine uses it at a time.
type supply interface {
	// next fills the source's part of c, and returns the number of new bytes in it. An error, io.EOF and
	// cut.ErrStopped among them, means that there are none.
	next(ctx context.Context, c *Chunk) (int, error)
	// empty makes the part one without new elements.
	empty(c *Chunk)
	// Ended and HoldsMore are as for a cut.Cutter.
	Ended() bool
	HoldsMore(ctx context.Context) bool
	// close is called once ctx has ended.
	close(ctx context.Context) error
}

func addSource[T any](p *Pipeline, capacity int) (*Stream[T], *source) {
	st := addStream[T](p, numbered("source", len(p.sources)), capacity)
	st.hostFills = true
	s := &source{stream: &st.stream}
	p.sources = append(p.sources, s)
	return st, s
}

// A cutSupply puts the pieces of a cutter in chunks.
type cutSupply struct {
	cutter
	sourceOptions
	stream *stream
	input  cut.Input
	offset int64  // of the next chunk
	chunk  *Chunk // the one being filled
}

// cutter is a cut.Cutter, or cut.Groups.
type cutter interface {
	Next(ctx context.Context, chunk []byte, lend cut.Lend) (cut.Piece, error)
	Empty(chunk []byte) cut.Piece
	Ended() bool
	HoldsMore(ctx context.Context) bool
}

func (s *cutSupply) open(r *run) supply {
	s.ElemSize, s.Overlap = s.stream.elemSize, s.overlap*s.stream.elemSize
	plain := cut.New(s.input, s.Rules)
	if s.cutter = plain; s.search != nil {
		s.cutter = cut.NewGroups(plain, s.search, r.plan.closesGroups)
	}
	return s
}

func (s *cutSupply) next(ctx context.Context, c *Chunk) (int, error) {
	s.chunk = c
	c.part(s.stream).offset = s.offset // FromFunc's function may ask for it
	piece, err := s.Next(ctx, s.room(c), func(fn func() error) *call.Call { return c.lend(fn, s.stream) })
	if tooLong, ok := errors.AsType[*cut.TooLongError](err); ok {
		err = (*RecordTooLongError)(tooLong)
	}
	if err != nil {
		return 0, err
	}
	s.place(c, piece)
	return piece.Len, nil
}

func (s *cutSupply) empty(c *Chunk) { s.place(c, s.Empty(s.room(c))) }

func (s *cutSupply) room(c *Chunk) []byte {
	return c.part(s.stream).store.host()[:s.stream.capacity*s.ElemSize]
}

func (s *cutSupply) place(c *Chunk, piece cut.Piece) {
	n := piece.Len / s.ElemSize
	c.part(s.stream).offset, s.offset = s.offset, s.offset+int64(n)
	c.fill(s.stream, s.overlap+n)
	if s.search != nil {
		c.key, c.closing = piece.Key, c.closing || piece.Closing
	}
}

func (*cutSupply) close(context.Context) error { return nil }

// funcInput is the cut.Input of FromFunc.
type funcInput[T any] struct {
	supply *cutSupply
	stop   *signal
	fill   func(context.Context, *Chunk, []T) (int, error)
}

func (in *funcInput[T]) Read(ctx context.Context, dst []byte, lend cut.Lend, _ <-chan time.Time) (int, error) {
	if ctx.Err() != nil {
		return 0, cut.ErrStopped
	}
	c, elements := in.supply.chunk, asElements[T](dst)
	var n int
	fill := lend(func() (err error) {
		n, err = in.fill(ctx, c, elements)
		return err
	})
	if !fill.Returns(ctx, call.FuncGrace) {
		return 0, cut.ErrStopped
	}
	err := fill.Wait()
	switch {
	case err == nil || cut.IsEnd(err):
	case errors.Is(err, call.ErrPanic):
		return 0, err
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		err = cut.ErrStopped
	case in.stop.raised(): // as for a Reader
		return 0, cut.ErrStopped
	default:
		return 0, err
	}
	if n < 0 || n > len(elements) {
		return 0, fmt.Errorf("%w: fill returned %d for a slice of %d elements", clmem.ErrInvalid, n, len(elements))
	}
	return n * in.supply.ElemSize, err
}

func (*funcInput[T]) HoldsMore(context.Context) bool { return false }
