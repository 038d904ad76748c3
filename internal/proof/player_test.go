package proof

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/clsim"
	"github.com/clflow/clflow/internal/simtest"
)

// rig is what the players of one program share.
type rig struct {
	program
	sim      *clsim.Sim
	devices  [2]*clmem.Device
	programs [2]*flow.Program
}

// player carries a script out, with cells of type T, and keeps its history.
type player[T any] struct {
	*rig
	script
	history

	buffers   map[*memory]*clmem.Buffer[T]
	images    map[*memory]*clmem.Image[T]
	slices    map[*memory][]T
	pinned    []*clmem.Pinned[T]
	holdings  []*holding
	mapped    sync.Map // from a view to its slice
	receivers sync.WaitGroup
	over      chan struct{}
	refSalt   uint32
	races     int
	paused    bool
}

// maxRaces bounds the commands of racing jobs, since the model's search doubles with each.
const maxRaces = 8

func play[T any](ctx context.Context, r *rig, s script) error {
	p := &player[T]{
		rig: r, script: s, over: make(chan struct{}),
		buffers: map[*memory]*clmem.Buffer[T]{}, images: map[*memory]*clmem.Image[T]{}, slices: map[*memory][]T{},
	}
	if err := p.allocate(); err != nil {
		return err
	}
	if stats := p.sim.Stats(); p.failCall > 0 {
		p.sim.FailCall(stats.Calls + p.failCall)
	} else if p.failCommand > 0 {
		p.sim.FailCommand(stats.Commands + p.failCommand)
	}
	for _, a := range s.actions {
		p.act(ctx, a)
	}
	p.unmapAll()
	p.readAll(ctx)
	if err := errors.Join(p.finish(), p.judge()); err != nil {
		for _, m := range s.memories {
			err = fmt.Errorf("%w\n%s: %v on device %d, at %d in %s", err, m.name, m.dims, m.device, m.offset, m.root().name)
		}
		return err
	}
	return nil
}

// judge holds the history to the model, which knows no faults. A fault that was reported excuses all but a hang.
func (p *player[T]) judge() error {
	var reports []error
	hidden := false
	for _, j := range p.jobs {
		if j.Job != nil && !simtest.IsClosed(j.Done()) {
			return fmt.Errorf("%v never ended%s", j, p.upTo(len(p.events)))
		}
		if j.Job != nil {
			// A job names only its first failure.
			hidden = hidden || j.Err() != nil && len(j.commands) > 1
			reports = append(reports, j.Err())
		}
	}
	for _, h := range p.holdings {
		reports = append(reports, h.err)
	}
	for _, ev := range p.events {
		// What fails after Close has returned is only logged.
		hidden = hidden || ev.kind == doCloseDevice
		reports = append(reports, ev.err)
	}
	if p.faulty() {
		// Only Close can report a failure to release, or to bring a wrapped slice up to date.
		reports = append(reports, p.devices[0].Close(), p.devices[1].Close())
	}
	if hidden && p.faulty() || slices.ContainsFunc(reports, p.isFault) {
		return nil
	}
	return check(&p.history)
}

func (r *rig) faulty() bool { return r.sim.Stats().Faults > 0 }

func (r *rig) isFault(err error) bool {
	return r.faulty() && (simtest.Injected(err) || errors.Is(err, clmem.ErrDeviceLost))
}

func pick[T any](n int, from []T, fits func(T) bool) (chosen T, ok bool) {
	if from = slices.DeleteFunc(slices.Clone(from), func(x T) bool { return !fits(x) }); len(from) > 0 {
		return from[n%len(from)], true
	}
	return chosen, false
}

func (p *player[T]) act(ctx context.Context, a action) {
	switch a.kind {
	case doStart:
		p.start(ctx, a, nil)
	case doAgain:
		if j, ok := pick(a.pick, p.jobs, repeatable); ok {
			p.start(ctx, j.action, j.built)
		}
	case doReplay:
		if j, ok := pick(a.pick, p.jobs, func(j *job) bool { return j.packing == asGraph && repeatable(j) }); ok {
			replay := j.action
			replay.traced, replay.racing = a.traced, a.racing
			p.start(ctx, replay, j.built)
		}
	case doBorrow:
		p.settleBriefly()
		p.start(ctx, p.borrowing(a), nil)
	case doUnmap:
		if !slices.ContainsFunc(p.holdings, (*holding).held) {
			p.settleBriefly()
		}
		if h, ok := pick(a.pick, p.holdings, (*holding).held); ok {
			p.unmap(h)
		}
	case doCancel:
		p.cancelAtRest(a.pick)
	case doSettle:
		p.settle()
	case doPause:
		// With few MaxJobs, Start would wait for the paused device.
		p.paused = p.maxJobs == manyJobs
		p.sim.Pause(p.paused)
	case doStep:
		p.sim.Step(a.pick % 8)
		runtime.Gosched()
	case doCloseBuffer:
		m, _ := pick(a.pick, p.memories, isBuffer)
		p.record(event{kind: doCloseBuffer, memory: m}, p.buffers[m].Close)
	case doCloseDevice:
		if !slices.ContainsFunc(p.events, func(ev event) bool { return ev.kind == doCloseDevice }) {
			p.settle()
			p.record(event{kind: doCloseDevice}, p.devices[1].Close)
		}
	}
}

