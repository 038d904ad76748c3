package clitest

import (
	"io"
	"os"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"
)

// OpenTerminal returns a pseudo-terminal, and copies what it shows to shown until the test ends.
func OpenTerminal(t testing.TB, shown io.Writer) *os.File {
	t.Helper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	Check(t, err)
	Check(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	Check(t, err)
	terminal, err := os.OpenFile("/dev/pts/"+strconv.Itoa(number), os.O_RDWR|unix.O_NOCTTY, 0)
	Check(t, err)
	t.Cleanup(func() { _ = terminal.Close() })
	go func() {
		defer screen.Close()
		_, _ = io.Copy(shown, screen) // ends with EIO once the terminal is closed
	}()
	return terminal
}
