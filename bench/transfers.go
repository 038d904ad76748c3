package main

import (
	"context"

	"github.com/clflow/clflow/bench/internal/work"
)

var (
	memories   = []work.Memory{work.Pageable, work.Pinned, work.Mapped}
	directions = []work.Direction{work.Upload, work.Download, work.Both}
)

func (s *survey) prepareTransfers(ctx context.Context) error {
	for _, size := range s.sizes {
		t, err := s.plain.Transfers(size)
		if err != nil {
			return err
		}
		for _, memory := range memories {
			// The first use of memory is slow.
			if _, err := t.Trial(ctx, memory, work.Both)(); err != nil {
				return err
			}
			for _, direction := range directions {
				s.addTransfer(transfer{Memory: memory, Direction: direction, Bytes: size}, t.Trial(ctx, memory, direction))
			}
		}
	}
	return nil
}

func (s *survey) addTransfer(t transfer, trial work.Trial) {
	var seconds series
	s.steps = append(s.steps, func() error {
		var round work.Samples
		err := s.forBudget(func() error {
			elapsed, err := trial()
			round = append(round, max(elapsed, 1).Seconds()) // a coarse clock must not make a rate infinite
			return err
		})
		seconds = append(seconds, round)
		return err
	})
	s.summaries = append(s.summaries, func() { s.res.Transfers = append(s.res.Transfers, t.timed(seconds, s.res.Device.Unified)) })
}

func (t transfer) timed(seconds series, unified bool) transfer {
	t.MicrosSpread = seconds.median().scaled(1e6)
	t.Micros = t.MicrosSpread.Median
	t.ZeroCopy = t.Memory == work.Mapped && unified
	if t.ZeroCopy {
		return t
	}
	moved := float64(t.Bytes) / gb
	if t.Direction == work.Both {
		moved *= 2
	}
	t.RateSpread = seconds.estimate(func(round work.Samples) float64 { return moved / round.Median() })
	t.Rate = t.RateSpread.Median
	return t
}
