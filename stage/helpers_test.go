package stage_test

import (
	"context"
	"flag"
	"io"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
)

func TestMain(m *testing.M) {
	// Defaults only: the command line is parsed later.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "30", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			os.Stderr.WriteString(err.Error() + "\n") //nolint:errcheck,gosec // about to exit
			os.Exit(2)
		}
	}
	cltest.Main(m)
}

// patience bounds every wait. It is not a claim about speed.
const patience = 30 * time.Second

// settle is how long a test watches for something that must not happen.
const settle = 30 * time.Millisecond

// onBothPaths runs test with the staging that a discrete GPU needs and, if the device has unified
// memory, with mapped slots.
func onBothPaths(t *testing.T, test func(t *testing.T, dev *clmem.Device), opts ...clmem.Option) {
	t.Helper()
	dev := cltest.Open(t, opts...)
	if dev.Info().Unified {
		t.Run("mapped", func(t *testing.T) { test(t, dev) })
		dev = cltest.Open(t, append(slices.Clip(opts), cltest.Discrete())...)
	}
	t.Run("staged", func(t *testing.T) { test(t, dev) })
}

// failer is what *testing.T and *rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func receive[T any](t failer, ch <-chan T) T {
	t.Helper()
	select {
	case v := <-ch:
		return v
	case <-time.After(patience):
		t.Fatalf("nothing arrived in %v", patience)
		panic("unreachable")
	}
}

func eventually(t failer, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s", patience, what)
		}
	}
}

type outcome struct {
	stats stage.Stats
	err   error
}

func start(ctx context.Context, p *stage.Pipeline) <-chan outcome {
	done := make(chan outcome, 1)
	go func() {
		stats, err := p.Run(ctx)
		done <- outcome{stats, err}
	}()
	return done
}

func run(t failer, p *stage.Pipeline) (stage.Stats, error) {
	t.Helper()
	result := receive(t, start(context.Background(), p))
	return result.stats, result.err
}

func mustRun(t failer, p *stage.Pipeline) stage.Stats {
	t.Helper()
	stats, err := run(t, p)
	must(t, err)
	return stats
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func equal[T comparable](t failer, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func equalSlices[T comparable](t failer, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\n got %v\nwant %v", what, got, want)
	}
}

// ramp returns 0, 1, ... n-1.
func ramp(n int) []uint32 {
	values := make([]uint32, n)
	for i := range values {
		values[i] = uint32(i)
	}
	return values
}

const endless = -1

// counter is a source of the numbers from 0 up, in the given number of chunks.
func counter(p *stage.Pipeline, chunkLen int, chunks int64) *stage.Stream[uint32] {
	return stage.FromFunc(p, chunkLen, func(_ context.Context, c *stage.Chunk, dst []uint32) (int, error) {
		if c.Seq() == chunks {
			return 0, io.EOF
		}
		return count(c, dst), nil
	})
}

func count(c *stage.Chunk, dst []uint32) int {
	for i := range dst {
		dst[i] = uint32(int(c.Seq())*len(dst) + i)
	}
	return len(dst)
}

// copied sends a stream through the device without a program to build.
func copied[T any](in *stage.Stream[T]) *stage.Stream[T] {
	return stage.Apply(in, "copy", func(_ *stage.Chunk, in, out clmem.View[T]) flow.Command {
		return flow.Copy(out, in)
	})
}

// A recording is what a sink was given.
type recording[T any] struct {
	chunks  [][]T
	offsets []int64
}

func record[T any](s *stage.Stream[T]) *recording[T] {
	r := new(recording[T])
	stage.ToFunc(s, func(_ context.Context, c *stage.Chunk, data []T) error {
		r.chunks = append(r.chunks, slices.Clone(data))
		r.offsets = append(r.offsets, s.Offset(c))
		return nil
	})
	return r
}

func (r *recording[T]) all() []T { return slices.Concat(r.chunks...) }

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// Every kernel runs as one group of lanes work-items, whatever the chunk's length, because some
// runtimes compile a kernel again for each work size.
const lanes = 4

const kernels = `
#define EACH(i, n) for (uint i = get_global_id(0); i < (n); i += get_global_size(0))

kernel void affine(uint n, global const uint *in, global uint *out) {
	EACH(i, n) out[i] = in[i] * 3 + 1;
}
kernel void add(uint n, global const uint *a, global const uint *b, global uint *out) {
	EACH(i, n) out[i] = a[i] + b[i];
}
kernel void window(uint n, uint taps, global const uint *in, global uint *out) {
	EACH(i, n) {
		uint sum = 0;
		for (uint k = 0; k < taps; k++) sum += (k + 1) * in[i + k];
		out[i] = sum;
	}
}
kernel void windows(uint n, uint size, uint hop, uint each, global const uint *in, global uint *out) {
	EACH(i, n * each) {
		uint sum = i % each;
		for (uint k = 0; k < size; k++) sum += (k + 1) * in[i / each * hop + k];
		out[i] = sum;
	}
}
kernel void odd(uint n, global const uint *in, global uint *out, global uint *count) {
	if (get_global_id(0) == 0)
		for (uint i = 0; i < n; i++)
			if (in[i] & 1) out[count[0]++] = in[i];
}
kernel void running(uint n, global uint *data, global uint *total) {
	if (get_global_id(0) == 0)
		for (uint i = 0; i < n; i++) data[i] = total[0] += data[i];
}`

func build(t testing.TB, dev *clmem.Device) func(name string) flow.Kernel {
	t.Helper()
	prog, err := flow.Build(dev, kernels)
	must(t, err)
	t.Cleanup(func() { prog.Close() })
	return func(name string) flow.Kernel { return prog.Kernel(name).Over(lanes) }
}
