package proof

import (
	"context"
	"io"
	"slices"
	"sync"
	"testing"
	"unsafe"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/clsim"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/simtest"
)

// These tests are for a device that has far more to do than it has done.

// maxInDriver is more than the commands that the engine gives a driver at once.
const maxInDriver = 10_000

func everything(clsim.Command) bool { return true }

func onPlainModels(t *testing.T, test func(*simtest.Fixture), opts ...clmem.Option) {
	t.Helper()
	simtest.OnModel(t, clsim.Discrete, test, opts...)
	simtest.OnModel(t, clsim.Unified, test, opts...)
}

// onEachForm gives test a way to make one command of many.
func onEachForm(t *testing.T, test func(f *simtest.Fixture, pack func(n int, cmds ...flow.Command) flow.Command)) {
	t.Helper()
	for _, form := range []string{"a group", "a graph"} {
		t.Run(form, func(t *testing.T) {
			onPlainModels(t, func(f *simtest.Fixture) {
				test(f, func(n int, cmds ...flow.Command) flow.Command { return f.BothForms(slices.Repeat(cmds, n)...)[form] })
			})
		})
	}
}

func TestBacklogBehindASlowKernelDelaysNothingElse(t *testing.T) {
	onEachForm(t, func(f *simtest.Fixture, pack func(int, ...flow.Command) flow.Command) {
		x, y := f.Buffer("x", 1), f.Buffer("y", 1)
		release := f.Hold(simtest.IsKernel)
		f.Start(f.Mix(x, x, 1))
		backlog := f.Start(pack(15_000, flow.Fill(x, 1), f.Mix(x, x, 1)))
		simtest.Settle()
		f.Must(f.Run(flow.Fill(y, 2)))
		f.Must(f.Run(flow.MapFunc(y, flow.ForUpdate, increment)))
		f.WantAll(y, 3)
		f.Must(y.Close())
		if simtest.Settle(); !simtest.IsClosed(y.Released()) {
			f.Error("a closed buffer was not freed")
		}
		f.WantAll(f.Buffer("new", 1), 0)
		f.WantUnfinished("the backlog", backlog)
		release()
		f.WantAll(x, simtest.Mixed(1, 1, 1))
	})
}

// Here it is the length of the chain of events, and not the number of commands, that holds the backlog up.
func TestLongChainOfEventsDelaysNothingElse(t *testing.T) {
	simtest.OnModel(t, clsim.Discrete, func(f *simtest.Fixture) {
		x, y := f.Buffer("x", simtest.Heavy), f.Buffer("y", 1)
		release := f.Hold(simtest.IsKernel)
		pair := []flow.Command{f.Mix(x.Slice(0, 1), x.Slice(0, 1), 1), flow.Write(x, simtest.Ramp(x.Len()))}
		chain := f.Start(slices.Repeat(pair, 1200)...)
		simtest.Settle()
		f.Must(f.Run(flow.Fill(y, 2)))
		release()
		f.Must(f.Wait(chain))
	})
}

// interruptions end a device's work early. Each returns a function that waits until it has, and the error that jobs then get.
var interruptions = map[string]func(f *simtest.Fixture, cancel func()) (wait func(), cause error){
	"cancel": func(_ *simtest.Fixture, cancel func()) (func(), error) {
		cancel()
		return func() {}, context.Canceled
	},
	"Close": func(f *simtest.Fixture, _ func()) (func(), error) {
		closed := make(chan error, 1)
		go func() { closed <- f.Dev.Close() }()
		return func() { f.Must(<-closed) }, clmem.ErrClosed
	},
}

