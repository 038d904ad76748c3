package errs

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime/debug"
	"sync"
)

// Ended returns nil while ctx lasts, and then an error that matches both its Err and its Cause.
func Ended(ctx context.Context) error {
	err := ctx.Err()
	if err == nil {
		return nil
	}
	if cause := context.Cause(ctx); !errors.Is(err, cause) {
		return Chain("", err, cause)
	}
	return err
}

// EndOf is Ended for a context whose Done channel is closed. A context's methods may be
// user code, so it calls none of them until the error is looked at.
func EndOf(ctx context.Context) error {
	return &endError{sync.OnceValue(func() error {
		if err := Ended(ctx); err != nil {
			return err
		}
		return context.Canceled
	})}
}

type endError struct{ resolve func() error }

func (e *endError) Error() string { return Text(e.resolve()) }
func (e *endError) Unwrap() error { return e.resolve() }

// Protect calls user code, and gives then its outcome however it ends: by returning, a panic or Goexit.
func Protect(fn func() error, then func(error)) {
	err := errors.New("the function called runtime.Goexit")
	defer func() {
		switch value := recover().(type) {
		case nil:
		case error:
			err = fmt.Errorf("panic: %w\n\n%s", usable(value), debug.Stack())
		default:
			err = fmt.Errorf("panic: %v\n\n%s", value, debug.Stack())
		}
		then(err)
	}()
	err = usable(fn())
}

// usable replaces a nil pointer in an error, unless its methods allow for that.
func usable(err error) (result error) {
	if v := reflect.ValueOf(err); v.Kind() != reflect.Pointer || !v.IsNil() {
		return err
	}
	defer func() {
		if recover() != nil {
			result = fmt.Errorf("the function's error is a nil %T; for success, return a plain nil", err)
		}
	}()
	_, _ = err.Error(), errors.Unwrap(err)
	return err
}
