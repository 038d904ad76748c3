package proof

import (
	"context"
	"errors"
	"math"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/clsim"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/simtest"
)

func TestTempTakesNothingUntilAJobNamesIt(t *testing.T) {
	simtest.OnModel(t, clsim.Discrete, func(f *simtest.Fixture) {
		x := f.Buffer("x", 8)
		simtest.Settle()
		before := f.Sim.Stats().Calls
		tmp := clmem.Temp[uint32](f.Dev, 8, clmem.Name("tmp"))
		graph := f.Graph(flow.Fill(tmp, 3), flow.Copy(x, tmp))
		f.Must(tmp.Close())
		if simtest.Settle(); f.Sim.Stats().Calls != before || f.Dev.Usage().Live != 32 {
			f.Errorf("it took %d driver calls, and the usage is %v", f.Sim.Stats().Calls-before, f.Dev.Usage())
		}
		if info := tmp.Info(); tmp.Len() != 8 || tmp.Dims() != [3]int{8, 1, 1} || info.Name != "tmp" || info.Bytes != 32 {
			f.Errorf("it describes itself as %v and %+v", tmp, info)
		}
		f.Must(f.Run(graph)) // Close did nothing
		f.WantAll(x, 3)
	})
}

func TestTempsMistakesSurfaceAtStart(t *testing.T) {
	simtest.OnModel(t, clsim.Discrete, func(f *simtest.Fixture) {
		x, closed := f.Buffer("x", 1), cltest.Open(f, simtest.On(f.Sim, clsim.Unified)...)
		early := clmem.Temp[uint32](closed, 1)
		f.Must(closed.Close())
		fill := func(d *clmem.Device, n int, opts ...clmem.BufferOption) flow.Command {
			tmp := clmem.Temp[uint32](d, n, opts...)
			_, _, _, _ = tmp.Len(), tmp.Info(), tmp.String(), tmp.Close() // none may panic
			return flow.Fill(tmp, 1)
		}
		for name, test := range map[string]struct {
			cmd  flow.Command
			want error
		}{
			"a nil device":         {fill(nil, 1), clmem.ErrInvalid},
			"a negative length":    {fill(f.Dev, -1), clmem.ErrInvalid},
			"an overflowing size":  {fill(f.Dev, math.MaxInt), clmem.ErrInvalid},
			"more than MaxAlloc":   {fill(f.Dev, int(f.Dev.Info().MaxAlloc/4+1)), clmem.ErrInvalid},
			"clashing options":     {fill(f.Dev, 1, clmem.NoHostAccess(), clmem.HostAccess(clmem.ReadOnly)), clmem.ErrInvalid},
			"an image's option":    {fill(f.Dev, 1, clmem.Normalized()), clmem.ErrInvalid},
			"pointers":             {flow.Recover(clmem.Temp[*int](f.Dev, 1)), clmem.ErrInvalid},
			"a view out of bounds": {flow.Fill(clmem.Temp[uint32](f.Dev, 3).Slice(0, 4), 1), clmem.ErrInvalid},
			"a forbidden read":     {flow.Read(make([]uint32, 1), clmem.Temp[uint32](f.Dev, 1, clmem.NoHostAccess())), clmem.ErrInvalid},
			"a closed device":      {fill(closed, 1), clmem.ErrClosed},
			"one closed since":     {flow.Fill(early, 1), clmem.ErrClosed},
		} {
			if _, err := flow.Start(f.Context(), flow.Fill(x, 1), test.cmd); !errors.Is(err, test.want) {
				f.Errorf("%s: Start returned %v, want %v", name, err, test.want)
			}
		}
		f.WantAll(x, 0)
		_, err := clmem.Temp[uint32](f.Dev, 8).Sub(0, 4)
		f.WantError(err, clmem.ErrInvalid)
	})
}

