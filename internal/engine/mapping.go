package engine

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/clflow/clflow/internal/clock"
	"github.com/clflow/clflow/internal/errs"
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

type mappingState uint8

const (
	pending   mappingState = iota // held, or the driver is mapping it
	unclaimed                     // mapped, and nobody has the slice
	claimed                       // a holder or a MapFunc has the slice
	givenUp                       // waiting for its borrowers, or for other maps
	unmapping                     // the unmap is scheduled, or none is needed
)

// Mapping is one start of a map command. One op serves first for its map and then for its unmap,
// and its hold stays until the unmap is scheduled.
type Mapping struct {
	op     *op // nil once finished
	access Access
	ticket *ticket
	state  mappingState
	data   unsafe.Pointer
	err    error // what Claim returns
	zeroed sync.Once

	delivery

	// What a cleanup keeps alive. It is emptied when the mapping is given up: the mapping's
	// errors may lead back to its holder, which could then never be collected.
	forCleanup *atomic.Pointer[Mapping]

	loan      *loan
	borrowers int
	writes    []sliceWrite // from the first borrower that failed
	givenUpAt uint64       // on the order's clock
}

func newMapping(o *op) *Mapping {
	m := &Mapping{op: o, access: o.accesses[0], ticket: o.ticket}
	if o.Mapper.Send != nil {
		m.forCleanup = new(atomic.Pointer[Mapping])
		m.forCleanup.Store(m)
		m.ticket.addReason(o.Mapper.Channel) // until it is given up
		m.queueForSending()
	}
	return m
}

func (m *Mapping) needNoHolder() {
	if m.forCleanup != nil {
		m.forCleanup.Store(nil)
		m.ticket.addStalls(-1)
	}
}

// opened is called when the map has ended, well or not.
func (m *Mapping) opened() {
	o, e := m.op, m.op.exec
	e.unfinished++ // so that a failed mapping is offered before its job ends
	defer e.countDown()
	m.state = unclaimed
	m.access.Memory.mappings++
	if o.err != nil {
		m.giveUp(o.err)
	} else if err := o.interruption(); err != nil {
		m.abandon(err)
	} else if o.Mapper.Func != nil {
		m.claim()
		go m.runFunc(o)
	}
	m.offer()
}

// dropped settles the mapping of an op that never ran.
func (m *Mapping) dropped(cause error) {
	m.state = unmapping
	m.err = m.op.blame(cause)
	m.needNoHolder()
	m.offer()
}

func (m *Mapping) claim() {
	m.state = claimed
	m.loan = lendAnew(&loan{span: hostSpan(m.data, m.op.Bytes), mapping: m})
}

// runFunc runs without the lock.
func (m *Mapping) runFunc(o *op) {
	began := clock.Now()
	m.zeroTemp()
	callHostFunc(o.exec.ctx, func(ctx context.Context) error { return o.Mapper.Func(ctx, m.data) }, func(err error) {
		o.traceOnHost(funcPhase, functionLane, began, err)
		lock()
		defer unlock()
		if err != nil {
			o.fail(err)
		}
		m.giveUp(nil)
		dispatchUnlocking()
	})
}

// Claim returns the address of the bytes, which stay mapped until Unmap.
func (m *Mapping) Claim() (unsafe.Pointer, error) {
	data, err := m.claimForHolder()
	if err == nil {
		m.zeroTemp()
	}
	return data, err
}

func (m *Mapping) claimForHolder() (unsafe.Pointer, error) {
	lock()
	defer unlock()
	m.endTurn() // it has arrived, whether or not its sender has said so yet
	if m.state == unclaimed {
		if err := m.op.interruption(); err != nil {
			m.abandon(err)
		} else {
			m.claim()
			m.op.exec.leaveLead()
			addClaims(m.op.Mapper.Channel, 1)
		}
	}
	if m.err != nil {
		return nil, m.err
	}
	return m.data, nil
}

// Unmap gives the mapping up. It does not call the driver.
func (m *Mapping) Unmap() {
	lock()
	defer unlock()
	m.unmapForHolder()
}

// UnmapIfLost arranges for m to be given up if the program can no longer reach its holder.
func UnmapIfLost[T any](holder *T, m *Mapping) {
	runtime.AddCleanup(holder, func(forCleanup *atomic.Pointer[Mapping]) {
		if m := forCleanup.Load(); m != nil {
			m.lost()
		}
	}, m.forCleanup)
}

func (m *Mapping) lost() {
	lock()
	inUse := m.state == claimed
	if !inUse {
		m.unmapForHolder()
	}
	unlock()
	if inUse {
		slog.Warn("clflow: a claimed Mapping was garbage collected without Unmap; "+
			"its slice may be in use, so it stays mapped and the commands behind it will never run",
			"buffer", m.access.describe())
	}
}

func (m *Mapping) unmapForHolder() {
	switch {
	case m.state == claimed:
		addClaims(m.op.Mapper.Channel, -1)
	case m.state != unclaimed:
		return
	case m.access.Mode == Writes && m.op.Bytes > 0:
		m.op.fail(fmt.Errorf("%w without being claimed, so its bytes were never written", errs.ErrUnmapped))
	}
	m.giveUp(errs.ErrUnmapped)
}

// abandon takes back an unclaimed mapping. Its bytes are intact unless they were not fetched, or a function was to write them.
func (m *Mapping) abandon(cause error) {
	o := m.op
	if m.access.Mode == Writes || o.Mapper.Func != nil {
		o.fail(cause)
	}
	o.err, o.interrupted = cause, true
	m.giveUp(errs.Chain("", errs.ErrUnmapped, cause))
}

// giveUp has the mapping unmapped as soon as its borrowers have ended. Later Claims return the reason, which is nil for a MapFunc.
func (m *Mapping) giveUp(reason error) {
	if m.loan != nil {
		m.loan.end()
	}
	m.needNoHolder()
	order.clock++
	m.access.Memory.mappings--
	m.state = givenUp
	m.givenUpAt = order.clock
	if reason != nil {
		m.err = m.op.blame(reason)
	}
	m.tryUnmap()
}
