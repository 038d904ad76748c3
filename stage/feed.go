package stage

import (
	"fmt"
	"io"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/clflow/clflow/stage/internal/bridge"
	"github.com/clflow/clflow/stage/internal/call"
)

// zipGrace is how long after Stop zipped sources may go on with the chunk that they have begun.
// Ended at once, each would stop at a different place in it.
const zipGrace = 20 * time.Millisecond

// A feeder turns what a crew of sources delivers into chunks. It has slots of its own, so it waits for no other crew.
type feeder struct {
	*run
	crew      *crew
	inlets    []*inlet
	locksteps []*lockstep
	pacer     *pacer
	vacant    chan *slot
	idle      []*slot // taken from vacant, and not yet wanted

	begun    map[string]*partition // if the pipeline ends its partitions
	ending   []*partition          // those that are yet to get their last chunk
	began    int64                 // how many there have been
	cutShort bool                  // all have got it, since a source has failed
	clock    *bridge.Partition     // of the crew as a whole, for Groups
	finished atomic.Bool
}

func (r *run) newFeeder(c *crew) *feeder {
	f := &feeder{run: r, crew: c, pacer: newPacer(r.plan.depths), vacant: make(chan *slot, r.plan.slots)}
	f.begun = map[string]*partition{}
	for _, s := range c.sources {
		f.inlets = append(f.inlets, r.newInlet(s))
	}
	f.locksteps = r.plan.locksteps(f.inlets)
	return f
}

// feed has the sources fill vacant slots until they end.
func (r *run) feed() {
	r.working.Go(r.watchStop)
	var waking sync.WaitGroup
	if r.waker != nil {
		waking.Go(r.waker.tick)
	}
	if r.saver != nil {
		r.saver.ticking.Go(r.saver.tick)
	}
	together(len(r.feeders), func(i int) { r.feeders[i].feedAll() })
	r.endIntake()
	waking.Wait()
	switch closes := r.plan.flush != 0 && r.hasOpenGroup(); {
	case r.saver != nil && r.stopped():
		r.waker.repay()
	case closes || r.plan.endsPartitions && !r.hadEnded:
		r.feeders[0].sendLast(closes)
	}
	if r.saver != nil {
		r.saver.finish()
	}
}

func (f *feeder) feedAll() {
	for f.sendEnds(); f.feedOne(); {
		f.sendEnds()
	}
	if f.pauses() {
		return
	}
	f.queueEnds(f.end())
	f.sendEnds()
	f.sendCrewEnd()
	f.finished.Store(true)
}

// pauses reports whether the sources, which have all returned, will go on in another run.
func (f *feeder) pauses() bool { return f.saver != nil && f.end() == CutShort }

func (r *run) stopped() bool { return r.plan.pipeline.stopped.Err() != nil }

// interrupted reports whether a source that has ended may have had more.
func (r *run) interrupted() bool { return r.stopped() || r.intake.Err() != nil }

func (r *run) watchStop() {
	select {
	case <-r.intake.Done():
		return
	case <-r.plan.pipeline.stopped.Done():
	}
	if len(r.plan.sources) > len(r.feeders) {
		select {
		case <-r.intake.Done():
		case <-time.After(zipGrace):
		}
	}
	r.endIntake()
}

// feedOne fills a chunk and starts it, and reports whether there may be another.
func (f *feeder) feedOne() bool {
	if f.waker != nil {
		f.waker.repaid.await(f.intake)
	}
	if f.saver != nil {
		f.saver.gate.await(f.intake)
	}
	c := f.nextChunk(f.expectsMore)
	if c == nil {
		return false
	}
	f.fill(c)
	f.noteDropped()
	failed := f.find((*inlet).hasFailed)
	short, long := f.find(func(in *inlet) bool { return in.piece == nil }), f.find(func(in *inlet) bool { return in.piece != nil })
	if failed == nil && short != nil && f.interrupted() && f.crew.paired {
		failed = f.find(func(in *inlet) bool { return in.failure != nil })
	}
	if long != nil && long.piece.BeginsPartition && f.waker != nil {
		f.partitionOf(long.piece)
	}
	if long != nil && long.piece.EndsPartition {
		defer f.noteEnd(long.piece)
	}
	switch {
	case failed != nil && f.plan.endsPartitions && !f.cutShort && f.saver == nil:
		f.withdraw(c)
		f.cutPartitionsShort()
	case failed != nil:
		f.start(c, func() { f.failChunk(c, failed.name, lasting{failed.failure}) })
	case long == nil || long.piece.endsGroup && f.plan.flush != AtGroupEnds || long.piece.onlyBoundsPartition():
		f.withdraw(c)
	case short == nil || f.interrupted() && !f.crew.paired:
		f.start(c, nil)
	case f.interrupted() && f.saver != nil: // the next run reads the surplus again
		f.withdraw(c)
		long.interrupted = true
		return false
	case f.interrupted():
		loss := fmt.Errorf("stage: %w: Stop left %s ahead of %s, and its surplus is not delivered",
			io.ErrUnexpectedEOF, long.name, short.name)
		f.reportLoss(loss)
		f.start(c, func() { c.giveUp(loss) })
		return false
	default:
		f.start(c, func() {
			f.failChunk(c, short.name, lasting{fmt.Errorf("%w: %s has more chunks", io.ErrUnexpectedEOF, long.name)})
		})
	}
	return true
}

