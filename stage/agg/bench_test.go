package agg_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/record"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/agg"
	"github.com/clflow/clflow/stage/internal/resumetest"
)

type benchRecord struct {
	Time  int64
	Key   string
	Value float32
}

type benchRow struct {
	Start time.Time
	Key   string
	Count int64
	Mean  float64
}

func benchFields(panes int) agg.Fields {
	return agg.Fields{
		"Start": agg.Window{Time: "x.Time", Size: time.Duration(panes) * time.Second, Hop: time.Second, Late: 10 * time.Second},
		"Key":   agg.Key("x.Key"), "Count": agg.Count(), "Mean": agg.Mean("x.Value"),
	}
}

// A load is n records, which go round the keys, and are spread evenly over some hops of a second.
type load struct {
	n, hops, panes int
	keys           []string
}

func keysOf(n int, key func(i int) string) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = key(i)
	}
	return keys
}

func plainKeys(n int) []string {
	return keysOf(n, func(i int) string { return fmt.Sprintf("host-%010d", i) })
}

// collidingKey gives keys that have one hash wherever the multiplier is known and no secret comes between the words.
func collidingKey(i int) string {
	var key []byte
	for bit := range 20 {
		flip := uint64(i >> bit & 1)
		key = binary.LittleEndian.AppendUint64(key, record.Multiplier^flip<<63)
		key = binary.LittleEndian.AppendUint64(key, flip<<63|flip<<31)
	}
	return strings.Repeat("k", 15) + string(key)
}

// run returns the time that the steps took, and the most device memory that a sink saw in use.
func (l load) run(b *testing.B, dev *clmem.Device) (_ time.Duration, bytes int64) {
	p, next := stage.New(dev), 0
	in := stage.FromFunc(p, 1<<17, func(_ context.Context, _ *stage.Chunk, dst []benchRecord) (int, error) {
		dst = dst[:min(len(dst), l.n-next)]
		for i := range dst {
			dst[i] = benchRecord{int64(next*l.hops/l.n) * 1e9, l.keys[next%len(l.keys)], 1}
			next++
		}
		if next == l.n {
			return len(dst), io.EOF
		}
		return len(dst), nil
	})
	rows := agg.Group[benchRow](in, benchFields(max(l.panes, 1)))
	var counted int64
	stage.ToFunc(stage.Map[int64](rows, "x.Count"), func(_ context.Context, _ *stage.Chunk, counts []int64) error {
		bytes = max(bytes, dev.Usage().Live)
		for _, n := range counts {
			counted += n
		}
		return nil
	})
	stats, err := p.Run(b.Context())
	if want := int64(l.n * max(l.panes, 1)); err != nil || counted != want {
		b.Fatalf("the rows count %d records, with the error %v; want %d", counted, err, want)
	}
	return stats.Stages[1].Busy, bytes
}

