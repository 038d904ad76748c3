package stage

import (
	"context"
	"fmt"

	"github.com/clflow/clflow/clmem"
)

// A slot is room for one chunk on one device.
type slot struct {
	run     *run
	device  *clmem.Device
	number  int                // among the device's slots
	meter   *meter             // the device's
	pace    *pace              // the device's
	stores  []store            // by stream; nil as in part
	streams map[memory]*stream // the reverse

	// ctx ends when the run gives the slot up, with the chunk in it. The slot is not used again after that.
	ctx     context.Context
	abandon context.CancelCauseFunc
	seq     int64 // of the latest chunk; guarded by run.mu

	// The slot's chunks share a child of ctx, until one of them is dropped.
	chunkCtx  context.Context
	dropChunk context.CancelCauseFunc
}

func (s *slot) chunkContext() (context.Context, context.CancelCauseFunc) {
	if s.chunkCtx == nil || s.chunkCtx.Err() != nil {
		s.chunkCtx, s.dropChunk = context.WithCancelCause(s.ctx)
	}
	return s.chunkCtx, s.dropChunk
}

// allocate makes the slots, taking the devices in turn so that the first chunks do too.
func (r *run) allocate() error {
	for d := range r.plan.devices {
		if err := r.checkRoom(d); err != nil {
			return err
		}
	}
	for i := 0; len(r.slots) < r.plan.slots; i++ {
		for d, dev := range r.plan.devices {
			if i >= r.plan.depths[d] {
				continue
			}
			s := &slot{
				run: r, device: dev, number: i, meter: r.meters.devices[d], pace: &r.pacer.devices[d],
				stores: make([]store, len(r.plan.streams)), streams: make(map[memory]*stream),
			}
			s.ctx, s.abandon = context.WithCancelCause(r.running) //nolint:fatcontext // one for each slot, and not nested
			r.slots = append(r.slots, s)
			for _, st := range r.plan.stored {
				if err := s.makeStore(st, max(st.capacity, 1), nil); err != nil {
					return fmt.Errorf("stage: allocating %s: %w", st.name, err)
				}
			}
		}
	}
	for _, step := range r.plan.steps {
		if step.setUp != nil {
			if err := step.setUp(r); err != nil {
				return fmt.Errorf("stage: step %q: %w", step.name, err)
			}
		}
	}
	// Page-locked memory comes last: it is optional, and must not use up the budget of what is not.
	for _, s := range r.slots {
		for _, st := range r.plan.stored {
			if err := s.stores[st.index].prepare(s.ctx); err != nil {
				return fmt.Errorf("stage: allocating %s: %w", st.name, err)
			}
		}
		r.free <- s
	}
	return nil
}

// checkRoom refuses at once what would fail only when the device's memory, or the host's, had been filled.
func (r *run) checkRoom(d int) error {
	dev, depth := r.plan.devices[d], r.plan.depths[d]
	var bytes int64
	for _, s := range r.plan.stored {
		if err := checkSize(s, dev, s.capacity); err != nil {
			return fmt.Errorf("stage: allocating %s: %w", s.name, err)
		}
		bytes += int64(max(s.capacity, 0)) * int64(s.elemSize)
	}
	if info := dev.Info(); bytes > info.Memory/int64(depth) {
		return fmt.Errorf("stage: %w: %d chunks in flight, of %d bytes each, would pass the %d bytes of %s; lower Depth or the chunk length",
			clmem.ErrBudget, depth, bytes, info.Memory, info.Name)
	}
	return nil
}

// makeStore gives the stream a new store. The caller frees any that it had.
func (s *slot) makeStore(st *stream, capacity int, adopt []byte) error {
	store, err := st.newStore(storeSpec{
		stream: st, device: s.device, name: fmt.Sprintf("%s#%d", st.name, s.number), capacity: capacity,
		reread: s.run.plan.stepsFollowPhase, adopt: adopt,
	})
	if err == nil {
		s.stores[st.index], s.streams[memoryOf(store)] = store, st
	}
	return err
}

func (s *slot) freeStore(i int) {
	if s.stores[i] != nil {
		delete(s.streams, memoryOf(s.stores[i]))
		s.stores[i].free()
		s.stores[i] = nil
	}
}

// heal makes the slot fit for another chunk after its device has failed one.
func (s *slot) heal() error {
	var b batch
	for i, store := range s.stores {
		if store != nil {
			store.reset()
			store.toDevice(&b, true)
			b.commands = append(b.commands, store.recover())
			if s.run.plan.streams[i].hostFills {
				store.toHost(&b, 0)
			}
		}
	}
	return b.run(s.ctx)
}

func (s *slot) free() {
	s.abandon(nil) // unmaps whatever was never claimed
	for i := range s.stores {
		s.freeStore(i)
	}
}