// withdraw takes back a chunk that is not to be started.
func (f *feeder) withdraw(c *Chunk) {
	f.idle = append(f.idle, c.slot)
	f.pacer.withdraw(c.slot)
	for _, in := range f.inlets {
		in.piece = nil
	}
}

func (f *feeder) find(holds func(*inlet) bool) *inlet {
	if i := slices.IndexFunc(f.inlets, holds); i >= 0 {
		return f.inlets[i]
	}
	return nil
}

// fill runs the sources on c, all at the same time.
func (f *feeder) fill(c *Chunk) {
	timers := make([]*time.Timer, len(f.inlets))
	together(len(f.inlets), func(i int) {
		in := f.inlets[i]
		if len(in.ahead) == 0 {
			in.fill(c)
		}
		// A quiet source must not keep another's failure waiting, but gets a moment to match that one's last piece.
		switch {
		case in.failure == nil || len(f.inlets) == 1:
		case in.hasFailed():
			f.endIntake()
		default:
			timers[i] = time.AfterFunc(call.FuncGrace, f.endIntake)
		}
	})
	for _, timer := range timers {
		if timer != nil {
			timer.Stop()
		}
	}
	for _, l := range f.locksteps {
		l.align(c, f.interrupted())
	}
}

// start gives a filled chunk its number, calls any function that gives it up, and sends it on its way.
func (f *feeder) start(c *Chunk, giveUp func()) {
	for _, in := range f.inlets {
		if in.piece != nil && f.plan.endsPartitions {
			c.member = f.partitionOf(in.piece)
		}
		c.hasElements = in.place(c) || c.hasElements
	}
	c.filled = time.Now()
	editions, err := f.uploads.pin(f.plan.dicts)
	c.editions = editions

	f.mu.Lock()
	f.number(c)
	if !c.hasInput() && f.plan.keepsVars {
		c.previous = f.latest
	}
	if c.member != nil {
		c.member.enter(c)
	}
	if c.extra {
		c.key = f.key
	}
	f.chunks++
	f.latest, f.key = c, c.key
	f.open = c.hasElements || f.open && !c.closing
	f.hadEnded = f.hadEnded && !c.hasElements
	c.slot.seq = c.seq
	c.slot.delivered = make(chan struct{})
	c.slot.freed = make(chan struct{})
	f.mu.Unlock()

	switch {
	case giveUp != nil:
		giveUp()
	case err != nil:
		f.failChunk(c, "Dict", lasting{invalidf("%w", err)})
	case c.flaw != nil:
		f.failChunk(c, f.inlets[0].name, lasting{c.flaw})
	}
	f.working.Go(func() { f.carry(c) })
}

// expectsMore finds out whether there may be another chunk without a slot, where it can: they may all be in
// Batches that are kept until Run has returned.
func (f *feeder) expectsMore() bool {
	if f.stopped() {
		f.endIntake()
	}
	return f.find((*inlet).hasMore) != nil
}

// nextChunk waits for a vacant slot. It returns nil if the run fails, or there is no need of one.
func (f *feeder) nextChunk(needed func() bool) *Chunk {
	for stop := f.plan.pipeline.stopped.Done(); needed() && f.failed.Err() == nil; {
		if i := f.pacer.take(f.idle); i >= 0 {
			s := f.idle[i]
			f.idle = slices.Delete(f.idle, i, i+1)
			return f.assign(s)
		}
		select {
		case s := <-f.vacant:
			f.idle = append(f.idle, s)
		case <-f.pacer.finished:
		case <-f.failed.Done():
		case <-stop:
			stop = nil
		}
	}
	if f.failed.Err() != nil || f.find(func(in *inlet) bool { return in.interrupted }) != nil {
		f.noteCancellation()
	}
	return nil
}

// assign makes a chunk in s, unless the run has failed. Until the chunk is started, any failure comes before it.
func (f *feeder) assign(s *slot) *Chunk {
	f.noteCancellation()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err != nil {
		return nil
	}
	s.seq = math.MaxInt64
	return f.newChunk(s)
}

// hasOpenGroup may wait for the items of FromEach to be loaded, since they may all be empty.
func (r *run) hasOpenGroup() bool {
	for _, loader := range r.loaders {
		if !r.open {
			loader.leave.await(r.chunks)
			r.open = slices.Max(loader.offsets) > 0
		}
	}
	return r.open
}
