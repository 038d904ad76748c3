// Package simtest is the fixture of the tests that drive the public API on a simulated device.
//
// They run in a synctest bubble, where time passes only when every goroutine is blocked. So a test
// can tell when the engine has done all that it can, and a hang fails at once.
package simtest

import (
	"errors"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/clsim"
	"github.com/clflow/clflow/internal/cltest"
)

// NewSim returns a driver that refuses the kernel "refused".
func NewSim(seed uint64) *clsim.Sim {
	sim := clsim.New(seed, kernels...)
	sim.Refuse(func(c clsim.Command) bool { return c.Kernel == "refused" })
	return sim
}

// On returns the options that open the model's device of sim.
func On(sim *clsim.Sim, model clsim.Model, more ...clmem.Option) []clmem.Option {
	return append([]clmem.Option{cltest.Driver(sim), clmem.Match(model.String())}, more...)
}

// Injected reports whether err names a failure that the test asked the driver for.
func Injected(err error) bool { return cl.Code(err) == clsim.Injected }

// Settle returns once every goroutine of the bubble has been blocked. Unlike synctest.Wait, several may call it.
func Settle() { time.Sleep(time.Millisecond) }

// LeaksInBubble first lets time pass, which is free there, while each look for leaks is not.
func LeaksInBubble() error {
	time.Sleep(time.Second)
	return cltest.Leaks()
}

// IsClosed reports whether ch is closed, without waiting.
func IsClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

// Fixture is a simulated device in a bubble, for tests that are written out by hand.
type Fixture struct {
	*testing.T
	Sim     *clsim.Sim
	Dev     *clmem.Device
	Program *flow.Program
}

// OnModel runs test as a subtest, on a new device of the model. It then checks for misuse and leaks.
func OnModel(t *testing.T, model clsim.Model, test func(*Fixture), opts ...clmem.Option) {
	t.Helper()
	t.Run(model.String(), func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			f := &Fixture{T: t, Sim: NewSim(1)}
			t.Cleanup(func() { f.Must(errors.Join(f.Sim.Misuse(), LeaksInBubble())) })
			f.Dev = cltest.Open(t, On(f.Sim, model, opts...)...)
			var err error
			f.Program, err = flow.Build(f.Dev, Source)
			f.Must(err)
			test(f)
		})
	})
}

// OnEachModel is OnModel for each of clsim.Models.
func OnEachModel(t *testing.T, test func(*Fixture), opts ...clmem.Option) {
	t.Helper()
	for _, model := range clsim.Models {
		OnModel(t, model, test, opts...)
	}
}

// OnBlockingWaits leaves out the models whose waiters poll, and so never let a bubble settle behind a held command.
func OnBlockingWaits(t *testing.T, test func(*Fixture), opts ...clmem.Option) {
	t.Helper()
	for _, model := range clsim.Models {
		if !model.Spins() {
			OnModel(t, model, test, opts...)
		}
	}
}

// Must ends the test unless err is nil.
func (f *Fixture) Must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// Own takes a constructor's results, and closes the object when the test ends. That also
// keeps it reachable: the collector's goroutine must not close it from outside the bubble.
func (f *Fixture) Own(object io.Closer, err error) {
	f.Helper()
	f.Must(err)
	f.Cleanup(func() { f.Must(object.Close()) })
}

// Keep is Own for a buffer, which it returns.
func (f *Fixture) Keep(buffer *clmem.Buffer[uint32], err error) *clmem.Buffer[uint32] {
	f.Helper()
	f.Own(buffer, err)
	return buffer
}

// Buffer returns a new buffer, which the test owns.
func (f *Fixture) Buffer(name string, n int) *clmem.Buffer[uint32] {
	f.Helper()
	return f.Keep(clmem.New[uint32](f.Dev, n, clmem.Name(name)))
}

// Graph is flow.NewGraph, which must succeed.
func (f *Fixture) Graph(cmds ...flow.Command) *flow.Graph {
	f.Helper()
	graph, err := flow.NewGraph(cmds...)
	f.Must(err)
	return graph
}

