package cli

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/clflow/clflow/internal/cltest"
)

func TestFirstSignalAsksAndTheSecondKills(t *testing.T) {
	const asChild = "CLI_TEST_CHILD"
	if os.Getenv(asChild) != "" {
		interrupt, _ := Interrupt()
		fmt.Println("ready")
		<-interrupt.Done()
		fmt.Println(context.Cause(interrupt))
		time.Sleep(cltest.Timeout)
		return
	}
	for _, first := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		cmd := exec.CommandContext(cltest.Context(t), os.Args[0], "-test.run", t.Name())
		cmd.Env = append(os.Environ(), asChild+"=1")
		stdout, err := cmd.StdoutPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			t.Fatal(err)
		}
		lines := bufio.NewScanner(stdout)
		answer := func(want string, signal os.Signal) {
			lines.Scan()
			if lines.Text() != want {
				t.Errorf("the child said %q; want %q", lines.Text(), want)
			}
			_ = cmd.Process.Signal(signal)
		}
		answer("ready", first)
		answer(first.String()+" signal received", syscall.SIGTERM)
		_ = cmd.Wait()
		if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGTERM {
			t.Errorf("the child ended with %v; want the second signal", cmd.ProcessState)
		}
	}
}
