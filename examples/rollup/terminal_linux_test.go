package main

import (
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// openTerminal returns a pseudo-terminal, and copies what it shows to shown.
func openTerminal(t *testing.T, shown io.Writer) *os.File {
	t.Helper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	check(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	n, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	check(t, err)
	terminal, err := os.OpenFile("/dev/pts/"+strconv.Itoa(n), os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	go func() {
		defer screen.Close()
		_, _ = io.Copy(shown, screen) // ends with EIO once the terminal is closed
	}()
	t.Cleanup(func() { _ = terminal.Close() })
	return terminal
}

func TestTerminalShowsWhatRowsWaitFor(t *testing.T) {
	p := new(process)
	terminal := openTerminal(t, &p.said)
	pipe := pipeToStdin(t)
	p.startOn(t, terminal, terminal, "-idle", "0")
	waitToSee := func(text string) {
		p.waitFor(t, text, func() bool { return strings.Contains(p.said.String(), text) })
	}

	waitToSee("0 rows open; waiting for records")
	send(t, pipe, "a title\n")
	waitToSee("no record in CSV yet")
	send(t, pipe, asCSV(randomHits(30)))
	waitToSee("3 rows open; the pipe is at 09:00:28 UTC")
	check(t, pipe.Close())
	p.wantExit(t, exitOK)
	waitToSee("2026-03-01T09:00:00Z,a.example,")
	if regexp.MustCompile(`rows open;[^\r]*(start,|2026-)`).MatchString(p.said.String()) {
		t.Errorf("a row follows the progress line: %q", &p.said)
	}
}
