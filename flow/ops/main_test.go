package ops_test

import (
	"bytes"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/algo"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/layout"
)

// Compiling is most of what these tests cost, so they use few shapes over many lengths and values.

func TestMain(m *testing.M) { cltest.Main(m) }

// fixture is a device, with helpers that fail the test.
type fixture struct {
	*testing.T
	ctx context.Context //nolint:containedctx // the test's deadline
	dev *clmem.Device
	rng *rand.Rand
}

// setUp opens a device. If that is Oclgrind's, any race or bad access in a kernel fails the test.
func setUp(t *testing.T, opts ...clmem.Option) *fixture {
	t.Helper()
	return setUpShared(t, "plain", opts...)
}

// setUpShared gives all tests with that name and no options one device.
func setUpShared(t *testing.T, name string, opts ...clmem.Option) *fixture {
	t.Helper()
	log := filepath.Join(t.TempDir(), "oclgrind.log")
	t.Setenv("OCLGRIND_DATA_RACES", "1")
	t.Setenv("OCLGRIND_LOG", log)
	var dev *clmem.Device
	if len(opts) == 0 {
		dev = cltest.Shared(t, name)
	} else {
		dev = cltest.Open(t, opts...)
	}
	f := &fixture{t, cltest.Context(t), dev, rand.New(rand.NewPCG(1, 2))}
	t.Cleanup(func() {
		if findings, err := os.ReadFile(log); f.simulated() && (err != nil || len(findings) > 0) {
			t.Errorf("Oclgrind's log (%v): %.3000s", err, findings)
		}
	})
	return f
}

// simulated reports whether the device is a thousand times slower than others.
func (f *fixture) simulated() bool { return f.dev.Info().Platform == "Oclgrind" }

// subtest runs a test on the same device, whose programs are already compiled.
func (f *fixture) subtest(name string, test func(*fixture)) {
	f.Run(name, func(t *testing.T) { test(&fixture{t, cltest.Context(t), f.dev, rand.New(rand.NewPCG(1, 2))}) })
}

// small cuts work so finely that a few hundred elements cross every kind of boundary.
// On a GPU, a tile is then 56 elements.
func small(gpu bool) algo.Tuning {
	if gpu {
		return algo.Tuning{GPU: true, Group: 8, MinBlock: 64, MaxBlocks: 11, Resident: 4, Points: 32, Bins: 32, Programs: 256}
	}
	return algo.Tuning{Group: 1, MinBlock: 64, MaxBlocks: 11, Points: 32, Bucket: 64, Programs: 256}
}

// onBothFamilies runs the test with each family of kernels, whatever the device.
func onBothFamilies(t *testing.T, test func(f *fixture, gpu bool), opts ...clmem.Option) {
	t.Helper()
	for _, name := range []string{"cpu", "gpu"} {
		t.Run(name, func(t *testing.T) {
			cltest.SkipOtherFamily(t, name == "gpu")
			f := setUpShared(t, name, opts...)
			algo.Tune(f.dev, small(name == "gpu"))
			test(f, name == "gpu")
		})
	}
}

// lengths lie on either side of each size in small.
func (f *fixture) lengths() []int {
	if f.simulated() {
		return []int{0, 1, 9, 57, 131, 709}
	}
	return []int{0, 1, 2, 7, 8, 9, 16, 17, 32, 33, 55, 56, 57, 63, 64, 65, 127, 128, 129, 256, 257, 703, 704, 705, 1009, 4099}
}

// fewLengths is for what costs more, or has been tried at all lengths with another type.
func (f *fixture) fewLengths() []int {
	if f.simulated() {
		return []int{0, 1, 67}
	}
	return []int{0, 1, 33, 131, 705, 2053}
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) run(cmds ...flow.Command) {
	f.Helper()
	f.check(flow.Run(f.ctx, cmds...))
}

// refuses checks that Start returns ErrInvalid, with each of the words. It returns the error.
func (f *fixture) refuses(cmd flow.Command, words ...string) error {
	f.Helper()
	_, err := flow.Start(f.ctx, cmd)
	if !errors.Is(err, clmem.ErrInvalid) {
		f.Fatalf("got error %v, want ErrInvalid with %q", err, words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			f.Errorf("%q is missing from: %v", word, err)
		}
	}
	return err
}

// view is some elements at an odd offset in a buffer, between others that must not change.
type view[T any] struct {
	clmem.View[T]
	f       *fixture
	buffer  *clmem.Buffer[T]
	initial []T // of the whole buffer
}

const margin = 3

func upload[T any](f *fixture, data []T) view[T] {
	f.Helper()
	all := slices.Concat(junk[T](margin), data, junk[T](margin))
	buffer, err := clmem.From(f.dev, all)
	f.check(err)
	f.Cleanup(func() { _ = buffer.Close() })
	return view[T]{buffer.Slice(margin, margin+len(data)), f, buffer, all}
}

// output is a view whose elements are not zero, so that a missing write shows.
func output[T any](f *fixture, n int) view[T] { return upload(f, junk[T](n)) }

func junk[T any](n int) []T {
	data := make([]T, n)
	copy(layout.Bytes(data), bytes.Repeat([]byte{0x5a}, len(layout.Bytes(data))))
	return data
}

// read returns the view's elements, and checks those around it.
func (v view[T]) read() []T {
	v.f.Helper()
	all, err := flow.ReadAll(v.f.ctx, v.buffer)
	v.f.check(err)
	end := margin + v.Len()
	equal(v.f, "before the view", all[:margin], v.initial[:margin])
	equal(v.f, "after the view", all[end:], v.initial[end:])
	return all[margin:end]
}

func (v view[T]) holds(want []T) {
	v.f.Helper()
	equal(v.f, "the result", v.read(), want)
}

// equal compares bits, so that it tells -0 from 0 and one NaN from another.
func equal[T any](f *fixture, what string, got, want []T) {
	f.Helper()
	if len(got) != len(want) {
		f.Fatalf("%s has %d elements, want %d", what, len(got), len(want))
	}
	if bytes.Equal(layout.Bytes(got), layout.Bytes(want)) {
		return
	}
	for i := range got {
		if !bytes.Equal(layout.Bytes(got[i:i+1]), layout.Bytes(want[i:i+1])) {
			f.Fatalf("%s: element %d of %d is %v, want %v", what, i, len(got), got[i], want[i])
		}
	}
}

func generate[T any](n int, element func(i int) T) []T {
	data := make([]T, n)
	for i := range data {
		data[i] = element(i)
	}
	return data
}

// random returns elements of random bits.
func random[T any](f *fixture, n int) []T {
	data := make([]T, n)
	for i, raw := 0, layout.Bytes(data); i < len(raw); i++ {
		raw[i] = byte(f.rng.Uint32())
	}
	return data
}

// awkwardFloats returns numbers of which many are equal, zeros of either sign, infinite or NaN.
func awkwardFloats[T float32 | float64](f *fixture, n int) []T {
	special := []float64{0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1), math.NaN(), math.Copysign(math.NaN(), -1), 1, -1}
	return generate(n, func(int) T {
		if pick := f.rng.IntN(2 * len(special)); pick < len(special) {
			return T(special[pick])
		}
		return T(f.rng.NormFloat64())
	})
}
