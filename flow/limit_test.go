package flow_test

import (
	"context"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// gate is a host function that runs until it is opened.
type gate struct{ entered, opened chan struct{} }

func newGate() gate { return gate{make(chan struct{}, 16), make(chan struct{})} }

func (g gate) open() { close(g.opened) }

func (g gate) on(r clmem.Region[uint32]) flow.Command {
	return flow.MapFunc(r, flow.ForUpdate, func(context.Context, []uint32) error {
		g.entered <- struct{}{}
		<-g.opened
		return nil
	})
}

// blocks checks that starting the command waits for room.
func (f *fixture) blocks(cmd flow.Command) {
	f.Helper()
	brief, cancel := context.WithTimeout(f.ctx, 20*time.Millisecond)
	defer cancel()
	_, err := flow.Start(brief, cmd)
	f.fails(err, context.DeadlineExceeded)
}

func TestStartBlocksWhileMaxJobsAreUnfinished(t *testing.T) {
	f := setUp(t, clmem.MaxJobs(2))
	a, b, g := f.buffer("a", 0), f.buffer("b", 0), newGate()
	increment := f.add(b, b, 1)
	f.start(g.on(a))
	f.start(flow.Fill(a, 1))
	f.blocks(increment)

	result := make(chan error)
	go func() { result <- flow.Run(f.ctx, increment) }()
	g.open()
	f.check(receive(f, result))
	f.holds(b, 1)
}

func TestJobsBehindAClaimedMappingDoNotCount(t *testing.T) {
	f := setUp(t, clmem.MaxJobs(1))
	a, b, c := f.buffer("a", 1), f.buffer("b", 0), f.buffer("c", 0)
	m := receive(f, flow.Map(f.ctx, a, flow.ForUpdate))
	f.blocks(flow.Fill(c, 1)) // unclaimed, it counts
	_, err := m.Claim()
	f.check(err)

	carrier, ch := repeat(0), make(chan *flow.Mapping[uint32], 2)
	for range 10 {
		f.start(f.add(a, a, 1))
		f.start(flow.Read(carrier, a))
		f.start(flow.Write(b, carrier)) // behind it only through the slice
	}
	f.start(flow.MapTo(a, flow.ForRead, ch))
	f.start(flow.MapTo(c, flow.ForRead, ch)) // and this only through the channel
	f.holds(c, 0)
	m.Unmap()
	receive(f, ch).Unmap()
	receive(f, ch).Unmap()
	f.holds(b, 11)
}

func TestClaimWakesABlockedStart(t *testing.T) {
	f := setUp(t, clmem.MaxJobs(1))
	a, b := f.buffer("a", 1), f.buffer("b", 0)
	m := receive(f, flow.Map(f.ctx, a, flow.ForRead))
	defer m.Unmap()
	result := make(chan error)
	go func() { result <- flow.Run(f.ctx, flow.Fill(b, 2)) }()
	f.blocks(flow.Fill(b, 3))
	_, err := m.Claim()
	f.check(err)
	f.check(receive(f, result))
}

func TestJobsBehindAClaimedMappingHaveALimit(t *testing.T) {
	f := setUp(t)
	a, b := f.buffer("a", 1), f.buffer("b", 2)
	m, _ := f.claim(a, flow.ForRead)
	ctx, cancel := context.WithCancel(f.ctx)
	fill := flow.Fill(a, 2)
	var last *flow.Job
	for range 65536 - 1 { // the holder's job is one of them
		var err error
		last, err = flow.Start(ctx, fill)
		f.check(err)
	}
	f.refuses(fill, flow.ErrLimit, "65536", "Unmap")
	f.holds(b, 2)

	cancel()
	m.Unmap()
	f.fails(f.wait(last), context.Canceled)
	f.run(fill)
	f.holds(a, 2)
}
