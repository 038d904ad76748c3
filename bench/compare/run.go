package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clflow/clflow/bench/internal/work"
	"github.com/clflow/clflow/clmem"
)

// An experiment is contenders that take turns, and the rows made of their figures.
type experiment struct {
	name       string
	rounds     int
	discrete   bool // by default, run only on a device with memory of its own
	contenders []contender
	rows       []row
}

// A contender runs as a fresh process each round. That way no idle contender's
// threads disturb another, and luck in the placement of threads evens out.
type contender struct {
	name    string
	peer    bool // someone else's library, whose failure is only noted
	measure func(context.Context, *session) (figures, error)
}

type figures map[string]float64

// An outcome is a contender's figures over all rounds, or why there are none.
type outcome struct {
	samples map[string]work.Samples
	err     error
}

const (
	clflow = "clflow"

	turnLimit = 3 * time.Minute
)

var errAbsent = errors.New("not installed")

func (e experiment) run(ctx context.Context, s *session) map[string]*outcome {
	outcomes := map[string]*outcome{}
	for _, c := range e.contenders {
		outcomes[c.name] = &outcome{samples: map[string]work.Samples{}}
	}
	order := slices.Clone(e.contenders)
	for range e.rounds {
		for _, c := range order {
			o := outcomes[c.name]
			if o.err != nil {
				continue
			}
			turn, cancel := context.WithTimeout(ctx, turnLimit)
			var got figures
			got, o.err = c.measure(turn, s)
			cancel()
			for name, value := range got {
				o.samples[name] = append(o.samples[name], value)
			}
		}
		slices.Reverse(order) // nobody always goes first
	}
	return outcomes
}

// A session is what the contenders share.
type session struct {
	programs, scratch string
	device            clmem.DeviceInfo
	clip              *clip // made on first use
	clipChecked       bool
	log               *logFile      // made on first use
	records           []*recordFile // likewise
}

func (s *session) program(name string) string {
	// With a separator in it, exec does not search the PATH.
	return s.programs + string(filepath.Separator) + name
}

// execute runs a program on the session's device. A nil stdout discards.
func (s *session) execute(ctx context.Context, stdout io.Writer, program string, args ...string) error {
	if _, err := exec.LookPath(program); err != nil {
		return fmt.Errorf("%s is %w", filepath.Base(program), errAbsent)
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdout, &stderr, time.Second
	cmd.Env = append(os.Environ(),
		"CLFLOW_DEVICE="+s.device.ID, "CLFLOW_TRACE=", "BENCH_DEVICE_NAME="+s.device.Name,
		"STARPU_NCPU=0", "STARPU_NCUDA=0", "STARPU_NOPENCL=1", "STARPU_OPENCL_ON_CPUS=1", "STARPU_SILENT=1", "STARPU_HOME="+s.scratch)
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%w: %.2000s", errors.Join(ctx.Err(), err), strings.TrimSpace(stderr.String()))
	}
	return nil
}

func (s *session) figuresOf(ctx context.Context, program string, args ...string) (figures, error) {
	var stdout strings.Builder
	if err := s.execute(ctx, &stdout, program, args...); err != nil {
		return nil, err
	}
	return parseFigures(stdout.String())
}

// parseFigures reads lines of "name value".
func parseFigures(text string) (figures, error) {
	got := figures{}
	for line := range strings.Lines(text) {
		name, number, _ := strings.Cut(strings.TrimSpace(line), " ")
		value, err := strconv.ParseFloat(number, 64)
		if err != nil || math.IsNaN(value) || math.IsInf(value, 0) || value < 0 {
			return nil, fmt.Errorf("%q is not a figure", line)
		}
		got[name] = value
	}
	return got, nil
}

// side is this program, running one of sides.
func side(name string) contender {
	return contender{name: clflow, measure: func(ctx context.Context, s *session) (figures, error) {
		self, err := os.Executable()
		if err != nil {
			return nil, err
		}
		return s.figuresOf(ctx, self, "-side", name)
	}}
}

func baseline(program string, args ...string) contender {
	return contender{name: "C", measure: func(ctx context.Context, s *session) (figures, error) {
		return s.figuresOf(ctx, s.program(program), args...)
	}}
}

func peer(name, program string) contender {
	return contender{name: name, peer: true, measure: baseline(program).measure}
}
