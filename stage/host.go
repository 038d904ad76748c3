package stage

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/clflow/clflow/stage/internal/call"
)

// A HostOption configures a Go stage: [Host], [Visit], or the loading of [FromEach].
type HostOption func(*hostOptions)

type hostOptions struct {
	workers int
	reads   []Port
	flush   Flush
}

// Workers lets a Go stage work on n chunks at once, from 1 to 4096, as far as [Depth] allows. The default is
// one at a time, in order. Later stages get the chunks in order either way.
func Workers(n int) HostOption { return func(o *hostOptions) { o.workers = n } }

// Reads lets the function of [Host] or [Visit] see s beside its input, through [Stream.Data].
func Reads[T any](s *Stream[T]) HostOption {
	return func(o *hostOptions) { o.reads = append(o.reads, s) }
}

// Closing has each group end with a closing chunk, as [Emit] does. A Go stage that holds elements
// back can then flush them when [Chunk.EndsGroup] is true.
func Closing() HostOption { return func(o *hostOptions) { o.flush = AtGroupEnds } }

// hostFunc calls a Go stage, and returns its output if it has one. dst is the host memory of that, or nil.
type hostFunc func(ctx context.Context, c *Chunk, dst []byte) (loaded, error)

// Host adds a stage in Go between device steps, and returns the stream of its results, which may have any length.
//
// fn is called with every chunk, empty ones too. It appends to dst, which is empty, and returns it, or part of
// in, or any slice that it gives up. in is lent and read-only, and fn must keep neither it nor dst. ctx, and
// calls that are left behind, are as for [ToFunc].
//
// Steps that are declared after a Go stage begin a new phase. Their functions are called when the chunk
// has passed the stage, so they see the lengths and the Vars that it set.
func Host[I, O any](
	in *Stream[I], name string, fn func(ctx context.Context, c *Chunk, in []I, dst []O) ([]O, error), opts ...HostOption,
) *Stream[O] {
	p := in.pipeline
	out := NewStream[O](p, AnyLength)
	p.addStep(p.newHostStep(name, []Port{in}, []Port{out}, opts, func(ctx context.Context, c *Chunk, dst []byte) (loaded, error) {
		results, err := fn(ctx, c, in.elements(c), out.emptyRoom(dst))
		if err != nil {
			return loaded{}, err
		}
		return out.loadOf(c, results, dst)
	}), fn != nil)
	return out
}

// Visit adds a Go stage that only looks at each chunk of in, to check it, say, or to set a [Var] for later
// steps. It is otherwise like [Host].
func Visit[T any](in *Stream[T], name string, fn func(ctx context.Context, c *Chunk, data []T) error, opts ...HostOption) {
	p := in.pipeline
	p.addStep(p.newHostStep(name, []Port{in}, nil, opts, func(ctx context.Context, c *Chunk, _ []byte) (loaded, error) {
		return loaded{}, fn(ctx, c, in.elements(c))
	}), fn != nil)
}

func (p *Pipeline) newHostStep(name string, in, out []Port, opts []HostOption, fn hostFunc) *step {
	o := hostOptions{workers: 1}
	configure(p, name, &o, opts)
	switch {
	case o.workers < 1 || o.workers > maxDepth:
		p.Refuse("%s: Workers(%d): the number must be from 1 to %d", name, o.workers, maxDepth)
	case in == nil && len(o.reads) > 0:
		p.Refuse("%s: Reads is for Host and Visit, since a source comes before all streams", name)
	}
	s := p.newStep(Operator{Name: name, Reads: slices.Concat(in, o.reads), Writes: out, Flush: o.flush})
	s.workers = max(o.workers, 1)
	s.host = fn
	for _, input := range s.inputs {
		input.hostReads = true
	}
	for _, output := range s.outputs {
		output.hostFills = true
		output.addOwnText()
	}
	return s
}

// A hostLeg runs a Go stage.
type hostLeg struct {
	*step
	run          *run
	meter        *meter
	enter, leave turn
	idle         *semaphore.Weighted // workers
	offsets      offsets             // guarded by leave
}

func (r *run) newHostLeg(s *step) *hostLeg {
	return &hostLeg{
		step: s, run: r, meter: r.meters.hosts[s], enter: r.newTurn(), leave: r.newTurn(),
		idle: semaphore.NewWeighted(int64(s.workers)), offsets: make(offsets, len(r.plan.streams)),
	}
}

func (h *hostLeg) visit(c *Chunk) {
	r := h.run
	h.enter.take(c.seq)
	_ = h.idle.Acquire(context.Background(), 1) // the calls that it waits for end, or are left behind
	h.enter.pass(c.seq)
	awaitTurn := sync.OnceFunc(func() { h.leave.take(c.seq) })
	if r.live(c) {
		c.reach(h.step)
		end := h.meter.begin(r.ctx, c)
		c.caller.Store(&caller{stage: h.Name, awaitTurn: awaitTurn})
		err := h.work(c)
		c.caller.Store(nil)
		end()
		if err != nil {
			r.failChunk(c, h.meter.name, err)
		}
	}
	h.idle.Release(1)
	awaitTurn()
	for _, output := range h.outputs {
		h.offsets.advance(c, output)
		h.meter.count(c.part(output).length * output.elemSize)
	}
	h.leave.pass(c.seq)
}

func (h *hostLeg) work(c *Chunk) error {
	var dst []byte
	var result loaded
	if len(h.outputs) > 0 && c.part(h.outputs[0]).store != nil {
		dst = c.part(h.outputs[0]).store.Host()
	}
	c.lent.Store(&h.inputs)
	running := c.lend(func() (err error) {
		defer c.lent.Store(nil)
		result, err = h.host(c.ctx, c, dst)
		return err
	}, slices.Concat(h.inputs, h.outputs)...)
	if err := running.Result(c.slot.ctx, call.FuncGrace); err != nil || len(h.outputs) == 0 {
		return err
	}
	if len(h.inputs) > 0 || c.slot.allowance == nil {
		return c.take(result)
	}
	c.loads = append(c.loads, result) // for admit
	part := c.part(result.stream)
	part.length = len(result.rows) / result.stream.elemSize
	part.extent = part.length
	return nil
}
