package records_test

import (
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/records"
)

// A sample is a text, and what it gives: each record as %v shows it, then the line of each that is rejected, then any failure.
type sample struct {
	text, want string
	mentions   string // the first error does
	opts       []records.Option
}

func (r result[T]) brief() string {
	var parts []string
	for _, value := range r.records {
		parts = append(parts, fmt.Sprint(value))
	}
	for _, e := range r.rejected {
		parts = append(parts, fmt.Sprint("bad ", e.Line))
	}
	if r.err != nil {
		parts = append(parts, "fails")
	}
	return strings.Join(parts, " ")
}

// check gives the parser each text cut at every length, and once with enough behind it for the kernels to see all its lines.
func check[T any](t *testing.T, with parser[T], samples []sample) {
	t.Helper()
	dev := cltest.Shared(t, "plain")
	for _, s := range samples {
		whole := parse(t, dev, with, s.text, max(len(s.text), 1), s.opts...)
		if got := whole.brief(); got != s.want {
			t.Errorf("%q gives %s, want %s\n%v", s.text, got, s.want, whole)
		}
		if len(whole.rejected) > 0 {
			mentions(t, whole.rejected[0], s.mentions)
		} else if whole.err != nil {
			mentions(t, whole.err, s.mentions)
		}
		for chunkLen := 1; chunkLen < min(len(s.text), 80); chunkLen++ {
			same(t, fmt.Sprintf("%q in chunks of %d", s.text, chunkLen), parse(t, dev, with, s.text, chunkLen, s.opts...), whole)
		}
		long := s.text + strings.Repeat("\n", 70)
		same(t, fmt.Sprintf("%q on the device", s.text), parse(t, dev, with, long, len(long), s.opts...),
			parse(t, dev, records.InGo(with), long, len(long), s.opts...))
	}
}

type item struct {
	Name  string
	Price float64 `csv:"unit price"`
}

func TestCSVAsPeopleSaveIt(t *testing.T) {
	const header = "name,unit_price\n"
	short := []records.Option{records.MaxRecord(15)}
	check(t, records.ParseCSV[item], []sample{
		{text: ""},
		{text: "\uFEFF\n\r\n"},
		{text: header},
		{text: "\uFEFFName,Unit-Price\r\na,1\r\n\r\n,\r\n  \r\nb, 2 ", want: "{a 1} {b 2}"},
		{text: "name,unitprice\ra,1\rb,x\rc,3\r", want: "{a 1} {c 3} bad 3", mentions: `field Price: "x" is no number`},
		{text: "Prices \"2026\nsep=;\n\nunit price;x;NAME\n1,5;;a\n2.5;;b\n3,0;;c\n", want: "{a 1.5} {c 3} bad 6",
			mentions: "another decimal mark"},
		{text: "name\tunit price\na\t1,234\nb\t1,25\nc\t1,234\n", want: "{b 1.25} {c 1.234} bad 2", mentions: "ambiguous"},
		{text: "name|unit price\na,b|1\nc|1,5\n", want: "{a,b 1} bad 3"},
		{text: "name, unit price, x\na, 1, \"b, c\"\n d,  2,\n", want: "{a 1} { d 2}"},
		{text: header + "z,0\n\"a\r\n\"\"b\"\",\",1\n5\" disk,2\n\"\",3\nx,y\n", want: "{z 0} {a\r\n\"b\", 1} {5\" disk 2} { 3} bad 7"},
		{text: header + "z,0\n\"a\nb,1\nc\",2\n", want: "{z 0} {a\nb,1\nc 2}"},
		{text: header + "z,0\n\"a\"x,1\nb,2\n", want: "{z 0} {b 2} bad 3", mentions: "followed by more text"},
		{text: header + "z,0\n\"a,1\nb,2\nc,3", want: "{z 0} {b 2} {c 3} bad 3", mentions: "never closed"},
		{text: header + "0123456789012,1\n01234567890123,2\n\"a,3\nb,4\nccccccccccccc,5\n",
			want: "{0123456789012 1} {b 4} {ccccccccccccc 5} bad 3 bad 4", mentions: "MaxRecord", opts: short},
		{text: header + "a,1\nb\nc,2,\nd,3,4\n", want: "{a 1} bad 3 bad 4 bad 5", mentions: "the row has 1 cells, and the header has 2"},
		{text: header + "a,1,,\nb,2\nc,3,,\nd,4,\ne,5,,x\n", want: "{a 1} {b 2} {c 3} bad 5 bad 6"},
		{text: header + "z,0\na,\nb,NA\nNA,1\n", want: "{z 0} {NA 1} bad 3 bad 4", mentions: "sql.Null"},
		{text: header + "z,0\n\xE9,1\n", want: "{z 0} bad 3", mentions: "save the file as UTF-8"},
		{text: "name,cost\na,1\n", want: "fails", mentions: `the nearest, "name,cost", lacks unit price`},
		{text: "name,unit price,Name\na,1,b\n", want: "fails", mentions: "Name twice"},
		{text: "\xFF\xFEn\x00a\x00\n\x00", want: "fails", mentions: "not UTF-8 text"},
		{text: strings.Repeat("x\n", 99) + header + "a,1\n", want: "{a 1}"},
		{text: strings.Repeat("x\n", 100) + header + "a,1\n", want: "fails", mentions: "lacks Name, unit price"},
		{text: "a;1,5\nb;2\n", want: "{a 1.5} {b 2}", opts: []records.Option{records.NoHeader(), records.Separator(';')}},
		{text: "a 1\nb 2\nc  3\n", want: "{a 1} {b 2} bad 3", opts: []records.Option{records.NoHeader(), records.Separator(' ')}},
	})
}

