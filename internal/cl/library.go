package cl

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
)

// library is the Driver that calls the system's OpenCL.
type library struct {
	getPlatformIDs, getPlatformInfo, getDeviceIDs, getDeviceInfo     function
	createContext, createQueue                                       function
	createBuffer, createBufferWithProperties, createSubBuffer        function
	createImage, getImageFormats                                     function
	createProgram, buildProgram, getBuildInfo                        function
	createKernels, getKernelInfo, getWorkGroupInfo, getArgInfo       function
	setKernelArg, flush, finish, waitForEvents, getEvent, getProfile function

	getProgramInfo, createKernel function

	enqueue [opCount]function
	release [KindEvent + 1]function
}

var (
	system      = sync.OnceValues(load)
	interceptor func(Driver) Driver
)

// Load returns the system's OpenCL. If there is none, the error says what to install.
func Load() (Driver, error) {
	lib, err := system()
	if err != nil {
		return nil, err
	}
	if interceptor != nil {
		return interceptor(lib), nil
	}
	return lib, nil
}

// Intercept makes Load pass its result through wrap. It is for TestMain, and must precede every Load.
func Intercept(wrap func(Driver) Driver) { interceptor = wrap }

// InstallAdvice says how to get an OpenCL device on this operating system.
func InstallAdvice() string {
	switch runtime.GOOS {
	case "windows":
		return "install your GPU's driver, which includes OpenCL, or Intel's CPU Runtime for OpenCL"
	case "darwin":
		return "macOS includes OpenCL.framework; where that has no device, as in a virtual machine, install PoCL (brew install pocl)"
	default:
		return "install your GPU's OpenCL driver, or PoCL to run on the CPU " +
			"(Debian, Ubuntu: apt install pocl-opencl-icd; Fedora: dnf install pocl; Arch: pacman -S pocl)"
	}
}

func load() (*library, error) { return loadFirst(libraryNames()) }

func loadFirst(names []string) (*library, error) {
	var failures []string
	for _, name := range names {
		handle, err := openLibrary(name)
		if err == nil {
			return bind(handle)
		}
		failures = append(failures, err.Error())
	}
	return nil, fmt.Errorf("cannot load OpenCL (%s): %s", strings.Join(failures, "; "), InstallAdvice())
}

func bind(handle uintptr) (*library, error) {
	var missing []error
	find := func(name string) function {
		address, err := findSymbol(handle, name)
		missing = append(missing, err)
		return function{name, address}
	}
	l := &library{
		getPlatformIDs: find("clGetPlatformIDs"), getPlatformInfo: find("clGetPlatformInfo"),
		getDeviceIDs: find("clGetDeviceIDs"), getDeviceInfo: find("clGetDeviceInfo"),
		createContext: find("clCreateContext"), createQueue: find("clCreateCommandQueue"),
		createBuffer: find("clCreateBuffer"), createSubBuffer: find("clCreateSubBuffer"),
		createImage: find("clCreateImage"), getImageFormats: find("clGetSupportedImageFormats"),
		createProgram: find("clCreateProgramWithSource"), buildProgram: find("clBuildProgram"),
		getBuildInfo: find("clGetProgramBuildInfo"), createKernels: find("clCreateKernelsInProgram"),
		getKernelInfo: find("clGetKernelInfo"), getWorkGroupInfo: find("clGetKernelWorkGroupInfo"),
		getArgInfo: find("clGetKernelArgInfo"), setKernelArg: find("clSetKernelArg"),
		flush: find("clFlush"), finish: find("clFinish"), waitForEvents: find("clWaitForEvents"),
		getEvent: find("clGetEventInfo"), getProfile: find("clGetEventProfilingInfo"),
		getProgramInfo: find("clGetProgramInfo"), createKernel: find("clCreateKernel"),
		release: [...]function{
			KindContext: find("clReleaseContext"), KindQueue: find("clReleaseCommandQueue"),
			KindMem: find("clReleaseMemObject"), KindProgram: find("clReleaseProgram"),
			KindKernel: find("clReleaseKernel"), KindEvent: find("clReleaseEvent"),
		},
	}
	for op := range opCount {
		l.enqueue[op] = find(op.String())
	}
	if err := errors.Join(missing...); err != nil {
		return nil, fmt.Errorf("the OpenCL library is older than version 1.2: %w", err)
	}
	// Loaders older than OpenCL 3.0 lack this one, and then its address stays zero.
	l.createBufferWithProperties = find("clCreateBufferWithProperties")
	return l, nil
}

// Release implements Driver.
func (l *library) Release(k Kind, h Handle) error {
	fr := newFrame()
	defer fr.free()
	return fr.check(l.release[k], uintptr(h))
}
