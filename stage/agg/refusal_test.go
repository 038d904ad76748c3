package agg_test

import (
	"context"
	"database/sql"
	"io"
	"math"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/agg"
)

// unread adds a source that must not be read.
func unread[T any](t *testing.T, p *stage.Pipeline, endless bool) *stage.Stream[T] {
	s := stage.NewStream[T](p, 4)
	stage.AddSource(p, stage.Source[int]{
		Streams: []stage.Port{s}, Endless: endless,
		Fill: func(context.Context, *stage.Filling) (int, error) {
			t.Error("the source was read")
			return 0, io.EOF
		},
	})
	return s
}

func rowsLike[O any](fields agg.Fields, vars ...ops.Vars) func(*stage.Stream[event]) {
	return func(in *stage.Stream[event]) { collect(agg.Group[O](in, fields, vars...)) }
}

func onlyField[T any](field agg.Field, vars ...ops.Vars) func(*stage.Stream[event]) {
	return rowsLike[struct{ Result T }](agg.Fields{"Result": field}, vars...)
}

func TestADeclarationThatCannotWorkIsRefused(t *testing.T) {
	const s = time.Second
	dev, count := cltest.Shared(t, "plain"), agg.Count()
	window := func(w agg.Window) func(*stage.Stream[event]) {
		w.Time = "x.Time"
		return onlyField[time.Time](w)
	}
	for name, test := range map[string]struct {
		declare func(*stage.Stream[event])
		mention string
	}{
		"no struct":           {rowsLike[int64](nil), "struct"},
		"a time for a row":    {rowsLike[time.Time](nil), "struct"},
		"a missing Field":     {rowsLike[struct{ Here, Gone int }](agg.Fields{"Here": count}), "Gone"},
		"a surplus Field":     {rowsLike[struct{ Here int }](agg.Fields{"Here": count, "Extra": count}), "Extra"},
		"a nil Field":         {onlyField[int](nil), "Result"},
		"a pointer":           {onlyField[*int](count), "sql.Null"},
		"a float Key":         {onlyField[float32](agg.Key("x.X")), "Result"},
		"a struct Key":        {onlyField[event](agg.Key("x")), "Result"},
		"a string for a Key":  {onlyField[int](agg.Key("x.Note")), "Result"},
		"a number for a Key":  {onlyField[string](agg.Key("x.N")), "Result"},
		"a string Count":      {onlyField[string](count), "Result"},
		"floats in a Sum":     {onlyField[int64](agg.Sum("x.X")), "float"},
		"a Sum of strings":    {onlyField[int64](agg.Sum("x.Note")), "Result"},
		"a string Min":        {onlyField[string](agg.Min("x.Note")), "Result"},
		"a float for a time":  {onlyField[time.Time](agg.Max("x.X")), "Result"},
		"an integer Mean":     {onlyField[int64](agg.Mean("x.N")), "float"},
		"an integer Quantile": {onlyField[int64](agg.Quantile("x.N", 0.5)), "float"},
		"a Min of nulls":      {onlyField[int32](agg.Min("x.Maybe")), "sql.Null"},
		"a Max of nulls":      {onlyField[int32](agg.Max("x.Maybe")), "sql.Null"},
		"a Mean of nulls":     {onlyField[float32](agg.Mean("x.Maybe")), "sql.Null"},
		"a Quantile of nulls": {onlyField[float32](agg.Quantile("x.Maybe", 0.5)), "sql.Null"},
		"q below 0":           {onlyField[float32](agg.Quantile("x.X", -0.1)), "-0.1"},
		"q above 1":           {onlyField[float32](agg.Quantile("x.X", 99)), "99"},
		"q that is NaN":       {onlyField[float32](agg.Quantile("x.X", math.NaN())), "NaN"},
		"Last by a string":    {onlyField[int64](agg.Last("x.N", "x.Note")), "Result"},
		"a Fold of records":   {onlyField[string](agg.Fold("x.Note", ops.Combine("a", ""))), "record"},
		"another Fold's type": {onlyField[int32](agg.Fold("x.N", ops.Sum[int64]())), "int64"},
		"no Op":               {onlyField[int64](agg.Fold("x.N", ops.Op[int64]{})), "Result"},
		"an Op in error":      {onlyField[int64](agg.Fold("x.N", ops.Combine[int64]("a + missing", 0))), "missing"},
		"no code":             {onlyField[int64](agg.Sum("")), "Result"},
		"code in error":       {onlyField[int64](agg.Sum("x.Missing")), "Missing"},
		"a reserved variable": {onlyField[int64](agg.Sum("x.N"), ops.Vars{"i": 1}), "i"},
		"a Window's field":    {onlyField[int64](hourly), "time.Time"},
		"a float Time":        {onlyField[time.Time](agg.Window{Time: "x.X", Size: s}), "Result"},
		"no Time":             {onlyField[time.Time](agg.Window{Size: s}), "Result"},
		"two Windows":         {rowsLike[struct{ A, B time.Time }](agg.Fields{"A": hourly, "B": hourly}), "Window"},
		"no Size":             {window(agg.Window{}), "Size"},
		"a negative Hop":      {window(agg.Window{Size: s, Hop: -s}), "Hop"},
		"a negative Late":     {window(agg.Window{Size: s, Late: -s}), "Late"},
		"a negative Idle":     {window(agg.Window{Size: s, Idle: -s}), "Idle"},
		"an uneven Hop":       {window(agg.Window{Size: 3 * s, Hop: 2 * s}), "divide"},
		"a Hop beyond Size":   {window(agg.Window{Size: s, Hop: 2 * s}), "divide"},
		"too many Hops":       {window(agg.Window{Size: 4097 * s, Hop: s}), "4096"},
	} {
		t.Run(name, func(t *testing.T) {
			p := stage.New(dev)
			test.declare(unread[event](t, p, false))
			_, err := p.Run(cltest.Context(t))
			wantError(t, err, clmem.ErrInvalid, test.mention)
		})
	}
}

