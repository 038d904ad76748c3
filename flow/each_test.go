package flow_test

import (
	"context"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/cltest"
)

// eachLengths has primes, and both sides of each size of group and of the line between few and many.
var eachLengths = []int{
	0, 1, 2, 3, 63, 64, 65, 127, 128, 129, 255, 256, 257, 509,
	2047, 2048, 2049, 65535, 65536, 65537, 67583, 67584, 67585,
}

// checkEach adds in place, so that an element that is run twice shows as well as one that is missed.
func checkEach(f *fixture, lengths []int) {
	f.Helper()
	x := newMirror(f, "New", make([]uint32, slices.Max(lengths)+4096))
	for _, n := range lengths {
		f.start(f.kernel("add").Each(n).With(x.Buffer, x.Buffer, n))
		for i := range n {
			x.model[i] += uint32(n)
		}
	}
	x.verify(f, fmt.Sprint("Each over ", lengths))
}

func TestEachRunsEveryItemOnce(t *testing.T) {
	t.Run("native", func(t *testing.T) { checkEach(setUp(t), eachLengths) })
	t.Run("as a GPU", func(t *testing.T) {
		checkEach(setUp(t, cltest.Describe(func(info *cl.DeviceInfo) { info.Type = cl.TypeGPU })), eachLengths[:17])
	})
}

func TestEachServesViewsGraphsAndRefs(t *testing.T) {
	onBothKinds(t, func(f *fixture) {
		const n = 331
		unit, k := subUnit(f), uint32(0)
		x := newMirror(f, "New", make([]uint32, unit+n+1))
		view := x.Slice(unit, unit+n)
		add := f.kernel("add").Each(n).With(view, view, flow.Ref(&k))
		graph, err := flow.NewGraph(add, add)
		f.check(err)
		for k = 1; k <= 3; k++ {
			f.start(graph)
		}
		x.slice(unit, unit+n).set([]uint32{12})
		x.verify(f, "x")
	})
}

func TestEachShowsAKernelItsWholeLaunch(t *testing.T) {
	f := setUp(t)
	program := f.build(`
		#define LENGTH get_global_size(0)
		uint last(void) { return LENGTH - 1; }
		kernel void count_down(global uint *x) { x[get_global_id(0)] = last() - get_global_id(0); }`)
	const n = 1000
	x, want := zeros[uint32](f, "x", n), make([]uint32, n)
	for i := range want {
		want[i] = uint32(n - 1 - i)
	}
	f.run(program.Kernel("count_down").Each(n).With(x))
	sameElements(f, "x", fetch(f, x), want)
}

func TestOfEachAndOverTheLastWins(t *testing.T) {
	f := setUp(t)
	x := f.buffer("x", 0)
	f.run(f.kernel("add").Over(8, 8).Each(3).With(x, x, 1), f.kernel("add").Each(5).Over(2).Local(1).Offset(2).With(x, x, 10))
	sameElements(f, "x", fetch(f, x.Slice(0, 6)), []uint32{1, 1, 11, 10, 0, 0})
}

func TestEachRefusesWhatDependsOnGroups(t *testing.T) {
	f := setUp(t)
	program, err := flow.Build(f.dev, `
		kernel void shares(global uint *x, local uint *s) { s[0] = 1; x[0] = s[0]; }
		__attribute__((reqd_work_group_size(4, 1, 1))) kernel void fixed(global uint *x) { x[0] = 1; }`)
	f.check(err)
	x, add := f.buffer("x", 0), f.kernel("add")
	for _, n := range []int{0, 4} {
		f.refuses(add.Each(n).Local(2).With(x, x, 1), clmem.ErrInvalid, "add", "Local", "use Over")
		f.refuses(add.Offset(2).Each(n).With(x, x, 1), clmem.ErrInvalid, "add", "Offset", "use Over")
		f.refuses(program.Kernel("shares").Each(n).With(x, flow.Scratch[uint32](1)), clmem.ErrInvalid, "Scratch", "use Over")
		f.refuses(program.Kernel("fixed").Each(n).With(x), clmem.ErrInvalid, "reqd_work_group_size", "use Over")
		f.refuses(add.Each(n).With(x, x), clmem.ErrInvalid, "got 2 arguments")
	}
	f.refuses(add.Each(-1).With(x, x, 1), clmem.ErrInvalid, "Each(-1)", "negative")
	f.refuses(add.Each(math.MinInt).With(x, x, 1), clmem.ErrInvalid, "negative")
	f.holds(x, 0)
}

func TestEachCompilesAtMostThreeTimesForFortyLengths(t *testing.T) {
	if info := setUp(t).dev.Info(); info.Platform != "Portable Computing Language" || !info.Unified {
		t.Skip("only a local PoCL leaves a file for each time that it compiles")
	}
	inChildProcess(t, func() {
		lengths := slices.Clone(eachLengths)
		for n := 1000; len(lengths) < 40; n += n/2 + 1 {
			lengths = append(lengths, n)
		}
		checkEach(setUp(t), lengths)
		var compiled []string
		err := fs.WalkDir(os.DirFS(os.Getenv("POCL_CACHE_DIR")), ".", func(name string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(name, "/add.so") {
				compiled = append(compiled, path.Base(path.Dir(name)))
			}
			return err
		})
		if err != nil || len(compiled) < 1 || len(compiled) > 3 {
			t.Errorf("PoCL compiled %q, want one to three; error: %v", compiled, err)
		}
	}, "POCL_CACHE_DIR="+t.TempDir(), "POCL_KERNEL_CACHE=1")
}

// BenchmarkEachOverAPrime takes turns with Over on a power of two. Its ratio is of their median times.
func BenchmarkEachOverAPrime(b *testing.B) {
	const power, prime = 1 << 24, 1<<24 - 3
	r := newBenchRig(b)
	var args [3]any
	for i := range args {
		buffer, err := clmem.New[uint32](r.dev, power)
		r.check(err)
		args[i] = buffer
	}
	var each, over []time.Duration
	timed := func(times *[]time.Duration, k flow.Kernel) {
		began := time.Now()
		r.check(flow.Run(context.Background(), k.With(args[:]...)))
		*times = append(*times, time.Since(began))
	}
	r.loop(1, func() error {
		timed(&each, r.add.Each(prime))
		timed(&over, r.add.Over(power))
		return nil
	})
	median := func(times []time.Duration) float64 { return float64(slices.Sorted(slices.Values(times))[len(times)/2]) }
	b.ReportMetric(median(each)/median(over), "Each/Over")
}
