package stage_test

import (
	"context"
	"io"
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
	in, counts := copied(counter(p, 1000, 3)), stage.NewStream[uint32](p, 1)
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
