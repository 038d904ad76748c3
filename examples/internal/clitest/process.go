package clitest

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/clflow/clflow/internal/cltest"
)

// asProgram makes a test binary behave as the program itself.
const asProgram = "CLITEST_AS_PROGRAM"

// Main is the TestMain of a package that calls [Program].
func Main(m *testing.M, main func()) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	cltest.Main(m)
}

// Program returns the command that runs the program under test as a process of its own, and what that will say.
func Program(t testing.TB, args ...string) (*exec.Cmd, *Transcript) {
	t.Helper()
	self, err := os.Executable()
	Check(t, err)
	stderr := new(Transcript)
	cmd := exec.CommandContext(cltest.Context(t), self, args...)
	cmd.Env = append(os.Environ(), asProgram+"=1")
	cmd.Stdin = os.Stdin // PoCL-Remote needs the one that it was given
	cmd.Stderr = stderr
	return cmd, stderr
}

// A Transcript is what a running program has written so far. It may be read while it is written.
type Transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *Transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *Transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// WaitFor returns the rest of the line in which part first appears.
func (s *Transcript) WaitFor(t testing.TB, part string) string {
	t.Helper()
	deadline := time.Now().Add(cltest.Timeout)
	for time.Now().Before(deadline) {
		if _, after, ok := strings.Cut(s.String(), part); ok {
			rest, _, _ := strings.Cut(after, "\n")
			return rest
		}
		time.Sleep(5 * time.Millisecond)
	}
	t.Fatalf("no %q in %.2000q", part, s)
	return ""
}
