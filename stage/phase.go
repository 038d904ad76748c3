package stage

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/stage/internal/call"
)

// A phase runs steps on the device, and fetches what the host needs next.
type phase struct {
	leg
	run          *run
	enter, leave turn

	// offsets has, by stream, the sum of the lengths so far. A NewStream may get its length in any phase,
	// so each keeps its own sums. They are guarded by enter, and that of a Filter's output by leave.
	offsets []int64
}

func (r *run) newPhase(l leg) *phase {
	return &phase{leg: l, run: r, enter: r.newTurn(), leave: r.newTurn(), offsets: make([]int64, len(r.plan.streams))}
}

func (ph *phase) pass(c *Chunk) {
	ph.enter.take(c.seq)
	passed := false
	if ph.run.live(c) {
		passed = ph.compute(c)
	} else {
		ph.advanceFree(c, false)
		ph.enter.pass(c.seq)
	}
	if filter := ph.filter(); filter != nil {
		ph.leave.take(c.seq)
		if passed {
			c.part(filter.output).offset = ph.offsets[filter.output.index]
			ph.advance(c, filter.output)
		}
		ph.leave.pass(c.seq)
	}
}

// compute passes enter on as soon as the device has the chunk's work, and returns when that is done.
func (ph *phase) compute(c *Chunk) (ok bool) {
	r, w := ph.run, &work{chunk: c, phase: ph}
	defer w.freeReplaced()
	culprit, end, err := ph.start(w)
	if err == nil {
		ph.enter.pass(c.seq)
	} else {
		defer ph.enter.pass(c.seq)
	}
	failure := w.wait(c.slot.ctx)
	if failure == nil && err == nil {
		failure = ph.fetchCounted(c)
	}
	end()
	if beganSpoiled(failure) {
		failure = lasting{failure}
	}
	if failure != nil {
		culprit, err = c.slot.meter.name, failure
	}
	if err == nil {
		return true
	}
	if r.mayDrop(c, err) && c.slot.heal() != nil {
		err = lasting{err}
	}
	r.failChunk(c, culprit, err)
	return false
}

// start calls the step functions, and starts their commands. end marks the end of the device's time on them.
// If the run may go on after a step's failure, the commands of the steps before it are started all the same.
func (ph *phase) start(w *work) (culprit string, end func(), err error) {
	r, c := ph.run, w.chunk
	if len(ph.steps) > 0 {
		r.stepping <- struct{}{}
		defer func() { <-r.stepping }()
	}
	if err = ph.callSteps(w); err == nil {
		ph.fetch(w)
	} else if culprit = fmt.Sprintf("step %q", w.step.name); !r.mayDrop(c, err) {
		w.commands = nil
	}
	if w.empty() {
		return culprit, func() {}, err
	}
	end = c.slot.meter.begin(r.ctx, c)
	if refusal := w.start(c.slot.ctx); refusal != nil {
		if culprit, err = "steps", refusal; w.stateful {
			err = lasting{err}
		}
	}
	return culprit, end, err
}

func (ph *phase) callSteps(w *work) (err error) {
	r, c := ph.run, w.chunk
	for i, s := range r.plan.streams {
		if s.free {
			c.parts[i].offset = ph.offsets[i]
		}
	}
	if len(ph.steps) > 0 {
		end := r.meters.steps.begin(r.ctx, c)
		c.work.Store(w)
		accepted := 0
		err = call.Start(func() error {
			for _, s := range ph.steps {
				if err := ph.callStep(w, s); err != nil {
					return err
				}
				accepted = len(w.commands)
			}
			return nil
		}).Wait()
		c.work.Store(nil)
		end()
		w.commands = w.commands[:accepted]
	}
	ph.advanceFree(c, err == nil)
	return err
}

// advanceFree counts the chunk in the offsets of the NewStreams. One that has not passed counts only in those that were written.
func (ph *phase) advanceFree(c *Chunk, passed bool) {
	for i, s := range ph.run.plan.streams {
		if s.free && (passed || c.parts[i].written) {
			ph.advance(c, s)
		}
	}
}

func (ph *phase) callStep(w *work, s *step) error {
	w.step = s
	hasOffsets := s.output != nil && s.output.alike == nil && s.tally == nil
	if hasOffsets {
		w.chunk.part(s.output).offset = ph.offsets[s.output.index]
	}
	if err := cmp.Or(s.submit(w), w.mistake); err != nil {
		return err
	}
	if w.stateful = w.stateful || s.stateful; hasOffsets {
		ph.advance(w.chunk, s.output)
	}
	return nil
}

func (ph *phase) advance(c *Chunk, s *stream) { ph.offsets[s.index] += int64(c.parts[s.index].valid()) }

// fetch asks for the streams whose length does not depend on a count. The others, and the counts, are only mapped where that is the way.
func (ph *phase) fetch(w *work) {
	c, filter := w.chunk, ph.filter()
	for _, s := range ph.fetched {
		n := c.parts[s.index].valid()
		if s.count != nil || filter != nil && s == filter.output {
			n = 0
		}
		if store := c.part(s).store; s.count != nil && store != nil && ph.last {
			store.toDevice(&w.batch, true) // what is kept comes from the device
		}
		w.toHost(s, n)
	}
	for _, count := range ph.counts(c) {
		w.toHost(count, 0)
	}
	for _, s := range ph.run.plan.stored {
		if s.hostFills { // to be ready for the slot's next chunk
			w.toHost(s, 0)
		}
	}
}

// counts returns those of the phase that the chunk has.
func (ph *phase) counts(c *Chunk) (counts []*stream) {
	for _, s := range ph.trimmed {
		counts = append(counts, s.count)
	}
	if filter := ph.filter(); filter != nil {
		counts = append(counts, filter.tally)
	}
	return slices.DeleteFunc(counts, func(s *stream) bool { return !c.hasCount(s) })
}

// fetchCounted fetches the counts, cuts streams to them, and fetches what is left of those.
func (ph *phase) fetchCounted(c *Chunk) error {
	// Behind its kernel in a queue, a count would wait for an earlier chunk's download, and the next kernel for the count.
	var counts batch
	for _, count := range ph.counts(c) {
		c.part(count).store.toHost(&counts, 1)
	}
	if err := counts.run(c.slot.ctx); err != nil {
		return err
	}
	if filter := ph.filter(); filter != nil {
		c.part(filter.output).length = int(c.count(filter.tally))
	}
	for _, s := range ph.trimmed {
		part, count := c.part(s), c.count(s.count)
		if int64(count) > int64(part.length) {
			return fmt.Errorf("%w: the Trim count of %s is %d, past its %d elements", clmem.ErrInvalid, s.name, count, part.length)
		}
		if part.kept = int(count); ph.last {
			part.length = part.kept
		}
	}
	var rest batch
	for _, s := range ph.fetched {
		if n := c.trimmed(s); n > 0 {
			c.part(s).store.toHost(&rest, n)
		}
	}
	return rest.run(c.slot.ctx)
}

// hasCount reports whether s, a count, has been given a value. It is zero otherwise.
func (c *Chunk) hasCount(s *stream) bool {
	part := c.part(s)
	return part.written && (part.length > 0 || !s.hostFills && !s.grows())
}

func (c *Chunk) count(s *stream) uint32 {
	if !c.hasCount(s) {
		return 0
	}
	return asElements[uint32](c.part(s).store.host())[0]
}
