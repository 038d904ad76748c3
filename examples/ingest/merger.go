package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"github.com/clflow/clflow/stage"
)

// linger is the longest that a line waits for others to share its chunk.
const linger = 10 * time.Millisecond

var errLongLine = errors.New("longer than a chunk")

// A merger joins any number of inputs into chunks of whole lines. It lends the rest of the current
// chunk to one input at a time, so that a file is read straight into the memory that the device reads.
type merger struct {
	chunkLen int // of the longest line, with its newline
	console  *console

	room      chan []byte
	used      chan usedRoom
	ended     chan struct{} // closed when every input has ended
	abandoned chan struct{} // closed when no more chunks are wanted

	longLines chan struct{} // holds a token for every connection that is in the middle of a long line

	binaryInput string // the last file that did not start as text does, if any
}

type usedRoom struct {
	n    int
	full bool // the input's next line does not fit
}

func newMerger(chunkLen int, console *console) *merger {
	return &merger{
		chunkLen:  chunkLen,
		console:   console,
		room:      make(chan []byte),
		used:      make(chan usedRoom),
		ended:     make(chan struct{}),
		abandoned: make(chan struct{}),
		longLines: make(chan struct{}, max(longLineMemory/(chunkLen-1), 1)),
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

// put reads text straight into the chunks, from start on, until it ends or ctx does. What there is of
// a chunk's last line is read again for the next. As grep does, it ends a last line that lacks its newline.
func (m *merger) put(ctx context.Context, text io.ReaderAt, start int64) (taken int64, err error) {
	for err == nil && ctx.Err() == nil {
		var room []byte
		select {
		case room = <-m.room:
		case <-m.abandoned:
			return taken, io.ErrClosedPipe
		}
		var n int
		if n, err = text.ReadAt(room, start+taken); err == nil {
			n = len(wholeLines(room))
		}
		taken += int64(n)
		switch {
		case n == 0 && err == nil && len(room) == m.chunkLen:
			err = errLongLine
		case n > 0 && room[n-1] != '\n':
			room[n] = '\n'
			m.console.added.Add(1)
			n++
		}
		m.used <- usedRoom{n, err == nil}
	}
	return taken, unlessEOF(err)
}

func wholeLines(text []byte) []byte { return text[:bytes.LastIndexByte(text, '\n')+1] }
