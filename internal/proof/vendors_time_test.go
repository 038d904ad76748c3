package proof

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/clsim"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/simtest"
)

// These tests are for the vendors' habits that cost time or memory.

func onSpinningWaits(t *testing.T, test func(*simtest.Fixture), opts ...clmem.Option) {
	t.Helper()
	for _, model := range clsim.Models {
		if model.Spins() {
			simtest.OnModel(t, model, test, opts...)
		}
	}
}

func timeOf(do func()) time.Duration {
	began := time.Now()
	do()
	return time.Since(began)
}

// coarseSleeps makes any sleep between two polls last a millisecond, as those of an idle Go process do.
func coarseSleeps(d cl.Driver) cl.Driver {
	var lastPoll sync.Map // by goroutine, until its next other call
	return cl.Around(d, func(name string, call func() error) error {
		last, _ := lastPoll.LoadAndDelete(clsim.Goroutine())
		if name != "clGetEventInfo" {
			return call()
		}
		if at, ok := last.(time.Time); ok && time.Since(at) > 0 {
			time.Sleep(time.Millisecond - time.Since(at))
		}
		defer func() { lastPoll.Store(clsim.Goroutine(), time.Now()) }()
		return call()
	})
}

func TestPolledWaitsEndSoonAfterTheirCommands(t *testing.T) {
	onSpinningWaits(t, func(f *simtest.Fixture) {
		x := f.Buffer("x", 1)
		kernelTimes := []time.Duration{100 * time.Microsecond, 200 * time.Microsecond, 400 * time.Microsecond, 20 * time.Millisecond}
		for _, kernel := range kernelTimes {
			f.Sim.SetSpeed(clsim.Speed{Item: kernel})
			if took := timeOf(func() { f.Must(flow.Run(cltest.Context(f), f.Mix(x, x, 1))) }); took < kernel || took > kernel*13/10 {
				f.Errorf("Run of a kernel of %v took %v", kernel, took)
			}
		}
	}, cltest.Wrap(coarseSleeps))
}

func TestLongWaitsKeepNoCoreBusy(t *testing.T) {
	onSpinningWaits(t, func(f *simtest.Fixture) {
		x := f.Buffer("x", 1)
		f.Sim.SetSpeed(clsim.Speed{Item: time.Second})
		before := f.Sim.Stats()
		f.Must(f.Run(f.Mix(x, x, 1)))
		// A poll takes a microsecond.
		if after := f.Sim.Stats(); after.Spun-before.Spun+time.Duration(after.Polls-before.Polls)*time.Microsecond > 20*time.Millisecond {
			f.Errorf("a second's wait spun for %v, and took %d polls", after.Spun-before.Spun, after.Polls-before.Polls)
		}
	})
}

func ignore(context.Context, []uint32) error { return nil }

// Each of these commands is a call that blocks on some model. It follows a slow kernel.
func TestBlockingCallsDelayNeitherStartNorOtherWork(t *testing.T) {
	const n, slow = simtest.Heavy, 100 * time.Millisecond
	simtest.OnEachModel(t, func(f *simtest.Fixture) {
		x, y, other := f.Buffer("x", n), f.Buffer("y", n), f.Buffer("other", 1)
		odd := f.Keep(clmem.Wrap(f.Dev, make([]uint32, 3)))
		foreign, err := clmem.NewPinned[uint32](cltest.Open(f, simtest.On(f.Sim, clsim.NVIDIA)...), n)
		f.Own(foreign, err)
		ofBuffer, _ := f.Claim(f.Buffer("mapped", n), flow.ForUpdate)
		ofWrapped, _ := f.Claim(f.Keep(clmem.Wrap(f.Dev, make([]uint32, n))), flow.ForUpdate)
		cases := map[string][]flow.Command{
			"a map of an odd wrapped buffer": {flow.Copy(odd, x.Slice(0, 3)), flow.MapFunc(odd, flow.ForRead, ignore)},
			"a map behind two queues": {f.Mix(y, y, 1), flow.Copy(y, x), f.Mix(other, x.Slice(0, 1), 1),
				flow.MapFunc(x, flow.ForUpdate, ignore)},
		}
		for name, host := range map[string][]uint32{
			"a Go slice": make([]uint32, n), "another device's Pinned": foreign.Data(), "a mapping": ofBuffer,
			"a wrapped buffer's mapping": ofWrapped,
		} {
			cases["a Read to "+name] = []flow.Command{flow.Read(host, x)}
			cases["a Write from "+name] = []flow.Command{flow.Write(x, host)}
		}
		free := f.Buffer("free", 1)
		f.Sim.SetSpeed(clsim.Speed{Item: slow / n})
		for name, cmds := range cases {
			cmds = append([]flow.Command{f.Mix(x, x, 1)}, cmds...)
			for form, cmd := range f.BothForms(cmds...) {
				var job *flow.Job
				took := timeOf(func() {
					job = f.Start(cmd)
					simtest.Settle()
					f.Must(f.Run(flow.Fill(free, 1)))
				})
				if f.Must(f.Wait(job)); took > slow/2 {
					f.Errorf("with %s, as %s, Start and a Fill of another buffer took %v", name, form, took)
				}
			}
		}
	})
}