// BenchmarkCliffs reports the time and the memory of one load over those of another, from the best of each.
func BenchmarkCliffs(b *testing.B) {
	const m = 1_000_000
	longKeys := func() []string { return keysOf(m/10, func(i int) string { return fmt.Sprintf("%-335d", i) }) }
	lastByte := func() []string {
		return keysOf(256, func(i int) string { return "host-000000000" + string([]byte{byte(i)}) })
	}
	for _, c := range []struct {
		name  string
		loads func() (_, over load)
	}{
		{"10 times the input", func() (_, _ load) { return load{20 * m, 1, 1, plainKeys(1000)}, load{2 * m, 1, 1, plainKeys(1000)} }},
		{"10k keys over 1k", func() (_, _ load) { return load{10 * m, 1, 1, plainKeys(10_000)}, load{10 * m, 1, 1, plainKeys(1000)} }},
		{"100k keys over 10k", func() (_, _ load) {
			return load{10 * m, 1, 1, plainKeys(m / 10)}, load{10 * m, 1, 1, plainKeys(10_000)}
		}},
		{"1M keys over 100k", func() (_, _ load) { return load{10 * m, 1, 1, plainKeys(m)}, load{10 * m, 1, 1, plainKeys(m / 10)} }},
		{"10M keys over 1M", func() (_, _ load) { return load{10 * m, 1, 1, plainKeys(10 * m)}, load{10 * m, 1, 1, plainKeys(m)} }},
		{"equal keys", func() (_, _ load) { return load{10 * m, 1, 1, plainKeys(1)}, load{10 * m, 1, 1, plainKeys(256)} }},
		{"only the last byte differs", func() (_, _ load) { return load{10 * m, 1, 1, lastByte()}, load{10 * m, 1, 1, plainKeys(256)} }},
		{"keys chosen to collide", func() (_, _ load) { return load{m, 1, 1, keysOf(m/10, collidingKey)}, load{m, 1, 1, longKeys()} }},
		{"1k chosen to collide", func() (_, _ load) { return load{m, 1, 1, keysOf(1000, collidingKey)}, load{m, 1, 1, longKeys()[:1000]} }},
		{"10 times the windows", func() (_, _ load) { return load{m, m, 1, plainKeys(1)}, load{m, m / 10, 1, plainKeys(1)} }},
		{"1M windows of a record over 100k", func() (_, _ load) {
			return load{m, m, 1, plainKeys(1)}, load{m / 10, m / 10, 1, plainKeys(1)}
		}},
		{"10 times the hops in a window", func() (_, _ load) {
			return load{m, m / 100, 4000, plainKeys(10)}, load{m, m / 1000, 400, plainKeys(10)}
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			dev := cltest.Open(b)
			one, other := c.loads()
			times, bytes := [2]time.Duration{math.MaxInt64, math.MaxInt64}, [2]int64{}
			for b.Loop() {
				for i, l := range []load{one, other} {
					took, used := l.run(b, dev)
					times[i], bytes[i] = min(times[i], took), max(bytes[i], used)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(times[0])/float64(one.n), "ns/record")
			b.ReportMetric(float64(times[0])/float64(times[1]), "x-time")
			b.ReportMetric(float64(bytes[0])/float64(bytes[1]), "x-memory")
		})
	}
}

// saveAndResume returns the time from Stop until a run with so many groups has ended, and that from the start of the
// next until its first chunk is through.
func saveAndResume(b *testing.B, dev *clmem.Device, groups int) (save, resume time.Duration) {
	var pieces []resumetest.Piece[benchRecord]
	for keys := range slices.Chunk(append(plainKeys(groups), "one more"), 1<<17) {
		var records []benchRecord
		for _, key := range keys {
			records = append(records, benchRecord{1e9, key, 1})
		}
		pieces = append(pieces, resumetest.Piece[benchRecord]{Elements: records})
	}
	folder := b.TempDir()
	runUntil := func(isThere func(stage.Stats) bool) (there, end time.Duration) {
		runtime.GC()
		p, start := stage.New(dev, stage.Checkpoint(folder, time.Hour)), time.Now()
		rows := agg.Group[benchRow](resumetest.Source(p, pieces, resumetest.End{Waits: true}), benchFields(1))
		stage.ToFunc(rows, func(context.Context, *stage.Chunk, []benchRow) error {
			if there == 0 && isThere(p.Stats()) {
				there = time.Since(start)
				p.Stop()
			}
			return nil
		})
		if _, err := p.Run(b.Context()); err != nil || there == 0 {
			b.Fatalf("the run ended with %v before it had its groups", err)
		}
		return there, time.Since(start)
	}
	hasAll := func(s stage.Stats) bool { return s.Groups[0].Open > int64(groups) }
	filled, ended := runUntil(hasAll)
	resume, _ = runUntil(hasAll)
	return ended - filled, resume
}

// BenchmarkCheckpoint reports the times of a save and of a resume, and each over that for a tenth of the groups.
func BenchmarkCheckpoint(b *testing.B) {
	dev := cltest.Open(b)
	saveAndResume(b, dev, 1) // which compiles
	var tenth [2]time.Duration
	for groups := 100_000; groups <= 10_000_000; groups *= 10 {
		b.Run(fmt.Sprint(groups, " groups"), func(b *testing.B) {
			best := [2]time.Duration{math.MaxInt64, math.MaxInt64}
			for b.Loop() {
				save, resume := saveAndResume(b, dev, groups)
				best = [2]time.Duration{min(best[0], save), min(best[1], resume)}
			}
			b.ReportMetric(0, "ns/op")
			for i, what := range []string{"save", "resume"} {
				b.ReportMetric(best[i].Seconds()*1e3, "ms/"+what)
				if tenth[i] > 0 {
					b.ReportMetric(float64(best[i])/float64(tenth[i]), "x-"+what)
				}
			}
			tenth = best
		})
	}
}
