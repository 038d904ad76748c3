//go:build unix

package cli

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Stdin returns standard input. Call it once, before any device is opened, and use it in place of
// [os.Stdin].
//
// PoCL-Remote's client takes descriptor 0 for a pipe of its own: it reads our data away, and hangs
// at the end of it. When that client is in use, standard input moves to another descriptor and
// leaves a silent pipe behind.
func Stdin() *os.File {
	if !strings.Contains(os.Getenv("POCL_DEVICES"), "remote") {
		return os.Stdin
	}
	moved, err := unix.Dup(0)
	if err != nil {
		return os.Stdin
	}
	var silent [2]int
	if err := unix.Pipe(silent[:]); err != nil {
		return os.Stdin
	}
	if err := unix.Dup2(silent[0], 0); err != nil {
		return os.Stdin
	}
	return os.NewFile(uintptr(moved), os.Stdin.Name())
}
