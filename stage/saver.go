package stage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/stage/internal/bridge"
	"github.com/clflow/clflow/stage/internal/call"
	"github.com/clflow/clflow/stage/internal/checkpoint"
)

// A saver makes the saves of a Checkpoint. Each has three steps, beside which later chunks go on:
//
//  1. A barrier passes between two chunks, and takes from each stage its state, and from each output the results so far.
//  2. One file, with all that, replaces the last. This is the commit.
//  3. The outputs get the results, and then the sources and AfterSinks are told of the chunks.
//
// A run that resumes repeats the third, so the file also has where each output stood before it.
type saver struct {
	*run
	folder   *checkpoint.Folder
	loaded   []checkpoint.Section // until their results are delivered
	declared []savedPart
	resumes  bool
	refusal  error // the first error of a source's Settle, or of AfterSinks
	broken   error // a save has failed, so no later one may replace the results that it had
	// The last barrier must start while another may still wait for a Batch, whose receiver may wait for the channel to close.
	timedSlot, lastSlot *slot
	ticking             sync.WaitGroup
	gate                gate          // is shut while the sources must wait for the next barrier
	changed             chan struct{} // has a value if isDirty or piled has changed since the last look

	// These are guarded by the settle turn.
	ledger  ledger
	unsaved []settlement
	isSound bool // no chunk so far has lost input

	mu      sync.Mutex
	isDirty bool // the next save would differ from the last
	piled   int  // the bytes of results that wait for it
	limit   int  // of those
}

const (
	// Results may pile up to the size of the state, so that saving that costs no more than saving them.
	leastPile = 32 << 20
	// chunkWeight is about what it takes to keep a chunk for AfterSinks.
	chunkWeight = 2 << 10
)

func (r *run) newSaver() *saver {
	return &saver{run: r, changed: make(chan struct{}, 1), isSound: true, limit: leastPile, ledger: ledger{Counts: map[string]int64{}}}
}

// note is told that something has changed, and how many more bytes wait for the next save.
func (s *saver) note(piled int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	wasDirty := s.isDirty
	s.isDirty = true
	s.piled += piled
	if s.piled >= s.limit {
		s.gate.set(true)
	}
	if s.gate.isShut() || !wasDirty {
		select {
		case s.changed <- struct{}{}:
		default:
		}
	}
}

// tick saves until the intake ends.
func (s *saver) tick() {
	for s.awaitDue() {
		c := s.startBarrier(s.timedSlot)
		if c == nil {
			return
		}
		s.save(c)
	}
}

// awaitDue counts from the end of the last save, so that a slow one leaves time for the work.
func (s *saver) awaitDue() bool {
	timer := time.NewTimer(s.plan.every)
	defer timer.Stop()
	for isTime := false; s.intake.Err() == nil; {
		s.mu.Lock()
		isDue := s.gate.isShut() || isTime && s.isDirty
		s.mu.Unlock()
		if isDue {
			if s.waker != nil {
				s.waker.repaid.await(s.intake)
			}
			return true
		}
		select {
		case <-timer.C:
			isTime = true
		case <-s.changed:
		case <-s.intake.Done():
		}
	}
	return false
}

// finish follows the last chunk, and does not wait for the last save.
func (s *saver) finish() {
	c := s.startBarrier(s.lastSlot)
	s.working.Go(func() {
		s.ticking.Wait()
		if c != nil {
			s.save(c)
		}
	})
}

// save waits for a barrier, and does the other two steps.
func (s *saver) save(c *Chunk) {
	b := c.barrier
	<-b.passed
	if !b.isComplete {
		return // the run is failing, or another barrier follows
	}
	defer flow.BeginSpan(s.ctx, "checkpoint", "save")()
	if s.broken == nil {
		s.broken = s.commit(b, c.slot == s.lastSlot)
	}
	if s.broken != nil {
		s.failAll(s.broken)
	}
	s.tellAll(b.unsaved, s.broken)
}

func (s *saver) commit(b *barrier, isLast bool) error {
	sections, size, err := s.sectionsOf(b)
	if err != nil {
		return s.blame(err)
	}
	s.mu.Lock()
	s.limit = max(size, leastPile)
	s.mu.Unlock()
	if b.isDirty || s.hasStaleResults() {
		err = s.write(sections, b.results)
	}
	if err != nil || len(b.results) == 0 {
		return err
	}
	if err := s.deliver(s.failed, sections, b.results); err != nil {
		return err
	}
	// Until a save has no results, a run that resumes cannot tell a delivery that was cut from an output that has been changed.
	if isLast {
		return s.write(sections, nil)
	}
	s.note(0)
	return nil
}

// deliver takes the sections that were saved with the results, and uses those up.
func (s *saver) deliver(ctx context.Context, sections []checkpoint.Section, results map[*output][][]byte) error {
	for _, o := range s.plan.outputs {
		err := o.deliver(ctx, results[o])
		if _, isRevised := errors.AsType[bridge.RevisedError](err); isRevised && o.notePosition() == nil {
			err = errors.Join(err, s.write(sections, results))
		}
		if err != nil {
			return err
		}
		delete(results, o)
	}
	return nil
}

// sectionsOf returns them without those of the outputs, and their size.
func (s *saver) sectionsOf(b *barrier) (sections []checkpoint.Section, size int, _ error) {
	for _, part := range s.declared {
		section := checkpoint.Section{Name: part.name, Declaration: part.declaration}
		if snapshot := b.snapshots[part.name]; snapshot != nil {
			err := call.Start(func() (err error) { section.Data, err = snapshot(); return err }).Wait()
			if err != nil {
				return nil, 0, fmt.Errorf("saving %s: %w", part.name, err)
			}
		}
		size += sizeOf(section.Data)
		sections = append(sections, section)
	}
	return sections, size, nil
}

func sizeOf(pieces [][]byte) (size int) {
	for _, piece := range pieces {
		size += len(piece)
	}
	return size
}

// write adds to the sections where each output stands, and the results that follow there.
func (s *saver) write(sections []checkpoint.Section, results map[*output][][]byte) error {
	for _, o := range s.plan.outputs {
		i := slices.IndexFunc(sections, func(section checkpoint.Section) bool { return section.Name == o.name })
		sections[i].Data = append([][]byte{o.position}, results[o]...)
		o.isStale = len(results[o]) > 0
	}
	return s.blame(s.folder.Save(sections))
}

// hasStaleResults reports whether the last save has results that have since been delivered.
func (s *saver) hasStaleResults() bool {
	for _, o := range s.plan.outputs {
		if o.isStale {
			return true
		}
	}
	return false
}

// deliverOwed repeats the third step of the save from which the run resumes.
func (s *saver) deliverOwed() error {
	sections, owed := s.loaded, map[*output][][]byte{}
	for _, o := range s.plan.outputs {
		if len(o.owed) > 0 {
			owed[o], o.owed = o.owed, nil
			s.note(0)
		}
	}
	s.loaded = nil
	return s.deliver(s.running, sections, owed)
}

// tellAll takes why the chunks are not saved, or nil. Once a call has failed, the later chunks are told that.
func (s *saver) tellAll(chunks []settlement, unsaved error) {
	for _, c := range chunks {
		s.tell(c.Chunk, func() error { return cmp.Or(c.failure, unsaved, s.refusal) }, func(err error) {
			s.refusal = cmp.Or(s.refusal, err)
			s.failAll(err)
		})
	}
}

// close tells the chunks that no save has covered why that is, and gives up the folder.
func (s *saver) close() {
	s.tellAll(s.unsaved, s.failure())
	if s.folder != nil {
		_ = s.folder.Close() // it is only a lock
	}
}
