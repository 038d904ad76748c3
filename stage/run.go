package stage

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"

	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/stage/internal/bridge"
	"github.com/clflow/clflow/stage/internal/call"
)

// A run is a pipeline at work. A feeder has the sources fill vacant slots; behind a Merge, each has its own. Each chunk then gets
// a goroutine of its own, carry, which takes it the rest of the way:
//
//	vacant -> feed -> phase -> Go stage -> ... -> phase -+-> sink -+-> settle -> vacant
//	                                                     +-> sink -+
//
// Each of these has a turn, which lets the chunks through in order. A chunk that is given up still goes
// the whole way, to pass the turns on, and does nothing else. The only back-pressure is feed's wait for a slot.
//
// A chunk's parts and its slot's stores have one owner at a time, and so need no lock:
//
//	owner         from                    may
//	feed          taking the slot         let each source fill its own part, and its store's host memory
//	carry         its start               do anything: only it starts commands, and replaces stores
//	user code     a call by either        use what it is lent. The caller waits, so it stays the owner
//	the sinks     the end of the phases   only read, all at once. A Batch does so until it is released
//	execute       the end of every carry  free the stores
//
// Parts never change once the sinks have them. A call is left behind only when the slot will not be filled
// again, and keeps the host memory that it was lent: see store.Pinned.
type run struct {
	plan   *plan
	meters *meters

	ctx       context.Context // the caller's
	running   context.Context // ends with ctx, but at once when that is noticed
	cancel    context.CancelCauseFunc
	failed    context.Context // ends with running, or at the first failure that ends the run
	setFailed context.CancelFunc
	intake    context.Context // the sources' context: ends with failed, or on Stop
	endIntake context.CancelFunc

	slots   []*slot
	needs   []atomic.Int64 // by stream: part.needed of the last chunk to finish
	feeders []*feeder
	waker   *waker     // nil without a Group
	saver   *saver     // nil without a Checkpoint
	whole   *partition // of input that has none, and of closing chunks
	uploads *uploads

	loaders    []*hostLeg   // of FromEach
	admitting  turn         // nil unless chunks may have to wait for room
	legs       []runningLeg // the plan's
	sinkTurns  []turn
	verdicts   turn // passed when a chunk's sinks have returned and OnError has been asked about it
	settleTurn turn
	delivered  chan struct{} // closed when every chunk has passed verdicts
	working    sync.WaitGroup

	// stepping is held from a phase's first step function until its commands are started, and rejecting during
	// OnReject. Both may wait, and a goroutine that waited for a Mutex meanwhile would stop synctest's clock.
	stepping, rejecting *semaphore.Weighted
	sharing             sharing

	hasVars, closedGroup atomic.Bool // see inheritVars

	mu       sync.Mutex
	chunks   int64  // started so far
	barriers int64  // among them
	latest   *Chunk // the last of the others
	key      int64  // of that
	open     bool   // elements have come since the last closing chunk
	hadEnded bool   // and none has since an earlier run reached the end of the input
	keptVars vars   // of chunk keptSeq
	keptSeq  int64
	watched  map[*bridge.Partition]bool // those that Groups may wait for
	err      error
	failedAt int64 // the chunk that err is about
	loss     error // of input at Stop, which does not keep the rest from being delivered
}

// A runningLeg is a leg at work.
type runningLeg interface {
	visit(*Chunk)
	save(barrier *Chunk)
	counters() []counter
}

func newRun(ctx context.Context, p *plan) *run {
	r := &run{
		plan: p, meters: newMeters(p), ctx: ctx, delivered: make(chan struct{}), needs: make([]atomic.Int64, len(p.streams)),
		stepping: semaphore.NewWeighted(1), rejecting: semaphore.NewWeighted(1), whole: new(partition), uploads: newUploads(),
	}
	r.running, r.cancel = context.WithCancelCause(ctx)
	r.failed, r.setFailed = context.WithCancel(r.running)
	r.intake, r.endIntake = context.WithCancel(r.failed)
	for _, c := range p.crews {
		r.feeders = append(r.feeders, r.newFeeder(c))
	}
	if len(p.groups) > 0 {
		r.waker = r.newWaker()
		r.watchPartitions()
	}
	if p.saves() {
		r.saver = r.newSaver()
	}
	for _, s := range p.sources {
		if s.load != nil {
			r.loaders = append(r.loaders, r.newHostLeg(s.load))
		}
	}
	for _, l := range p.legs {
		if l.host != nil {
			r.legs = append(r.legs, r.newHostLeg(l.host))
		} else {
			r.legs = append(r.legs, r.newPhase(l))
		}
	}
	for range p.sinks {
		r.sinkTurns = append(r.sinkTurns, r.newTurn())
	}
	r.verdicts = r.newTurn()
	r.settleTurn = r.newTurn()
	return r
}

func (r *run) execute() (Stats, error) {
	defer r.cancel(nil)
	defer flow.BeginSpan(r.ctx, "pipeline", "run "+uuid.NewString())()

	opened, err := r.setUp()
	finishProgress := r.reportProgress()
	if err != nil || r.noteCancellation() {
		if err != errStopped { //nolint:errorlint // nothing wraps it
			r.fail(0, err)
		}
		closeSinks(r.plan.sinks)
	} else {
		r.feed()
		for i, s := range r.plan.sinks {
			r.working.Go(func() {
				r.sinkTurns[i].await(r.chunks)
				s.close()
			})
		}
		r.verdicts.await(r.chunks)
		close(r.delivered)
		r.working.Wait()
	}
	if r.saver != nil {
		r.saver.close()
	}
	if err := cmp.Or(closeOutputs(opened), closeSources(r.plan.sources)); err != nil {
		r.fail(r.chunks, err)
	}
	for _, s := range r.slots {
		s.free()
	}
	for _, s := range r.plan.states {
		s.free()
	}
	for _, s := range r.plan.steps {
		if s.Close != nil {
			r.closeOperator(s)
		}
	}
	r.uploads.freeAll()
	stats := finishProgress()
	r.mu.Lock()
	defer r.mu.Unlock()
	return stats, cmp.Or(r.err, r.loss)
}

