package flow_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

func files(namesAndTexts ...string) fstest.MapFS {
	fsys := fstest.MapFS{}
	for i := 0; i < len(namesAndTexts); i += 2 {
		fsys[namesAndTexts[i]] = &fstest.MapFile{Data: []byte(namesAndTexts[i+1])}
	}
	return fsys
}

// onDisk writes the files into a new folder of that name, and returns its path.
func (f *fixture) onDisk(name string, fsys fs.FS) string {
	f.Helper()
	dir := filepath.Join(f.TempDir(), name)
	f.check(os.CopyFS(dir, fsys))
	return filepath.ToSlash(dir) // under Wine, the compiler is a Linux one
}

// computes checks the value of an expression after the given lines.
func (f *fixture) computes(lines, expression string, want uint32, opts ...flow.BuildOption) {
	f.Helper()
	out := zeros[uint32](f, "out", 1)
	program := f.build(lines+"\nkernel void k(global uint *out) { *out = "+expression+"; }", opts...)
	f.run(program.Kernel("k").Over(1).With(out))
	f.holds(out, want)
}

func TestIncludeLooksBesideThenAtTheRootThenOnDisk(t *testing.T) {
	f := setUp(t)
	first := files(
		"lib/a.h", "\ufeff#pragma once\r\n#include \"b.h\"\r\n#include <c.h>\r\n#include \"../d.h\"\r\nuint a(void) { return B + C + D; "+
			"} // no newline",
		"lib/b.h", "#ifndef B\n#define B 1\n#include \"a.h\"\n#endif\n",
		"b.h", "#error the one beside a.h comes first",
		"c.h", "#define C 20 \\",
		"d.h", "#define D 300",
		"broken.h", "/* never closed",
	)
	second := files("c.h", "#error the first file system comes first", "e.h", "#define E 4000")
	dir := f.onDisk("inc", files("d.h", "#error Include comes first", "f.h", "#define F 50000"))
	f.computes(`#include "lib/a.h"
		# /* again */ include "./lib/a.h"
		#include NAME
		#include "f.h"
		/*
		#include "b.h"
		*/
		#ifdef HOST
		#include <stdint.h>
		#include "broken.h"
		#endif`,
		"a() + E + F + 100000*__LINE__", 1254321,
		flow.Include(first), flow.Include(second), flow.Define("NAME", `"e.h"`), flow.Flags("-I "+dir))
}

func TestAFolderInQuotesMayHaveSpaces(t *testing.T) {
	f := setUp(t)
	spaced, plain := f.onDisk("my kernels", files("a.h", "#include \"b.h\"\n#define A 1")), f.onDisk("plain", files("b.h", "#define B 2"))
	f.computes(`#include "a.h"`, "A + B", 3, flow.Flags(`-I "`+spaced+`" -I"`+plain+`"`))
	f.computes(`#include "b.h"`, "B", 2, flow.Flags(`-I "`+plain+`"`))
}

func TestErrorsNameTheHeaderAndItsLine(t *testing.T) {
	f := setUp(t)
	headers := files(
		"good.h", "#pragma once\n\n\nvoid good(void);\n", "lib/bad.cl", "#include \"good.h\"\n\nconstant int x = nope;\n",
		"wide.h", "\xff\xfe#\x00", "loop.h", `#include "loop.h"`,
	)
	dir := f.onDisk("inc", files("disk.cl", "\nconstant int x = nope;\n"))
	for text, want := range map[string]string{
		"\n#include \"lib/bad.cl\"":                                    "lib/bad.cl:3:18: use of undeclared identifier 'nope'",
		`#include "disk.cl"`:                                           dir + "/disk.cl:2:18: use of undeclared",
		"#include \"good.h\"\nconstant int x = nope;":                  "2:18: use of undeclared",
		"#if 0\n#include \"good.h\"\n#endif\nconstant int x = nope;\n": "4:18: use of undeclared",
		"#include \"good.h\"\n#include \"absent.h\"":                   "2:10: 'absent.h' file not found",
		"\n#include \"wide.h\"":                                        `2:2: "wide.h holds a NUL byte; save UTF-16 text as UTF-8"`,
		`#include "loop.h"`:                                            `loop.h:1:2: "loop.h includes itself`,
	} {
		_, err := flow.Build(f.dev, text, flow.Include(headers), flow.Struct[goPair]("pair"), flow.Define("A", "1"), flow.Flags("-I "+dir))
		if failure, ok := errors.AsType[*flow.BuildError](err); !ok {
			t.Errorf("got %v from %q, want a BuildError", err, text)
		} else if !strings.HasPrefix(err.Error(), "flow: build: "+want) {
			t.Errorf("got %q, want %q, from:\n%s", err, want, failure.Log)
		}
	}
	_, err := flow.Build(f.dev, source, flow.Include(nil))
	f.fails(err, clmem.ErrInvalid, "nil")
}

func TestLogHasTheWarningsAndNothingElse(t *testing.T) {
	f := setUp(t)
	if log := f.build(source).Log() + (*flow.Program)(nil).Log(); log != "" {
		t.Errorf("a clean program has the log %q", log)
	}
	program := f.build("#include \"old.h\"\n#warning in the source\nkernel void k() {}",
		flow.Include(files("old.h", "\n\n#warning in the header\n")), flow.Define("A", "1"))
	if program.Log() == "" && f.dev.Info().Platform == "rusticl" {
		t.Skip("Rusticl keeps no log of a build that succeeds")
	}
	f.mentions(program.Log(), "old.h:3:2", "in the header", "<source>:2:2", "in the source")
}
