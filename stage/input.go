package stage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/clflow/clflow/clmem"
)

const (
	maxEmptyReads = 100       // in a row, before a Reader counts as broken
	spareSize     = 256 << 10 // more than a pipe or a socket usually has ready
)

// An input is where a source's bytes come from.
type input interface {
	// read puts bytes in dst, and may return an error with them. It returns (0, nil) if due fires
	// first. Once ctx has ended it hands out what it has already taken, and then errStopped.
	read(ctx context.Context, c *Chunk, dst []byte, due <-chan time.Time) (int, error)
	// holdsMore reports, once ctx has ended, whether any such bytes are left.
	holdsMore(ctx context.Context) bool
}

type funcInput[T any] struct {
	stream *stream
	fill   func(context.Context, *Chunk, []T) (int, error)
}

func (in *funcInput[T]) read(ctx context.Context, c *Chunk, dst []byte, _ <-chan time.Time) (int, error) {
	if ctx.Err() != nil {
		return 0, errStopped
	}
	elements := asElements[T](dst)
	var n int
	fill := c.store(in.stream).lend(func() (err error) {
		n, err = in.fill(ctx, c, elements)
		return err
	})
	if !fill.returns(ctx, funcGrace) {
		return 0, errStopped
	}
	err := fill.err
	switch {
	case err == nil || isEnd(err):
	case errors.Is(err, errPanic):
		return 0, err
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		err = errStopped
	case in.stream.pipeline.stopped(): // as for a Reader
		return 0, errStopped
	default:
		return 0, err
	}
	if n < 0 || n > len(elements) {
		return 0, fmt.Errorf("%w: fill returned %d for a slice of %d elements", clmem.ErrInvalid, n, len(elements))
	}
	return n * in.stream.elemSize, err
}

func (*funcInput[T]) holdsMore(context.Context) bool { return false }

type chanInput[T any] struct {
	slices <-chan []T
	rest   []byte // of the latest slice
}

func (in *chanInput[T]) read(ctx context.Context, _ *Chunk, dst []byte, due <-chan time.Time) (int, error) {
	if len(in.rest) == 0 {
		if ctx.Err() != nil {
			return 0, errStopped
		}
		select {
		case slice, ok := <-in.slices:
			if !ok {
				return 0, io.EOF
			}
			in.rest = asBytes(slice)
		case <-due:
		case <-ctx.Done():
			return 0, errStopped
		}
	}
	n := copy(dst, in.rest)
	in.rest = in.rest[n:]
	return n, nil
}

func (in *chanInput[T]) holdsMore(context.Context) bool { return len(in.rest) > 0 }

type readerInput struct {
	stream *stream
	reader io.Reader
	grace  time.Duration
	// spare is read into in place of the chunk if the source lingers: a chunk may then leave while a
	// Read is blocked, and steps and later chunks must not share memory with that Read.
	spare []byte

	reading *call        // not yet collected
	got     atomic.Int64 // by that call so far
}

func (in *readerInput) read(ctx context.Context, c *Chunk, dst []byte, due <-chan time.Time) (int, error) {
	if in.reading == nil {
		if ctx.Err() != nil {
			return 0, errStopped
		}
		in.got.Store(0)
		if in.spare == nil {
			in.reading = c.store(in.stream).lend(func() error { return in.readAtLeast(ctx, dst, len(dst)) })
		} else {
			// The next chunk has at least as much room as this one has left, so the bytes will fit.
			spare := in.spare[:min(len(dst), len(in.spare))]
			in.reading = startCall(func() error { return in.readAtLeast(ctx, spare, 1) })
		}
	}
	if in.spare != nil {
		select {
		case <-due:
			return 0, nil
		case <-in.reading.done:
		case <-ctx.Done():
		}
	}
	err := errStopped
	if in.reading.returns(ctx, in.grace) {
		err = in.reading.err
	}
	in.reading = nil
	n := int(in.got.Load())
	if in.spare != nil {
		copy(dst, in.spare[:n])
	}
	return n, err
}

// readAtLeast publishes its progress after each Read, so that a later one that blocks loses nothing.
func (in *readerInput) readAtLeast(ctx context.Context, dst []byte, want int) error {
	for n, empty := 0, 0; n < want; {
		got, err := in.reader.Read(dst[n:len(dst):len(dst)])
		if got < 0 || got > len(dst)-n {
			return fmt.Errorf("%w: Read returned %d for a slice of %d bytes", clmem.ErrInvalid, got, len(dst)-n)
		}
		n += got
		in.got.Store(int64(n))
		if empty++; got > 0 {
			empty = 0
		}
		switch {
		case ctx.Err() != nil:
			return errStopped
		case err != nil && in.stream.pipeline.stopped():
			// The caller may have closed the Reader after Stop, and ctx ends only a little later.
			return errStopped
		case err != nil:
			return err
		case empty == maxEmptyReads:
			return io.ErrNoProgress
		}
	}
	return nil
}

func (in *readerInput) holdsMore(ctx context.Context) bool {
	return in.reading != nil && in.reading.returns(ctx, in.grace) && in.got.Load() > 0
}

// readsPromptly reports whether r is known never to wait for its data.
func readsPromptly(r io.Reader) bool {
	switch r := r.(type) {
	case *bytes.Reader, *bytes.Buffer, *strings.Reader:
		return true
	case *io.LimitedReader:
		return r != nil && readsPromptly(r.R)
	case *os.File:
		// Files that the kernel makes up as they are read, such as /proc/kmsg, have size 0.
		info, err := r.Stat()
		return err == nil && info.Mode().IsRegular() && info.Size() > 0
	}
	return false
}
