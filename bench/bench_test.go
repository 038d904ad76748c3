package main

import (
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/bench/internal/work"
	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cltest"
)

func TestMain(m *testing.M) { cltest.Main(m) }

func tinyPlan(options ...clmem.Option) plan {
	return plan{options: options, sizes: []int{kib}, depths: []int{1, 2}, rounds: 1, minChunks: 2, slowTrial: time.Hour}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func expectContains(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%.3000s", what, part, text)
		}
	}
}

func TestEveryOutputIsWritten(t *testing.T) {
	for name, p := range map[string]plan{"as it is": tinyPlan(), "discrete": tinyPlan(cltest.Discrete())} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			var stdout, stderr strings.Builder
			args := []string{"-json", "figures.json", "-report", "report.html", "-timeline", "timeline.svg"}
			if err := run(cltest.Context(t), p, args, &stdout, &stderr); err != nil {
				t.Fatal(err)
			}
			var res results
			if err := json.Unmarshal([]byte(readFile(t, "figures.json")), &res); err != nil {
				t.Fatal(err)
			}
			checkFigures(t, &res)
			expectContains(t, "the progress", stderr.String(), "Measuring transfers\n")
			expectContains(t, "the table", stdout.String(), res.Device.Name, "pageable", "depth 2", "Use chunks of 1 KiB", "One kernel, Run")
			// Only lanes are sure to be named: many short commands in a slow run are drawn as a shade.
			kernels := map[bool]string{true: ">queue ", false: ">compute<"}[res.Device.Unified]
			expectContains(t, "the timeline", readFile(t, "timeline.svg"), ">source<", ">sink<", kernels)
			checkReport(t, readFile(t, "report.html"))
		})
	}
}

func checkFigures(t *testing.T, res *results) {
	t.Helper()
	if len(res.Transfers) != 9 || len(res.Streams) != 2 || len(res.Commands) != 5 {
		t.Fatalf("figures are missing: %+v", res)
	}
	for _, tr := range res.Transfers {
		free := res.Device.Unified && tr.Memory == work.Mapped
		if tr.Micros <= 0 || tr.ZeroCopy != free || (tr.Rate == 0) != free {
			t.Errorf("on %+v, got %+v", res.Device, tr)
		}
	}
	stages := map[bool]int{true: 3, false: 5}[res.Device.Unified]
	for _, s := range res.Streams {
		c := s.Chunks[0]
		if len(c.Stages) != stages || c.Depths[0].Speedup != 1 || c.Depths[1].Share != c.Depths[1].Rate/c.Slowest.Rate {
			t.Errorf("on %+v, got %+v", res.Device, c)
		}
	}
}

// checkReport expects a timeline and seven plots, and no reference to another file.
func checkReport(t *testing.T, page string) {
	t.Helper()
	pictures := regexp.MustCompile(`(?s)<svg.*?</svg>`).FindAllString(page, -1)
	if len(pictures) != 8 {
		t.Errorf("the report has %d pictures, want 8", len(pictures))
	}
	for _, picture := range pictures {
		if err := xml.Unmarshal([]byte(picture), new(struct{})); err != nil {
			t.Error(err)
		}
	}
	if bad := regexp.MustCompile(`src=|href=|url\(|@import|<script|NaN|ZgotmplZ`).FindString(page); bad != "" {
		t.Errorf("the report contains %q", bad)
	}
}

func TestMappingUnifiedMemoryHasNoRate(t *testing.T) {
	res := results{Device: device{Unified: true}}
	for _, memory := range memories {
		for _, direction := range directions {
			res.Transfers = append(res.Transfers, newTransfer(memory, direction, mib, 1e-3, true))
		}
	}
	sec, err := res.transferSection()
	if err != nil {
		t.Fatal(err)
	}
	if got, want := strings.Join(sec.Rows[0], " "), "1 MiB 1.05 1.05 2.10 1.05 1.05 2.10 1000 µs 1000 µs 1000 µs"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if len(sec.Legend) != 2 {
		t.Errorf("got plots of %+v, want only pageable and pinned", sec.Legend)
	}
}

func TestDeviceNamesStayTextInTheReport(t *testing.T) {
	const name = `</title><b>"GPU" & co`
	res := results{Device: device{Name: name, Platform: name, Driver: name}, timeline: new(flow.Trace)}
	for _, memory := range memories {
		for _, direction := range directions {
			res.Transfers = append(res.Transfers, newTransfer(memory, direction, mib, 1e-3, false))
		}
	}
	var page strings.Builder
	if err := res.writeReport(&page); err != nil {
		t.Fatal(err)
	}
	if n := strings.Count(page.String(), "&lt;/title&gt;&lt;b&gt;&#34;GPU&#34; &amp; co"); n != 4 || strings.Contains(page.String(), "<b>") {
		t.Errorf("the name is escaped in %d places of 4", n)
	}
}

func TestRecommendationIsTheSmallestThatIsNearlyFastest(t *testing.T) {
	got := recommend([]chunkSize{
		{Depths: []setting{{Chunk: 1, Depth: 1, Rate: 50}, {Chunk: 1, Depth: 3, Rate: 94}}},
		{Depths: []setting{{Chunk: 4, Depth: 5, Rate: 100}, {Chunk: 4, Depth: 3, Rate: 96}}},
	})
	if got.Chunk != 4 || got.Depth != 3 {
		t.Errorf("got %+v", got)
	}
}

func TestSlowDeviceGetsOnlySmallSizes(t *testing.T) {
	p := tinyPlan()
	p.sizes, p.slowTrial = fullPlan.sizes, 0
	res, err := p.measure(cltest.Context(t), newProgress(io.Discard))
	if err != nil {
		t.Fatal(err)
	}
	if len(res.Transfers) != 9 || len(res.Streams[0].Chunks) != 1 || res.Streams[0].Best.Chunk != p.sizes[0] {
		t.Errorf("got %+v", res)
	}
}

func TestMistakesAreReportedBeforeMeasuring(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("old.json", []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, args := range map[string][]string{
		"unexpected argument": {"report.html"},
		"not defined":         {"-html"},
		"missing":             {"-report", filepath.Join("missing", "report.html")},
		"open .":              {"-timeline", "."},
		"two outputs":         {"-json", "new", "-report", "./new"},
		"no such thing":       {"-json", "old.json", "-report", "new", "-device", "no such thing"},
	} {
		var stderr strings.Builder
		err := run(cltest.Context(t), tinyPlan(), args, io.Discard, &stderr)
		if err == nil || strings.Contains(stderr.String(), "Measuring") {
			t.Fatalf("%q: got %v after %q", args, err, &stderr)
		}
		expectContains(t, "the message", stderr.String()+err.Error(), want)
	}
	if files, err := os.ReadDir("."); err != nil || len(files) != 1 || readFile(t, "old.json") != "old" {
		t.Errorf("files changed: %v, %v", files, err)
	}
}

func TestCancellationEndsTheRun(t *testing.T) {
	ctx, cancel := context.WithCancel(cltest.Context(t))
	cancel()
	if err := run(ctx, fullPlan, nil, io.Discard, io.Discard); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
