package cltest

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/engine"
)

// Main runs a package's tests, and fails if they leave a handle, a pin or a goroutine behind.
func Main(m *testing.M) {
	flag.Parse()
	// The ledger takes a stack trace for each event, which would be most of what a benchmark measures.
	if bench := flag.Lookup("test.bench"); bench == nil || bench.Value.String() == "" {
		cl.Intercept(Track)
	}
	code := m.Run()
	if err := errors.Join(closeShared(), Leaks()); code == 0 && err != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		code = 1
	}
	os.Exit(code)
}

// Leaks reports what is left in the process, with where it was made. It first gives whatever is ending time to do so.
func Leaks() error { return leaksAfter(10 * time.Second) }

func leaksAfter(patience time.Duration) error {
	deadline := time.Now().Add(patience)
	for pause := 50 * time.Microsecond; ; pause *= 2 {
		err := errors.Join(handles.leaks(), engineLeaks(), goroutineLeaks())
		if err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(min(pause, 100*time.Millisecond))
	}
}

func engineLeaks() error {
	if devices, pins := engine.Leftovers(); devices != 0 || pins != 0 {
		return fmt.Errorf("leaked %d open devices and %d pinned slices", devices, pins)
	}
	return nil
}

// ourGoroutine also matches those started through a WaitGroup, an errgroup or a context.
var ourGoroutine = regexp.MustCompile(`created by (github\.com/clflow/clflow|golang\.org/x/sync)` +
	`|(?s:clflow/clflow.*created by (sync|context)\.)`)

func goroutineLeaks() error {
	stacks := make([]byte, 1<<20)
	var leaked []error
	for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
		if ourGoroutine.MatchString(stack) {
			leaked = append(leaked, fmt.Errorf("leaked %s", stack))
		}
	}
	return errors.Join(leaked...)
}
