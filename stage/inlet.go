package stage

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/clflow/clflow/stage/internal/call"
	"github.com/clflow/clflow/stage/internal/cut"
)

// An inlet is a source at work.
type inlet struct {
	*source
	run     *run
	meter   *meter
	offsets offsets
	history map[*stream][]byte // the overlap for the next chunk
	ahead   []byte             // see lockstep
	book    book               // guarded by the settle turn

	piece       *Filling // that it has given for the current chunk, or nil
	ended       bool
	interrupted bool      // it was ended by its context
	failure     error     // which follows its last piece
	waiting     cut.Watch // for Fill
}

func (r *run) newInlet(s *source) *inlet {
	in := &inlet{source: s, run: r, meter: r.meters.sources[s.index], offsets: make(offsets, len(r.plan.streams)),
		history: map[*stream][]byte{}}
	in.book = newBook()
	for _, st := range s.streams {
		in.history[st] = make([]byte, st.overlap*st.elemSize)
	}
	return in
}

// hasMore reports whether the source may have a piece or a failure left to give.
func (in *inlet) hasMore() bool {
	if !in.ended && in.run.intake.Err() != nil && !in.holdsInput() {
		in.ended, in.interrupted = true, true
	}
	return !in.ended || in.failure != nil || len(in.ahead) > 0
}

func (in *inlet) holdsInput() (holds bool) {
	if in.buffered != nil && in.run.failed.Err() == nil {
		in.failure = call.Start(func() error { holds = in.buffered(); return nil }).Wait()
	}
	return holds
}

func (in *inlet) isQuiet(partition string) (quiet bool) {
	if in.quiet == nil {
		return in.waiting.Quiet(partition)
	}
	err := call.Start(func() error { quiet = in.quiet(partition); return nil }).Wait()
	if err != nil {
		in.run.fail(0, fmt.Errorf("stage: %s: %w", in.name, err))
	}
	return quiet
}

// isTracked reports whether its positions matter.
func (in *inlet) isTracked() bool { return in.settles || in.run.saver != nil }

// hasFailed reports whether all that the source gave before its failure has gone into chunks.
func (in *inlet) hasFailed() bool { return in.failure != nil && in.piece == nil && len(in.ahead) == 0 }

func (in *inlet) newFilling(c *Chunk) *Filling {
	f := &Filling{Chunk: c, inlet: in, rooms: map[*stream][]byte{}, lengths: map[*stream]int{}}
	for _, s := range in.streams {
		part, end := c.part(s), s.capacity*s.elemSize
		f.rooms[s], part.offset = part.store.Host()[len(in.history[s]):end:end], in.offsets[s.index]
	}
	return f
}

// fill asks the source for its piece of c.
func (in *inlet) fill(c *Chunk) {
	r := in.run
	in.piece = nil
	if !in.hasMore() || in.ended {
		return
	}
	defer in.meter.begin(r.ctx, c)()
	in.waiting.Begin()
	defer in.waiting.End()
	f := in.newFilling(c)
	filling := c.lend(func() error { return in.source.fill(r.intake, f) }, in.streams...)
	if !filling.Returns(r.intake, call.FillGrace) {
		in.ended, in.interrupted = true, true
		r.reportLoss(fmt.Errorf("stage: %w: %s did not return after Stop and was left behind, so what it has read is not delivered",
			io.ErrUnexpectedEOF, in.name))
		return
	}
	err := filling.Wait()
	in.noteEnd(err)
	if f.verdict != nil {
		in.ended, in.failure = true, f.verdict
	}
	committed := f.hasElements() || len(f.passedOver) > 0 && in.isTracked() || f.EndsPartition
	if err == nil && f.verdict == nil || committed && !errors.Is(err, call.ErrPanic) {
		in.piece = f
	}
}

// noteEnd takes what Fill has returned.
func (in *inlet) noteEnd(err error) {
	switch intake := in.run.intake; {
	case err == nil:
	case errors.Is(err, call.ErrPanic):
		in.ended, in.failure = true, err
	case err == io.EOF: //nolint:errorlint // an error that merely wraps it is a failure, as it is for io.Copy
		in.ended = true
	case intake.Err() != nil && errors.Is(err, intake.Err()): // hasMore decides
	case in.run.stopped(): // the caller may close the input after Stop
		in.ended, in.interrupted = true, true
		if holds := in.holdsInput(); holds {
			in.run.reportLoss(fmt.Errorf("stage: %s failed after Stop, so the rest of what it has read is not delivered: %w", in.name, err))
		}
	default:
		in.ended, in.failure = true, err
	}
}

// place makes the source's piece, or an empty one, its part of c. It reports whether that has elements.
func (in *inlet) place(c *Chunk) bool {
	f, bytes := in.piece, 0
	in.piece = nil
	if f == nil {
		f = new(Filling)
	} else {
		in.describe(c, f)
	}
	for _, s := range in.streams {
		n, history, host := f.lengths[s], in.history[s], c.part(s).store.Host()
		copy(host, history)
		copy(history, host[n*s.elemSize:])
		c.fill(s, s.overlap+n)
		if s.queue != nil {
			records, err := s.queue.pop(n, host)
			c.loads = append(c.loads, records)
			c.flaw = cmp.Or(c.flaw, err)
		}
		in.offsets.advance(c, s)
		bytes += n * s.elemSize
	}
	if in.run.saver != nil {
		in.mark(f)
	}
	in.meter.count(bytes)
	return bytes > 0
}

// describe gives the chunk what the source has said of its piece.
func (in *inlet) describe(c *Chunk, f *Filling) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if in.pieces == keyedPieces {
		c.key, c.closing = f.key, f.endsGroup
	}
	if c.partition == "" {
		c.partition = f.partition()
		c.disconnect = f.Disconnect
	}
	c.caughtUp = f.CaughtUp
	if f.cutShort {
		c.cutShort = f.verdict
	}
	if in.isTracked() {
		c.pieces = append(c.pieces, f)
	}
}

// partition returns the piece's. Behind a Merge, a source that names none is one.
func (f *Filling) partition() string {
	if f.Partition == "" && len(f.inlet.run.plan.crews) > 1 {
		return f.inlet.name
	}
	return f.Partition
}
