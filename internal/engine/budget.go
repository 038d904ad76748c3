package engine

import (
	"cmp"
	"container/heap"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/errs"
)

// budget counts a device's allocations.
type budget struct {
	live        charges
	bytes, peak int64
	onDevice    int64 // the part of bytes that is in the device's own memory

	closing      map[*Memory]struct{} // closed, but still in use
	closingBytes int64
}

// charge is one allocation's entry in the budget. Its zero value has none.
type charge struct {
	name            string
	bytes, onDevice int64
	slot            int // 1 + its index among the live ones
}

// charges is a heap, so that an error can name the largest without looking at them all.
type charges []*charge

func larger(a, b *charge) int {
	return cmp.Or(cmp.Compare(b.bytes, a.bytes), cmp.Compare(a.name, b.name))
}

func (c charges) Len() int           { return len(c) }
func (c charges) Less(i, j int) bool { return larger(c[i], c[j]) < 0 }

func (c charges) Swap(i, j int) {
	c[i], c[j] = c[j], c[i]
	c[i].slot, c[j].slot = i+1, j+1
}

func (c *charges) Push(x any) {
	added, _ := x.(*charge)
	*c = append(*c, added)
	added.slot = len(*c)
}

func (c *charges) Pop() any {
	*c = slices.Delete(*c, len(*c)-1, len(*c))
	return nil
}

func (d *Device) inOwnMemory(flags cl.MemFlags) bool {
	return flags&(cl.AllocHostPtr|cl.UseHostPtr) == 0 || d.Backend.Info.Unified
}

// roomFor returns how many more bytes with these flags may be allocated. Drivers that
// overcommit would accept more than the device has, and the process would die at first use.
func (d *Device) roomFor(flags cl.MemFlags) int64 {
	room := d.config.Budget - d.budget.bytes
	if d.inOwnMemory(flags) {
		return min(room, d.Backend.Info.Memory-d.budget.onDevice)
	}
	return room
}

// spareFor is roomFor, less what the blocks in use were rounded up by. Idle blocks must fit in it.
func (d *Device) spareFor(flags cl.MemFlags) int64 { return d.roomFor(flags) - d.temps.slack }

// HasBudget reports whether the user has set one. It needs no lock.
func (d *Device) HasBudget() bool { return d.config.Budget < math.MaxInt64 }

// Room returns how many more bytes may be allocated on the device.
func (d *Device) Room() int64 {
	lock()
	defer unlock()
	return d.roomFor(0)
}

// CheckSize refuses what no buffer of the device can hold. It needs no lock.
func (d *Device) CheckSize(bytes int) error {
	if limit := d.Backend.Info.MaxAlloc; int64(bytes) > limit {
		return errs.Invalidf("%d bytes are more than the device's MaxAlloc of %d", bytes, limit)
	}
	return nil
}

// reserve fails at once instead of waiting for room, which only the caller could make.
func (d *Device) reserve(m *Memory) error {
	size, room := int64(m.Bytes), d.roomFor(m.Flags)
	if err := d.CheckSize(m.Bytes); err != nil {
		return err
	}
	if size > room {
		return d.overdrawn(size, m.Flags)
	}
	d.pool.Trim(d.spareFor(m.Flags) - size)
	d.spend(&m.charge, m.Name, size, m.Flags)
	return nil
}

func (d *Device) spend(c *charge, name string, size int64, flags cl.MemFlags) {
	*c = charge{name: name, bytes: size}
	if d.inOwnMemory(flags) {
		c.onDevice = size
	}
	heap.Push(&d.budget.live, c)
	d.budget.bytes += c.bytes
	d.budget.onDevice += c.onDevice
}

func (b *budget) notePeak() { b.peak = max(b.peak, b.bytes) }

// noteClosing is told when memory is closed while in use, and again when it is freed.
func (b *budget) noteClosing(m *Memory, closing bool) {
	_, was := b.closing[m]
	b.closingBytes += int64(changeOf(was, closing)) * m.charge.bytes
	if closing {
		b.closing[m] = struct{}{}
	} else {
		delete(b.closing, m)
	}
}

func (d *Device) refund(c *charge) {
	b := &d.budget
	if c.slot == 0 {
		return
	}
	heap.Remove(&b.live, c.slot-1)
	b.bytes -= c.bytes
	b.onDevice -= c.onDevice
	*c = charge{}
	d.pokePool()
}

func (d *Device) overdrawn(size int64, flags cl.MemFlags) error {
	b := &d.budget
	used, what, limit := b.bytes, "the budget", d.config.Budget
	if size <= limit-used && d.inOwnMemory(flags) {
		used, what, limit = b.onDevice, "the device's memory", d.Backend.Info.Memory
	}
	// A heap's n largest are in its first n levels.
	const named = 5
	largest := slices.SortedFunc(slices.Values(b.live[:min(len(b.live), 1<<named-1)]), larger)
	names := make([]string, 0, named)
	for _, c := range largest[:min(len(largest), named)] {
		names = append(names, fmt.Sprintf("%s (%d bytes)", c.name, c.bytes))
	}
	return fmt.Errorf("%w: %d bytes on top of %d live would pass %s of %d; largest live buffers: %s",
		errs.ErrBudget, size, used, what, limit, cmp.Or(strings.Join(names, ", "), "none"))
}

// Usage returns the bytes allocated now, the most that ever were, and those of now by name.
func (d *Device) Usage() (live, peak int64, byName map[string]int64) {
	lock()
	defer unlock()
	byName = make(map[string]int64, len(d.budget.live))
	for _, c := range d.budget.live {
		byName[c.name] += c.bytes
	}
	return d.budget.bytes, max(d.budget.peak, d.budget.bytes), byName
}
