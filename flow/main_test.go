package flow_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cltest"
)

func TestMain(m *testing.M) { cltest.Main(m) }

// source is shared by most tests, so that drivers find it in their caches.
const source = `
kernel void add(global uint *dst, global const uint *src, uint k) {
	size_t i = get_global_id(0);
	dst[i] = src[i] + k;
}
kernel void sum(global uint *dst, global const uint *a, constant uint *b) {
	size_t i = get_global_id(0);
	dst[i] += a[i] + b[i];
}
// Many work-items make it slow, not a long loop, which Rusticl would cut short.
// The state of a xorshift never becomes 0. No compiler knows that, so none drops the loop.
kernel void slow(global uint *dst, global const uint *src, uint n) {
	size_t i = get_global_size(0) - 1 - get_global_id(0);
	uint x = i + 1;
	for (uint j = 0; j < 2000; j++) {
		x ^= x << 13;
		x ^= x >> 17;
		x ^= x << 5;
	}
	if (i < n || x == 0) dst[i] = src[i] + 1;
}`

// size is the length of most buffers in these tests.
const size = 64

var errBoom = errors.New("boom")

// fixture is a device with the shared program, and helpers that fail the test.
type fixture struct {
	*testing.T
	ctx     context.Context //nolint:containedctx // the test's deadline
	dev     *clmem.Device
	program *flow.Program // built on first use
}

func setUp(t *testing.T, opts ...clmem.Option) *fixture {
	t.Helper()
	return &fixture{T: t, ctx: cltest.Context(t), dev: cltest.Open(t, opts...)}
}

// onBothKinds runs the test with the queues of the device as it is, and with those of a discrete one.
func onBothKinds(t *testing.T, test func(f *fixture)) {
	t.Helper()
	t.Run("native", func(t *testing.T) { test(setUp(t)) })
	t.Run("discrete", func(t *testing.T) { test(setUp(t, cltest.Discrete())) })
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) kernel(name string) flow.Kernel {
	f.Helper()
	if f.program == nil {
		var err error
		f.program, err = flow.Build(f.dev, source)
		f.check(err)
	}
	return f.program.Kernel(name)
}

// add is dst = src + k.
func (f *fixture) add(dst, src clmem.Region[uint32], k uint32) flow.Command {
	return f.kernel("add").Over(dst.Len()).With(flow.Out(dst), src, k)
}

// buffer makes size elements of the value.
func (f *fixture) buffer(name string, value uint32) *clmem.Buffer[uint32] {
	f.Helper()
	b, err := clmem.From(f.dev, repeat(value), clmem.Name(name))
	f.check(err)
	return b
}

func repeat(value uint32) []uint32 { return slices.Repeat([]uint32{value}, size) }

func (f *fixture) start(cmds ...flow.Command) *flow.Job {
	f.Helper()
	job, err := flow.Start(f.ctx, cmds...)
	f.check(err)
	return job
}

// startCancellable returns a job and the function that ends its context.
func (f *fixture) startCancellable(cmds ...flow.Command) (*flow.Job, context.CancelFunc) {
	f.Helper()
	ctx, cancel := context.WithCancel(f.ctx)
	job, err := flow.Start(ctx, cmds...)
	f.check(err)
	return job, cancel
}

// wait returns the job's error, and fails the test if the job hangs.
func (f *fixture) wait(job *flow.Job) error {
	f.Helper()
	receive(f, job.Done())
	return job.Err()
}

// try returns the error of starting the commands, or else of their job.
func (f *fixture) try(cmds ...flow.Command) error {
	f.Helper()
	job, err := flow.Start(f.ctx, cmds...)
	if err != nil {
		return err
	}
	return f.wait(job)
}

func (f *fixture) run(cmds ...flow.Command) {
	f.Helper()
	f.check(f.try(cmds...))
}

// holds checks that every element of r has the value.
func (f *fixture) holds(r clmem.Region[uint32], value uint32) {
	f.Helper()
	got := make([]uint32, r.Len())
	f.run(flow.Read(got, r))
	f.allAre(got, value)
}

func (f *fixture) allAre(got []uint32, value uint32) {
	f.Helper()
	if i := slices.IndexFunc(got, func(v uint32) bool { return v != value }); i >= 0 {
		f.Fatalf("element %d is %d, want %d", i, got[i], value)
	}
}

// fails checks that err matches want, and that its message has each of the words.
func (f *fixture) fails(err, want error, words ...string) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Fatalf("got error %v, want %v", err, want)
	}
	f.mentions(err.Error(), words...)
}

func (f *fixture) mentions(text string, words ...string) {
	f.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			f.Errorf("%q is missing from: %s", word, text)
		}
	}
}

// refuses checks that Start itself returns such an error.
func (f *fixture) refuses(cmd flow.Command, want error, words ...string) {
	f.Helper()
	_, err := flow.Start(f.ctx, cmd)
	f.fails(err, want, words...)
}

// claim maps r and claims it. The mapping is unmapped when the test ends, at the latest.
func (f *fixture) claim(r clmem.Region[uint32], mode flow.MapMode) (*flow.Mapping[uint32], []uint32) {
	f.Helper()
	m := receive(f, flow.Map(f.ctx, r, mode))
	f.Cleanup(m.Unmap)
	data, err := m.Claim()
	f.check(err)
	return m, data
}

// pending checks that the job is not done, even after an unrelated round trip has given it the time.
func (f *fixture) pending(job *flow.Job) {
	f.Helper()
	other := f.buffer("unrelated", 3)
	defer other.Close()
	f.holds(other, 3)
	select {
	case <-job.Done():
		f.Fatalf("the job is done, with error %v", job.Err())
	default:
	}
}

func receive[T any](f *fixture, ch <-chan T) T {
	f.Helper()
	select {
	case value := <-ch:
		return value
	case <-time.After(cltest.Timeout):
		f.Fatal("nothing was received")
		panic("unreachable")
	}
}

// failing is a host function that spoils r.
func failing(r clmem.Region[uint32]) flow.Command {
	return flow.MapFunc(r, flow.ForUpdate, func(context.Context, []uint32) error { return errBoom })
}
