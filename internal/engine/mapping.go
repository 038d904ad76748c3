package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/clflow/clflow/internal/cl"
)

// Mapper says who gets a mapping: Func, or else Send.
type Mapper struct {
	// Func is called on a goroutine of its own. The unmap follows its return.
	Func func(ctx context.Context, data unsafe.Pointer) error
	// Send hands the mapping over, and reports whether it did before stop was closed. It must try
	// once without blocking even if stop is closed already, since it is then called under the lock.
	Send func(m *Mapping, stop <-chan struct{}) bool
	// Channel identifies where Send sends, so that mappings go there in order. If it is nil, Send never blocks.
	Channel unsafe.Pointer
}

// Map makes the region's bytes addressable by the host.
func Map(r Region, mode Mode, mapper Mapper) *Command {
	c := &Command{verb: "map", dst: r}
	if !c.uses(r, mode) {
		return c
	}
	if r.rect {
		return c.invalid(errors.New("a Rect cannot be mapped; map a Slice, or Read the Rect"))
	}
	if err := r.memory().checkHostAccess(mode); err != nil {
		return c.invalid(err)
	}
	c.mapper, c.bytes = &mapper, r.shape.Bytes()
	if mapper.Channel != nil {
		// Kept past the length, where only allAccesses looks.
		c.accesses = append(c.accesses, access{space: &order.channels, span: hostSpan(mapper.Channel, 1), mode: Writes})[:1]
	}
	// For reading and writing, MapWrite alone: PoCL plans MapRead|MapWrite as if it only read.
	flags := [...]cl.MapFlags{Reads: cl.MapRead, Reads | Writes: cl.MapWrite, Writes: cl.MapInvalidate}[mode]
	at := r.place()
	return c.enqueues(downloadLane, func(s *sender, _ *op) {
		call := s.next(cl.OpMap)
		call.Dst, call.To.Offset, call.Size[0], call.Map = at.handle, at.shape.Offset, c.bytes, flags
	})
}

type mappingState uint8

const (
	mapping   mappingState = iota // held, or the driver is mapping it
	open                          // mapped, and nobody has the slice
	claimed                       // a holder or a MapFunc has the slice
	closing                       // given up, and waiting for its borrowers or for other maps
	unmapping                     // the unmap is scheduled, or none is needed
)

// Mapping is one start of a map command. One op serves first for its map and then for its unmap,
// and its hold stays until the unmap is scheduled.
type Mapping struct {
	op     *op // nil once finished
	access *access
	hold   *hold
	state  mappingState
	data   unsafe.Pointer
	err    error // what Claim returns

	ctx    context.Context //nolint:containedctx // a failed mapping is still sent after its job has ended
	mapper *Mapper         // nil once offered
	turn   *hold

	// What a cleanup keeps alive. It is emptied when the mapping is given up: the mapping's
	// context and errors may lead back to its holder, which could then never be collected.
	unsettled *atomic.Pointer[Mapping]

	loan      *loan
	borrowers int
	gaps      []gap  // left by borrowers that failed
	closedAt  uint64 // on the order's clock
}

// gap is a download into a mapping that failed or, with no failure, one that may have made up for it.
type gap struct {
	access  access
	failure *failure
	started uint64
	index   int
}

func newMapping(o *op) *Mapping {
	m := &Mapping{op: o, access: &o.accesses[0], hold: &o.ticket.holds[0], ctx: o.run.ctx}
	m.unsettled = new(atomic.Pointer[Mapping])
	m.unsettled.Store(m)
	if o.mapper.Send != nil {
		m.mapper = o.mapper
	}
	if o.mapper.Channel != nil {
		m.turn = &o.ticket.holds[1]
		m.turn.turn = m
	}
	return m
}

func (m *Mapping) memory() *Memory { return m.access.memory }

func (m *Mapping) start(before []position) {
	o, a := m.op, m.memory().allocation
	switch {
	case o.bytes == 0:
		o.state = scheduled
		m.opened()
	case len(a.waitingUnmaps) > 0:
		a.waitingMaps = append(a.waitingMaps, o.ticket)
		o.ticket.blockers++
	default:
		a.mapsInFlight++
		o.device.schedule(o, before)
	}
}

func (m *Mapping) mapEnded() {
	a := m.memory().allocation
	if a.mapsInFlight--; a.mapsInFlight == 0 {
		for _, waiting := range a.waitingUnmaps {
			waiting.tryUnmap()
		}
		for _, t := range a.waitingMaps {
			t.unblock()
		}
		a.waitingUnmaps, a.waitingMaps = nil, nil
	}
	m.opened()
}