func TestAlsoIsRefused(t *testing.T) {
	p := stage.New(cltest.Shared(t, "plain"), stage.Also(cltest.Open(t)))
	_, err := rowsOf(t, tallies(unread[sale](t, p, false), hourly))
	wantError(t, err, clmem.ErrInvalid, "Also")
}

func TestAfterSinksIsRefused(t *testing.T) {
	p := stage.New(cltest.Shared(t, "plain"))
	p.AfterSinks(func(context.Context, *stage.Chunk, error) error { return nil })
	_, err := rowsOf(t, tallies(unread[sale](t, p, false), hourly))
	wantError(t, err, clmem.ErrInvalid, "AfterSinks")
}

func TestAnEndlessSourceNeedsALate(t *testing.T) {
	dev, patient := cltest.Shared(t, "plain"), agg.Window{Time: "x.Time", Size: time.Hour}
	for name, source := range map[string]func(*stage.Pipeline) *stage.Stream[sale]{
		"alone":    func(p *stage.Pipeline) *stage.Stream[sale] { return unread[sale](t, p, true) },
		"filtered": func(p *stage.Pipeline) *stage.Stream[sale] { return stage.Filter(unread[sale](t, p, true), "x.N > 0") },
		"merged": func(p *stage.Pipeline) *stage.Stream[sale] {
			return stage.Merge(unread[sale](t, p, false), unread[sale](t, p, true))
		},
		"listener": func(p *stage.Pipeline) *stage.Stream[sale] { return salesFrom(p, listen(t)) },
		"rows behind a Map": func(p *stage.Pipeline) *stage.Stream[sale] {
			return stage.Map[sale](tallies(unread[sale](t, p, true), hourly), "(T){x.Start, x.Shop, x.Total}")
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := rowsOf(t, tallies(source(stage.New(dev)), patient))
			wantError(t, err, clmem.ErrInvalid, "Late")
		})
	}
}

func TestOnlyCodeThatReadsADoubleNeedsThem(t *testing.T) {
	type reading struct {
		Single float32
		Double float64
	}
	type row struct{ Result sql.Null[float64] }
	dev := cltest.Open(t, cltest.Describe(func(info *cl.DeviceInfo) { info.Doubles = false }))
	input := []reading{{1 << 30, 1}, {1, 2}, {-1, 3}, {0.5, 4}}

	rows, err := grouped[row](t, dev, input, 4, agg.Fields{"Result": agg.Sum("(T){x.Single, x.Single > 0}")})
	must(t, err)
	sameRows(t, rows, []row{{valid(1<<30 + 1.5)}})

	_, err = grouped[row](t, dev, input, 4, agg.Fields{"Result": agg.Sum("x.Double")})
	wantError(t, err, clmem.ErrUnsupported)
}
