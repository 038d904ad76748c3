package agg_test

import (
	"cmp"
	"context"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/agg"
	"github.com/clflow/clflow/stage/records"
)

type visit struct {
	Time       time.Time
	Page, User string
	Status     int32
	Latency    float32
}

const visitLog = `time,page,user,status,latency
2026-03-01 09:00:10,/cart,u1,200,0.25
2026-03-01 09:00:40,/home,u2,200,0.5
2026-03-01 09:00:45,/home,u2,503,2
2026-03-01 09:01:02,/home,u1,200,0.75
2026-03-01 09:00:58,/help,u3,200,0.125
2026-03-01 09:00:59,/home,u3,200,0.5
2026-03-01 09:00:59,/news,u3,200,0.5
2026-03-01 09:00:59,/news,u1,200,1
`

// withVisits runs a pipeline on the log, and prints the stream that declare returns.
func withVisits[T any](declare func(visits *stage.Stream[visit]) *stage.Stream[T]) {
	dev, err := clmem.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()
	p := stage.New(dev)
	visits := records.ParseCSV[visit](stage.FromReader[byte](p, strings.NewReader(visitLog), 1<<16))
	stage.ToWriter(records.FormatCSV(declare(visits)), os.Stdout)
	if _, err := p.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

type pageMinute struct {
	Start        time.Time
	Page         string
	Hits, Errors int64
	P99          float64
}

func byMinute(visits *stage.Stream[visit]) *stage.Stream[pageMinute] {
	return agg.Group[pageMinute](visits, agg.Fields{
		"Start":  agg.Window{Time: "x.Time", Size: time.Minute, Late: 10 * time.Second},
		"Page":   agg.Key("x.Page"),
		"Hits":   agg.Count(),
		"Errors": agg.Sum("x.Status >= 500"),
		"P99":    agg.Quantile("x.Latency", 0.99),
	})
}

func ExampleGroup() {
	withVisits(byMinute)
	// Output:
	// Start,Page,Hits,Errors,P99
	// 2026-03-01T09:00:00Z,/cart,1,0,0.25
	// 2026-03-01T09:00:00Z,/help,1,0,0.125
	// 2026-03-01T09:00:00Z,/home,3,1,2
	// 2026-03-01T09:00:00Z,/news,2,0,1
	// 2026-03-01T09:01:00Z,/home,1,0,0.75
}

func ExampleGroup_sliding() {
	type average struct {
		Start   time.Time
		Latency float64
	}
	withVisits(func(visits *stage.Stream[visit]) *stage.Stream[average] {
		return agg.Group[average](visits, agg.Fields{
			"Start":   agg.Window{Time: "x.Time", Size: 3 * time.Minute, Hop: time.Minute, Late: 10 * time.Second},
			"Latency": agg.Mean("x.Latency"),
		})
	})
	// Output:
	// Start,Latency
	// 2026-03-01T08:58:00Z,0.6964285714285714
	// 2026-03-01T08:59:00Z,0.703125
	// 2026-03-01T09:00:00Z,0.703125
	// 2026-03-01T09:01:00Z,0.75
}

func ExampleGroup_distinct() {
	type userMinute struct {
		Start time.Time
		User  string
	}
	type audience struct {
		Start time.Time
		Users int64
	}
	withVisits(func(visits *stage.Stream[visit]) *stage.Stream[audience] {
		users := agg.Group[userMinute](visits, agg.Fields{
			"Start": agg.Window{Time: "x.Time", Size: time.Minute, Late: 10 * time.Second},
			"User":  agg.Key("x.User"),
		})
		return agg.Group[audience](users, agg.Fields{
			"Start": agg.Window{Time: "x.Start", Size: time.Minute},
			"Users": agg.Count(),
		})
	})
	// Output:
	// Start,Users
	// 2026-03-01T09:00:00Z,3
	// 2026-03-01T09:01:00Z,1
}

func topThree(minutes *stage.Stream[pageMinute]) *stage.Stream[pageMinute] {
	var best []pageMinute // of the latest window
	return stage.Host(minutes, "top three", func(_ context.Context, c *stage.Chunk, rows, top []pageMinute) ([]pageMinute, error) {
		for _, row := range rows {
			if len(best) > 0 && !row.Start.Equal(best[0].Start) {
				top, best = append(top, best...), nil
			}
			best = append(best, row)
			slices.SortStableFunc(best, func(a, b pageMinute) int { return cmp.Compare(b.Hits, a.Hits) })
			best = best[:min(len(best), 3)]
		}
		if len(rows) < 1_000_000 || c.EndsInput() { // or else the window may go on
			top, best = append(top, best...), nil
		}
		return top, nil
	})
}

func ExampleGroup_top() {
	withVisits(func(visits *stage.Stream[visit]) *stage.Stream[pageMinute] { return topThree(byMinute(visits)) })
	// Output:
	// Start,Page,Hits,Errors,P99
	// 2026-03-01T09:00:00Z,/home,3,1,2
	// 2026-03-01T09:00:00Z,/news,2,0,1
	// 2026-03-01T09:00:00Z,/cart,1,0,0.25
	// 2026-03-01T09:01:00Z,/home,1,0,0.75
}
