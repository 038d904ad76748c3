package stage

import (
	"context"
	"fmt"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// A slot is room for one chunk on one device.
type slot struct {
	device *clmem.Device
	meter  *meter  // the device's
	pace   *pace   // the device's
	stores []store // by stream

	// ctx ends when the slot's chunk is given up. The slot is not used again after that.
	ctx    context.Context
	giveUp context.CancelCauseFunc
	seq    int64     // of the latest chunk; guarded by run.mu
	remap  *flow.Job // the latest job that mapped the stores; it ends when they are unmapped
}

func newSlot(ctx context.Context, dev *clmem.Device, m *meter, p *pace) *slot {
	ctx, giveUp := context.WithCancelCause(ctx)
	return &slot{device: dev, meter: m, pace: p, ctx: ctx, giveUp: giveUp}
}

// allocate makes the slots, taking the devices in turn so that the first chunks do too.
func (r *run) allocate() error {
	for i := 0; len(r.slots) < cap(r.free); i++ {
		for d, dev := range r.devices {
			if i >= r.depthOn(dev) {
				continue
			}
			s := newSlot(r.ctx, dev, &r.meters.devices[d], &r.pacer.devices[d])
			r.slots = append(r.slots, s)
			for _, st := range r.streams {
				store, err := st.newStore(dev, fmt.Sprintf("%s#%d", st.name, i))
				if err != nil {
					return fmt.Errorf("stage: allocating %s: %w", st.name, err)
				}
				s.stores = append(s.stores, store)
			}
		}
	}
	// Staging memory comes last: it is optional, and must not use up the budget of what is not.
	for _, s := range r.slots {
		for i, store := range s.stores {
			if err := store.prepare(s.ctx); err != nil {
				return fmt.Errorf("stage: allocating %s: %w", r.streams[i].name, err)
			}
		}
		r.free <- s
	}
	return nil
}

func (s *slot) free() {
	s.giveUp(nil) // unmaps whatever was never claimed
	for _, store := range s.stores {
		store.free()
	}
	if s.remap != nil {
		<-s.remap.Done()
	}
}