// setUp does all that comes before reading, and changes no output until nothing else can be refused. It returns those that must be closed.
func (r *run) setUp() (opened []*output, _ error) {
	steps := []func() error{r.prepare, r.allocate}
	if r.saver != nil {
		steps = []func() error{r.saver.load, r.prepare, r.saver.restore, r.allocate}
	}
	for _, step := range steps {
		if r.noteCancellation() {
			return nil, nil
		}
		if err := step(); err != nil {
			return nil, err
		}
	}
	if r.noteCancellation() {
		return nil, nil
	}
	return r.begin()
}

func (r *run) closeOperator(s *step) {
	if err := call.Start(func() error { s.Close(); return nil }).Wait(); err != nil {
		r.fail(r.chunks, fmt.Errorf("stage: step %q: %w", s.Name, err))
	}
}

// carry takes a filled chunk to the end, and frees its slot for another.
func (r *run) carry(c *Chunk) {
	s, delivered, freed := c.slot, c.slot.delivered, c.slot.freed
	r.inheritVars(c)
	for _, loader := range r.loaders {
		loader.visit(c)
	}
	giveBack := r.admit(c)
	for _, l := range r.legs {
		l.visit(c)
	}
	r.keepVars(c)
	for _, e := range c.editions {
		r.uploads.unpin(e)
	}
	s.feeder.pacer.finish(s)
	if c.ctx.Err() == nil {
		s.meter.count(0)
	}
	r.deliver(c)
	giveBack() // not after the Batches: their receiver may keep one until it has the next
	close(delivered)
	r.settle(c)
	if c.awaitBatches(r.delivered) && s.ctx.Err() == nil {
		c.shrink()
		s.feeder.vacant <- s
	}
	close(freed)
}

// takeStepping cannot fail, and need not: step functions are never left behind.
func (r *run) takeStepping() { _ = r.stepping.Acquire(context.Background(), 1) }

// deliver hands c to all the sinks at once, and waits until they have returned.
func (r *run) deliver(c *Chunk) {
	sinks := r.plan.sinks
	delivered := make([]bool, len(sinks))
	c.batches = make([]<-chan struct{}, len(sinks))
	c.lent.Store(&r.plan.lentToSinks)
	together(len(sinks), func(i int) {
		r.sinkTurns[i].take(c.seq)
		// No sink gets the next chunk until all are done with one that is given up.
		delivered[i] = r.live(c) && r.deliverTo(i, c) && c.ctx.Err() == nil
		if delivered[i] {
			r.sinkTurns[i].pass(c.seq)
		}
	})
	if !c.failed.Load() {
		r.verdicts.take(c.seq)
	}
	r.verdicts.pass(c.seq)
	if c.reached.Load() == int32(len(sinks)) && (len(sinks) > 0 || r.live(c)) {
		r.meters.finish(time.Since(c.filled))
	}
	for i := range sinks {
		if !delivered[i] {
			r.sinkTurns[i].pass(c.seq)
		}
	}
}

func (r *run) deliverTo(i int, c *Chunk) bool {
	s, m := r.plan.sinks[i], r.meters.sinks[i]
	var err error
	c.batches[i], err = s.deliver(c, m.begin(r.ctx, c))
	if err != nil {
		r.failChunk(c, m.name, err)
		return false
	}
	m.count(c.part(s.streams[0]).length * s.streams[0].elemSize)
	c.reached.Add(1)
	return true
}

// awaitBatches reports whether c's Batches are released before giveUp is closed.
func (c *Chunk) awaitBatches(giveUp <-chan struct{}) bool {
	for _, released := range c.batches {
		if released != nil {
			select {
			case <-released:
			case <-giveUp:
				return false
			}
		}
	}
	return true
}

func blame(stage string, c *Chunk, err error) error {
	return fmt.Errorf("stage: %s, %s: %w", stage, c.label, err)
}

// together calls fn with each number below n at the same time, and waits for them all.
func together(n int, fn func(i int)) {
	var others sync.WaitGroup
	for i := 1; i < n; i++ {
		others.Go(func() { fn(i) })
	}
	if n > 0 {
		fn(0)
	}
	others.Wait()
}

// A turn lets chunks through one at a time, in order. It has a channel for each that can be waiting.
type turn []chan struct{}

func (r *run) newTurn() turn {
	t := make(turn, r.plan.slots+1)
	for i := range t {
		t[i] = make(chan struct{}, 1)
	}
	t.pass(-1)
	return t
}

// take waits until chunk seq-1 has passed.
func (t turn) take(seq int64) { <-t[seq%int64(len(t))] }

func (t turn) pass(seq int64) { t[(seq+1)%int64(len(t))] <- struct{}{} }

// await waits until the first n chunks have passed. Chunk n must not have been started.
func (t turn) await(n int64) {
	t.take(n)
	t.pass(n - 1)
}
