package main

import (
	"bytes"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clflow/clflow/internal/cltest"
)

// openTerminal returns a pseudo-terminal, and a function that closes it and returns what it showed.
func openTerminal(t *testing.T) (terminal *os.File, shown func() string) {
	t.Helper()
	screen := openFile(t, "/dev/ptmx", os.O_RDWR|unix.O_NOCTTY)
	if err := unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0); err != nil {
		t.Fatal(err)
	}
	n, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	if err != nil {
		t.Fatal(err)
	}
	terminal = openFile(t, "/dev/pts/"+strconv.Itoa(n), os.O_RDWR|unix.O_NOCTTY)
	var text bytes.Buffer
	var reading sync.WaitGroup
	reading.Go(func() { _, _ = text.ReadFrom(screen) }) // ends with EIO once the terminal is closed
	return terminal, func() string {
		_ = terminal.Close()
		reading.Wait()
		return text.String()
	}
}

func TestTerminalGetsProgressButNeverVideo(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "in.y4m", noise(t, "W4 H2", 2).encode())
	terminal, shown := openTerminal(t)
	runAtTerminal := func(args ...string) result {
		c := command{stdin: terminal, stdout: terminal, stderr: terminal}
		return result{err: c.run(cltest.Context(t), args)}
	}
	runAtTerminal("in.y4m").wantFailure(t, "terminal", "-o")
	runAtTerminal("in.y4m", "-o", terminal.Name()).wantFailure(t, "terminal")
	runAtTerminal("in.y4m", "-png", "a.png").video(t)

	text := shown()
	wantParts(t, text, eraseLine+"2 frames, ", eraseLine+"2 frames of 4x2", "picture: a.png")
	if strings.Contains(text, "YUV4MPEG2") {
		t.Errorf("the terminal got video: %q", text)
	}
}

func TestInterruptFinishesTheFramesAlreadyRead(t *testing.T) {
	for _, signal := range []unix.Signal{unix.SIGINT, unix.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) { testInterrupt(t, signal) })
	}
}

func testInterrupt(t *testing.T, signal unix.Signal) {
	clip := noise(t, "W4 H2", 2)
	stdin, feed := io.Pipe()
	defer feed.Close()
	interrupt := make(chan struct{})
	go func() {
		// The second write returns once the reader has moved on to a third frame, which never ends.
		_, _ = feed.Write(clip.encode())
		_, _ = feed.Write([]byte("FRAME\nab"))
		_ = unix.Kill(os.Getpid(), signal)
		close(interrupt)
	}()

	// The output is slow, and takes no frame before the interrupt.
	var stdout, stderr bytes.Buffer
	c := command{stdin: stdin, stderr: &stderr, stdout: writerFunc(func(p []byte) (int, error) {
		if stdout.Len() > 0 {
			select {
			case <-interrupt:
			case <-time.After(time.Minute):
				return 0, os.ErrDeadlineExceeded
			}
		}
		return stdout.Write(p)
	})}
	if err := c.run(cltest.Context(t), []string{"-depth", "3"}); err != nil {
		t.Fatal(err)
	}
	wantVideo(t, stdout.Bytes(), clip.filtered("blur", "sobel"), 0)
	wantParts(t, stderr.String(), "interrupted", "2 frames")
}
