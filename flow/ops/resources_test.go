package ops_test

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/algo"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/cltest"
)

// builds counts the driver's builds, and can refuse them.
type builds struct {
	count  atomic.Int64
	refuse atomic.Bool
}

func (b *builds) option() clmem.Option {
	return cltest.Wrap(func(d cl.Driver) cl.Driver {
		return cl.Around(d, func(name string, call func() error) error {
			if name == "clBuildProgram" {
				if b.count.Add(1); b.refuse.Load() {
					return errRefused
				}
			}
			return call()
		})
	})
}

func (b *builds) are(f *fixture, want int64) {
	f.Helper()
	if got := b.count.Swap(0); got != want {
		f.Errorf("got %d builds, want %d", got, want)
	}
}

func TestLengthsOffsetsAndValuesCompileNothing(t *testing.T) {
	var builds builds
	onBothFamilies(t, func(f *fixture, _ bool) {
		x, y := output[uint32](f, 2000), output[uint32](f, 2000)
		makeAll := func(offset, n int, inPlace bool) {
			x, y := x, y
			x.View, y.View = x.Slice(offset, offset+n), y.Slice(0, n)
			cmds := []flow.Command{histogram(y, x, uint32(n))}
			if inPlace {
				y = x
			}
			_, err := flow.NewGraph(append(cmds,
				ops.Store(y.View, mixed(x, y, uint32(n))), ops.Sort(y.View, ops.Of(x.View)), top(y, x, uint32(n), uint32(offset)),
				ops.Pack(y.View, clmem.Temp[uint32](f.dev, 1), below(x, uint32(n))),
			)...)
			f.check(err)
		}
		makeAll(0, 0, false)
		builds.count.Store(0)
		for n := range 1000 {
			makeAll(n%7, n, n%2 == 0)
		}
		builds.are(f, 0)
	}, builds.option())
}

func TestAShapeIsCompiledOnceWhileItIsKept(t *testing.T) {
	var builds builds
	f := setUp(t, builds.option())
	tuning := small(false)
	tuning.Programs = 2
	algo.Tune(f.dev, tuning)
	x := upload(f, []uint32{1, 2})
	store := func() flow.Command { return ops.Store(x.View, mixed(x, x, 1)) }
	scan := func() flow.Command { return ops.Scan(x.View, ops.Of(x.View), ops.Sum[uint32]()) }

	builds.refuse.Store(true)
	if err := flow.Run(f.ctx, store()); !errors.Is(err, errRefused) {
		t.Fatalf("got error %v", err)
	}
	builds.refuse.Store(false)
	builds.are(f, 1)

	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() { store() })
	}
	wg.Wait()
	builds.are(f, 1)

	// The scan is the least recently used, so the third shape takes its place. Its command still runs.
	evicted := scan()
	store()
	ops.Reduce(output[uint32](f, 1).View, below(x, 1), ops.Sum[uint32]())
	store()
	builds.are(f, 2)
	runtime.GC()
	f.run(evicted)
	x.holds([]uint32{1, 3})

	// Once the command has gone, so does its program.
	for before := cltest.Handles(); cltest.Handles() > before-3; time.Sleep(time.Millisecond) {
		runtime.GC()
		f.check(f.ctx.Err())
	}
	scan()
	builds.are(f, 1)
}

func TestTemporariesStayWithinTheBudget(t *testing.T) {
	const n, budget = 150, 8000
	onBothFamilies(t, func(f *fixture, _ bool) {
		xs := random[uint32](f, n)
		x := upload(f, xs)
		live := f.dev.Usage().Live
		sort := ops.Sort(x.View, ops.Of(x.View))
		var jobs []*flow.Job
		for range 4 {
			job, err := flow.Start(f.ctx, sort)
			f.check(err)
			jobs = append(jobs, job)
		}
		for _, job := range jobs {
			f.check(job.Wait(f.ctx))
		}
		x.holds(slices.Sorted(slices.Values(xs)))
		if usage := f.dev.Usage(); usage.Live != live || usage.Peak < live+4*n || usage.Peak > budget {
			f.Errorf("from %d live bytes, got %+v", live, usage)
		}

		large := output[uint32](f, budget/4*2/3)
		if err := flow.Run(f.ctx, ops.Sort(large.View, ops.Of(large.View))); !errors.Is(err, clmem.ErrBudget) {
			f.Errorf("got error %v", err)
		}
	}, clmem.Budget(budget))
}

func TestManyGroupsTakeMemoryInProportion(t *testing.T) {
	f := setUpShared(t, t.Name())
	n, groups := 1<<21, 1<<17
	if f.simulated() {
		n, groups = 1<<12, 1<<9
	}
	xs, bins := random[uint32](f, n), make([]uint32, groups)
	x, dst := upload(f, xs), upload(f, bins)
	f.run(histogram(dst, x, half))
	addToHistogram(bins, xs, half)
	dst.holds(bins)
	if usage := f.dev.Usage(); usage.Peak > usage.Live*3/2 {
		t.Errorf("got %+v", usage)
	}
}

func TestATraceShowsAnOperationUnderOneName(t *testing.T) {
	f := setUpShared(t, t.Name())
	algo.Tune(f.dev, small(false))
	x := output[uint32](f, 500)
	y, err := clmem.New[uint32](f.dev, 500, clmem.Name("y"))
	f.check(err)
	var trace flow.Trace
	f.check(flow.Run(flow.WithTrace(f.ctx, &trace), ops.Store(y, mixed(x, x, 1)), flow.Group("order", ops.Sort(y, ops.Of(y)))))
	var names []string
	for _, span := range trace.Spans() {
		names = append(names, span.Name)
	}
	// The two Maps are one launch.
	if len(names) < 3 || names[0] != "store y" || !slices.Equal(slices.Compact(slices.Clone(names[1:])), []string{"order/sort y"}) {
		t.Errorf("got spans %q", names)
	}
}

// smallGroups is a driver whose kernels allow fewer work-items in a group than its device.
type smallGroups struct{ cl.Driver }

func (d smallGroups) CreateKernels(p cl.Program, device cl.Device) ([]cl.KernelInfo, error) {
	kernels, err := d.Driver.CreateKernels(p, device)
	for i := range kernels {
		kernels[i].MaxLocal = 12
	}
	return kernels, err
}

func TestGroupsShrinkToWhatKernelsAllow(t *testing.T) {
	f := setUp(t, cltest.Wrap(func(d cl.Driver) cl.Driver { return smallGroups{d} }))
	algo.Tune(f.dev, algo.DefaultTuning(f.dev, true))
	reduceMatches(f, []int{1000})
}
