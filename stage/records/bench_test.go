package records_test

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/records"
)

// Each benchmark reports a ratio of two times, which are the best of rounds that take turns.

type hit struct {
	Time       time.Time
	Host, Path string
	Status     int32
	Bytes      int64
	Latency    float64
}

const benchRows = 400_000

func hits() []hit {
	g, all := newGenerator(1), make([]hit, benchRows)
	for i := range all {
		all[i] = hit{
			Time: time.UnixMilli(17e11 + int64(i)).UTC(), Host: fmt.Sprintf("web-%03d.example.org", g.IntN(200)),
			Path:   fmt.Sprint("/api/v1/items/", g.IntN(1e5)),
			Status: pick[int32](g, 200, 200, 404), Bytes: g.Int64N(50000), Latency: math.Round(g.ExpFloat64()*500) / 1e4,
		}
	}
	return all
}

func (h hit) cells() []string {
	return []string{
		h.Time.Format(time.RFC3339Nano), h.Host, h.Path, strconv.Itoa(int(h.Status)),
		strconv.FormatInt(h.Bytes, 10), strconv.FormatFloat(h.Latency, 'f', -1, 64),
	}
}

var hitColumns = []string{"time", "host", "path", "status", "bytes", "latency"}

// textOf returns the hits as CSV or JSON. Change is given each row's cells, or each object's members.
func textOf(format string, change func(parts []string) string) []byte {
	var text bytes.Buffer
	if format == "CSV" {
		text.WriteString(strings.Join(hitColumns, ",") + "\n")
	}
	for _, h := range hits() {
		parts := h.cells()
		if format == "CSV" {
			text.WriteString(change(parts) + "\n")
			continue
		}
		for i, part := range parts {
			if i < 3 {
				part = strconv.Quote(part)
			}
			parts[i] = strconv.Quote(hitColumns[i]) + ":" + part
		}
		text.WriteString("{" + change(parts) + "}\n")
	}
	return text.Bytes()
}

func joined(parts []string) string { return strings.Join(parts, ",") }

func replacing(pairs ...string) func([]string) string {
	replacer := strings.NewReplacer(pairs...)
	return func(parts []string) string { return replacer.Replace(joined(parts)) }
}

// ratio reports the time of a over that of c, times scale.
func ratio(b *testing.B, unit string, scale float64, a, c func()) {
	b.Helper()
	best := [2]time.Duration{math.MaxInt64, math.MaxInt64}
	for b.Loop() {
		for range 3 {
			for i, work := range []func(){a, c} {
				start := time.Now()
				work()
				best[i] = min(best[i], time.Since(start))
			}
		}
	}
	b.ReportMetric(scale*best[0].Seconds()/best[1].Seconds(), unit)
	b.ReportMetric(0, "ns/op")
}

func parsing(b *testing.B, dev *clmem.Device, format string, text []byte) func() {
	b.Helper()
	with := map[string]parser[hit]{"CSV": records.ParseCSV[hit], "JSON": records.ParseJSON[hit]}[format]
	return func() {
		p, rows := stage.New(dev, stage.OnReject(func(*stage.RecordError) error { return nil })), 0
		parsed := with(stage.FromReader[byte](p, bytes.NewReader(text), 4<<20))
		p.Step("count", func(c *stage.Chunk) flow.Command { rows += parsed.Len(c); return nil })
		stats, err := p.Run(context.Background())
		if err != nil || rows+int(stats.Rejected) != benchRows {
			b.Fatalf("%d records, %d rejected, and %v", rows, stats.Rejected, err)
		}
	}
}

