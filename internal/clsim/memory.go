package clsim

import (
	"bytes"
	"slices"
	"unsafe"

	"github.com/clflow/clflow/internal/cl"
)

// Poison is in the bytes whose value OpenCL leaves undefined.
const Poison = 0xDB

// poison stops after a megabyte, which is plenty to be noticed.
func poison(data []byte) {
	if data = data[:min(len(data), 1<<20)]; len(data) > 0 {
		repeat(data, []byte{Poison})
	}
}

func repeat(data, pattern []byte) {
	for n := copy(data, pattern); n < len(data); n *= 2 {
		copy(data[n:], data[:n])
	}
}

func poisoned(size int) []byte {
	data := make([]byte, size)
	poison(data)
	return data
}

func bytesAt(p unsafe.Pointer, size int) []byte { return unsafe.Slice((*byte)(p), size) }

func address(data []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(data))) }

func overlap(a, b []byte) bool {
	return address(a) < address(b)+uintptr(len(b)) && address(b) < address(a)+uintptr(len(a))
}

// memory is a buffer, a sub-buffer or an image.
type memory struct {
	context *context
	root    *memory
	flags   cl.MemFlags
	data    []byte // as the device has them
	wrapped []byte // the host's, if data is only a cache of them
	image   cl.ImageSpec
	users   int // unfinished commands
	subs    int
}

func (s *Sim) allocate(c cl.Context, flags cl.MemFlags, size int) *memory {
	require(size > 0, "the size is not positive")
	m := &memory{context: find[context](s, c), flags: flags, data: poisoned(size)}
	m.root = m
	return m
}

// CreateBuffer implements cl.Driver.
func (s *Sim) CreateBuffer(c cl.Context, spec cl.BufferSpec) (cl.Mem, error) {
	return call(s, "clCreateBuffer", func() cl.Mem {
		require((spec.Host != nil) == (spec.Flags&(cl.UseHostPtr|cl.CopyHostPtr) != 0), "the host pointer does not fit the flags")
		m := s.allocate(c, spec.Flags, spec.Size)
		if spec.Host != nil {
			host := bytesAt(spec.Host, spec.Size)
			copy(m.data, host)
			if spec.Flags&cl.UseHostPtr != 0 && m.context.model == Unified {
				m.data = host
			} else if spec.Flags&cl.UseHostPtr != 0 {
				m.wrapped = host
			}
		}
		s.note(Call{Name: "clCreateBuffer", Command: Command{Bytes: spec.Size}})
		return add[cl.Mem](s, m)
	})
}

// CreateSubBuffer implements cl.Driver.
func (s *Sim) CreateSubBuffer(parent cl.Mem, offset, size int) (cl.Mem, error) {
	return call(s, "clCreateSubBuffer", func() cl.Mem {
		root := find[memory](s, parent)
		require(root.context.model != Remote, "a sub-buffer crashes PoCL-Remote")
		require(root.root == root && root.image.Rank == 0, "the parent is not a buffer")
		require(offset%align == 0, "the offset is not aligned")
		m := &memory{context: root.context, root: root, flags: root.flags, data: part(root.data, offset, size)}
		if root.wrapped != nil {
			m.wrapped = part(root.wrapped, offset, size)
		}
		root.subs++
		s.note(Call{Name: "clCreateSubBuffer", Command: Command{Bytes: size, Offset: offset}})
		return add[cl.Mem](s, m)
	})
}

// CreateImage implements cl.Driver.
func (s *Sim) CreateImage(c cl.Context, spec cl.ImageSpec) (cl.Mem, error) {
	return call(s, "clCreateImage", func() cl.Mem {
		m := s.allocate(c, spec.Flags, spec.PixelSize*spec.Size[0]*spec.Size[1]*spec.Size[2])
		m.image = spec
		return add[cl.Mem](s, m)
	})
}

// ImageFormats implements cl.Driver. Every format is supported.
func (s *Sim) ImageFormats(c cl.Context, spec cl.ImageSpec) ([]cl.ImageFormat, error) {
	return call(s, "clGetSupportedImageFormats", func() []cl.ImageFormat {
		find[context](s, c)
		return []cl.ImageFormat{spec.Format}
	})
}

// free is stricter than OpenCL, which would put the release off: clflow's budget counts the bytes as free.
func (s *Sim) free(m *memory) {
	if m.root != m {
		m.root.subs--
	}
	require(m.users == 0, "an unfinished command uses the memory")
	require(s.vanished[m.context.model] || !slices.ContainsFunc(s.mappings, func(p *mapping) bool { return p.memory == m }),
		"the memory is still mapped")
	if m.root == m && m.subs == 0 && m.flags&cl.UseHostPtr == 0 {
		poison(m.data)
	}
}

func part(data []byte, offset, size int) []byte {
	require(offset >= 0 && size > 0 && offset+size <= len(data), "the range is empty or out of bounds")
	return data[offset : offset+size]
}

// rows cuts a box out of data.
func rows(data []byte, at cl.Place, size [3]int) (cut [][]byte) {
	require(min(size[0], size[1], size[2]) > 0, "the box is empty")
	require(at.RowPitch >= size[0] && at.SlicePitch >= size[1]*at.RowPitch && at.SlicePitch%at.RowPitch == 0, "the pitches are wrong")
	for z := range size[2] {
		for y := range size[1] {
			cut = append(cut, part(data, at.Offset+z*at.SlicePitch+y*at.RowPitch, size[0]))
		}
	}
	return cut
}

func (m *memory) pixels(origin, size [3]int) [][]byte {
	im := m.image
	require(im.Rank != 0, "the memory is not an image")
	for axis := range 3 {
		require(origin[axis]+size[axis] <= im.Size[axis], "the box leaves the image")
	}
	at := cl.Place{RowPitch: im.PixelSize * im.Size[0], SlicePitch: im.PixelSize * im.Size[0] * im.Size[1]}
	at.Offset = origin[0]*im.PixelSize + origin[1]*at.RowPitch + origin[2]*at.SlicePitch
	return rows(m.data, at, [3]int{size[0] * im.PixelSize, size[1], size[2]})
}

// mapping lasts from the enqueueing of a map until that of its unmap.
type mapping struct {
	memory       *memory
	flags        cl.MapFlags
	device, host []byte
	private      bool // host is a copy that only this mapping has
	made         *command
}

func (p *mapping) writes() bool { return p.flags != cl.MapRead }

func (m *memory) mapping(offset, size int, flags cl.MapFlags) *mapping {
	p := &mapping{memory: m, flags: flags, device: part(m.data, offset, size)}
	switch {
	case m.wrapped != nil:
		p.host = part(m.wrapped, offset, size)
	case m.context.model == Unified || m.flags&cl.AllocHostPtr != 0:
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
		// The holder of another mapping may be reading the words that are current.
		for i := 0; i < len(p.host); i += align {
			if end := min(i+align, len(p.host)); !bytes.Equal(p.host[i:end], p.device[i:end]) {
				copy(p.host[i:end], p.device[i:end])
			}
		}
	}
}

func (p *mapping) store() {
	if p.writes() && address(p.host) != address(p.device) {
		copy(p.device, p.host)
	}
	if p.private {
		poison(p.host)
	}
}
