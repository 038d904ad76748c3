package ops_test

import (
	"sync/atomic"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/algo"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/cltest"
)

func TestAStoreOfWholeGroupsTakesOneLaunch(t *testing.T) {
	var launches atomic.Int64
	f := setUp(t, cltest.Wrap(func(d cl.Driver) cl.Driver {
		return cl.Around(d, func(name string, call func() error) error {
			if name == cl.OpKernel.String() {
				launches.Add(1)
			}
			return call()
		})
	}))
	wants := map[int]int64{512: 1, 513: 2}
	if algo.TuningOf(f.dev).GPU {
		wants[513] = 1 // the launch is rounded up
	}
	for n, want := range wants {
		cmd := ops.Store(clmem.Temp[int64](f.dev, n), ops.Map[int64](ops.Map[int64](ops.Range(n), "x + 1"), "x * 2"))
		launches.Store(0)
		if f.check(flow.Run(cltest.Context(t), cmd)); launches.Load() != want {
			t.Errorf("%d elements took %d launches, want %d", n, launches.Load(), want)
		}
	}
}
