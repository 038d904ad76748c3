package cl

import (
	"bytes"
	"os"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// libc returns a function of the C library's, whose address is 0 if there is none.
func libc(name string) function {
	address, _ := purego.Dlsym(purego.RTLD_DEFAULT, name)
	return function{name, address}
}

// UnbufferOutput makes what kernels print appear at once. Some drivers print through C's stdout,
// which holds text back unless it is a terminal, and Go exits without flushing it.
var UnbufferOutput = sync.OnceFunc(func() {
	const unbuffered = 2 // _IONBF
	if stdout, setvbuf := libc("stdout"), libc("setvbuf"); stdout.address != 0 && setvbuf.address != 0 {
		_ = setvbuf.call(*(*uintptr)(Pointer(stdout.address)), 0, unbuffered, 0) // if it fails, text is only late
	}
})

// driverStack holds 256 KiB for each work-item of PoCL's largest group, and the driver's own frames.
const driverStack = 4096*256<<10 + 8<<20

// widenStacks gives a large stack to each thread that is started before restore is called. PoCL keeps
// the private arrays of a whole work-group on the stack of one of its threads, and picks the group's
// size with no regard to them. Only the pages that a kernel touches take memory.
func widenStacks() (restore func()) {
	get, set := libc("pthread_getattr_default_np"), libc("pthread_setattr_default_np")
	size := affordableStack()
	if get.address == 0 || set.address == 0 || size == 0 {
		return func() {}
	}
	attributes := new([16]uint64) // room for a pthread_attr_t
	var usual uintptr
	if err := get.call(uintptr(unsafe.Pointer(attributes))); err != nil {
		return func() {}
	}
	// None of these fails for valid attributes and a size of whole pages.
	resize := func(size uintptr) {
		_ = libc("pthread_attr_setstacksize").call(uintptr(unsafe.Pointer(attributes)), size)
		_ = set.call(uintptr(unsafe.Pointer(attributes)))
	}
	_ = libc("pthread_attr_getstacksize").call(uintptr(unsafe.Pointer(attributes)), uintptr(unsafe.Pointer(&usual)))
	resize(max(size, usual))
	return func() {
		resize(usual)
		_ = libc("pthread_attr_destroy").call(uintptr(unsafe.Pointer(attributes)))
	}
}

// affordableStack returns 0 where untouched pages count against a limit, since PoCL aborts if it cannot start a thread.
var affordableStack = sync.OnceValue(func() uintptr {
	for _, resource := range []int{unix.RLIMIT_AS, unix.RLIMIT_DATA} {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) != nil || limit.Cur != unix.RLIM_INFINITY {
			return 0
		}
	}
	var system unix.Sysinfo_t
	if policy, _ := os.ReadFile("/proc/sys/vm/overcommit_memory"); bytes.HasPrefix(policy, []byte("2")) || unix.Sysinfo(&system) != nil {
		return 0
	}
	// Linux refuses any one mapping that is larger than its memory.
	return min(driverStack, uintptr(system.Totalram)*uintptr(system.Unit)/2&^(1<<20-1))
})
