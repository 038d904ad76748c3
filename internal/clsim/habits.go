package clsim

import (
	"bytes"
	"slices"
	"unsafe"

	"github.com/clflow/clflow/internal/cl"
)

// This file has the habits of the vendors' models that take more than a line.

const (
	forceHostMemory cl.MemFlags = 1 << 20 // CL_MEM_FORCE_HOST_MEMORY_INTEL
	cacheLine                   = 64
	copiedAside                 = 64 << 10 // the largest pageable upload for which NVIDIA does not wait
	brokenFill                  = 2 << 30
)

// usesInPlace reports whether a buffer that wraps host works on those very bytes, and not on a cache of them.
func (m Model) usesInPlace(host []byte) bool {
	return m == Unified || m == Apple || m == IntelXe && address(host)%cacheLine == 0 && len(host)%cacheLine == 0
}

func (m *memory) deviceBytes() int {
	onHost := m.flags&(cl.AllocHostPtr|cl.UseHostPtr) != 0 && (m.context.model != IntelArc || m.flags&forceHostMemory != 0)
	if onHost || m.root != m {
		return 0
	}
	return m.size
}

// isPinned reports whether the context's driver knows the memory as its own, and so moves it without staging.
func (s *Sim) isPinned(c *context, host unsafe.Pointer) bool {
	return slices.ContainsFunc(s.mappings, func(p *mapping) bool {
		locked := c.model.isIntel() || p.memory.flags&cl.AllocHostPtr != 0 && !p.private
		return locked && p.memory.context == c && overlap(p.host, bytesAt(host, 1))
	})
}

// stageTransfer gives a transfer with pageable memory its model's habits. It may replace the rows of from.
func (c *command) stageTransfer(from [][]byte, toHost bool) {
	switch model := c.queue.context.model; {
	case model == NVIDIA:
		c.Blocks = toHost || c.Bytes > copiedAside
	case model.isIntel() && toHost:
		c.Blocks = c.Op == cl.OpRead
	case model.isIntel() && len(c.waits) == 0:
		for i := range from {
			from[i] = bytes.Clone(from[i])
		}
	}
}

// shortCut returns the places of a rectangle as Rusticl moves it. Its test for contiguous rows compares the wrong side.
func shortCut(to, from cl.Place, size [3]int) (_, _ cl.Place) {
	if to.RowPitch == from.RowPitch && size[1] == from.RowPitch {
		to.RowPitch = size[0]
		from.RowPitch = size[0]
	}
	return to, from
}

// mapEntry is a driver's own record of what is mapped at one offset of a memory object.
type mapEntry struct {
	first *mapping
	users int
}

// enter adds the mapping to the record at its offset, and returns the mapping that began the record.
func (p *mapping) enter() *mapping {
	m := p.memory
	if m.entries[p.offset] == nil {
		m.entries[p.offset] = &mapEntry{first: p}
	}
	p.entry = m.entries[p.offset]
	p.entry.users++
	return p.entry.first
}

func (p *mapping) leave() {
	if p.entry == nil {
		return
	}
	p.entry.users--
	if p.entry.users == 0 {
		delete(p.memory.entries, p.offset)
	}
}
