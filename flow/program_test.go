package flow_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

func TestBuildErrorGivesTheFirstDiagnosticWithItsPosition(t *testing.T) {
	f := setUp(t)
	_, err := flow.Build(f.dev, "kernel void k(global int *a) {\n\n  a[0] = first_mistake;\n  a[1] = second_mistake;\n}",
		flow.Define("UNUSED", "1"))
	failure, ok := errors.AsType[*flow.BuildError](err)
	if !ok {
		t.Fatalf("got %v, want a BuildError", err)
	}
	want := "flow: build: 3:10: use of undeclared identifier 'first_mistake'"
	if !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %q, want %q, from:\n%s", err, want, failure.Log)
	}
	f.mentions(failure.Log, "second_mistake")
	f.fails(err, clmem.ErrInvalid)
}

func TestBuildErrorReadsEachCompilersLog(t *testing.T) {
	for log, want := range map[string]string{
		"error: /tmp/a b/x.cl:3:10: bad\nerror: x.cl:4:1: worse\n":                          "3:10: bad",
		"error: x.cl:3:10 <Spelling=x.cl:1:9>: in a macro\n":                                "3:10: in a macro",
		"Compilation started\n1:2:5: warning: odd\n1:3:10: error: bad\r\n":                  "3:10: bad",
		"<kernel>:7:2: fatal error: 'a.h' file not found\n":                                 "7:2: 'a.h' file not found",
		"Linking started\nError(s) while linking: \nDevice cpu failed to build the program": "Error(s) while linking:",
		"": "the compiler gave no reason",
	} {
		if got := (&flow.BuildError{Log: log}).Error(); got != "flow: build: "+want {
			t.Errorf("got %q from %q, want %q", got, log, want)
		}
	}
}

func TestDefinedValuesStayText(t *testing.T) {
	f := setUp(t)
	program := f.build("\ufeffconstant char text[] = TEXT;\r\nkernel void k(global uchar *out) { "+
		"out[get_global_id(0)] = text[get_global_id(0)] + SUM + FLAG; }",
		flow.Define("TEXT", `"a \"b\" -DX /* $y"`), flow.Define("SUM", "(1 + 1) /* two */"), flow.Flags("-DFLAG=-2"), flow.Flags("-w"))
	const want = `a "b" -DX /* $y`
	out := zeros[byte](f, "out", len(want))
	f.run(program.Kernel("k").Over(len(want)).With(out))
	if got := string(contentsOf(f, out)); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBadBuildInputIsRefused(t *testing.T) {
	f := setUp(t)
	for _, option := range []flow.BuildOption{
		flow.Define("A B", "1"), flow.Define("", "1"), flow.Define("A", "1\nkernel void k() {}"),
		flow.Define("A", `1 \ `), flow.Define("A", "1 /* open"), flow.Flags("-w\x00"),
	} {
		_, err := flow.Build(f.dev, source, option)
		f.fails(err, clmem.ErrInvalid)
	}
	_, err := flow.Build(f.dev, "k\x00e\x00")
	f.fails(err, clmem.ErrInvalid, "UTF-16")
	_, err = flow.Build(nil, source)
	f.fails(err, clmem.ErrInvalid, "device is nil")
}
