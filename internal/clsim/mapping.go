package clsim

import (
	"bytes"

	"github.com/clflow/clflow/internal/cl"
)

// mapping lasts from the enqueueing of a map until that of its unmap.
type mapping struct {
	memory       *memory
	flags        cl.MapFlags
	device, host []byte
	private      bool // host is a copy that only this mapping has
	made         *command

	offset   int
	entry    *mapEntry
	copiesAs *mapping // whose length and mode the driver goes by; mostly its own
}

func (p *mapping) writes() bool { return p.flags != cl.MapRead }

func (p *mapping) isCopy() bool { return address(p.host) != address(p.device) }

func (m *memory) mapping(offset, size int, flags cl.MapFlags) *mapping {
	p := &mapping{memory: m, flags: flags, device: part(m.data, offset, size), offset: offset}
	p.copiesAs = p
	switch model := m.context.model; {
	case m.wrapped != nil:
		p.host = part(m.wrapped, offset, size)
	case traits[model].sharesMemory || m.flags&cl.AllocHostPtr != 0 && model != Rusticl:
		p.host = p.device
	default:
		p.host, p.private = poisoned(size), true
	}
	return p
}

func (p *mapping) fetch() {
	switch {
	case p.flags == cl.MapInvalidate:
		poison(p.host)
	case p.private:
		copy(p.host, p.device)
	case p.memory.wrapped != nil:
		p = p.copiesAs
		// The holder of another mapping may be reading the words that are current.
		for i := 0; i < len(p.host); i += align {
			if end := min(i+align, len(p.host)); !bytes.Equal(p.host[i:end], p.device[i:end]) {
				copy(p.host[i:end], p.device[i:end])
			}
		}
	}
}

func (p *mapping) store() {
	if as := p.copiesAs; as.writes() && as.isCopy() {
		copy(as.device, as.host)
	}
	if p.private {
		poison(p.host)
	}
}

func (s *Sim) planMap(c *command, args *cl.Command) {
	p := s.use(c, args.Dst).mapping(args.To.Offset, args.Size[0], args.Map)
	model := p.memory.context.model
	p.made, c.mapping, c.Bytes = c, p, len(p.host)
	c.Blocks = model == IntelXe && (p.isCopy() || len(c.waits) > 0)
	if p.isCopy() && p.flags != cl.MapInvalidate {
		c.load = load{engine: downloads, bytes: c.Bytes}
	}
	c.touch(access{writes: p.writes()}, p.device)
	c.work = func() {
		if model == CLVK {
			recorded := p.enter()
			if recorded != p {
				s.report("two mappings at one offset abort clvk: %v", c)
			}
		}
		p.fetch()
	}
}

func (s *Sim) planUnmap(c *command, args *cl.Command) {
	m := s.use(c, args.Dst)
	// Read mappings may share an address, and then nothing tells them apart. The longest is the least
	// likely to be taken for a use while mapped later.
	for _, p := range s.mappings {
		if p.memory == m && address(p.host) == uintptr(args.Host) && (c.mapping == nil || len(p.host) > len(c.mapping.host)) {
			c.mapping = p
		}
	}
	p := c.mapping
	require(p != nil, "the address is not mapped")
	c.Bytes, c.work = len(p.host), p.store
	if p.writes() && p.isCopy() {
		c.load = load{engine: uploads, bytes: c.Bytes}
	}
	if p.writes() {
		c.touch(access{writes: true}, p.device)
	}
	if p.writes() || p.private {
		c.touch(access{writes: true, onHost: true}, p.host)
	}
}
