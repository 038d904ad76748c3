//go:build unix

package crash

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage/internal/disk"
)

// jobVariable makes the test binary a worker.
const jobVariable = "CLFLOW_CRASH_JOB"

// The steps that a worker prints, beside its calls of the disk.
const (
	stepOpened = "opened " // and the device's platform
	stepChunk  = "chunk"
	stepEnding = "last window"
)

// work is the worker's main.
func work(text string) error {
	l := &life{onChunk: func() { fmt.Println(stepChunk) }, onLastWindow: func() { fmt.Println(stepEnding) }}
	if err := json.Unmarshal([]byte(text), &l.job); err != nil {
		return err
	}
	dev, err := clmem.Open()
	if err != nil {
		return err
	}
	defer dev.Close()
	disk.Intercept = func(c disk.Call, do func([]byte) error) error {
		fmt.Println(l.describe(c))
		if l.Freezes && c.Verb == "rename" {
			_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // the test waits for that
		}
		return l.pass(c, do)
	}
	fmt.Println(stepOpened + dev.Info().Platform)
	ctx, cancel := context.WithTimeout(context.Background(), cltest.Timeout) // or it might outlive a test that is killed
	defer cancel()
	return l.run(ctx, dev)
}

// A worker is a process that runs a job.
type worker struct {
	ctx    context.Context // kills one that hangs
	cmd    *exec.Cmd
	steps  *bufio.Scanner
	stderr strings.Builder
	past   []string // the steps so far
}

// startWorker takes the command, if any, through which to start it.
func startWorker(t *testing.T, j job, launcher ...string) *worker {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	text, err := json.Marshal(j)
	must(t, err)
	args := slices.Concat(launcher, []string{self})
	w := &worker{ctx: cltest.Context(t)}
	w.cmd = exec.CommandContext(w.ctx, args[0], args[1:]...)
	w.cmd.Env = append(os.Environ(), jobVariable+"="+string(text), "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	w.cmd.Stdin, w.cmd.Stderr = os.Stdin, &w.stderr // PoCL-Remote needs the one that it was given
	out, err := w.cmd.StdoutPipe()
	must(t, err)
	w.steps = bufio.NewScanner(out)
	must(t, w.cmd.Start())
	return w
}

// step waits for the next, and returns "" if the worker has ended.
func (w *worker) step() string {
	if !w.steps.Scan() {
		return ""
	}
	w.past = append(w.past, w.steps.Text())
	return w.steps.Text()
}

// until waits for a step that begins so, and reports whether it has come.
func (w *worker) until(prefix string) bool {
	for step := w.step(); step != ""; step = w.step() {
		if strings.HasPrefix(step, prefix) {
			return true
		}
	}
	return false
}

// wait returns an error unless the worker has finished its job.
func (w *worker) wait() error {
	for w.step() != "" {
	}
	if err := w.cmd.Wait(); err != nil {
		last := w.past[max(len(w.past)-3, 0):]
		return fmt.Errorf("after %q, the worker has ended with %w: %s", last, errors.Join(err, w.ctx.Err()), &w.stderr)
	}
	return nil
}

// kill reports whether the worker was still alive. If not, it must have finished its job.
func (w *worker) kill() (wasAlive bool, _ error) {
	_ = w.cmd.Process.Kill() // its status tells
	return w.end()
}

// end is wait for a worker that may have been killed.
func (w *worker) end() (isKilled bool, _ error) {
	err := w.wait()
	if status, _ := w.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() == syscall.SIGKILL && w.ctx.Err() == nil {
		return true, nil
	}
	return false, err
}
