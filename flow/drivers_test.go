package flow_test

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cltest"
)

func (f *fixture) isRemote() bool { return strings.Contains(f.dev.Info().Version, "pocl-remote") }
func (f *fixture) isPoCL() bool   { return f.dev.Info().Platform == "Portable Computing Language" }

func TestAnUndefinedFunctionIsNamed(t *testing.T) {
	f := setUp(t)
	_, err := flow.Build(f.dev, "int absent(int); kernel void k(global int *a) { a[0] = absent(a[1]); }")
	if _, ok := errors.AsType[*flow.BuildError](err); !ok {
		t.Fatalf("got %v, want a BuildError", err)
	}
	if f.dev.Info().Platform == "Oclgrind" { // whose log is empty
		f.mentions(err.Error(), "kernel k calls a function that is never defined")
	} else {
		f.mentions(err.Error(), "absent is declared but never defined")
	}
}

func TestMalformedFlagsEndNoProcess(t *testing.T) {
	f := setUp(t)
	for _, flags := range []string{"-I ", "-I", `-w -I ""`, "-w\n\t-DA"} {
		f.build("kernel void k() {}", flow.Flags(flags))
	}
	for _, flags := range []string{"-D", "-w -D ", "-no-such-option"} {
		_, err := flow.Build(f.dev, "kernel void k() {}", flow.Flags(flags))
		f.fails(err, clmem.ErrInvalid)
	}
	// Drivers disagree on these.
	for _, flags := range []string{"stray", "-I my kernels", `-DA="b"`, `-DA=\"b\"`, `-DA="b`, `"`, "-U", "-x"} {
		if _, err := flow.Build(f.dev, "kernel void k() {}", flow.Flags(flags)); err != nil {
			f.fails(err, clmem.ErrInvalid)
		}
	}
}

func TestMoreWorkThanTheDriverCanCountIsRefused(t *testing.T) {
	f := setUp(t)
	if info := f.dev.Info(); !f.isPoCL() && (info.Platform != "rusticl" || !strings.HasPrefix(info.Driver, "22.")) {
		t.Skip("this driver would run all 2³² work-groups")
	}
	const prime = 1<<32 + 15
	a := f.buffer("a", 0)
	for _, k := range []flow.Kernel{f.kernel("add").Over(1 << 32).Local(1), f.kernel("add").Over(prime)} {
		f.refuses(k.With(a, a, 1), clmem.ErrInvalid, "driver")
	}
}

func TestLargePrivateArraysFit(t *testing.T) {
	f := setUp(t)
	n := 1 << 16
	if !f.isPoCL() {
		n = size // only PoCL needs many, and a simulator would take minutes
	}
	k := f.build(`kernel void k(global uint *data) {
		uint table[WORDS], i = get_global_id(0);
		for (uint j = 0; j < 1024; j++) table[j*(WORDS/1024)] = i + j;
		barrier(CLK_LOCAL_MEM_FENCE);
		data[i] = table[data[i]*(WORDS/1024)] - i;
	}`, flow.Define("WORDS", "2048")).Kernel("k").Over(n)
	maxLocal, err := k.MaxLocal()
	f.check(err)
	data := zeros[uint32](f, "data", n)
	f.run(flow.Fill(data, 7), k.With(data))
	if f.isRemote() { // where the largest groups do not fit, and Each makes its larger kind from here on
		more := zeros[uint32](f, "more", 2*n)
		f.run(k.Each(2 * n).With(more))
		f.holds(more, 0)
	}
	if runtime.GOOS == "linux" && !f.isRemote() { // elsewhere PoCL's threads keep their usual stacks
		f.run(k.Local(min(n, maxLocal)).With(data))
	}
	f.holds(data, 7)
}

func TestPrintedTextIsOutWhenTheJobIsDone(t *testing.T) {
	f := setUp(t)
	if f.isRemote() {
		t.Skip("the kernel prints on the server")
	}
	if os.Getenv("CLFLOW_TEST_CHILD") == t.Name() {
		f.run(f.build(`#include "say.h"`+"\nkernel void k(int n) { SAY(n); }",
			flow.Flags("-I "+f.onDisk("inc", files("say.h", `#define SAY(n) printf("kernel %d, ", n)`)))).Kernel("k").Over(1).With(42))
		_, err := io.WriteString(os.Stdout, "then Go")
		f.check(err)
		return
	}
	child := exec.CommandContext(f.ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "CLFLOW_TEST_CHILD="+t.Name())
	file, err := os.Create(filepath.Join(t.TempDir(), "stdout")) // under Wine, the driver cannot write to a pipe
	f.check(err)
	child.Stdout = file
	f.check(errors.Join(child.Run(), file.Close()))
	output, err := os.ReadFile(file.Name())
	f.check(err)
	f.mentions(string(output), "kernel 42, then Go")
}

func TestACacheThatCannotBeWrittenIsNamed(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it needs folders that even root cannot write to")
	}
	for name, c := range map[string]struct{ variable, folder string }{
		"missing":   {"HOME=/proc/nobody", "/proc/nobody/.cache/pocl/kcache"},
		"read-only": {"POCL_CACHE_DIR=/proc", "/proc;"},
	} {
		t.Run(name, func(t *testing.T) {
			if os.Getenv("POCL_REMOTE0_PARAMETERS") != "" {
				t.Skip("the server has the cache")
			}
			inChildProcess(t, func() {
				for _, variable := range []string{"XDG_CACHE_HOME", "POCL_CACHE_DIR"} {
					if !strings.HasPrefix(c.variable, variable) {
						_ = os.Unsetenv(variable) // it cannot fail for these names
					}
				}
				dev, err := clmem.Open()
				if err == nil {
					f := &fixture{T: t, ctx: cltest.Context(t), dev: dev}
					defer func() { f.check(dev.Close()) }()
					if f.program, err = flow.Build(dev, source); err == nil {
						a := f.buffer("a", 1)
						f.run(f.add(a, a, 1))
						f.holds(a, 2)
						return
					}
				}
				(&fixture{T: t}).mentions(err.Error(), c.folder, "POCL_CACHE_DIR")
			}, c.variable)
		})
	}
}
