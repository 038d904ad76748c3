package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/clflow/clflow/bench/internal/work"
	"github.com/clflow/clflow/flow"
)

type tracedRun struct {
	trace *flow.Trace
	rate  float64
}

// prepareTimeline traces a short pipeline whose stages are all long enough to see, and keeps the median run.
func (s *survey) prepareTimeline(ctx context.Context) error {
	chunks := s.chunkSizes()
	chunk := chunks[max(len(chunks)-2, 0)]
	stream := work.Stream{Ring: newRing(chunk), Chunk: chunk, Depth: 3, Rate: ioLimit}
	if !s.res.Device.Unified {
		stream.Depth += 2 // for the upload and the download
	}
	if s.res.Device.Kind == "cpu" {
		stream.Rate /= 10 // or sharing the cores with the kernel would blur the picture
	}
	s.res.timelineSetting = setting{Chunk: chunk, Depth: stream.Depth, Rate: stream.Rate / gb}
	var runs []tracedRun
	s.steps = append(s.steps, func() error {
		trace := new(flow.Trace)
		rates, err := s.profiled.Flow(flow.WithTrace(ctx, trace), stream, 4*stream.Depth, 0)
		runs = append(runs, tracedRun{trace, rates.Whole})
		return err
	})
	s.summaries = append(s.summaries, func() {
		byRate := slices.SortedFunc(slices.Values(runs), func(a, b tracedRun) int { return cmp.Compare(a.rate, b.rate) })
		s.res.timeline = byRate[len(runs)/2].trace
		s.res.Lanes = lanesOf(s.res.timeline, runs)
	})
	return s.profiled.Balance(ctx, &stream)
}

// lanesOf sums up each lane of the shown trace, over the runs in which it was busy.
func lanesOf(shown *flow.Trace, runs []tracedRun) []lane {
	var measured []flow.Lane
	for _, run := range runs {
		measured = append(measured, run.trace.Lanes()...)
	}
	lanes := []lane{}
	for _, wanted := range shown.Lanes() {
		result := lane{Device: wanted.Device, Name: wanted.Name}
		var busy, hidden []float64
		for _, l := range measured {
			if l.Device == wanted.Device && l.Name == wanted.Name && l.Busy > 0 {
				busy = append(busy, 1e3*l.Busy.Seconds())
				hidden = append(hidden, float64(l.Hidden)/float64(l.Busy))
				result.Estimated = result.Estimated || l.Estimated
			}
		}
		if len(busy) > 0 {
			result.Busy = newEstimate(busy, len(busy))
			result.Hidden = newEstimate(hidden, len(hidden))
			lanes = append(lanes, result)
		}
	}
	return lanes
}
