package main

import (
	"context"
	"io"
	"time"
)

// readGrace is how long a Read may take to return after an interrupt, before it is left behind.
const readGrace = 20 * time.Millisecond

// An interruptible is a Reader that ends with ctx, even during a Read. That Read may yet write to its slice,
// so it gets one of its own.
type interruptible struct {
	ctx    context.Context
	r      io.Reader
	buffer [64 << 10]byte // what a pipe holds
}

func (in *interruptible) Read(p []byte) (int, error) {
	room := in.buffer[:min(len(p), len(in.buffer))]
	n, err := await(in.ctx, func() (int, error) { return in.r.Read(room) })
	return copy(p, room[:n]), err
}

// await calls fn, which may block for ever, and gives up on it once ctx has ended.
func await[T any](ctx context.Context, fn func() (T, error)) (T, error) {
	var none T
	if ctx.Err() != nil {
		return none, ctx.Err()
	}
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = fn()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return value, err
	case <-time.After(readGrace):
		return none, ctx.Err()
	}
}
