package work

import (
	"syscall"
	"time"
)

// nap sleeps for d or less. On Linux, time.Sleep rounds up to a millisecond.
func nap(d time.Duration) {
	length := syscall.NsecToTimespec(d.Nanoseconds())
	_ = syscall.Nanosleep(&length, nil) // the caller sleeps again after a signal
}
