package stage

import (
	"fmt"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// Step adds device work. For each chunk, fn returns the command to run, or nil for none.
//
// No two step functions run at once. Each sees the chunks in order, and a chunk's are called in the order
// in which they were added. The commands of one phase of a chunk are then started together, so state that
// lasts across chunks is an ordinary buffer. The commands run after fn has returned, and the sinks get the
// chunk when all of them are done. fn itself should not block.
//
// After a failure or a cancellation, such a buffer may include chunks that no sink received, or be spoiled by a dropped
// command.
func (p *Pipeline) Step(name string, fn func(c *Chunk) flow.Command) {
	p.addStep(p.newStep(Operator{Name: name, Step: func(w *Work) error {
		w.Do(fn(w.chunk))
		return nil
	}}), fn != nil)
}

// Apply adds a step that turns each chunk of in into a chunk of the same length, and returns the
// stream of results. See [Pipeline.Step] for how fn is called. What the command does not write of out
// is zero. A kernel that fills out saves the zeroing with [flow.Out].
//
// If fn returns nil, the chunk of results is empty unless a later step fills it. So is what is
// computed from it: a command that would read it is left out.
func Apply[I, O any](in *Stream[I], name string, fn func(c *Chunk, in clmem.View[I], out clmem.View[O]) flow.Command) *Stream[O] {
	p := in.pipeline
	out := NewStream[O](p, in.capacity)
	refuseRecords[I](p, name)
	refuseRecords[O](p, name)
	out.alike, out.overlaps = &in.stream, in.overlaps
	p.addStep(p.newStep(Operator{Name: name, Reads: []Port{in}, Writes: []Port{out}, Step: func(w *Work) error {
		c, src := w.chunk, in.At(w.chunk)
		if part := c.part(&in.stream); part.missing {
			w.leaveOut(w.inspect(fn(c, src, out.Resize(c, part.extent).Slice(0, 0))))
		} else {
			w.Do(fn(c, src, out.Resize(c, src.Len())))
		}
		return nil
	}}), fn != nil)
	return out
}

// Emit adds a step that gives a result at the end of each group, and returns the stream of results.
// See [CutBy] for groups: without it, the whole stream is one.
//
// Each group that has elements then ends with a closing chunk, also at Stop, but not after a failure or a
// cancellation. It has no fresh elements, has the Vars of the chunk before it, and passes through every stage. fn is called for
// closing chunks only, and its command fills out, which has capacity elements. The other chunks of
// the stream are empty. Emit cannot be combined with [Also], since a group's state is on one device.
func Emit[O any](p *Pipeline, name string, capacity int, fn func(c *Chunk, out clmem.View[O]) flow.Command) *Stream[O] {
	if fn == nil {
		p.Refuse("step %q: the function is nil", name)
	}
	refuseRecords[O](p, name)
	if capacity == AnyLength {
		p.Refuse("step %q: Emit needs a capacity; for results of any length, add an Operator that flushes", name)
	}
	out, devices := NewStream[O](p, capacity), 0
	oneDevice := func(*clmem.Device) error {
		devices++
		if devices > 1 {
			return fmt.Errorf("%w: Emit cannot be combined with Also, because a group's state is on one device; "+
				"add up on the host, with Visit", clmem.ErrInvalid)
		}
		return nil
	}
	p.Add(Operator{Name: name, Writes: []Port{out}, Flush: AtGroupEnds, Prepare: oneDevice, Step: func(w *Work) error {
		if c := w.Chunk(); c.EndsGroup() {
			w.Do(fn(c, out.Resize(c, capacity)))
		}
		return nil
	}})
	return out
}
