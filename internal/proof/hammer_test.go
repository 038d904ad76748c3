package proof

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/clsim"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/simtest"
)

func increment(_ context.Context, data []uint32) error {
	for i := range data {
		data[i]++
	}
	return nil
}

// counter adds one to x by way of another device, a shared host slice and a host function,
// and reads the sum. Were another job to come between its commands, a count would repeat.
func counter(x, far *clmem.Buffer[uint32], shared, sum []uint32) flow.Command {
	return flow.Group("count", flow.Read(shared, x), flow.Write(far, shared),
		flow.MapFunc(far, flow.ForUpdate, increment), flow.Copy(x, far), flow.Read(sum, x))
}

const (
	hammers = 8
	blows   = 10
)

// hammer has many goroutines count on the same buffers, and returns how often each count was seen.
// A goroutine stops at its first error.
func hammer(ctx context.Context, x, far *clmem.Buffer[uint32]) (seen map[uint32]int, failures []error) {
	var mu sync.Mutex
	var wg sync.WaitGroup
	seen, shared := map[uint32]int{}, make([]uint32, 1)
	for range hammers {
		wg.Go(func() {
			sum := make([]uint32, 1)
			count := counter(x, far, shared, sum)
			for range blows {
				err := flow.Run(ctx, count)
				mu.Lock()
				if err == nil {
					seen[sum[0]]++
				} else {
					failures = append(failures, err)
				}
				if mu.Unlock(); err != nil {
					return
				}
			}
		})
	}
	wg.Wait()
	return seen, failures
}

// With no interruption every count is seen once. With one, the counts before it are, and the errors name it.
func TestConcurrentStartsEnterWholeUntilInterrupted(t *testing.T) {
	errEnough := errors.New("enough")
	type scene struct {
		devices [2]*clmem.Device
		x       *clmem.Buffer[uint32]
		cancel  context.CancelCauseFunc
	}
	for name, test := range map[string]struct {
		interrupt func(scene)
		cause     error
	}{
		"never":         {func(scene) {}, nil},
		"cancel":        {func(s scene) { s.cancel(errEnough) }, errEnough},
		"close buffer":  {func(s scene) { _ = s.x.Close() }, clmem.ErrClosed},
		"close near":    {func(s scene) { _ = s.devices[0].Close() }, clmem.ErrClosed},
		"close the far": {func(s scene) { _ = s.devices[1].Close() }, clmem.ErrClosed}, // it may name a running MapFunc
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range 16 {
				synctest.Test(t, func(t *testing.T) {
					f := &simtest.Fixture{T: t, Sim: simtest.NewSim(uint64(seed))}
					t.Cleanup(func() { f.Must(errors.Join(f.Sim.Misuse(), simtest.LeaksInBubble())) })
					var s scene
					var buffers [2]*clmem.Buffer[uint32]
					for i, model := range []int{seed, seed / 4} {
						f.Dev = cltest.Open(t, simtest.On(f.Sim, clsim.Models[model%len(clsim.Models)], clmem.MaxJobs(1+seed%5))...)
						s.devices[i], buffers[i] = f.Dev, f.Buffer("counter", 1)
					}
					ctx, cancel := context.WithCancelCause(cltest.Context(t))
					defer cancel(nil)
					s.x, s.cancel = buffers[0], cancel

					var over atomic.Bool
					var interrupter sync.WaitGroup
					interrupter.Go(func() {
						for test.cause != nil && f.Sim.Stats().Commands < 5+7*seed && !over.Load() {
							runtime.Gosched()
						}
						test.interrupt(s)
					})
					seen, failures := hammer(ctx, buffers[0], buffers[1])
					over.Store(true)
					interrupter.Wait()

					for _, err := range failures {
						f.WantError(err, test.cause)
					}
					for count := range uint32(len(seen)) {
						if seen[count+1] != 1 {
							t.Fatalf("seed %d: the counts were seen this often: %v", seed, seen)
						}
					}
				})
			}
		})
	}
}
