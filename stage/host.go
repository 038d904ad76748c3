package stage

import (
	"context"
	"slices"

	"github.com/clflow/clflow/stage/internal/call"
)

// A HostOption configures a Go stage: [Host], [Visit], or the loading of [FromEach].
type HostOption func(*hostOptions)

type hostOptions struct {
	workers int
	reads   []*stream
	closes  bool
}

// Workers lets a Go stage work on n chunks at once, from 1 to 4096, as far as [Depth] allows. The default is
// one at a time, in order. Later stages get the chunks in order either way.
func Workers(n int) HostOption { return func(o *hostOptions) { o.workers = n } }

// Reads lets the function of [Host] or [Visit] see s beside its input, through [Stream.Data].
func Reads[T any](s *Stream[T]) HostOption {
	return func(o *hostOptions) {
		if s == nil {
			o.reads = append(o.reads, nil)
		} else {
			o.reads = append(o.reads, &s.stream)
		}
	}
}

// Closing has each group end with a closing chunk, as [Emit] does. A Go stage that holds elements
// back can then flush them when [Chunk.EndsGroup] is true.
func Closing() HostOption { return func(o *hostOptions) { o.closes = true } }

// A hostStage is what a Go stage has beyond other steps.
type hostStage struct {
	workers int
	// call gets the stage's first input, and returns its output. Either is nil if there is none.
	call func(ctx context.Context, c *Chunk, in, dst []byte) ([]byte, error)
}

// Host adds a stage in Go between device steps, and returns the stream of its results, which may have any length.
//
// fn is called with every chunk, empty ones too. It appends to dst, which is empty, and returns it, or part of
// in, or any slice that it gives up. in is lent and read-only, and fn must keep neither it nor dst. ctx, and
// calls that are left behind, are as for [ToFunc].
//
// Steps that are declared after a Go stage begin a new phase. Their functions are called when the chunk
// has passed the stage, so they see the lengths and the Vars that it set.
func Host[I, O any](in *Stream[I], name string, fn func(ctx context.Context, c *Chunk, in []I, dst []O) ([]O, error), opts ...HostOption) *Stream[O] {
	p := in.pipeline
	out := addStream[O](p, name, AnyLength)
	p.addStep(p.newHostStep(name, &in.stream, &out.stream, opts, func(ctx context.Context, c *Chunk, in, dst []byte) ([]byte, error) {
		result, err := fn(ctx, c, asElements[I](in), asElements[O](dst)[:0])
		return asBytes(result), err
	}), fn != nil)
	return out
}

// Visit adds a Go stage that only looks at each chunk of in, to check it, say, or to set a [Var] for later
// steps. It is otherwise like [Host].
func Visit[T any](in *Stream[T], name string, fn func(ctx context.Context, c *Chunk, data []T) error, opts ...HostOption) {
	p := in.pipeline
	p.addStep(p.newHostStep(name, &in.stream, nil, opts, func(ctx context.Context, c *Chunk, in, _ []byte) ([]byte, error) {
		return nil, fn(ctx, c, asElements[T](in))
	}), fn != nil)
}

func (p *Pipeline) newHostStep(name string, in, out *stream, opts []HostOption, fn func(context.Context, *Chunk, []byte, []byte) ([]byte, error)) *step {
	p.declare()
	o := hostOptions{workers: 1}
	configure(p, name, &o, opts)
	s := &step{name: name, output: out, seesTrim: true, host: &hostStage{workers: o.workers, call: fn}}
	switch {
	case o.workers < 1 || o.workers > maxDepth:
		p.refuse("%s: Workers(%d): the number must be from 1 to %d", name, o.workers, maxDepth)
	case slices.ContainsFunc(o.reads, func(s *stream) bool { return s == nil || s.pipeline != p }):
		p.refuse("%s: Reads is given what is not a stream of this pipeline", name)
	case in == nil && len(o.reads) > 0:
		p.refuse("%s: Reads is for Host and Visit, since a source comes before all streams", name)
	case in != nil:
		s.inputs = append([]*stream{in}, o.reads...)
	}
	for _, input := range s.inputs {
		input.hostReads = true
	}
	if out != nil {
		out.hostFills = true
	}
	if o.closes {
		p.closesGroups, p.closesLast = true, true
	}
	return s
}

// A hostStation runs a Go stage.
type hostStation struct {
	*step
	run          *run
	meter        *meter
	enter, leave turn
	busy         chan struct{} // has a value for each call that is running
	offset       int64         // of the output's next chunk; guarded by leave
}

func (r *run) newHostStation(s *step) *hostStation {
	return &hostStation{
		step: s, run: r, meter: r.meters.hosts[s],
		enter: r.newTurn(), leave: r.newTurn(), busy: make(chan struct{}, s.host.workers),
	}
}

func (h *hostStation) pass(c *Chunk) {
	r := h.run
	h.enter.take(c.seq)
	h.busy <- struct{}{}
	h.enter.pass(c.seq)
	if r.live(c) {
		end := h.meter.begin(r.ctx, c)
		err := h.work(c)
		if end(); err != nil {
			r.failChunk(c, h.meter.name, err)
		}
	}
	<-h.busy
	if h.output == nil {
		return
	}
	h.leave.take(c.seq)
	if part := c.part(h.output); part.written {
		part.offset, h.offset = h.offset, h.offset+int64(part.length)
		h.meter.count(part.length * h.output.elemSize)
	}
	h.leave.pass(c.seq)
}

func (h *hostStation) work(c *Chunk) error {
	var in, dst, result []byte
	lent := make(map[*stream][]byte, len(h.inputs))
	for _, s := range slices.Backward(h.inputs) {
		in = c.hostData(s)
		lent[s] = in
	}
	borrowed := h.inputs
	if h.output != nil {
		if store := c.part(h.output).store; store != nil {
			dst = store.host()
		}
		borrowed = append(slices.Clip(borrowed), h.output)
	}
	c.lent.Store(&lent)
	running := c.lend(func() (err error) {
		defer c.lent.Store(nil)
		result, err = h.host.call(c.ctx, c, in, dst)
		return err
	}, borrowed...)
	if err := running.Result(c.slot.ctx, call.FuncGrace); err != nil || h.output == nil {
		return err
	}
	return c.receive(h.output, result)
}
