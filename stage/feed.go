package stage

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/clflow/clflow/stage/internal/call"
)

// zipGrace is how long after Stop zipped sources may go on with the chunk that they have begun.
// Ended at once, each would stop at a different place in it.
const zipGrace = 20 * time.Millisecond

var errUnmatched = errors.New("stage: stopped before every source had filled the chunk")

// A feeder turns what the sources deliver into chunks.
type feeder struct {
	*run
	inlets []*inlet // by source
	idle   []*slot  // taken from vacant, and not yet wanted
	chunks int64    // started so far
	open   bool     // elements have come since the last closing chunk
}

// feed has the sources fill vacant slots until they end, and returns the number of chunks.
func (r *run) feed() int64 {
	f := &feeder{run: r}
	for i, s := range r.plan.sources {
		f.inlets = append(f.inlets, r.newInlet(s, r.meters.sources[i]))
	}
	r.working.Go(r.watchStop)
	for f.feedOne() {
	}
	r.endIntake()
	if r.plan.flush != 0 && f.hasOpenGroup() {
		f.closeLast()
	}
	return f.chunks
}

// feedOne reports whether there may be more.
func (f *feeder) feedOne() bool {
	c := f.nextChunk(f.expectsMore)
	if c == nil {
		return false
	}
	if f.fill(c) && (!c.closing || f.plan.flush == AtGroupEnds) {
		f.start(c)
	} else {
		f.idle = append(f.idle, c.slot)
		f.pacer.finish(c.slot)
	}
	return true
}

func (f *feeder) start(c *Chunk) {
	for _, in := range f.inlets {
		f.open = in.place(c) || f.open && !c.closing
	}
	c.filled = time.Now()
	f.chunks++
	f.working.Go(func() { f.carry(c) })
}

func (r *run) stopped() bool { return r.plan.pipeline.stopped.Err() != nil }

