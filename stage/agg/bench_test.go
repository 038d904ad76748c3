package agg_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/record"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/agg"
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
	rows := agg.Group[benchRow](in, agg.Fields{
		"Start": agg.Window{Time: "x.Time", Size: time.Duration(max(l.panes, 1)) * time.Second, Hop: time.Second, Late: 10 * time.Second},
		"Key":   agg.Key("x.Key"), "Count": agg.Count(), "Mean": agg.Mean("x.Value"),
	})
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
		{"1M windows of a record over 100k", func() (_, _ load) { return load{m, m, 1, plainKeys(1)}, load{m / 10, m / 10, 1, plainKeys(1)} }},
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
