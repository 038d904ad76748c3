package files_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/files"
	"github.com/clflow/clflow/stage/internal/resumetest"
	"github.com/clflow/clflow/stage/records"
)

// A copier copies files, with a checkpoint.
type copier struct {
	*resumetest.Job
	dev *clmem.Device
}

func newCopier(t *testing.T) copier {
	return copier{resumetest.NewJob(t, stage.Depth(1)), cltest.Open(t)}
}

// copy stops after the first chunk, if it is to.
func (c copier) copy(stops bool, names ...string) error {
	return c.Try(c.dev, func(p *stage.Pipeline) {
		text := files.Read(p, names...)
		files.Write(text, c.Output)
		stage.ToFunc(text, func(context.Context, *stage.Chunk, []byte) error {
			if stops {
				p.Stop()
			}
			return nil
		})
	})
}

func numberedLines(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintln(&text, i)
	}
	return text.String()
}

func grow(t *testing.T, name, more string) {
	t.Helper()
	old, err := os.ReadFile(name)
	must(t, err)
	must(t, os.WriteFile(name, append(old, more...), 0o600))
}

func TestEveryKindOfFileResumesAndIsReadOnWhenItGrows(t *testing.T) {
	text := numberedLines(200_000)
	for kind, pack := range map[string]func(string) string{
		"plain": func(text string) string { return text }, "gzip": gzipped, "zstd": zstded,
		"UTF-16": func(more string) string {
			return map[bool]string{true: "\xFF\xFE"}[more == text] + utf16(unicode.LittleEndian, more)[2:]
		},
	} {
		t.Run(kind, func(t *testing.T) {
			c, name, other := newCopier(t), save(t, pack(text)), save(t, "other\n")
			must(t, c.copy(true, name))
			if got := c.Results(); got == "" || got == text {
				t.Fatalf("Stop has left %d bytes of %d", len(got), len(text))
			}
			must(t, c.copy(true, name))
			must(t, c.copy(false, name))
			must(t, c.copy(false, other))
			grow(t, name, pack("more\n"))
			must(t, c.copy(false, other, name))
			must(t, c.copy(false, name, other))
			wantContent(t, c.Output, text+"other\nmore\n")
		})
	}
}

func TestAFileThatGrowsKeepsItsHeaderAndItsLineNumbers(t *testing.T) {
	type row struct{ A, B int32 }
	var lines []int64
	dev, name := cltest.Open(t), save(t, "b;a\n1;2\n")
	job := resumetest.NewJob(t, stage.OnReject(func(e *stage.RecordError) error { lines = append(lines, e.Line); return nil }))
	for range 2 {
		job.Run(dev, func(p *stage.Pipeline) {
			files.Write(records.FormatCSV(records.ParseCSV[row](files.Read(p, name))), job.Output)
		})
		grow(t, name, "x;y\n3;4\n")
	}
	if got := fmt.Sprint(job.Results(), lines); got != "A,B\n2,1\n4,3\n[3]" {
		t.Errorf("got %q", got)
	}
}

func TestFilesThatAreNotAsTheyWereLeftAreRefused(t *testing.T) {
	text := numberedLines(200_000)
	edit := func(name string, change func(old string) string) {
		old, err := os.ReadFile(name)
		must(t, err)
		must(t, os.WriteFile(name, []byte(change(string(old))), 0o600))
	}
	for _, test := range []struct {
		want     string
		finished bool
		change   func(in, out string) (names []string)
	}{
		{"shorter", false, func(in, _ string) []string { edit(in, func(s string) string { return s[:1000] }); return nil }},
		{"at its start", false, func(in, _ string) []string { edit(in, func(s string) string { return "x" + s[1:] }); return nil }},
		{"just before", false, func(in, _ string) []string {
			edit(in, func(s string) string { return s[:5000] + "x" + s[5000:] })
			return nil
		}},
		{"left out", false, func(string, string) []string { return []string{save(t, "other")} }},
		{"within a line", true, func(in, _ string) []string { grow(t, in, "0\n"); return nil }},
		{"count twice", true, func(in, _ string) []string { return []string{filepath.Dir(in) + "/./file"} }},
		{"was read as", true, func(in, _ string) []string { must(t, os.Rename(in, in+".1")); return []string{in + ".1"} }},
		{"was read as", true, func(in, _ string) []string {
			grow(t, in, "\n")
			must(t, os.Rename(in, in+".1"))
			return []string{in + ".1"}
		}},
		{"named twice", true, func(in, _ string) []string { return []string{in, in} }},
		{"missing", false, func(_, out string) []string { must(t, os.Remove(out)); return nil }},
		{"length", false, func(_, out string) []string { grow(t, out, "x"); return nil }},
		{"length", true, func(_, out string) []string { edit(out, func(s string) string { return s[:len(s)-1] }); return nil }},
		{"just before", true, func(_, out string) []string {
			edit(out, func(s string) string { return s[:len(s)-1] + "x" })
			return nil
		}},
	} {
		c, in := newCopier(t), save(t, text+"1")
		must(t, c.copy(!test.finished, in))
		names := test.change(in, c.Output)
		if names == nil {
			names = []string{in}
		}
		before, _ := os.ReadFile(c.Output)
		if err := c.copy(false, names...); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v; want an error with %q", err, test.want)
		}
		if after, _ := os.ReadFile(c.Output); string(after) != string(before) {
			t.Errorf("%s: the output has changed", test.want)
		}
	}
}

func TestAFileThatEndedWithinARecordMayNotGrow(t *testing.T) {
	type row struct{ A, B string }
	for text, want := range map[string]string{"a,b\n1,\"2\n": "within", "a,b\r1,2\r": "", "\uFEFF": ""} {
		dev, name := cltest.Open(t), save(t, text)
		job := resumetest.NewJob(t, stage.OnReject(func(*stage.RecordError) error { return nil }))
		declare := func(p *stage.Pipeline) {
			files.Write(records.FormatCSV(records.ParseCSV[row](files.Read(p, name))), job.Output)
		}
		job.Run(dev, declare)
		grow(t, name, "a,b\n3,4\"\n")
		if err := job.Try(dev, declare); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v; want %q", text, err, want)
		}
	}
}

func TestSwappedSourcesAndAnOutputThatIsTheCheckpointAreRefused(t *testing.T) {
	c, a, b := newCopier(t), save(t, "a\n"), save(t, "b\n")
	try := func(first, second, output string) error {
		return c.Try(c.dev, func(p *stage.Pipeline) { files.Write(stage.Merge(files.Read(p, first), files.Read(p, second)), output) })
	}
	if err := try(a, b, filepath.Join(c.Folder, "checkpoint")); !errors.Is(err, clmem.ErrInvalid) {
		t.Errorf("got %v; want ErrInvalid", err)
	}
	must(t, try(a, b, c.Output))
	if err := try(b, a, c.Output); err == nil || !strings.Contains(err.Error(), "count twice") {
		t.Errorf("got %v; want an error about counting twice", err)
	}
}
