package main

import (
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/clflow/clflow/examples/internal/clitest"
)

func TestClosedOutputEndsTheProcessQuietly(t *testing.T) {
	writeFiles(t, "x\n")
	clitest.Check(t, unix.Mkfifo("never written", 0o600))
	reader, writer, err := os.Pipe()
	clitest.Check(t, err)
	defer writer.Close()
	clitest.Check(t, reader.Close())

	cmd, stderr := clitest.Program(t, "-match", "x", "1", "never written")
	cmd.Stdout = writer
	if err := cmd.Run(); err != nil || strings.Contains(stderr.String(), "ingest") || strings.Contains(stderr.String(), "match") {
		t.Errorf("it ended with %v and said %q; want neither", err, stderr)
	}
}

func TestLiveTotalsMakeWayForMatchesOnATerminal(t *testing.T) {
	var shown clitest.Transcript
	terminal := clitest.OpenTerminal(t, &shown)
	stdin, feed := io.Pipe()
	var r running
	r.start(t, &command{stdin: stdin, stdout: terminal, stderr: terminal}, "-match", "x")
	clitest.Send(t, feed, "other\n")
	shown.WaitFor(t, clitest.EraseLine+"1 line, 0 matches, 6 bytes")
	clitest.Send(t, feed, "x marks\n")
	clitest.Check(t, feed.Close())
	clitest.Check(t, r.wait())
	shown.WaitFor(t, " bytes"+clitest.EraseLine+"x marks\r\n")
	shown.WaitFor(t, clitest.EraseLine+"2 lines, 1 match, 14 bytes\r\n")
}