// The random programs give it every other command.
func TestTempServesWhereverABufferDoes(t *testing.T) {
	simtest.OnEachModel(t, func(f *simtest.Fixture) {
		x, tmp, box := f.Buffer("x", 4), clmem.Temp[uint32](f.Dev, 7), [3]int{2, 2, 1}
		image, err := clmem.NewImage2D[uint32](f.Dev, 2, 2)
		f.Own(image, err)
		f.Must(f.Run(
			flow.Write(tmp, simtest.Ramp(7)), flow.CopyToImage(image, [3]int{}, box, tmp.Slice(1, 5).Reshape(2, 2, 1).Rect([3]int{}, box)),
			flow.CopyFromImage(tmp.Slice(3, 7), image, [3]int{}, box), flow.Copy(x, tmp.Slice(2, 6)),
			flow.Native("size", func(_ unsafe.Pointer, mem []flow.Mem) error {
				if mem[0].Handle == nil || mem[0].Offset != 1 || mem[0].Len != 6 {
					f.Errorf("Native got %+v", mem[0])
				}
				return nil
			}, tmp.Slice(1, 7)),
		))
		f.Want(x, []uint32{2, 1, 2, 3})

		empty := clmem.Temp[uint32](f.Dev, 0)
		f.Must(f.Run(flow.Fill(empty, 1), flow.Read(nil, empty), flow.MapFunc(empty, flow.ForUpdate, increment)))
		like := f.Keep(clmem.Like(tmp)) // an ordinary buffer
		f.Must(f.Run(flow.Fill(like, 5)))
		f.WantAll(like, 5)
	})
}

// A block must not pass its flags on to the next Temp of its size.
func TestTempsOfOneSizeKeepTheirOwnOptions(t *testing.T) {
	simtest.OnEachModel(t, func(f *simtest.Fixture) {
		got := make([]uint32, 8)
		for i, opt := range []clmem.BufferOption{clmem.NoHostAccess(), clmem.HostAccess(clmem.WriteOnly), clmem.HostMemory()} {
			f.Must(f.Run(flow.Fill(clmem.Temp[uint32](f.Dev, 8, opt), 9)))
			tmp := clmem.Temp[uint32](f.Dev, 8)
			f.Must(f.Run(flow.Fill(tmp, uint32(i)), flow.Read(got, tmp)))
			f.Must(compare("the Temp", got, simtest.All(8, uint32(i))))
		}
	})
}

// The first start still has its memory, mapped, when the second comes.
func TestStartsOfOneGraphHaveMemoryOfTheirOwn(t *testing.T) {
	simtest.OnEachModel(t, func(f *simtest.Fixture) {
		tmp, salt, seen, both := clmem.Temp[uint32](f.Dev, 8), uint32(0), make(chan uint32, 2), make(chan struct{})
		graph := f.Graph(flow.Fill(tmp, 0), f.Program.Kernel("mixin").Over(8).With(tmp, tmp, flow.Ref(&salt)),
			flow.MapFunc(tmp, flow.ForUpdate, func(_ context.Context, data []uint32) error {
				<-both
				seen <- data[7]
				return nil
			}))
		var jobs []*flow.Job
		for salt = 1; salt <= 2; salt++ {
			jobs = append(jobs, f.Start(graph))
			simtest.Settle()
		}
		if live := f.Dev.Usage().Live; live < 2*32 {
			f.Errorf("the two have %d bytes", live)
		}
		close(both)
		f.Must(errors.Join(f.Wait(jobs[0]), f.Wait(jobs[1])))
		if a, b := <-seen, <-seen; min(a, b) != 1 || max(a, b) != 2 {
			f.Errorf("the two saw %d and %d", a, b)
		}
	})
}

