package cut

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"
)

// finishGrace is how long an input has, in all, for the rest of its records after a stop.
const finishGrace = 300 * time.Millisecond

// finish reads on to the end of the record that a stop has cut, of which dst has n bytes, and leaves the next record
// unread. If the input stays quiet, the stop is its end, and completes the record as that would.
func (c *Cutter) finish(ctx context.Context, dst []byte, n int) (_, whole int) {
	var seeker io.Seeker
	switch input := c.input.(type) {
	case Func:
		return n, 0 // it may drop what does not fit in a byte, and may have more
	case *Reader:
		input.readExactly()
		seeker = input.seeker()
	}
	stop, had, began := c.end, n, time.Now()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finishGrace-c.finished)
	defer cancel()
	c.end = nil
	if seeker != nil && c.Delimited {
		n, whole = c.readAndSeekBack(ctx, dst, n, seeker)
	}
	for c.end == nil && whole == 0 && n < len(dst) {
		got := c.read(ctx, dst[n:n+1], nil)
		whole = c.boundary(dst[:n+got], n, 0)
		n += got
	}
	waited := time.Since(began)
	c.finished += waited
	timedOut := errors.Is(c.end, context.DeadlineExceeded) || errors.Is(c.end, context.Canceled)
	if n == had && timedOut && waited >= finishGrace/2 && c.Delimited && !c.Peer {
		whole = n
	}
	switch {
	case c.end == nil && c.input.Buffered(): // the rest of a slice, or of a Read from before the stop
	case c.end != io.EOF: //nolint:errorlint // as in Next
		c.end = stop
	}
	return n, whole
}

// readAndSeekBack finishes a record of a file, which may be too long to read a byte at a time.
func (c *Cutter) readAndSeekBack(ctx context.Context, dst []byte, n int, seeker io.Seeker) (_, whole int) {
	got := c.read(ctx, dst[n:], nil)
	end := bytes.IndexByte(dst[n:n+got], c.Delimiter) + 1
	if end == 0 {
		return n + got, 0
	}
	_, c.end = seeker.Seek(int64(end-got), io.SeekCurrent)
	return n + end, n + end
}
