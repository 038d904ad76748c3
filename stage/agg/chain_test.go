package agg_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/agg"
)

// daily has no Late.
func daily(in *stage.Stream[tally]) *stage.Stream[tally] {
	day := agg.Window{Time: "x.Start", Size: 24 * time.Hour}
	return agg.Group[tally](in, agg.Fields{"Shop": agg.Key("x.Shop"), "Start": day, "Total": agg.Sum("x.Total")})
}

func TestAGroupOfRowsFollowsTheirWindows(t *testing.T) {
	dev := cltest.Shared(t, "plain")
	for name, between := range map[string]func(*stage.Stream[tally]) *stage.Stream[tally]{
		"directly":         func(s *stage.Stream[tally]) *stage.Stream[tally] { return s },
		"through a Filter": func(s *stage.Stream[tally]) *stage.Stream[tally] { return stage.Filter(s, `x.Shop == "a"`) },
	} {
		t.Run(name, func(t *testing.T) {
			p, ch := stage.New(dev), holding(salesAt("a", 0, 22, 23.5, 23.5))
			hours := tallies(stage.FromChan(p, ch, 4), hourly)
			hourRows, dayRows := collect(hours), collect(daily(between(hours)))
			wait := launch(t, p)
			hourRows.await(t, tally{"a", hour(0), 1}, tally{"a", hour(22), 1})
			sameRows(t, dayRows.all(), nil)
			ch <- salesAt("a", 24.5, 24.5)
			dayRows.await(t, tally{"a", hour(0), 4})
			close(ch)
			wait()
			sameRows(t, dayRows.all(), []tally{{"a", hour(0), 4}, {"a", hour(24), 2}})
		})
	}
}

func TestAGroupOfRowsNeedsNoLateForAnEndlessSource(t *testing.T) {
	p, l := stage.New(cltest.Shared(t, "plain")), listen(t)
	rows := collect(daily(tallies(salesFrom(p, l), hourly)))
	launch(t, p)
	dial(t, l, 0, 1, 25, 25)
	rows.await(t, tally{"a", hour(0), 2})
}

func TestTheRowsOfTwoGroupsMerge(t *testing.T) {
	dev := cltest.Shared(t, "plain")
	merged := func() *stage.Stream[tally] {
		p := stage.New(dev)
		a, b := fromPieces(p, 2, salesAt("a", 0, 30, 30, 60)), fromPieces(p, 1, salesAt("b", 1, 2))
		return stage.Merge(tallies(a, hourly), tallies(b, hourly))
	}
	rows, err := rowsOf(t, merged())
	must(t, err)
	slices.SortStableFunc(rows, func(a, b tally) int { return strings.Compare(a.Shop, b.Shop) })
	sameRows(t, rows, []tally{{"a", hour(0), 1}, {"a", hour(30), 2}, {"a", hour(60), 1}, {"b", hour(1), 1}, {"b", hour(2), 1}})

	rows, err = rowsOf(t, daily(merged()))
	must(t, err)
	sameRows(t, rows, []tally{{"a", hour(0), 1}, {"b", hour(0), 2}, {"a", hour(24), 2}, {"a", hour(48), 1}})
}
