//go:build linux && (amd64 || arm64)

package cl

import (
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// sigaction is the kernel's structure. The raw system call needs no cgo.
type sigaction struct {
	handler, flags, restorer uintptr
	mask                     uint64
}

const (
	signalCount = 32 // the standard signals; those above belong to the C library and to applications
	sigIgnore   = 1  // SIG_IGN; SIG_DFL is 0
	saOnStack   = 0x08000000
)

var signals struct {
	sync.Mutex
	guards int
	saved  [signalCount]sigaction // from before the oldest running guard began
}

// guardSignals notes the process's signal handlers and returns a function that
// puts back those that a driver has replaced since. The LLVM inside PoCL and
// Intel's runtime takes over fifteen signals, after which signal.Notify misses
// SIGUSR1 and, on Intel, a nil dereference kills the process.
func guardSignals() (repair func()) {
	signals.Lock()
	defer signals.Unlock()
	signals.guards++
	if signals.guards == 1 {
		for signal := 1; signal < signalCount; signal++ {
			swapAction(signal, nil, &signals.saved[signal])
		}
	}
	return repairSignals
}

func repairSignals() {
	signals.Lock()
	defer signals.Unlock()
	signals.guards--
	// No driver takes the signal with which Go preempts goroutines.
	goHandler := signals.saved[unix.SIGURG].handler
	for signal := 1; signal < signalCount; signal++ {
		var now sigaction
		swapAction(signal, nil, &now)
		switch {
		case now.handler == signals.saved[signal].handler:
		case now.handler == goHandler || now.handler <= sigIgnore:
			signals.saved[signal] = now // the program's own doing, through os/signal
		case signal == int(unix.SIGFPE):
			// PoCL needs its handler to survive a kernel's division by zero. Go checks
			// its own divisors, and only insists that handlers run on the signal stack.
			now.flags |= saOnStack
			swapAction(signal, &now, nil)
		default:
			swapAction(signal, &signals.saved[signal], nil)
		}
	}
}

func swapAction(signal int, next, previous *sigaction) {
	// The call fails only when changing SIGKILL or SIGSTOP, whose actions never differ.
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal),
		uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(previous)), unsafe.Sizeof(next.mask), 0, 0)
}
