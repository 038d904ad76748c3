package cl

import "strings"

// Quirks is a set of driver faults that the engine works around.
type Quirks uint16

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
	// RacyAllocation: the server can crash if a buffer is made or freed just as a kernel arrives. Reuse buffers.
	RacyAllocation
	// PhysicalLines: diagnostics ignore #line. Subtract the lines that were put before the user's source.
	PhysicalLines
	// NoSubBufferRects: a copy between a sub-buffer and a rectangle or an image crashes (PoCL 3), or
	// misses the sub-buffer's bytes (Rusticl, with an image). Go through a temporary buffer.
	NoSubBufferRects
	// AlignedWrapOnly: a buffer over a misaligned host pointer loses what is written through its
	// sub-buffers. Give the driver a copy of such a slice, and copy it back at the end.
	AlignedWrapOnly
)

var quirkTable = []struct {
	marker string // found in the platform's name or the device's version
	quirks Quirks
}{
	{"NVIDIA", SpinningWait | BlockingPageable},
	{"Intel(R) OpenCL", AlignedWrapOnly},
	{"Oclgrind", RunsInFlush | NotThreadSafe | PhysicalLines},
	{"Portable Computing Language", NoSubBufferRects},
	{"rusticl", NoSubBufferRects},
	{"pocl-remote", PackedHostRects | NoSubBuffers | SilentLoss | FalselyUnified | LateStackWrite | RacyAllocation},
}

// Quirks returns the workarounds that the device needs.
func (d *DeviceInfo) Quirks() Quirks {
	var quirks Quirks
	for _, row := range quirkTable {
		if strings.Contains(d.Platform, row.marker) || strings.Contains(d.Version, row.marker) {
			quirks |= row.quirks
		}
	}
	return quirks
}

// Guard returns d behind the workarounds that need nothing from the engine. It is for one context.
func (q Quirks) Guard(d Driver) Driver {
	if q.Has(NotThreadSafe) {
		d = serialized(d)
	}
	if q.Has(LateStackWrite) {
		d = onSpareThreads(d)
	}
	if q.Has(RacyAllocation) {
		d = recycled(d)
	}
	return d
}

// Has reports whether the set holds quirk.
func (q Quirks) Has(quirk Quirks) bool { return q&quirk != 0 }
