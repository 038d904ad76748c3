package clsim

import (
	"slices"
	"unsafe"

	"github.com/clflow/clflow/internal/cl"
)

// Poison is in the bytes whose value OpenCL leaves undefined.
const Poison = 0xDB

// poison stops after a megabyte, which is plenty to be noticed.
func poison(data []byte) {
	data = data[:min(len(data), 1<<20)]
	if len(data) > 0 {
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

// maxStored is the size above which a buffer has no bytes. It takes only fills, which do nothing.
const maxStored = 1 << 28

// memory is a buffer, a sub-buffer or an image.
type memory struct {
	context *context
	root    *memory
	parent  cl.Mem // 0 unless it is a sub-buffer
	flags   cl.MemFlags
	size    int
	data    []byte // as the device has them
	wrapped []byte // the host's, if data is only a cache of them
	image   cl.ImageSpec
	users   int // unfinished commands
	subs    int
	retains int               // references besides the first
	entries map[int]*mapEntry // by offset, for the models that keep them
}

func (s *Sim) allocate(c cl.Context, flags cl.MemFlags, size int) *memory {
	require(size > 0, "the size is not positive")
	m := &memory{context: find[context](s, c), flags: flags, size: size, entries: map[int]*mapEntry{}}
	require(flags&forceHostMemory == 0 || m.context.model.isIntel(), "only Intel's GPUs know the flag")
	m.root = m
	if size <= maxStored {
		m.data = poisoned(size)
	}
	s.stats.DeviceBytes += m.deviceBytes()
	s.stats.PeakBytes = max(s.stats.PeakBytes, s.stats.DeviceBytes)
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
			if spec.Flags&cl.UseHostPtr != 0 && m.context.model.usesInPlace(host) {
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
		m := &memory{context: root.context, root: root, parent: parent, flags: root.flags, size: size, entries: map[int]*mapEntry{}}
		m.data = part(root.data, offset, size)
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

// Inspect implements cl.Driver. It knows no host pointers.
func (s *Sim) Inspect(handle cl.Mem) (cl.MemInfo, error) {
	return call(s, "clGetMemObjectInfo", func() cl.MemInfo {
		m := find[memory](s, handle)
		require(m.flags&cl.UseHostPtr == 0, "the simulator cannot describe wrapped memory")
		return cl.MemInfo{Context: m.context.handle, Buffer: m.image.Rank == 0, Parent: m.parent, Flags: m.flags, Size: m.size}
	})
}

// Retain implements cl.Driver.
func (s *Sim) Retain(handle cl.Mem) error {
	return do(s, "clRetainMemObject", func() { find[memory](s, handle).retains++ })
}

// free is stricter than OpenCL, which would put the release off: clflow's budget counts the bytes as free.
func (s *Sim) free(m *memory) {
	s.stats.DeviceBytes -= m.deviceBytes()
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

func requireBox(at cl.Place, size [3]int) {
	require(min(size[0], size[1], size[2]) > 0, "the box is empty")
	require(at.RowPitch >= size[0] && at.SlicePitch >= size[1]*at.RowPitch && at.SlicePitch%at.RowPitch == 0, "the pitches are wrong")
}

// rows cuts a box out of data.
func rows(data []byte, at cl.Place, size [3]int) (cut [][]byte) {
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
		require(size[axis] > 0 && origin[axis]+size[axis] <= im.Size[axis], "the box is empty or leaves the image")
	}
	at := cl.Place{RowPitch: im.PixelSize * im.Size[0], SlicePitch: im.PixelSize * im.Size[0] * im.Size[1]}
	at.Offset = origin[0]*im.PixelSize + origin[1]*at.RowPitch + origin[2]*at.SlicePitch
	return rows(m.data, at, [3]int{size[0] * im.PixelSize, size[1], size[2]})
}
