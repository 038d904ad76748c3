package stage_test

import (
	"context"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
)

// One stage holds a chunk until Progress has reported it as the bottleneck, so no time is asserted.
func TestStatsFindTheStageThatHoldsUpTheRest(t *testing.T) {
	dev := cltest.Open(t)
	for _, slow := range []string{"source", "steps", "device", "sink 2", "after sinks"} {
		t.Run(slow, func(t *testing.T) {
			found, isFound := context.WithCancel(cltest.Context(t))
			defer isFound()
			holding := make(chan struct{}, 1)
			hold := func(here string, c *stage.Chunk) {
				if here == slow && c.Seq() == 1 {
					holding <- struct{}{}
					<-found.Done()
				}
			}
			var last stage.Stats
			p := stage.New(dev, stage.Progress(func(s stage.Stats) {
				if last = s; len(holding) > 0 && s.Bottleneck() == slow {
					isFound()
				}
			}))
			in := stage.FromFunc(p, 4, func(_ context.Context, c *stage.Chunk, dst []uint32) (int, error) {
				if hold("source", c); c.Seq() == 2 {
					return 1, io.EOF
				}
				return len(dst), nil
			})
			p.Step("hold", func(c *stage.Chunk) flow.Command {
				hold("steps", c)
				return flow.MapFunc(in.At(c), flow.ForRead, func(context.Context, []uint32) error {
					hold("device", c)
					return nil
				})
			})
			stage.ToWriter(in, io.Discard)
			stage.ToFunc(in, func(_ context.Context, c *stage.Chunk, _ []uint32) error {
				hold("sink 2", c)
				return nil
			})
			p.AfterSinks(func(_ context.Context, c *stage.Chunk, _ error) error {
				hold("after sinks", c)
				return nil
			})
			stats := mustRun(t, p)

			equal(t, "the last Progress", last.String(), stats.String())
			equal(t, "figures", [...]int64{stats.Chunks, stats.BytesIn, stats.BytesOut}, [...]int64{3, 36, 72})
			var names []string
			for _, s := range stats.Stages {
				names = append(names, s.Name)
				if s.Busy > stats.Elapsed {
					t.Errorf("%s was busy for %v of %v", s.Name, s.Busy, stats.Elapsed)
				}
			}
			equalSlices(t, "stages", names, []string{"source", "steps", "device", "sink", "sink 2", "after sinks"})
		})
	}
}

func TestStatsPrintAsOneLine(t *testing.T) {
	stats := stage.Stats{Chunks: 2, BytesIn: 30, BytesOut: 4, Elapsed: 1500300 * time.Microsecond, Stages: []stage.StageStats{
		{Name: "source", Busy: 1200 * time.Nanosecond}, {Name: "sink", Busy: time.Second},
	}}
	equal(t, "line", stats.String(), "2 chunks, 30 bytes in, 4 out in 1.5s; source 1µs, sink 1s; bottleneck: sink")
	equal(t, "zero line", stage.Stats{}.String(), "0 chunks, 0 bytes in, 0 out in 0s")
}

func TestTrimDownloadsOnlyTheKeptPart(t *testing.T) {
	var trace flow.Trace
	p := stage.New(cltest.Open(t, cltest.Discrete()))
	in, counts := counter(p, 1000, 3), stage.NewStream[uint32](p, 1)
	p.Step("count", func(c *stage.Chunk) flow.Command { return flow.Fill(counts.At(c), uint32(c.Seq())) })
	in.Trim(counts)
	got := record(in)
	must(t, receive(t, start(flow.WithTrace(cltest.Context(t), &trace), p)).err)
	equalSlices(t, "output", got.all(), []uint32{1000, 2000, 2001})
	var downloaded int64
	for _, span := range trace.Spans() {
		if strings.HasPrefix(span.Name, "read") {
			downloaded += span.Bytes
		}
	}
	equal(t, "bytes downloaded, with the three counts", downloaded, 4*(3+3))
}

func TestTracesHaveALaneForEachStage(t *testing.T) {
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		var trace flow.Trace
		p := stage.New(dev)
		record(copied(counter(p, 4, 3)))
		must(t, receive(t, start(flow.WithTrace(cltest.Context(t), &trace), p)).err)
		var lanes []string
		for _, span := range trace.Spans() {
			if span.Name == "chunk 2" {
				lanes = append(lanes, span.Lane)
			}
		}
		equalSlices(t, "lanes", lanes, []string{"source", "steps", "device", "sink"})
	}, clmem.Profile())
}

