// Bench measures transfers, their overlap and the cost of a command on an OpenCL
// device, in a minute or two, and says which chunk size and depth to use.
//
//	go run ./bench [-device NAME] [-peer NAME] [-tests LIST] [-sizes LIST] [-rounds N] [-json FILE] [-report FILE] [-timeline FILE]
//
// docs/benchmark.md says how to read the figures.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/clflow/clflow/clmem"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, fullPlan, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	switch {
	case err == nil || errors.Is(err, flag.ErrHelp):
	case errors.Is(err, errUsage):
		os.Exit(2)
	default:
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// errUsage means that the mistake and the usage have been printed.
var errUsage = errors.New("bad command line")

type output struct {
	path  *string
	write func(*results, io.Writer) error
}

func run(ctx context.Context, p plan, args []string, stdout, stderr io.Writer) error {
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(stderr)
	device := flags.String("device", "", "measure this `device`: an ID, gpu, cpu or part of a name (default $CLFLOW_DEVICE, else the best)")
	p.addFlags(flags)
	timeline := flags.String("timeline", "", "write the report's timeline to `file`, as SVG")
	outputs := []output{
		{flags.String("json", "", "write the figures to `file`"), (*results).writeJSON},
		{flags.String("report", "", "write a self-contained HTML page with plots to `file`"), (*results).writeReport},
		{timeline, (*results).writeTimeline},
	}
	if err := flags.Parse(args); err != nil {
		return errors.Join(errUsage, err)
	}
	if flags.NArg() > 0 {
		fmt.Fprintf(stderr, "unexpected argument %q\n", flags.Arg(0))
		flags.Usage()
		return errUsage
	}
	outputs = slices.DeleteFunc(outputs, func(o output) bool { return *o.path == "" })
	if err := checkOutputs(outputs); err != nil {
		return err
	}
	if *timeline != "" && !p.has(timelineTest) {
		p.tests = append(slices.Clip(p.tests), timelineTest)
	}
	if p.peer != "" && !p.has(copiesTest) {
		return errors.New("-peer is for the test copies, which -tests leaves out")
	}
	if *device != "" {
		p.options = append(p.options, clmem.Match(*device))
	}

	res, err := p.measure(ctx, newProgress(stderr))
	if err != nil {
		return err
	}
	err = res.writeText(stdout)
	for _, o := range outputs {
		var data bytes.Buffer
		if failure := o.write(res, &data); failure != nil {
			return failure
		}
		err = errors.Join(err, os.WriteFile(*o.path, data.Bytes(), 0o666))
	}
	return err
}

// checkOutputs finds a bad path before the measurement, and changes no file.
func checkOutputs(outputs []output) error {
	seen := map[string]bool{}
	for _, o := range outputs {
		path, err := filepath.Abs(*o.path)
		if err != nil {
			return err
		}
		if seen[path] {
			return fmt.Errorf("%s is named for two outputs", *o.path)
		}
		seen[path] = true
		if err := checkWritable(*o.path); err != nil {
			return err
		}
	}
	return nil
}

func checkWritable(path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err == nil {
		return errors.Join(f.Close(), os.Remove(path))
	}
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	if info, statErr := os.Stat(path); statErr == nil && (info.Mode().IsRegular() || info.IsDir()) {
		if f, err = os.OpenFile(path, os.O_WRONLY, 0); err != nil {
			return err
		}
		return f.Close()
	}
	return nil // opening a pipe to try it would end its reader
}
