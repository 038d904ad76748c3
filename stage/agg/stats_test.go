package agg_test

import (
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/agg"
)

func TestStatsSayWhatWindowsWaitFor(t *testing.T) {
	p, ahead, behind := stage.New(cltest.Shared(t, "plain")), holding(salesAt("a", 0, 5.5, 5.5)), holding[sale]()
	collect(tallies(stage.Merge(stage.FromChan(p, ahead, 4), stage.FromChan(p, behind, 4)), hourly))
	began := time.Now()
	wait := launch(t, p)

	s := awaitStats(t, p, func(s stage.GroupStats) bool { return s.Open == 2 })
	if !s.Time.IsZero() || s.HeldBy != "source 2" || !strings.Contains(s.Status, s.HeldBy) || s.Behind > time.Since(began) {
		t.Errorf("while a partition has no clock: %+v", s)
	}

	behind <- salesAt("b", 3, 3, 4)
	s = awaitStats(t, p, func(s stage.GroupStats) bool { return !s.Time.IsZero() })
	if !s.Time.Equal(hour(3)) || s.Open != 3 || s.HeldBy != "source 2" || s.Behind < began.Sub(hour(3)) || s.Behind > time.Since(hour(3)) {
		t.Errorf("while it is behind: %+v", s)
	}

	close(behind)
	s = awaitStats(t, p, func(s stage.GroupStats) bool { return s.Time.Equal(hour(5.5)) })
	if s.Open != 1 || s.HeldBy != "source" {
		t.Errorf("once it has ended: %+v", s)
	}

	close(ahead)
	wait()
	if s = p.Stats().Groups[0]; s.Open != 0 || s.HeldBy != "" {
		t.Errorf("at the end: %+v", s)
	}
}

func TestStatsHaveEachGroupInOrder(t *testing.T) {
	p := stage.New(cltest.Shared(t, "plain"))
	in := stage.FromChan(p, holding(salesAt("a", 0, 0.5, 0.5)), 4)
	collect(tallies(in, hourly))
	collect(agg.Group[tally](in, agg.Fields{"Shop": agg.Key("x.Shop"), "Start": agg.Key("x.Time"), "Total": agg.Count()}))
	launch(t, p)
	until(t, "the second Group", func() bool { return len(p.Stats().Groups) == 2 && p.Stats().Groups[1].Open == 2 })
	timed, untimed := p.Stats().Groups[0], p.Stats().Groups[1]
	if timed.Name == untimed.Name || timed.Open != 1 || !untimed.Time.IsZero() || untimed.Behind != 0 || untimed.HeldBy != "" {
		t.Errorf("got %+v and %+v", timed, untimed)
	}
}
