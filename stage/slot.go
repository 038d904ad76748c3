package stage

import (
	"context"
	"fmt"
	"slices"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/stage/internal/call"
	"github.com/clflow/clflow/stage/internal/store"
)

// A slot is room for one chunk on one device.
type slot struct {
	run       *run
	feeder    *feeder // nil for a barrier's
	device    *clmem.Device
	allowance *allowance         // the device's, or nil
	number    int                // among the device's slots
	meter     *meter             // the device's
	pace      *pace              // the device's
	stores    []store.Store      // by stream; nil as in part
	streams   map[memory]*stream // the reverse

	// ctx ends when the run gives the slot up, with the chunk in it. The slot is not used again after that.
	ctx     context.Context
	abandon context.CancelCauseFunc
	// These are of the latest chunk, and guarded by run.mu.
	seq       int64
	delivered chan struct{} // closed when it has passed the sinks
	freed     chan struct{} // closed when it has given back its memory

	slices sliceUses // guarded by run.stepping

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
		if err := r.checkMemory(d); err != nil {
			return err
		}
	}
	for _, f := range r.feeders {
		for i := range slices.Max(r.plan.depths) {
			for d, depth := range r.plan.depths {
				if i >= depth {
					continue
				}
				if err := f.addSlot(d, i); err != nil {
					return fmt.Errorf("stage: %w", err)
				}
			}
		}
	}
	for i := 0; r.waker != nil && i < r.plan.depths[0]; i++ {
		if err := r.waker.addSlot(0, r.plan.depths[0]+i); err != nil {
			return fmt.Errorf("stage: %w", err)
		}
	}
	if r.saver != nil {
		r.saver.timedSlot, r.saver.lastSlot = r.newSlot(0), r.newSlot(0)
	}
	if !slices.ContainsFunc(r.plan.streams, (*stream).grows) {
		return nil
	}
	for _, dev := range r.plan.devices {
		allowance := newAllowance(dev)
		if allowance != nil {
			r.admitting = r.newTurn()
		}
		for _, s := range r.slots {
			if s.device == dev {
				s.allowance = allowance
			}
		}
	}
	return nil
}

// newSlot returns one that has no memory, on the dth device.
func (r *run) newSlot(d int) *slot {
	s := &slot{
		run: r, device: r.plan.devices[d], meter: r.meters.devices[d],
		stores: make([]store.Store, len(r.plan.streams)), streams: make(map[memory]*stream),
	}
	s.ctx, s.abandon = context.WithCancelCause(r.running)
	r.slots = append(r.slots, s)
	return s
}

func (f *feeder) addSlot(d, number int) error {
	s := f.newSlot(d)
	s.feeder, s.number, s.pace = f, number, &f.pacer.devices[d]
	for _, st := range f.plan.fixed {
		if !f.crew.uses(st) {
			continue
		}
		if err := s.makeStore(st, st.capacity, nil); err != nil {
			return err
		}
	}
	f.vacant <- s
	return nil
}

// prepare gives each operator each device, so that mistakes in its code show before anything is read.
func (r *run) prepare() error {
	for _, s := range r.plan.steps {
		for _, dev := range r.plan.devices {
			if s.Prepare == nil || r.noteCancellation() {
				continue
			}
			if err := call.Start(func() error { return s.Prepare(dev) }).Wait(); err != nil {
				return fmt.Errorf("stage: step %q: %w", s.Name, err)
			}
		}
	}
	return nil
}

// checkMemory refuses at once what would fail only when the budget, the device's memory or the host's had been filled.
func (r *run) checkMemory(d int) error {
	dev, depth := r.plan.devices[d], r.plan.depths[d]
	var bytes int64
	for _, s := range r.plan.fixed {
		if err := store.CheckSize(dev, s.capacity, s.elemSize); err != nil {
			return fmt.Errorf("stage: allocating %s: %w", s.name, err)
		}
		for _, c := range r.plan.crews {
			if c.uses(s) {
				bytes += int64(s.capacity) * int64(s.elemSize)
			}
		}
	}
	opened, _ := engine.DeviceOf(dev) // New has checked it
	if room := opened.Room(); bytes > room/int64(depth) {
		return fmt.Errorf("stage: %w: %d chunks in flight, of %d bytes each, need %d bytes, and %s has room for %d; "+
			"lower Depth or the chunk length",
			clmem.ErrBudget, depth, bytes, bytes*int64(depth), dev.Info().Name, room)
	}
	return nil
}

// makeStore gives the stream a new store. The caller frees any that it had. After an error it still has that.
func (s *slot) makeStore(st *stream, capacity int, adopt []byte) error {
	made, err := st.newStore(store.Spec{
		Device: s.device, Name: fmt.Sprintf("%s#%d", st.name, s.number), Capacity: capacity, ElemSize: st.elemSize,
		HostFills: st.hostFills, HostReads: st.hostReads, OutlivesRun: st.outlivesRun,
		Reread: s.run.plan.stepsFollowPhase, Uninitialized: st.grows(), Adopt: adopt,
	})
	if err != nil {
		return fmt.Errorf("allocating %s: %w", st.name, err)
	}
	if adopt == nil {
		err = made.Prepare(s.ctx)
	}
	if err != nil {
		made.Free()
		return lasting{fmt.Errorf("allocating %s: %w", st.name, err)}
	}
	s.stores[st.index], s.streams[store.MemoryOf(made)] = made, st
	return nil
}

func (s *slot) freeStore(i int) {
	if s.stores[i] != nil {
		delete(s.streams, store.MemoryOf(s.stores[i]))
		s.stores[i].Free()
		s.stores[i] = nil
	}
}

// heal makes the slot fit for another chunk after its device has failed one.
func (s *slot) heal() error {
	var jobs store.Jobs
	for i, held := range s.stores {
		if held != nil {
			held.Reset()
			held.ToDevice(&jobs, true)
			jobs.Commands = append(jobs.Commands, held.Recover())
			if s.run.plan.streams[i].hostFills {
				held.ToHost(&jobs, 0)
			}
		}
	}
	return jobs.Run(s.ctx)
}

func (s *slot) free() {
	s.abandon(nil) // unmaps whatever was never claimed
	for i := range s.stores {
		s.freeStore(i)
	}
}
