// Package cut divides a source's bytes into chunks that end on an element, a record or a group.
// It needs no device: a chunk is a slice that the caller brings. Everything is counted in bytes.
package cut

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"
)

// An Input is where the bytes come from.
type Input interface {
	// Read puts bytes in dst, and may return an error with them. It returns (0, nil) if due fires
	// first. Once ctx has ended it hands out what it has already taken, and then ctx's error.
	Read(ctx context.Context, dst []byte, due <-chan time.Time) (int, error)
	// Buffered reports, once ctx has ended, whether any such bytes are left.
	Buffered() bool
}

// Func is the Input that calls a function, which takes nothing ahead.
type Func func(ctx context.Context, dst []byte) (int, error)

// Read implements [Input].
func (f Func) Read(ctx context.Context, dst []byte, _ <-chan time.Time) (int, error) {
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	return f(ctx, dst)
}

// Buffered implements [Input].
func (Func) Buffered() bool { return false }

// Rules say where chunks end.
type Rules struct {
	ElemSize  int
	Delimited bool
	Delimiter byte
	Eager     bool // every read makes a chunk
	Lingers   bool // a partial chunk goes after Linger
	Linger    time.Duration
}

// A Piece describes the chunk that Next has filled.
type Piece struct {
	Len     int
	Key     int64 // of its group
	Closing bool  // it is empty, and marks the end of the group
}

// TooLongError reports a record that does not fit in a chunk.
type TooLongError struct {
	Offset int64
	Limit  int
}

func (e *TooLongError) Error() string {
	return fmt.Sprintf("the record at offset %d is longer than a chunk of %d bytes", e.Offset, e.Limit)
}

// A Cutter cuts one input. It is for one goroutine at a time.
type Cutter struct {
	Rules
	input Input

	carry    []byte        // the start of an element or record that the last chunk could not take
	position int64         // of the next chunk
	waited   time.Duration // by the carry, up to the moment when the last chunk left
	end      error         // why the input ended, if it has
}

// New returns a Cutter that has read nothing.
func New(input Input, rules Rules) *Cutter { return &Cutter{Rules: rules, input: input} }

// Next fills dst. Every call must bring the same length. An error comes with the last bytes.
func (c *Cutter) Next(ctx context.Context, dst []byte) (Piece, error) {
	n, whole := c.gather(ctx, dst)
	if c.Delimited && whole == 0 && n == len(dst) && c.hasMore(ctx) {
		c.end = &TooLongError{Offset: c.position, Limit: len(dst)}
	}
	switch {
	case c.end == nil:
		c.carry = append(c.carry[:0], dst[whole:n]...)
	case c.Delimited && (c.end == io.EOF || ctx.Err() != nil): //nolint:errorlint // one that wraps it is a failure
		c.carry, whole = nil, n
	case c.end == io.EOF && whole < n: //nolint:errorlint // likewise
		c.carry = nil
		c.end = fmt.Errorf("%w: the input ends %d bytes into an element of %d", io.ErrUnexpectedEOF, n-whole, c.ElemSize)
	default:
		c.carry = nil
	}
	c.position += int64(whole)
	return Piece{Len: whole}, c.end
}

// gather reads until the chunk should go. Of the n bytes then in dst, whole end on a boundary.
func (c *Cutter) gather(ctx context.Context, dst []byte) (n, whole int) {
	var deadline, tailArrived time.Time
	var due <-chan time.Time
	// The wait for a free chunk does not count, or back-pressure would shrink every chunk to one read.
	linger := c.Linger
	if n = copy(dst, c.carry); n > 0 {
		linger -= c.waited
	}
	for c.end == nil && n < len(dst) {
		if c.Lingers && n > 0 && due == nil {
			deadline, due = time.Now().Add(linger), time.After(linger)
		}
		var got int
		got, c.end = c.input.Read(ctx, dst[n:], due)
		if !c.Delimited {
			whole = (n + got) / c.ElemSize * c.ElemSize
		} else if i := bytes.LastIndexByte(dst[n:n+got], c.Delimiter); i >= 0 {
			whole = n + i + 1
		}
		now := time.Now()
		if whole >= n && got > 0 { // what follows the last boundary came with this read
			tailArrived = now
		}
		n += got
		overdue := due != nil && !now.Before(deadline)
		if whole > 0 && (c.Eager || overdue) || got == 0 && c.Eager {
			break
		}
	}
	if !tailArrived.IsZero() {
		c.waited = time.Since(tailArrived)
	}
	return n, whole
}

// hasMore reads one more byte, which is lost. It tells a record that is too long from an unterminated
// last one that fills a chunk exactly.
func (c *Cutter) hasMore(ctx context.Context) bool {
	const tries = 100 // a function or a channel may deliver nothing for ever
	for range tries {
		if c.end != nil {
			return false
		}
		var got int
		if got, c.end = c.input.Read(ctx, make([]byte, 1), nil); got > 0 {
			break
		}
	}
	return true
}

// Buffered reports, once ctx has ended, whether Next has data left to deliver.
func (c *Cutter) Buffered() bool { return c.Delimited && len(c.carry) > 0 || c.input.Buffered() }
