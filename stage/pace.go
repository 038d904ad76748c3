package stage

import (
	"slices"
	"sync"
	"time"
)

// A pacer decides which free slot takes the next chunk.
//
// Slots come free in the order of the output, so using each at once would give every device an equal
// share, and the slowest would set the pace. Instead a device gets no more work than it can finish
// while the others use their slots. One with nothing to do always gets a chunk, so no slot is
// withheld for good, and a wrong estimate is soon corrected.
type pacer struct {
	finished chan struct{} // has a value if a device has finished a chunk since the last look

	mu      sync.Mutex
	devices []pace
}

// pace is one device's load.
type pace struct {
	depth      int
	unfinished int           // chunks that it was given and has not computed
	perChunk   time.Duration // a moving average; 0 until it has computed one
	busy       time.Duration // its meter's reading when it last finished one
}

func newPacer(depths []int) *pacer {
	devices := make([]pace, len(depths))
	for i, depth := range depths {
		devices[i].depth = depth
	}
	return &pacer{finished: make(chan struct{}, 1), devices: devices}
}

// take returns the index of the first of the free slots that should be used now, or -1.
func (p *pacer) take(free []*slot) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(free, func(s *slot) bool { return p.hasTime(s.pace) })
	if i >= 0 {
		free[i].pace.unfinished++
	}
	return i
}

func (p *pacer) hasTime(d *pace) bool {
	work := time.Duration(d.unfinished+1) * d.perChunk
	return d.unfinished == 0 || !slices.ContainsFunc(p.devices, func(other pace) bool {
		// Half a chunk more keeps equal devices from holding each other back over noise.
		return other.perChunk > 0 && work > time.Duration(other.depth)*other.perChunk+other.perChunk/2
	})
}

// withdraw takes back a slot that has got no chunk after all.
func (p *pacer) withdraw(s *slot) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.pace.unfinished--
}

// finish notes that the slot's device is done with its chunk.
func (p *pacer) finish(s *slot) {
	p.mu.Lock()
	defer p.mu.Unlock()
	d, busy := s.pace, s.meter.read().busy
	if took := busy - d.busy; d.perChunk == 0 {
		d.perChunk = took
	} else {
		d.perChunk += (took - d.perChunk) / 4
	}
	d.busy = busy
	d.unfinished--
	select {
	case p.finished <- struct{}{}:
	default:
	}
}
