package proof

import (
	"context"
	"errors"
	"io/fs"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/clsim"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/simtest"
)

// nosyContext and nosyError are user code that calls probe from each method.
type nosyContext struct {
	context.Context
	probe func()
}

func (c nosyContext) Err() error            { c.probe(); return c.Context.Err() }
func (c nosyContext) Done() <-chan struct{} { c.probe(); return c.Context.Done() }
func (c nosyContext) Value(key any) any     { c.probe(); return c.Context.Value(key) }

type nosyError struct{ probe func() }

func (e *nosyError) Error() string { e.probe(); return "nosy" }
func (e *nosyError) Is(error) bool { e.probe(); return false }
func (e *nosyError) Unwrap() error { e.probe(); return nil }

// The probe runs a job on another device, which cannot end while its caller has the engine's lock.
// This test is outside a bubble, whose clock would stop for that lock.
func TestNoUserCodeRunsUnderTheEnginesLock(t *testing.T) {
	sim := simtest.NewSim(1)
	f := &simtest.Fixture{T: t, Sim: sim, Dev: cltest.Open(t, simtest.On(sim, clsim.Discrete, clmem.MaxJobs(2))...)}
	bystander := flow.Fill(f.Keep(clmem.New[uint32](cltest.Open(t, simtest.On(simtest.NewSim(1), clsim.Unified)...), 1)), 1)
	var stuck atomic.Bool
	probe := func() {
		if stuck.Load() {
			return
		}
		ran := make(chan struct{})
		go func() {
			defer close(ran)
			_ = flow.Run(context.Background(), bystander) // its device may have been closed
		}()
		select {
		case <-ran:
		case <-time.After(10 * time.Second):
			stuck.Store(true)
			t.Errorf("another device waited for this user code:\n%s", debug.Stack())
		}
	}
	failure := &nosyError{probe}
	x, y, host := f.Buffer("x", 1), f.Buffer("y", 1), make([]uint32, 1)
	scene := func(play func(ctx context.Context, cancel func())) {
		inner, cancel := context.WithCancelCause(flow.WithTrace(cltest.Context(t), new(flow.Trace)))
		defer cancel(nil)
		play(nosyContext{inner, probe}, func() { cancel(failure) })
		f.Must(f.Run(flow.Fill(x, 0), flow.Fill(y, 0)))
	}
	start := func(ctx context.Context, cmds ...flow.Command) *flow.Job {
		job, err := flow.Start(ctx, cmds...)
		f.Must(err)
		return job
	}
	for _, cancelled := range []bool{false, true} {
		scene(func(ctx context.Context, cancel func()) { // commands behind a mapping, and one that is not claimed
			m, later := <-flow.Map(ctx, x, flow.ForUpdate), make(chan *flow.Mapping[uint32], 1)
			_, err := m.Claim()
			f.Must(err)
			job := start(ctx, flow.Read(host, x), flow.Write(y, host), flow.MapFunc(y, flow.ForUpdate, increment),
				flow.MapTo(y, flow.ForRead, later))
			if cancelled {
				cancel()
			}
			if m.Unmap(); !cancelled {
				(<-later).Unmap()
			}
			<-job.Done()
		})
		scene(func(ctx context.Context, cancel func()) { // a backlog, and a Start that is blocked
			sim.Pause(true)
			start(ctx, flow.Fill(y, 1))
			inner, stop := context.WithCancel(ctx) // a probe for each of the backlog's commands would take too long
			defer stop()
			start(inner, slices.Repeat([]flow.Command{flow.Fill(x, 1)}, maxInDriver)...)
			time.AfterFunc(20*time.Millisecond, func() {
				if cancelled {
					cancel()
				}
				sim.Pause(false)
			})
			_ = flow.Run(ctx, flow.Fill(y, 1))
		})
	}
	scene(func(ctx context.Context, _ func()) { // a failure that spreads
		fail := flow.MapFunc(x, flow.ForUpdate, func(context.Context, []uint32) error { return failure })
		f.WantError(flow.Run(ctx, fail, flow.Read(host, x), flow.Write(y, host)), flow.ErrSpoiled, failure)
	})
}

type panickingError struct{}

func (panickingError) Error() string { panic("no text") }

// A trace asks an error for its text, on a goroutine where no caller could recover.
func TestErrorThatCannotBePrintedIsStillAnError(t *testing.T) {
	simtest.OnModel(t, clsim.Discrete, func(f *simtest.Fixture) {
		x, y := f.Buffer("x", 1), f.Buffer("y", 1)
		traced := flow.WithTrace(cltest.Context(f), new(flow.Trace))
		for _, failure := range []error{(*fs.PathError)(nil), panickingError{}} {
			for name, cmd := range map[string]flow.Command{
				"MapFunc": flow.MapFunc(x, flow.ForUpdate, func(context.Context, []uint32) error { return failure }),
				"a panic": flow.MapFunc(x, flow.ForUpdate, func(context.Context, []uint32) error { panic(failure) }),
				"Native":  flow.Native("native", func(unsafe.Pointer, []flow.Mem) error { return failure }, x),
			} {
				if err := flow.Run(traced, flow.Fill(x, 0), cmd, flow.Copy(y, x)); err == nil || err.Error() == "" {
					f.Errorf("%s with a %T gave no error", name, failure)
				}
			}
		}

		blocker, _ := f.Blocker()
		ctx, cancel := context.WithCancelCause(traced)
		job, err := flow.Start(ctx, blocker)
		f.Must(err)
		cancel(panickingError{})
		if err := f.Wait(job); !errors.Is(err, context.Canceled) || err.Error() == "" {
			f.Error("such a cause hid the cancellation")
		}
	})
}

func TestMapFuncsContextIsNestedOnlyUntilItReturns(t *testing.T) {
	simtest.OnModel(t, clsim.Discrete, func(f *simtest.Fixture) {
		x, y := f.Buffer("x", 1), f.Buffer("y", 1)
		for _, end := range []func(){func() {}, func() { panic("on purpose") }} {
			kept := make(chan context.Context, 1)
			_ = f.Run(flow.MapFunc(x, flow.ForRead, func(ctx context.Context, _ []uint32) error {
				if kept <- context.WithValue(ctx, jobKey{}, 1); !errors.Is(flow.Run(ctx, flow.Fill(y, 1)), flow.ErrNested) {
					f.Error("a Start inside the function is not ErrNested")
				}
				end()
				return nil
			}))
			ctx := <-kept
			f.Must(flow.Run(ctx, flow.Fill(y, 2)))
			// A function that is started with that context is nested in its own right.
			f.WantError(flow.Run(ctx, flow.MapFunc(x, flow.ForRead, func(ctx context.Context, _ []uint32) error {
				return flow.Run(ctx, flow.Fill(y, 3))
			})), flow.ErrNested)
			f.WantAll(y, 2)
		}
	})
}