func repeatable(j *job) bool {
	return j.refusal == nil && j.kind == doStart && !slices.ContainsFunc(j.commands, func(c *command) bool { return c.kind == mapHeld })
}

func (h *holding) held() bool { return h.usable && !h.unmapped }

func (p *player[T]) settle() {
	p.paused = false
	p.sim.Pause(false)
	p.record(event{kind: doSettle}, func() error { simtest.Settle(); return nil })
	for _, h := range p.holdings {
		h.usable = h.delivered.Load()
	}
}

// settleBriefly is settle, after which a pause goes on.
func (p *player[T]) settleBriefly() {
	paused := p.paused
	p.settle()
	p.paused = paused
	p.sim.Pause(paused)
}

// cancelAtRest cancels when it is certain which commands the driver has had.
func (p *player[T]) cancelAtRest(n int) {
	p.settleBriefly()
	j, ok := pick(n, p.jobs, func(j *job) bool { return j.refusal == nil && (j.Job == nil || !simtest.IsClosed(j.Done())) })
	if !ok {
		return
	}
	p.record(event{kind: doCancel, job: j}, func() error { j.cancel(j.cause); return nil })
	if slices.ContainsFunc(j.commands, func(c *command) bool { return c.unclaimed }) {
		p.settleBriefly() // or an Unmap might overtake the cancellation
	}
}

func (p *player[T]) unmap(h *holding) {
	h.unmapped = true
	p.record(event{kind: doUnmap, job: h.job, index: h.index}, func() error { h.unmap(); return nil })
}

// borrowing turns the action's moves and fills into transfers with claimed mappings.
func (p *player[T]) borrowing(a action) action {
	claimed := func(h *holding) bool { return h.held() && h.gotSlice }
	// Read mappings of one allocation may share an address, and then a transfer borrows both.
	lends := func(h *holding) bool {
		return claimed(h) && h.dst.len() > 0 && !slices.ContainsFunc(p.holdings, func(other *holding) bool {
			return other != h && claimed(other) && shareCells(h.dst, other.dst)
		})
	}
	a.commands = slices.Clone(a.commands)
	for i, c := range a.commands {
		h, ok := pick(a.pick+i/2, p.holdings, lends)
		if ok && c.kind == hostFunc {
			a.commands[i] = c.borrowing(h)
		}
		if !ok || !isBuffer(c.dst.memory) || i > 0 && c.kind != move && c.kind != fill {
			continue
		}
		n, salt := min(h.dst.len(), c.dst.len()), int(c.salt)
		dst, src := slice(c.dst.memory, salt%(c.dst.memory.len()-n+1), n), slice(h.view, salt%(h.dst.len()-n+1), n)
		if h.writesDst() && salt%3 > 0 {
			dst, src = src, dst
		}
		a.commands[i] = &command{kind: move, dst: dst, src: src}
	}
	return a
}

// borrowing returns a function like c, one of whose slices is the mapping's.
func (c *command) borrowing(h *holding) *command {
	like, n := *c, min(h.dst.len(), c.dst.len())
	like.dst, like.src = slice(c.dst.memory, c.dst.origin[0], n), slice(h.view, 0, n)
	if h.writesDst() && c.salt%2 == 0 {
		like.dst, like.src = like.src, like.dst
	}
	return &like
}

type jobKey struct{}

