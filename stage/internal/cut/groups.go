package cut

import (
	"context"
	"math"
)

// A Search finds the first element of data whose key is greater than key. It returns its position and
// its key, or len(data) if there is none. It is user code, and is given each element once, in order.
type Search func(data []byte, key int64) (at int, greater int64)

// Groups divides a Cutter's chunks further, so that none spans two groups.
type Groups struct {
	cutter *Cutter
	search Search
	end    error // of the Cutter, which follows rest

	key    int64  // of the current group
	next   int64  // the key of rest's first element, if that is known to begin a group; else key
	open   bool   // the current group has elements, and no closing piece yet
	shown  int64  // key, or 0 before the first element
	rest   []byte // what the Cutter has delivered and no chunk has taken
	buffer []byte // behind rest
}

// NewGroups takes over c.
func NewGroups(c *Cutter, search Search) *Groups {
	return &Groups{cutter: c, search: search, key: math.MinInt64, next: math.MinInt64}
}

// Next is like [Cutter.Next]. A closing piece follows each group but the last.
func (g *Groups) Next(ctx context.Context, chunk []byte) (Piece, error) {
	data, inChunk := g.rest, len(g.rest) == 0
	if inChunk {
		var piece Piece
		piece, g.end = g.cutter.Next(ctx, chunk)
		data = chunk[:piece.Len]
	}
	if len(data) == 0 {
		return Piece{Key: g.shown}, g.end
	}
	n := g.take(data)
	if inChunk {
		g.buffer = append(g.buffer[:0], data[n:]...)
		g.rest = g.buffer
	} else {
		g.rest = data[copy(chunk, data[:n]):]
	}
	g.shown, g.open = g.key, n > 0
	if len(g.rest) > 0 {
		return Piece{Len: n, Key: g.key, Closing: n == 0}, nil
	}
	return Piece{Len: n, Key: g.key}, g.end
}

// take returns how much of data makes the next piece: none if a closing piece is due.
func (g *Groups) take(data []byte) (n int) {
	for n == 0 {
		if g.next > g.key {
			if g.open {
				return 0
			}
			g.key, n = g.next, g.cutter.ElemSize
		}
		at, greater := g.search(data[n:], g.key)
		if n += at; n < len(data) {
			g.next = greater
		}
	}
	return n
}

// Buffered is like [Cutter.Buffered].
func (g *Groups) Buffered() bool { return len(g.rest) > 0 || g.cutter.Buffered() }
