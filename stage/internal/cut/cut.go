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
	Limit     int // of a chunk
	Delimited bool
	Delimiter byte
	Eager     bool // every read makes a chunk
	Lingers   bool // a partial chunk goes after Linger
	Linger    time.Duration
	Peer      bool // the input may end at any moment, so its end does not complete a record

	// Copy and Clone, if set, move elements that hold pointers, which the collector must not lose sight of.
	Copy  func(dst, src []byte) int
	Clone func([]byte) []byte

	// Watch, if set, is told of waits for input.
	Watch *Watch
	// Stopped, if set, tells of a stop before the context does.
	Stopped func() bool
	// Reject is told of each record that no chunk gets, and reports whether to go on.
	Reject func(Bad) bool
	// Grow gives a slice of Limit bytes, if Next was given a shorter one and that is full. It may return nil unless it must wait.
	Grow func(ctx context.Context, mustWait bool) []byte
}

func (r *Rules) copy(dst, src []byte) int {
	if r.Copy != nil {
		return r.Copy(dst, src)
	}
	return copy(dst, src)
}

// Bad is a record that is rejected.
type Bad struct {
	Record    []byte // or its start; only valid during the call
	IsElement bool   // Record is one whole element
	Line      int64  // its number, from 1
	Err       error
	CutShort  bool // by a stop or a failure, so it is not the input's fault
}

// A Piece is what Next has put in a chunk.
type Piece struct {
	Data     []byte
	Key      int64 // of its group
	Closing  bool  // it is empty, and marks the end of the group
	CaughtUp bool  // it has waited for more input in vain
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
	waited   time.Duration // by the carry, up to the moment when the last chunk left
	skipping bool          // the input is within a record that has been rejected
	position int64         // of the carry
	records  int64         // before the carry
	within   bool          // gather is reading the rest of a record
	finished time.Duration // what finish has used of finishGrace
	end      error         // why the input ended, if it has
}

// New returns a Cutter that has read nothing.
func New(input Input, rules Rules) *Cutter {
	c := &Cutter{Rules: rules, input: input}
	if reader, ok := input.(*Reader); ok && reader.prompt {
		c.Watch = nil
	}
	if reader, ok := input.(*Reader); ok && rules.Delimited {
		reader.finishing = func() bool { return c.within && c.stopped() }
	}
	return c
}

func (c *Cutter) stopped() bool { return c.Stopped != nil && c.Stopped() }

// Carried returns the bytes that Next must have room for.
func (c *Cutter) Carried() int { return len(c.carry) }

// Buffered reports, once ctx has ended, whether Next has anything left to deliver or to reject.
func (c *Cutter) Buffered() bool { return len(c.carry) > 0 || c.input.Buffered() }

// Next fills dst. An error comes with the last bytes, or after them. A record is rejected only once all before it are delivered.
func (c *Cutter) Next(ctx context.Context, dst []byte) (Piece, error) {
	began := time.Now()
	dst, n, whole := c.gather(ctx, dst)
	for whole == 0 && n == c.Limit && c.rejectIfLong(ctx, dst) {
		dst, n, whole = c.gather(ctx, dst)
	}
	caughtUp := c.Watch != nil && n < len(dst) && time.Since(began) >= caughtUpAfter
	stopped := ctx.Err() != nil || c.stopped()
	if whole == 0 && n > 0 && c.end != nil && errors.Is(c.end, ctx.Err()) {
		n, whole = c.finish(ctx, dst, n)
	}
	if c.end == io.EOF && c.Delimited && !c.Peer { //nolint:errorlint // one that wraps it is a failure
		whole = n
	}
	if whole == 0 && n > 0 && c.end != nil {
		c.rejectTail(dst[:n], stopped)
		n = 0
	}
	c.carry = append(c.carry[:0], dst[whole:n]...)
	if len(c.carry) < cap(c.carry)/4 {
		c.carry = bytes.Clone(c.carry) // an idle connection must not keep the room of a long record
	}
	c.position += int64(whole)
	if c.Delimited {
		c.records += int64(bytes.Count(dst[:whole], []byte{c.Delimiter}))
	} else {
		c.records += int64(whole / c.ElemSize)
	}
	piece := Piece{Data: dst[:whole], CaughtUp: caughtUp}
	if len(c.carry) > 0 {
		return piece, nil
	}
	return piece, c.end
}