func (m *Mapping) opened() {
	o, r := m.op, m.op.run
	r.unfinished++ // so that a failed mapping is offered before its job ends
	defer r.countDown()
	m.state = open
	m.memory().mappings++
	if o.err != nil {
		m.close(o.err)
	} else if err := o.interruption(); err != nil {
		m.abandon(err)
	} else if fn := o.mapper.Func; fn != nil {
		m.claim()
		go m.runFunc(o, fn)
	}
	m.offer()
}

// failed settles the mapping of an op that was dropped.
func (m *Mapping) failed(cause error) {
	m.state, m.err = unmapping, m.op.blame(cause)
	m.unsettled.Store(nil)
	m.offer()
}

func (m *Mapping) claim() {
	m.state = claimed
	m.loan = lendAnew(&loan{span: hostSpan(m.data, m.op.bytes), mapping: m})
}

type insideMapFunc struct{}

// runFunc runs without the lock.
func (m *Mapping) runFunc(o *op, fn func(context.Context, unsafe.Pointer) error) {
	began := Now()
	protect(func() error { return fn(context.WithValue(m.ctx, insideMapFunc{}, true), m.data) }, func(err error) {
		o.traceOnHost(funcPhase, "host functions", began, err)
		lock()
		defer unlock()
		if err != nil {
			o.fail(err)
		}
		m.close(ErrUnmapped)
	})
}

// Claim returns the address of the bytes, which stay mapped until Unmap.
func (m *Mapping) Claim() (unsafe.Pointer, error) {
	lock()
	defer unlock()
	if m.state == open {
		if err := m.op.interruption(); err != nil {
			m.abandon(err)
		} else {
			m.claim()
			order.claimed[m] = struct{}{}
			order.census.noteClaim(m.hold)
			announce()
		}
	}
	if m.err != nil {
		return nil, m.err
	}
	return m.data, nil
}

// Unmap gives the mapping up. It does not wait for the driver.
func (m *Mapping) Unmap() {
	lock()
	defer unlock()
	m.giveUp()
}

// Watch arranges for m to be forgotten if the program can no longer reach its holder.
func Watch[T any](holder *T, m *Mapping) {
	runtime.AddCleanup(holder, func(unsettled *atomic.Pointer[Mapping]) {
		if m := unsettled.Load(); m != nil {
			m.forget()
		}
	}, m.unsettled)
}

func (m *Mapping) forget() {
	lock()
	lost := m.state == claimed
	if !lost {
		m.giveUp()
	}
	unlock()
	if lost {
		slog.Warn("clflow: a claimed Mapping was garbage collected without Unmap; "+
			"its slice may be in use, so it stays mapped and the commands behind it will never run",
			"buffer", m.access.describe())
	}
}

func (m *Mapping) giveUp() {
	if m.state == open && m.access.mode == Writes && m.op.bytes > 0 {
		m.op.fail(fmt.Errorf("%w without being claimed, so its bytes were never written", ErrUnmapped))
	}
	if m.state == open || m.state == claimed {
		m.close(ErrUnmapped)
	}
}

// abandon takes back an open mapping. Its bytes are intact unless they were not fetched, or a function was to write them.
func (m *Mapping) abandon(cause error) {
	o := m.op
	if m.access.mode == Writes || o.mapper.Func != nil {
		o.fail(cause)
	}
	o.err, o.interrupted = cause, true
	m.close(chain("", ErrUnmapped, cause))
}

func (m *Mapping) close(reason error) {
	if m.loan != nil {
		m.loan.end()
	}
	delete(order.claimed, m)
	m.unsettled.Store(nil)
	order.clock++
	order.census.noteEnd(m.hold)
	m.memory().mappings--
	m.state, m.closedAt, m.err = closing, order.clock, m.op.blame(reason)
	m.tryUnmap()
}

func (m *Mapping) tryUnmap() {
	o, a := m.op, m.memory().allocation
	if m.borrowers > 0 {
		return
	}
	if m.data != nil && a.mapsInFlight > 0 {
		a.waitingUnmaps = append(a.waitingUnmaps, m)
		return
	}
	m.passOnGaps()
	m.state = unmapping
	m.hold.release()
	if m.data == nil {
		o.finish()
		return
	}
	// Everything that the unmap conflicts with ended before the map did.
	o.unmaps = true
	o.device.schedule(o, nil)
}
