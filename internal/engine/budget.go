package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/clflow/clflow/internal/cl"
)

// ledger counts a device's allocations.
type ledger struct {
	live        map[*Memory]struct{}
	bytes, peak int64
	onDevice    int64 // the part of bytes that is in the device's own memory
}

// reserve fails at once instead of waiting for room, which only the caller could make.
func (d *Device) reserve(m *Memory) error {
	size, l := int64(m.Bytes), &d.ledger
	switch {
	case size > d.Info.MaxAlloc:
		return Invalidf("%d bytes are more than the device's MaxAlloc of %d", size, d.Info.MaxAlloc)
	case size > d.config.Budget-l.bytes:
		return l.overdrawn(size, l.bytes, "the budget", d.config.Budget)
	case m.deviceBytes() > d.Info.Memory-l.onDevice:
		// Drivers that overcommit would accept it, and the process would die at first use.
		return l.overdrawn(size, l.onDevice, "the device's memory", d.Info.Memory)
	}
	l.live[m] = struct{}{}
	l.bytes += size
	l.onDevice += m.deviceBytes()
	return nil
}

func (l *ledger) refund(m *Memory) {
	delete(l.live, m)
	l.bytes -= int64(m.Bytes)
	l.onDevice -= m.deviceBytes()
}

func (m *Memory) deviceBytes() int64 {
	if m.Flags&(cl.AllocHostPtr|cl.UseHostPtr) != 0 && !m.device.Info.Unified {
		return 0
	}
	return int64(m.Bytes)
}

func (l *ledger) overdrawn(size, used int64, what string, limit int64) error {
	const named = 5
	largest := slices.SortedFunc(maps.Keys(l.live), func(a, b *Memory) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Name, b.Name))
	})
	names := make([]string, 0, named)
	for _, m := range largest[:min(len(largest), named)] {
		names = append(names, fmt.Sprintf("%s (%d bytes)", m.Name, m.Bytes))
	}
	return fmt.Errorf("%w: %d bytes on top of %d live would pass %s of %d; largest live buffers: %s",
		ErrBudget, size, used, what, limit, cmp.Or(strings.Join(names, ", "), "none"))
}

// Usage returns the bytes allocated now, the most that ever were, and those of now by name.
func (d *Device) Usage() (live, peak int64, byName map[string]int64) {
	lock()
	defer unlock()
	byName = make(map[string]int64, len(d.ledger.live))
	for m := range d.ledger.live {
		byName[m.Name] += int64(m.Bytes)
	}
	return d.ledger.bytes, max(d.ledger.peak, d.ledger.bytes), byName
}
