// Package errs has the errors that every layer shares, and the guards around users' errors and functions.
package errs

import (
	"errors"
	"fmt"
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
	ErrNested      = errors.New("started from inside a MapFunc or Func, which it might wait for; start it after the function returns")
	ErrLimit       = errors.New("too many jobs behind claimed mappings")
)

// Invalidf returns an error that matches ErrInvalid.
func Invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalid, fmt.Errorf(format, args...))
}

// Unsupportedf returns an error that matches ErrUnsupported.
func Unsupportedf(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrUnsupported, fmt.Errorf(format, args...))
}

// Chain wraps errs, and reads "prefix: first: second". Unlike fmt.Errorf it calls
// none of their methods, which may be user code, until it is itself asked.
func Chain(prefix string, errs ...error) error { return &chainError{prefix, errs} }

type chainError struct {
	prefix string
	errs   []error
}

func (e *chainError) Error() string {
	parts := []string{e.prefix}
	for _, err := range e.errs {
		parts = append(parts, Text(err))
	}
	return strings.TrimPrefix(strings.Join(parts, ": "), ": ")
}

func (e *chainError) Unwrap() []error { return e.errs }

// Text is err.Error(), but survives an Error method that panics.
func Text(err error) (text string) {
	defer func() {
		if recover() != nil {
			text = fmt.Sprintf("a %T whose Error method panics", err)
		}
	}()
	return err.Error()
}
