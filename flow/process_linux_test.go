package flow_test

import (
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// dereference is not inlined, so that the compiler cannot see the nil and a real signal is raised.
//
//go:noinline
func dereference(p *int) int { return *p }

// Drivers install their signal handlers once, so only a fresh process shows whether they were repaired.
func TestGoKeepsItsSignalsAndSurvivesAKernelsDivisionByZero(t *testing.T) {
	inChildProcess(t, func() {
		early, late := make(chan os.Signal, 1), make(chan os.Signal, 1)
		signal.Notify(early, syscall.SIGINT)
		f := setUp(t)
		divide := f.build(`kernel void divide(global uint *a, uint by) { a[get_global_id(0)] /= by; }`).Kernel("divide").Over(size)
		a := f.buffer("a", 6)
		f.run(divide.With(a, 2))
		f.holds(a, 3)

		signal.Notify(late, syscall.SIGUSR1)
		for sig, ch := range map[syscall.Signal]chan os.Signal{syscall.SIGINT: early, syscall.SIGUSR1: late} {
			f.check(syscall.Kill(os.Getpid(), sig))
			receive(f, ch)
		}
		func() {
			defer func() {
				if _, ok := recover().(runtime.Error); !ok {
					t.Error("a nil dereference did not panic")
				}
			}()
			t.Log(dereference(nil))
		}()

		f.run(divide.With(a, 0), flow.Fill(a, 7))
		f.holds(a, 7)
		f.check(f.dev.Close())
	})
}

// The driver reports the kernel that was running as complete. The child gets a server of its own to kill.
func TestKilledServerLosesTheDevice(t *testing.T) {
	if os.Getenv("POCLD") == "" {
		t.Skip("the device is not behind a PoCL-Remote server")
	}
	inChildOf(t, []string{"../scripts/with-pocld", "1"}, func() {
		f := setUp(t)
		server, err := strconv.Atoi(os.Getenv("POCLD_PIDS"))
		f.check(err)
		a, b := f.buffer("a", 1), f.buffer("b", 0)
		slow := f.kernel("slow").Local(16)
		f.run(slow.Over(size).With(b, a, size))
		job := f.start(slow.Over(1<<28).With(b, a, size))
		behind := flow.Map(f.ctx, b, flow.ForRead)
		if !f.outlasts(job, 500*time.Millisecond) {
			t.Fatal("the kernel ended before its server")
		}
		f.check(syscall.Kill(server, syscall.SIGKILL))

		f.fails(f.wait(job), clmem.ErrDeviceLost)
		_, err = receive(f, behind).Claim()
		f.fails(err, clmem.ErrDeviceLost)
		f.fails(f.try(flow.Fill(a, 2)), clmem.ErrDeviceLost)
		f.check(f.dev.Close())
	}, nil)
}
