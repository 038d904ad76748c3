package records_test

import (
	"bytes"
	"database/sql"
	"encoding/csv"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/stage/records"
)

var seeds = flag.Uint64("seeds", 3, "how many random texts each test makes")

// every has a field of each kind.
type every struct {
	Name   string
	Small  int8
	Large  int64
	Count  uint64
	Short  uint16
	Single float32
	Double float64
	Flag   bool
	When   time.Time
	Stamp  time.Time `time:"unixmilli"`
	Maybe  sql.Null[int32]
	Note   sql.Null[string]
}

var everyColumn = []string{"name", "small", "large", "count", "short", "single", "double", "flag", "when", "stamp", "maybe", "note"}

type generator struct{ *rand.Rand }

func newGenerator(seed uint64) generator { return generator{rand.New(rand.NewPCG(seed, 20))} }

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

func (g generator) text() string {
	var s strings.Builder
	for range pick(g, 0, 1, 2, 3, 8, 20) {
		s.WriteString(pick(g, "a", "bc", "web-01.example.org", "é", "日本", "😀", " ", "1", "NA"))
		if g.IntN(12) == 0 {
			s.WriteString(pick(g, `"`, ",", ";", "\t", `\`, "/", "<", "\n", "\x00", "\u2028", "{"))
		}
	}
	return s.String()
}

// bits returns numbers of every size, and often those at the ends of a range.
func (g generator) bits() uint64 {
	return pick(g, g.Uint64(), g.Uint64()>>g.IntN(64), 1<<g.IntN(64)-uint64(g.IntN(2)), -(1 << g.IntN(64)))
}

// float returns the text of a float that fits the given size.
func (g generator) float(size int) string {
	x := pick(g, math.Float64frombits(g.Uint64()), float64(math.Float32frombits(g.Uint32())), g.NormFloat64()*100,
		g.Float64()/1000, float64(g.bits()), 0)
	text := strconv.FormatFloat(x, pick[byte](g, 'e', 'E', 'g', 'f'), pick(g, -1, -1, 1, 2, 8, 15, 17, 18, 19), 64)
	if g.IntN(4) == 0 { // halfway between two floats, or just beside that
		mantissa := map[int]int{32: 24, 64: 53}[size]
		tie := new(big.Float).SetUint64(g.Uint64()>>(63-mantissa) | 1<<mantissa | 1)
		text = tie.SetMantExp(tie, g.IntN(14)-5).Text('f', pick(g, 0, 1, 2, 3))
	}
	if parsed, err := strconv.ParseFloat(text, size); err != nil || math.IsNaN(parsed) || math.IsInf(parsed, 0) || len(text) > 60 {
		return g.float(size)
	}
	return text
}

func (g generator) time() (string, time.Time) {
	layout := pick(g, time.RFC3339Nano, time.RFC3339Nano, time.RFC3339, "2006-01-02 15:04:05.000Z0700", "2006/01/02 15:04", time.DateOnly,
		time.DateTime, "2006-01-02T15:04:05Z07", "2006-01-02 15:04:05.999999 UTC", "2006-01-02 15:04:05 -0700")
	instant := time.Unix(0, pick(g, g.Int64N(9e18), -g.Int64N(9e18), 17e17+g.Int64N(1e17)))
	text := instant.In(time.FixedZone("", pick(g, 0, 0, 3600, -19800, 50400))).Format(layout)
	t, _ := time.Parse(layout, text)
	return text, t.UTC()
}

// every returns a record as the standard library reads it, and the text of its values. A null's is empty.
func (g generator) every() (e every, cells []string) {
	e = every{
		Name: g.text(), Small: int8(g.bits()), Large: int64(g.bits()), Count: g.bits(), Short: uint16(g.bits()), Flag: g.IntN(2) == 0,
		Stamp: time.UnixMilli(g.Int64N(9e12) - 1e12).UTC(),
	}
	single, double, maybe := g.float(32), g.float(64), ""
	parsed, _ := strconv.ParseFloat(single, 32)
	e.Single = float32(parsed)
	e.Double, _ = strconv.ParseFloat(double, 64)
	when, instant := g.time()
	e.When = instant
	if g.IntN(2) == 0 {
		e.Maybe = sql.Null[int32]{V: int32(g.bits()), Valid: true}
		maybe = fmt.Sprint(e.Maybe.V)
	}
	e.Note.V = g.text()
	e.Note.Valid = e.Note.V != ""
	return e, []string{
		e.Name, fmt.Sprint(e.Small), fmt.Sprint(e.Large), fmt.Sprint(e.Count), fmt.Sprint(e.Short), single, double,
		fmt.Sprint(e.Flag), when, fmt.Sprint(e.Stamp.UnixMilli()), maybe, e.Note.V,
	}
}

// csv returns a text that encoding/csv has written, with its columns in any order and one that no field takes.
func (g generator) csv(rows int) (text string, want result[every]) {
	var out bytes.Buffer
	w := csv.NewWriter(&out)
	w.Comma = pick(g, ',', ',', ';', '\t', '|')
	order, lineEnd := g.Perm(len(everyColumn)+1), pick(g, "\n", "\n", "\r\n")
	write := func(cells []string, other string) {
		cells = append(cells, other)
		ordered := make([]string, len(cells))
		for i, from := range order {
			ordered[i] = cells[from]
		}
		_ = w.Write(ordered)
		w.Flush()
		out.Truncate(out.Len() - 1)
		out.WriteString(lineEnd)
	}
	write(everyColumn[:len(everyColumn):len(everyColumn)], "other")
	for range rows {
		e, cells := g.every()
		write(cells, g.text())
		want.records = append(want.records, e)
	}
	return out.String(), want
}

func (g generator) quoted(s string) string {
	text, _ := json.Marshal(s)
	if g.IntN(3) > 0 {
		return string(text)
	}
	return strings.NewReplacer("é", `\u00E9`, "日", `\u65e5`, "😀", `\ud83d\ude00`, "/", `\/`).Replace(string(text))
}

// value returns any JSON value.
func (g generator) value(depth int) string {
	var parts []string
	kind := g.IntN(4 + min(depth, 1)*2)
	for range g.IntN(4) * (kind / 4) {
		parts = append(parts, map[int]string{5: g.quoted(pick(g, "name", "k")) + ":"}[kind]+g.value(depth-1))
	}
	return []string{g.quoted(g.text()), g.float(64), pick(g, "true", "false", "null"), "0",
		"[" + strings.Join(parts, ", ") + "]", "{" + strings.Join(parts, ",") + "}"}[kind]
}

// json returns objects whose keys come in any order, as lines, as an array or indented.
func (g generator) json(rows int) (text string, want result[every]) {
	var objects []string
	form := pick(g, "lines", "lines", "array", "indented")
	for range rows {
		e, cells := g.every()
		members := []string{`"other":` + g.value(3)}
		for i, cell := range cells {
			switch name := everyColumn[i]; {
			case cell == "" && name != "name":
				cell = "null"
			case name == "name" || name == "note" || name == "when" || g.IntN(10) == 0:
				cell = g.quoted(cell)
			}
			if cell != "null" || g.IntN(2) == 0 {
				members = append(members, strconv.Quote(pick(g, everyColumn[i], strings.ToUpper(everyColumn[i])))+pick(g, ":", ": ")+cell)
			}
		}
		g.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		object := "{" + strings.Join(members, pick(g, ",", ", ")) + "}"
		if form == "indented" && g.IntN(2) == 0 {
			var indented bytes.Buffer
			_ = json.Indent(&indented, []byte(object), "", " ")
			object = indented.String()
		}
		objects = append(objects, object)
		want.records = append(want.records, e)
	}
	if form == "array" {
		return "[\n" + strings.Join(objects, ",\n") + "\n]\n", want
	}
	return strings.Join(objects, pick(g, "\n", "\r\n")), want
}

// damage changes a few bytes of a text, after its first line.
func (g generator) damage(text string) string {
	data := []byte(text)
	first := bytes.IndexByte(data, '\n') + 1
	for range len(data) / 150 {
		at := first + g.IntN(len(data)-first)
		const likely = "\"\",,;\t  \n\r\\.-+:0099eEnZT{}[]\xC3\x80\xED\xF4"
		switch c := likely[g.IntN(len(likely))]; g.IntN(3) {
		case 0:
			data[at] = c
		case 1:
			data = append(data[:at:at], append([]byte{c}, data[at:]...)...)
		default:
			data = append(data[:at], data[at+1:]...)
		}
	}
	return string(data)
}

type textMaker func(g generator, rows int) (string, result[every])

func forBothFormats(t *testing.T, test func(t *testing.T, dev *clmem.Device, with parser[every], newText textMaker)) {
	t.Helper()
	inBothFamilies(t, func(t *testing.T, dev *clmem.Device) {
		t.Run("CSV", func(t *testing.T) { test(t, dev, records.ParseCSV[every], generator.csv) })
		t.Run("JSON", func(t *testing.T) { test(t, dev, records.ParseJSON[every], generator.json) })
	})
}

func TestRandomTextGivesWhatTheStandardLibraryReads(t *testing.T) {
	forBothFormats(t, func(t *testing.T, dev *clmem.Device, with parser[every], newText textMaker) {
		for seed := range *seeds {
			g := newGenerator(seed)
			text, want := newText(g, 150)
			for _, chunkLen := range []int{len(text), 1000 + g.IntN(9000)} {
				same(t, fmt.Sprint("seed ", seed, ", chunks of ", chunkLen), parse(t, dev, with, text, chunkLen), want)
			}
		}
	})
}

func TestRandomDamageGivesTheSameWithAndWithoutTheKernels(t *testing.T) {
	forBothFormats(t, func(t *testing.T, dev *clmem.Device, with parser[every], newText textMaker) {
		for seed := range *seeds {
			g := newGenerator(seed + 1000)
			text, _ := newText(g, 100)
			text = g.damage(text)
			limit := records.MaxRecord(pick(g, 300, 1000, 1<<20))
			want := parse(t, dev, records.InGo(with), text, len(text), limit)
			for _, chunkLen := range []int{len(text), 1000 + g.IntN(9000)} {
				same(t, fmt.Sprint("seed ", seed, ", chunks of ", chunkLen), parse(t, dev, with, text, chunkLen, limit), want)
			}
		}
	})
}
