package proof

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/clsim"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/simtest"
)

// The producer takes whatever room there is, with mappings that only the consumer will claim.
func TestHolderOfAMappingCanAlwaysStartWork(t *testing.T) {
	const chunks = 8
	for name, work := range map[string]func(f *simtest.Fixture, sum *clmem.Buffer[uint32], data []uint32) flow.Command{
		"an upload of its slice": func(_ *simtest.Fixture, sum *clmem.Buffer[uint32], data []uint32) flow.Command {
			return flow.Write(sum, data)
		},
		"unrelated work": func(_ *simtest.Fixture, sum *clmem.Buffer[uint32], data []uint32) flow.Command {
			return flow.Fill(sum, data[0])
		},
		"work on another device too": func(f *simtest.Fixture, sum *clmem.Buffer[uint32], data []uint32) flow.Command {
			far := f.Keep(clmem.New[uint32](cltest.Open(f, simtest.On(f.Sim, clsim.Unified, clmem.MaxJobs(1))...), 1))
			return f.Graph(flow.Write(far, data), flow.Copy(sum, far))
		},
	} {
		for _, maxJobs := range []int{1, 3} {
			t.Run(name, func(t *testing.T) {
				simtest.OnModel(t, clsim.Discrete, func(f *simtest.Fixture) {
					ctx, sum, mappings := cltest.Context(f), f.Buffer("sum", 1), make(chan *flow.Mapping[uint32], chunks)
					var cmds []flow.Command
					for i := range uint32(chunks) {
						x := f.Buffer("x", 1)
						cmds = append(cmds, flow.Group("", flow.Fill(x, i), flow.MapTo(x, flow.ForRead, mappings)))
					}
					var producer sync.WaitGroup
					defer producer.Wait()
					producer.Go(func() {
						for _, cmd := range cmds {
							if _, err := flow.Start(ctx, cmd); err != nil {
								f.Error(err)
							}
						}
					})
					for i := range uint32(chunks) {
						m := <-mappings
						f.Cleanup(m.Unmap)
						data, err := m.Claim()
						f.Must(err)
						for range 2 {
							simtest.Settle()
							f.Must(flow.Run(ctx, work(f, sum, data)))
						}
						f.WantAll(sum, i)
						m.Unmap()
					}
				}, clmem.MaxJobs(maxJobs))
			})
		}
	}
}

// The holder's Start is already blocked, behind another's, when the mapping is claimed.
func TestClaimFreesEveryStartThatCouldBeItsHolders(t *testing.T) {
	simtest.OnModel(t, clsim.Discrete, func(f *simtest.Fixture) {
		ctx, x, y, z := cltest.Context(f), f.Buffer("x", 1), f.Buffer("y", 1), f.Buffer("z", 1)
		m, later := <-flow.Map(ctx, x, flow.ForRead), make(chan *flow.Mapping[uint32], 1)
		defer m.Unmap()
		results := make(chan error, 2)
		for _, cmd := range []flow.Command{flow.MapTo(y, flow.ForRead, later), flow.Fill(z, 1)} {
			go func() { results <- flow.Run(ctx, cmd) }()
			simtest.Settle()
		}
		_, err := m.Claim()
		f.Must(err)
		f.Must(<-results)
		(<-later).Unmap()
		f.Must(<-results)
	}, clmem.MaxJobs(1))
}

func TestBlockedStartsAreServedInTheOrderInWhichTheyCame(t *testing.T) {
	simtest.OnBlockingWaits(t, func(f *simtest.Fixture) {
		const leaver, latecomer = 3, 9
		x, ctx := f.Buffer("x", 1), cltest.Context(f)
		leaving, leave := context.WithCancel(ctx)
		defer leave()
		release := f.Hold(simtest.IsKernel)
		var starters sync.WaitGroup
		for salt := range uint32(6) {
			starters.Go(func() {
				if salt == leaver {
					_ = flow.Run(leaving, f.Mix(x, x, salt))
					return
				}
				err := flow.Run(ctx, f.Mix(x, x, salt))
				if err == nil && salt == 0 {
					err = flow.Run(ctx, f.Mix(x, x, latecomer)) // just as there is room
				}
				if err != nil {
					f.Error(err)
				}
			})
			simtest.Settle()
		}
		leave()
		simtest.Settle()
		release()
		starters.Wait()
		var want uint32
		for _, salt := range []uint32{0, 1, 2, 4, 5, latecomer} {
			want = simtest.Mixed(want, want, salt)
		}
		f.WantAll(x, want)
	}, clmem.MaxJobs(1))
}

// Each device always has another Start waiting, and the two are never free at one time.
func TestStartOnTwoDevicesIsNotStarved(t *testing.T) {
	simtest.OnModel(t, clsim.Discrete, func(f *simtest.Fixture) {
		const kernel = 10 * time.Millisecond
		other := &simtest.Fixture{T: f.T, Sim: f.Sim, Dev: cltest.Open(f, simtest.On(f.Sim, clsim.Unified, clmem.MaxJobs(1))...)}
		var err error
		other.Program, err = flow.Build(other.Dev, simtest.Source)
		f.Own(other.Program, err)
		near, far := f.Buffer("near", 1), other.Buffer("far", 1)
		busy := []flow.Command{f.Mix(near, near, 1), other.Mix(far, far, 1)}
		f.Sim.SetSpeed(clsim.Speed{Item: kernel})
		ctx, cancel := context.WithCancel(cltest.Context(f))
		var rivals sync.WaitGroup
		defer rivals.Wait()
		defer cancel()
		for _, cmd := range busy {
			rivals.Go(func() {
				for err := error(nil); err == nil; {
					_, err = flow.Start(ctx, cmd)
				}
			})
			time.Sleep(kernel / 2)
		}
		soon, stop := context.WithTimeout(ctx, 10*kernel)
		defer stop()
		f.Must(flow.Run(soon, flow.Copy(near, far)))
	}, clmem.MaxJobs(1))
}

func TestTooManyCommandsAreRefusedWithoutBeingListed(t *testing.T) {
	simtest.OnModel(t, clsim.Unified, func(f *simtest.Fixture) {
		fill := flow.Fill(f.Buffer("x", 1), 1)
		times := func(n int, cmd flow.Command) []flow.Command { return slices.Repeat([]flow.Command{cmd}, n) }
		doubled := fill
		for range 70 { // more than an int counts
			doubled = flow.Group("twice", doubled, doubled)
		}
		for name, cmds := range map[string][]flow.Command{
			"groups":              times(100_000, flow.Group("inner", times(100_000, fill)...)),
			"a group of groups":   {flow.Group("outer", times(100_000, flow.Group("inner", times(100_000, fill)...))...)},
			"graphs":              times(100_000, f.Graph(times(1000, fill)...)),
			"one too many":        append(times(1<<12, flow.Group("", times(1<<12, fill)...)), fill),
			"groups that doubled": {doubled},
		} {
			_, ofGraph := flow.NewGraph(cmds...)
			_, ofStart := flow.Start(f.Context(), cmds...)
			for _, err := range []error{ofGraph, ofStart} {
				if f.WantError(err, clmem.ErrInvalid); !strings.Contains(strings.ReplaceAll(err.Error(), ",", ""), "16777216") {
					f.Errorf("%s: the error does not state the limit: %v", name, err)
				}
			}
		}
	})
}
