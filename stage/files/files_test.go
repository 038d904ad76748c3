package files_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/files"
	"github.com/clflow/clflow/stage/records"
)

func TestMain(m *testing.M) { cltest.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func save(t *testing.T, content string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(name, []byte(content), 0o600))
	return name
}

func wantContent(t *testing.T, name, want string) {
	t.Helper()
	got, err := os.ReadFile(name)
	must(t, err)
	if string(got) != want {
		t.Errorf("the file has %d bytes, %.40q; want %d, %.40q", len(got), got, len(want), want)
	}
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

func zstded(text string) string { return string(zstd.EncodeTo(nil, []byte(text))) }

func utf16(order unicode.Endianness, text string) string {
	encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

func copyFiles(t *testing.T, out string, in ...string) error {
	t.Helper()
	p := stage.New(cltest.Open(t))
	files.Write(files.Read(p, in...), out)
	_, err := p.Run(cltest.Context(t))
	return err
}

func TestEveryFormOfAFileGivesItsText(t *testing.T) {
	const text, skippable = "größe,😀\n\xE2\x82\xAC", "\x50\x2A\x4D\x18\x00\x00\x00\x00"
	long := strings.Repeat(text, 400_000)
	for content, want := range map[string]string{
		"": "", "(": "(", "\xEF\xBB\xBF\xFF": "\xEF\xBB\xBF\xFF", long: long, gzipped(""): "", gzipped("a"): "a",
		gzipped(text) + gzipped(long): text + long, skippable + zstded(text) + zstded(long): text + long,
		utf16(unicode.LittleEndian, text): text, gzipped(utf16(unicode.BigEndian, text)): text,
	} {
		out := save(t, "what was there before")
		must(t, copyFiles(t, out, save(t, content)))
		wantContent(t, out, want)
	}
}

func TestDamagedPackingNamesTheFile(t *testing.T) {
	text := strings.Repeat("line\n", 1000)
	for _, packed := range []string{gzipped(text), zstded(text)} {
		for _, content := range []string{packed[:5], packed[:len(packed)-1], packed + "garbage after it"} {
			name := save(t, content)
			if err := copyFiles(t, save(t, ""), name); err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("%q: got %v, want an error that names the file", content, err)
			}
		}
	}
}

func TestEachFileIsAPartition(t *testing.T) {
	a, empty, b := save(t, "v\n1\n2"), save(t, ""), save(t, gzipped("x;v\n0;3\n0;bad\n"))
	var got []string
	p := stage.New(cltest.Open(t), stage.OnReject(func(e *stage.RecordError) error {
		if e.Partition != b || e.Line != 3 {
			return e
		}
		return nil
	}))
	stage.ToFunc(records.ParseCSV[struct{ V int }](files.Read(p, a, empty, b, a)),
		func(_ context.Context, c *stage.Chunk, rows []struct{ V int }) error {
			got = append(got, slices.Repeat([]string{c.Partition()}, len(rows))...)
			return nil
		})
	stats, err := p.Run(cltest.Context(t))
	must(t, err)
	if !slices.Equal(got, []string{a, a, b, a, a}) || stats.Rejected != 1 {
		t.Errorf("the records are of %v, and %d are rejected", got, stats.Rejected)
	}
}

func TestARefusalChangesNoFile(t *testing.T) {
	in, out := save(t, "input"), save(t, "output")
	link := filepath.Join(t.TempDir(), "link")
	must(t, os.Link(in, link))
	if err := copyFiles(t, out, in, in+".missing"); !errors.Is(err, fs.ErrNotExist) || !errors.Is(err, clmem.ErrInvalid) {
		t.Errorf("a missing file: got %v", err)
	}
	for what, err := range map[string]error{
		"a folder": copyFiles(t, out, t.TempDir()), "no file": copyFiles(t, out), "an input": copyFiles(t, link, in),
		"packed": copyFiles(t, out+".gz", in),
	} {
		if !errors.Is(err, clmem.ErrInvalid) {
			t.Errorf("%s: got %v", what, err)
		}
	}
	p := stage.New(cltest.Open(t))
	text := files.Read(p, in)
	files.Write(text, out)
	files.Write(text, out)
	if _, err := p.Run(t.Context()); !errors.Is(err, clmem.ErrInvalid) {
		t.Errorf("two outputs: got %v", err)
	}
	wantContent(t, in, "input")
	wantContent(t, out, "output")
}

func TestAQuietPipeIsSentOnAndStopEndsIt(t *testing.T) {
	r, w, err := os.Pipe()
	must(t, err)
	defer w.Close()
	defer r.Close()
	defer func(stdin *os.File) { os.Stdin = stdin }(os.Stdin)
	os.Stdin = r
	_, err = w.WriteString("a\n")
	must(t, err)
	p := stage.New(cltest.Open(t))
	var got []string
	stage.ToFunc(records.Lines(files.Read(p, "-")), func(_ context.Context, _ *stage.Chunk, lines []string) error {
		got = append(got, lines...)
		p.Stop()
		return nil
	})
	_, err = p.Run(cltest.Context(t))
	must(t, err)
	if !slices.Equal(got, []string{"a"}) {
		t.Errorf("got %q", got)
	}
}
