package stage

import (
	"fmt"
	"slices"

	"github.com/clflow/clflow/stage/internal/bridge"
	"github.com/clflow/clflow/stage/internal/call"
)

// A barrier is the first step of a save. It takes each turn as a chunk does, in a Chunk that no user's code sees and that has no Seq.
type barrier struct {
	snapshots map[string]bridge.Snapshot // by section
	counts    map[string]int64           // as in ledger
	results   map[*output][][]byte       // of those that have any
	unsaved   []settlement

	isPutOff   bool // by a Group that owes rows
	isDirty    bool // as in saver
	isComplete bool
	passed     chan struct{}
}

// startBarrier returns nil if the run has failed or, for a timed save, if the last may have begun.
func (s *saver) startBarrier(in *slot) *Chunk {
	r := s.run
	r.noteCancellation()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err != nil || in != s.lastSlot && r.intake.Err() != nil {
		return nil
	}
	c := r.newChunk(in)
	c.barrier = &barrier{
		snapshots: map[string]bridge.Snapshot{}, counts: map[string]int64{}, results: map[*output][][]byte{}, passed: make(chan struct{}),
	}
	c.label = "a save"
	in.seq = c.seq
	r.chunks++
	r.barriers++
	r.working.Go(func() { s.carryBarrier(c) })
	return c
}

func (s *saver) carryBarrier(c *Chunk) {
	b := c.barrier
	defer close(b.passed)
	if s.admitting != nil {
		s.admitting.take(c.seq)
		s.admitting.pass(c.seq)
	}
	for _, l := range s.legs {
		l.save(c)
	}
	s.setGate(b)
	for i, sink := range s.plan.sinks {
		s.sinkTurns[i].take(c.seq)
		if o := sink.output; o != nil && len(o.pile) > 0 && !b.isPutOff {
			b.results[o], o.pile = o.pile, nil
		}
		s.sinkTurns[i].pass(c.seq)
	}
	s.verdicts.take(c.seq)
	s.verdicts.pass(c.seq)
	s.settleTurn.take(c.seq)
	defer s.settleTurn.pass(c.seq)
	if s.live(c) && s.isSound && !b.isPutOff {
		s.complete(b)
	}
}

// setGate does not wait for the sinks: the receiver of a Batch may keep it until it has the next.
func (s *saver) setGate(b *barrier) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gate.set(b.isPutOff) // the next would fare no better behind more input
	if !b.isPutOff {
		s.piled = 0
	}
}

// complete gives the barrier what the settle turn guards.
func (s *saver) complete(b *barrier) {
	b.isComplete = true
	b.unsaved, s.unsaved = s.unsaved, nil
	for _, in := range s.inletsInOrder() {
		b.snapshots[in.name] = in.book.snapshot()
		for _, out := range in.streams {
			b.counts[out.key] = s.ledger.Counts[out.key]
		}
	}
	s.addAliases(b.counts)
	b.snapshots[ledgerSection] = s.ledger.snapshot(b.counts)
	s.mu.Lock()
	defer s.mu.Unlock()
	b.isDirty, s.isDirty = s.isDirty, false
}

// take has a stage save its state.
func (b *barrier) take(k *keeper, w bridge.Work) error {
	return call.Start(func() error {
		snapshot, err := k.Save(w)
		b.snapshots[k.name] = snapshot
		b.isPutOff = b.isPutOff || snapshot == nil
		if err != nil {
			return fmt.Errorf("%s: %w", k.name, err)
		}
		return nil
	}).Wait()
}

// save lets the next chunk enter as soon as the device has the commands that read the states.
func (ph *phase) save(c *Chunk) {
	r, w := ph.run, &Work{chunk: c, phase: ph}
	ph.enter.take(c.seq)
	noteCounts(c.barrier.counts, ph.counters(), false)
	var err error
	if r.live(c) {
		err = ph.startSaving(w)
	}
	ph.enter.pass(c.seq)
	if failure := w.jobs.Wait(c.slot.ctx); err == nil {
		err = failure
	}
	if err != nil {
		r.failChunk(c, "Checkpoint", lasting{err})
	}
	if ph.hasFinalCuts() {
		ph.leave.take(c.seq)
		noteCounts(c.barrier.counts, ph.counters(), true)
		ph.leave.pass(c.seq)
	}
}

func (ph *phase) startSaving(w *Work) error {
	r, c := ph.run, w.chunk
	r.takeStepping()
	defer r.stepping.Release(1)
	defer func() { c.slot.slices = sliceUses{} }() // which would keep the snapshots
	c.work.Store(w)
	defer c.work.Store(nil)
	for _, k := range r.plan.keepers {
		// A State that no step has used is saved in every phase, since an earlier chunk may yet use it in a later one.
		if k.step != nil && !slices.Contains(ph.steps, k.step) {
			continue
		}
		w.step = k.step
		if err := c.barrier.take(k, w); err != nil {
			return err
		}
	}
	if w.mistake != nil {
		return w.mistake
	}
	return w.jobs.Start(c.slot.ctx)
}

func (h *hostLeg) save(c *Chunk) {
	h.enter.take(c.seq)
	h.leave.take(c.seq)
	noteCounts(c.barrier.counts, h.counters(), false)
	if h.keeper != nil && h.run.live(c) {
		if err := c.barrier.take(h.keeper, nil); err != nil {
			h.run.failChunk(c, "Checkpoint", lasting{err})
		}
	}
	h.leave.pass(c.seq)
	h.enter.pass(c.seq)
}
