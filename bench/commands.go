package main

import (
	"context"
	"errors"

	"github.com/clflow/clflow/bench/internal/work"
	"github.com/clflow/clflow/flow"
)

func (s *survey) prepareCommands(ctx context.Context) error {
	one, err1 := s.plain.Chains(1, work.GraphCommands)
	eight, err8 := s.plain.Chains(8, work.GraphCommands)
	single, err := s.plain.Single()
	if err := errors.Join(err1, err8, err); err != nil {
		return err
	}
	oneGraph, err1 := one.Planned()
	eightGraph, err8 := eight.Planned()
	if err := errors.Join(err1, err8); err != nil {
		return err
	}
	for _, c := range []struct {
		name     string
		chains   *work.Chains
		run      work.Runner
		commands float64
	}{
		{"Each command of a Graph, in 1 chain", oneGraph, flow.Run, work.GraphCommands},
		{"Each command of a Graph, in 8 chains", eightGraph, flow.Run, work.GraphCommands},
		{"Each command of a plain Start, in 1 chain", one, flow.Run, work.GraphCommands},
		{"One kernel, Start to <-job.Done()", single, work.StartAndReceive, 1},
		{"One kernel, Run", single, flow.Run, 1},
	} {
		var seconds series
		s.steps = append(s.steps, func() error {
			round, err := c.chains.Time(ctx, 3*s.budget, c.run)
			seconds = append(seconds, round)
			return err
		})
		s.summaries = append(s.summaries, func() {
			median := seconds.median().scaled(1e6 / c.commands)
			p99 := seconds.estimate(func(round work.Samples) float64 { return round.Quantile(0.99) }).scaled(1e6 / c.commands)
			s.res.Commands = append(s.res.Commands, cost{c.name, median.Median, median, p99.Median, p99})
		})
	}
	return nil
}
