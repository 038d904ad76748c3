package errs

import (
	"context"
	"errors"
	"io/fs"
	"runtime"
	"strings"
	"testing"
)

type nilSafeError struct{}

func (*nilSafeError) Error() string { return "nil is fine" }

func TestProtectGivesAUsableErrorHoweverTheFunctionEnds(t *testing.T) {
	for want, fn := range map[string]func() error{
		"file does not exist": func() error { return fs.ErrNotExist },
		"panic: 7":            func() error { panic(7) },
		"Goexit":              func() error { runtime.Goexit(); return nil },
		"nil *fs.PathError":   func() error { return (*fs.PathError)(nil) },
		"panic: the function": func() error { panic((*fs.PathError)(nil)) },
		"nil is fine":         func() error { return (*nilSafeError)(nil) },
	} {
		outcome := make(chan error)
		go Protect(fn, func(err error) { outcome <- err })
		if err := <-outcome; !strings.Contains(err.Error(), want) || errors.Is(err, fs.ErrClosed) {
			t.Errorf("got %q, want %q", err, want)
		}
	}
}

type countingContext struct {
	context.Context
	calls int
}

func (c *countingContext) Err() error {
	c.calls++
	return c.Context.Err()
}

func TestEndOfAsksTheContextOnlyWhenItIsRead(t *testing.T) {
	inner, cancel := context.WithCancelCause(t.Context())
	cancel(fs.ErrClosed)
	ctx := &countingContext{Context: inner}
	err := Chain("job", EndOf(ctx))
	if ctx.calls != 0 {
		t.Errorf("making the error took %d calls", ctx.calls)
	}
	if !errors.Is(err, context.Canceled) || !errors.Is(err, fs.ErrClosed) || err.Error() != "job: context canceled: file already closed" {
		t.Errorf("got %q", err)
	}
}
