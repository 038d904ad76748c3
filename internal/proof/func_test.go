package proof

import (
	"context"
	"errors"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/clsim"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/simtest"
)

var errGaveUp = errors.New("gave up")

func succeed(context.Context) error { return nil }
func giveUp(context.Context) error  { return errGaveUp }

func sleepASecond(context.Context) error {
	time.Sleep(time.Second)
	return nil
}

func neverCalled(f *simtest.Fixture) func(context.Context) error {
	return func(context.Context) error {
		f.Error("the function was called")
		return nil
	}
}

func TestFuncRunsBetweenADownloadAndAnUpload(t *testing.T) {
	simtest.OnEachModel(t, func(f *simtest.Fixture) {
		f.Sim.SetSpeed(clsim.Speed{Byte: 100, Item: 100})
		x, in, out, want := f.Buffer("x", 8), make([]uint32, 8), make([]uint32, 8), uint32(0)
		addOne := flow.Func("add one", func(ctx context.Context) error {
			time.Sleep(time.Millisecond)
			copy(out, in)
			return increment(ctx, out)
		}, flow.HostIn(in), flow.HostOut(out))
		for _, round := range f.BothForms(f.Mix(x, x, 1), flow.Read(in, x), addOne, flow.Write(x, out)) {
			for range 3 {
				f.Start(round)
				want = simtest.Mixed(want, want, 1) + 1
			}
		}
		f.WantAll(x, want)
	})
}

func TestFuncsWaitOnlyForConflictsOverTheirSlices(t *testing.T) {
	simtest.OnModel(t, clsim.Unified, func(f *simtest.Fixture) {
		s := make([]uint32, 8)
		for name, test := range map[string]struct {
			first, second []any
			seconds       int
		}{
			"no uses":            {nil, nil, 1},
			"two readers":        {[]any{flow.HostIn(s)}, []any{flow.HostIn(s)}, 1},
			"two halves":         {[]any{s[:4]}, []any{s[4:]}, 1},
			"an empty slice":     {[]any{s}, []any{s[4:4], []uint32(nil)}, 1},
			"one element":        {[]any{s[:5]}, []any{s[4:]}, 2},
			"read, then write":   {[]any{flow.HostIn(s)}, []any{flow.HostOut(s)}, 2},
			"write, then read":   {[]any{s}, []any{flow.HostIn(s)}, 2},
			"write, then write":  {[]any{flow.HostOut(s)}, []any{flow.HostOut(s)}, 2},
			"a use twice":        {[]any{s, flow.HostIn(s[2:])}, []any{flow.HostIn(s), flow.HostOut(s)}, 2},
			"another type of it": {[]any{s}, []any{unsafe.Slice((*byte)(unsafe.Pointer(&s[7])), 1)}, 2},
		} {
			for form, cmd := range f.BothForms(flow.Func("first", sleepASecond, test.first...),
				flow.Func("second", sleepASecond, test.second...)) {
				if took := timeOf(func() { f.Must(f.Run(cmd)) }); took != time.Duration(test.seconds)*time.Second {
					f.Errorf("%s, as %s: they took %v, want %d s", name, form, took, test.seconds)
				}
			}
		}
	})
}

func TestFuncBehindAMappingIsHeldAndCanBeCancelled(t *testing.T) {
	onPlainModels(t, func(f *simtest.Fixture) {
		x, host, out := f.Buffer("x", 1), make([]uint32, 1), make([]uint32, 1)
		data, unmap := f.Claim(x, flow.ForUpdate)
		f.Start(flow.Read(host, x))
		ctx, cancel := context.WithCancel(cltest.Context(f))
		dropped, err := flow.Start(ctx, flow.Func("dropped", neverCalled(f), flow.HostIn(host)))
		f.Must(err)
		kept := f.Start(flow.Func("kept", func(context.Context) error {
			copy(out, host)
			return nil
		}, flow.HostIn(host), flow.HostOut(out)))
		f.WantUnfinished("the function behind the download", kept)
		cancel()
		f.WantError(f.Wait(dropped), context.Canceled)
		data[0] = 7
		unmap()
		f.Must(f.Wait(kept))
		f.Must(compare("its output", out, []uint32{7}))
	})
}

