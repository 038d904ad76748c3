// Package call runs user code on a goroutine of its own. A pipeline's goroutines run none
// themselves, so that they can always be joined, whether the code blocks, panics or exits its goroutine.
package call

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"
)

// How long a call may go on after its context has ended before it is left behind.
const (
	// IOGrace is for Readers and Writers. They cannot see the context, so waiting helps only a call
	// that was about to return anyway.
	IOGrace = 40 * time.Millisecond
	// FuncGrace is for calls that should return of their own accord.
	FuncGrace = 500 * time.Millisecond
	// FillGrace is for a source, which may first give FuncGrace to a call of its own.
	FillGrace = FuncGrace + 100*time.Millisecond
)

// ErrPanic is wrapped by the error of a call that panicked or exited its goroutine.
var ErrPanic = errors.New("panic")

// A Call is a function that has been started.
type Call struct {
	done chan struct{}
	err  error // set before done is closed
}

// Start calls fn on a new goroutine.
func Start(fn func() error) *Call {
	c := &Call{done: make(chan struct{})}
	go func() {
		defer close(c.done)
		returned := false
		defer func() {
			if !returned {
				c.err = panicError("runtime.Goexit")
			}
		}()
		c.err = Run(fn)
		returned = true
	}()
	return c
}

// Run calls fn on the caller's goroutine, which must be that of a Call in case fn exits it.
func Run(fn func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = panicError(value)
		}
	}()
	err = fn()
	if err != nil {
		// An error that holds a nil pointer panics here, and not on a goroutine that nothing guards.
		_, _ = errors.Is(err, ErrPanic), err.Error()
	}
	return err
}

func panicError(value any) error {
	if err, ok := value.(error); ok {
		return fmt.Errorf("%w: %w\n\n%s", ErrPanic, err, debug.Stack())
	}
	return fmt.Errorf("%w: %v\n\n%s", ErrPanic, value, debug.Stack())
}

// Done is closed when the call has ended.
func (c *Call) Done() <-chan struct{} { return c.done }

// Wait returns the call's error, however long that takes.
func (c *Call) Wait() error {
	<-c.done
	return c.err
}

// Returns waits for the call to end, but for no more than grace once ctx has ended.
func (c *Call) Returns(ctx context.Context, grace time.Duration) bool {
	select {
	case <-c.done:
		return true
	case <-ctx.Done():
		return c.EndsWithin(grace)
	}
}

// EndsWithin waits for the call to end, but for no more than d.
func (c *Call) EndsWithin(d time.Duration) bool {
	if c.hasEnded() {
		return true
	}
	select {
	case <-c.done:
	case <-time.After(d):
	}
	return c.hasEnded()
}

func (c *Call) hasEnded() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// Result is the call's error if it [Call.Returns], and otherwise ctx's.
func (c *Call) Result(ctx context.Context, grace time.Duration) error {
	if !c.Returns(ctx, grace) {
		return ctx.Err()
	}
	return c.err
}