type gaps struct {
	Number sql.Null[int]
	Text   sql.Null[string]
	Extra  float32 `json:",omitempty"`
	Secret int     `json:"-"`
	Old    sql.NullBool
}

func TestMissingValues(t *testing.T) {
	check(t, records.ParseCSV[gaps], []sample{{
		text: "number,text,secret,old\n1,a,5,yes\n,,5,\nn/a,\"\",5,NULL\n\"\",NA,5, \n",
		want: "{{1 true} {a true} 0 0 {true true}} {{0 false} { false} 0 0 {false false}} " +
			"{{0 false} { true} 0 0 {false false}} {{0 false} {NA true} 0 0 {false false}}",
	}})
	check(t, records.ParseJSON[gaps], []sample{{
		text: "{}\n" + `{"number":null,"text":"","extra":2,"secret":5,"old":"F"}` + "\n",
		want: "{{0 false} { false} 0 0 {false false}} {{0 false} { true} 2 0 {false true}}",
	}})
}

type (
	origin  struct{ Host string }
	request struct {
		origin
		Größe int8
		Inner struct{ Host string } `json:"über,omitzero"`
	}
)

func TestJSONAsPeopleSaveIt(t *testing.T) {
	const good, got = `{"host":"a","größe":1}`, "{{a} 1 {}}"
	const first = good + "\n"
	check(t, records.ParseJSON[request], []sample{
		{text: ""},
		{text: " [ ] "},
		{text: "\uFEFF" + good + good + "\r\n\r\n " + good, want: got + " " + got + " " + got},
		{text: "[" + good + ",\n" + good + ",\n7,\n" + good + "]", want: got + " " + got + " " + got + " bad 3",
			mentions: "no JSON object"},
		{text: first + `{"ÜBER":{"x":[{"host":1}],"HOST":"c"},"GRÖßE":"2","host":"x","\u0068ost":"b"}`, want: got + " {{b} 2 {c}}"},
		{text: first + `{"host":"a","größe":1,"über":{}}`, want: got + " bad 2", mentions: "field Inner.Host: the value is missing"},
		{text: first + `{"name":"a","size":1}`, want: got + " bad 2", mentions: `it has ["name" "size"]`},
		{text: first + `{"host":"a","größe":1,"host":null}`, want: got + " bad 2", mentions: "twice"},
		{text: first + `{"host":7,"größe":1}`, want: got + " bad 2", mentions: "no string"},
		{text: first + `{"host":"a","größe":128}`, want: got + " bad 2", mentions: "does not fit"},
		{text: first + "{\"host\":\"\xE9\\n\",\"größe\":1}", want: got + " bad 2", mentions: "UTF-8"},
		{text: first + `{"host":"a","größe":01}` + "\n " + good + "\n" + good, want: got + " " + got + " bad 2",
			mentions: "not valid JSON"},
		{text: first + `{"host":"a","x":` + "\n" + first + first, want: got + " " + got + " " + got + " bad 2"},
		{text: first + `{"host":"a`, want: got + " bad 2", mentions: "ends within"},
		{text: first + `{"host":"a","größe":1,"x":"\q"}` + "\n" + `{"host":"a","größe":1,}`,
			want: got + " bad 2 bad 3", mentions: "escapes"},
		{text: first + "{\"host\":\"a\",\n\"größe\":  1}\n" + good, want: got + " " + got + " bad 2",
			mentions: "MaxRecord", opts: []records.Option{records.MaxRecord(len(good))}},
		{text: "[" + good + ",\n" + good + "\n" + good + "]", want: got + " " + got + " fails", mentions: "line 3"},
		{text: "[" + good + ",\n" + good + ",\n]", want: got + " " + got + " fails"},
		{text: "[" + good, want: got + " fails", mentions: "before the ]"},
		{text: "[]\n" + good, want: "fails", mentions: "after the array"},
		{text: "\x1F\x8B\x08\x00\x00", want: "bad 1", mentions: "unpack it"},
	})
}

