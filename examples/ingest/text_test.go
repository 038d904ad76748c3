package main

import (
	"context"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/clflow/clflow/examples/internal/clitest"
)

// readLines returns the text of piped data.
func readLines(data string) (string, error) {
	in := input{Reader: iotest.DataErrReader(strings.NewReader(data))}
	lines, err := io.ReadAll(&text{input: in, console: newConsole(io.Discard, io.Discard)})
	return string(lines), err
}

func TestALongLineIsBlamedOnItsFile(t *testing.T) {
	paths := writeFiles(t, "x has no newline", "x\n"+strings.Repeat("x", 21)+"\nx after\n")
	p := start(t, nil, append([]string{"-match", "x", "-chunk", "20"}, paths...)...)
	p.wantFailure(t, "x has no newline\nx\n", paths[1]+": the line at offset 2 is longer than a chunk of 20 bytes")
}

func TestAnInterruptEndsAFileAtTheEndOfALine(t *testing.T) {
	interrupt, cancel := context.WithCancel(t.Context())
	lines := &text{input: input{Reader: strings.NewReader("one\ntwo\nthree\n"), interrupt: interrupt}}
	begun := make([]byte, 5)
	_, err := io.ReadFull(lines, begun)
	clitest.Check(t, err)
	cancel()
	rest, err := io.ReadAll(lines)
	clitest.Check(t, err)
	wantText(t, string(begun)+string(rest), "one\ntwo\n")
}

func TestStandardInputIsReadFromWhereItIsToItsEnd(t *testing.T) {
	stdin, err := os.Open(writeFiles(t, "x skipped\nx read\n")[0])
	clitest.Check(t, err)
	defer stdin.Close()
	_, err = stdin.Seek(int64(len("x skipped\n")), io.SeekStart)
	clitest.Check(t, err)
	start(t, stdin, "-match", "x", "-", "-").want(t, "x read\n")
}

func dial(t *testing.T, address, text string) *net.TCPConn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	clitest.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	clitest.Send(t, conn, text)
	return conn.(*net.TCPConn)
}
