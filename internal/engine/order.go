// Package engine runs commands so that the result is that of running them one at
// a time, in the order in which they were started.
//
// A started command is an op. It passes through these hands:
//
//   - start.go admits it, with its job, to the one order of the process.
//   - hold.go keeps it in Go while it conflicts with a mapping, with work on
//     another device, or with an op that is itself held.
//   - schedule.go gives it a position in one of its device's in-order queues,
//     and the positions in other queues that it must wait for.
//   - dispatch.go hands it to the driver, unless spoil.go finds its input spoiled.
//   - waiter.go learns of its end, and job.go reports it.
//
// One mutex guards all of this state, and is never held across a driver call or
// user code. Functions expect it to be held, unless they are exported, take it
// themselves, or say otherwise.
package engine

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/clflow/clflow/internal/hazard"
)

// order is the state that spans devices.
var order = struct {
	mu      sync.Mutex
	clock   uint64               // counts starts and unmaps
	devices map[*Device]struct{} // the root that keeps each op, and so its runtime.Pinner, reachable
	ready   fifo[*ticket]        // tickets that nothing blocks any more
	turns   fifo[*Mapping]       // mappings whose turn it has become to be sent
	kicked  []*Device            // devices that have work for their dispatcher
	changed chan struct{}        // closed when a goroutine in await should look again

	host     space                 // host memory, by address
	channels space                 // MapTo's channels, by address
	loans    hazard.Tracker[*loan] // host memory that a mapping, a Pinned or a wrapped buffer owns
	claimed  map[*Mapping]struct{}
	census   census
	spans    int64 // the last span ID given out
	pins     int

	blockedStarts int
	untidy        bool // spoiled host memory was remembered for their sake

	// Scratch lists, valid until the next call that fills them.
	foundHolds     []*hold
	foundPositions []position
}{devices: map[*Device]struct{}{}, claimed: map[*Mapping]struct{}{}}

var allMemory = hazard.Span{Hi: math.MaxInt}

// space is one range of addresses: an allocation with its sub-buffers, or the host's memory.
type space struct {
	holds     hazard.Tracker[*hold]    // accesses that wait in Go, and open mappings
	positions hazard.Tracker[position] // accesses that have a place in a queue
	traced    hazard.Tracker[spanID]
	spoils    hazard.Spoils[*failure]
}

func lock() { order.mu.Lock() }

// unlock first does the work that the critical section made possible, and may
// call the driver. Nothing can therefore be left ready with nobody to run it.
func unlock() {
	if d := wakeDispatchers(true); d != nil {
		d.dispatch()
		wakeDispatchers(false)
	}
	order.mu.Unlock()
}

// wakeDispatchers starts one for each device that needs it. If inline is set, it
// may return one device for the caller to serve, which saves a goroutine switch.
func wakeDispatchers(inline bool) (mine *Device) {
	settle()
	for _, d := range order.kicked {
		d.kicked = false
		switch {
		case d.dispatching:
			continue
		case inline && mine == nil && !d.issuesInBackground:
			mine = d
		default:
			go d.dispatcher.background()
		}
		d.dispatching = true
	}
	clear(order.kicked)
	order.kicked = order.kicked[:0]
	return mine
}

// settle advances every ready ticket. It is a loop, not a recursion, because one unmap may free 100,000.
func settle() {
	for !settled() {
		if order.ready.len() > 0 {
			order.ready.pop().advance()
		} else {
			order.turns.pop().offer()
		}
	}
	order.foundHolds = slices.Delete(order.foundHolds, 0, len(order.foundHolds))
}

func settled() bool {
	return order.ready.len() == 0 && order.turns.len() == 0
}

// await blocks, without the lock, until holds reports true or ctx ends.
func await(ctx context.Context, holds func() bool) error {
	for settle(); !holds(); settle() {
		if order.changed == nil {
			order.changed = make(chan struct{})
		}
		changed := order.changed
		unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		lock()
		if err := Ended(ctx); err != nil {
			return err
		}
	}
	return nil
}

// announce wakes the goroutines in await.
func announce() {
	if order.changed != nil {
		close(order.changed)
		order.changed = nil
	}
}

// Leftovers counts, for leak checks, the devices not yet torn down and the Go slices still pinned.
func Leftovers() (devices, pins int) {
	lock()
	defer unlock()
	return len(order.devices), order.pins
}