func TestNestingHasALimit(t *testing.T) {
	nested := func(depth int) string {
		return `{"name":"a","unit price":1,"x":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}\n"
	}
	r := parse(t, cltest.Shared(t, "plain"), records.ParseJSON[item],
		nested(2)+nested(63)+nested(64)+nested(256)+nested(257)+nested(2)+nested(100), 1<<20)
	if len(r.records) != 6 || len(r.rejected) != 1 {
		t.Fatalf("got %s", r.brief())
	}
	mentions(t, r.rejected[0], "line 5", "256 deep")
}

func TestLines(t *testing.T) {
	check(t, records.Lines, []sample{
		{text: ""},
		{text: "\uFEFFone\r\n\n\xFF\r\r\na\rb", want: "one  \xFF\r a\rb"},
		{text: "abc\r\nabcd\nabcdefghij\nab", want: "abc ab bad 2 bad 3", mentions: "MaxRecord",
			opts: []records.Option{records.MaxRecord(3)}},
	})
	inBothFamilies(t, func(t *testing.T, dev *clmem.Device) {
		var want result[string]
		for n := range 200 {
			want.records = append(want.records, strings.Repeat("x", n*7%50))
		}
		same(t, "lines of many lengths", parse(t, dev, records.Lines, strings.Join(want.records, "\r\n"), 1<<20), want)
	})
}

// values checks that cells of one column give the values, or are rejected where a value is "".
func values[T any](t *testing.T, show func(T) string, want map[string]string, opts ...records.Option) {
	t.Helper()
	inBothFamilies(t, func(t *testing.T, dev *clmem.Device) {
		for cell, value := range want {
			r := parse(t, dev, records.ParseCSV[T], "v\n"+strings.Repeat(cell+"\n", 80), 1<<16, opts...)
			got := map[string]int{"": len(r.rejected)}
			for _, record := range r.records {
				got[show(record)]++
			}
			if got[value] != 80 || r.err != nil {
				t.Errorf("%q gives %v, %v; want %q", cell, got, r.err, value)
			}
		}
	})
}

type one[T any] struct{ V T }

func shown[T any](v one[T]) string { return fmt.Sprint(v.V) }

func TestNumbersAndBooleans(t *testing.T) {
	values(t, shown[int16], map[string]string{
		"-32768": "-32768", "32768": "", "+7": "7", "007": "7", "  7  ": "7", "5.0": "5", "5.00": "5",
		"5.000": "", "5.0000": "5", "5.01": "",
		"1e3": "", "0x10": "", "1_000": "", "-": "", "18446744073709551621": "",
	})
	values(t, shown[uint64],
		map[string]string{"18446744073709551615": "18446744073709551615", "18446744073709551616": "", "-0": "", "-1": ""})
	values(t, shown[float32], map[string]string{
		"3.4028235e38": "3.4028235e+38", "3.4028236e38": "", "1e-45": "1e-45", "1e-99": "0", "-0.0": "-0", ".5": "0.5", "5.": "5",
		"1.00000017881393432617187499": "1.0000001", "nan": "NaN", "-Infinity": "-Inf", "0x1p4": "",
		"1_0": "", "1e": "", "1e99999": "", "$5": "",
	})
	values(t, shown[bool], map[string]string{"TRUE": "true", "t": "true", "Yes": "true", "1": "true",
		"False": "false", "NO": "false", "y": "", "2": "", "tru": ""})
	r := parse(t, cltest.Shared(t, "plain"), records.ParseCSV[one[int8]], "v\n128\nx\n", 64)
	if !errors.Is(r.rejected[0], strconv.ErrRange) || !errors.Is(r.rejected[1], strconv.ErrSyntax) {
		t.Errorf("got %v, want the errors of strconv", r.rejected)
	}
}

func TestTimes(t *testing.T) {
	const noon = "2026-03-01T12:00:00Z"
	show := func(t time.Time) string { return t.Format(time.RFC3339Nano) }
	plain := func(v one[time.Time]) string { return show(v.V) }
	values(t, plain, map[string]string{
		noon: noon, "2026-03-01t12:00z": noon, "2026/03/01 13:00:00+01": noon, "2026-03-01 06:30:00-0530": noon,
		"2026-03-01 12:00 UTC":          noon,
		"2026-03-01 12:00:00 +0000 UTC": noon, "2024-02-29": "2024-02-29T00:00:00Z",
		"2026-03-01T12:00:00.1234567891Z": "2026-03-01T12:00:00.123456789Z",
		"0001-01-01T00:00:00Z":            "0001-01-01T00:00:00Z", "2262-04-11": "2262-04-11T00:00:00Z", "2262-04-12": "",
		"1677-01-01": "", "2100-02-29": "",
		"2026-04-31": "", "2026-03-01 24:00": "", "2026-03-01 12:00:60": "", "2026-03/01": "", "03/04/2026": "",
		"1772366400": "", "2026-03-01 12:00 CET": "",
	})
	east := records.Zone(time.FixedZone("EAST", 3600))
	values(t, plain, map[string]string{"2026-03-01 13:00": noon, noon: noon, "2026-03-01 12:00 UTC": noon,
		"2026-03-02": "2026-03-01T23:00:00Z"}, east)

	type seconds struct {
		V time.Time `time:"unix"`
	}
	values(t, func(v seconds) string { return show(v.V) }, map[string]string{
		"1772366400": noon, "1772366400.25": "2026-03-01T12:00:00.25Z", "-0.5": "1969-12-31T23:59:59.5Z",
		"1772366400000": "", "9223372037": "", noon: "",
	})
	type named struct {
		V time.Time `time:"02/01/2006 15:04 MST"`
	}
	values(t, func(v named) string { return show(v.V) }, map[string]string{
		"01/03/2026 12:00 UTC": noon, "01/03/2026 13:00 EAST": noon, "01/03/2026 12:00 PST": "", noon: "",
	}, east)
}

func TestOrdinaryVarietyStaysWithTheKernels(t *testing.T) {
	type hit struct {
		Time   time.Time
		Host   string
		Status int
		Ratio  sql.Null[float64]
	}
	const header, start = "time,host,path,status,ratio\n", `{"time":"2026-03-01T12:00:00.5Z",`
	inBothFamilies(t, func(t *testing.T, dev *clmem.Device) {
		for first, line := range map[string]string{
			header:                           "2026-03-01 12:00:00+01:00,größe,/a,200,0.0012345678901234567\r\n",
			"\n" + header:                    `"2026-03-01","say ""hi""","a,b","200",""` + "\n",
			"time;host;path;status;ratio\n":  "2026/03/01 12:00;a;b; 200 ;-1,5e-3\n",
			"time, host, x, status, ratio\n": "2026-03-01, \"a\", b, 200.0, NA,,\n",
			"": start + ` "Status": "200", "tags": [{"a": [1.5e3, null]}, "\"", true],` +
				` "host": "\u00e9\ud83d\ude00\/"}` + "\r\n",
			"[": start + `"host":"日本","ratio":null,"status":-1},` + "\n",
		} {
			with, lines, odd := parser[hit](records.ParseCSV[hit]), 0, 0
			if len(first) < 2 {
				with = records.ParseJSON[hit]
			}
			text := first + strings.Repeat(line, 100)
			r := parse(t, dev, with, text, 1<<20, records.CountOdd(&lines, &odd))
			if len(r.records) != 100 || lines < 90 || odd > 0 {
				t.Errorf("%q: %d records, and of %d lines %d are odd", line, len(r.records), lines, odd)
			}
			same(t, line, r, parse(t, dev, records.InGo(with), text, 1<<20))
		}
	})
}

func refusal[T any](with parser[T], opts ...records.Option) func(*stage.Stream[byte]) {
	return func(text *stage.Stream[byte]) { with(text, opts...) }
}

func TestWhatCannotBeParsedIsRefusedBeforeReading(t *testing.T) {
	type badLayout struct {
		V time.Time `time:"YYYY-MM-DD"`
	}
	dev := cltest.Shared(t, "plain")
	for want, declare := range map[string]func(*stage.Stream[byte]){
		"is no struct":       refusal(records.ParseCSV[string]),
		"no exported field":  refusal(records.ParseCSV[struct{ name string }]),
		"sql.Null":           refusal(records.ParseJSON[one[*int]]),
		"no form in text":    refusal(records.ParseJSON[one[[2]int]]),
		"no cell can hold":   refusal(records.ParseCSV[one[origin]]),
		"text form of its":   refusal(records.ParseCSV[one[slog.Level]]),
		"both match":         refusal(records.ParseJSON[struct{ ID, Id int }]), //nolint:revive // the clash is the test
		"gives no year":      refusal(records.ParseCSV[badLayout]),
		"part of a value":    refusal(records.ParseCSV[item], records.Separator('"')),
		"Zone is nil":        refusal(records.ParseCSV[item], records.Zone(nil)),
		"an option is nil":   refusal(records.Lines, nil),
		"must be at least 1": refusal(records.Lines, records.MaxRecord(0)),
	} {
		p, input := stage.New(dev), strings.NewReader("v\n")
		declare(stage.FromReader[byte](p, input, 8))
		_, err := p.Run(t.Context())
		mentions(t, err, want)
		if !errors.Is(err, clmem.ErrInvalid) || input.Len() != 2 {
			t.Errorf("%s: got %v, with %d bytes unread", want, err, input.Len())
		}
	}
}

func TestThousandsInAnIntegerAreNamedAsTheCause(t *testing.T) {
	type stock struct {
		Name  string
		Units int
	}
	got := parse(t, cltest.Shared(t, "plain"), records.ParseCSV[stock], "name;units\na;950\nb;1.200\n", 1<<10)
	if len(got.records) != 1 || len(got.rejected) != 1 || !strings.Contains(got.rejected[0].Error(), "without thousands separators") {
		t.Errorf("got %v", got)
	}
}
