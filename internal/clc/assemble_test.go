package clc

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
)

func folderOf(texts map[string]string) []Folder {
	files := fstest.MapFS{}
	for name, text := range texts {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return []Folder{{Files: files}}
}

func TestAHeaderIsLeftOutOnlyWhereItIsCertainToBeEmpty(t *testing.T) {
	folders := folderOf(map[string]string{
		"a.h":     "// licence\n#if !defined(A)\n#define A\nBODY\n#endif // A\n",
		"outer.h": "#ifndef OUTER\n#define OUTER\n#include \"a.h\"\n#endif",
		"else.h":  "#ifndef E\n#define E\n#else\nBODY\n#endif",
		"tail.h":  "#ifndef T\n#define T\n#endif\nBODY",
		"self.h":  "BODY\n#ifndef S\n#define S\n#include \"self.h\"\n#endif",
	})
	const a, outer = "#include \"a.h\"\n", "#include \"outer.h\"\n"
	for source, want := range map[string]int{
		a + a: 1, outer + a: 1, a + "#if X\n" + a + "#endif": 1,
		"#if X\n" + a + "#else\n" + a + "#endif\n" + a: 3, a + "#undef A\n" + a: 2, "#define OUTER\n" + outer + a: 2,
		"#include <else.h>\n#include <else.h>": 2, "#include <tail.h>\n#include <tail.h>": 2, `#include "self.h"`: 2,
		"// " + a + "char *s = \"/*\";\n#include \\\n\"a.h\"": 1, "#include \"a.h/b.h\"\n#include \"../a.h\"\n#include \".\"": 0,
	} {
		if text := Assemble(Input{Source: source, Folders: folders}).Text; strings.Count(text, "BODY") != want {
			t.Errorf("want %d copies for\n%s\ngot\n%s", want, source, text)
		}
	}
	if text := Assemble(Input{Predefined: "#define OUTER\n", Source: outer + a, Folders: folders}).Text; strings.Count(text, "BODY") != 2 {
		t.Errorf("a guard that a flag defines was trusted:\n%s", text)
	}
}

func TestHeadersThatAllIncludeOneAnotherAreCopiedOnce(t *testing.T) {
	const n = 40
	var includes strings.Builder
	for i := range n {
		fmt.Fprintf(&includes, "#include \"%d.h\"\n", i)
	}
	all, texts := includes.String(), map[string]string{}
	for i := range n {
		texts[fmt.Sprint(i, ".h")] = fmt.Sprintf([]string{"#ifndef H%d\n#define H%[1]d\n%sBODY\n#endif",
			"#pragma once\n%[2]sBODY %[1]d"}[i%2], i, all)
	}
	if got := strings.Count(Assemble(Input{Source: all, Folders: folderOf(texts)}).Text, "BODY"); got != n {
		t.Errorf("got %d copies of %d headers", got, n)
	}
}

type unreadable struct{}

func (unreadable) Open(name string) (fs.File, error) {
	return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrPermission}
}

func TestAHeaderThatCannotBeReadIsAnErrorWhereItIsReached(t *testing.T) {
	text := Assemble(Input{Source: `#include "a.h"`, Folders: []Folder{{Files: unreadable{}}}}).Text
	if !strings.Contains(text, `#error "open a.h: permission denied"`) {
		t.Errorf("got\n%s", text)
	}
}

func TestRelocateFollowsLineDirectivesOnlyIfTheCompilerHasNot(t *testing.T) {
	unit := Assemble(Input{
		Prelude: "#define A 1\nPRELUDE\n", Source: "/* one\ntwo */ #include <a.h>\nMAIN\n#line 70 \"mine\"\n\nMOVED",
		Folders: folderOf(map[string]string{"a.h": "#pragma once\r\rHEADER"}),
	})
	physical := func(word string) string {
		before, _, _ := strings.Cut(unit.Text, word)
		return fmt.Sprint("input.cl:", 1+strings.Count(before, "\n"))
	}
	for position, want := range map[string]string{
		physical("PRELUDE"): "<build options>:2:", physical("HEADER"): "a.h:3:", physical("MAIN"): "3:", physical("MOVED"): "mine:71:",
		"<source>:9": "9:", "a.h:9": "a.h:9:", "inc/b.cl:9": "inc/b.cl:9:", "opencl-c.h:9": "opencl-c.h:9:",
	} {
		for _, log := range []string{position + ":5: error: bad\n", "error: " + position + ":5: bad"} {
			if got := Summary(unit.Relocate(log)); got != want+"5: bad" {
				t.Errorf("got %q from %q, want %s5: bad", got, log, want)
			}
		}
	}
	if got := unit.Relocate("In file included from " + physical("MAIN") + ":\n"); got != "In file included from <source>:3:\n" {
		t.Errorf("got %q", got)
	}
}

func FuzzAnyTextCanBeRead(f *testing.F) {
	f.Add(stateless, "#pragma once\n#include \"a.h\"")
	f.Add("#include \"a.h\"\n#endif\n#else\n#line 0\n#define\n#define F(\n#define G(...) #\\", "#ifndef A\n#define A\n#endif\n#endif")
	f.Fuzz(func(t *testing.T, source, header string) {
		unit := Assemble(Input{Source: source, Folders: folderOf(map[string]string{"a.h": header})})
		if unit.Text != "" && !strings.HasSuffix(unit.Text, "\n") {
			t.Errorf("the last line of %q is open, and would swallow the probe's first", unit.Text)
		}
		TakeSurvey(unit.Text)
		Summary(unit.Relocate(header))
		if flags, err := ParseFlags(header); err == nil {
			Assemble(Input{Predefined: flags.Defines})
		}
	})
}
