package agg_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/agg"
	"github.com/clflow/clflow/stage/records"
)

func needsMillions(t *testing.T, dev *clmem.Device) {
	if isInterpreted(dev) {
		t.Skip("the device has no room for a million rows")
	}
}

func generated[T any](p *stage.Pipeline, n, chunkLen int, element func(i int) T) *stage.Stream[T] {
	next := 0
	return stage.FromFunc(p, chunkLen, func(_ context.Context, _ *stage.Chunk, dst []T) (int, error) {
		dst = dst[:min(len(dst), n-next)]
		for i := range dst {
			dst[i] = element(next + i)
		}
		next += len(dst)
		if next == n {
			return len(dst), io.EOF
		}
		return len(dst), nil
	})
}

func TestOnlyOpenGroupsCountAgainstTheBudget(t *testing.T) {
	const budget, chunkLen = 1 << 20, 100
	longName := func(i int) string { return fmt.Sprint(strings.Repeat("k", 200), 1e6+i) }
	inBothFamilies(t, func(t *testing.T, dev *clmem.Device) {
		n := max(scaled(dev, 40_000), budget/200)
		passing := func(i int) sale { return sale{hour(float64(i / chunkLen)), longName(i), 1} }
		rows, err := rowsOf(t, tallies(generated(stage.New(dev, stage.Depth(2)), n, chunkLen, passing), hourly))
		if err != nil || len(rows) != n {
			t.Fatalf("got %d rows of %d, and the error %v", len(rows), n, err)
		}
		for i, row := range rows {
			sameRows(t, []tally{row}, []tally{{longName(i), passing(i).Time, 1}})
		}

		lenient := stage.OnError(func(*stage.Chunk, error) error { return nil })
		staying := func(i int) sale { return sale{hour(0), longName(i), 1} }
		rows, err = rowsOf(t, tallies(generated(stage.New(dev, stage.Depth(2), lenient), n, chunkLen, staying), hourly))
		wantError(t, err, clmem.ErrBudget)
		sameRows(t, rows, nil)
	}, clmem.Budget(budget))
}

func TestAQuantileNeedsNoMemoryForEachValue(t *testing.T) {
	dev := cltest.Open(t, clmem.Budget(2<<20))
	n := scaled(dev, 1_000_000)
	if isInterpreted(dev) {
		n /= 10
	}
	in := generated(stage.New(dev), n, 1000, func(i int) sample[float32] { return sample[float32]{X: float32(i + 1)} })
	rows, err := rowsOf(t, agg.Group[figures](in, figureFields))
	if err != nil || len(rows) != 1 || !within(rows[0].Median, float64(n)/2, float64(n)/200) {
		t.Errorf("got %v, and the error %v", rows, err)
	}
}

func TestAChunkMayHaveOverAMillionRecords(t *testing.T) {
	const n = 1<<20 + 1000
	type row struct {
		Start              time.Time
		Count, Places, End int64
	}
	window := agg.Window{Time: "x", Size: time.Hour, Late: time.Millisecond}
	fields := agg.Fields{"Start": window, "Count": agg.Count(), "Places": agg.Sum("i"), "End": agg.Last("i", "0")}
	inBothFamilies(t, func(t *testing.T, dev *clmem.Device) {
		needsMillions(t, dev)
		// The two records that move the clock lie on either side of 2²⁰, and the one after them is late.
		in := generated(stage.New(dev), n, n, func(i int) int64 {
			if i == 1<<20-1 || i == 1<<20 {
				return hour(2).UnixNano()
			}
			return hour(0).UnixNano()
		})
		rows, err := rowsOf(t, agg.Group[row](in, fields))
		wantError(t, err, agg.ErrLate)
		const count = 1<<20 - 1
		sameRows(t, rows, []row{{hour(0), count, count * (count - 1) / 2, count - 1}})
	})
}

func TestAWindowIsOneChunkUnlessItPassesAMillionRows(t *testing.T) {
	type row struct {
		Start time.Time
		Key   int32
	}
	dev := cltest.Shared(t, "plain")
	needsMillions(t, dev)
	const first, n = 1_000_000, 2_200_000
	in := generated(stage.New(dev), n, 1<<18, func(i int) row { return row{hour(float64(min(i/first, 1))), int32(n - i)} })
	window := agg.Window{Time: "x.Start", Size: time.Hour}
	out := collect(agg.Group[row](in, agg.Fields{"Start": window, "Key": agg.Key("x.Key")}))
	launch(t, in.Pipeline())()
	rows := out.all()
	if len(rows) != n || len(out.chunks[0]) < first {
		t.Fatalf("got %d rows in %d chunks", len(rows), len(out.chunks))
	}
	for i, got := range rows {
		want := row{hour(0), int32(n - first + 1 + i)}
		if i >= first {
			want = row{hour(1), int32(1 + i - first)}
		}
		if got != want {
			t.Fatalf("row %d is %v, want %v", i, got, want)
		}
	}
}