// commandsDespite starts jobs on a device that stands still, interrupts them, and counts the commands that the driver gets.
func commandsDespite(f *simtest.Fixture, interruption string, jobs ...flow.Command) int {
	f.Helper()
	ctx, cancel := context.WithCancel(cltest.Context(f))
	defer cancel()
	before, release := f.Sim.Stats().Commands, f.Hold(everything)
	var started []*flow.Job
	for _, cmd := range jobs {
		job, err := flow.Start(ctx, cmd)
		f.Must(err)
		started = append(started, job)
	}
	simtest.Settle()
	wait, cause := interruptions[interruption](f, cancel)
	simtest.Settle()
	release()
	wait()
	interrupted := 0
	for _, job := range started {
		if err := f.Wait(job); err != nil {
			f.WantError(err, cause)
			interrupted++
		}
	}
	if interrupted <= len(jobs)/2 {
		f.Errorf("%d of %d jobs were interrupted", interrupted, len(jobs))
	}
	return f.Sim.Stats().Commands - before
}

func TestInterruptionDropsLaunchesThatTheDriverDoesNotHave(t *testing.T) {
	for name := range interruptions {
		t.Run(name, func(t *testing.T) {
			onEachForm(t, func(f *simtest.Fixture, pack func(int, ...flow.Command) flow.Command) {
				x := f.Buffer("x", 1)
				if given := commandsDespite(f, name, pack(50_000, f.Mix(x, x, 1))); given > maxInDriver {
					f.Errorf("the driver got %d commands", given)
				}
			})
		})
	}
}

// These commands wait in Go for their turn, though none depends on another.
func TestInterruptionDropsTransfersThatWaitForTheirTurn(t *testing.T) {
	const transfers = 100
	for kind, transfer := range map[string]func(x *clmem.Buffer[uint32], far func() *clmem.Buffer[uint32]) flow.Command{
		"copies to another device": func(x *clmem.Buffer[uint32], far func() *clmem.Buffer[uint32]) flow.Command {
			return flow.Copy(far(), x)
		},
		"copies from another device": func(x *clmem.Buffer[uint32], far func() *clmem.Buffer[uint32]) flow.Command {
			return flow.Copy(x, far())
		},
		"reads that block": func(x *clmem.Buffer[uint32], _ func() *clmem.Buffer[uint32]) flow.Command {
			return flow.Read(make([]uint32, x.Len()), x)
		},
	} {
		for name := range interruptions {
			t.Run(kind+"/"+name, func(t *testing.T) {
				simtest.OnModel(t, clsim.NVIDIA, func(f *simtest.Fixture) {
					other := cltest.Open(f, simtest.On(f.Sim, clsim.Discrete)...)
					jobs := make([]flow.Command, transfers)
					for i := range jobs {
						jobs[i] = transfer(f.Buffer("x", 1), func() *clmem.Buffer[uint32] { return f.Keep(clmem.New[uint32](other, 1)) })
					}
					f.Sim.SetSpeed(clsim.Speed{})
					if given := commandsDespite(f, name, jobs...); given > transfers/4 {
						f.Errorf("the driver got %d commands", given)
					}
				})
			})
		}
	}
}

