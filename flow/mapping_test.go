package flow_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/clsim"
	"github.com/clflow/clflow/internal/simtest"
)

func TestMapModesKeepWhatTheyPromise(t *testing.T) {
	onBothKinds(t, func(f *fixture) {
		a := f.buffer("a", 1)
		f.start(f.add(a, a, 1))
		m, data := f.claim(a.Slice(8, 16), flow.ForUpdate)
		f.allAre(data, 2)
		copy(data, repeat(3))
		m.Unmap()

		m, data = f.claim(a.Slice(16, size), flow.ForOverwrite)
		copy(data, repeat(4))
		m.Unmap()

		_, data = f.claim(a, flow.ForRead)
		f.allAre(data[:8], 2)
		f.allAre(data[8:16], 3)
		f.allAre(data[16:], 4)
	})
}

func TestOnlyConflictingCommandsWaitForAnUnmap(t *testing.T) {
	onBothKinds(t, func(f *fixture) {
		a, b := f.buffer("a", 1), f.buffer("b", 0)
		first, data := f.claim(a, flow.ForRead)
		second, _ := f.claim(a, flow.ForRead)
		f.run(f.add(b, a, 1)) // a reader goes past

		later := make([]uint32, size)
		writer := f.start(flow.Fill(a, 9), flow.Read(later, a))
		f.run(f.add(b, b, 1))
		f.holds(b, 3)
		second.Unmap()
		f.pending(writer)
		f.allAre(data, 1)

		first.Unmap()
		f.check(f.wait(writer))
		f.allAre(later, 9)
	})
}

func TestClaimAndUnmapMayBeRepeated(t *testing.T) {
	f := setUp(t)
	a := f.buffer("a", 1)
	m, data := f.claim(a, flow.ForRead)
	again, err := m.Claim()
	if f.check(err); &again[0] != &data[0] || a.Info().Mappings != 1 {
		t.Errorf("the second Claim gave another slice, or there are %d mappings", a.Info().Mappings)
	}
	m.Unmap()
	m.Unmap()
	_, err = m.Claim()
	f.fails(err, flow.ErrUnmapped, "map a")
	if n := a.Info().Mappings; n != 0 {
		t.Errorf("%d mappings are left", n)
	}
}

func TestMapAlwaysYieldsOneMapping(t *testing.T) {
	f := setUp(t)
	a, spoiled := f.buffer("a", 1), f.buffer("spoiled", 1)
	f.start(failing(spoiled))
	ended, cancel := context.WithCancel(f.ctx)
	cancel()
	blocker, _ := f.claim(a, flow.ForUpdate)
	later, cancel := context.WithCancel(f.ctx)
	held := flow.Map(later, a, flow.ForRead)
	cancel()

	for _, test := range []struct {
		ch   <-chan *flow.Mapping[uint32]
		want error
	}{
		{flow.Map(f.ctx, a.Slice(0, size+1), flow.ForRead), clmem.ErrInvalid},
		{flow.Map(f.ctx, a, flow.MapMode(7)), clmem.ErrInvalid},
		{flow.Map(ended, a, flow.ForRead), context.Canceled},
		{held, context.Canceled},
		{flow.Map(f.ctx, spoiled, flow.ForRead), errBoom},
	} {
		m := receive(f, test.ch)
		_, err := m.Claim()
		f.fails(err, test.want)
		if m.Unmap(); len(test.ch) != 0 {
			t.Error("the channel has a second mapping")
		}
	}
	blocker.Unmap()
	f.holds(a, 1)
}

func TestMapToSendsInStartOrderFailedOrNot(t *testing.T) {
	f := setUp(t)
	held, spoiled, free := f.buffer("held", 1), f.buffer("spoiled", 2), f.buffer("free", 3)
	f.start(failing(spoiled))
	blocker, _ := f.claim(held, flow.ForUpdate)
	ch := make(chan *flow.Mapping[uint32])
	f.start(flow.MapTo(held, flow.ForRead, ch))
	_, cancel := f.startCancellable(flow.MapTo(held, flow.ForRead, ch))
	f.start(flow.MapTo(spoiled, flow.ForRead, ch))
	last := f.start(flow.MapTo(free, flow.ForRead, ch))
	cancel()
	f.pending(last)
	blocker.Unmap()

	for _, want := range []uint32{1, 2, 3} {
		m := receive(f, ch)
		data, err := m.Claim()
		if want == 2 {
			f.fails(err, flow.ErrSpoiled)
		} else {
			f.check(err)
			f.allAre(data, want)
		}
		if want == 3 {
			f.pending(last)
		}
		m.Unmap()
	}
	f.check(f.wait(last))
}

