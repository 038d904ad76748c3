package main

import (
	"context"
	"slices"
	"time"

	"github.com/clflow/clflow/bench/internal/work"
	"github.com/clflow/clflow/clmem"
)

const (
	// A transfer counts as beside a kernel if that ran for this share of its time. The rest allows for gaps between launches.
	leastCover = 0.9
	// pastCaches is larger than a GPU's cache, which the largest of the default sizes may not be.
	pastCaches = 256 * mib
)

var queuedMoves = []work.Move{work.QueuedUpload, work.QueuedDownload}

func (s *survey) prepareQueued(ctx context.Context) error {
	return s.addBatches(ctx, &s.res.Queued, batches{sizes: s.sizes, moves: queuedMoves})
}

func (s *survey) prepareOverlap(ctx context.Context) error {
	return s.addBatches(ctx, &s.res.Overlap, batches{sizes: s.sizes, moves: queuedMoves, loaded: true})
}

func (s *survey) prepareCopies(ctx context.Context) error {
	moves := []work.Move{work.CopyWithin}
	if s.second != nil {
		moves = append(moves, work.CopyToPeer, work.CopyFromPeer)
	}
	return s.addBatches(ctx, &s.res.Copies, batches{sizes: s.sizes, moves: moves, peer: s.second})
}

func (s *survey) prepareMemory(ctx context.Context) error {
	sizes, info := s.sizes, s.profiled.Device.Info()
	reachedTheTop := !s.sizesChosen && slices.Equal(sizes, defaultSizes)
	if reachedTheTop && info.Kind != "cpu" && 2*pastCaches <= min(info.MaxAlloc, info.Memory/8) {
		sizes = append(slices.Clip(sizes), pastCaches)
	}
	return s.addBatches(ctx, &s.res.Memory, batches{sizes: sizes, moves: []work.Move{work.KernelRead, work.KernelWrite, work.KernelCopy}})
}

// batches is each of some moves at each of some sizes.
type batches struct {
	sizes  []int
	moves  []work.Move
	peer   *clmem.Device
	loaded bool // a kernel runs meanwhile
}

func (s *survey) addBatches(ctx context.Context, list *[]batchRate, b batches) error {
	load, err := s.profiled.Load(ctx)
	if err != nil {
		return err
	}
	for _, size := range b.sizes {
		batch, err := s.profiled.Batch(size, load, b.peer)
		if err != nil {
			return err
		}
		for _, move := range b.moves {
			// The first run compiles, and touches the memory.
			if _, err := batch.Time(ctx, move, 0); err != nil {
				return err
			}
			var rounds [][]work.Timing
			s.steps = append(s.steps, func() error {
				round, err := s.timeBatch(ctx, batch, move, b.loaded)
				rounds = append(rounds, round)
				return err
			})
			s.summaries = append(s.summaries, func() { *list = append(*list, newBatchRate(move, size, rounds, b.loaded)) })
		}
	}
	return nil
}

func (s *survey) timeBatch(ctx context.Context, batch *work.Batch, move work.Move, loaded bool) (round []work.Timing, err error) {
	var loadFor time.Duration
	if loaded {
		alone, err := batch.Time(ctx, move, 0)
		if err != nil {
			return nil, err
		}
		loadFor = 2*alone.Elapsed + 5*time.Millisecond
	}
	err = s.forBudget(func() error {
		timing, err := batch.Time(ctx, move, loadFor)
		round = append(round, timing)
		return err
	})
	return round, err
}

// newBatchRate leaves out the runs that a load did not cover, and gives no rate if most rounds have no other.
func newBatchRate(move work.Move, size int, rounds [][]work.Timing, loaded bool) batchRate {
	b := batchRate{Move: move, Bytes: size, ByDevice: true}
	var rates, covers series
	for _, round := range rounds {
		var rate, cover work.Samples
		for _, timing := range round {
			b.ByDevice = b.ByDevice && timing.ByDevice
			cover = append(cover, timing.Covered)
			if !loaded || timing.Covered >= leastCover {
				rate = append(rate, timing.Rate/gb)
			}
		}
		covers = append(covers, cover)
		if len(rate) > 0 {
			rates = append(rates, rate)
		}
	}
	if loaded {
		b.Covered = covers.median()
	}
	if 2*len(rates) > len(rounds) {
		b.RateSpread = rates.median()
		b.Rate = b.RateSpread.Median
	}
	return b
}
