package clc

import (
	"slices"
	"testing"
)

func TestDiagnosticsOfEachCompiler(t *testing.T) {
	for log, want := range map[string][]Diagnostic{
		"error: /tmp/a b/x.cl:3:10: bad\nwarning: x.cl:4:1: odd: 1:2:3: error: no\n": {
			{Position{"/tmp/a b/x.cl", 3, 10}, "error", "bad"}, {Position{"x.cl", 4, 1}, "warning", "odd: 1:2:3: error: no"},
		},
		"error: x.cl:3:10 <Spelling=<scratch space>:1:9>: in a macro\n": {{Position{"x.cl", 3, 10}, "error", "in a macro"}},
		"Compilation started\n1:3:10: error: bad\r\n  a = b;\n  ^\n1:1:5: note: here\n": {
			{Position{"1", 3, 10}, "error", "bad"}, {Position{"1", 1, 5}, "note", "here"},
		},
		"In file included from input.cl:1:\nC:\\a.h:7:2: fatal error: 'b.h' file not found": {
			{Position{`C:\a.h`, 7, 2}, "error", "'b.h' file not found"},
		},
		"Error(s) while linking: \n": nil,
	} {
		if got := Diagnostics(log); !slices.Equal(got, want) {
			t.Errorf("got %v from %q, want %v", got, log, want)
		}
	}
}

func TestAnUndefinedFunctionIsNamedWhateverTheLinker(t *testing.T) {
	for _, log := range []string{
		"Error(s) while linking: \nCannot find symbol absent in kernel library\n",
		"(file=input,line=0,column=0,index=0): Unresolved external reference to \"absent\".\n\nMissing module.",
		"remark: <unknown>:0:0: 15 instructions in function\nJIT session error: Symbols not found: [ absent, other ]\n",
	} {
		if got := Summary(log); got != "absent is declared but never defined" {
			t.Errorf("got %q from %q", got, log)
		}
	}
}
