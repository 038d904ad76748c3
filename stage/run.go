package stage

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/clflow/clflow/flow"
)

const progressInterval = 100 * time.Millisecond

// A run is a pipeline at work. Each stage has a goroutine, and slots go round between them:
//
//	free -> feed -> filled -> submit -+-> collect (a goroutine for each chunk) -+-> [acknowledge] -> free
//	                                  +-> drain (a goroutine for each sink) ----+
//
// Every channel has room for all the slots, so no send blocks, and the only back-pressure is feed's
// wait for a free slot. A chunk that is given up still goes the whole way, and each stage skips it.
type run struct {
	*Pipeline
	ctx    context.Context
	meters *meters
	slots  []*slot
	free   chan *slot
	idle   []*slot // taken from free by feed, and not yet wanted
	pacer  *pacer
	stages sync.WaitGroup

	failed    context.Context // ends at the first failure, or with ctx
	setFailed context.CancelFunc
	intake    context.Context // the sources' context: ends with failed, or on Stop
	endIntake context.CancelFunc

	mu       sync.Mutex
	err      error
	failedAt int64 // the chunk that err is about
}

func newRun(ctx context.Context, p *Pipeline) *run {
	r := &run{Pipeline: p, ctx: ctx, meters: newMeters(p), pacer: newPacer(p), free: make(chan *slot, p.slotCount())}
	r.failed, r.setFailed = context.WithCancel(ctx)
	r.intake, r.endIntake = context.WithCancel(r.failed)
	return r
}

func (r *run) execute() (Stats, error) {
	defer r.setFailed()
	defer flow.BeginSpan(r.ctx, "pipeline", "run "+uuid.NewString())()

	err := r.allocate()
	finishProgress := r.reportProgress()
	if err != nil {
		r.fail(0, err)
		r.closeSinks()
	} else {
		r.startStages()
		r.stages.Wait()
	}
	for _, s := range r.slots {
		s.free()
	}
	stats := finishProgress()
	return stats, r.err
}

func (r *run) startStages() {
	var followers []chan *Chunk
	follow := func(stage func(<-chan *Chunk)) {
		chunks := make(chan *Chunk, len(r.slots))
		followers = append(followers, chunks)
		r.stages.Go(func() { stage(chunks) })
	}
	for i, s := range r.sinks {
		follow(func(chunks <-chan *Chunk) { r.drain(s, &r.meters.sinks[i], chunks) })
	}
	if len(r.after) > 0 {
		follow(r.acknowledge)
	}
	filled := make(chan *Chunk, len(r.slots))
	r.stages.Go(func() { r.submit(filled, followers) })
	r.stages.Go(func() { r.feed(filled) })
	r.stages.Go(r.watchStop)
}

// drain hands the chunks to one sink.
func (r *run) drain(s *sink, m *meter, chunks <-chan *Chunk) {
	defer s.close()
	for c := range chunks {
		<-c.computed
		if r.live(c) {
			data := c.store(s.stream).host()[:c.part(s.stream).length*s.stream.elemSize]
			if err := s.deliver(c, data, m.begin(r.ctx, c)); err != nil {
				r.failChunk(c, m.name, err)
			} else {
				m.count(len(data))
			}
		}
		c.leave()
	}
}

// acknowledge calls the AfterSinks functions.
func (r *run) acknowledge(chunks <-chan *Chunk) {
	m := &r.meters.after
	for c := range chunks {
		c.visits.Wait()
		select {
		case <-c.released:
		case <-c.slot.ctx.Done():
		}
		end := m.begin(r.ctx, c)
		for _, fn := range r.after {
			var failure error
			if !r.live(c) {
				failure = context.Cause(c.slot.ctx)
			}
			if err := startCall(func() error { return fn(r.ctx, c, failure) }).wait(); err != nil {
				r.failChunk(c, m.name, err)
			}
		}
		end()
		if c.slot.ctx.Err() == nil {
			r.free <- c.slot
		}
	}
}

// reportProgress calls the Progress function until finish is called, which returns the final Stats.
func (r *run) reportProgress() (finish func() Stats) {
	if r.progress == nil {
		return r.meters.snapshot
	}
	over := make(chan struct{})
	report := func(stats Stats) error {
		err := startCall(func() error { r.progress(stats); return nil }).wait()
		if err != nil {
			r.fail(stats.Chunks, fmt.Errorf("stage: progress: %w", err))
		}
		return err
	}
	ticking := startCall(func() error {
		ticker := time.NewTicker(progressInterval)
		defer ticker.Stop()
		for {
			select {
			case <-over:
				return nil
			case <-ticker.C:
			}
			if err := report(r.meters.snapshot()); err != nil {
				return err
			}
		}
	})
	return func() Stats {
		close(over)
		err := ticking.wait()
		stats := r.meters.snapshot()
		if err == nil {
			_ = report(stats) // recorded as the run's error
		}
		return stats
	}
}

// live reports whether c is still wanted. A stage that is told no skips the chunk, so this is where
// a cancellation becomes the run's error: one that comes too late to lose anything is none.
func (r *run) live(c *Chunk) bool {
	if c.slot.ctx.Err() == nil {
		return true
	}
	r.noteCancellation()
	return false
}

func (r *run) noteCancellation() (cancelled bool) {
	err := r.ctx.Err()
	if err == nil {
		return false
	}
	if cause := context.Cause(r.ctx); !errors.Is(cause, err) {
		err = fmt.Errorf("%w: %w", err, cause)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil {
		r.err = fmt.Errorf("stage: %w", err)
	}
	return true
}

func (r *run) failChunk(c *Chunk, stage string, err error) {
	if r.live(c) {
		r.fail(c.seq, fmt.Errorf("stage: %s, %s: %w", stage, c.label, err))
	}
}

// fail gives up chunk seq and all later ones. Stages work on different chunks at once, so an earlier
// chunk may yet fail. Its error then takes over, as if the chunks had gone through one at a time.
func (r *run) fail(seq int64, err error) {
	if r.noteCancellation() {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err != nil && r.failedAt <= seq {
		return
	}
	r.err, r.failedAt = err, seq
	for _, s := range r.slots {
		if s.seq >= seq {
			s.giveUp(err)
		}
	}
	r.setFailed()
}
