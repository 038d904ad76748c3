package records_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/algo"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/records"
)

func TestMain(m *testing.M) { cltest.Main(m) }

// openFamily returns a device that runs one family of kernels, with blocks so small that a short text has many.
func openFamily(t testing.TB, gpu bool, name string, opts ...clmem.Option) *clmem.Device {
	t.Helper()
	dev := cltest.Shared(t, name, opts...)
	tuning := algo.DefaultTuning(dev, gpu)
	tuning.MinBlock = min(tuning.MinBlock, 256)
	if gpu {
		tuning.Group = min(tuning.Group, 16)
	}
	algo.Tune(dev, tuning)
	return dev
}

// inBothFamilies runs the kernels for CPUs on unified memory, and those for GPUs on discrete memory.
func inBothFamilies(t *testing.T, test func(t *testing.T, dev *clmem.Device)) {
	t.Helper()
	t.Run("cpu", func(t *testing.T) {
		gpuOnly := algo.TuningOf(cltest.Shared(t, "plain")).GPU // its loops may be cut short, or its work-items be slow
		test(t, openFamily(t, gpuOnly, "cpu"))
	})
	t.Run("gpu", func(t *testing.T) { test(t, openFamily(t, true, "gpu", cltest.Discrete())) })
}

type parser[T any] func(*stage.Stream[byte], ...records.Option) *stage.Stream[T]

// A result is all that a parser makes of a text.
type result[T any] struct {
	records  []T
	rejected []*stage.RecordError
	err      error
}

// String shows floats to their last bit, and tells -0 from 0.
func (r result[T]) String() string {
	var s strings.Builder
	for _, value := range r.records {
		fmt.Fprintf(&s, "%#v\n", value)
	}
	for _, e := range r.rejected {
		fmt.Fprintf(&s, "rejected %q: %v\n", e.Record, e)
	}
	if e, ok := errors.AsType[*stage.RecordError](r.err); ok {
		fmt.Fprintln(&s, "failed:", e)
	} else if r.err != nil {
		fmt.Fprintln(&s, "failed:", r.err)
	}
	return s.String()
}

// parse gives the parser the text in chunks of the given length. Those of up to 64 bytes never reach the kernels.
func parse[T any](t testing.TB, dev *clmem.Device, with parser[T], text string, chunkLen int, opts ...records.Option) (r result[T]) {
	t.Helper()
	p := stage.New(dev, stage.OnReject(func(e *stage.RecordError) error {
		r.rejected = append(r.rejected, e)
		return nil
	}))
	collect(with(stage.FromReader[byte](p, strings.NewReader(text), chunkLen), opts...), &r.records)
	_, r.err = p.Run(cltest.Context(t))
	return r
}

func collect[T any](s *stage.Stream[T], all *[]T) {
	stage.ToFunc(s, func(_ context.Context, _ *stage.Chunk, values []T) error {
		*all = append(*all, values...)
		return nil
	})
}

func fromSlice[T any](p *stage.Pipeline, values []T, chunkLen int) *stage.Stream[T] {
	ch := make(chan []T, 1)
	ch <- values
	close(ch)
	return stage.FromChan(p, ch, chunkLen)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// same shows the first line in which two texts differ.
func same(t testing.TB, what string, got, want fmt.Stringer) {
	t.Helper()
	a, b := strings.Split(got.String(), "\n"), strings.Split(want.String(), "\n")
	if slices.Equal(a, b) {
		return
	}
	i := 0
	for i < min(len(a), len(b))-1 && a[i] == b[i] {
		i++
	}
	t.Fatalf("%s, at item %d:\n got %s\nwant %s", what, i, a[i], b[i])
}

func mentions(t testing.TB, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got the error %v, want one that mentions %q", err, word)
		}
	}
}
