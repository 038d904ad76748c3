package main

import (
	"bytes"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clflow/clflow/examples/internal/clitest"
	"github.com/clflow/clflow/internal/cltest"
)

func TestTerminalGetsProgressButNeverVideo(t *testing.T) {
	t.Chdir(t.TempDir())
	clitest.WriteFile(t, "in.y4m", noise(t, "W4 H2", 2).encode())
	var shown clitest.Transcript
	terminal := clitest.OpenTerminal(t, &shown)
	runAtTerminal := func(args ...string) result {
		c := command{stdin: terminal, stdout: terminal, stderr: terminal}
		return result{err: c.run(cltest.Context(t), args)}
	}
	runAtTerminal("in.y4m").wantFailure(t, "terminal", "-o")
	runAtTerminal("in.y4m", "-o", terminal.Name()).wantFailure(t, "terminal")
	runAtTerminal("in.y4m", "-png", "a.png").video(t)

	shown.WaitFor(t, "picture: a.png")
	text := shown.String()
	clitest.WantParts(t, text, clitest.EraseLine+"2 frames, ", clitest.EraseLine+"2 frames of 4x2")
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
	clitest.WantParts(t, stderr.String(), "interrupted", "2 frames")
}
