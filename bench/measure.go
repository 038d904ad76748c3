package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/clflow/clflow/bench/internal/work"
	"github.com/clflow/clflow/clmem"
)

// A test is a part of the results that can be chosen by name.
type test struct {
	name    string
	buffers int // about how many of each size it needs
	prepare func(*survey, context.Context) error
}

var (
	copiesTest   = test{"copies", 3, (*survey).prepareCopies}
	timelineTest = test{"timeline", 2, (*survey).prepareTimeline}

	allTests = []test{
		{"transfers", 4, (*survey).prepareTransfers},
		{"queued", 3, (*survey).prepareQueued},
		{"overlap", 3, (*survey).prepareOverlap},
		copiesTest,
		{"memory", 3, (*survey).prepareMemory},
		{"pipelines", 6, (*survey).preparePipelines},
		{"commands", 0, (*survey).prepareCommands},
		timelineTest,
	}
)

// A survey is the open devices, and the work that the tests have prepared on them.
type survey struct {
	plan
	res *results

	// Timestamps would slow the figures that do not need them, so the device is opened twice.
	plain, profiled *work.Rig
	second          *clmem.Device // nil if there is none
	opened          []*clmem.Device

	steps     []func() error // each adds one round to some figures
	summaries []func()       // each puts some figures in res
}

func (p plan) measure(ctx context.Context, prog *progress) (_ *results, err error) {
	defer prog.clear()
	s := &survey{plan: p, res: newResults()}
	defer func() {
		for _, dev := range s.opened {
			err = errors.Join(err, dev.Close())
		}
	}()
	if err := s.openDevices(); err != nil {
		return nil, err
	}
	if err := s.settleSizes(ctx); err != nil {
		return nil, err
	}
	for i, t := range s.tests {
		prog.show("Preparing", i, len(s.tests))
		if err := t.prepare(s, ctx); err != nil {
			return nil, fmt.Errorf("preparing the test %q: %w", t.name, err)
		}
	}
	if err := runRounds(s.rounds, s.steps, prog); err != nil {
		return nil, err
	}
	for _, sumUp := range s.summaries {
		sumUp()
	}
	s.res.Date = time.Now().UTC().Truncate(time.Second)
	s.res.Host = fmt.Sprintf("%s/%s, %d CPUs, %s", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	s.res.Tests = namesOf(s.tests)
	s.res.Rounds = s.rounds
	return s.res, nil
}

// runRounds takes every step once in each round, and every other round backwards, so that a drift favours none.
func runRounds(rounds int, steps []func() error, prog *progress) error {
	steps = slices.Clone(steps)
	for round := range rounds {
		for i, step := range steps {
			prog.show(fmt.Sprintf("Measuring round %d of %d", round+1, rounds), i, len(steps))
			if err := step(); err != nil {
				return err
			}
		}
		slices.Reverse(steps)
	}
	return nil
}

// forBudget calls sample at least once, and then until the budget for one round is spent.
func (s *survey) forBudget(sample func() error) error {
	start := time.Now()
	for {
		if err := sample(); err != nil || time.Since(start) >= s.budget {
			return err
		}
	}
}

func (s *survey) open(options ...clmem.Option) (*clmem.Device, error) {
	dev, err := clmem.Open(slices.Concat(s.options, options)...)
	if err == nil {
		s.opened = append(s.opened, dev)
	}
	return dev, err
}

func (s *survey) openRig(options ...clmem.Option) (*work.Rig, error) {
	dev, err := s.open(options...)
	if err != nil {
		return nil, err
	}
	return work.NewRig(dev)
}

func (s *survey) openDevices() (err error) {
	if s.plain, err = s.openRig(); err != nil {
		return err
	}
	s.res.Device = describe(s.plain.Device)
	if s.profiled, err = s.openRig(clmem.Profile()); err != nil {
		return err
	}
	if !s.has(copiesTest) {
		return nil
	}
	return s.openPeer()
}

func (s *survey) openPeer() (err error) {
	own, name := s.plain.Device.Info().ID, s.peer
	if name == "" {
		all, err := clmem.Devices()
		i := slices.IndexFunc(all, func(d clmem.DeviceInfo) bool { return d.ID != own })
		if i < 0 {
			return err
		}
		name = all[i].ID
	}
	if s.second, err = s.open(clmem.Match(name)); err != nil {
		return fmt.Errorf("the second device, which -peer chooses: %w", err)
	}
	s.res.Peer = new(describe(s.second))
	return nil
}

func describe(dev *clmem.Device) device {
	info := dev.Info()
	return device{info.Name, info.Kind, info.Platform, info.Driver, info.Unified, dev.Limits().Cache}
}

// settleSizes checks the user's sizes. It takes the default ones as far as the device is large and fast enough.
func (s *survey) settleSizes(ctx context.Context) error {
	info := s.plain.Device.Info()
	if s.sizesChosen {
		return s.fit(s.sizes, info)
	}
	for n := 1; n < len(s.sizes); n++ {
		slow, err := s.isSlow(ctx, s.sizes[n-1])
		if err != nil {
			return err
		}
		if slow || s.fit(s.sizes[:n+1], info) != nil {
			s.sizes = s.sizes[:n]
		}
	}
	return nil
}

func (s *survey) isSlow(ctx context.Context, size int) (bool, error) {
	t, err := s.plain.Transfers(size)
	if err != nil {
		return false, err
	}
	defer t.Close()
	upload := t.Trial(ctx, work.Pinned, work.Upload)
	withChecks, err := work.Repeat(0, work.Timed(func() error {
		_, err := upload()
		return err
	}))
	return err == nil && withChecks.Quantile(0) > s.slowTrial.Seconds(), err
}
