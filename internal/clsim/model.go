package clsim

import "github.com/clflow/clflow/internal/cl"

// Model is a kind of device.
type Model int

// The models. Each one's String is also its name, for clmem.Match. Those named after a vendor have its
// platform's name, so that the engine's workarounds apply, and the habits that its sources or users report.
const (
	// Discrete has memory of its own. Mappings are copies, and wrapped memory is cached.
	Discrete Model = iota
	// Unified shares the host's memory.
	Unified
	// NVIDIA is Discrete. A transfer with pageable memory blocks its caller, waits spin, and a fill of 2 GiB or more fails.
	NVIDIA
	// Remote is Discrete, claims not to be, and takes neither sub-buffers nor padded host pitches.
	// When a command fails the device vanishes, and what it had is reported complete.
	Remote
	// IntelXe is Unified. With pageable memory, a write that has no wait list takes its bytes inside the enqueue
	// call, and a linear read blocks. A map blocks if it has a wait list, or if its buffer wraps memory whose address
	// or size is not a multiple of 64. Waits spin.
	IntelXe
	// IntelArc is Discrete, with IntelXe's transfers and waits. Host buffers take device memory too, unless
	// they have CL_MEM_FORCE_HOST_MEMORY_INTEL.
	IntelArc
	// Rusticl claims to share the host's memory, but every mapping is a copy. It takes a rectangle for contiguous
	// when the rows number as many as a row pitch's bytes, and counts an image copy's offset into a buffer in pixels.
	// A map of wrapped memory has the length and mode of an earlier one at its address whose unmap has not run.
	Rusticl
	// CLVK aborts when a memory object is mapped twice at one offset.
	CLVK
	// Apple is Unified. Fills leave garbage, rectangles crash it, and its clock ticks every 125/3 ns.
	Apple
	models
)

// Models lists them all. A Sim has one device of each.
var Models = []Model{Discrete, Unified, NVIDIA, Remote, IntelXe, IntelArc, Rusticl, CLVK, Apple}

var traits = [models]struct {
	name, platform string
	claimsUnified  bool
	sharesMemory   bool // a buffer's mapping is the buffer itself
	spins          bool
}{
	Discrete: {name: "discrete", platform: "Simulator"},
	Unified:  {name: "unified", platform: "Simulator", claimsUnified: true, sharesMemory: true},
	NVIDIA:   {name: "nvidia", platform: "NVIDIA CUDA", spins: true},
	Remote:   {name: "remote", platform: "Simulated pocl-remote", claimsUnified: true},
	IntelXe:  {name: "intel-xe", platform: "Intel(R) OpenCL Graphics", claimsUnified: true, sharesMemory: true, spins: true},
	IntelArc: {name: "intel-arc", platform: "Intel(R) OpenCL Graphics", spins: true},
	Rusticl:  {name: "rusticl", platform: "rusticl", claimsUnified: true},
	CLVK:     {name: "clvk", platform: "clvk", claimsUnified: true, sharesMemory: true},
	Apple:    {name: "apple", platform: "Apple", claimsUnified: true, sharesMemory: true},
}

func (m Model) String() string { return traits[m].name }

// Spins reports whether a wait keeps a core busy, so that the engine should poll.
func (m Model) Spins() bool { return traits[m].spins }

func (m Model) isIntel() bool { return m == IntelXe || m == IntelArc }

func (m Model) info() cl.DeviceInfo {
	info := cl.DeviceInfo{
		Handle: cl.Device(m + 1), Name: m.String(), Type: cl.TypeGPU, Version: "OpenCL 1.2",
		Platform: traits[m].platform, Unified: traits[m].claimsUnified, Images: true,
		Align: align, ComputeUnits: 1, AddressBits: 64, MaxLocal: 256, MaxLocalSizes: [3]int{256, 256, 256},
		MaxImage2D: [3]int{1024, 1024, 1}, MaxImage3D: [3]int{64, 64, 64},
		MaxAlloc: maxStored, Memory: 1 << 30, LocalMemory: 1 << 15, MaxConstant: 1 << 16,
	}
	if m == NVIDIA {
		info.MaxAlloc, info.Memory = 1<<33, 1<<35
	}
	return info
}
