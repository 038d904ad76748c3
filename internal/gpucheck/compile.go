package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/clflow/clflow/flow"
)

const (
	vendors       = 3
	maxLocalBytes = 1 << 14 // so that several groups fit on a compute unit
)

// A program is a source that the library gave the driver.
type program struct {
	source      string
	mayUseStack bool // it is for structs or records, which a compiler may keep in private memory
}

func compileAll(ctx context.Context, folder string) error {
	programs, err := generate(ctx)
	if err != nil {
		return err
	}
	if err := checkCoverage(programs); err != nil {
		return err
	}
	reports, failures := make([]string, len(programs)), make([]error, len(programs))
	var compilers errgroup.Group
	compilers.SetLimit(runtime.NumCPU())
	for i, p := range programs {
		compilers.Go(func() error {
			reports[i], failures[i] = p.compile(ctx, filepath.Join(folder, fmt.Sprintf("program%02d.cl", i)))
			return failures[i]
		})
	}
	_ = compilers.Wait() // it would give only the first of the failures
	fmt.Print("file kernel vendor registers private local\n", strings.Join(reports, ""))
	return errors.Join(failures...)
}

// generate returns the programs of all the workloads.
func generate(ctx context.Context) (programs []program, err error) {
	var mu sync.Mutex
	s := &spy{built: func(source string) {
		mu.Lock()
		defer mu.Unlock()
		if !strings.Contains(source, "clflow_probe_of_types") { // which only measures the types of the one before
			programs = append(programs, program{source: source})
		}
	}}
	dev, err := s.openAsGPU(h100)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, dev.Close()) }()
	in, err := newInput(dev, 1<<16)
	if err != nil {
		return nil, err
	}
	for _, w := range slices.Concat(counted, others) {
		if _, err := flow.NewGraph(w.command(in)); err != nil {
			return nil, fmt.Errorf("%s: %w", w.name, err)
		}
	}
	plain := len(programs)
	_, err = flow.NewGraph(foldStructs(in))
	err = errors.Join(err, runRecords(ctx, dev))
	for i := plain; i < len(programs); i++ {
		programs[i].mayUseStack = true
	}
	return programs, err
}

// checkCoverage fails if some file of kernels for GPUs is in none of the programs.
func checkCoverage(programs []program) error {
	include := regexp.MustCompile(`(?m)^#include .*$`)
	for _, folder := range []string{"internal/algo/kernels", "internal/algo/kernels/gpu", "stage/records/kernels", "stage/agg/kernels"} {
		files, _ := filepath.Glob(folder + "/*.cl")
		if len(files) == 0 {
			return fmt.Errorf("there are no kernels in %s; run this in the repository's root", folder)
		}
		for _, file := range files {
			text, err := os.ReadFile(file)
			if err != nil {
				return err
			}
			parts := include.Split(string(text), -1)
			hasIt := func(p program) bool { return strings.Contains(p.source, parts[len(parts)-1]) }
			if filepath.Base(file) != "cpu.cl" && !slices.ContainsFunc(programs, hasIt) {
				return fmt.Errorf("no workload uses %s", file)
			}
		}
	}
	return nil
}

// compile returns the compilers' report.
func (p program) compile(ctx context.Context, path string) (string, error) {
	if err := os.WriteFile(path, []byte(p.source), 0o644); err != nil {
		return "", err
	}
	compilers := exec.CommandContext(ctx, "scripts/gpu-compile", path)
	compilers.Stderr = os.Stderr
	report, err := compilers.Output()
	if err != nil {
		return string(report), fmt.Errorf("%s: %w", filepath.Base(path), err)
	}
	return string(report), p.judge(string(report))
}

func (p program) judge(report string) error {
	var failures []error
	reported := map[string]int{}
	for line := range strings.Lines(report) {
		var file, kernel, vendor string
		var registers, private, local int
		if _, err := fmt.Sscan(line, &file, &kernel, &vendor, &registers, &private, &local); err != nil {
			return fmt.Errorf("the report has the line %q: %w", line, err)
		}
		reported[kernel]++
		if private > 0 && !p.mayUseStack {
			failures = append(failures, fmt.Errorf("%s of %s spills %d bytes on %s", kernel, file, private, vendor))
		}
		if local > maxLocalBytes {
			failures = append(failures, fmt.Errorf("%s of %s takes %d bytes of local memory on %s", kernel, file, local, vendor))
		}
	}
	if len(reported) == 0 {
		return errors.New("the report has no kernel")
	}
	for kernel, times := range reported {
		if times != vendors {
			failures = append(failures, fmt.Errorf("%s is reported for %d vendors", kernel, times))
		}
	}
	return errors.Join(failures...)
}
