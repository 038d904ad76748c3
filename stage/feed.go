package stage

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/clflow/clflow/stage/internal/cut"
)

// zipGrace is how long after Stop zipped sources may go on with the chunk that they have begun.
// Ended at once, each would stop at a different place in it.
const zipGrace = 20 * time.Millisecond

var errUnmatched = errors.New("stage: stopped before every source had filled the chunk")

// A feeder turns what the sources deliver into chunks.
type feeder struct {
	*run
	supplies []supply // by source
	idle     []*slot  // taken from free, and not yet wanted
	chunks   int64    // started so far
	open     bool     // elements have come since the last closing chunk
}

// feed has the sources fill free slots until they end, and returns the number of chunks.
func (r *run) feed() int64 {
	f := &feeder{run: r}
	for _, s := range r.plan.sources {
		f.supplies = append(f.supplies, s.open(r))
	}
	r.working.Go(r.watchStop)
	var s *slot
	for {
		if s = f.nextSlot(f.expectsMore); s == nil || !f.assign(s) {
			break
		}
		c := r.newChunk(s, f.chunks)
		if !f.fill(c) {
			break
		}
		f.start(c)
	}
	r.endIntake()
	for i, supply := range f.supplies {
		if err := supply.close(r.intake); err != nil {
			r.fail(f.chunks, fmt.Errorf("stage: %s: %w", r.meters.sources[i].name, err))
		}
	}
	if r.plan.closesLast && f.hasOpenGroup() {
		f.closeLast(s)
	}
	return f.chunks
}

func (f *feeder) start(c *Chunk) {
	c.filled = time.Now()
	f.chunks++
	f.working.Go(func() { f.carry(c) })
}

func (r *run) watchStop() {
	select {
	case <-r.intake.Done():
		return
	case <-r.stop.done():
	}
	if len(r.plan.sources) > 1 {
		select {
		case <-r.intake.Done():
		case <-time.After(zipGrace):
		}
	}
	r.endIntake()
}

// expectsMore finds out whether there may be another chunk without a slot, where it can: they may all be in
// Batches that are kept until Run has returned.
func (f *feeder) expectsMore() bool {
	if !slices.ContainsFunc(f.supplies, func(s supply) bool { return !s.Ended() }) {
		return false
	}
	if !f.stop.raised() {
		return true
	}
	f.endIntake()
	return !slices.ContainsFunc(f.supplies, func(s supply) bool { return !s.HoldsMore(f.intake) })
}

// nextSlot waits for a free slot. It returns nil if the run fails, or there is no need of one.
func (f *feeder) nextSlot(needed func() bool) *slot {
	for stop := f.stop.done(); needed(); {
		if i := f.pacer.take(f.idle); i >= 0 {
			s := f.idle[i]
			f.idle = slices.Delete(f.idle, i, i+1)
			return s
		}
		select {
		case s := <-f.free:
			f.idle = append(f.idle, s)
		case <-f.pacer.finished:
		case <-f.failed.Done():
			f.noteCancellation()
			return nil
		case <-stop:
			stop = nil
		}
	}
	return nil
}

// assign puts the next chunk in s, where fail will find it, unless the run has already failed.
func (f *feeder) assign(s *slot) bool {
	if f.noteCancellation() {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err == nil {
		s.seq = f.chunks
	}
	return f.err == nil
}

// fill runs all the sources on c at the same time, and reports whether that made a chunk. A chunk
// that it made may have been given up.
func (f *feeder) fill(c *Chunk) bool {
	ended, bytes := make([]bool, len(f.supplies)), make([]int, len(f.supplies))
	together(len(f.supplies), func(i int) {
		m := f.meters.sources[i]
		end := m.begin(f.ctx, c)
		var err error
		bytes[i], err = f.supplies[i].next(f.intake, c)
		end()
		switch {
		case err == nil:
			m.count(bytes[i])
		case cut.IsEnd(err):
			ended[i] = true
		default:
			f.failChunk(c, m.name, lasting{err})
		}
	})

	short, long := slices.Index(ended, true), slices.Index(ended, false)
	switch {
	case long < 0:
		f.noteCancellation() // which may be why the sources ended
		return false
	case short >= 0 && f.stop.raised():
		f.endIntake()
		c.giveUp(errUnmatched)
	case short >= 0:
		f.failChunk(c, f.meters.sources[short].name,
			lasting{fmt.Errorf("%w: %s has more chunks", io.ErrUnexpectedEOF, f.meters.sources[long].name)})
	default:
		f.open = !c.closing && (f.open || slices.Max(bytes) > 0)
	}
	return true
}

// hasOpenGroup may wait for the items of FromEach to be loaded, since they may all be empty.
func (f *feeder) hasOpenGroup() bool {
	for i, l := range f.plan.legs {
		if loader, ok := f.stations[i].(*hostStation); ok && !f.open && len(l.host.inputs) == 0 {
			loader.leave.await(f.chunks)
			f.open = loader.offset > 0
		}
	}
	return f.open
}

// closeLast starts the last group's closing chunk, in s unless that is nil.
func (f *feeder) closeLast(s *slot) {
	if s == nil {
		s = f.nextSlot(func() bool { return true })
	}
	if s == nil || !f.assign(s) {
		return
	}
	c := f.newChunk(s, f.chunks)
	c.closing, c.last = true, true
	for _, supply := range f.supplies {
		supply.empty(c)
	}
	f.start(c)
}
