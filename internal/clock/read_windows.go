package clock

import (
	"math/bits"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// On Windows, package time advances only with the timer interrupt, every 0.5 to 15 ms.
var (
	kernel32  = windows.NewLazySystemDLL("kernel32.dll")
	counter   = kernel32.NewProc("QueryPerformanceCounter").Addr()
	frequency = query(kernel32.NewProc("QueryPerformanceFrequency").Addr())
)

// query calls one of the two functions, neither of which can fail.
func query(function uintptr) (value uint64) {
	_, _, _ = syscall.SyscallN(function, uintptr(unsafe.Pointer(&value)))
	return value
}

func read() uint64 { return query(counter) }

func since(began uint64) time.Duration {
	high, low := bits.Mul64(read()-began, uint64(time.Second))
	nanoseconds, _ := bits.Div64(high, low, frequency)
	return time.Duration(nanoseconds)
}