// BothForms returns the commands as a Group and as a Graph, which the engine issues in different ways.
func (f *Fixture) BothForms(cmds ...flow.Command) map[string]flow.Command {
	f.Helper()
	return map[string]flow.Command{"a group": flow.Group("", cmds...), "a graph": f.Graph(cmds...)}
}

// Hold is Sim.Hold, released at the latest when the test ends.
func (f *Fixture) Hold(matches func(clsim.Command) bool) (release func()) {
	release = f.Sim.Hold(matches)
	f.Cleanup(release)
	return release
}

// IsKernel matches kernels, for Hold.
func IsKernel(c clsim.Command) bool { return c.Op == cl.OpKernel }

// Mix is a launch of "mixin".
func (f *Fixture) Mix(dst, src clmem.Region[uint32], salt uint32) flow.Command {
	return f.Program.Kernel("mixin").Over(dst.Len()).With(dst, src, salt)
}

// Refused is a command that spoils dst.
func (f *Fixture) Refused(dst clmem.Region[uint32]) flow.Command {
	return f.Program.Kernel("refused").Over(dst.Len()).With(dst, dst, 0)
}

// Start is flow.Start, which must succeed.
func (f *Fixture) Start(cmds ...flow.Command) *flow.Job {
	f.Helper()
	job, err := flow.Start(cltest.Context(f), cmds...)
	f.Must(err)
	return job
}

// Wait is Job.Wait, with the tests' timeout.
func (f *Fixture) Wait(job *flow.Job) error { return job.Wait(cltest.Context(f)) }

// Run starts the commands and waits for them.
func (f *Fixture) Run(cmds ...flow.Command) error {
	f.Helper()
	return f.Wait(f.Start(cmds...))
}

// Claim returns a mapping's slice, which is unmapped at the latest when the test ends.
func (f *Fixture) Claim(r clmem.Region[uint32], mode flow.MapMode) (data []uint32, unmap func()) {
	f.Helper()
	m := <-flow.Map(cltest.Context(f), r, mode)
	f.Cleanup(m.Unmap)
	data, err := m.Claim()
	f.Must(err)
	return data, m.Unmap
}

// Want reads r, which must hold want.
func (f *Fixture) Want(r clmem.Region[uint32], want []uint32) {
	f.Helper()
	got := make([]uint32, len(want))
	f.Must(f.Run(flow.Read(got, r)))
	for i := range got {
		if got[i] != want[i] {
			f.Fatalf("element %d of %v is %d, want %d", i, r, got[i], want[i])
		}
	}
}

// WantAll reads r, each element of which must be want.
func (f *Fixture) WantAll(r clmem.Region[uint32], want uint32) {
	f.Helper()
	f.Want(r, All(r.Len(), want))
}

// WantUnfinished ends the test if the job is done once the bubble has settled.
func (f *Fixture) WantUnfinished(what string, job *flow.Job) {
	f.Helper()
	Settle()
	if IsClosed(job.Done()) {
		f.Fatalf("%s ended too early, with %v", what, job.Err())
	}
}

// WantError ends the test unless got matches each of want.
func (f *Fixture) WantError(got error, want ...error) {
	f.Helper()
	for _, w := range want {
		if !errors.Is(got, w) {
			f.Fatalf("got the error %v, want %v", got, w)
		}
	}
}

// Blocker returns a command that keeps its job unfinished until release.
func (f *Fixture) Blocker() (cmd flow.Command, release func()) {
	gate := f.Buffer("gate", 1)
	_, release = f.Claim(gate, flow.ForUpdate)
	return flow.Fill(gate, 1), release
}

// Heavy is enough elements for a transfer to take a copy queue.
const Heavy = 64 << 10

// All returns n times the value.
func All(n int, value uint32) []uint32 { return slices.Repeat([]uint32{value}, n) }

// Ramp returns the numbers from 0 up to n.
func Ramp(n int) []uint32 {
	values := make([]uint32, n)
	for i := range values {
		values[i] = uint32(i)
	}
	return values
}
