package cl

import (
	"cmp"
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

	getProgramInfo, createKernel, getMemInfo, retainMem function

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

// libraryNames lists where an operating system may have OpenCL, in order of preference.
func libraryNames(goos string) []string {
	switch goos {
	case "windows":
		return []string{"OpenCL.dll"}
	case "darwin":
		// For a bare name, dyld would search the working directory, where anyone may have put a library.
		// A loader lists only its own drivers, and so hides Apple's GPU. One in /usr/local/lib was put
		// there to be used; Homebrew's may have come with another package.
		return []string{
			"/usr/local/lib/libOpenCL.1.dylib",
			"/System/Library/Frameworks/OpenCL.framework/OpenCL",
			"/opt/homebrew/opt/opencl-icd-loader/lib/libOpenCL.1.dylib",
			"/usr/local/opt/opencl-icd-loader/lib/libOpenCL.1.dylib",
		}
	default:
		return []string{"libOpenCL.so.1", "libOpenCL.so"}
	}
}

func load() (Driver, error) { return loadFirst(libraryNames(runtime.GOOS), loadLibrary) }

// loadFirst returns the first library that has a device. If none has, it returns the first that loads, which can say why.
func loadFirst(names []string, load func(name string) (Driver, error)) (Driver, error) {
	var first Driver
	var failures []string
	for _, name := range names {
		lib, err := load(name)
		if err != nil {
			failures = append(failures, err.Error())
			continue
		}
		if devices, _ := lib.Devices(); len(devices) > 0 {
			return lib, nil
		}
		first = cmp.Or(first, lib)
	}
	if first == nil {
		return nil, fmt.Errorf("cannot load OpenCL (%s): %s", strings.Join(failures, "; "), InstallAdvice())
	}
	return first, nil
}

func loadLibrary(name string) (Driver, error) {
	handle, err := openLibrary(name)
	if err != nil {
		return nil, err
	}
	lib, err := bind(handle)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return lib, nil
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
		getMemInfo: find("clGetMemObjectInfo"), retainMem: find("clRetainMemObject"),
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