// A transfer that waited in Go for its predecessor would leave the device idle for a round trip.
func TestPinnedTransfersGoToTheDriverAhead(t *testing.T) {
	simtest.OnEachModel(t, func(f *simtest.Fixture) {
		x := f.Buffer("x", simtest.Heavy)
		pinned, err := clmem.NewPinned[uint32](f.Dev, x.Len())
		f.Own(pinned, err)
		f.Sim.SetSpeed(clsim.Speed{})
		calls, release := f.Sim.Record(), f.Hold(simtest.IsKernel)
		job := f.Start(f.Mix(x, x, 1), flow.Write(x, pinned.Data()), flow.Read(pinned.Data(), x))
		if simtest.Settle(); len(calls().Commands()) != 3 {
			f.Errorf("want all three commands enqueued:%v", calls().Commands())
		}
		release()
		f.Must(f.Wait(job))
	})
}

func TestHostBuffersTakeNoDeviceMemory(t *testing.T) {
	simtest.OnModel(t, clsim.IntelArc, func(f *simtest.Fixture) {
		before := f.Sim.Stats().DeviceBytes
		f.Own(clmem.NewPinned[uint32](f.Dev, 1<<10))
		f.Own(clmem.New[uint32](f.Dev, 1<<12, clmem.HostMemory()))
		f.Own(clmem.Wrap(f.Dev, make([]uint32, 1<<14)))
		if took := f.Sim.Stats().DeviceBytes - before; took > 0 {
			f.Errorf("they took %d bytes, which the device's budget counts as none", took)
		}
	})
}

// Intel's CPU runtime needs a copy of a slice that is not aligned as buffers are. Its GPUs, whose platform's name begins alike, do not.
func TestIntelGPUWrapsAtACacheLine(t *testing.T) {
	simtest.OnModel(t, clsim.IntelXe, func(f *simtest.Fixture) {
		host := make([]uint32, 1<<14)[16:48] // an allocation of this size starts a page
		x := f.Keep(clmem.Wrap(f.Dev, host))
		if data, _ := f.Claim(x, flow.ForRead); &data[0] != &host[0] {
			f.Error("the driver was given a copy of the slice")
		}
	}, cltest.Describe(func(info *cl.DeviceInfo) { info.Align = 128 }))
}

// Apple's clock does not count nanoseconds, so its spans can only be estimates.
func TestProfiledSpansHaveTheirTrueLength(t *testing.T) {
	const kernel = 42 * time.Millisecond
	for _, model := range []clsim.Model{clsim.Unified, clsim.NVIDIA, clsim.Apple} {
		simtest.OnModel(t, model, func(f *simtest.Fixture) {
			x := f.Buffer("x", 1)
			f.Sim.SetSpeed(clsim.Speed{Item: kernel})
			var trace flow.Trace
			ctx := flow.WithTrace(cltest.Context(f), &trace)
			f.Must(flow.Run(ctx, f.Mix(x, x, 1), f.Mix(x, x, 1)))
			// The first estimate is left out: it starts no earlier than the process, and a bubble's clock does.
			if span := trace.Spans()[1]; span.End-span.Start != kernel || span.Estimated != (model == clsim.Apple) {
				f.Errorf("a kernel of %v has the span %+v", kernel, span)
			}
		}, clmem.Profile())
	}
}
