package clock

import (
	"time"

	"golang.org/x/sys/unix"
)

// Sleep is time.Sleep, which on Linux takes at least a millisecond in an idle process, without
// that floor. A short sleep keeps its thread, and a signal may end it early.
func Sleep(d time.Duration) {
	if d >= time.Millisecond {
		time.Sleep(d)
		return
	}
	length := unix.NsecToTimespec(d.Nanoseconds())
	_ = unix.Nanosleep(&length, nil)
}
