package main

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/clflow/clflow/bench/internal/work"
	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/cltest"
)

func TestMain(m *testing.M) { cltest.Main(m) }

// scripted reports the values as figure "x", one a round, and fails when they run out.
func scripted(name string, log *[]string, values ...float64) contender {
	return contender{name: name, measure: func(context.Context, *session) (figures, error) {
		*log = append(*log, name)
		if len(values) == 0 {
			return nil, work.ErrWrong
		}
		value := values[0]
		values = values[1:]
		return figures{"x": value}, nil
	}}
}

func TestRowsJudgeMediansOfInterleavedRounds(t *testing.T) {
	var log []string
	e := experiment{rounds: 3, contenders: []contender{
		scripted(clflow, &log, 12, 90, 11), scripted("C", &log, 10, 9, 11), scripted("flaky", &log, 1), peer("peer", "absent"),
	}}
	outcomes := e.run(cltest.Context(t), &session{programs: t.TempDir()})
	if want := []string{clflow, "C", "flaky", "flaky", "C", clflow, clflow, "C"}; !slices.Equal(log, want) {
		t.Errorf("got turns %q, want %q", log, want)
	}
	for _, c := range []struct {
		against ref
		target  target
		want    string
	}{
		{ref{"C", "x"}, atMost(1.2), "12 | C 10 | 1.2 | 1 to 10 | ≤ 1.2 | met"},
		{ref{"C", "x"}, below(1.2), "12 | C 10 | 1.2 | 1 to 10 | < 1.2 | **missed**"},
		{ref{"C", "x"}, atLeast(4).on(isPoCL), "12 | C 10 | 1.2 | 1 to 10 |  | "},
		{ref{}, atLeast(13), "12 |  |  | 11 to 90 | ≥ 13 | **missed**"},
		{ref{"flaky", "x"}, atMost(99), "12 |  |  |  | ≤ 99 | **failed**"},
		{ref{"peer", "x"}, atMost(99), "12 |  |  |  | ≤ 99 | not run"},
		{ref{"C", "y"}, atMost(99), "12 |  |  |  | ≤ 99 | **failed**"},
	} {
		got := row{"Work", "µs", ours("x"), c.against, c.target}.format(outcomes, clmem.DeviceInfo{})
		if want := "| Work | µs | " + c.want + " |"; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestEveryRowNamesItsContenders(t *testing.T) {
	for _, e := range experiments {
		for _, r := range e.rows {
			for _, used := range []ref{r.figure, r.against} {
				if used != (ref{}) && !slices.ContainsFunc(e.contenders, func(c contender) bool { return c.name == used.contender }) {
					t.Errorf("%s: no contender %q", e.name, used.contender)
				}
			}
		}
	}
}

func TestRowsForAGPURunOnlyThereOrOnRequest(t *testing.T) {
	for _, c := range []struct {
		rows          string
		unified, want bool
	}{{"", true, false}, {"", false, true}, {"replay,duplex", true, true}, {"replay", false, false}} {
		chosen, err := choose(c.rows, clmem.DeviceInfo{Unified: c.unified})
		if got := slices.ContainsFunc(chosen, func(e experiment) bool { return e.discrete }); err != nil || got != c.want {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
	err := compare(cltest.Context(t), ".", "replay,typo", 1, io.Discard)
	if err == nil || !strings.Contains(err.Error(), `"typo"; there are replay`) {
		t.Errorf("got %v", err)
	}
}

func TestASidePrintsFiguresThatParse(t *testing.T) {
	var out strings.Builder
	err := runSide(cltest.Context(t), "latency", &out)
	got, parseErr := parseFigures(out.String())
	if err := errors.Join(err, parseErr); err != nil || got["done"] <= 0 || got["run"] <= 0 {
		t.Errorf("got %q, %v", &out, err)
	}
	for _, text := range []string{"WRONG\n", "x nan\n", "x inf\n", "x -1\n", "x 1 2\n"} {
		if _, err := parseFigures(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