// A goroutine that is blocked in the driver takes a thread, and Go aborts at 10,000 of those.
func TestFewGoroutinesWaitInTheDriver(t *testing.T) {
	const callers, few = 150, 16
	nothing := func(unsafe.Pointer, []flow.Mem) error { return nil }
	for name, prepare := range map[string]func(f *simtest.Fixture) (call func() (io.Closer, error)){
		"New": func(f *simtest.Fixture) func() (io.Closer, error) {
			return func() (io.Closer, error) { return clmem.New[uint32](f.Dev, 1) }
		},
		"From": func(f *simtest.Fixture) func() (io.Closer, error) {
			return func() (io.Closer, error) { return clmem.From(f.Dev, []uint32{1}) }
		},
		"NewPinned": func(f *simtest.Fixture) func() (io.Closer, error) {
			return func() (io.Closer, error) { return clmem.NewPinned[uint32](f.Dev, 1) }
		},
		"NewImage2D": func(f *simtest.Fixture) func() (io.Closer, error) {
			return func() (io.Closer, error) { return clmem.NewImage2D[uint32](f.Dev, 1, 1) }
		},
		"Close of a wrapped buffer": func(f *simtest.Fixture) func() (io.Closer, error) {
			x := f.Keep(clmem.Wrap(f.Dev, make([]uint32, 16)))
			return func() (io.Closer, error) { return x, x.Close() }
		},
		"Run": func(f *simtest.Fixture) func() (io.Closer, error) {
			x := f.Buffer("x", 1)
			return func() (io.Closer, error) { return x, flow.Run(f.Context(), flow.Fill(x, 1)) }
		},
		"Native": func(f *simtest.Fixture) func() (io.Closer, error) {
			x := f.Buffer("x", 1)
			return func() (io.Closer, error) { return x, flow.Run(f.Context(), flow.Native("nothing", nothing, x)) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			simtest.OnModel(t, clsim.Discrete, func(f *simtest.Fixture) {
				calls := make([]func() (io.Closer, error), callers)
				for i := range calls {
					calls[i] = prepare(f)
				}
				release := f.Hold(everything)
				var goroutines sync.WaitGroup
				for _, call := range calls {
					goroutines.Go(func() {
						if object, err := call(); err != nil || object.Close() != nil {
							f.Error(err)
						}
					})
				}
				if simtest.Settle(); f.Sim.Stats().Waiting == 0 || f.Sim.Stats().Waiting > few {
					f.Errorf("%d goroutines wait in the driver, want from 1 to %d", f.Sim.Stats().Waiting, few)
				}
				release()
				goroutines.Wait()
			})
		})
	}
}

func TestCallsThatNeverBlockLeaveTheDriverToOthers(t *testing.T) {
	var mu sync.Mutex
	made := map[int][]string{} // by goroutine
	watch := cltest.Wrap(func(d cl.Driver) cl.Driver {
		return cl.Around(d, func(name string, call func() error) error {
			mu.Lock()
			made[clsim.Goroutine()] = append(made[clsim.Goroutine()], name)
			mu.Unlock()
			return call()
		})
	})
	onPlainModels(t, func(f *simtest.Fixture) {
		calls := func(what string, do func()) {
			simtest.Settle()
			var caller sync.WaitGroup
			caller.Go(func() {
				do()
				mu.Lock()
				defer mu.Unlock()
				if names := made[clsim.Goroutine()]; len(names) > 0 {
					f.Errorf("%s made %d driver calls, the first of them %s", what, len(names), names[0])
				}
			})
			caller.Wait()
		}
		x, y := f.Buffer("x", 8), f.Buffer("y", 8)
		_, unmap := f.Claim(x, flow.ForUpdate)
		behind := f.Start(slices.Repeat([]flow.Command{flow.Fill(x, 1)}, 300)...)
		calls("Unmap", unmap)
		f.Must(f.Wait(behind))

		// The Fill of y is behind nothing but a command that is then dropped.
		_, unmap = f.Claim(x, flow.ForUpdate)
		ctx, cancel := context.WithCancel(cltest.Context(f))
		_, err := flow.Start(ctx, flow.Copy(x, y))
		f.Must(err)
		f.Start(flow.Fill(y, 1))
		calls("cancelling", cancel)
		unmap()

		pinned, err := clmem.NewPinned[uint32](f.Dev, 8)
		f.Own(pinned, err)
		image, err := clmem.NewImage2D[uint32](f.Dev, 2, 2)
		f.Own(image, err)
		for name, object := range map[string]io.Closer{
			"a buffer": y, "a Sub": f.Keep(x.Sub(0, 4)), "a wrapped buffer": f.Keep(clmem.Wrap(f.Dev, make([]uint32, 8))),
			"a Pinned": pinned, "an image": image, "a program": f.Program,
		} {
			calls("Close of "+name, func() { _ = object.Close() })
		}
	}, watch)
}
