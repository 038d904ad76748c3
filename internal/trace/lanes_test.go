package trace_test

import (
	"cmp"
	"context"
	"io"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/trace"
	"github.com/clflow/clflow/stage"
)

// tickByTick works out one lane's figures from their definitions.
func tickByTick(spans []trace.Span, device, name string) trace.Lane {
	estimated := map[[2]string]bool{}
	for _, s := range spans {
		if s.Estimated && s.Start < s.End {
			estimated[[2]string{s.Device, s.Lane}] = true
		}
	}
	own := [2]string{device, name}
	lane := trace.Lane{Device: device, Name: name, Estimated: estimated[own]}
	for tick := time.Duration(-10); tick < 40; tick++ {
		var busy, hidden, surelyHidden bool
		for _, s := range spans {
			key := [2]string{s.Device, s.Lane}
			if s.Start <= tick && tick < s.End {
				busy = busy || key == own
				hidden = hidden || key != own
				surelyHidden = surelyHidden || key != own && !estimated[key]
			}
		}
		if busy {
			lane.Busy++
		}
		if busy && hidden {
			lane.Hidden++
			lane.Estimated = lane.Estimated || !surelyHidden
		}
	}
	return lane
}

func TestLanesAgreeWithCountingTicks(t *testing.T) {
	span := rapid.Custom(func(t *rapid.T) trace.Span {
		start := time.Duration(rapid.IntRange(-5, 20).Draw(t, "start"))
		return trace.Span{
			Device:    rapid.SampledFrom([]string{"", "gpu", "gpu#2"}).Draw(t, "device"),
			Lane:      rapid.SampledFrom([]string{"upload", "device", "pipeline"}).Draw(t, "lane"),
			Start:     start,
			End:       start + time.Duration(rapid.IntRange(-2, 12).Draw(t, "length")),
			Estimated: rapid.IntRange(0, 4).Draw(t, "estimated") == 4,
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		spans := rapid.SliceOfN(span, 0, 30).Draw(t, "spans")
		byStart := slices.SortedStableFunc(slices.Values(spans), func(a, b trace.Span) int { return cmp.Compare(a.Start, b.Start) })
		var want []trace.Lane
		for _, s := range byStart {
			if lane := tickByTick(spans, s.Device, s.Lane); !slices.Contains(want, lane) {
				want = append(want, lane)
			}
		}
		if got := trace.Lanes(spans); !slices.Equal(got, want) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}

func TestWaitingHidesNothing(t *testing.T) {
	spans := []trace.Span{
		{Lane: "pipeline", Name: "run 5e1f", Start: 0, End: 100},
		{Lane: "steps", Name: "chunk 0", Start: 10, End: 60},
		{Lane: "device", Name: "chunk 0", Start: 10, End: 30},
		{Lane: "device", Name: "chunk 0", Start: 35, End: 55},
		{Lane: "device", Name: "chunk 0", Start: 60, End: 90},
		{Lane: "device 2", Name: "chunk 1", Start: 56, End: 58},
		{Lane: "device", Name: "a save", Start: 90, End: 100},
		{Device: "gpu", Lane: "compute", Start: 15, End: 25},
		{Device: "gpu", Lane: "compute", Start: 58, End: 80},
	}
	want := []trace.Lane{{Name: "steps", Busy: 10, Hidden: 2}, {Device: "gpu", Name: "compute", Busy: 32, Hidden: 2}}
	if got := trace.Lanes(spans); !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	draw(t, spans).expectTexts(t, "busy", "hidden", "waits", "10%", "20%", "32%", "6%")
	spans[8].Estimated = true
	draw(t, spans).expectTexts(t, "~20%", "~6%")
}

// Lanes knows a pipeline's waits by their names, so this fails if package stage changes those.
func TestPipelineOfDepthOneHidesNoneOfItsSourceOrSink(t *testing.T) {
	p := stage.New(cltest.Open(t, cltest.Discrete()), stage.Depth(1))
	in := stage.FromFunc(p, 16, func(_ context.Context, c *stage.Chunk, dst []uint32) (int, error) {
		if c.Seq() == 3 {
			return len(dst), io.EOF
		}
		return len(dst), nil
	})
	stage.ToFunc(stage.Map[uint32](in, "x + 1"), func(context.Context, *stage.Chunk, []uint32) error { return nil })
	var traced flow.Trace
	if _, err := p.Run(flow.WithTrace(cltest.Context(t), &traced)); err != nil {
		t.Fatal(err)
	}
	var onHost []string
	for _, lane := range traced.Lanes() {
		if lane.Device == "" {
			onHost = append(onHost, lane.Name)
		}
		if (lane.Name == "source" || lane.Name == "sink") && lane.Hidden != 0 {
			t.Errorf("got %+v", lane)
		}
	}
	if want := []string{"source", "steps", "sink"}; !slices.Equal(onHost, want) {
		t.Errorf("the host's lanes are %q, want %q", onHost, want)
	}
}