// BenchmarkVariety compares the cost of a byte with that in the plainest form. The target is at most 2.
func BenchmarkVariety(b *testing.B) {
	dev, g := cltest.Open(b), newGenerator(2)
	for _, c := range []struct {
		format, name string
		change       func([]string) string
	}{
		{"CSV", "quoted", func(parts []string) string { return `"` + strings.Join(parts, `","`) + `"` }},
		{"CSV", "CRLF", func(parts []string) string { return joined(parts) + "\r" }},
		{"CSV", "non-ASCII", replacing("example", "größe", "items", "日本")},
		{"JSON", "spaces", replacing(`":`, `": `, ",", ", ")},
		{"JSON", "non-ASCII", replacing("example", "größe", "items", "日本")},
		{"JSON", "escapes", replacing("example", `gr\u00f6\u00dfe`, "/", `\/`)},
		{"JSON", "shuffled", func(parts []string) string {
			g.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
			return joined(parts)
		}},
	} {
		b.Run(c.format+"/"+c.name, func(b *testing.B) {
			varied, plain := textOf(c.format, c.change), textOf(c.format, joined)
			ratio(b, "×plain", float64(len(plain))/float64(len(varied)), parsing(b, dev, c.format, varied),
				parsing(b, dev, c.format, plain))
		})
	}
}

func readCSV(text []byte) {
	r := csv.NewReader(bytes.NewReader(text))
	r.ReuseRecord = true
	for cells, err := r.Read(); !errors.Is(err, io.EOF); cells, err = r.Read() {
		if err == nil {
			_, _ = time.Parse(time.RFC3339, cells[0])
			_, _ = strconv.ParseInt(cells[3], 10, 32)
			_, _ = strconv.ParseInt(cells[4], 10, 64)
			_, _ = strconv.ParseFloat(cells[5], 64)
		}
	}
}

func readJSON(text []byte) {
	for object := range bytes.SplitAfterSeq(text, []byte("}\n")) {
		_ = json.Unmarshal(object, new(hit))
	}
}

// BenchmarkOdd compares the time for text that is all left to Go with the standard library's. The target is at most 2.
func BenchmarkOdd(b *testing.B) {
	dev := cltest.Open(b)
	for _, c := range []struct {
		format, name string
		change       func([]string) string
	}{
		{"CSV", "two lines", func(parts []string) string { parts[2] = "\"a\n" + parts[2] + `"`; return joined(parts) }},
		{"CSV", "bad number", func(parts []string) string { return joined(parts) + "x" }},
		{"CSV", "bad count", func(parts []string) string { return joined(parts[1:]) }},
		{"JSON", "indented", func(parts []string) string { return "\n  " + strings.Join(parts, ",\n  ") + "\n" }},
		{"JSON", "bad type", replacing(`"status":`, `"status":0.`)},
		{"JSON", "bad syntax", func(parts []string) string { return joined(parts) + "," }},
	} {
		b.Run(c.format+"/"+c.name, func(b *testing.B) {
			text, read := textOf(c.format, c.change), map[string]func([]byte){"CSV": readCSV, "JSON": readJSON}[c.format]
			ratio(b, "×std", 1, parsing(b, dev, c.format, text), func() { read(text) })
		})
	}
}

// BenchmarkFormat compares the time of a whole pipeline with that of the standard library's encoder. The target is at most 1.
func BenchmarkFormat(b *testing.B) {
	dev, all := cltest.Open(b), hits()
	formatting := func(with formatter[hit]) func() {
		return func() {
			p := stage.New(dev)
			stage.ToWriter(with(fromSlice(p, all, 1<<13)), io.Discard)
			_, err := p.Run(context.Background())
			must(b, err)
		}
	}
	b.Run("CSV", func(b *testing.B) {
		ratio(b, "×std", 1, formatting(records.FormatCSV[hit]), func() {
			w := csv.NewWriter(io.Discard)
			for _, h := range all {
				must(b, w.Write(h.cells()))
			}
		})
	})
	b.Run("JSON", func(b *testing.B) {
		ratio(b, "×std", 1, formatting(records.FormatJSON[hit]), func() {
			w := json.NewEncoder(io.Discard)
			for i := range all {
				must(b, w.Encode(&all[i]))
			}
		})
	})
}
