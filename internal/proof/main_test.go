package proof

import (
	"errors"
	"flag"
	"log"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/clsim"
	"github.com/clflow/clflow/internal/cltest"
)

var soak = flag.Duration("soak", 0, "how long TestSoak checks fresh random programs")

func TestMain(m *testing.M) {
	// Defaults only: the command line is parsed later.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "200"), flag.Set("rapid.nofailfile", "true")); err != nil {
		log.Fatal(err)
	}
	cltest.Main(m)
}

func mixed(old, src, salt uint32) uint32 { return 31*old + src + salt }
func derived(src, salt uint32) uint32    { return 7*src + salt }

// source is for real drivers, and kernels is the same for the simulator.
const source = `
kernel void mixin(global uint *dst, global const uint *src, uint salt) {
	size_t i = get_global_id(0);
	dst[i] = 31*dst[i] + src[i] + salt;
}
kernel void derive(global uint *dst, global uint *src, uint salt) {
	size_t i = get_global_id(0);
	dst[i] = 7*src[i] + salt;
}`

var kernels = []clsim.Kernel{
	{Name: "mixin", Params: []clsim.Param{clsim.Written, clsim.Const, clsim.Value}, Run: func(args [][]uint32) {
		for i, src := range args[1] {
			args[0][i] = mixed(args[0][i], src, args[2][0])
		}
	}},
	{Name: "derive", Params: []clsim.Param{clsim.Written, clsim.Unwritten, clsim.Value}, Run: func(args [][]uint32) {
		for i, src := range args[1] {
			args[0][i] = derived(src, args[2][0])
		}
	}},
	{Name: "refused", Params: []clsim.Param{clsim.Written, clsim.Const, clsim.Value}},
}

// newSim returns a driver that refuses the kernel "refused".
func newSim(seed uint64) *clsim.Sim {
	sim := clsim.New(seed, kernels...)
	sim.Refuse(func(c clsim.Command) bool { return c.Kernel == "refused" })
	return sim
}

func on(sim *clsim.Sim, model clsim.Model, more ...clmem.Option) []clmem.Option {
	return append([]clmem.Option{cltest.Driver(sim), clmem.Match(model.String())}, more...)
}

// injected reports whether err names a failure that the test asked the driver for.
func injected(err error) bool { return cl.Code(err) == clsim.Injected }

// settle returns once every goroutine of the bubble has been blocked. Unlike synctest.Wait, several may call it.
func settle() { time.Sleep(time.Millisecond) }

// leaksInBubble first lets time pass, which is free there, while each look for leaks is not.
func leaksInBubble() error {
	time.Sleep(time.Second)
	return cltest.Leaks()
}

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

// bench is a simulated device in a bubble, for tests that are written out by hand.
type bench struct {
	*testing.T
	sim     *clsim.Sim
	dev     *clmem.Device
	program *flow.Program
}

func onModel(t *testing.T, model clsim.Model, test func(*bench), opts ...clmem.Option) {
	t.Helper()
	t.Run(model.String(), func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			b := &bench{T: t, sim: newSim(1)}
			t.Cleanup(func() { b.must(errors.Join(b.sim.Misuse(), leaksInBubble())) })
			b.dev = cltest.Open(t, on(b.sim, model, opts...)...)
			var err error
			b.program, err = flow.Build(b.dev, source)
			b.must(err)
			test(b)
		})
	})
}

func onEachModel(t *testing.T, test func(*bench), opts ...clmem.Option) {
	t.Helper()
	for _, model := range clsim.Models {
		onModel(t, model, test, opts...)
	}
}

// onBlockingWaits leaves out the model whose waiters poll, and so never let a bubble settle behind a held command.
func onBlockingWaits(t *testing.T, test func(*bench), opts ...clmem.Option) {
	t.Helper()
	for _, model := range []clsim.Model{clsim.Discrete, clsim.Unified, clsim.Remote} {
		onModel(t, model, test, opts...)
	}
}

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// buffer stays reachable until the test ends: the collector's goroutine must not close it from outside the bubble.
func (b *bench) buffer(name string, n int) *clmem.Buffer[uint32] {
	b.Helper()
	buffer, err := clmem.New[uint32](b.dev, n, clmem.Name(name))
	b.must(err)
	b.Cleanup(func() { b.must(buffer.Close()) })
	return buffer
}

// hold is Sim.Hold, released at the latest when the test ends.
func (b *bench) hold(matches func(clsim.Command) bool) (release func()) {
	release = b.sim.Hold(matches)
	b.Cleanup(release)
	return release
}

func isKernel(c clsim.Command) bool { return c.Op == cl.OpKernel }

func (b *bench) mix(dst, src clmem.Region[uint32], salt uint32) flow.Command {
	return b.program.Kernel("mixin").Over(dst.Len()).With(dst, src, salt)
}

// refused is a command that spoils dst.
func (b *bench) refused(dst clmem.Region[uint32]) flow.Command {
	return b.program.Kernel("refused").Over(dst.Len()).With(dst, dst, 0)
}

func (b *bench) start(cmds ...flow.Command) *flow.Job {
	b.Helper()
	job, err := flow.Start(cltest.Context(b), cmds...)
	b.must(err)
	return job
}

func (b *bench) wait(job *flow.Job) error { return job.Wait(cltest.Context(b)) }

func (b *bench) run(cmds ...flow.Command) error {
	b.Helper()
	return b.wait(b.start(cmds...))
}

// claim returns a mapping's slice, which is unmapped at the latest when the test ends.
func (b *bench) claim(r clmem.Region[uint32], mode flow.MapMode) (data []uint32, unmap func()) {
	b.Helper()
	m := <-flow.Map(cltest.Context(b), r, mode)
	b.Cleanup(m.Unmap)
	data, err := m.Claim()
	b.must(err)
	return data, m.Unmap
}

func (b *bench) wantAll(r clmem.Region[uint32], want uint32) {
	b.Helper()
	got := make([]uint32, r.Len())
	b.must(b.run(flow.Read(got, r)))
	for i := range got {
		if got[i] != want {
			b.Fatalf("element %d of %v is %d, want %d", i, r, got[i], want)
		}
	}
}

func (b *bench) wantUnfinished(what string, job *flow.Job) {
	b.Helper()
	if settle(); isClosed(job.Done()) {
		b.Fatalf("%s ended too early, with %v", what, job.Err())
	}
}

func (b *bench) wantError(got error, want ...error) {
	b.Helper()
	for _, w := range want {
		if !errors.Is(got, w) {
			b.Fatalf("got the error %v, want %v", got, w)
		}
	}
}