func TestLiveStatsNameGoStagesAndDivideByWorkers(t *testing.T) {
	p, trap := stage.New(cltest.Open(t)), newTrap()
	equal(t, "stages before Run", len(p.Stats().Stages), 0)
	stage.Visit(counter(p, 1, 3), "check", func(_ context.Context, c *stage.Chunk, _ []uint32) error {
		if c.Seq() == 2 {
			trap.hold(func() {})
		}
		return nil
	}, stage.Workers(4))
	done := start(cltest.Context(t), p)
	receive(t, trap.entered)
	eventually(t, "two chunks", func() bool { return p.Stats().Chunks == 2 })
	var recent stage.Stats
	eventually(t, "a quiet spell in which one of four workers is busy", func() bool {
		earlier := p.Stats()
		time.Sleep(settle)
		recent = p.Stats().Since(earlier)
		return recent.Bottleneck() == "check" && (4*recent.Stages[3].Busy-recent.Elapsed).Abs() < recent.Elapsed/4
	})
	equal(t, "recent chunks", recent.Chunks, 0)
	trap.open(t)
	final := receive(t, done).stats
	equal(t, "Stats after Run", p.Stats().String(), final.String())
	if final.MaxLatency < settle || final.Latency < final.MaxLatency/3 || final.Latency >= final.MaxLatency {
		t.Errorf("the latency is %v, and at most %v", final.Latency, final.MaxLatency)
	}
}

func TestSinceLeavesTheFiguresOfAnInterval(t *testing.T) {
	at := func(n int64, latency time.Duration) stage.Stats {
		return stage.Stats{
			Chunks: n, Dropped: 2 * n, BytesIn: 3 * n, BytesOut: 4 * n, Elapsed: time.Duration(5 * n), Latency: latency, MaxLatency: 90,
			TotalLatency: latency * time.Duration(n),
			Stages:       []stage.StageStats{{Name: "source", Busy: time.Duration(6 * n)}},
			Devices:      []stage.DeviceStats{{Chunks: n, Busy: time.Duration(7 * n)}},
		}
	}
	later := at(10, 30)
	for _, test := range [][2]stage.Stats{{later.Since(at(6, 10)), at(4, 60)}, {later.Since(stage.Stats{}), at(10, 30)}} {
		if !reflect.DeepEqual(test[0], test[1]) {
			t.Errorf("got %#v, want %#v", test[0], test[1])
		}
	}
}

func TestWriteDOTDrawsWhatStepsHaveUsed(t *testing.T) {
	p := stage.New(cltest.Open(t))
	in, out := counter(p, 1, 1), stage.NewStream[uint32](p, 1)
	p.Step(`say "\N" &lt;`, func(c *stage.Chunk) flow.Command { return flow.Copy(out.At(c), in.At(c)) })
	discard(stage.Host(out, "host", func(_ context.Context, _ *stage.Chunk, _ []uint32, dst []byte) ([]byte, error) { return dst, nil }))
	draw := func() string {
		var b strings.Builder
		must(t, p.WriteDOT(&b))
		return b.String()
	}
	equal(t, "edges before Run", strings.Count(draw(), "->"), 1)
	mustRun(t, p)
	equal(t, "drawing", draw(), `digraph pipeline {
	rankdir=LR;
	n0 [label="source", shape=invhouse];
	n1 [label="say \"\\N\" &amp;lt;", shape=box];
	n0 -> n1 [label="source\nuint32"];
	n2 [label="host", shape=ellipse];
	n1 -> n2 [label="stream 2\nuint32"];
	n3 [label="sink", shape=house];
	n2 -> n3 [label="host\nuint8"];
}
`)
	wantError(t, p.WriteDOT(writerFunc(func([]byte) (int, error) { return 0, errBoom })), errBoom)
}

func TestWriteDOTSpellsOutControlCharacters(t *testing.T) {
	p := stage.New(cltest.Open(t))
	p.Step("\x1b[1m\x00\xff", func(*stage.Chunk) flow.Command { return nil })
	var b strings.Builder
	must(t, p.WriteDOT(&b))
	if want := `[label="\\x1b[1m\\x00\\xff", shape=box]`; !strings.Contains(b.String(), want) {
		t.Errorf("the drawing lacks %s:\n%s", want, &b)
	}
}
