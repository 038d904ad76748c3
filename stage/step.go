package stage

import (
	"cmp"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// A step is anything between the sources and the sinks: device work, or a Go stage.
type step struct {
	name   string
	inputs []*stream // those that its declaration names
	output *stream   // nil if it has none of its own
	tally  *stream   // if not nil, the count that gives the output its length

	// One of these is set. submit adds one chunk's commands to w.
	submit  func(w *work) error
	host    *hostStage
	formula *formula // until the plan has made a submit of it

	setUp    func(r *run) error // if not nil, called before anything is read
	seesTrim bool               // it needs the trimmed lengths of its inputs
	stateful bool               // submit counts on its commands being started
	uses     usesSoFar
}

func (p *Pipeline) addStep(s *step, hasFunc bool) {
	p.declare()
	if !hasFunc {
		p.refuse("step %q: the function is nil", s.name)
	}
	p.steps = append(p.steps, s)
}

// Step adds device work. For each chunk, fn returns the command to run, or nil for none.
//
// No two step functions run at once. Each sees the chunks in order, and a chunk's are called in the order
// in which they were added. The commands of one phase of a chunk are then started together, so state that
// lasts across chunks is an ordinary buffer. The commands run after fn has returned, and the sinks get the
// chunk when all of them are done. fn itself should not block.
func (p *Pipeline) Step(name string, fn func(c *Chunk) flow.Command) {
	p.addStep(&step{name: name, submit: func(w *work) error { return w.add(fn(w.chunk)) }}, fn != nil)
}

// Apply adds a step that turns each chunk of in into a chunk of the same length, and returns the
// stream of results. See [Pipeline.Step] for how fn is called.
//
// If fn returns nil, the chunk of results is empty unless a later step fills it. So is what is
// computed from it: a command that would read it is left out.
func Apply[I, O any](in *Stream[I], name string, fn func(c *Chunk, in clmem.View[I], out clmem.View[O]) flow.Command) *Stream[O] {
	out := addStream[O](in.pipeline, name, in.capacity)
	out.alike, out.overlaps = &in.stream, in.overlaps
	in.pipeline.addStep(&step{name: name, inputs: []*stream{&in.stream}, output: &out.stream, submit: func(w *work) error {
		c := w.chunk
		src := in.At(c)
		dst := out.Resize(c, src.Len())
		if c.part(&in.stream).missing {
			return cmp.Or(w.leaveOut(fn(c, src.Slice(0, 0), dst.Slice(0, 0))), w.addResult(nil))
		}
		return w.addResult(fn(c, src, dst))
	}}, fn != nil)
	return out
}

// Emit adds a step that gives a result at the end of each group, and returns the stream of results.
// See [CutBy] for groups: without it, the whole stream is one.
//
// Each group that has elements then ends with a closing chunk, also at Stop, but not after a failure or a
// cancellation. It has no fresh elements and zero Vars, and passes through every stage. fn is called for
// closing chunks only, and its command fills out, which has capacity elements. The other chunks of
// the stream are empty. Emit cannot be combined with [Also], since a group's state is on one device.
func Emit[O any](p *Pipeline, name string, capacity int, fn func(c *Chunk, out clmem.View[O]) flow.Command) *Stream[O] {
	out := addStream[O](p, name, capacity)
	p.closesGroups, p.closesLast = true, true
	if len(p.devices) > 1 {
		p.refuse("step %q: Emit cannot be combined with Also, because a group's state is on one device; add up on the host, with Visit", name)
	}
	p.addStep(&step{name: name, output: &out.stream, submit: func(w *work) error {
		if !w.chunk.closing {
			w.chunk.part(&out.stream).length = 0
			return nil
		}
		return w.addResult(fn(w.chunk, out.At(w.chunk)))
	}}, fn != nil)
	return out
}
