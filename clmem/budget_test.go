package clmem_test

import (
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/cltest"
)

func TestBudgetNamesTheLargestLiveBuffers(t *testing.T) {
	d := cltest.Open(t, clmem.Budget(300))
	var buffers []*clmem.Buffer[byte]
	for i := 1; i <= 7; i++ {
		buffers = append(buffers, must(clmem.New[byte](d, 10*i, clmem.Name(fmt.Sprint("b", i)))))
	}
	err := errorOf(clmem.New[byte](d, 21, clmem.Name("last")))
	fails(t, err, clmem.ErrBudget)
	equal(t, "the error", err.Error(), "clmem: new buffer last of 21 uint8: over the memory budget: "+
		"21 bytes on top of 280 live would pass the budget of 300; "+
		"largest live buffers: b7 (70 bytes), b6 (60 bytes), b5 (50 bytes), b4 (40 bytes), b3 (30 bytes)")

	buffers = append(buffers, must(clmem.New[byte](d, 20)))
	for _, b := range buffers {
		check(t, b.Close())
	}
	check(t, errorOf(clmem.New[byte](d, 300)))
}

func TestEveryKindOfMemoryCountsAgainstTheBudget(t *testing.T) {
	d := cltest.Open(t, clmem.Budget(15))
	fails(t, errorOf(clmem.From(d, make([]int32, 4))), clmem.ErrBudget, "none")
	fails(t, errorOf(clmem.Wrap(d, make([]int32, 4))), clmem.ErrBudget)
	fails(t, errorOf(clmem.New[int32](d, 4, clmem.HostMemory())), clmem.ErrBudget)
	fails(t, errorOf(clmem.NewPinned[int32](d, 4)), clmem.ErrBudget)
	if d.Info().Images {
		fails(t, errorOf(clmem.NewImage2D[[4]uint8](d, 2, 2)), clmem.ErrBudget)
	}
}

func TestAllocationsStopAtTheDevicesMemory(t *testing.T) {
	d := cltest.Open(t, cltest.Discrete(), cltest.Describe(func(info *cl.DeviceInfo) { info.Memory = 100 }))
	defer must(clmem.New[byte](d, 60, clmem.Name("first"))).Close()
	fails(t, errorOf(clmem.New[byte](d, 41)), clmem.ErrBudget, "the device's memory of 100", "first (60 bytes)")
	check(t, errorOf(clmem.New[byte](d, 200, clmem.HostMemory())))
}

func TestUsageFollowsAllocations(t *testing.T) {
	d := cltest.Open(t)
	is := func(live, peak int64, buffers map[string]int64) {
		t.Helper()
		if u := d.Usage(); u.Live != live || u.Peak != peak || !maps.Equal(u.Buffers, buffers) {
			t.Errorf("Usage is %+v, want %d, %d and %v", u, live, peak, buffers)
		}
	}
	is(0, 0, nil)
	a, b := must(clmem.New[int32](d, 10, clmem.Name("twin"))), must(clmem.New[int32](d, 5, clmem.Name("twin")))
	c := must(clmem.New[byte](d, 7, clmem.Name("other")))
	is(67, 67, map[string]int64{"twin": 60, "other": 7})
	check(t, a.Close())
	is(27, 67, map[string]int64{"twin": 20, "other": 7})
	check(t, b.Close())
	check(t, c.Close())
	is(0, 67, nil)
}

func TestConcurrentAllocationsNeverPassTheBudget(t *testing.T) {
	d := cltest.Open(t, clmem.Budget(500))
	var granted atomic.Int32
	var wg sync.WaitGroup
	buffers := make([]*clmem.Buffer[byte], 16)
	for i := range buffers {
		wg.Go(func() {
			var err error
			if buffers[i], err = clmem.New[byte](d, 100); err != nil {
				fails(t, err, clmem.ErrBudget)
			} else {
				granted.Add(1)
			}
		})
	}
	wg.Wait()
	equal(t, "the number granted", granted.Load(), 5)
	equal(t, "Peak", d.Usage().Peak, 500)
	for _, b := range buffers {
		check(t, b.Close())
	}
}
