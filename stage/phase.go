package stage

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/stage/internal/call"
	"github.com/clflow/clflow/stage/internal/store"
)

// A phase runs steps on the device, and fetches what the host needs next.
type phase struct {
	leg
	run          *run
	number       int // among the legs
	enter, leave turn
	// A NewStream may get its length in any phase, so each phase keeps its own offsets. They are
	// guarded by enter, but by leave for a stream whose length is final only with its count.
	offsets offsets
}

func (r *run) newPhase(l leg) *phase {
	return &phase{leg: l, run: r, number: len(r.legs), enter: r.newTurn(), leave: r.newTurn(), offsets: make(offsets, len(r.plan.streams))}
}

func (ph *phase) visit(c *Chunk) {
	ph.enter.take(c.seq)
	computed := false
	if ph.run.live(c) {
		computed = ph.compute(c)
	} else {
		ph.advanceUnowned(c, false)
		ph.enter.pass(c.seq)
	}
	if !ph.hasFinalCuts() {
		return
	}
	ph.leave.take(c.seq)
	for _, cut := range ph.cuts {
		if computed && cut.final {
			ph.offsets.advance(c, cut.stream)
		}
	}
	ph.leave.pass(c.seq)
}

func (ph *phase) hasFinalCuts() bool {
	return slices.ContainsFunc(ph.cuts, func(cut cutting) bool { return cut.final })
}

// compute lets the next chunk enter as soon as the device has this one's work, and returns when that is done.
func (ph *phase) compute(c *Chunk) (ok bool) {
	r, w := ph.run, &Work{chunk: c, phase: ph}
	culprit, end, err := ph.start(w)
	if err == nil {
		ph.enter.pass(c.seq)
	} else {
		defer ph.enter.pass(c.seq)
	}
	failure := w.jobs.Wait(c.slot.ctx)
	if failure == nil && err == nil {
		failure = ph.fetchCounted(c)
	}
	end()
	for _, free := range w.retired {
		free()
	}
	if failure != nil {
		culprit, err = c.slot.meter.name, failure
	}
	if err == nil {
		return true
	}
	if beganSpoiled(err) || r.mayDrop(c, err) && c.slot.heal() != nil {
		err = lasting{err}
	}
	r.failChunk(c, culprit, err)
	return false
}

// start calls the step functions, and starts their commands. end marks the end of the device's time on them.
// If the run may go on after a step's failure, the commands of the steps before it are started all the same.
func (ph *phase) start(w *Work) (culprit string, end func(), err error) {
	r, c := ph.run, w.chunk
	if len(ph.steps) > 0 {
		r.takeStepping()
		defer r.stepping.Release(1)
	}
	err = ph.callSteps(w)
	if err == nil {
		ph.fetch(w)
	} else {
		culprit = fmt.Sprintf("step %q", w.step.Name)
		w.jobs.Commands = append(w.jobs.Commands[:w.accepted], w.moves...)
	}
	if w.jobs.Empty() || err != nil && !r.mayDrop(c, err) {
		return culprit, func() {}, err
	}
	end = c.slot.meter.begin(r.ctx, c)
	if refusal := w.jobs.Start(c.slot.ctx); refusal != nil {
		culprit, err = "steps", refusal
		if w.stateful {
			err = lasting{err}
		}
	}
	return culprit, end, err
}

func (ph *phase) callSteps(w *Work) (err error) {
	r, c := ph.run, w.chunk
	for i, s := range r.plan.streams {
		if !s.owned {
			c.parts[i].offset = ph.offsets[i]
		}
	}
	if len(ph.steps) > 0 {
		defer r.meters.steps.begin(r.ctx, c)()
		c.work.Store(w)
		defer c.work.Store(nil)
		err = call.Start(func() error {
			for _, s := range ph.steps {
				if err := ph.callStep(w, s); err != nil {
					return err
				}
			}
			return nil
		}).Wait()
	}
	ph.advanceUnowned(c, err == nil)
	return err
}