// boundary returns the end of the last whole element or record in data, or whole if none ends after from.
func (c *Cutter) boundary(data []byte, from, whole int) int {
	if !c.Delimited {
		return len(data) / c.ElemSize * c.ElemSize
	}
	if i := bytes.LastIndexByte(data[from:], c.Delimiter); i >= 0 {
		return from + i + 1
	}
	return whole
}

// gather reads until the chunk should go. Of the n bytes then in it, whole end on a boundary.
func (c *Cutter) gather(ctx context.Context, dst []byte) (chunk []byte, n, whole int) {
	var deadline, tailArrived time.Time
	var due <-chan time.Time
	// The wait for a free chunk does not count, or back-pressure would shrink every chunk to one read.
	linger := c.Linger
	n = copy(dst, c.carry)
	if n > 0 {
		linger -= c.waited
	}
	for c.end == nil && n < c.Limit {
		if n == len(dst) {
			larger := c.Grow(ctx, whole == 0)
			if larger == nil {
				c.end = ctx.Err()
				break
			}
			dst = append(larger[:0], dst...)[:c.Limit]
		}
		if c.Lingers && n > 0 && deadline.IsZero() {
			deadline = time.Now().Add(linger)
		}
		if whole > 0 && due == nil && c.Lingers {
			due = time.After(time.Until(deadline))
		}
		c.within = n > whole
		if whole == 0 {
			c.Watch.Begin()
		}
		got := c.read(ctx, dst[n:], due)
		c.Watch.End()
		c.within = false
		whole = c.boundary(dst[:n+got], n, whole)
		now := time.Now()
		if whole >= n && got > 0 { // what follows the last boundary came with this read
			tailArrived = now
		}
		n += got
		overdue := !deadline.IsZero() && !now.Before(deadline)
		if whole > 0 && (c.Eager || overdue) || got == 0 && c.Eager {
			break
		}
	}
	if !tailArrived.IsZero() {
		c.waited = time.Since(tailArrived)
	}
	return dst, n, whole
}

// read leaves out the rest of a rejected record.
func (c *Cutter) read(ctx context.Context, dst []byte, due <-chan time.Time) (n int) {
	n, c.end = c.input.Read(ctx, dst, due)
	if !c.skipping {
		return n
	}
	_, after, found := bytes.Cut(dst[:n], []byte{c.Delimiter})
	c.skipping = !found
	c.position += int64(n - len(after))
	return copy(dst, after)
}

// rejectIfLong is for a record that fills a chunk. One more byte tells whether it is too long, or a last one without its delimiter.
func (c *Cutter) rejectIfLong(ctx context.Context, record []byte) bool {
	const tries = 100 // a function or a channel may deliver nothing for ever
	var next [1]byte
	got := 0
	for try := 0; try < tries && got == 0 && c.end == nil; try++ {
		got = c.read(ctx, next[:], nil)
	}
	if got == 0 && c.end != nil {
		return false
	}
	c.records++
	if !c.Reject(Bad{Record: record, Line: c.records, Err: &TooLongError{Offset: c.position, Limit: c.Limit}}) {
		c.end = io.EOF
	}
	c.carry, c.skipping = nil, got == 0 || next[0] != c.Delimiter
	c.position += int64(len(record) + got)
	return true
}

// rejectTail is for the bytes that the end of the input has left over.
func (c *Cutter) rejectTail(tail []byte, stopped bool) {
	bad := Bad{Record: tail, Line: c.records + 1, CutShort: stopped || c.end != io.EOF} //nolint:errorlint // as in Next
	bad.Err = fmt.Errorf("%w: the input ends %d bytes into an element of %d", io.ErrUnexpectedEOF, len(tail), c.ElemSize)
	if c.Delimited {
		bad.Err = fmt.Errorf("%w: the input ends %d bytes into a record", io.ErrUnexpectedEOF, len(tail))
	}
	c.Reject(bad)
}