// Each record is in 4,096 windows, so the end of the input brings more rows than a chunk should have.
func TestLaterStagesSeeTheEndOnceAfterAllRows(t *testing.T) {
	const shops, windows = 300, 4096
	dev := cltest.Shared(t, "plain")
	needsMillions(t, dev)
	for _, ending := range []string{"the input ends", "Stop"} {
		t.Run(ending, func(t *testing.T) {
			sales := oneEach(shops, windows-1)
			p, ch := stage.New(dev), holding(sales)
			rows := tallies(stage.FromChan(p, ch, shops), agg.Window{Time: "x.Time", Size: windows * time.Hour, Hop: time.Hour})
			var seen int
			var ends []int
			stage.Visit(rows, "count", func(_ context.Context, c *stage.Chunk, rows []tally) error {
				seen += len(rows)
				if c.EndsGroup() {
					ends = append(ends, seen)
				}
				return nil
			}, stage.Closing())
			var text strings.Builder
			stage.ToWriter(records.FormatCSV(rows), &text)
			days := collect(daily(rows))
			overall := collect(agg.Group[struct{ Rows int }](rows, agg.Fields{"Rows": agg.Count()}))
			wait := launch(t, p)
			awaitStats(t, p, func(s stage.GroupStats) bool { return s.Open == shops })
			if ending == "Stop" {
				p.Stop()
			} else {
				close(ch)
			}
			wait()

			sameRows(t, ends, []int{shops * windows})
			sameRows(t, overall.all(), []struct{ Rows int }{{shops * windows}})
			lines, headers := strings.Count(text.String(), "\n"), strings.Count(text.String(), "Shop")
			if lines != seen+1 || headers != 1 {
				t.Errorf("the text has %d lines and %d headers", lines, headers)
			}
			for i, day := range days.all() {
				if start := i / shops * 24; !day.Start.Equal(hour(float64(start))) || day.Total != int64(min(24, windows-start)) {
					t.Fatalf("row %d of the days is %v", i, day)
				}
			}
			if got, want := len(days.all()), shops*(windows/24+1); got != want {
				t.Errorf("the days have %d rows, want %d", got, want)
			}
		})
	}
}

func TestAReceiverMayKeepAsManyBatchesAsDepth(t *testing.T) {
	const shops, windows = 100, 4096
	dev := cltest.Shared(t, "plain")
	needsMillions(t, dev)
	sales := oneEach(shops, 0)
	p, w := stage.New(dev, stage.Depth(64)), agg.Window{Time: "x.Time", Size: windows * time.Hour, Hop: time.Hour, Late: time.Millisecond}
	batches := stage.ToChan(tallies(stage.FromChan(p,
		holding(sales, salesAt("later", 2.5, 2.5), salesAt("later", windows, windows)), shops), w))
	wait := launch(t, p)
	var kept []*stage.Batch[tally]
	for rows := 0; rows < shops*(windows-1); rows += len(kept[len(kept)-1].Data) {
		kept = append(kept, <-batches)
	}
	p.Stop()
	for _, b := range kept {
		b.Release()
	}
	for b := range batches {
		b.Release()
	}
	wait()
}

func TestABadRecordLetsAllRowsOutThatClosedBeforeIt(t *testing.T) {
	const shops, windows = 50, 4096
	dev := cltest.Shared(t, "plain")
	needsMillions(t, dev)
	sales := oneEach(shops, 0)
	sales = append(sales, salesAt("later", windows+0.5, windows+0.5, 0)...)
	for _, chunkLen := range []int{shops + 2, shops + 3} {
		in := fromPieces(stage.New(dev), chunkLen, sales)
		rows, err := rowsOf(t, tallies(in, agg.Window{Time: "x.Time", Size: windows * time.Hour, Hop: time.Hour, Late: time.Millisecond}))
		if !errors.Is(err, agg.ErrLate) || len(rows) != shops*windows {
			t.Errorf("chunks of %d give %d rows, and the error %v; want %d", chunkLen, len(rows), err, shops*windows)
		}
	}
}

// oneEach returns a sale of 1 for each of so many shops, all at one hour.
func oneEach(shops int, h float64) (sales []sale) {
	for i := range shops {
		sales = append(sales, sale{hour(h), fmt.Sprint(i), 1})
	}
	return sales
}