// advanceUnowned counts the chunk in the offsets of the streams that any Step may write.
// A chunk that is given up counts only in those that were written before that.
func (ph *phase) advanceUnowned(c *Chunk, live bool) {
	for i, s := range ph.run.plan.streams {
		if !s.owned && (live || c.parts[i].written) {
			ph.offsets.advance(c, s)
		}
	}
}

func (ph *phase) callStep(w *Work, s *step) error {
	c := w.chunk
	w.step = s
	c.reach(s)
	c.caller.Store(&caller{stage: s.Name})
	defer c.caller.Store(nil)
	w.accepted = len(w.jobs.Commands)
	w.moves = nil
	known := slices.DeleteFunc(slices.Clone(s.outputs), func(out *stream) bool {
		return slices.ContainsFunc(s.cuts, func(cut cutting) bool { return cut.stream == out })
	})
	for _, out := range known {
		c.part(out).offset = ph.offsets[out.index]
	}
	err := s.Step(w)
	if err := cmp.Or(w.mistake, err); err != nil {
		return err
	}
	for _, out := range s.outputs {
		if c.part(out).extent > 0 {
			c.part(out).setMissing()
		}
	}
	for _, out := range known {
		ph.offsets.advance(c, out)
	}
	for i, in := range s.inputs {
		s.positions[i] += int64(c.part(in).length)
	}
	return nil
}

// fetch asks for the streams whose length is known. Behind its kernel in a queue, the download of a count would wait for an
// earlier chunk's, and the next kernel for the count. So counts, and the streams that they cut, are only mapped, where that is the way.
func (ph *phase) fetch(w *Work) {
	c := w.chunk
	toHost := func(s *stream, n int) {
		if held := c.part(s).store; held != nil {
			held.ToHost(&w.jobs, n)
		}
	}
	for _, s := range ph.fetched {
		part := c.part(s)
		n, isCut := part.length, slices.ContainsFunc(ph.cuts, func(cut cutting) bool { return cut.stream == s })
		if isCut && !part.missing {
			n = part.extent
		}
		w.zeroUpTo(s, n*s.elemSize)
		if isCut && ph.last && part.store != nil {
			part.store.ToDevice(&w.jobs, true) // what is kept comes from the device
		}
		if isCut {
			n = 0
		}
		toHost(s, n)
	}
	for _, cut := range ph.cuts {
		if c.hasCount(cut) {
			toHost(cut.count, 0)
		}
	}
	for _, s := range ph.run.plan.streams {
		if s.hostFills { // to be ready for the slot's next chunk
			toHost(s, 0)
		}
	}
}

// fetchCounted fetches the counts, cuts streams to them, and fetches what is left of those.
func (ph *phase) fetchCounted(c *Chunk) error {
	var counts, rest store.Jobs
	for _, cut := range ph.cuts {
		if c.hasCount(cut) {
			c.part(cut.count).store.ToHost(&counts, 1)
		}
	}
	if err := counts.Run(c.slot.ctx); err != nil {
		return err
	}
	for _, cut := range ph.cuts {
		part, count := c.part(cut.stream), 0
		if c.hasCount(cut) {
			count = int(store.Elements[uint32](c.part(cut.count).store.Host())[0])
		}
		switch {
		case count > part.extent:
			return fmt.Errorf("%w: the Trim count of %s is %d, past its %d elements", clmem.ErrInvalid, cut.stream.name, count, part.extent)
		case cut.final:
			part.length = min(count, part.length)
			part.extent = part.length
			part.missing = false
		case !part.missing:
			part.length = count
		}
	}
	for _, s := range ph.fetched {
		if part := c.part(s); part.length > 0 {
			part.store.ToHost(&rest, part.length)
		}
	}
	return rest.Run(c.slot.ctx)
}

// hasCount reports whether the count has been given a value. It is zero otherwise.
func (c *Chunk) hasCount(cut cutting) bool { return c.part(cut.count).defined >= cut.count.elemSize }
