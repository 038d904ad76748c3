package flow_test

import (
	"runtime"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cltest"
)

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

func TestClosedBufferAndProgramServeStartedCommands(t *testing.T) {
	f := setUp(t)
	a, b := f.buffer("a", 1), f.buffer("b", 0)
	m, _ := f.claim(b, flow.ForRead)
	add := f.add(b, a, 1)
	job := f.start(add)
	f.check(a.Close())
	f.check(f.program.Close())
	f.check(f.program.Close())
	f.refuses(flow.Fill(a, 2), clmem.ErrClosed, "a is closed")
	f.refuses(f.add(b, b, 1), clmem.ErrClosed, "program")
	if f.pending(job); isClosed(a.Released()) {
		t.Fatal("a was released under a held command")
	}
	m.Unmap()
	f.check(f.wait(job))
	if live := f.dev.Usage().Live; live != 4*size {
		t.Errorf("%d bytes are live at Done, want only b's", live)
	}
	receive(f, a.Released())
	f.holds(b, 2)
}

func TestBufferIsFreedBeforeTheRestOfItsJobEnds(t *testing.T) {
	f := setUp(t)
	a, b, g := f.buffer("a", 1), f.buffer("b", 0), newGate()
	job := f.start(flow.Copy(b, a), g.on(b))
	f.check(a.Close())
	receive(f, a.Released())
	g.open()
	f.check(f.wait(job))
	f.holds(b, 1)
}

func TestCommandKeepsItsBuffersAndProgramAlive(t *testing.T) {
	f := setUp(t)
	out := repeat(0)
	a := f.buffer("a", 1)
	released := a.Released()
	cmd := flow.Group("", f.add(a, a, 1), flow.Read(out, a))
	f.program = nil
	f.collecting()
	for i := range uint32(10) {
		runtime.GC()
		f.run(cmd)
		f.allAre(out, i+2)
	}
	receive(f, released)
}

func TestDeviceCloseEndsEverythingThatItCan(t *testing.T) {
	f := setUp(t)
	a, b := f.buffer("a", 1), f.buffer("b", 2)
	out, ch := repeat(0), make(chan *flow.Mapping[uint32], 2)
	mapped := f.start(flow.MapTo(a, flow.ForUpdate, ch))
	m := receive(f, ch)
	held := f.start(flow.Fill(a, 2), flow.MapTo(a, flow.ForRead, ch))
	running := f.start(f.add(b, b, 1), flow.Read(out, b))
	f.check(f.dev.Close())

	f.check(running.Err())
	f.allAre(out, 3)
	f.fails(mapped.Err(), clmem.ErrClosed)
	f.fails(held.Err(), clmem.ErrClosed)
	for _, m := range []*flow.Mapping[uint32]{m, receive(f, ch)} {
		_, err := m.Claim()
		f.fails(err, clmem.ErrClosed)
	}
	if !isClosed(a.Released()) || !isClosed(b.Released()) || f.dev.Usage().Live != 0 {
		t.Errorf("memory is left: %v", f.dev.Usage())
	}
	f.refuses(flow.Fill(b, 1), clmem.ErrClosed, "device")
	_, err := flow.Build(f.dev, source)
	f.fails(err, clmem.ErrClosed)
	f.check(cltest.Leaks())
}

func TestDeviceCloseNamesUserCodeAndDoesNotWaitForIt(t *testing.T) {
	f := setUp(t)
	a, b, idle, g := f.buffer("alpha", 1), f.buffer("beta", 2), f.buffer("idle", 3), newGate()
	m, data := f.claim(a, flow.ForUpdate)
	job := f.start(g.on(b))
	receive(f, g.entered)
	err := f.dev.Close()
	if err == nil {
		t.Fatal("Close returned nil")
	}
	f.mentions(err.Error(), "claimed mapping of alpha", "running MapFunc of beta")
	if !isClosed(idle.Released()) || isClosed(a.Released()) || isClosed(b.Released()) {
		t.Fatal("the wrong buffers were released")
	}
	f.allAre(data, 1)
	clear(data)

	m.Unmap()
	receive(f, a.Released())
	g.open()
	f.check(f.wait(job))
	f.check(cltest.Leaks())
}

func TestDeviceCloseWakesABlockedStart(t *testing.T) {
	f := setUp(t, clmem.MaxJobs(1))
	a := f.buffer("a", 1)
	m := receive(f, flow.Map(f.ctx, a, flow.ForRead))
	defer m.Unmap()
	result := make(chan error)
	go func() { result <- flow.Run(f.ctx, flow.Fill(a, 2)) }()
	f.blocks(flow.Fill(a, 3))
	f.check(f.dev.Close())
	f.fails(receive(f, result), clmem.ErrClosed)
}
