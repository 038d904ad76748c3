package algo

import (
	"container/list"
	"math/bits"
	"reflect"
	"sync"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/engine"
)

// Tuning is how work is cut up for a device.
type Tuning struct {
	GPU       bool // which family of kernels runs
	Group     int  // on a GPU, the most work-items in a group: a power of two
	MinBlock  int  // a block is worth a work-group of its own from this many elements
	MaxBlocks int
	Resident  int // on a GPU, the groups that run at once
	Points    int // the longest column that an FFT transforms in one pass
	Bucket    int // on a CPU, the records that a sort aims to put in a bucket
	Bins      int // on a GPU, the most groups that GroupBy counts in local memory
	Programs  int // how many compiled shapes are kept
}

// DefaultTuning returns what suits a device, for the given family of kernels.
func DefaultTuning(d *clmem.Device, gpu bool) Tuning {
	opened, _ := engine.DeviceOf(d)
	info := d.Info()
	t := Tuning{
		GPU: gpu, Group: 1, MinBlock: 1 << 14, MaxBlocks: min(32*info.ComputeUnits, 1024),
		Points: 2048, Bucket: 1 << 13, Programs: 256,
	}
	if gpu {
		t.Group = min(256, floorPowerOfTwo(info.MaxLocal))
		if opened.Backend.Quirks.Has(cl.SmallGroups) {
			t.Group = 32
		}
		room := int(min(info.LocalMemory, localBytes))
		t.MinBlock = maxShare * t.Group
		t.Resident = min(8*info.ComputeUnits, 2048)
		// Several waves of groups keep the last from mattering. A small device gets as many, which keeps their loops short.
		t.MaxBlocks = max(4*t.Resident, min(1<<18/t.Group, 1<<13))
		t.Bins, t.Points = room/4, room/16
	}
	return t
}

// device is what the operations keep for each open device.
type device struct {
	*clmem.Device
	Tuning
	info   clmem.DeviceInfo
	opened *engine.Device

	mu       sync.Mutex
	programs map[string]*list.Element // by shape
	recent   list.List                // of *compiled, the last used first

	others sync.Map // see Built
}

// deviceOf takes a device that came from Open.
func deviceOf(d *clmem.Device) *device {
	opened, _ := engine.DeviceOf(d)
	if opened.Operations.Load() == nil {
		info := d.Info()
		gpu := info.Kind != "cpu" || opened.Backend.Quirks.Has(cl.ShortLoops)
		opened.Operations.CompareAndSwap(nil, &device{
			Device: d, Tuning: DefaultTuning(d, gpu), info: info, opened: opened, programs: map[string]*list.Element{},
		})
	}
	return opened.Operations.Load().(*device)
}

// Tune replaces the tuning of a device that has made no operation yet. It is for tests, which reach
// either family on any device, and every boundary between blocks with few elements.
func Tune(d *clmem.Device, t Tuning) { deviceOf(d).Tuning = t }

// compiled is a shape's program, or why it has none.
type compiled struct {
	shape   string
	once    sync.Once
	program *program
	err     error
}

// compiled returns the program for a shape. Only callers that want the same shape wait for its build.
func (d *device) compiled(shape []byte, build func() (*program, error)) (*program, error) {
	d.mu.Lock()
	place, ok := d.programs[string(shape)]
	if ok {
		d.recent.MoveToFront(place)
	} else {
		fresh := &compiled{shape: string(shape)}
		place = d.recent.PushFront(fresh)
		d.programs[fresh.shape] = place
		if d.recent.Len() > d.Programs {
			// Commands may still use the program. It is closed when the last of them is collected.
			d.forget(d.recent.Back())
		}
	}
	d.mu.Unlock()

	c := place.Value.(*compiled)
	c.once.Do(func() {
		c.program, c.err = build()
		if c.err != nil { // a compiler that lacks descriptors or memory may blame the source
			d.mu.Lock()
			defer d.mu.Unlock()
			d.forget(place)
		}
	})
	return c.program, c.err
}

func (d *device) forget(place *list.Element) {
	if shape := place.Value.(*compiled).shape; d.programs[shape] == place {
		delete(d.programs, shape)
		d.recent.Remove(place)
	}
}

// split cuts n positions into at most the given number of blocks, and at least one.
func (d *device) split(n, most int) (block, blocks int) {
	block = divideUp(n, max(most, 1))
	switch {
	case !d.GPU:
		block = max(roundUp(block, d.grain()), d.MinBlock)
	case block > d.MinBlock:
		block = roundUp(block, d.MinBlock)
	default: // less than a tile, if whole tiles would leave compute units idle
		block = min(roundUp(max(block, divideUp(n, d.Resident), 1), d.Group), d.MinBlock)
	}
	return block, max(divideUp(n, block), 1)
}

// grain divides the lengths of blocks on a CPU, so that each starts on a cache line.
func (d *device) grain() int { return min(d.MinBlock, 256) }

// strip is how many totals of a type a CPU keeps in its nearest cache.
func (d *device) strip(total reflect.Type) int { return max(d.MinBlock/max(int(total.Size()), 1), 1) }

// stretch is how many floats are added in a row on a CPU, before their sum joins a greater one.
func (d *device) stretch() int { return max(d.MinBlock/16, 1) }

func floorPowerOfTwo(n int) int { return 1 << (bits.Len(uint(max(n, 1))) - 1) }
func divideUp(n, by int) int    { return (n + by - 1) / by }
func roundUp(n, to int) int     { return divideUp(n, to) * to }
