// Compare runs clflow and its baselines in turn on one device, and prints the
// ratios as a Markdown table. scripts/bench builds the baselines and runs it.
//
//	compare -programs DIR [-rows LIST] [-rounds N]
//
// A missed target is a result. The exit status is 1 only if clflow or a C
// baseline failed or gave wrong data.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"syscall"

	"github.com/clflow/clflow/clmem"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("compare: ")
	programs := flag.String("programs", ".", "the `folder` with the built baselines and examples/pipeline")
	rows := flag.String("rows", "",
		"a comma-separated `list` from "+strings.Join(experimentNames(), ", ")+" (default: all that suit the device)")
	rounds := flag.Int("rounds", 0, "how many times each contender runs (default: 3 to 7, by row)")
	side := flag.String("side", "", "run only clflow's side of this `row`, once, and print its figures")
	profile := flag.String("cpuprofile", "", "with -side, write a CPU profile to `file`")
	flag.Parse()
	if flag.NArg() > 0 || *rounds < 0 || (*profile != "" && *side == "") {
		flag.Usage()
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var err error
	if *side != "" {
		// Without a deadline or a signal to watch, as the C side has none.
		stop()
		err = profiled(*profile, func() error { return runSide(context.Background(), *side, os.Stdout) })
	} else {
		err = compare(ctx, *programs, *rows, *rounds, os.Stdout)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func profiled(path string, fn func() error) (err error) {
	if path == "" {
		return fn()
	}
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	if err := pprof.StartCPUProfile(f); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	return fn()
}

func compare(ctx context.Context, programs, rows string, rounds int, w io.Writer) (err error) {
	dev, err := clmem.Open()
	if err != nil {
		return err
	}
	s := &session{programs: programs, device: dev.Info()}
	if err := dev.Close(); err != nil {
		return err
	}
	chosen, err := choose(rows, s.device)
	if err != nil {
		return err
	}
	if s.scratch, err = os.MkdirTemp("", "clflow-compare-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(s.scratch)) }()

	fmt.Fprintf(w, "%s; %s, driver %s; %d CPUs; %s\n\n%s",
		s.device.Name, s.device.Platform, s.device.Driver, runtime.NumCPU(), runtime.Version(), tableHeader)
	var failures []error
	var notes []string
	for _, e := range chosen {
		if rounds > 0 {
			e.rounds = rounds
		}
		outcomes := e.run(ctx, s)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		for _, r := range e.rows {
			fmt.Fprintln(w, r.format(outcomes, s.device))
		}
		for _, c := range e.contenders {
			switch err := outcomes[c.name].err; {
			case err == nil:
			case c.peer || errors.Is(err, errAbsent):
				notes = append(notes, fmt.Sprintf("%s, %s: %v", e.name, c.name, err))
			default:
				failures = append(failures, fmt.Errorf("%s, %s: %w", e.name, c.name, err))
			}
		}
	}
	if rows == "" && s.device.Unified {
		notes = append(notes, "The device has no memory of its own, so the rows for a discrete GPU were not run.")
	}
	for _, note := range notes {
		fmt.Fprintf(w, "\n%s\n", note)
	}
	return errors.Join(failures...)
}

func experimentNames() []string {
	var names []string
	for _, e := range experiments {
		names = append(names, e.name)
	}
	return names
}

func choose(rows string, device clmem.DeviceInfo) ([]experiment, error) {
	if rows == "" {
		return slices.DeleteFunc(slices.Clone(experiments), func(e experiment) bool { return e.discrete && device.Unified }), nil
	}
	var chosen []experiment
	for name := range strings.SplitSeq(rows, ",") {
		i := slices.Index(experimentNames(), name)
		if i < 0 {
			return nil, fmt.Errorf("unknown row %q; there are %s", name, strings.Join(experimentNames(), ", "))
		}
		chosen = append(chosen, experiments[i])
	}
	return chosen, nil
}
