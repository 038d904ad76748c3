package flow_test

import (
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/cltest"
)

// BenchmarkGrowth does each kind of work for n and for 10n, and reports the ratios of the time, of the
// bytes allocated, and of the bytes kept at the work's peak. About 10 is right, and 100 is quadratic.
//
//	go test ./flow -run '^$' -bench Growth -benchtime 3x
func BenchmarkGrowth(b *testing.B) {
	const n = 500
	for _, name := range slices.Sorted(maps.Keys(growthCases)) {
		b.Run(name, func(b *testing.B) {
			var small, large cost
			for b.Loop() {
				small, large = small.least(measure(b, name, n)), large.least(measure(b, name, 10*n))
			}
			// Below this much, the measure is of the Go runtime.
			const noise = 64 << 10
			b.ReportMetric(float64(large.time), "ns/op")
			b.ReportMetric(float64(large.time)/float64(small.time), "x-time")
			b.ReportMetric(float64(max(large.allocated, noise))/float64(max(small.allocated, noise)), "x-allocated")
			b.ReportMetric(float64(max(large.kept, noise))/float64(max(small.kept, noise)), "x-kept")
		})
	}
}

func TestTheGrowthBenchmarksEndAsTheyExpect(t *testing.T) {
	for name := range growthCases {
		t.Run(name, func(t *testing.T) { measure(t, name, 40) })
	}
}

type cost struct {
	time            time.Duration
	allocated, kept int64
}

func (c cost) least(other cost) cost {
	if c == (cost{}) {
		return other
	}
	return cost{min(c.time, other.time), min(c.allocated, other.allocated), min(c.kept, other.kept)}
}

// growth is one measurement, on a device of its own.
type growth struct {
	testing.TB
	ctx    context.Context //nolint:containedctx // the test's
	n      int
	driver *nullDriver
	dev    *clmem.Device
	jobs   []*flow.Job

	cost
	began  time.Time
	before runtime.MemStats
}

func measure(tb testing.TB, name string, n int) cost {
	g := &growth{TB: tb, ctx: tb.Context(), n: n, driver: &nullDriver{buffers: map[cl.Mem]nullBuffer{}}}
	g.open(clmem.MaxJobs(1 << 20))
	defer func() { g.check(g.dev.Close()) }()
	growthCases[name](g)
	g.time += time.Since(g.began)
	var after runtime.MemStats
	runtime.ReadMemStats(&after)
	g.allocated = int64(after.TotalAlloc - g.before.TotalAlloc)
	return g.cost
}

// open replaces the device.
func (g *growth) open(opts ...clmem.Option) {
	if g.dev != nil {
		g.check(g.dev.Close())
	}
	var err error
	g.dev, err = clmem.Open(append(opts, clmem.Match("null"), cltest.Wrap(func(cl.Driver) cl.Driver { return g.driver }))...)
	g.check(err)
}

// begin ends the preparations, and starts the measurement.
func (g *growth) begin() {
	g.before = g.liveMemory()
	g.began = time.Now()
}

// peak notes the memory that the work keeps at this point.
func (g *growth) peak() {
	g.time += time.Since(g.began)
	g.kept = int64(g.liveMemory().HeapAlloc) - int64(g.before.HeapAlloc)
	g.began = time.Now()
}

func (g *growth) liveMemory() (stats runtime.MemStats) {
	if _, measuring := g.TB.(*testing.B); measuring {
		runtime.GC()
		runtime.GC() // a sync.Pool takes two
		runtime.ReadMemStats(&stats)
	}
	return stats
}

func (g *growth) check(err error) { g.expect(err, nil) }

func (g *growth) expect(err, want error) {
	if !errors.Is(err, want) {
		g.Helper()
		g.Fatalf("got error %v, want %v", err, want)
	}
}

func (g *growth) buffer(length int) *clmem.Buffer[uint32] {
	b, err := clmem.New[uint32](g.dev, length)
	g.check(err)
	return b
}

// times returns n things.
func times[T any](g *growth, one func(i int) T) []T {
	all := make([]T, g.n)
	for i := range all {
		all[i] = one(i)
	}
	return all
}

func (g *growth) buffers() []*clmem.Buffer[uint32] {
	return times(g, func(int) *clmem.Buffer[uint32] { return g.buffer(1) })
}

// subs returns a sub-buffer for each of the parent's first n elements.
func (g *growth) subs(parent *clmem.Buffer[uint32]) []*clmem.Buffer[uint32] {
	return times(g, func(i int) *clmem.Buffer[uint32] {
		sub, err := parent.Sub(i, i+1)
		g.check(err)
		return sub
	})
}

func (g *growth) matrix(width, height int) *clmem.Buffer[uint32] {
	b, err := clmem.New2D[uint32](g.dev, width, height)
	g.check(err)
	return b
}

func column(matrix *clmem.Buffer[uint32], x int) clmem.View[uint32] {
	return matrix.Rect([3]int{x, 0, 0}, [3]int{1, matrix.Dims()[1], 1})
}

func (g *growth) graph(cmds ...[]flow.Command) *flow.Graph {
	graph, err := flow.NewGraph(slices.Concat(cmds...)...)
	g.check(err)
	return graph
}

func (g *growth) start(ctx context.Context, cmds ...flow.Command) {
	job, err := flow.Start(ctx, cmds...)
	g.check(err)
	g.jobs = append(g.jobs, job)
}

// startEach makes each command a job.
func (g *growth) startEach(cmds ...[]flow.Command) {
	for _, cmd := range slices.Concat(cmds...) {
		g.start(g.ctx, cmd)
	}
}

// wait expects the same of every job since the last wait.
func (g *growth) wait(want error) {
	for _, job := range g.jobs {
		g.expect(job.Wait(g.ctx), want)
	}
	g.jobs = nil
}

// cancel starts a job that must be held, and waits until it has been dropped.
func (g *growth) cancel(cmds ...flow.Command) {
	ctx, cancel := context.WithCancel(g.ctx)
	defer cancel()
	job, err := flow.Start(ctx, cmds...)
	g.check(err)
	cancel()
	g.expect(job.Wait(g.ctx), context.Canceled)
}

func (g *growth) claim(r clmem.Region[uint32], mode flow.MapMode) (data []uint32, unmap func()) {
	m := <-flow.Map(g.ctx, r, mode)
	data, err := m.Claim()
	g.check(err)
	return data, m.Unmap
}

// held measures commands that all wait for a mapping of gate, and then run.
func (g *growth) held(gate clmem.Region[uint32], cmds ...[]flow.Command) {
	_, unmap := g.claim(gate, flow.ForUpdate)
	g.blocked(unmap, cmds)
}

// queued measures commands that all wait for the device, and then run.
func (g *growth) queued(_ clmem.Region[uint32], cmds ...[]flow.Command) {
	g.driver.paused.Lock()
	g.blocked(g.driver.paused.Unlock, cmds)
}

func (g *growth) blocked(unblock func(), cmds [][]flow.Command) {
	unblock = sync.OnceFunc(unblock)
	defer unblock()
	g.begin()
	g.startEach(cmds...)
	g.peak()
	unblock()
	g.wait(nil)
}
