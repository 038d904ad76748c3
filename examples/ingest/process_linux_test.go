package main

import (
	"io"
	"os"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestClosedOutputEndsTheProcessQuietly(t *testing.T) {
	writeFiles(t, "x\n")
	must(t, unix.Mkfifo("never written", 0o600))
	reader, writer, err := os.Pipe()
	must(t, err)
	defer writer.Close()
	must(t, reader.Close())

	cmd, stderr := program(t, "-match", "x", "1", "never written")
	cmd.Stdout = writer
	if err := cmd.Run(); err != nil || strings.Contains(stderr.String(), "ingest") || strings.Contains(stderr.String(), "match") {
		t.Errorf("it ended with %v and said %q; want neither", err, stderr)
	}
}

func TestLiveTotalsMakeWayForMatchesOnATerminal(t *testing.T) {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	defer screen.Close()
	must(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	n, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	must(t, err)
	terminal, err := os.OpenFile("/dev/pts/"+strconv.Itoa(n), os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	defer terminal.Close()
	var shown transcript
	go func() { _, _ = io.Copy(&shown, screen) }() // ends with EIO once the terminal is closed

	stdin, feed := io.Pipe()
	var r running
	r.start(t, &command{stdin: stdin, stdout: terminal, stderr: terminal}, "-match", "x")
	send(t, feed, "other\n")
	shown.waitFor(t, eraseLine+"1 line, 0 matches, 6 bytes")
	send(t, feed, "x marks\n")
	must(t, feed.Close())
	must(t, r.wait())
	shown.waitFor(t, " bytes"+eraseLine+"x marks\r\n")
	shown.waitFor(t, eraseLine+"2 lines, 1 match, 14 bytes\r\n")
}