func TestRunningFuncSeesItsJobsContextAndIsWaitedFor(t *testing.T) {
	simtest.OnModel(t, clsim.Unified, func(f *simtest.Fixture) {
		ctx, cancel := context.WithTimeout(context.WithValue(f.Context(), jobKey{}, 1), time.Second)
		defer cancel()
		var err error
		took := timeOf(func() {
			err = flow.Run(ctx, flow.Func("slow", func(ctx context.Context) error {
				if <-ctx.Done(); ctx.Value(jobKey{}) != 1 {
					f.Error("the context lacks the job's values")
				}
				return errors.Join(sleepASecond(ctx), errGaveUp)
			}))
		})
		if f.WantError(err, errGaveUp); took != 2*time.Second {
			f.Errorf("Run took %v", took)
		}
	})
}

func TestFuncIsSpoiledAndSpoilsLikeATransfer(t *testing.T) {
	simtest.OnEachModel(t, func(f *simtest.Fixture) {
		bad, x, in, out := f.Buffer("bad", 8), f.Buffer("x", 8), make([]uint32, 8), make([]uint32, 8)
		spoilIn := flow.Group("", f.Refused(bad), flow.Read(in, bad))
		for name, test := range map[string]struct {
			cmds    []flow.Command
			spoiled bool // is x
		}{
			"a spoiled HostIn": {[]flow.Command{spoilIn, flow.Func("f", neverCalled(f), flow.HostIn(in), flow.HostOut(out)),
				flow.Write(x, out)}, true},
			"a spoiled slice":    {[]flow.Command{spoilIn, flow.Func("f", neverCalled(f), in), flow.Write(x, in)}, true},
			"a spoiled HostOut":  {[]flow.Command{spoilIn, flow.Func("f", succeed, flow.HostOut(in)), flow.Write(x, in)}, false},
			"half of it healed":  {[]flow.Command{spoilIn, flow.Func("f", succeed, flow.HostOut(in[:4])), flow.Write(x, in)}, true},
			"a failure's output": {[]flow.Command{flow.Func("f", giveUp, flow.HostOut(out)), flow.Write(x, out)}, true},
			"a failure's slice":  {[]flow.Command{flow.Func("f", giveUp, out), flow.Write(x, out)}, true},
			"a failure's input":  {[]flow.Command{flow.Func("f", giveUp, flow.HostIn(in), out), flow.Write(x, in)}, false},
		} {
			for form, cmd := range f.BothForms(test.cmds...) {
				if f.Run(cmd) == nil {
					f.Errorf("%s, as %s: the job succeeded", name, form)
				}
				if err := f.Run(flow.Copy(bad, x)); errors.Is(err, flow.ErrSpoiled) != test.spoiled {
					f.Errorf("%s, as %s: reading x gave %v", name, form, err)
				}
				// A slice's spoilage ends with the job.
				f.Must(f.Run(flow.Func("later", succeed, in, out), flow.Write(x, out)))
			}
		}
	})
}

func TestFuncTakesOnlySlices(t *testing.T) {
	simtest.OnModel(t, clsim.Unified, func(f *simtest.Fixture) {
		x, s := f.Buffer("x", 1), make([]uint32, 1)
		mistakes := []flow.Command{
			flow.Func("f", nil, s),
			f.Program.Kernel("mixin").Over(1).With(x, flow.HostIn(s), 1),
			f.Program.Kernel("mixin").Over(1).With(x, x, flow.HostOut(s)),
			flow.Native("f", func(unsafe.Pointer, []flow.Mem) error { return nil }, flow.HostIn(s)),
		}
		wrong := []any{
			nil, 1, "text", &s, [1]uint32{}, x, x.Slice(0, 1),
			flow.In(x), flow.Out(x), flow.Ref(&s[0]), flow.Scratch[uint32](1), flow.Arg{},
		}
		for _, use := range wrong {
			mistakes = append(mistakes, flow.Func("f", neverCalled(f), s, use))
		}
		for i, cmd := range mistakes {
			if _, err := flow.Start(f.Context(), cmd); !errors.Is(err, clmem.ErrInvalid) {
				f.Errorf("mistake %d: Start returned %v", i, err)
			}
		}
	})
}

func TestFuncMayEndInAnyWay(t *testing.T) {
	simtest.OnModel(t, clsim.Unified, func(f *simtest.Fixture) {
		x, s, traced := f.Buffer("x", 1), make([]uint32, 1), flow.WithTrace(cltest.Context(f), new(flow.Trace))
		for want, fn := range map[string]func(context.Context) error{
			"gave up":      giveUp,
			"func_test.go": func(context.Context) error { panic("on purpose") }, // the stack
			"Goexit":       func(context.Context) error { runtime.Goexit(); return nil },
			"":             func(context.Context) error { return (*fs.PathError)(nil) },
		} {
			err := flow.Run(traced, flow.Group("load", flow.Func("decode", fn, s)), flow.Write(x, s))
			if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "load/decode") {
				f.Errorf("got %v, want the command's name and %q", err, want)
			}
		}
	})
}

