package main

import (
	"bytes"
	"context"
	"io"
	"time"

	"github.com/clflow/clflow/stage"
)

// linger is the longest that a line waits for others to share its chunk.
const linger = 10 * time.Millisecond

// A merger joins any number of inputs into chunks of whole lines. It lends the rest of the current
// chunk to one input at a time, so that a file is read straight into the memory that the device reads.
type merger struct {
	chunkLen int // of the longest line, with its newline
	console  *console

	room      chan []byte
	used      chan usedRoom
	ended     chan struct{} // closed when every input has ended
	abandoned chan struct{} // closed when no more chunks are wanted

	// Each holds a token for every connection that is open, or is in the middle of a long line.
	connections, longLines chan struct{}
}

type usedRoom struct {
	n    int
	full bool // the input's next line does not fit
}

func newMerger(chunkLen int, console *console) *merger {
	return &merger{
		chunkLen:    chunkLen,
		console:     console,
		room:        make(chan []byte),
		used:        make(chan usedRoom),
		ended:       make(chan struct{}),
		abandoned:   make(chan struct{}),
		connections: make(chan struct{}, maxConnections),
		longLines:   make(chan struct{}, max(longLineMemory/(chunkLen-1), 1)),
	}
}

// fill is the pipeline's source.
func (m *merger) fill(ctx context.Context, _ *stage.Chunk, dst []byte) (n int, err error) {
	var due <-chan time.Time
	for {
		select {
		case m.room <- dst[n:]:
			used := <-m.used
			if n += used.n; used.full || n == len(dst) {
				return n, nil
			}
			if n > 0 && due == nil {
				due = time.After(linger)
			}
		case <-due:
			return n, nil
		case <-m.ended:
			return n, io.EOF
		case <-ctx.Done():
			return n, ctx.Err()
		}
	}
}

// borrow waits for room, and has put write n bytes of whole lines at its front.
func (m *merger) borrow(put func(room []byte) (n int, full bool)) error {
	select {
	case room := <-m.room:
		n, full := put(room)
		m.used <- usedRoom{n, full}
		return nil
	case <-m.abandoned:
		return io.ErrClosedPipe
	}
}

// write takes whole lines, of which none is longer than a chunk.
func (m *merger) write(lines []byte) (err error) {
	for len(lines) > 0 && err == nil {
		err = m.borrow(func(room []byte) (n int, full bool) {
			n = copy(room, wholeLines(lines[:min(len(lines), len(room))]))
			lines = lines[n:]
			return n, len(lines) > 0
		})
	}
	return err
}

func wholeLines(text []byte) []byte { return text[:bytes.LastIndexByte(text, '\n')+1] }
