package engine

import (
	"math"
	"sync"
	"unsafe"

	"github.com/clflow/clflow/internal/hazard"
)

// order is the state that spans devices. Its mutex is the engine's one lock.
var order = struct {
	mu      sync.Mutex
	clock   uint64               // counts starts and unmaps
	devices map[*Device]struct{} // the root that keeps each op, and so its runtime.Pinner, reachable
	changed chan struct{}        // closed when a goroutine in awaitUnlocking should look again

	agenda
	holdGraph
	admission
	hostMemory
	lastTurns map[unsafe.Pointer]*hold // for each channel of MapTo that has unsent mappings
	spans     int64                    // the last span ID given out

	foundPositions []position // scratch space for predecessors
}{devices: map[*Device]struct{}{}, lastTurns: map[unsafe.Pointer]*hold{}, admission: admission{claimsOn: map[unsafe.Pointer]int{}}}

// agenda is the work that has become possible under the lock, and is done before it is released.
// Lists take the place of recursion, because one unmap may free 100,000 commands.
type agenda struct {
	ready  fifo[*ticket]  // nothing blocks them any more
	turns  fifo[*Mapping] // it is their turn to be sent
	pools  fifo[*Device]  // a Temp that waits for memory may get it, or never will
	gates  fifo[*gate]    // a blocked Start may have room
	kicked []*Device      // they have work for their dispatcher
}

// Space is one range of addresses: an allocation with its sub-buffers, or the host's memory.
//
// An op with a held predecessor is held too, or it would overtake that one. So the accesses with
// positions are all earlier than the held ones that they conflict with, and each kind has a tracker of its own.
type Space struct {
	holds     hazard.Tracker[holdRef]  // accesses that wait in Go, tasks, and open mappings
	positions hazard.Tracker[position] // accesses that have a place in a queue
	traced    hazard.Tracker[tracedAccess]
	spoils    hazard.Spoils[*failure]
	maps      mapCalls

	leasesBehind int // leases that own a block, and that entered behind a hold here
}

var allMemory = hazard.Span{Hi: math.MaxInt}

func lock() { order.mu.Lock() }

// unlock works off the agenda, so that nothing is left ready with nobody to run it. It never calls the driver.
func unlock() {
	startDispatchers(false)
	order.mu.Unlock()
}

// dispatchUnlocking makes the driver calls that are waiting on one device, which saves a switch
// between goroutines. It is for callers that may take that long: Start, and the engine's own goroutines.
func dispatchUnlocking() {
	if d := startDispatchers(true); d != nil {
		d.runDispatcherUnlocking()
	}
}

// startDispatchers works off the agenda, and starts a dispatcher for each device that needs one.
// If inline is set, it may instead return one device for the caller to serve.
func startDispatchers(inline bool) (mine *Device) {
	settle()
	for order.gates.len() > 0 {
		order.gates.pop().serve()
		settle()
	}
	for _, d := range order.kicked {
		p := &d.dispatcher
		p.kicked = false
		switch {
		case p.running:
			p.again = true
		case inline && mine == nil && !p.alwaysInBackground:
			mine = d
		default:
			go p.background()
		}
		p.running = true
	}
	clear(order.kicked)
	order.kicked = order.kicked[:0]
	return mine
}

// settle moves every op on as far as it can go.
func settle() {
	for {
		switch {
		case order.ready.len() > 0:
			order.ready.pop().advance()
		case order.turns.len() > 0:
			order.turns.pop().offer()
		case order.pools.len() > 0:
			order.pools.pop().serveTemps()
		default:
			return
		}
	}
}

// awaitUnlocking blocks until holds reports true.
func awaitUnlocking(holds func() bool) {
	startDispatchers(false)
	for !holds() {
		if order.changed == nil {
			order.changed = make(chan struct{})
		}
		changed := order.changed
		unlock()
		<-changed
		lock()
		startDispatchers(false)
	}
}

// announce wakes the goroutines in awaitUnlocking.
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
