package stage

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"
)

// How long a call may go on after its context has ended before the pipeline leaves it behind.
const (
	// ioGrace is for Readers and Writers. They cannot see the context, so waiting helps only a call
	// that was about to return anyway.
	ioGrace = 40 * time.Millisecond
	// funcGrace is for calls that should return of their own accord.
	funcGrace = 500 * time.Millisecond
)

// A call is user code on a goroutine of its own. The pipeline's goroutines run none themselves, so
// that they can always be joined, whether the code blocks, panics or exits its goroutine.
type call struct {
	done chan struct{}
	err  error // set before done is closed
}

var errPanic = errors.New("panic")

func startCall(fn func() error) *call {
	c := &call{done: make(chan struct{})}
	go func() {
		defer close(c.done)
		returned := false
		defer func() {
			if !returned {
				c.err = panicError(recover())
			}
		}()
		c.err = fn()
		returned = true
	}()
	return c
}

func panicError(value any) error {
	if value == nil {
		value = "runtime.Goexit"
	}
	if err, ok := value.(error); ok {
		return fmt.Errorf("%w: %w\n\n%s", errPanic, err, debug.Stack())
	}
	return fmt.Errorf("%w: %v\n\n%s", errPanic, value, debug.Stack())
}

// wait returns the call's error, however long that takes.
func (c *call) wait() error {
	<-c.done
	return c.err
}

// returns waits for the call, but for no more than grace once ctx has ended.
func (c *call) returns(ctx context.Context, grace time.Duration) bool {
	select {
	case <-c.done:
		return true
	case <-ctx.Done():
	}
	select {
	case <-c.done:
	case <-time.After(grace):
	}
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}
