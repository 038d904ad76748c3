package proof

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/simtest"
	"github.com/clflow/clflow/stage"
)

// errWrong is never the right outcome, whatever has failed.
var errWrong = errors.New("wrong data")

func compare(what string, got, want []uint32) error {
	if !slices.Equal(got, want) {
		return fmt.Errorf("%w in %s: it begins %v, want %v", errWrong, what, got[:min(len(got), 8)], want[:min(len(want), 8)])
	}
	return nil
}

func each(n int, f func(i uint32) uint32) []uint32 {
	values := simtest.Ramp(n)
	for i, v := range values {
		values[i] = f(v)
	}
	return values
}

// workload runs from Open to Close.
type workload func(ctx context.Context, t *tally, opts []clmem.Option)

// run returns every error that the workload met.
func (w workload) run(ctx context.Context, opts ...clmem.Option) []error {
	var t tally
	w(ctx, &t, opts)
	return t.errors
}

// tally collects errors, and keeps objects reachable: the collector must not close one from outside a bubble.
type tally struct {
	errors  []error
	objects []any
}

func (t *tally) ok(err error) bool {
	if err != nil {
		t.errors = append(t.errors, err)
	}
	return err == nil
}

// kept calls a constructor, unless something has failed.
func kept[T any](t *tally, made func() (T, error)) (value T) {
	if t.errors == nil {
		var err error
		value, err = made()
		t.ok(err)
		t.objects = append(t.objects, value)
	}
	return value
}

func (t *tally) close(devices ...*clmem.Device) {
	for _, d := range devices {
		t.ok(d.Close())
	}
	runtime.KeepAlive(t.objects)
}

// mixedProgram starts a bit of everything before it waits for anything. A job that succeeds must have the right data.
func mixedProgram(ctx context.Context, t *tally, opts []clmem.Option) {
	type buffer = *clmem.Buffer[uint32]
	const side = 32
	const n = side * side
	backing := simtest.Ramp(n)
	dev := kept(t, func() (*clmem.Device, error) { return clmem.Open(opts...) })
	other := kept(t, func() (*clmem.Device, error) { return clmem.Open(opts...) })
	defer t.close(dev, other)
	program := kept(t, func() (*flow.Program, error) { return flow.Build(dev, simtest.Source) })
	x := kept(t, func() (buffer, error) { return clmem.New2D[uint32](dev, side, side) })
	y := kept(t, func() (buffer, error) { return clmem.From(dev, simtest.Ramp(n)) })
	big := kept(t, func() (buffer, error) { return clmem.New[uint32](dev, simtest.Heavy) })
	wrap := kept(t, func() (buffer, error) { return clmem.Wrap(dev, backing) })
	far := kept(t, func() (buffer, error) { return clmem.New[uint32](other, n) })
	upper := kept(t, func() (buffer, error) { return big.Sub(simtest.Heavy/2, simtest.Heavy/2+n) })
	pinned := kept(t, func() (*clmem.Pinned[uint32], error) { return clmem.NewPinned[uint32](dev, n) })
	if t.errors != nil {
		return
	}

	var checks []func()
	expect := func(what string, got, want []uint32, cmds ...flow.Command) (succeeded *bool) {
		succeeded = new(bool)
		if job, err := flow.Start(ctx, cmds...); t.ok(err) {
			checks = append(checks, func() { *succeeded = t.ok(job.Wait(ctx)) && t.ok(compare(what, got, want)) })
		}
		return succeeded
	}
	read := func(what string, r clmem.Region[uint32], want []uint32, cmds ...flow.Command) *bool {
		got := make([]uint32, r.Len())
		return expect(what, got, want, append(cmds, flow.Read(got, r))...)
	}
	mixIn, deriveFrom := program.Kernel("mixin").Over(n), program.Kernel("derive").Over(n)
	inX := each(n, func(i uint32) uint32 { return simtest.Mixed(1+i%4, i, 5) })
	inUpper := each(n, func(i uint32) uint32 { return simtest.Derived(inX[i], 6) })

	read("x", x, inX, flow.Fill(x, 1, 2, 3, 4), mixIn.With(x, y, 5))
	read("big", big, slices.Concat(simtest.Ramp(simtest.Heavy/2), inUpper, simtest.Ramp(simtest.Heavy)[simtest.Heavy/2+n:]),
		flow.Write(big, simtest.Ramp(simtest.Heavy)), deriveFrom.With(flow.Out(upper), flow.In(x), 6))
	read("a view", big.Slice(n, 2*n), inUpper, deriveFrom.With(flow.Out(big.Slice(n, 2*n)), flow.In(x), 6))
	read("far", far, inUpper, flow.Copy(far, upper))
	expect("pinned", pinned.Data(), inX, flow.Read(pinned.Data(), x))
	box, padded := x.Rect([3]int{1, 1, 0}, [3]int{3, 2, 1}), make([]uint32, 8)
	expect("a box", padded, []uint32{7, 8, 9, 0, 7, 8, 9, 0}, flow.Fill(box, 7, 8, 9),
		flow.ReadRect(padded, box, flow.HostRect{RowPitch: 4}))
	inWrap := each(n, func(i uint32) uint32 { return simtest.Mixed(i, i+1, 0) })
	wrapWritten := read("wrap", wrap, inWrap, flow.MapFunc(y, flow.ForUpdate, func(_ context.Context, data []uint32) error {
		for i := range data {
			data[i]++
		}
		return nil
	}), mixIn.With(wrap, y, 0))

	m := <-flow.Map(ctx, wrap, flow.ForRead)
	if data, err := m.Claim(); t.ok(err) && t.ok(compare("the mapping", data, inWrap)) {
		read("the mapping's copy", x, inWrap, flow.Write(x, data))
	}
	m.Unmap()
	for _, check := range checks {
		check()
	}

	// Released cannot fail, so Close speaks for it.
	t.ok(wrap.Close())
	if t.ok(dev.Close()) && *wrapWritten {
		t.ok(compare("the wrapped slice", backing, inWrap))
	}
}

