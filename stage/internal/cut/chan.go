package cut

import (
	"context"
	"io"
	"time"
)

// Chan returns the input that receives from slices until it is closed.
func Chan[T any](slices <-chan []T, asBytes func([]T) []byte, rules Rules) Input {
	return &chanInput[T]{slices: slices, asBytes: asBytes, rules: rules}
}

type chanInput[T any] struct {
	slices  <-chan []T
	asBytes func([]T) []byte
	rules   Rules
	rest    []byte // of the latest slice
}

func (in *chanInput[T]) Read(ctx context.Context, dst []byte, due <-chan time.Time) (int, error) {
	if len(in.rest) == 0 {
		if ctx.Err() != nil {
			return 0, ctx.Err()
		}
		select {
		case slice, ok := <-in.slices:
			if !ok {
				return 0, io.EOF
			}
			in.rest = in.asBytes(slice)
		case <-due:
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
	n := in.rules.copy(dst, in.rest)
	in.rest = in.rest[n:]
	return n, nil
}

func (in *chanInput[T]) Buffered() bool { return len(in.rest) > 0 }