func TestFuncsContextIsNestedOnlyUntilItReturns(t *testing.T) {
	simtest.OnModel(t, clsim.Unified, func(f *simtest.Fixture) {
		inner, kept := flow.Func("inner", succeed), make(chan context.Context, 1)
		f.WantError(f.Run(flow.Func("outer", func(ctx context.Context) error {
			kept <- ctx
			return flow.Run(ctx, inner)
		})), flow.ErrNested)
		f.Must(flow.Run(<-kept, inner))
	})
}

func TestMaxJobsDoesNotCountOrBlockAFunc(t *testing.T) {
	onPlainModels(t, func(f *simtest.Fixture) {
		x := f.Buffer("x", 1)
		took := timeOf(func() {
			slow := []*flow.Job{f.Start(flow.Func("slow", sleepASecond)), f.Start(flow.Func("slow", sleepASecond))}
			release := f.Hold(simtest.IsKernel)
			f.Start(f.Mix(x, x, 1))
			f.Must(f.Run(flow.Func("quick", succeed)))
			release()
			f.Must(errors.Join(f.Wait(slow[0]), f.Wait(slow[1])))
		})
		if took != time.Second {
			f.Errorf("they took %v", took)
		}
	}, clmem.MaxJobs(1))
}

// Both functions share a job with commands of the device: one is running when that is closed, and one waits behind it.
func TestDeviceCloseNeitherDropsNorWaitsForAFunc(t *testing.T) {
	onPlainModels(t, func(f *simtest.Fixture) {
		x, s := f.Buffer("x", 1), make([]uint32, 1)
		job := f.Start(flow.Fill(x, 4), flow.Read(s, x), flow.Func("running", sleepASecond, s),
			flow.Func("waiting", func(ctx context.Context) error { return increment(ctx, s) }, s), flow.Write(x, s))
		simtest.Settle()
		if took := timeOf(func() { f.Must(f.Dev.Close()) }); took > 0 {
			f.Errorf("Close took %v", took)
		}
		f.WantError(f.Wait(job), clmem.ErrClosed)
		f.Must(compare("the slice", s, []uint32{5}))
		f.Must(f.Run(flow.Func("afterwards", succeed, s)))
	})
}

func TestUnmapAndPinnedCloseWaitForAFuncOnTheirSlices(t *testing.T) {
	simtest.OnEachModel(t, func(f *simtest.Fixture) {
		x := f.Buffer("x", 8)
		pinned, err := clmem.NewPinned[uint32](f.Dev, 8)
		f.Own(pinned, err)
		from := pinned.Data()
		copy(from, simtest.Ramp(8))
		data, unmap := f.Claim(x, flow.ForOverwrite)
		f.Start(flow.Func("slow", func(ctx context.Context) error {
			defer copy(data, from)
			return sleepASecond(ctx)
		}, flow.HostIn(from), flow.HostOut(data)))
		unmap()
		f.Must(pinned.Close())
		f.Want(x, simtest.Ramp(8))
	})
}

func TestFuncHasAStepAndASpan(t *testing.T) {
	simtest.OnModel(t, clsim.Unified, func(f *simtest.Fixture) {
		x, s := f.Buffer("x", 1), make([]uint32, 1)
		graph := f.Graph(flow.Func("decode", sleepASecond, flow.HostOut(s)), flow.Write(x, s))
		var dot strings.Builder
		f.Must(graph.WriteDOT(&dot))
		if steps := graph.Steps(); steps[0].Name != "decode" || len(steps[1].WaitsFor) != 1 || !strings.Contains(dot.String(), "decode") {
			f.Errorf("the steps are %+v, and the drawing is %s", steps, dot.String())
		}
		var trace flow.Trace
		f.Must(flow.Run(flow.WithTrace(cltest.Context(f), &trace), graph))
		if !slices.ContainsFunc(trace.Spans(), func(s flow.Span) bool { return s.Name == "decode" && s.End-s.Start == time.Second }) {
			f.Errorf("the spans are %+v", trace.Spans())
		}
	})
}