// replays starts a graph with Temps and host code several times before it waits. Its budget holds the Temps of two starts.
func replays(ctx context.Context, t *tally, opts []clmem.Option) {
	const n, starts = 3 << 8, 4 // half of it is aligned on every driver
	dev := kept(t, func() (*clmem.Device, error) { return clmem.Open(append(opts, clmem.Budget(5*4*n))...) })
	defer t.close(dev)
	program := kept(t, func() (*flow.Program, error) { return flow.Build(dev, simtest.Source) })
	state := kept(t, func() (*clmem.Buffer[uint32], error) { return clmem.New[uint32](dev, n) })
	if t.errors != nil {
		return
	}
	a, b, host := clmem.Temp[uint32](dev, n), clmem.Temp[uint32](dev, n), make([]uint32, n)
	mixIn := program.Kernel("mixin").Over(n / 2)
	graph := kept(t, func() (*flow.Graph, error) {
		return flow.NewGraph(
			flow.Fill(a, 1, 2, 3), flow.Copy(b, state), mixIn.With(b.Slice(n/2, n), a.Slice(n/2, n), 4), mixIn.With(b, a, 4),
			flow.Read(host, b), flow.Func("add one", func(ctx context.Context) error { return increment(ctx, host) }, host),
			flow.Write(a, host), flow.Copy(state, a),
		)
	})
	var checks []func()
	for want := make([]uint32, n); len(checks) < starts && t.errors == nil; {
		got, next := make([]uint32, n), each(n, func(i uint32) uint32 { return simtest.Mixed(want[i], 1+i%3, 4) + 1 })
		if job, err := flow.Start(ctx, graph, flow.Read(got, state)); t.ok(err) {
			checks = append(checks, func() { _ = t.ok(job.Wait(ctx)) && t.ok(compare("the state", got, next)) })
		}
		want = next
	}
	for _, check := range checks {
		check()
	}
}

func pipeline(ctx context.Context, t *tally, opts []clmem.Option) {
	dev := kept(t, func() (*clmem.Device, error) { return clmem.Open(opts...) })
	if program := kept(t, func() (*flow.Program, error) { return flow.Build(dev, simtest.Source) }); program != nil {
		t.ok(streamChunks(ctx, dev, program))
	}
	t.close(dev)
}

// streamChunks runs a pipeline. Its sink must get the right chunks in order, and all of them unless Run fails.
func streamChunks(ctx context.Context, dev *clmem.Device, program *flow.Program) error {
	const chunks, n = 6, 256
	p := stage.New(dev, stage.Depth(2))
	in := stage.FromFunc(p, n, func(_ context.Context, c *stage.Chunk, dst []uint32) (int, error) {
		if c.Seq() == chunks {
			return 0, io.EOF
		}
		return copy(dst, simtest.All(n, uint32(c.Seq()))), nil
	})
	out := stage.Apply(in, "derive", func(_ *stage.Chunk, in, out clmem.View[uint32]) flow.Command {
		return program.Kernel("derive").Over(in.Len()).With(flow.Out(out), flow.In(in), 1)
	})
	var wrong error
	var delivered uint32
	stage.ToFunc(out, func(_ context.Context, _ *stage.Chunk, data []uint32) error {
		wrong = errors.Join(wrong, compare("a chunk", data, simtest.All(n, simtest.Derived(delivered, 1))))
		delivered++
		return nil
	})
	_, err := p.Run(ctx)
	if err == nil && delivered != chunks {
		err = fmt.Errorf("%w: %d chunks of %d, and no error", errWrong, delivered, chunks)
	}
	return errors.Join(wrong, err)
}
