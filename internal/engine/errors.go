package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
)

// The public packages export these and document them.
var (
	ErrNoDevice    = errors.New("no OpenCL device")
	ErrInvalid     = errors.New("invalid argument")
	ErrUnsupported = fmt.Errorf("%w on this device", errors.ErrUnsupported)
	ErrClosed      = errors.New("closed")
	ErrBudget      = errors.New("over the memory budget")
	ErrDeviceLost  = errors.New("device lost")
	ErrSpoiled     = errors.New("spoiled input")
	ErrUnmapped    = errors.New("unmapped")
	ErrNested      = errors.New("started from inside a MapFunc, which it might wait for; start it after the function returns")
	ErrLimit       = errors.New("too many jobs behind claimed mappings")
)

// Invalidf returns an error that matches ErrInvalid.
func Invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalid, fmt.Errorf(format, args...))
}

func unsupportedf(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrUnsupported, fmt.Errorf(format, args...))
}

// lazyError formats only when asked, so that making one under the lock runs no user's Error method.
type lazyError struct {
	prefix string
	errs   []error
}

// chain wraps errs, and reads "prefix: first: second".
func chain(prefix string, errs ...error) error { return &lazyError{prefix, errs} }

func (e *lazyError) Error() string {
	parts := []string{e.prefix}
	for _, err := range e.errs {
		parts = append(parts, err.Error())
	}
	return strings.TrimPrefix(strings.Join(parts, ": "), ": ")
}

func (e *lazyError) Unwrap() []error { return e.errs }

// Ended returns nil while ctx lasts, and then an error that matches both its Err and its Cause.
func Ended(ctx context.Context) error {
	err := ctx.Err()
	if err == nil {
		return nil
	}
	if cause := context.Cause(ctx); !errors.Is(err, cause) {
		return chain("", err, cause)
	}
	return err
}

// protect calls user code, without the lock, and gives then its outcome however it ends.
func protect(fn func() error, then func(error)) {
	err := errors.New("the function called runtime.Goexit")
	defer func() {
		switch value := recover().(type) {
		case nil:
		case error:
			err = fmt.Errorf("panic: %w\n\n%s", value, debug.Stack())
		default:
			err = fmt.Errorf("panic: %v\n\n%s", value, debug.Stack())
		}
		then(err)
	}()
	err = fn()
}
