package clmem

import (
	"slices"
	"strings"
)

// Extensions returns the names of the device's OpenCL extensions, such as "cl_khr_fp16", in
// alphabetical order. The slice is the caller's.
func (d *Device) Extensions() []string {
	return slices.Compact(slices.Sorted(strings.FieldsSeq(d.engine.Backend.Info.Extensions)))
}

// Limits is what a device allows and offers, beyond what its [DeviceInfo] says. A figure that the driver does not give is zero.
type Limits struct {
	Language    string // the version of OpenCL C, in the driver's words
	AddressBits int    // of a pointer and a size_t in a kernel

	MaxLocalSizes   [3]int // work-items in each dimension of a group
	MaxArgBytes     int    // of all of a kernel's arguments together
	MaxConstant     int64  // bytes behind a constant pointer
	MaxConstantArgs int    // constant pointers among a kernel's parameters

	MaxImage2D     [2]int // pixels
	MaxImage3D     [3]int
	MaxReadImages  int // among a kernel's parameters
	MaxWriteImages int

	Cache     int64 // bytes of cache for global memory
	CacheLine int   // bytes
	ClockMHz  int   // the highest
}

// Limits returns the device's limits.
func (d *Device) Limits() Limits {
	info := &d.engine.Backend.Info
	return Limits{
		Language: info.Language, AddressBits: info.AddressBits,
		MaxLocalSizes: info.MaxLocalSizes, MaxArgBytes: info.MaxParameters,
		MaxConstant: info.MaxConstant, MaxConstantArgs: info.MaxConstantArgs,
		MaxImage2D: [2]int(info.MaxImage2D[:2]), MaxImage3D: info.MaxImage3D,
		MaxReadImages: info.MaxReadImages, MaxWriteImages: info.MaxWriteImages,
		Cache: info.Cache, CacheLine: info.CacheLine, ClockMHz: info.ClockMHz,
	}
}
