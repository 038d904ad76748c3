package cl

import (
	"slices"
	"structs"
	"unsafe"
)

// MemFlags is a cl_mem_flags bit field.
type MemFlags uint64

// The memory flags. With none, kernels and the host may read and write.
const (
	KernelWriteOnly MemFlags = 1 << 1
	KernelReadOnly  MemFlags = 1 << 2
	UseHostPtr      MemFlags = 1 << 3
	AllocHostPtr    MemFlags = 1 << 4
	CopyHostPtr     MemFlags = 1 << 5
	HostWriteOnly   MemFlags = 1 << 7
	HostReadOnly    MemFlags = 1 << 8
	HostNoAccess    MemFlags = 1 << 9

	ForceHostMemory MemFlags = 1 << 20 // Intel's extension

	KernelFlags = KernelWriteOnly | KernelReadOnly
	HostFlags   = HostWriteOnly | HostReadOnly | HostNoAccess

	kernelReadWrite MemFlags = 1 << 0
)

// BufferSpec describes a buffer to create.
type BufferSpec struct {
	Flags      MemFlags
	Size       int
	Host       unsafe.Pointer // for UseHostPtr and CopyHostPtr
	Properties []uint64       // pairs of name and value; unless nil, the call needs OpenCL 3.0
}

// ImageFormat is a cl_image_format.
type ImageFormat struct{ Order, Type uint32 }

// The channel orders and types that images use.
const (
	OrderR    = 0x10B0
	OrderRG   = 0x10B2
	OrderRGBA = 0x10B5

	SnormInt8     = 0x10D0
	SnormInt16    = 0x10D1
	UnormInt8     = 0x10D2
	UnormInt16    = 0x10D3
	SignedInt8    = 0x10D7
	SignedInt16   = 0x10D8
	SignedInt32   = 0x10D9
	UnsignedInt8  = 0x10DA
	UnsignedInt16 = 0x10DB
	UnsignedInt32 = 0x10DC
	Float         = 0x10DE
)

// ImageSpec describes an image to create.
type ImageSpec struct {
	Flags     MemFlags
	Format    ImageFormat
	PixelSize int
	Rank      int // 2 or 3
	Size      [3]int
}

const (
	objectImage2D = 0x10F1
	objectImage3D = 0x10F2
	createRegion  = 0x1220
)

func (s ImageSpec) objectType() uint32 {
	if s.Rank == 3 {
		return objectImage3D
	}
	return objectImage2D
}

// explicit spells out the default access, which some drivers' format lists need.
func (f MemFlags) explicit() uintptr {
	if f&(KernelReadOnly|KernelWriteOnly) == 0 {
		f |= kernelReadWrite
	}
	return uintptr(f)
}

// CreateBuffer implements Driver.
func (l *library) CreateBuffer(c Context, spec BufferSpec) (Mem, error) {
	if spec.Properties == nil {
		h, err := l.createBuffer.create(uintptr(c), spec.Flags.explicit(), uintptr(spec.Size), uintptr(spec.Host))
		return Mem(h), err
	}
	terminated := append(slices.Clip(spec.Properties), 0)
	h, err := l.createBufferWithProperties.create(uintptr(c), uintptr(unsafe.Pointer(&terminated[0])),
		spec.Flags.explicit(), uintptr(spec.Size), uintptr(spec.Host))
	return Mem(h), err
}

// CreateSubBuffer implements Driver.
func (l *library) CreateSubBuffer(parent Mem, offset, size int) (Mem, error) {
	fr := newFrame()
	defer fr.free()
	h := fr.call(l.createSubBuffer, uintptr(parent), 0, createRegion, fr.triple(0, [3]int{offset, size}), uintptr(unsafe.Pointer(&fr.code)))
	if err := l.createSubBuffer.check(fr.code); err != nil {
		return 0, err
	}
	return Mem(h), nil
}

// CreateImage implements Driver.
func (l *library) CreateImage(c Context, spec ImageSpec) (Mem, error) {
	description := struct {
		_                    structs.HostLayout
		objectType           uint32
		width, height, depth int
		_                    [5]uintptr // array size, pitches, levels and samples, buffer
	}{objectType: spec.objectType(), width: spec.Size[0], height: spec.Size[1], depth: spec.Size[2]}
	h, err := l.createImage.create(uintptr(c), spec.Flags.explicit(),
		uintptr(unsafe.Pointer(&spec.Format)), uintptr(unsafe.Pointer(&description)), 0)
	return Mem(h), err
}

// ImageFormats implements Driver.
func (l *library) ImageFormats(c Context, spec ImageSpec) ([]ImageFormat, error) {
	access := spec.Flags & (KernelReadOnly | KernelWriteOnly)
	return handles[ImageFormat](l.getImageFormats, 0, uintptr(c), access.explicit(), uintptr(spec.objectType()))
}