func (p *player[T]) start(ctx context.Context, a action, built []flow.Command) *job {
	j := &job{action: a, built: built, startedAt: len(p.events), lastRunning: -1, firstDone: math.MaxInt}
	if j.racing = a.racing && p.races+len(a.commands) <= maxRaces; j.racing {
		p.races += len(a.commands)
	}
	j.cause = fmt.Errorf("%v was cancelled", j)
	if a.traced {
		ctx = flow.WithTrace(ctx, new(flow.Trace))
	}
	ctx, j.cancel = context.WithCancelCause(context.WithValue(ctx, jobKey{}, j))
	for i, c := range a.commands {
		view := &memory{name: fmt.Sprintf("mapping%d.%d", j.startedAt, i), kind: mappedSlice, dims: linear(c.dst.len())}
		j.holdings = append(j.holdings, &holding{command: c, job: j, index: i, view: view})
	}
	p.jobs = append(p.jobs, j)
	p.record(event{kind: doStart, job: j}, func() error {
		j.refusal = p.enter(ctx, j)
		return j.refusal
	})
	if j.racing {
		for range a.pick % 3 {
			runtime.Gosched()
		}
		j.cancel(j.cause)
	}
	return j
}

func (p *player[T]) enter(ctx context.Context, j *job) (err error) {
	if c := j.commands[0]; c.kind == mapHeld && j.throughMap {
		ch := flow.Map(ctx, p.region(c.dst), c.mode)
		// Map has no error of its own, so ask Start's question in another way.
		if _, err := flow.NewGraph(flow.MapTo(p.region(c.dst), c.mode, make(chan *flow.Mapping[T]))); err != nil {
			_, err = (<-ch).Claim()
			return err
		}
		p.receive(j.holdings[0], ch)
		return nil
	}
	if j.built == nil {
		if j.built, err = p.buildAll(j); err != nil {
			return err
		}
	}
	p.refSalt = j.saltOf(&command{byRef: true})
	j.Job, err = flow.Start(ctx, j.built...)
	p.refSalt = 0
	return err
}

// receive claims the mapping as soon as it comes, and does the command's work on it.
func (p *player[T]) receive(h *holding, ch <-chan *flow.Mapping[T]) {
	p.holdings = append(p.holdings, h)
	p.receivers.Go(func() {
		select {
		case m := <-ch:
			defer h.delivered.Store(true)
			if h.unmap = m.Unmap; h.unclaimed {
				return
			}
			var data []T
			if data, h.err = m.Claim(); h.err == nil {
				p.mapped.Store(h.view, data)
				visit(h, data)
			}
		case <-p.over:
		}
	})
}

func visit[T any](h *holding, data []T) {
	h.gotSlice, h.saw = true, make([]uint32, len(data))
	if h.readsDst() {
		h.saw = values(data)
	}
	for i := range data {
		if h.writesDst() {
			setCell(data, i, h.result(i, h.saw[i], 0, h.salt))
		}
	}
}

func (p *player[T]) unmapAll() {
	for p.settle(); slices.ContainsFunc(p.holdings, (*holding).held); p.settle() {
		for _, h := range p.holdings {
			if h.held() {
				p.unmap(h)
			}
		}
	}
}

// readAll reads each buffer, and cell by cell one that is spoiled. An image goes through the first buffer.
func (p *player[T]) readAll(ctx context.Context) {
	run := func(dst, src *region) *job {
		return p.start(ctx, action{commands: []*command{{kind: move, dst: dst, src: src}}}, nil)
	}
	read := func(m *memory) {
		j := run(slice(freshSlice(m.len()), 0, m.len()), slice(m, 0, m.len()))
		if p.settle(); j.Job != nil && j.Err() != nil && m.kind != sub {
			for i := range m.len() {
				run(slice(freshSlice(1), 0, 1), slice(m, i, 1))
			}
		}
	}
	for _, m := range p.memories {
		if isBuffer(m) && m.kind != temp {
			read(m)
		} else if m.kind == image {
			run(slice(p.memories[0], 0, m.len()), whole(m))
			read(p.memories[0])
		}
	}
	p.settle()
}

// finish closes the memory, and notes what the Go slices hold.
func (p *player[T]) finish() (err error) {
	close(p.over)
	p.receivers.Wait()
	for _, j := range p.jobs {
		j.cancel(nil)
	}
	for _, b := range p.buffers {
		b.Close()
	}
	for _, im := range p.images {
		err = errors.Join(err, im.Close())
	}
	simtest.Settle()
	for m, b := range p.buffers {
		if m.kind != temp && !simtest.IsClosed(b.Released()) {
			err = errors.Join(err, fmt.Errorf("%s was not released", m.name))
		}
	}
	for m, data := range p.slices {
		p.finals = append(p.finals, final{m, values(data)})
	}
	for _, block := range p.pinned {
		block.Close()
	}
	runtime.KeepAlive(p.holdings) // the collector must not unmap from outside the bubble
	return err
}
