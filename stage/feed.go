package stage

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"
)

// zipGrace is how long after Stop zipped sources may go on with the chunk that they have begun.
// Ended at once, each would stop at a different place in it.
const zipGrace = 20 * time.Millisecond

var errUnmatched = errors.New("stage: stopped before every source had filled the chunk")

// feed has the sources fill free slots until they end.
func (r *run) feed(filled chan<- *Chunk) {
	defer close(filled)
	defer r.endIntake()
	for seq := int64(0); ; seq++ {
		s := r.nextSlot()
		if s == nil || !r.assign(s, seq) {
			return
		}
		c := newChunk(r, s, seq)
		if !r.fill(c) {
			return
		}
		filled <- c
	}
}

func (r *run) watchStop() {
	select {
	case <-r.intake.Done():
		return
	case <-r.stop:
	}
	if len(r.sources) > 1 {
		select {
		case <-r.intake.Done():
		case <-time.After(zipGrace):
		}
	}
	r.endIntake()
}

// nextSlot waits for a free slot. It returns nil if there is no need of one, and finds that out
// without a slot where it can: they may all be in Batches that are kept until Run has returned.
func (r *run) nextSlot() *slot {
	if !slices.ContainsFunc(r.sources, func(s *source) bool { return !isEnd(s.end) }) {
		return nil
	}
	for {
		stop := r.stop
		if r.stopped() {
			stop = nil
			r.endIntake()
			if slices.ContainsFunc(r.sources, func(s *source) bool { return !s.holdsMore(r.intake) }) {
				return nil
			}
		}
		if i := r.pacer.take(r.idle); i >= 0 {
			s := r.idle[i]
			r.idle = slices.Delete(r.idle, i, i+1)
			return s
		}
		select {
		case s := <-r.free:
			r.idle = append(r.idle, s)
		case <-r.pacer.finished:
		case <-r.failed.Done():
			r.noteCancellation()
			return nil
		case <-stop:
		}
	}
}

// assign puts chunk seq in s, where fail will find it, unless the run has already failed.
func (r *run) assign(s *slot, seq int64) bool {
	if r.noteCancellation() {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	s.seq = seq
	return r.err == nil
}

// fill runs all the sources on c at the same time, and reports whether that made a chunk. A chunk
// that it made may have been given up.
func (r *run) fill(c *Chunk) bool {
	ended := make([]bool, len(r.sources))
	fillFrom := func(i int) {
		m := &r.meters.sources[i]
		end := m.begin(r.ctx, c)
		n, err := r.sources[i].next(r.intake, c)
		end()
		switch {
		case err == nil:
			m.count(n)
		case isEnd(err):
			ended[i] = true
		default:
			r.failChunk(c, m.name, err)
		}
	}
	var others sync.WaitGroup
	for i := 1; i < len(r.sources); i++ {
		others.Go(func() { fillFrom(i) })
	}
	fillFrom(0)
	others.Wait()

	short, long := slices.Index(ended, true), slices.Index(ended, false)
	switch {
	case long < 0:
		r.noteCancellation() // which may be why the sources ended
		return false
	case short >= 0 && r.stopped():
		r.endIntake()
		c.slot.giveUp(errUnmatched)
	case short >= 0:
		r.failChunk(c, r.meters.sources[short].name,
			fmt.Errorf("%w: %s has more chunks", io.ErrUnexpectedEOF, r.meters.sources[long].name))
	}
	return true
}
