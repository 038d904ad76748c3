package ops_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/cltest"
)

// step is an operation on arrays of one length, and the same in Go. It may be given one array twice.
type step struct {
	name   string
	apart  bool // but dst and x must differ
	device func(f *fixture, dst, x view[uint32]) flow.Command
	host   func(dst, x []uint32)
}

const half = 1 << 31

var steps = []step{
	{"store", false,
		func(_ *fixture, dst, x view[uint32]) flow.Command { return ops.Store(dst.View, mixed(x, dst, 77)) },
		func(dst, x []uint32) { copy(dst, mix(x, dst, 77)) }},
	{"scan", false,
		func(_ *fixture, dst, x view[uint32]) flow.Command {
			return ops.Scan(dst.View, ops.Of(x.View), ops.Sum[uint32]())
		},
		func(dst, x []uint32) { copy(dst, scanned(x, 0, add)[1:]) }},
	{"sort", false,
		func(_ *fixture, dst, x view[uint32]) flow.Command { return ops.Sort(dst.View, ops.Of(x.View)) },
		func(dst, x []uint32) { copy(dst, slices.Sorted(slices.Values(x))) }},
	{"top", true,
		func(_ *fixture, dst, x view[uint32]) flow.Command {
			dst.View = dst.Slice(0, 5)
			return top(dst, x, half, 0xff)
		},
		func(dst, x []uint32) { copy(dst, topInGo(5, x, half, 0xff)) }},
	{"reduce", true,
		func(_ *fixture, dst, x view[uint32]) flow.Command {
			return ops.Reduce(dst.Slice(7, 8), below(x, half), ops.Sum[uint32]())
		},
		func(dst, x []uint32) { dst[7] = fold(keepBelow(x, half), 0, add) }},
	{"group", true,
		func(_ *fixture, dst, x view[uint32]) flow.Command {
			dst.View = dst.Slice(0, 5)
			return histogram(dst, x, half)
		},
		func(dst, x []uint32) { addToHistogram(dst[:5], x, half) }},
	{"pack", false, // it keeps everything, since the rest of dst would be unspecified
		func(f *fixture, dst, x view[uint32]) flow.Command {
			return ops.Pack(dst.View, clmem.Temp[uint32](f.dev, 1), below(x, 1<<32-1))
		},
		func(dst, x []uint32) { copy(dst, keepBelow(x, 1<<32-1)) }},
}

const stepLength = 150 // three blocks

// randomProgramsMatch starts operations and transfers without waiting, and compares with running them in turn.
func randomProgramsMatch(f *fixture) {
	jobCount := 200
	if f.simulated() {
		jobCount = 12
	}
	host := generate(4, func(int) []uint32 { return random[uint32](f, stepLength) })
	device := generate(len(host), func(i int) view[uint32] { return upload(f, host[i]) })
	var jobs []*flow.Job
	var got, want [][]uint32
	for range jobCount {
		var cmds []flow.Command
		for range 1 + f.rng.IntN(3) {
			switch s, dst, x := steps[f.rng.IntN(len(steps))], f.rng.IntN(len(host)), f.rng.IntN(len(host)); {
			case s.apart && dst == x:
				host[dst] = random[uint32](f, stepLength)
				cmds = append(cmds, flow.Write(device[dst].View, slices.Clone(host[dst])))
			default:
				s.host(host[dst], host[x])
				cmds = append(cmds, s.device(f, device[dst], device[x]))
			}
		}
		seen := f.rng.IntN(len(host))
		got, want = append(got, make([]uint32, stepLength)), append(want, slices.Clone(host[seen]))
		cmds = append(cmds, flow.Read(got[len(got)-1], device[seen].View))
		if f.rng.IntN(3) == 0 {
			graph, err := flow.NewGraph(cmds...)
			f.check(err)
			cmds = []flow.Command{graph}
		}
		job, err := flow.Start(f.ctx, cmds...)
		f.check(err)
		jobs = append(jobs, job)
	}
	for i, job := range jobs {
		f.check(job.Wait(f.ctx))
		equal(f, fmt.Sprint("what job ", i, " read"), got[i], want[i])
	}
}

// fault makes the driver refuse one call, of those that do not lose the device.
type fault struct{ countdown atomic.Int64 }

var errRefused = errors.New("refused by the test")

func (fault *fault) option() clmem.Option {
	return cltest.Wrap(func(d cl.Driver) cl.Driver {
		return cl.Around(d, func(name string, call func() error) error {
			mayFail := slices.Contains([]string{"clCreateBuffer", "clEnqueueNDRangeKernel", "clEnqueueCopyBuffer"}, name)
			if mayFail && fault.countdown.Add(-1) == 0 {
				return errRefused
			}
			return call()
		})
	})
}

func TestInterruptedOperationsSpoilOnlyTheirOutput(t *testing.T) {
	var fault fault
	onBothFamilies(t, func(f *fixture, _ bool) {
		for _, s := range steps {
			f.subtest(s.name, func(f *fixture) {
				failAtEveryPoint(f, s, &fault)
				cancelWhileHeld(f, s)
			})
		}
	}, fault.option())
}

// trial is one run of a step on fresh arrays.
type trial struct {
	dst, x      view[uint32]
	input, want []uint32
	cmd         flow.Command
}

func newTrial(f *fixture, s step, inPlace bool) trial {
	t := trial{input: random[uint32](f, stepLength), want: random[uint32](f, stepLength)}
	if t.x, t.dst = upload(f, t.input), upload(f, t.want); inPlace {
		t.dst, t.want = t.x, slices.Clone(t.input)
	}
	s.host(t.want, t.input)
	t.cmd = s.device(f, t.dst, t.x)
	return t
}

// spoiled checks that no half-made result can be read, and that nothing else has suffered.
func (t trial) spoiled(f *fixture, cause error) {
	f.Helper()
	if _, err := flow.ReadAll(f.ctx, t.dst.View); !errors.Is(err, flow.ErrSpoiled) || !errors.Is(err, cause) {
		f.Fatalf("reading the output gave error %v, want ErrSpoiled by %v", err, cause)
	}
	f.run(flow.Recover(t.dst.View))
	t.dst.read()
	if t.x.buffer != t.dst.buffer {
		t.x.holds(t.input)
	}
}

func failAtEveryPoint(f *fixture, s step, fault *fault) {
	for point := int64(1); ; point++ {
		t := newTrial(f, s, !s.apart)
		fault.countdown.Store(point)
		err := flow.Run(f.ctx, t.cmd)
		if reached := fault.countdown.Swap(0) <= 0; !reached {
			f.check(err)
			t.dst.holds(t.want)
			if point == 1 {
				f.Fatal("no call was counted")
			}
			return
		}
		if !errors.Is(err, errRefused) {
			f.Fatalf("call %d was refused, and the job's error is %v", point, err)
		}
		t.spoiled(f, errRefused)
	}
}

func cancelWhileHeld(f *fixture, s step) {
	t := newTrial(f, s, false)
	mapping := <-flow.Map(f.ctx, t.x.View, flow.ForUpdate)
	defer mapping.Unmap()
	_, err := mapping.Claim()
	f.check(err)
	ctx, cancel := context.WithCancel(f.ctx)
	job, err := flow.Start(ctx, t.cmd)
	cancel()
	f.check(err)
	if err := job.Wait(f.ctx); !errors.Is(err, context.Canceled) {
		f.Fatalf("got error %v", err)
	}
	mapping.Unmap()
	t.spoiled(f, context.Canceled)

	f.run(flow.Write(t.dst.View, t.dst.initial[margin:][:stepLength]), t.cmd)
	t.dst.holds(t.want)
}
