package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/examples/internal/clitest"
	"github.com/clflow/clflow/internal/cltest"
)

func TestMain(m *testing.M) { clitest.Main(m, main) }

// A running is the program at work in this process.
type running struct {
	stdout, stderr clitest.Transcript
	interrupt      context.CancelFunc
	wait           func() error
}

func start(t *testing.T, stdin io.Reader, args ...string) *running {
	t.Helper()
	r := &running{}
	r.start(t, &command{stdin: stdin, stdout: &r.stdout, stderr: &r.stderr}, args...)
	return r
}

func (r *running) start(t *testing.T, c *command, args ...string) {
	if c.build == nil {
		c.build = buildToSuit
	}
	ctx := cltest.Context(t)
	interrupt, cancel := context.WithCancel(ctx)
	r.interrupt = cancel
	ended := make(chan error, 1)
	go func() { ended <- c.run(ctx, interrupt, args) }()
	r.wait = sync.OnceValue(func() error { return <-ended })
	t.Cleanup(func() { _ = r.wait() })
}

// want waits for the run to succeed, with this output and these parts on standard error.
func (r *running) want(t *testing.T, stdout string, stderr ...string) {
	t.Helper()
	clitest.Check(t, r.wait())
	wantText(t, r.stdout.String(), stdout)
	clitest.WantParts(t, r.stderr.String(), stderr...)
}

// wantFailure waits for the run to fail, with this output and these parts in what the user is told.
func (r *running) wantFailure(t *testing.T, stdout string, parts ...string) {
	t.Helper()
	err := r.wait()
	if err == nil {
		t.Fatalf("the run succeeded; want an error with %q", parts)
	}
	wantText(t, r.stdout.String(), stdout)
	clitest.WantParts(t, r.stderr.String()+err.Error(), parts...)
}

func grep(t *testing.T, text string, files ...string) string {
	t.Helper()
	cmd := exec.CommandContext(cltest.Context(t), "grep", append([]string{"-ahF", "--", text}, files...)...)
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 1 { // 1 is no match
		clitest.Check(t, err)
	}
	return string(out)
}

// writeFiles puts the contents in a new working directory, and returns their names: "1", "2" and so on.
func writeFiles(t *testing.T, contents ...string) (names []string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for i, content := range contents {
		names = append(names, fmt.Sprint(i+1))
		clitest.Check(t, os.WriteFile(names[i], []byte(content), 0o600))
	}
	return names
}

// scaled returns n, or a small part of it if the device is an interpreter.
func scaled(t *testing.T, n int) int {
	t.Helper()
	dev, err := clmem.Open()
	clitest.Check(t, err)
	defer dev.Close()
	if strings.Contains(dev.Info().Platform, "Oclgrind") {
		return n / 50
	}
	return n
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if got == want {
		return
	}
	same := 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	t.Errorf("got %d bytes, want %d; from byte %d, got %.80q, want %.80q", len(got), len(want), same, got[same:], want[same:])
}
