package prom_test

import (
	"context"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/agg"
	"github.com/clflow/clflow/stage/prom"
)

func TestScrapesShowWhatAGroupWaitsFor(t *testing.T) {
	type hour struct{ Start time.Time }
	p, registry := stage.New(cltest.Open(t)), prometheus.NewPedanticRegistry()
	start, times := time.Now().Add(-10*time.Hour), make(chan []time.Time, 1)
	times <- []time.Time{start, start.Add(time.Hour)}
	in := stage.Merge(stage.FromChan(p, times, 4))
	var during map[string]float64
	for range 2 { // so that a name is taken
		rows := agg.Group[hour](in, agg.Fields{"Start": agg.Window{Time: "x", Size: time.Hour, Late: time.Second}})
		stage.Visit(rows, "scrape", func(_ context.Context, c *stage.Chunk, _ []hour) error {
			if c.Seq() == 0 {
				during = scrape(t, registry)
			}
			return nil
		})
	}
	stage.ToFunc(in, func(context.Context, *stage.Chunk, []time.Time) error {
		p.Stop()
		return nil
	})
	registry.MustRegister(prom.NewCollector(p, "logs"))
	stats, err := p.Run(cltest.Context(t))
	if err != nil || len(stats.Groups) != 2 {
		t.Fatalf("Run returned %v, and %+v", err, stats.Groups)
	}
	after := scrape(t, registry)
	for _, group := range stats.Groups {
		open, behind := "open_groups "+group.Name+" logs", "group_behind_seconds "+group.Name+" logs"
		heldBy := "group_held_by " + group.Name + " source logs"
		if during[open] != 2 || during[heldBy] != 1 || during[behind] < 10*3600 || during[behind] > 11*3600 {
			t.Errorf("%s, during the run: %v", group.Name, during)
		}
		if _, isHeld := after[heldBy]; isHeld || after[open] != 0 {
			t.Errorf("%s, after the run: %v", group.Name, after)
		}
	}
}
