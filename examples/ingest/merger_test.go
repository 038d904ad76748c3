package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/clflow/clflow/internal/cltest"
)

// drain stands in for the pipeline until the function that it returns is called.
func drain(t *testing.T, m *merger) (lines *transcript, finish func()) {
	lines = &transcript{}
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		chunk := make([]byte, m.chunkLen)
		for err := error(nil); err == nil; {
			var n int
			if n, err = m.fill(context.Background(), nil, chunk); n > 0 && chunk[n-1] != '\n' || n == 0 && err == nil {
				t.Errorf("a chunk of %d bytes does not end a line", n)
			}
			_, _ = lines.Write(chunk[:n])
		}
	}()
	return lines, func() { close(m.ended); <-drained }
}

// merged returns the lines that a merger makes of piped data.
func merged(t *testing.T, chunkLen int, data string) (string, error) {
	return mergedInput(t, chunkLen, input{Reader: strings.NewReader(data)})
}

func mergedInput(t *testing.T, chunkLen int, in input) (string, error) {
	m := newMerger(chunkLen, newConsole(io.Discard, io.Discard))
	lines, finish := drain(t, m)
	err := m.add(cltest.Context(t), in)
	finish()
	return lines.String(), err
}

func TestEveryKindOfInputGivesTheSameLines(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 200 {
		chunkLen := []int{2, 10, 100, 3 * readSize}[random.IntN(4)]
		text := ("........"[:min(chunkLen-1, 8)] + "\n.\n.\n.\n" + randomLines(random, 3*chunkLen, 1+chunkLen/(1+random.IntN(5))))[:random.IntN(3*chunkLen)]
		var want, wantAll strings.Builder
		wantErr := "<nil>"
		for line := range strings.Lines(text) {
			if line = strings.TrimSuffix(line, "\n"); len(line) < chunkLen {
				wantAll.WriteString(line + "\n")
			} else if wantErr == "<nil>" {
				wantErr = fmt.Sprintf("the line at offset %d is longer", want.Len())
			}
			if wantErr == "<nil>" {
				want.WriteString(line + "\n")
			}
		}
		got, err := mergedInput(t, chunkLen, input{Reader: iotest.HalfReader(strings.NewReader(text)), connection: true})
		must(t, err)
		wantText(t, got, wantAll.String())

		const skipped = "read by another program"
		file, err := os.Open(writeFiles(t, skipped+text)[0])
		must(t, err)
		for name, in := range map[string]input{
			"file": {Reader: strings.NewReader(text), file: file, start: int64(len(skipped))},
			"pipe": {Reader: iotest.DataErrReader(strings.NewReader(text))},
		} {
			got, err := mergedInput(t, chunkLen, in)
			if wantText(t, got, want.String()); !strings.HasPrefix(fmt.Sprint(err), wantErr) || t.Failed() {
				t.Fatalf("a %s of %d bytes, in chunks of %d: %v; want %s", name, len(text), chunkLen, err, wantErr)
			}
		}
		must(t, file.Close())
	}
}

func TestStandardInputIsReadFromWhereItIsToItsEnd(t *testing.T) {
	stdin, err := os.Open(writeFiles(t, "x skipped\nx read\n")[0])
	must(t, err)
	defer stdin.Close()
	_, err = stdin.Seek(int64(len("x skipped\n")), io.SeekStart)
	must(t, err)
	start(t, stdin, "-match", "x", "-", "-").want(t, "x read\n")
}

func TestConnectionsBeyondTheLimitsWaitAndLoseNothing(t *testing.T) {
	var said transcript
	m := newMerger(1<<20, newConsole(io.Discard, &said))
	m.longLines = make(chan struct{}, 1)
	lines, finish := drain(t, m)
	defer finish()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	ctx, interrupt := context.WithCancel(cltest.Context(t))
	served := make(chan error)
	go func() { served <- m.serve(ctx, listener, 3) }()
	defer func() { interrupt(); must(t, <-served) }()

	long := strings.Repeat(".", shortLine)
	first := dial(t, listener.Addr().String(), long)
	for len(m.longLines) == 0 && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	dial(t, listener.Addr().String(), long+"second\n")
	third := dial(t, listener.Addr().String(), "third\n")
	dial(t, listener.Addr().String(), "fourth\n")
	said.waitFor(t, "3 connections are open")
	lines.waitFor(t, "third\n")
	time.Sleep(5 * linger)
	wantText(t, lines.String(), "third\n")

	must(t, third.Close())
	lines.waitFor(t, "fourth\n")
	send(t, first, "first\n")
	lines.waitFor(t, "second\n")
	wantText(t, lines.String(), "third\nfourth\n"+long+"first\n"+long+"second\n")
}

func dial(t *testing.T, address, text string) *net.TCPConn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	send(t, conn, text)
	return conn.(*net.TCPConn)
}
