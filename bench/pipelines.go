package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/clflow/clflow/bench/internal/work"
)

// ioLimit is the speed of a disk or a network, in bytes a second.
const ioLimit = 1 * gb

// chunkSizes are the user's sizes, or else up to four of those below the largest.
func (p plan) chunkSizes() []int {
	if p.sizesChosen {
		return p.sizes
	}
	end := max(len(p.sizes)-1, 1)
	return p.sizes[max(end-4, 0):end]
}

// newRing has more chunks than a pipeline has slots, so that stale data cannot pass for new.
func newRing(chunk int) *work.Ring { return work.NewRing(8 * chunk) }

// chunkSamples is what has been measured of one pipeline at one chunk size, in bytes a second.
type chunkSamples struct {
	bytes      int
	stageNames []string
	stages     map[string]series
	depths     []series
}

func (s *survey) preparePipelines(ctx context.Context) error {
	chunks := s.chunkSizes()
	ring := newRing(slices.Max(chunks))
	for _, limit := range []float64{0, ioLimit} {
		var all []*chunkSamples
		for _, chunk := range chunks {
			all = append(all, s.addPipeline(ctx, work.Stream{Ring: ring, Chunk: chunk, Rate: limit}))
		}
		s.summaries = append(s.summaries, func() { s.res.Streams = append(s.res.Streams, newSweep(limit/gb, all, s.depths)) })
	}
	return nil
}

func (s *survey) addPipeline(ctx context.Context, stream work.Stream) *chunkSamples {
	c := &chunkSamples{bytes: stream.Chunk, stages: map[string]series{}, depths: make([]series, len(s.depths))}
	s.steps = append(s.steps, func() error {
		stages, err := s.plain.Stages(ctx, stream, s.budget/2)
		for _, alone := range stages {
			if c.stages[alone.Name] == nil {
				c.stageNames = append(c.stageNames, alone.Name)
			}
			c.stages[alone.Name] = append(c.stages[alone.Name], alone.Rates)
		}
		return err
	})
	for i, depth := range s.depths {
		atDepth := stream
		atDepth.Depth = depth
		s.steps = append(s.steps, func() error {
			rates, err := s.plain.Flow(ctx, atDepth, depth+s.minChunks, 2*s.budget)
			c.depths[i] = append(c.depths[i], work.Samples{rates.Steady})
			return err
		})
	}
	return c
}

func newSweep(limit float64, all []*chunkSamples, depths []int) sweep {
	s := sweep{Limit: limit}
	var settings []setting
	for _, samples := range all {
		c := samples.sumUp(depths)
		s.Chunks = append(s.Chunks, c)
		settings = append(settings, c.Depths...)
	}
	s.Best, s.Verdict, s.Tied = recommend(settings)
	return s
}

func (samples *chunkSamples) sumUp(depths []int) chunkSize {
	c := chunkSize{Bytes: samples.bytes}
	for _, name := range samples.stageNames {
		rate := samples.stages[name].median().scaled(1 / gb)
		// Noise only slows a stage down, which would flatter the share, so its best round counts.
		c.Stages = append(c.Stages, stageRate{name, slices.Max(rate.Rounds), rate})
	}
	c.Slowest = slices.MinFunc(c.Stages, func(a, b stageRate) int { return cmp.Compare(a.Rate, b.Rate) })
	serial := samples.depths[0].median().scaled(1 / gb)
	for i, depth := range depths {
		rate := samples.depths[i].median().scaled(1 / gb)
		c.Depths = append(c.Depths, setting{
			Chunk: c.Bytes, Depth: depth,
			Rate: rate.Median, RateSpread: rate,
			Share: rate.Median / c.Slowest.Rate, ShareSpread: rate.scaled(1 / c.Slowest.Rate),
			Speedup: rate.Median / serial.Median, SpeedupSpread: rate.over(serial),
		})
	}
	return c
}
