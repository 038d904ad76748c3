package cl

import "strings"

// Quirks is a set of driver faults that clflow works around.
type Quirks uint32

// Each quirk says what the driver does, and what is done about it.
const (
	// SpinningWait: clWaitForEvents keeps a core busy. Poll with back-off first.
	SpinningWait Quirks = 1 << iota
	// BlockingPageable: a transfer with pageable host memory blocks its caller. Issue it from a worker.
	BlockingPageable
	// RunsInFlush: commands run inside clFlush, on the caller's thread. Never issue from a user's goroutine.
	RunsInFlush
	// NotThreadSafe: concurrent calls corrupt the driver's queues. Make one call at a time.
	NotThreadSafe
	// PackedHostRects: padded host pitches give wrong data and no error. Transfer such rectangles row by row.
	PackedHostRects
	// NoSubBuffers: a sub-buffer made after its parent was used crashes the process. Address the
	// parent with offsets, and give kernels a temporary copy of the part.
	NoSubBuffers
	// SilentLoss: a command that was running when the device vanished is reported complete. Check
	// CL_DEVICE_AVAILABLE after each wait.
	SilentLoss
	// FalselyUnified: the device claims to share the host's memory, but is behind a network. Treat it as discrete.
	FalselyUnified
	// LateStackWrite: a driver thread writes to the stack of a call that has returned. See onSpareThreads.
	LateStackWrite
	// NoSubBufferRects: a copy between a sub-buffer and a rectangle or an image crashes (PoCL 3), or
	// misses the sub-buffer's bytes (Rusticl, with an image). Go through a temporary buffer.
	NoSubBufferRects
	// AlignedWrapOnly: a buffer over a misaligned host pointer loses what is written through its
	// sub-buffers. Give the driver a copy of such a slice, and copy it back at the end.
	AlignedWrapOnly
	// BlockingMaps: a map waits inside its call, for its wait list and perhaps for its queue. Issue it
	// when its predecessors have ended, on a queue that has no long work.
	BlockingMaps
	// HostMemoryOnDevice: a buffer in host memory takes device memory too. Ask again with ForceHostMemory.
	HostMemoryOnDevice
	// SquareRects: a rectangle with as many rows as its row pitch has bytes is taken for contiguous. Move its last row apart.
	SquareRects
	// ScaledImageOffset: a copy from an image multiplies the buffer's offset by the pixel size. Go through a temporary buffer.
	ScaledImageOffset
	// OneMapPerAddress: the driver keeps one record for all mappings at one address. Let readers share
	// one mapping, and map again only when the last unmap has ended.
	OneMapPerAddress
	// OneWrappedMapPerAddress is OneMapPerAddress for wrapped buffers alone.
	OneWrappedMapPerAddress
	// NoFills: clEnqueueFillBuffer may write wrong bytes. Fill by writing and copying.
	NoFills
	// NoRects: rectangular commands may crash. Move rectangles row by row.
	NoRects
	// WrongClock: profiling times are not in nanoseconds. Estimate them on the host.
	WrongClock
	// CompilesEachShape: a kernel is compiled anew for each size of group, and for launches with and without an offset. Keep to few.
	CompilesEachShape
	// RacySubBuffers: freeing a sub-buffer while a command on its parent is enqueued crashes the process. See freeingBetweenCommands.
	RacySubBuffers
	// WideSums: the compiler turns a sum of positions into a formula on 65 bits, which the driver cannot then run.
	// Give each position a term that is zero, but that the compiler cannot see through.
	WideSums
	// NoCastStores: the compiler crashes on the store of a struct through a pointer that was cast from a pointer to bytes.
	// Add a view's offset as an integer.
	NoCastStores
	// ShortLoops: a loop ends after 65,535 turns, with no error. Use the kernels for GPUs, whose loops are short.
	ShortLoops
	// SmallGroups: the kernels for GPUs allow groups of only 32, though the device reports more. Keep to 32.
	SmallGroups
)

var quirkTable = []struct {
	marker string     // found in the platform's name or the device's version
	only   DeviceType // 0 for every type
	quirks Quirks
}{
	{"NVIDIA", 0, SpinningWait | BlockingPageable},
	{"Intel(R) OpenCL", TypeCPU, AlignedWrapOnly},
	{"Intel(R) OpenCL", TypeGPU, SpinningWait | BlockingPageable | BlockingMaps | HostMemoryOnDevice},
	{"Apple", 0, NoFills | NoRects | WrongClock},
	{"clvk", 0, OneMapPerAddress},
	{"Oclgrind", 0, RunsInFlush | NotThreadSafe | WideSums},
	{"Portable Computing Language", 0, NoSubBufferRects | CompilesEachShape},
	{"rusticl", 0, NoSubBufferRects | SquareRects | ScaledImageOffset | OneWrappedMapPerAddress | NoCastStores},
	{"pocl-remote", 0, PackedHostRects | NoSubBuffers | SilentLoss | FalselyUnified | LateStackWrite},
}

// deviceQuirkTable is apart from quirkTable because a device's name may have that of a vendor whose driver it does not use.
var deviceQuirkTable = []struct {
	marker string // found in the device's name
	quirks Quirks
}{
	{"llvmpipe", ShortLoops | SmallGroups},
}

// Quirks returns the workarounds that the device needs.
func (d *DeviceInfo) Quirks() Quirks {
	var quirks Quirks
	for _, row := range quirkTable {
		named := strings.Contains(d.Platform, row.marker) || strings.Contains(d.Version, row.marker)
		if named && (row.only == 0 || d.Type&row.only != 0) {
			quirks |= row.quirks
		}
	}
	for _, row := range deviceQuirkTable {
		if strings.Contains(d.Name, row.marker) {
			quirks |= row.quirks
		}
	}
	if d.Platform == poclPlatform && d.majorVersion() > 3 && !quirks.Has(NoSubBuffers) {
		quirks |= RacySubBuffers
	}
	return quirks
}

// Guard returns d behind the workarounds that need nothing from the engine. It is for one context.
func (q Quirks) Guard(d Driver) Driver {
	if q.Has(NotThreadSafe) {
		d = serialized(d)
	}
	if q.Has(RacySubBuffers) {
		d = freeingBetweenCommands(d)
	}
	if q.Has(LateStackWrite) {
		d = onSpareThreads(d)
	}
	return d
}

// Has reports whether the set holds quirk.
func (q Quirks) Has(quirk Quirks) bool { return q&quirk != 0 }