func (r *run) watchStop() {
	select {
	case <-r.intake.Done():
		return
	case <-r.plan.pipeline.Stopped():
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
	if f.stopped() {
		f.endIntake()
	}
	return slices.ContainsFunc(f.inlets, (*inlet).hasMore)
}

// nextChunk waits for a vacant slot. It returns nil if the run fails, or there is no need of one.
func (f *feeder) nextChunk(needed func() bool) *Chunk {
	for stop := f.plan.pipeline.Stopped(); needed() && f.failed.Err() == nil; {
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
	if f.failed.Err() != nil || slices.ContainsFunc(f.inlets, func(in *inlet) bool { return in.interrupted }) {
		f.noteCancellation()
	}
	return nil
}

// assign puts the next chunk in s, where fail will find it, unless the run has already failed.
func (f *feeder) assign(s *slot) *Chunk {
	f.noteCancellation()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err != nil {
		return nil
	}
	s.seq = f.chunks
	return f.newChunk(s, f.chunks)
}

// fill runs all the sources on c at the same time, and reports whether that made a chunk. A chunk
// that it made may have been given up.
func (f *feeder) fill(c *Chunk) bool {
	together(len(f.inlets), func(i int) {
		in := f.inlets[i]
		in.fill(c)
		if in.piece == nil && in.failure != nil {
			f.failChunk(c, in.name, lasting{in.failure})
		}
	})
	short := slices.IndexFunc(f.inlets, func(in *inlet) bool { return in.piece == nil })
	long := slices.IndexFunc(f.inlets, func(in *inlet) bool { return in.piece != nil })
	switch {
	case long < 0:
		return slices.ContainsFunc(f.inlets, func(in *inlet) bool { return in.failure != nil })
	case c.ctx.Err() != nil || short < 0:
	case f.stopped():
		c.giveUp(errUnmatched)
	default:
		f.failChunk(c, f.inlets[short].name, lasting{fmt.Errorf("%w: %s has more chunks", io.ErrUnexpectedEOF, f.inlets[long].name)})
	}
	return true
}

// hasOpenGroup may wait for the items of FromEach to be loaded, since they may all be empty.
func (f *feeder) hasOpenGroup() bool {
	for _, l := range f.legs {
		if loader, ok := l.(*hostLeg); ok && !f.open && len(loader.inputs) == 0 {
			loader.leave.await(f.chunks)
			f.open = slices.Max(loader.offsets) > 0
		}
	}
	return f.open
}

// closeLast starts the last group's closing chunk.
func (f *feeder) closeLast() {
	if c := f.nextChunk(func() bool { return true }); c != nil {
		c.closing, c.last, c.key = true, true, f.inlets[0].key
		f.start(c)
	}
}

// An inlet is a source at work.
type inlet struct {
	*source
	run     *run
	meter   *meter
	offsets offsets
	history map[*stream][]byte // the overlap for the next chunk
	key     int64

	piece       *Filling // that it has given for the current chunk, or nil
	ended       bool
	interrupted bool  // it was ended by its context
	failure     error // which follows its last piece
}

func (r *run) newInlet(s *source, m *meter) *inlet {
	in := &inlet{source: s, run: r, meter: m, offsets: make(offsets, len(r.plan.streams)), history: map[*stream][]byte{}}
	for _, st := range s.streams {
		in.history[st] = make([]byte, st.overlap*st.elemSize)
	}
	return in
}

// hasMore reports whether the source may have a piece or a failure left to give.
func (in *inlet) hasMore() bool {
	if !in.ended && in.run.intake.Err() != nil && (in.buffered == nil || !in.buffered()) {
		in.ended, in.interrupted = true, true
	}
	return !in.ended || in.failure != nil
}

// fill asks the source for its piece of c.
func (in *inlet) fill(c *Chunk) {
	r := in.run
	if !in.hasMore() || in.ended {
		return
	}
	f := &Filling{Chunk: c, rooms: map[*stream][]byte{}, lengths: map[*stream]int{}}
	for _, s := range in.streams {
		end := s.capacity * s.elemSize
		f.rooms[s], c.part(s).offset = c.part(s).store.Host()[len(in.history[s]):end:end], in.offsets[s.index]
	}
	defer in.meter.begin(r.ctx, c)()
	var made piece
	filling := c.lend(func() (err error) {
		made, err = in.source.fill(r.intake, f)
		return err
	}, in.streams...)
	if !filling.Returns(r.intake, call.FillGrace) {
		in.ended, in.interrupted = true, true
		return
	}
	err := filling.Wait()
	switch panicked := errors.Is(err, call.ErrPanic); {
	case err == nil:
	case panicked:
		in.ended, in.failure = true, err
		return
	case err == io.EOF: //nolint:errorlint // an error that merely wraps it is a failure, as it is for io.Copy
		in.ended = true
	case r.intake.Err() != nil && errors.Is(err, r.intake.Err()): // hasMore decides
	case r.stopped(): // the caller may close the input after Stop
		in.ended, in.interrupted = true, true
	default:
		in.ended, in.failure = true, err
	}
	if err == nil || slices.ContainsFunc(in.streams, func(s *stream) bool { return f.lengths[s] > 0 }) {
		in.accept(c, f, made)
	}
}

func (in *inlet) accept(c *Chunk, f *Filling, made piece) {
	in.piece = f
	if in.pieces == Grouped {
		in.key, c.key, c.closing = f.Key, f.Key, f.EndsGroup
	}
	if in.settles {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.pieces = append(c.pieces, made)
	}
}

// place makes the source's piece, or an empty one, its part of c. It reports whether that has elements.
func (in *inlet) place(c *Chunk) bool {
	bytes := 0
	for _, s := range in.streams {
		n, history := 0, in.history[s]
		if in.piece != nil {
			n = in.piece.lengths[s]
		}
		if held := c.part(s).store; held != nil {
			copy(held.Host(), history)
			copy(history, held.Host()[n*s.elemSize:])
			c.fill(s, s.overlap+n)
		}
		in.offsets.advance(c, s)
		bytes += n * s.elemSize
	}
	in.piece = nil
	in.meter.count(bytes)
	return bytes > 0
}
