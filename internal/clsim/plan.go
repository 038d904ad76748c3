package clsim

import (
	"bytes"
	"math/bits"
	"slices"

	"github.com/clflow/clflow/internal/cl"
)

// access is bytes that a command touches. Addresses tell all memory apart, the device's and the host's.
type access struct {
	data           []byte
	writes, onHost bool
}

func (c *command) touch(how access, pieces ...[]byte) {
	for _, how.data = range pieces {
		c.accesses = append(c.accesses, how)
	}
}

func (s *Sim) use(c *command, handle cl.Mem) *memory {
	m := find[memory](s, handle)
	require(m.context == c.queue.context, "the memory belongs to another context")
	c.memories = append(c.memories, m)
	return m
}

// plan checks the arguments, and works out what the command touches and does. It changes nothing else.
func (s *Sim) plan(c *command, args *cl.Command) {
	switch args.Op {
	case cl.OpMarker:
		c.work = func() {}
	case cl.OpKernel:
		s.planKernel(c, args.Kernel, args.Range)
	case cl.OpMap:
		s.planMap(c, args)
	case cl.OpUnmap:
		s.planUnmap(c, args)
	case cl.OpFill:
		size := len(args.Pattern)
		require(bits.OnesCount(uint(size)) == 1 && size <= 128, "the pattern's size is not a power of two up to 128")
		require(args.To.Offset%size == 0 && args.Size[0]%size == 0, "the range is not a multiple of the pattern")
		c.fill(bytes.Clone(args.Pattern), part(s.use(c, args.Dst).data, args.To.Offset, args.Size[0]))
	case cl.OpZeroImage:
		c.fill([]byte{0}, s.use(c, args.Dst).pixels(args.Origin, args.Size)...)
	case cl.OpCopyToImage:
		to := s.use(c, args.Dst).pixels(args.Origin, args.Size)
		c.move(to, packed(s.use(c, args.Src).data, args.From.Offset, to), false, false)
	case cl.OpCopyFromImage:
		from := s.use(c, args.Src).pixels(args.Origin, args.Size)
		c.move(packed(s.use(c, args.Dst).data, args.To.Offset, from), from, false, false)
	default:
		s.planTransfer(c, args)
	}
}

// packed cuts data from offset on into rows like the given ones.
func packed(data []byte, offset int, like [][]byte) [][]byte {
	width := len(like[0])
	return slices.Collect(slices.Chunk(part(data, offset, width*len(like)), width))
}

func (c *command) fill(pattern []byte, pieces ...[]byte) {
	c.touch(access{writes: true}, pieces...)
	c.Bytes = len(pieces) * len(pieces[0])
	c.work = func() {
		for _, piece := range pieces {
			repeat(piece, pattern)
		}
	}
}

func (c *command) move(to, from [][]byte, toHost, fromHost bool) {
	c.touch(access{onHost: fromHost}, from...)
	for _, row := range to {
		require(!slices.ContainsFunc(from, func(source []byte) bool { return overlap(row, source) }), "source and destination overlap")
	}
	c.touch(access{writes: true, onHost: toHost}, to...)
	c.Bytes = len(to) * len(to[0])
	c.work = func() {
		for i := range to {
			copy(to[i], from[i])
		}
	}
}

func (s *Sim) planTransfer(c *command, args *cl.Command) {
	op, size := args.Op, args.Size
	rect := op == cl.OpWriteRect || op == cl.OpReadRect || op == cl.OpCopyRect
	toHost, fromHost := op == cl.OpRead || op == cl.OpReadRect, op == cl.OpWrite || op == cl.OpWriteRect
	side := func(handle cl.Mem, at cl.Place, onHost bool, forbidden cl.MemFlags) [][]byte {
		var data []byte
		switch {
		case !onHost:
			m := s.use(c, handle)
			require(!toHost && !fromHost || m.flags&(forbidden|cl.HostNoAccess) == 0, "the flags forbid the host this access")
			data = m.data
		case !rect:
			return [][]byte{bytesAt(args.Host, size[0])}
		default:
			data = bytesAt(args.Host, at.Offset+(size[2]-1)*at.SlicePitch+(size[1]-1)*at.RowPitch+size[0])
			require(c.queue.context.model != Remote || len(data) == size[0]*size[1]*size[2], "padded host pitches give wrong data on PoCL-Remote")
		}
		if rect {
			return rows(data, at, size)
		}
		return [][]byte{part(data, at.Offset, size[0])}
	}
	c.move(side(args.Dst, args.To, toHost, cl.HostReadOnly), side(args.Src, args.From, fromHost, cl.HostWriteOnly), toHost, fromHost)

	// NVIDIA copies a small upload aside, and otherwise waits unless the memory is its own.
	if c.queue.context.model == NVIDIA && (toHost || fromHost && c.Bytes > 64<<10) {
		c.blocks = !slices.ContainsFunc(s.mappings, func(p *mapping) bool { return overlap(p.host, bytesAt(args.Host, 1)) })
	}
}

func (s *Sim) planMap(c *command, args *cl.Command) {
	p := s.use(c, args.Dst).mapping(args.To.Offset, args.Size[0], args.Map)
	p.made, c.mapping, c.Bytes, c.work = c, p, len(p.host), p.fetch
	c.touch(access{writes: p.writes()}, p.device)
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
	if p.writes() {
		c.touch(access{writes: true}, p.device)
	}
	if p.writes() || p.private {
		c.touch(access{writes: true, onHost: true}, p.host)
	}
}

// check reports what is wrong with enqueueing the command now.
func (s *Sim) check(c *command) {
	for _, q := range s.queues {
		for i := len(q.unseen) - 1; i >= 0 && q.unseen[i].seq > c.after.of(q); i-- {
			if other := q.unseen[i]; c.conflicts(other) {
				s.report("unordered: %v conflicts with %v, and does not wait for it", c, other)
			}
		}
	}
	for _, p := range s.mappings {
		if c.Op == cl.OpUnmap && p.memory.root == c.mapping.memory.root && !p.made.seen() {
			s.report("early unmap: %v while %v of the same allocation is unfinished", c, p.made)
		}
		for _, a := range c.accesses {
			if p != c.mapping && !a.onHost && (a.writes || p.writes()) && overlap(a.data, p.device) {
				s.report("use while mapped: %v touches the bytes of %v", c, p.made)
			}
		}
	}
}

func (c *command) conflicts(other *command) bool {
	for _, a := range c.accesses {
		for _, b := range other.accesses {
			if (a.writes || b.writes) && overlap(a.data, b.data) {
				return true
			}
		}
	}
	return false
}
