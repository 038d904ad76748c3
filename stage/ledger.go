package stage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/clflow/clflow/stage/internal/bridge"
	"github.com/clflow/clflow/stage/internal/call"
	"github.com/clflow/clflow/stage/internal/checkpoint"
)

// The sources run ahead of a barrier. So each chunk carries where it leaves them, and that is entered when it has passed the sinks.

const ledgerSection = "run"

// A ledger is what a Checkpoint saves of the run as a whole.
type ledger struct {
	ID     string           // of the folder
	Counts map[string]int64 // by key: see counts.go
	Open   bool             // elements have come since the last closing chunk
	Ended  bool             // none has come since the end of the input
	Key    int64            // of the last group
}

func (l *ledger) restore(fields [][]byte) (err error) {
	*l, err = checkpoint.Restore[ledger](fields)
	if l.Counts == nil {
		l.Counts = map[string]int64{}
	}
	return err
}

// snapshot takes all the counts.
func (l *ledger) snapshot(counts map[string]int64) bridge.Snapshot {
	saved := *l
	saved.Counts = counts
	return checkpoint.Snapshot(saved)
}

// A book is what it saves of one source.
type book struct {
	Positions map[string][]byte        // by partition
	Open      map[string]openPartition // of the crew that it is the first of
	Began     int64                    // how many of those there have been
	Streams   []streamMark
}

// An openPartition is one that has not had its last chunk.
type openPartition struct {
	Order  int64
	Ending bool // its source has said that it ends
}

// A streamMark is what the run keeps of a source's stream between two pieces.
type streamMark struct {
	History []byte // as in inlet
	Records int64  // with those that were rejected
}

func newBook() book { return book{Positions: map[string][]byte{}, Open: map[string]openPartition{}} }

func (b *book) restore(fields [][]byte) error {
	saved, err := checkpoint.Restore[book](fields)
	maps.Copy(b.Positions, saved.Positions)
	maps.Copy(b.Open, saved.Open)
	b.Began, b.Streams = saved.Began, saved.Streams
	return err
}

func (b *book) snapshot() bridge.Snapshot {
	return checkpoint.Snapshot(book{maps.Clone(b.Positions), maps.Clone(b.Open), b.Began, b.Streams})
}

func (in *inlet) declaration() string {
	lines := []string{"positions of type " + in.positionType}
	for _, s := range in.streams {
		if s.declaration != "" {
			lines = append(lines, s.declaration)
		}
		if s.overlap > 0 {
			lines = append(lines, fmt.Sprintf("an Overlap of %d, of %s", s.overlap, checkpoint.Shape(s.goType)))
		}
	}
	return strings.Join(lines, "\n")
}

func (r *run) inletsInOrder() (all []*inlet) {
	for _, f := range r.feeders {
		all = append(all, f.inlets...)
	}
	slices.SortFunc(all, func(a, b *inlet) int { return a.index - b.index })
	return all
}

// mark notes in a piece where it leaves the source's streams.
func (in *inlet) mark(f *Filling) {
	for _, s := range in.streams {
		m := streamMark{History: slices.Clone(in.history[s])}
		if s.queue != nil {
			m.Records = *s.queue.count()
		}
		f.marks = append(f.marks, m)
		f.offsets = append(f.offsets, in.offsets[s.index])
	}
}

// enter notes a chunk that has passed the sinks, or has been given up with the given failure.
func (s *saver) enter(c *Chunk, failure error) {
	if failure != nil && c.failed.Load() && c.partitionStates < len(s.plan.partitioned) {
		s.fail(c.seq, blame("Checkpoint", c, fmt.Errorf("it was dropped, so the rest of its partition cannot be read: %w", failure)))
	}
	c.mu.Lock()
	s.isSound = s.isSound && c.cutShort == nil
	c.mu.Unlock()
	s.ledger.enter(c)
	if c.member != nil && c.member != s.whole {
		c.slot.feeder.inlets[0].book.enterPartition(c)
	}
	piled := c.piled.Load()
	if s.plan.hasSettlers && c.end == 0 && !c.extra {
		c.lent.Store(nil)
		s.unsaved = append(s.unsaved, settlement{c, failure})
		piled += chunkWeight
	}
	hasResults := slices.ContainsFunc(s.plan.sinks, func(to *sink) bool { return c.part(to.streams[0]).length > 0 })
	if !c.extra || c.finale != nil || hasResults {
		s.note(int(piled))
	}
}

func (l *ledger) enter(c *Chunk) {
	for _, piece := range c.pieces {
		in := piece.inlet
		if piece.position != nil {
			in.book.Positions[piece.Partition] = piece.position
		}
		in.book.Streams = piece.marks
		for i, s := range in.streams {
			l.Counts[s.key] = piece.offsets[i]
		}
	}
	if c.hasElements {
		l.Open, l.Ended, l.Key = true, false, c.key
	}
	l.Open = l.Open && !c.closing && c.finale == nil
	l.Ended = l.Ended || c.finale != nil
}

func (b *book) enterPartition(c *Chunk) {
	if c.end != 0 {
		delete(b.Open, c.member.name)
		return
	}
	p, isOpen := b.Open[c.member.name]
	if !isOpen {
		p.Order = b.Began
		b.Began++
	}
	p.Ending = slices.ContainsFunc(c.pieces, func(piece *Filling) bool { return piece.EndsPartition })
	b.Open[c.member.name] = p
}

// reopen puts the feeder where the checkpoint left it. Its partitions get their last chunks even if they have no more input.
func (f *feeder) reopen() error {
	b := &f.inlets[0].book
	byOrder := func(x, y string) int { return cmp.Compare(b.Open[x].Order, b.Open[y].Order) }
	for _, name := range slices.SortedFunc(maps.Keys(b.Open), byOrder) {
		if p := f.beginPartition(name); b.Open[name].Ending {
			f.queueEnd(p, Complete)
		}
	}
	for _, in := range f.inlets {
		for i, m := range in.book.Streams[:min(len(in.book.Streams), len(in.streams))] {
			s := in.streams[i]
			if len(m.History) != len(in.history[s]) {
				return fmt.Errorf("%s: %w: its Overlap has %d bytes", in.name, checkpoint.ErrDamaged, len(m.History))
			}
			copy(in.history[s], m.History)
			if s.queue != nil {
				*s.queue.count() = m.Records
			}
		}
	}
	return nil
}

func (r *run) resumeSources(ctx context.Context) error {
	for _, f := range r.feeders {
		for _, in := range f.inlets {
			if err := call.Start(func() error { return f.resume(ctx, in) }).Wait(); err != nil {
				return fmt.Errorf("stage: %s: %w", in.name, err)
			}
		}
	}
	return nil
}

// resume calls the user's code.
func (f *feeder) resume(ctx context.Context, in *inlet) error {
	if in.resume != nil {
		if err := in.resume(ctx, in.book.Positions); err != nil {
			return err
		}
	}
	if in.known == nil || in.pieces != Partitioned || !f.plan.endsPartitions {
		return nil
	}
	for _, name := range in.known() {
		if f.begun[name] == nil {
			f.beginPartition(name)
		}
	}
	return nil
}