func TestStartOfAGraphGoesPastOneThatIsStuck(t *testing.T) {
	onPlainModels(t, func(f *simtest.Fixture) {
		tmp := clmem.Temp[uint32](f.Dev, 8)
		graph := f.Graph(flow.Fill(tmp, 0), flow.Fill(tmp.Slice(0, 4), 1))

		gate := f.Buffer("gate", 8)
		_, unmap := f.Claim(gate, flow.ForRead)
		behindMapping := f.Start(graph, flow.Copy(gate, tmp))
		f.Must(f.Run(graph, flow.Fill(tmp, 9)))
		unmap()
		f.Must(f.Wait(behindMapping))
		f.Want(gate, []uint32{1, 1, 1, 1, 0, 0, 0, 0})

		release := f.Hold(simtest.IsKernel)
		slow := f.Start(graph, f.Mix(tmp, tmp, 1))
		simtest.Settle()
		f.Must(f.Run(graph))
		f.WantUnfinished("the slow job", slow)
		release()
	})
}

func TestTempsSpoilageEndsWithItsJob(t *testing.T) {
	simtest.OnEachModel(t, func(f *simtest.Fixture) {
		x, y, tmp := f.Buffer("x", 8), f.Buffer("y", 8), clmem.Temp[uint32](f.Dev, 8)
		for _, spoil := range f.BothForms(f.Refused(tmp), flow.Copy(x, tmp)) {
			// With one block, each reader gets the memory that the job before it spoiled: while that is queued, and after.
			f.Sim.Pause(true)
			spoiler, reader := f.Start(spoil), f.Start(flow.Copy(y, tmp))
			f.Sim.Pause(false)
			f.WantError(f.Wait(spoiler), flow.ErrSpoiled)
			f.Must(f.Wait(reader))
			f.WantError(f.Run(spoil), flow.ErrSpoiled)
			f.Must(f.Run(flow.Copy(y, tmp)))
			f.WantError(f.Run(flow.Copy(y, x)), flow.ErrSpoiled) // what it spoiled elsewhere lasts
		}
	}, clmem.Budget(3*32))
}

func TestDroppedCommandsLeaveATempUnspoiled(t *testing.T) {
	onPlainModels(t, func(f *simtest.Fixture) {
		x, y, tmp := f.Buffer("x", 8), f.Buffer("y", 8), clmem.Temp[uint32](f.Dev, 8)
		_, unmap := f.Claim(x, flow.ForUpdate)
		ctx, cancel := context.WithCancel(cltest.Context(f))
		dropped, err := flow.Start(ctx, flow.Fill(tmp, 1), flow.Copy(tmp, x), flow.Fill(tmp.Slice(0, 1), 2))
		f.Must(err)
		cancel()
		f.WantError(f.Wait(dropped), context.Canceled)

		// This job has the block while what the dropped commands waited for ends.
		var inside sync.WaitGroup
		inside.Add(1)
		next := f.Start(flow.Fill(tmp, 3), flow.MapFunc(tmp, flow.ForRead, func(context.Context, []uint32) error {
			inside.Wait()
			return nil
		}), flow.Copy(y, tmp))
		simtest.Settle()
		unmap()
		simtest.Settle()
		inside.Done()
		f.Must(f.Wait(next))
		f.WantAll(y, 3)
	}, clmem.Budget(3*32))
}

func TestStepsAndDrawingsNameATemp(t *testing.T) {
	simtest.OnModel(t, clsim.Unified, func(f *simtest.Fixture) {
		x, tmp := f.Buffer("x", 8), clmem.Temp[uint32](f.Dev, 8, clmem.Name("scratch"))
		graph := f.Graph(flow.Fill(tmp, 1), flow.Copy(x, tmp))
		if step := graph.Steps()[1]; !strings.Contains(step.Name, "scratch") || len(step.WaitsFor) != 1 {
			f.Errorf("the second step is %+v", step)
		}
		var dot strings.Builder
		if f.Must(graph.WriteDOT(&dot)); !strings.Contains(dot.String(), "scratch") {
			f.Errorf("the drawing is %s", dot.String())
		}
	})
}
