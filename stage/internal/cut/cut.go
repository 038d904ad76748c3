// Package cut divides a source's bytes into chunks that end on an element, a record or a group.
// It needs no device: a chunk is a slice that the caller brings. Everything is counted in bytes.
package cut

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/clflow/clflow/stage/internal/call"
)

// ErrStopped is the end of an input whose context has ended.
var ErrStopped = errors.New("stopped")

// IsEnd reports whether err ends an input without a failure. It compares exactly: an error that merely
// wraps io.EOF is a failure, as it is for io.Copy.
func IsEnd(err error) bool {
	return err == io.EOF || err == ErrStopped //nolint:errorlint // see above
}

// Lend starts user code that uses a chunk's memory, and keeps that valid until the code returns.
type Lend func(fn func() error) *call.Call

// An Input is where the bytes come from.
type Input interface {
	// Read puts bytes in dst, and may return an error with them. It returns (0, nil) if due fires
	// first. Once ctx has ended it hands out what it has already taken, and then ErrStopped.
	Read(ctx context.Context, dst []byte, lend Lend, due <-chan time.Time) (int, error)
	// HoldsMore reports, once ctx has ended, whether any such bytes are left.
	HoldsMore(ctx context.Context) bool
}

// Rules say where chunks end.
type Rules struct {
	ElemSize  int
	Overlap   int // bytes repeated in front of each chunk
	Delimited bool
	Delimiter byte
	Eager     bool // every read makes a chunk
	Lingers   bool // a partial chunk goes after Linger
	Linger    time.Duration
}

// A Piece describes the chunk that Next has filled.
type Piece struct {
	Len     int   // without the overlap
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

	history  []byte        // the overlap for the next chunk
	carry    []byte        // the start of an element or record that the last chunk could not take
	position int64         // of the next chunk
	waited   time.Duration // by the carry, up to the moment when the last chunk left
	end      error         // why the input ended, if it has
}

// New returns a Cutter that has read nothing.
func New(input Input, rules Rules) *Cutter { return &Cutter{Rules: rules, input: input} }

// Empty makes chunk one that has only the overlap.
func (c *Cutter) Empty(chunk []byte) Piece {
	if c.history == nil {
		c.history = make([]byte, c.Overlap)
	}
	copy(chunk, c.history)
	return Piece{}
}

// Next fills chunk with the overlap and then new bytes. Every call must bring the same length.
// An error, io.EOF and ErrStopped among them, means that there are no new bytes: one that follows
// data waits for the next call.
func (c *Cutter) Next(ctx context.Context, chunk []byte, lend Lend) (Piece, error) {
	piece, dst := c.Empty(chunk), chunk[c.Overlap:]
	n, whole := c.gather(ctx, dst, lend)
	if c.Delimited && whole == 0 && n == len(dst) && c.hasMore(ctx, lend) {
		c.end = &TooLongError{Offset: c.position, Limit: len(dst)}
	}
	switch {
	case c.end == nil:
		c.carry = append(c.carry[:0], dst[whole:n]...)
	case c.Delimited && IsEnd(c.end):
		c.carry, whole = nil, n
	case c.end == io.EOF && whole < n: //nolint:errorlint // as in IsEnd
		c.carry = nil
		c.end = fmt.Errorf("%w: the input ends %d bytes into an element of %d", io.ErrUnexpectedEOF, n-whole, c.ElemSize)
	default:
		c.carry = nil
	}
	if whole == 0 && c.end != nil {
		return piece, c.end
	}
	copy(c.history, chunk[whole:])
	c.position += int64(whole)
	piece.Len = whole
	return piece, nil
}

// gather reads until the chunk should go. Of the n bytes then in dst, whole end on a boundary.
func (c *Cutter) gather(ctx context.Context, dst []byte, lend Lend) (n, whole int) {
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
		got, c.end = c.input.Read(ctx, dst[n:], lend, due)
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
func (c *Cutter) hasMore(ctx context.Context, lend Lend) bool {
	const tries = 100 // a function or a channel may deliver nothing for ever
	for range tries {
		if c.end != nil {
			return false
		}
		var got int
		if got, c.end = c.input.Read(ctx, make([]byte, 1), lend, nil); got > 0 {
			break
		}
	}
	return true
}

// Ended reports whether Next is known to have nothing left, not even a failure.
func (c *Cutter) Ended() bool { return IsEnd(c.end) }

// HoldsMore reports, once ctx has ended, whether Next has data or a failure left to deliver.
func (c *Cutter) HoldsMore(ctx context.Context) bool {
	if c.end != nil {
		return !IsEnd(c.end)
	}
	return c.Delimited && len(c.carry) > 0 || c.input.HoldsMore(ctx)
}
