package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/cltest"
)

// asProgram makes the test binary behave as the program itself.
const asProgram = "INGEST_TEST_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	cltest.Main(m)
}

// A transcript is what a running program has written so far.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (w *transcript) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.text.Write(p)
}

func (w *transcript) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.text.String()
}

// waitFor returns the rest of the line in which part first appears.
func (w *transcript) waitFor(t *testing.T, part string) string {
	t.Helper()
	for deadline := time.Now().Add(cltest.Timeout); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if _, after, ok := strings.Cut(w.String(), part); ok {
			rest, _, _ := strings.Cut(after, "\n")
			return rest
		}
	}
	t.Fatalf("no %q in %.2000q", part, w)
	return ""
}

// A running is the program at work in this process.
type running struct {
	stdout, stderr transcript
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
	must(t, r.wait())
	wantText(t, r.stdout.String(), stdout)
	wantParts(t, r.stderr.String(), stderr...)
}

// wantFailure waits for the run to fail, with this output and these parts in what the user is told.
func (r *running) wantFailure(t *testing.T, stdout string, parts ...string) {
	t.Helper()
	err := r.wait()
	if err == nil {
		t.Fatalf("the run succeeded; want an error with %q", parts)
	}
	wantText(t, r.stdout.String(), stdout)
	wantParts(t, r.stderr.String()+err.Error(), parts...)
}

// program returns the command that runs ingest as a process of its own.
func program(t *testing.T, args ...string) (*exec.Cmd, *transcript) {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	var stderr transcript
	cmd := exec.CommandContext(cltest.Context(t), self, args...)
	cmd.Env = append(os.Environ(), asProgram+"=1")
	cmd.Stdin, cmd.Stderr = os.Stdin, &stderr // PoCL-Remote needs the one that it was given
	return cmd, &stderr
}

func grep(t *testing.T, text string, files ...string) string {
	t.Helper()
	cmd := exec.CommandContext(cltest.Context(t), "grep", append([]string{"-ahF", "--", text}, files...)...)
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 1 { // 1 is no match
		must(t, err)
	}
	return string(out)
}

// writeFiles puts the contents in a new working directory, and returns their names: "1", "2" and so on.
func writeFiles(t *testing.T, contents ...string) (names []string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for i, content := range contents {
		names = append(names, fmt.Sprint(i+1))
		must(t, os.WriteFile(names[i], []byte(content), 0o600))
	}
	return names
}

func gzipped(t *testing.T, text string) string {
	t.Helper()
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := io.WriteString(w, text)
	must(t, errors.Join(err, w.Close()))
	return packed.String()
}

// scaled returns n, or a small part of it if the device is an interpreter.
func scaled(t *testing.T, n int) int {
	t.Helper()
	dev, err := clmem.Open()
	must(t, err)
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

func wantParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in %.2000q", part, text)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
