package cut

import (
	"context"
	"math"

	"github.com/clflow/clflow/stage/internal/call"
)

// A Search finds the first element of data whose key is greater than key. It returns its position and
// its key, or len(data) if there is none. It is user code, and is given each element once, in order.
type Search func(data []byte, key int64) (at int, greater int64)

// Groups divides a Cutter's chunks further, so that none spans two groups.
type Groups struct {
	cutter *Cutter
	search Search
	closes bool // each group but the last is followed by a closing piece

	key    int64  // of the current group
	next   int64  // the key of rest's first element, if that is known to begin a group; else key
	open   bool   // the current group has elements, and no closing piece yet
	begun  bool   // there has been an element
	rest   []byte // what the Cutter has delivered and no chunk has taken
	buffer []byte // behind rest
}

// NewGroups takes over c, which must have no overlap.
func NewGroups(c *Cutter, search Search, closes bool) *Groups {
	return &Groups{cutter: c, search: search, closes: closes, key: math.MinInt64, next: math.MinInt64}
}

// Empty returns a piece of the current group that has no elements.
func (g *Groups) Empty([]byte) Piece {
	if !g.begun {
		return Piece{} // there is no group yet
	}
	return Piece{Key: g.key}
}

// Next is like [Cutter.Next].
func (g *Groups) Next(ctx context.Context, chunk []byte, lend Lend) (Piece, error) {
	data, inChunk := g.rest, len(g.rest) == 0
	if inChunk {
		piece, err := g.cutter.Next(ctx, chunk, lend)
		if piece.Len == 0 {
			return g.Empty(chunk), err
		}
		data = chunk[:piece.Len]
	}
	var n int
	if err := call.Start(func() error { n = g.take(data); return nil }).Wait(); err != nil {
		return g.Empty(chunk), err
	}
	if inChunk {
		g.buffer = append(g.buffer[:0], data[n:]...)
		g.rest = g.buffer
	} else {
		g.rest = data[copy(chunk, data[:n]):]
	}
	g.begun, g.open = true, n > 0
	return Piece{Len: n, Key: g.key, Closing: n == 0}, nil
}

// take returns how much of data makes the next piece: none if a closing piece is due.
func (g *Groups) take(data []byte) (n int) {
	for n == 0 {
		if g.next > g.key {
			if g.open && g.closes {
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

// Ended is like [Cutter.Ended].
func (g *Groups) Ended() bool { return len(g.rest) == 0 && g.cutter.Ended() }

// HoldsMore is like [Cutter.HoldsMore].
func (g *Groups) HoldsMore(ctx context.Context) bool {
	return len(g.rest) > 0 || g.cutter.HoldsMore(ctx)
}
