package cl

import "unsafe"

// Op is a kind of command.
type Op uint8

// The commands, with the fields of Command that each uses. Host memory must
// stay pinned until the command ends.
const (
	OpMarker        Op = iota
	OpWrite            // Host to Dst at To.Offset, Size[0] bytes
	OpRead             // Src at From.Offset to Host, Size[0] bytes
	OpCopy             // Src at From.Offset to Dst at To.Offset, Size[0] bytes
	OpWriteRect        // Host at From to Dst at To, Size
	OpReadRect         // Src at From to Host at To, Size
	OpCopyRect         // Src at From to Dst at To, Size
	OpFill             // Pattern to Dst at To.Offset, Size[0] bytes
	OpZeroImage        // Dst at Origin, Size in pixels
	OpCopyToImage      // Src at From.Offset to Dst at Origin, Size in pixels
	OpCopyFromImage    // Src at Origin to Dst at To.Offset, Size in pixels
	OpMap              // Dst at To.Offset, Size[0] bytes, Map
	OpUnmap            // Dst, Host
	OpKernel           // Kernel, Range
	OpCopyImage        // Src at SrcOrigin to Dst at Origin, Size in pixels
	opCount
)

// String returns the name of the OpenCL function.
func (op Op) String() string {
	return [...]string{
		"clEnqueueMarkerWithWaitList", "clEnqueueWriteBuffer", "clEnqueueReadBuffer", "clEnqueueCopyBuffer",
		"clEnqueueWriteBufferRect", "clEnqueueReadBufferRect", "clEnqueueCopyBufferRect", "clEnqueueFillBuffer",
		"clEnqueueFillImage", "clEnqueueCopyBufferToImage", "clEnqueueCopyImageToBuffer",
		"clEnqueueMapBuffer", "clEnqueueUnmapMemObject", "clEnqueueNDRangeKernel", "clEnqueueCopyImage",
	}[op]
}

// MapFlags is a cl_map_flags bit field.
type MapFlags uint64

// The ways to map. MapWrite also delivers the current contents.
const (
	MapRead MapFlags = 1 << iota
	MapWrite
	MapInvalidate
)

// Place says where one side of a transfer starts and how its rows lie, in bytes.
type Place struct{ Offset, RowPitch, SlicePitch int }

// Range is the index space of a kernel. A zero Local leaves the choice to the driver.
type Range struct {
	Rank                  int
	Offset, Global, Local [3]int
}

// Command is the arguments of one clEnqueue call.
type Command struct {
	Op        Op
	Dst, Src  Mem
	To, From  Place
	Size      [3]int // bytes in a row, rows, slices
	Origin    [3]int // pixels
	Host      unsafe.Pointer
	Pattern   []byte
	Map       MapFlags
	Kernel    Kernel
	Range     *Range
	SrcOrigin [3]int

	Waits     []Event
	WantEvent bool
}

// Enqueued is what a command's enqueue call returns.
type Enqueued struct {
	Event  Event          // if the command wanted one
	Mapped unsafe.Pointer // for OpMap; usable once the command has ended
}
