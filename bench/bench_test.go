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
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/bench/internal/work"
	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/cltest"
)

func TestMain(m *testing.M) { cltest.Main(m) }

func tinyPlan(options ...clmem.Option) plan {
	return plan{options: options, tests: allTests, sizes: []int{kib}, depths: []int{1, 2}, rounds: 1, minChunks: 2, slowTrial: time.Hour}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func readResults(t *testing.T, path string) *results {
	t.Helper()
	res := new(results)
	if err := json.Unmarshal([]byte(readFile(t, path)), res); err != nil {
		t.Fatal(err)
	}
	return res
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
			res := readResults(t, "figures.json")
			checkFigures(t, res)
			checkOldKeys(t, readFile(t, "figures.json"))
			expectContains(t, "the progress", stderr.String(), "Measuring round 1 of 1\n")
			expectContains(t, "the table", stdout.String(), res.Device.Name, "pageable", "depth 2", "One kernel, Run",
				"back to back", "while a kernel runs", "within the device", "hidden", "±n/a n=1",
				"No recommendation", "too narrow to trust")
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
	all, err := clmem.Devices()
	if err != nil {
		t.Fatal(err)
	}
	copies := map[bool]int{true: 1, false: 3}[len(all) == 1]
	if len(res.Queued) != 2 || len(res.Overlap) != 2 || len(res.Copies) != copies || len(res.Memory) != 3 || len(res.Lanes) < 3 {
		t.Fatalf("figures are missing: %+v", res)
	}
	for _, b := range slices.Concat(res.Queued, res.Copies, res.Memory) {
		if b.Rate <= 0 || b.RateSpread.Samples != 1 {
			t.Errorf("got %+v", b)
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

// checkReport expects a timeline and plots, and no reference to another file.
func checkReport(t *testing.T, page string) {
	t.Helper()
	pictures := regexp.MustCompile(`(?s)<svg.*?</svg>`).FindAllString(page, -1)
	if len(pictures) != 11 && len(pictures) != 12 { // transfers that never overlapped with a kernel have no plot
		t.Errorf("the report has %d pictures, want 11 or 12", len(pictures))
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

func TestFlagsChooseWhatIsMeasured(t *testing.T) {
	t.Chdir(t.TempDir())
	var stdout strings.Builder
	args := []string{"-tests", "copies", "-sizes", "2KiB, 1kB,2048", "-rounds", "2", "-json", "figures.json", "-report", "report.html"}
	args = append(args, "-peer", cltest.Open(t).Info().ID)
	if err := run(cltest.Context(t), tinyPlan(), args, &stdout, io.Discard); err != nil {
		t.Fatal(err)
	}
	res := readResults(t, "figures.json")
	if len(res.Copies) != 6 || res.Copies[0].Bytes != 1000 || res.Copies[5].Bytes != 2048 || len(res.Copies[5].RateSpread.Rounds) != 2 {
		t.Errorf("got %+v", res.Copies)
	}
	expectContains(t, "the JSON", readFile(t, "figures.json"), `"transfers": []`, `"streams": []`, `"commands": []`, `"memory": []`)
	for _, text := range []string{stdout.String(), readFile(t, "report.html")} {
		expectContains(t, "the output", strings.ReplaceAll(text, "\n", " "), "1 kB", "2 KiB", "no times for them", "from the peer")
		if other := regexp.MustCompile(`Single transfers|pipeline|Commands`).FindString(text); other != "" {
			t.Errorf("the output has %q, which was not chosen", other)
		}
	}
}

func TestTimelineFlagAddsItsTest(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := run(cltest.Context(t), tinyPlan(), []string{"-tests", "queued", "-timeline", "t.svg"}, io.Discard, io.Discard); err != nil {
		t.Fatal(err)
	}
	expectContains(t, "the timeline", readFile(t, "t.svg"), ">source<", ">hidden<")
}

func TestRoundsTakeEveryStepInAlternateDirections(t *testing.T) {
	var order []rune
	var steps []func() error
	for _, name := range "abc" {
		steps = append(steps, func() error {
			order = append(order, name)
			return nil
		})
	}
	if err := runRounds(3, steps, newProgress(io.Discard)); err != nil || string(order) != "abccbaabc" {
		t.Errorf("got %q, %v", string(order), err)
	}
}

func TestSlowDeviceGetsOnlySmallSizes(t *testing.T) {
	p := tinyPlan()
	p.sizes, p.slowTrial = fullPlan.sizes, 0
	if err := p.setTests("transfers,pipelines"); err != nil {
		t.Fatal(err)
	}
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
	small := cltest.Describe(func(info *cl.DeviceInfo) { info.MaxAlloc, info.Memory = mib, 4*mib })
	for want, args := range map[string][]string{
		"unexpected argument": {"report.html"},
		"not defined":         {"-html"},
		"missing":             {"-report", filepath.Join("missing", "report.html")},
		"open .":              {"-timeline", "."},
		`no test "speed"; the tests are transfers,`: {"-tests", "queued,speed"},
		`no test ""`:            {"-tests", ""},
		`"big" is not a size`:   {"-sizes", "4KiB,big"},
		`"-4KiB" is not a size`: {"-sizes", "-4KiB"},
		`"0" is not between`:    {"-sizes", "0"},
		`"1PB" is not between`:  {"-sizes", "1PB"},
		"multiple of 4":         {"-sizes", "1001"},
		"from 1 to":             {"-rounds", "0"},
		"1 MiB is too large":    {"-sizes", "1MiB"},
		"fewer -tests":          {"-sizes", "512KiB"},
		"which -peer chooses":   {"-peer", "no such thing"},
		"-tests leaves out":     {"-peer", "cpu", "-tests", "queued"},
		"two outputs":           {"-json", "new", "-report", "./new"},
		"no such thing":         {"-json", "old.json", "-report", "new", "-device", "no such thing"},
	} {
		var stderr strings.Builder
		err := run(cltest.Context(t), tinyPlan(small), args, io.Discard, &stderr)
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
