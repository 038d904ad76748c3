package engine

import (
	"slices"
	"unsafe"
)

// mapCalls orders the driver's maps and unmaps of one allocation, beyond what their conflicts ask for.
type mapCalls struct {
	// PoCL crashes if an unmap is enqueued while a map of the same memory is unfinished.
	// So unmaps wait for the maps in flight. New maps wait for those unmaps, which could otherwise starve.
	inFlight      int
	waitingUnmaps []*Mapping
	newMaps       worker // busy while new maps must wait

	// For memory that has one mapping for each address.
	shared map[mapAddress]*sharedMap
	unmaps []position // perhaps unfinished
}

type mapAddress struct {
	memory *Memory
	offset int
}

// sharedMap is one of the driver's mappings, which several readers have. The last of them unmaps it.
type sharedMap struct {
	data    unsafe.Pointer
	readers int
}

func (m *Mapping) calls() *mapCalls { return &m.access.Space.maps }

func (m *Mapping) address() mapAddress { return mapAddress{m.access.Memory, m.access.Shape.Offset} }

// start schedules the map, behind the given positions, unless it has to wait or needs no call.
func (m *Mapping) start(before []position) {
	o, calls := m.op, m.calls()
	calls.unmaps = slices.DeleteFunc(calls.unmaps, position.Finished)
	switch shared := calls.shared[m.address()]; {
	case o.Bytes == 0:
		o.state = scheduled
		m.opened()
	case calls.newMaps.busy:
		calls.newMaps.await(o.ticket)
	case shared != nil:
		o.bindSlots(nil)
		o.screen()
		if o.err == nil {
			m.data = shared.data
			shared.readers++
		}
		o.state = scheduled
		m.opened()
	case len(calls.unmaps) > 0:
		o.ticket.awaitEnd(calls.unmaps)
	default:
		calls.inFlight++
		calls.newMaps.busy = m.access.Memory.OneMapPerAddress() // the next map may have to share this mapping
		o.schedule(before)
	}
}

func (m *Mapping) mapEnded() {
	calls := m.calls()
	if m.data != nil && m.access.Memory.OneMapPerAddress() {
		if calls.shared == nil {
			calls.shared = map[mapAddress]*sharedMap{}
		}
		calls.shared[m.address()] = &sharedMap{m.data, 1}
	}
	calls.inFlight--
	if calls.inFlight == 0 {
		for _, waiting := range calls.waitingUnmaps {
			waiting.tryUnmap()
		}
		calls.waitingUnmaps = nil
		calls.newMaps.busy = false
		calls.newMaps.wakeNext()
	}
	m.opened()
}

func (m *Mapping) tryUnmap() {
	o, calls := m.op, m.calls()
	if m.borrowers > 0 {
		return
	}
	if m.data != nil && calls.inFlight > 0 {
		calls.waitingUnmaps = append(calls.waitingUnmaps, m)
		calls.newMaps.busy = true
		return
	}
	m.passOnWrites()
	m.state = unmapping
	m.ticket.holds[0].release()
	shared := calls.shared[m.address()]
	if m.data == nil || shared != nil && shared.readers > 1 {
		if m.data != nil {
			shared.readers--
		}
		o.finish()
		return
	}
	// Everything that the unmap conflicts with ended before the map did.
	o.unmaps = true
	o.schedule(nil)
	if shared != nil {
		delete(calls.shared, m.address())
		calls.unmaps = append(calls.unmaps, o.position)
	}
}