func TestMapToAClosedChannelIsAnError(t *testing.T) {
	f := setUp(t)
	a, ch := f.buffer("a", 1), make(chan *flow.Mapping[uint32])
	close(ch)
	f.fails(f.try(flow.MapTo(a, flow.ForUpdate, ch)), clmem.ErrInvalid, "channel is closed")
	f.refuses(flow.MapTo(a, flow.ForRead, nil), clmem.ErrInvalid, "nil")
	f.refuses(flow.MapFunc(a, flow.ForRead, nil), clmem.ErrInvalid, "nil")
	f.holds(a, 1)
}

func TestEndOfContextUnmapsOnlyWhatIsUnclaimed(t *testing.T) {
	f := setUp(t)
	updated, overwritten, claimed := f.buffer("updated", 1), f.buffer("overwritten", 1), f.buffer("claimed", 1)
	ch := make(chan *flow.Mapping[uint32], 3)
	job, cancel := f.startCancellable(
		flow.MapTo(updated, flow.ForUpdate, ch), flow.MapTo(overwritten, flow.ForOverwrite, ch), flow.MapTo(claimed, flow.ForUpdate, ch))
	unclaimed, _, m := receive(f, ch), receive(f, ch), receive(f, ch)
	data, err := m.Claim()
	f.check(err)
	cancel()

	_, err = unclaimed.Claim()
	f.fails(err, flow.ErrUnmapped)
	f.fails(err, context.Canceled)
	f.holds(updated, 1)
	f.fails(f.try(flow.Read(repeat(0), overwritten)), flow.ErrSpoiled, "canceled")
	f.pending(job)
	copy(data, repeat(5))
	m.Unmap()
	f.fails(f.wait(job), context.Canceled)
	f.holds(claimed, 5)
}

func TestUnreceivedMappingIsUnmappedWhenContextEnds(t *testing.T) {
	f := setUp(t)
	a := f.buffer("a", 1)
	job, cancel := f.startCancellable(flow.MapTo(a, flow.ForRead, make(chan *flow.Mapping[uint32])))
	f.pending(job)
	cancel()
	f.fails(f.wait(job), context.Canceled)
	f.run(flow.Fill(a, 2))
}

func TestOverwriteMappingThatWasNeverClaimedSpoils(t *testing.T) {
	f := setUp(t)
	a := f.buffer("a", 1)
	receive(f, flow.Map(f.ctx, a.Slice(0, 8), flow.ForOverwrite)).Unmap()
	f.fails(f.try(flow.Read(repeat(0), a)), flow.ErrSpoiled, "without being claimed")
	f.holds(a.Slice(8, size), 1)
}

func TestMapFuncThatEndsBadlyStillUnmaps(t *testing.T) {
	f := setUp(t)
	a := f.buffer("a", 1)
	within := func(fn func(context.Context) error) error {
		return f.try(flow.MapFunc(a, flow.ForRead, func(ctx context.Context, _ []uint32) error { return fn(ctx) }))
	}
	f.fails(within(func(context.Context) error { panic(errBoom) }), errBoom, "panic", "mapping_test.go")
	f.fails(within(func(ctx context.Context) error { return flow.Run(ctx, flow.Fill(a, 2)) }), flow.ErrNested)
	if err := within(func(context.Context) error { runtime.Goexit(); return nil }); err == nil {
		t.Error("Goexit gave no error")
	}
	f.run(f.add(a, a, 1))
	f.holds(a, 2)
}

func TestUnmapWaitsForTransfersThatUseItsSlice(t *testing.T) {
	onBothKinds(t, func(f *fixture) {
		a, b, c := f.buffer("a", 1), f.buffer("b", 0), f.buffer("c", 7)
		blocker, _ := f.claim(b, flow.ForRead)
		m, data := f.claim(a, flow.ForUpdate)
		f.start(flow.Write(b, data), flow.Read(data, c))
		m.Unmap()
		behind := f.start(f.add(a, a, 1))
		f.pending(behind)
		blocker.Unmap()
		f.holds(b, 1)
		f.holds(a, 8)
	})
}

func TestTransferThatWouldWaitForItsOwnUnmapIsRefused(t *testing.T) {
	f := setUp(t)
	a, b, c := f.buffer("a", 1), f.buffer("b", 2), f.buffer("c", 3)
	m, inA := f.claim(a, flow.ForRead)
	f.refuses(flow.Write(a, inA), clmem.ErrInvalid, "mapping of a", "unmap")
	f.refuses(flow.Read(inA, b), clmem.ErrInvalid, "ForRead")
	f.refuses(flow.Group("", flow.Copy(a, c), flow.Write(c, inA)), clmem.ErrInvalid, "command 1")

	other, inB := f.claim(b, flow.ForRead)
	f.refuses(flow.Group("", flow.Write(b, inA), flow.Write(a, inB)), clmem.ErrInvalid, "unmap")
	f.start(flow.Write(b, inA)) // a's unmap now waits for b's
	f.refuses(flow.Write(a, inB), clmem.ErrInvalid, "mapping of b")
	m.Unmap()
	other.Unmap()
	f.holds(b, 1)
	f.holds(a, 1)
	f.holds(c, 3)
}

