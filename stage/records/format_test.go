package records_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/internal/resumetest"
	"github.com/clflow/clflow/stage/records"
)

type formatter[T any] func(*stage.Stream[T], ...records.Option) *stage.Stream[byte]

func wantText[T any](t *testing.T, with formatter[T], values []T, want string, opts ...records.Option) {
	t.Helper()
	var got strings.Builder
	p := stage.New(cltest.Shared(t, "plain"), stage.OnReject(func(e *stage.RecordError) error {
		fmt.Fprintf(&got, "(field %s)", e.Field)
		return nil
	}))
	var text []byte
	collect(with(fromSlice(p, values, 2), opts...), &text)
	_, err := p.Run(cltest.Context(t))
	must(t, err)
	if got.Write(text); got.String() != want {
		t.Errorf("got  %q\nwant %q", got.String(), want)
	}
}

func TestFormatCSV(t *testing.T) {
	const header = "Name,unit price\n"
	wantText(t, records.FormatCSV[item], nil, header)
	wantText(t, records.FormatCSV[item], []item{{"a,\"b\"", 1e6}, {"\xFF", 0}, {" c", 1e-7}, {"", math.Inf(-1)}},
		"(field Name)"+header+"\"a,\"\"b\"\"\",1000000\n\" c\",1e-07\n,-Infinity\n")
	formulas := []one[string]{{"=1+1"}, {"-"}, {"-1.5e3"}, {"-Inf"}, {"@a"}, {"\tb"}, {""}, {"a;b"}}
	wantText(t, records.FormatCSV[one[string]], formulas, "V\n'=1+1\n-\n-1.5e3\n'-Inf\n'@a\n\"'\tb\"\n\"\"\n\"a;b\"\n")
	wantText(t, records.FormatCSV[one[string]], formulas[:1], "=1+1\n", records.Verbatim(), records.NoHeader())
	wantText(t, records.FormatCSV[gaps], []gaps{{Text: sql.Null[string]{Valid: true}}},
		"Number;Text;Extra;Old\n;\"\";0;\n", records.Separator(';'))
	wantText(t, records.FormatCSV[one[sql.Null[int]]], make([]one[sql.Null[int]], 1), "V\n\"\"\n")
}

func TestFormatJSON(t *testing.T) {
	wantText(t, records.FormatJSON[item], nil, "")
	wantText(t, records.FormatJSON[item], []item{{"<é\n", math.NaN()}}, `{"Name":"\u003cé\n","unit price":"NaN"}`+"\n")
	wantText(t, records.FormatJSON[gaps], make([]gaps, 1), `{"Number":null,"Text":null,"Old":null}`+"\n")
	wantText(t, records.FormatJSON[request], []request{{Größe: -1}}, `{"Host":"","Größe":-1,"über":{"Host":""}}`+"\n")
	type times struct {
		Plain time.Time
		Day   time.Time `time:"Jan 2, 2006"`
		Unix  time.Time `time:"unix"`
	}
	late := time.Date(1969, time.December, 31, 23, 59, 59, 5e8, time.UTC)
	wantText(t, records.FormatJSON[times], []times{{late, late, late}, {}},
		`{"Plain":"1970-01-01T00:59:59.5+01:00","Day":"Jan 1, 1970","Unix":-1}`+"\n"+
			`{"Plain":"0001-01-01T00:00:00Z","Day":"Jan 1, 0001","Unix":-62135596800}`+"\n",
		records.Zone(time.FixedZone("", 3600)))
}

func TestWhatIsFormattedIsReadBackTheSame(t *testing.T) {
	dev := cltest.Shared(t, "plain")
	for seed := range *seeds {
		g := newGenerator(seed)
		want := result[every]{records: []every{{}, {Double: math.NaN(), Single: float32(math.Inf(1)), Note: sql.Null[string]{Valid: true}}}}
		for range 100 {
			e, _ := g.every()
			want.records = append(want.records, e)
		}
		opts := []records.Option{records.Verbatim(), records.Zone(pick(g, time.UTC, time.FixedZone("", -9000)))}
		p, separator := stage.New(dev), records.Separator(pick[byte](g, ',', ';', '\t', ' ', ':'))
		var fromCSV, fromJSON result[every]
		in := fromSlice(p, want.records, 1+g.IntN(100))
		collect(records.ParseCSV[every](records.FormatCSV(in, append(opts, separator)...), append(opts, separator)...), &fromCSV.records)
		collect(records.ParseJSON[every](records.FormatJSON(in, opts...), opts...), &fromJSON.records)
		_, err := p.Run(cltest.Context(t))
		must(t, err)
		same(t, "CSV", fromCSV, want)
		same(t, "JSON", fromJSON, want)
	}
}

func TestOnErrorCannotDropTheHeader(t *testing.T) {
	errFirst := errors.New("first")
	p := stage.New(cltest.Shared(t, "plain"), stage.OnError(func(*stage.Chunk, error) error { return nil }))
	text := records.FormatCSV(resumetest.Source(p, resumetest.Pieces([]price{{"a", 1}}, []price{{"b", 2}}), resumetest.End{}))
	stage.ToFunc(text, func(_ context.Context, c *stage.Chunk, _ []byte) error { return map[int64]error{0: errFirst}[c.Seq()] })
	if _, err := p.Run(cltest.Context(t)); !errors.Is(err, errFirst) {
		t.Errorf("got %v; want the run to fail", err)
	}
}
