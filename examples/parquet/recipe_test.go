// Package parquet tests the recipe in testdata/recipe, which is a module of its own.
// It imports nothing of clflow, so that scripts/dist leaves it out: it needs Go and the sources.
package parquet

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

type hit struct {
	Time    time.Time
	Host    string
	Bytes   int64
	Latency *float32
}

type row struct {
	Start       time.Time
	Host        string
	Hits, Bytes int64
	Slowest     *float32
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// output runs a command in the working directory, and ends the test if it fails.
func output(t *testing.T, name string, args ...string) []byte {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v", cmd, err)
	}
	return out
}

// build moves to a copy of the recipe's module, and puts its programs in bin.
func build(t *testing.T) {
	checkout, err := filepath.Abs("../..")
	check(t, err)
	module := t.TempDir()
	check(t, os.CopyFS(module, os.DirFS("testdata/recipe")))
	t.Chdir(module)
	t.Setenv("GOWORK", "off")

	output(t, "go", "mod", "edit", "-replace", "github.com/clflow/clflow="+checkout)
	flags := []string{"-mod=mod", "-ldflags=-s"} // -mod follows what clflow requires by now
	// What no other test has compiled takes much less time unoptimised.
	for _, own := range []string{"recipe", "github.com/parquet-go", "github.com/andybalholm", "google.golang.org"} {
		flags = append(flags, "-gcflags="+own+"/...=-N -l -dwarf=false")
	}
	output(t, "go", slices.Concat([]string{"build", "-o", "bin/"}, flags, []string{"./..."})...)
}

func jsonLines[T any](t *testing.T, values []T) []byte {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for _, value := range values {
		check(t, encoder.Encode(value))
	}
	return lines.Bytes()
}

// makeLog returns hits, and the rows that they make. A row's slowest latency is null, zero or more in turn.
func makeLog() (hits []hit, rows []row) {
	first := time.Date(2026, time.March, 1, 9, 0, 0, 0, time.UTC)
	elsewhere := time.FixedZone("", -5*60*60)
	hosts := []string{"", "a.example", "bücher.example", `with "quotes", and more`}
	for minute := range 3000 {
		start := first.Add(time.Duration(minute) * time.Minute)
		last := start.Add(time.Minute - time.Nanosecond).In(elsewhere)
		for _, host := range hosts {
			n := len(rows)
			latency := []*float32{nil, new(float32(0)), new(float32(n) / 4)}[n%3]
			hits = append(hits,
				hit{Time: start, Host: host, Bytes: 1 << 53, Latency: latency},
				hit{Time: last, Host: host, Bytes: int64(n)},
			)
			rows = append(rows, row{Start: start, Host: host, Hits: 2, Bytes: 1<<53 + int64(n), Slowest: latency})
		}
	}
	return hits, rows
}

func wantRows(t *testing.T, name string, rows []row) {
	t.Helper()
	got := slices.Collect(bytes.Lines(output(t, "bin/readback", name)))
	want := slices.Collect(bytes.Lines(jsonLines(t, rows)))
	if len(got) != len(want) {
		t.Fatalf("%s has %d rows; want %d", name, len(got), len(want))
	}
	for i := range want {
		if !bytes.Equal(got[i], want[i]) {
			t.Fatalf("row %d of %s is\n%swant\n%s", i, name, got[i], want[i])
		}
	}
}

func TestRecipe(t *testing.T) {
	if testing.Short() {
		t.Skip("-short does not compile parquet-go")
	}
	build(t)
	hits, rows := makeLog()
	log := jsonLines(t, hits)
	check(t, os.WriteFile("good.jsonl", log, 0o600))
	check(t, os.WriteFile("bad.jsonl", append(log, "{oops\n"...), 0o600))
	check(t, os.WriteFile("empty.jsonl", nil, 0o600))

	t.Run("every row is in the file", func(t *testing.T) {
		output(t, "bin/recipe", "good.jsonl", "rows.parquet")
		wantRows(t, "rows.parquet", rows)
	})
	t.Run("an empty log gives a file of no rows", func(t *testing.T) {
		output(t, "bin/recipe", "empty.jsonl", "empty.parquet")
		wantRows(t, "empty.parquet", nil)
	})
	t.Run("a failure leaves only the older file", func(t *testing.T) {
		check(t, os.WriteFile("older.parquet", []byte("older"), 0o600))
		said, err := exec.CommandContext(t.Context(), "bin/recipe", "bad.jsonl", "older.parquet").CombinedOutput()
		if err == nil || !bytes.Contains(said, []byte("bad.jsonl")) {
			t.Errorf("it ended with %v, after %q; want a failure that names the log", err, said)
		}
		left, err := filepath.Glob("older*")
		check(t, err)
		content, err := os.ReadFile("older.parquet")
		check(t, err)
		if len(left) != 1 || string(content) != "older" {
			t.Errorf("it left %q, and the older file has %.20q", left, content)
		}
	})
}
