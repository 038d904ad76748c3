package stage

import (
	"errors"
	"fmt"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/stage/internal/store"
)

// A stream of AnyLength replaces a store that is too small, and frees one that is far too large when its
// chunk is finished. So steady lengths allocate nothing, and a rare long chunk costs memory only while
// it is in flight.
const (
	leastSize  = 4 << 10 // bytes that a store grows to at the least
	alwaysKept = 1 << 20 // bytes up to which a store is never too large
	tooLarge   = 4       // how many times larger than the usual chunk a store may be
)

// grow gives the chunk's part of s a store for at least n elements. The caller frees any that it had.
func (c *Chunk) grow(s *stream, n int) error {
	c.awaitShare()
	least, roomy := max(n, 1), max(n+n/4, leastSize/s.elemSize, 1)
	if c.slot.isScarce(roomy * s.elemSize) {
		roomy = least
	}
	err := c.slot.makeStore(s, roomy, nil)
	if errors.Is(err, clmem.ErrBudget) {
		c.awaitEarlierChunks(func(other *slot) <-chan struct{} { return other.freed })
	}
	if errors.Is(err, clmem.ErrBudget) || errors.Is(err, clmem.ErrInvalid) {
		err = c.slot.makeStore(s, least, nil)
	}
	if errors.Is(err, clmem.ErrBudget) {
		err = fmt.Errorf("the chunk needs at least %d bytes for its streams of any length: %w", c.grownBytes(), err)
	}
	c.parts[s.index].store = c.slot.stores[s.index]
	if errors.Is(err, clmem.ErrClosed) {
		return lasting{err}
	}
	return err
}

// receive makes data, which a Go stage returned, the chunk's part of s.
func (c *Chunk) receive(s *stream, data []byte) error {
	part, n := c.part(s), len(data)/s.elemSize
	part.needed = n
	adopted := false
	if part.store == nil || n > part.store.Capacity() {
		c.slot.freeStore(s.index)
		part.store = nil
		adopted = c.adopt(s, data)
		if !adopted && n > 0 {
			if err := c.grow(s, n); err != nil {
				return err
			}
		}
	}
	if !adopted && n > 0 && &part.store.Host()[0] != &data[0] {
		copy(part.store.Host(), data)
	}
	c.fill(s, n)
	return nil
}

// adopt has the device work on data itself, if it can, and if a store of that size would not be kept anyway.
// That spares a rare long chunk its copy.
func (c *Chunk) adopt(s *stream, data []byte) bool {
	n, slot := len(data)/s.elemSize, c.slot
	if !slot.device.Info().Unified || store.ToPage(data) != 0 || !isTooLarge(s, n, int(slot.run.needs[s.index].Load())) {
		return false
	}
	c.awaitShare()
	if err := slot.makeStore(s, n, data); err != nil {
		return false
	}
	c.parts[s.index].store, c.parts[s.index].adopted = slot.stores[s.index], true
	return true
}

func isTooLarge(s *stream, capacity, usual int) bool {
	return capacity*s.elemSize > alwaysKept && capacity > tooLarge*usual
}

// shrink frees the stores that the slot's next chunk is unlikely to need.
func (c *Chunk) shrink() {
	r, scarce := c.slot.run, c.slot.isScarce(c.grownBytes())
	for i, s := range r.plan.streams {
		if part := &c.parts[i]; s.grows() && part.store != nil {
			usual := min(part.needed, int(r.needs[i].Swap(int64(part.needed))))
			if part.adopted || scarce || isTooLarge(s, part.store.Capacity(), usual) {
				c.slot.freeStore(i)
			}
		}
	}
}
