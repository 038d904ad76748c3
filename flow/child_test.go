package flow_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/clflow/clflow/internal/cltest"
)

const childPassed = "the child's checks passed"

// inChildProcess runs body in a new process, for tests that need a fresh driver or environment.
func inChildProcess(t *testing.T, body func(), env ...string) {
	t.Helper()
	inChildOf(t, nil, body, env)
}

// inChildOf starts the child through the launcher, if there is one.
func inChildOf(t *testing.T, launcher []string, body func(), env []string) {
	t.Helper()
	if os.Getenv("CLFLOW_TEST_CHILD") == t.Name() {
		if body(); !t.Failed() {
			fmt.Println(childPassed)
		}
		return
	}
	args := slices.Concat(launcher, []string{os.Args[0], "-test.run=^" + t.Name() + "$"})
	child := exec.CommandContext(cltest.Context(t), args[0], args[1:]...)
	child.Env = append(append(os.Environ(), env...), "CLFLOW_TEST_CHILD="+t.Name())
	child.Stdin = os.Stdin // PoCL-Remote needs one that stays open
	if output, err := child.CombinedOutput(); err != nil || !bytes.Contains(output, []byte(childPassed)) {
		t.Fatalf("the child ended with %v:\n%s", err, output)
	}
}
