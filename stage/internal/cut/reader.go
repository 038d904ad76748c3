package cut

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/stage/internal/call"
)

// A Read that returns nothing is tried again. One that has not waited for data is paced, and the
// Reader counts as broken if it does nothing else for a long time.
const (
	shortestWait = 500 * time.Microsecond
	longestPause = 10 * time.Millisecond
	patience     = 5 * time.Second
)

// pipeRead is more than a pipe usually has ready, and stays in the cache.
const pipeRead = 256 << 10

// A Reader is the input that reads from an io.Reader.
//
// A Read may drop the part of a datagram that does not fit in its slice. So a Reader of unknown kind is
// always offered a whole chunk's room: the chunk itself while that is empty, and else a spare buffer.
type Reader struct {
	reader    io.Reader
	prompt    bool // it never waits for its data
	anySize   bool // it loses nothing to a short slice
	lingers   bool // a chunk may leave while a Read is blocked, so that Read cannot have its memory
	spareSize int

	reading *call.Call // a lingering Read that is not yet collected. It owns spare and got
	spare   []byte
	got     int
	rest    []byte // of spare, not yet handed out
	end     error  // which follows rest
}

// NewReader returns r's input for chunks of the given size.
func NewReader(r io.Reader, chunkSize int, lingers bool) *Reader {
	in := &Reader{reader: r, spareSize: chunkSize}
	in.prompt, in.anySize = classify(r)
	in.lingers = lingers && !in.prompt
	if in.anySize {
		in.spareSize = min(chunkSize, pipeRead)
	}
	return in
}

func classify(r io.Reader) (prompt, anySize bool) {
	switch r := r.(type) {
	case *bytes.Reader, *bytes.Buffer, *strings.Reader:
		return true, true
	case *io.PipeReader:
		return false, true
	case *io.LimitedReader:
		if r != nil {
			return classify(r.R)
		}
	case *os.File:
		if info, err := r.Stat(); err == nil {
			// Files that the kernel makes up as they are read, such as /proc/kmsg, have size 0.
			prompt = info.Mode().IsRegular() && info.Size() > 0
			return prompt, prompt || info.Mode()&fs.ModeNamedPipe != 0
		}
	}
	return false, false
}

// MayKeepChunk reports whether a Read that is left behind, blocked, may have a chunk's memory.
func (in *Reader) MayKeepChunk() bool { return !in.prompt && !in.lingers }

func (in *Reader) grace() time.Duration {
	if in.prompt {
		return call.FuncGrace
	}
	return call.IOGrace
}

// Read implements [Input].
func (in *Reader) Read(ctx context.Context, dst []byte, due <-chan time.Time) (n int, err error) {
	switch {
	case in.reading != nil || len(in.rest) > 0 || in.end != nil:
	case ctx.Err() != nil:
		return 0, context.Canceled
	case in.lingers:
		in.reading = call.Start(func() (err error) {
			in.got, err = in.readSome(ctx, in.spareBuffer())
			return err
		})
	default:
		n = in.fill(ctx, dst)
	}
	if in.reading != nil {
		select {
		case <-due:
			return 0, nil
		case <-in.reading.Done():
		case <-ctx.Done():
		}
		in.collect()
	}
	copied := copy(dst[n:], in.rest)
	if in.rest = in.rest[copied:]; len(in.rest) > 0 {
		return n + copied, nil
	}
	return n + copied, in.end
}

func (in *Reader) collect() {
	if !in.reading.EndsWithin(in.grace()) {
		in.end = context.Canceled
	} else if in.end = in.reading.Wait(); in.got > 0 {
		in.rest, in.got = in.spare[:in.got], 0
	}
	in.reading = nil
}

// fill reads until dst is full or the input ends.
func (in *Reader) fill(ctx context.Context, dst []byte) int {
	var filled atomic.Int64 // after each Read, so that a later one that blocks loses nothing
	var over []byte
	reading := call.Start(func() (err error) {
		for n := 0; n < len(dst) && err == nil; filled.Store(int64(n)) {
			var got int
			if room := slices.Clip(dst[n:]); in.anySize || len(room) >= in.spareSize {
				got, err = in.readSome(ctx, room)
				n += got
			} else {
				got, err = in.readSome(ctx, in.spareBuffer())
				copied := copy(room, in.spare[:got])
				n, over = n+copied, in.spare[copied:got]
			}
		}
		return err
	})
	if reading.Returns(ctx, in.grace()) {
		in.rest, in.end = over, reading.Wait()
	} else {
		in.end = context.Canceled
	}
	return int(filled.Load())
}

func (in *Reader) spareBuffer() []byte {
	if in.spare == nil {
		in.spare = make([]byte, in.spareSize)
	}
	return in.spare
}

// readSome reads until it gets a byte or an error.
func (in *Reader) readSome(ctx context.Context, dst []byte) (int, error) {
	var pause, paused time.Duration
	for {
		began := time.Now()
		n, err := in.reader.Read(dst)
		switch {
		case n < 0 || n > len(dst):
			return 0, fmt.Errorf("%w: Read returned %d for a slice of %d bytes", clmem.ErrInvalid, n, len(dst))
		case ctx.Err() != nil:
			return n, context.Canceled
		case n > 0 || err != nil:
			return n, err
		case time.Since(began) >= shortestWait:
			pause, paused = 0, 0
		case paused >= patience:
			return 0, io.ErrNoProgress
		default:
			time.Sleep(pause)
			paused, pause = paused+pause, min(2*pause+time.Microsecond, longestPause)
		}
	}
}

// Buffered implements [Input].
func (in *Reader) Buffered() bool {
	if in.reading != nil {
		in.collect()
	}
	return len(in.rest) > 0
}
