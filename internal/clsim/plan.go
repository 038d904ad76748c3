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
		s.planFill(c, args)
	case cl.OpZeroImage:
		c.fill([]byte{0}, s.use(c, args.Dst).pixels(args.Origin, args.Size)...)
	case cl.OpCopyToImage:
		to := s.use(c, args.Dst).pixels(args.Origin, args.Size)
		c.move(to, packed(s.use(c, args.Src).data, args.From.Offset, to), false, false)
	case cl.OpCopyFromImage:
		image, offset := s.use(c, args.Src), args.To.Offset
		if c.queue.context.model == Rusticl {
			offset *= image.image.PixelSize
		}
		from := image.pixels(args.Origin, args.Size)
		c.move(packed(s.use(c, args.Dst).data, offset, from), from, false, false)
	case cl.OpCopyImage:
		dst, src := s.use(c, args.Dst), s.use(c, args.Src)
		require(dst.image.Format == src.image.Format, "the images differ in format")
		c.move(dst.pixels(args.Origin, args.Size), src.pixels(args.SrcOrigin, args.Size), false, false)
	default:
		s.planTransfer(c, args)
	}
}

// packed cuts data from offset on into rows like the given ones.
func packed(data []byte, offset int, like [][]byte) [][]byte {
	width := len(like[0])
	return slices.Collect(slices.Chunk(part(data, offset, width*len(like)), width))
}

func (s *Sim) planFill(c *command, args *cl.Command) {
	m, pattern, offset, size := s.use(c, args.Dst), bytes.Clone(args.Pattern), args.To.Offset, args.Size[0]
	require(bits.OnesCount(uint(len(pattern))) == 1 && len(pattern) <= 128, "the pattern's size is not a power of two up to 128")
	require(offset%len(pattern) == 0 && size%len(pattern) == 0, "the range is not a multiple of the pattern")
	require(m.context.model != NVIDIA || int64(size) < brokenFill, "a fill of 2 GiB or more hangs or breaks NVIDIA")
	if m.context.model == Apple {
		pattern = []byte{Poison}
	}
	if m.size > maxStored {
		require(offset >= 0 && size > 0 && offset+size <= m.size, "the range is empty or out of bounds")
		c.Bytes, c.work = size, func() {}
		return
	}
	c.fill(pattern, part(m.data, offset, size))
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
	model, toPlace, fromPlace := c.queue.context.model, args.To, args.From
	if rect {
		require(model != Apple, "a rectangle crashes Apple's driver")
		requireBox(toPlace, size)
		requireBox(fromPlace, size)
	}
	if rect && model == Rusticl {
		toPlace, fromPlace = shortCut(toPlace, fromPlace, size)
	}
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
			require(model != Remote || len(data) == size[0]*size[1]*size[2], "padded host pitches give wrong data on PoCL-Remote")
		}
		if rect {
			return rows(data, at, size)
		}
		return [][]byte{part(data, at.Offset, size[0])}
	}
	to, from := side(args.Dst, toPlace, toHost, cl.HostReadOnly), side(args.Src, fromPlace, fromHost, cl.HostWriteOnly)
	c.move(to, from, toHost, fromHost)
	if !toHost && !fromHost {
		return
	}
	c.load = load{engine: uploads, bytes: c.Bytes}
	if toHost {
		c.load.engine = downloads
	}
	c.Pageable = !s.isPinned(c.queue.context, args.Host)
	if c.Pageable {
		c.load.bytes *= 2
		c.stageTransfer(from, toHost)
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
