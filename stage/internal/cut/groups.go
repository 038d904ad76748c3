package cut

import (
	"context"
	"fmt"
	"io"
	"math"
)

// A Search finds the first element of data whose key is not the given one. It returns its position and
// its key, or len(data) if there is none. It is user code, and is given each element once, in order.
type Search func(data []byte, key int64) (at int, other int64)

// Groups divides a Cutter's chunks further, so that none spans two groups. It rejects an element whose key falls.
type Groups struct {
	cutter *Cutter
	search Search

	key   int64 // of the current group
	begun bool  // there has been an element
	open  bool  // the current group has elements, and no closing piece yet
	seen  int64 // elements, before rest

	rest     []byte // what the Cutter has delivered and no chunk has taken
	searched bool   // the key of rest's first element is known
	next     int64  // that key
	buffer   []byte // behind rest
	end      error  // of the Cutter, which follows rest
}

// NewGroups takes over c.
func NewGroups(c *Cutter, search Search) *Groups {
	return &Groups{cutter: c, search: search, key: math.MinInt64}
}

// Next is like [Cutter.Next]. A closing piece follows each group but the last.
func (g *Groups) Next(ctx context.Context, chunk []byte) (piece Piece, err error) {
	inChunk := len(g.rest) == 0
	if inChunk {
		piece, g.end = g.cutter.Next(ctx, chunk)
		g.rest = piece.Data
	}
	piece = g.take(chunk)
	if g.begun {
		piece.Key = g.key
	}
	if inChunk && g.cutter.Clone != nil {
		g.rest = g.cutter.Clone(g.rest)
	} else if inChunk {
		g.buffer = append(g.buffer[:0], g.rest...)
		g.rest = g.buffer
	}
	if len(g.rest) > 0 {
		return piece, nil
	}
	return piece, g.end
}

// take moves the current group's elements from rest to chunk, where rest may already lie.
func (g *Groups) take(chunk []byte) Piece {
	size, n := g.cutter.ElemSize, 0
	take := func(bytes int) []byte {
		taken := g.rest[:bytes]
		g.rest, g.searched = g.rest[bytes:], false
		g.seen += int64(bytes / size)
		return taken
	}
	for len(g.rest) > 0 {
		switch {
		case !g.searched:
			var at int
			at, g.next = g.search(g.rest, g.key)
			n += g.cutter.copy(chunk[n:], take(at))
			g.searched = len(g.rest) > 0
		case g.next < g.key:
			element := take(size)
			err := fmt.Errorf("its key %d is less than its group's, %d; CutBy is for sorted input, and agg.Window for event time",
				g.next, g.key)
			if !g.cutter.Reject(Bad{Record: element, IsElement: true, Line: g.seen, Err: err}) {
				g.rest, g.end = nil, io.EOF
			}
		case n > 0:
			return Piece{Data: chunk[:n]}
		case g.open:
			g.open = false
			return Piece{Closing: true}
		default:
			g.key = g.next
			n = g.cutter.copy(chunk, take(size))
		}
		g.begun, g.open = g.begun || n > 0, g.open || n > 0
	}
	return Piece{Data: chunk[:n]}
}

// Buffered is like [Cutter.Buffered].
func (g *Groups) Buffered() bool { return len(g.rest) > 0 || g.cutter.Buffered() }
