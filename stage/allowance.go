package stage

import (
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/engine"
)

// An allowance shares what is left of a device's Budget among the chunks whose streams grow.
//
// If chunks took memory as they came to need it, later ones could have it all while the first still lacked some. So
// each waits, in order and before it takes any, for several times what it is expected to need. The first
// runs alone, as does any that needs much. The estimate is the most that a chunk has needed for each byte that was loaded.
// A chunk that outgrows its share waits until it is the oldest.
type allowance struct {
	size   int64
	vacant *semaphore.Weighted

	mu      sync.Mutex
	perByte float64 // 0 until a chunk has been measured
}

const (
	margin      = 4        // on an estimate, for the Temps of commands and for chunks that differ
	leastLoaded = 64 << 10 // so that a tiny item, or a source with a capacity, gives a sound estimate
	keptShare   = 16       // vacant slots together keep no more than this fraction of the allowance
)

// newAllowance returns nil for a device that has no Budget.
func newAllowance(dev *clmem.Device) *allowance {
	opened, _ := engine.DeviceOf(dev) // New has checked it
	if !opened.HasBudget() {
		return nil
	}
	size := max(opened.Room(), 1)
	return &allowance{size: size, vacant: semaphore.NewWeighted(size)}
}

func (c *Chunk) loadedBytes() int { return max(c.loadSize, leastLoaded) }

// admit waits until c may take memory, and gives that to its loads. It returns the function that lets others in.
func (r *run) admit(c *Chunk) (leave func()) {
	for _, l := range c.loads {
		c.loadSize += len(l.rows) + len(l.text)
	}
	if r.admitting != nil {
		r.admitting.take(c.seq)
		defer r.admitting.pass(c.seq)
	}
	leave = r.awaitRoom(c)
	for _, l := range c.loads {
		if !r.live(c) {
			break
		}
		if err := c.take(l); err != nil {
			r.failChunk(c, l.stage, err)
		}
	}
	c.loads = nil
	return leave
}

func (r *run) awaitRoom(c *Chunk) (leave func()) {
	allowance, loaded := c.slot.allowance, c.loadedBytes()
	if allowance == nil || !r.live(c) {
		return func() {}
	}
	share := allowance.estimate(loaded)
	if allowance.vacant.Acquire(c.ctx, share) != nil {
		return func() {}
	}
	if less := allowance.estimate(loaded); less < share { // the first chunk has been measured meanwhile
		allowance.vacant.Release(share - less)
		share = less
	}
	c.share = share
	return func() {
		allowance.measure(c.grownBytes(), loaded)
		allowance.vacant.Release(share)
	}
}

func (a *allowance) estimate(loaded int) int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.perByte == 0 {
		return a.size
	}
	return int64(min(margin*a.perByte*float64(loaded), float64(a.size)))
}

func (a *allowance) measure(grown, loaded int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.perByte = max(a.perByte, float64(max(grown, 1))/float64(loaded))
}

// grownBytes returns what the chunk has needed for the streams whose memory follows their lengths.
func (c *Chunk) grownBytes() (bytes int) {
	for i, s := range c.slot.run.plan.streams {
		if s.grows() {
			bytes += c.parts[i].needed * s.elemSize
		}
	}
	return bytes
}

// isScarce reports whether so many bytes are too many for each slot to keep, or to round up.
func (s *slot) isScarce(bytes int) bool {
	return s.allowance != nil && int64(bytes)*int64(len(s.run.slots)) > s.allowance.size/keptShare
}

// awaitShare keeps a chunk that needs more than it was admitted with from taking the room of earlier chunks.
func (c *Chunk) awaitShare() {
	if a := c.slot.allowance; a != nil && int64(c.grownBytes()) > c.share {
		a.measure(c.grownBytes(), c.loadedBytes())
		c.awaitEarlierChunks(func(s *slot) <-chan struct{} { return s.delivered })
	}
}

// awaitEarlierChunks returns when the chunks before c on its device have all closed the given channel of their slots.
func (c *Chunk) awaitEarlierChunks(channel func(*slot) <-chan struct{}) {
	r := c.slot.run
	var earlier []<-chan struct{}
	r.mu.Lock()
	for _, s := range r.slots {
		if s.freed != nil && s.seq < c.seq && s.device == c.slot.device {
			earlier = append(earlier, channel(s))
		}
	}
	r.mu.Unlock()
	if c.work.Load() != nil { // they may have step functions yet to call
		r.stepping.Release(1)
		defer r.takeStepping()
	}
	for _, reached := range earlier {
		select {
		case <-reached:
		case <-c.ctx.Done():
		}
	}
}