func TestFailedDownloadIntoAMappingSpoilsItsBuffer(t *testing.T) {
	f := setUp(t)
	a, b := f.buffer("a", 1), f.buffer("b", 2)
	blocker, _ := f.claim(b, flow.ForUpdate)
	m, data := f.claim(a, flow.ForUpdate)
	f.start(failing(b), flow.Read(data[8:], b.Slice(8, size)))
	m.Unmap()
	blocker.Unmap()
	f.fails(f.try(flow.Read(repeat(0), a)), errBoom)
	f.holds(a.Slice(0, 8), 1)
}

func TestKernelAndHostFunctionTakeTurns(t *testing.T) {
	f := setUp(t)
	a := f.buffer("a", 0)
	round, err := flow.NewGraph(f.add(a, a, 1), flow.MapFunc(a, flow.ForUpdate, func(_ context.Context, data []uint32) error {
		for i := range data {
			data[i]++
		}
		return nil
	}), f.add(a, a, 1))
	f.check(err)
	for range 1000 {
		f.start(round)
	}
	f.holds(a, 3000)
}

// PoCL crashes on an unmap while another map of the buffer is unfinished.
func TestReadMappingsOfOneBufferComeAndGoFreely(t *testing.T) {
	f := setUp(t)
	a := f.buffer("a", 6)
	look := flow.MapFunc(a, flow.ForRead, func(_ context.Context, data []uint32) error {
		if data[size-1] != 6 {
			return errBoom
		}
		return nil
	})
	busy := f.buffer("busy", 0)
	var jobs []*flow.Job
	for range 200 {
		jobs = append(jobs, f.start(f.add(busy, a, 1), look))
	}
	for _, job := range jobs {
		f.check(f.wait(job))
	}
}

// collecting runs the garbage collector without pause until the test ends.
func (f *fixture) collecting() {
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-stop:
				return
			default:
				runtime.GC()
			}
		}
	}()
	f.Cleanup(func() {
		close(stop)
		<-stopped
	})
}

func TestBlockedAndBusyReceiversStopNobodyElse(t *testing.T) {
	f := setUp(t)
	f.collecting()
	a, b, c := f.buffer("a", 1), f.buffer("b", 0), f.buffer("c", 0)
	unread := make(chan *flow.Mapping[uint32])
	blocked := f.start(flow.MapTo(a, flow.ForRead, unread))
	for i := range uint32(20) {
		f.start(f.add(b, b, 1))
		m, data := f.claim(b, flow.ForRead)
		f.run(flow.Write(c, data), f.add(c, c, 1))
		m.Unmap()
		f.holds(c, i+2)
	}
	receive(f, unread).Unmap()
	f.check(f.wait(blocked))
}

func TestUnclaimedMappingIsUnmappedWhenCollected(t *testing.T) {
	f := setUp(t)
	a := f.buffer("a", 1)
	flow.Map(f.ctx, a, flow.ForUpdate)
	f.collecting()
	f.holds(a, 1)
}

func TestUnmappedMappingIsCollectedEvenIfItsContextLeadsToIt(t *testing.T) {
	f := setUp(t)
	type key struct{}
	holder := new(*flow.Mapping[uint32])
	*holder = receive(f, flow.Map(context.WithValue(f.ctx, key{}, holder), f.buffer("a", 1), flow.ForRead))
	(*holder).Unmap()
	for gone := weak.Make(*holder); gone.Value() != nil; runtime.GC() {
		f.check(f.ctx.Err())
	}
}

type logChannel chan string

func (c logChannel) Write(p []byte) (int, error) {
	c <- string(p)
	return len(p), nil
}

// The mapping is lost for good, so this runs in a process of its own, and on a simulated device, which leaves a real driver nothing.
func TestClaimedMappingIsReportedWhenCollectedAndStaysMapped(t *testing.T) {
	inChildProcess(t, func() {
		f := setUp(t, simtest.On(simtest.NewSim(1), clsim.Discrete)...)
		logged := make(logChannel, 1)
		slog.SetDefault(slog.New(slog.NewTextHandler(logged, nil)))
		a := f.buffer("forgotten", 4)
		data, err := receive(f, flow.Map(f.ctx, a, flow.ForRead)).Claim()
		f.check(err)
		f.collecting()
		f.mentions(receive(f, logged), "garbage collected", "forgotten")

		writer := f.start(flow.Fill(a, 5))
		brief, cancel := context.WithTimeout(f.ctx, 20*time.Millisecond)
		defer cancel()
		f.fails(writer.Wait(brief), context.DeadlineExceeded)
		if f.allAre(data, 4); !t.Failed() {
			fmt.Println(childPassed)
			os.Exit(0) // before the check for leaks
		}
	})
}
