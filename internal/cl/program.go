package cl

import (
	"errors"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"unsafe"
)

// AddressSpace is where a kernel parameter points.
type AddressSpace uint32

// The address spaces. A parameter passed by value is Private.
const (
	Global   AddressSpace = 0x119B
	Local    AddressSpace = 0x119C
	Constant AddressSpace = 0x119D
	Private  AddressSpace = 0x119E
)

// Param is a kernel parameter. It is zero if the driver keeps no such information.
type Param struct {
	Name      string
	Type      string // as declared, without qualifiers: "float4*", "uint", "image2d_t"
	Space     AddressSpace
	ReadOnly  bool // a pointer to const or constant memory, or a read_only image
	WriteOnly bool // a write_only image
}

// KernelInfo describes a kernel object.
type KernelInfo struct {
	Handle        Kernel
	Name          string
	Params        []Param
	MaxLocal      int    // work-items in a group
	RequiredLocal [3]int // from reqd_work_group_size, else zero
	LocalMemory   int64  // bytes that the kernel declares itself
}

const (
	programKernelNames = 0x1168
	programBuildLog    = 0x1183

	kernelName       = 0x1190
	kernelArgCount   = 0x1191
	kernelAttributes = 0x1195

	argAddressSpace = 0x1196
	argAccess       = 0x1197
	argTypeName     = 0x1198
	argQualifiers   = 0x1199
	argName         = 0x119A
	accessReadOnly  = 0x11A0
	accessWriteOnly = 0x11A1
	qualifierConst  = 1 << 0

	kernelWorkGroupSize = 0x11B0
	kernelRequiredSize  = 0x11B1
	kernelLocalMemory   = 0x11B2
)

// Build implements Driver.
func (l *library) Build(c Context, d Device, source, options string) (Program, string, error) {
	defer guardSignals()()

	text := unsafe.StringData(source + "\x00")
	var pin runtime.Pinner
	defer pin.Unpin()
	pin.Pin(text)
	p, err := l.createProgram.create(uintptr(c), 1, uintptr(unsafe.Pointer(&text)), 0)
	if err != nil {
		return 0, "", err
	}
	flags := []byte(options + "\x00")
	err = l.buildProgram.call(uintptr(p), 1, uintptr(unsafe.Pointer(&d)), uintptr(unsafe.Pointer(&flags[0])), 0, 0)
	log := newQuery(l.getBuildInfo, uintptr(p), uintptr(d)).text(programBuildLog)
	if err != nil {
		return 0, log, errors.Join(err, l.Release(KindProgram, p))
	}
	return Program(p), log, nil
}

// CreateKernels implements Driver.
func (l *library) CreateKernels(p Program, d Device) ([]KernelInfo, error) {
	if strings.Contains(newQuery(l.getDeviceInfo, uintptr(d)).text(deviceVersion), "Oclgrind") {
		if err := l.tryKernels(p); err != nil {
			return nil, err
		}
	}
	kernels, err := handles[Kernel](l.createKernels, 0, uintptr(p))
	infos := make([]KernelInfo, len(kernels))
	for i := 0; i < len(kernels) && err == nil; i++ {
		infos[i], err = l.describeKernel(kernels[i], d)
	}
	if err != nil {
		for _, k := range kernels {
			err = errors.Join(err, l.Release(KindKernel, Handle(k)))
		}
		return nil, err
	}
	return infos, nil
}

// UnlinkedError says that a kernel could not be made of a program that was built.
type UnlinkedError struct{ Kernel string }

func (e *UnlinkedError) Error() string {
	return "kernel " + e.Kernel + " calls a function that is never defined; the driver has named it on standard error"
}

// tryKernels makes each kernel by name. Oclgrind links only then, and in place of one that
// fails, clCreateKernelsInProgram returns a handle that crashes whatever is done with it.
func (l *library) tryKernels(p Program) error {
	q := newQuery(l.getProgramInfo, uintptr(p))
	for name := range strings.FieldsFuncSeq(q.text(programKernelNames), func(r rune) bool { return r == ';' }) {
		k, err := l.createKernel.create(uintptr(p), uintptr(unsafe.Pointer(unsafe.StringData(name+"\x00"))))
		if err != nil {
			return &UnlinkedError{name}
		}
		if err := l.Release(KindKernel, k); err != nil {
			return err
		}
	}
	return q.err
}

var requiredSize = regexp.MustCompile(`reqd_work_group_size\(\s*(\d+)\s*,\s*(\d+)\s*,\s*(\d+)\s*\)`)

func (l *library) describeKernel(k Kernel, d Device) (KernelInfo, error) {
	q := newQuery(l.getKernelInfo, uintptr(k))
	group := newQuery(l.getWorkGroupInfo, uintptr(k), uintptr(d))
	info := KernelInfo{
		Handle: k, Name: q.text(kernelName), Params: make([]Param, q.count(kernelArgCount)),
		MaxLocal: group.size(kernelWorkGroupSize), RequiredLocal: property[[3]int](group, kernelRequiredSize),
		LocalMemory: group.long(kernelLocalMemory),
	}
	// PoCL-Remote gives the required size only as text, and silently skips a launch with any other.
	if sizes := requiredSize.FindStringSubmatch(q.text(kernelAttributes)); sizes != nil && info.RequiredLocal[0] == 0 {
		for axis := range info.RequiredLocal {
			info.RequiredLocal[axis], _ = strconv.Atoi(sizes[1+axis])
		}
	}
	for i := range info.Params {
		arg := newQuery(l.getArgInfo, uintptr(k), uintptr(i))
		space, access := property[AddressSpace](arg, argAddressSpace), arg.count(argAccess)
		constant := arg.long(argQualifiers)&qualifierConst != 0 || space == Constant
		param := Param{
			Name: arg.text(argName), Type: arg.text(argTypeName), Space: space,
			ReadOnly: constant || access == accessReadOnly, WriteOnly: access == accessWriteOnly,
		}
		switch {
		case arg.err == nil:
			info.Params[i] = param
		case Code(arg.err) != ArgInfoNotAvailable:
			return info, arg.err
		}
	}
	return info, errors.Join(q.err, group.err)
}

// SetArg implements Driver.
func (l *library) SetArg(k Kernel, index, size int, value []byte) error {
	fr := newFrame()
	defer fr.free()
	return fr.check(l.setKernelArg, uintptr(k), uintptr(index), uintptr(size), fr.hold(value))
}
