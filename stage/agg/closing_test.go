package agg_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/agg"
)

var errBoom = errors.New("boom")

func TestRowsComeWithoutMoreInputAndStopClosesTheRest(t *testing.T) {
	p := stage.New(cltest.Shared(t, "plain"))
	rows := collect(tallies(stage.FromChan(p, holding(salesAt("z", 0.5), salesAt("a", 1.5, 1.5)), 4), hourly))
	wait := launch(t, p)
	rows.await(t, tally{"z", hour(0), 1})
	p.Stop()
	wait()
	sameRows(t, rows.all(), []tally{{"z", hour(0), 1}, {"a", hour(1), 2}})
}

func TestNoRecordsGiveNoRows(t *testing.T) {
	dev := cltest.Shared(t, "plain")
	for _, in := range []*stage.Stream[sale]{
		fromPieces[sale](stage.New(dev), 4),
		stage.Filter(fromPieces(stage.New(dev), 4, salesAt("closed", 1, 2)), `x.Shop != "closed"`),
	} {
		rows, err := rowsOf(t, tallies(in, hourly))
		must(t, err)
		sameRows(t, rows, nil)
	}
}

func TestWithoutLateNothingIsLate(t *testing.T) {
	p := stage.New(cltest.Shared(t, "plain"))
	rows := collect(tallies(fromPieces(p, 2, salesAt("a", 0, 9000, 9000, 9000, 0)), agg.Window{Time: "x.Time", Size: time.Hour}))
	launch(t, p)()
	sameRows(t, rows.all(), []tally{{"a", hour(0), 2}, {"a", hour(9000), 3}})
}

func TestWindowsReachTheEndsOfTime(t *testing.T) {
	first, last := time.Date(1678, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(2261, 12, 31, 23, 0, 0, 0, time.UTC)
	sales := []sale{{last, "a", 1}, {last.Add(time.Hour - 1), "a", 2}, {first, "a", 4}, {first, "a", 8}}
	rows, err := rowsOf(t, tallies(fromPieces(stage.New(cltest.Shared(t, "plain")), 1, sales), hourly))
	must(t, err)
	sameRows(t, rows, []tally{{"a", first, 12}, {"a", last, 3}})
}

func TestALateRecordIsReportedWhole(t *testing.T) {
	p := stage.New(cltest.Shared(t, "plain"))
	in := stage.Merge(fromPieces[sale](p, 8), fromPieces(p, 8, salesAt("a", 0, 2, 2, 0.5, 2)))
	_, err := rowsOf(t, tallies(in, hourly))
	wantError(t, err, agg.ErrLate)
	e, _ := errors.AsType[*stage.RecordError](err)
	if e == nil || e.Record != (sale{hour(0.5), "a", 1}) || e.Partition != "source 2" || e.Stage == "" || p.Stats().Rejected != 1 {
		t.Errorf("got %#v, and %d rejected", e, p.Stats().Rejected)
	}
}

func TestTheEndOfAPartitionClosesWhatItHeldBack(t *testing.T) {
	p, quiet := stage.New(cltest.Shared(t, "plain")), holding[sale]()
	rows := collect(tallies(stage.Merge(stage.FromChan(p, holding(salesAt("a", 0, 2, 2)), 4), stage.FromChan(p, quiet, 4)), hourly))
	launch(t, p)
	awaitStats(t, p, func(s stage.GroupStats) bool { return s.Open == 2 })
	sameRows(t, rows.all(), nil)
	close(quiet)
	rows.await(t, tally{"a", hour(0), 1})
}

func TestAFailureClosesNoWindow(t *testing.T) {
	dev := cltest.Shared(t, "plain")
	for _, where := range []string{"source", "stage", "OnReject", "cancellation"} {
		t.Run(where, func(t *testing.T) {
			ctx, cancel := context.WithCancel(cltest.Context(t))
			defer cancel()
			p := stage.New(dev, stage.Depth(1), stage.OnReject(func(*stage.RecordError) error { return errBoom }))
			in := stage.FromFunc(p, 4, func(ctx context.Context, c *stage.Chunk, dst []sale) (int, error) {
				switch {
				case c.Seq() == 0:
					return copy(dst, salesAt("a", 0, 2, 2)), nil
				case where == "source":
					return 0, errBoom
				case where == "cancellation":
					cancel()
					return 0, ctx.Err()
				}
				return copy(dst, salesAt("a", 0, 9, 9)), io.EOF
			})
			stage.Visit(in, "check", func(_ context.Context, c *stage.Chunk, _ []sale) error {
				if where == "stage" && c.Seq() == 1 {
					return errBoom
				}
				return nil
			})
			rows := collect(tallies(in, hourly))
			_, err := p.Run(ctx)
			if !errors.Is(err, errBoom) && (where != "cancellation" || !errors.Is(err, context.Canceled)) {
				t.Errorf("got the error %v", err)
			}
			sameRows(t, rows.all(), []tally{{"a", hour(0), 1}})
		})
	}
}

func TestADroppedChunkCountsNowhereAndMovesNoClock(t *testing.T) {
	dev := cltest.Shared(t, "plain")
	for _, fault := range []string{"an earlier stage fails", "a variable is too short"} {
		t.Run(fault, func(t *testing.T) {
			p := stage.New(dev, stage.OnError(func(*stage.Chunk, error) error { return nil }))
			in := fromPieces(p, 2, salesAt("a", 0, 0, 9, 9, 0, 1))
			weights := stage.Host(in, "weigh", func(_ context.Context, c *stage.Chunk, sales []sale, _ []int64) ([]int64, error) {
				switch {
				case c.Seq() != 1:
					return []int64{1, 10}[:len(sales)], nil
				case fault == "an earlier stage fails":
					return nil, errBoom
				}
				return []int64{1}, nil
			})
			fields := agg.Fields{"Shop": agg.Key("x.Shop"), "Start": hourly, "Total": agg.Sum("weight")}
			rows, err := rowsOf(t, agg.Group[tally](in, fields, ops.Vars{"weight": weights}))
			must(t, err)
			sameRows(t, rows, []tally{{"a", hour(0), 12}, {"a", hour(1), 10}})
			if dropped := p.Stats().Dropped; dropped != 1 {
				t.Errorf("%d chunks were dropped, want 1", dropped)
			}
		})
	}
}
