package agg_test

import (
	"database/sql"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/agg"
)

func TestLastTakesTheGreatestAndThenTheLater(t *testing.T) {
	type entry struct {
		Set  int32
		By   sql.Null[float32]
		Text string
		Note sql.Null[string]
		When time.Time
	}
	type row struct {
		Set    int32
		Whole  entry
		Note   sql.Null[string]
		Newest string
	}
	fields := agg.Fields{
		"Set": agg.Key("x.Set"), "Whole": agg.Last("x", "x.By"), "Note": agg.Last("x.Note", "x.By"), "Newest": agg.Last("x.Text", "x.When"),
	}
	null, nan, lowest := sql.Null[float32]{}, valid(float32(math.NaN())), valid(float32(math.Inf(-1)))
	zero, minusZero, one := valid[float32](0), valid(float32(math.Copysign(0, -1))), valid[float32](1)
	var input []entry
	var want []row
	for set, test := range []struct {
		by     []sql.Null[float32]
		winner int
	}{
		{[]sql.Null[float32]{zero, one, zero}, 1},
		{[]sql.Null[float32]{one, one, one, zero}, 2},
		{[]sql.Null[float32]{zero, minusZero}, 1},
		{[]sql.Null[float32]{null, lowest, nan, null}, 1},
		{[]sql.Null[float32]{nan, null}, 1},
		{[]sql.Null[float32]{null, null, nan}, 2},
	} {
		first := len(input)
		for i, by := range test.by {
			e := entry{Set: int32(set), By: by, Text: strings.Repeat("t", 3*len(input)), When: hour(-5e5 - float64(i))}
			if i%2 == 0 {
				e.Note = valid(e.Text + "!")
			}
			input = append(input, e)
		}
		winner := input[first+test.winner]
		want = append(want, row{int32(set), winner, winner.Note, input[first].Text})
	}
	inBothFamilies(t, func(t *testing.T, dev *clmem.Device) {
		for _, chunkLen := range []int{1, 3, 100} {
			rows, err := grouped[row](t, dev, input, chunkLen, fields)
			must(t, err)
			sameRows(t, rows, want)
		}
	})
}

func TestFoldCombinesAnyPlainType(t *testing.T) {
	type span struct {
		Low  int8
		High int64
	}
	type row struct {
		Odd     bool
		Span    span
		Vector  [4]int32
		Product uint64
		Evens   sql.Null[int32]
	}
	widen := ops.Combine("(T){min(a.Low, b.Low), max(a.High, b.High)}", span{math.MaxInt8, math.MinInt64})
	fields := agg.Fields{
		"Odd":     agg.Key("x % 2"),
		"Span":    agg.Fold("(T){x % 100, x}", widen),
		"Vector":  agg.Fold("(T)(1, x, -x, 0)", ops.Sum[[4]int32]()),
		"Product": agg.Fold("x", ops.Combine[uint64]("a * b % prime", 1, ops.Vars{"prime": uint64(10007)})),
		"Evens":   agg.Fold("(T){x, x % 2 == 0}", ops.Max[int32]()),
	}
	var input []int32
	want := []row{{Span: span{Low: 0}, Product: 1}, {Odd: true, Span: span{Low: 1}, Product: 1}}
	for x := int32(1); x <= 500; x++ {
		input = append(input, x)
		r := &want[x%2]
		r.Span.High = int64(x)
		r.Vector = [4]int32{r.Vector[0] + 1, r.Vector[1] + x, r.Vector[2] - x, 0}
		r.Product = r.Product * uint64(x) % 10007
	}
	want[0].Evens = valid[int32](500)
	inBothFamilies(t, func(t *testing.T, dev *clmem.Device) {
		rows, err := grouped[row](t, dev, input, 300, fields)
		must(t, err)
		sameRows(t, rows, want)
	})
}

func TestFieldsSeeVariablesAndPositions(t *testing.T) {
	type row struct {
		Region                string
		Weighted, Places, Own int64
		Label                 string
		Large                 sql.Null[int64]
	}
	const north, elsewhere = "the north, which has a long name", "anywhere else that is not in the Dict"
	fields := agg.Fields{
		"Region":   agg.Key("regions.has(x.Shop) ? regions(x.Shop) : elsewhere"),
		"Weighted": agg.Sum("twice(x.N) * weight"),
		"Places":   agg.Sum("i"),
		"Own":      agg.Sum(`x.Shop == own`),
		"Label":    agg.Last(`x.N > 4 ? "a literal" : slice(label, 1, 99)`, "i"),
		"Large":    agg.Sum("(T){x.N, x.N > 4}"),
	}
	inBothFamilies(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev)
		sales := fromPieces(p, 2, []sale{{Shop: "a", N: 1}, {Shop: "z", N: 2}, {Shop: "b", N: 3}, {Shop: "y", N: 4}, {Shop: "a", N: 5}})
		vars := ops.Vars{
			"regions": stage.NewDict(map[string]string{"a": north, "b": north}), "elsewhere": elsewhere, "own": "a",
			"weight": fromPieces(p, 2, []int32{1, 10, 100, 1000, 10000}), "label": fromPieces(p, 2, []string{"", "", "", "-fourth", ""}),
		}
		rows, err := rowsOf(t, agg.Group[row](sales, fields, vars, ops.Helpers("long twice(long n) { return 2 * n; }")))
		must(t, err)
		sameRows(t, rows, []row{{elsewhere, 8040, 4, 0, "fourth", sql.Null[int64]{}}, {north, 100602, 6, 2, "a literal", valid[int64](5)}})
	})
}

func TestAKeyOutlastsTheDictThatItCameFrom(t *testing.T) {
	type row struct {
		Name  string
		Count int
	}
	const before, after = "the name that it had at the start", "the name that it was given later"
	p, ch, names := stage.New(cltest.Shared(t, "plain")), holding([]int32{1, 1}), stage.NewDict(map[int32]string{1: before})
	fields := agg.Fields{"Name": agg.Key("names(x)"), "Count": agg.Count()}
	rows := collect(agg.Group[row](stage.FromChan(p, ch, 4), fields, ops.Vars{"names": names}))
	wait := launch(t, p)
	awaitStats(t, p, func(s stage.GroupStats) bool { return s.Open == 1 })
	names.Replace(map[int32]string{1: after, 2: before})
	ch <- []int32{1, 2}
	close(ch)
	wait()
	sameRows(t, rows.all(), []row{{before, 3}, {after, 1}})
}

func TestKeysRiseByValue(t *testing.T) {
	type keys struct {
		Floor int32
		Large uint64
		Text  string
	}
	type entry struct {
		X     float32
		Large uint64
		Text  string
	}
	minusZero := float32(math.Copysign(0, -1))
	input := []entry{{0.5, 1 << 63, ""}, {0, 1, "\xff"}, {0.9, 1, "\x7f"}, {-0.5, 0, ""}, {-1, 0, ""}, {minusZero, 1, "\xff"}}
	fields := agg.Fields{"Floor": agg.Key("x.X"), "Large": agg.Key("x.Large"), "Text": agg.Key("x.Text")}
	rows, err := grouped[keys](t, cltest.Shared(t, "plain"), input, 4, fields)
	must(t, err)
	sameRows(t, rows, []keys{{-1, 0, ""}, {0, 1, "\x7f"}, {0, 1, "\xff"}, {0, 1 << 63, ""}})
}
