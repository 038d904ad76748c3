package stage

import (
	"math"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// A Window says how [Windows] divides a stream. Size, Hop and Out are at least 1. Size may pass the
// chunk length, and Hop may pass Size.
type Window struct {
	Size, Hop int  // window j is the elements from j*Hop up to j*Hop+Size
	Out       int  // results for each window
	Pad       bool // at the end, complete with zeros the windows that have begun; else drop them
}

// Windows adds a step that computes w.Out results for each window of a stream, such as a filter, a
// decimator or a spectrum, and returns the stream of results. They do not depend on where chunks end:
// the elements that later windows need stay on the device, and with [Also] pass from one device to the next.
//
// fn gets the n ≥ 1 windows that this chunk completes. in has (n-1)*Hop+Size elements and out n*Out, and
// both are aligned for kernels. If there are none, fn is not called and the chunk is empty.
//
// Windows run across groups. With Pad, the stream ends with a closing chunk, as described for [Emit].
func Windows[I, O any](in *Stream[I], name string, w Window, fn func(c *Chunk, n int, in clmem.View[I], out clmem.View[O]) flow.Command) *Stream[O] {
	p := in.pipeline
	joined, results := 1, 1
	switch {
	case w.Size < 1 || w.Hop < 1 || w.Out < 1:
		p.refuse("step %q: Size, Hop and Out must be at least 1, but the Window is %+v", name, w)
	case max(w.Size, w.Hop, w.Out, in.capacity) > math.MaxInt32:
		p.refuse("step %q: Size, Hop, Out and the chunk length must be below 2³¹, but the Window is %+v", name, w)
	case in.overlaps:
		p.refuse("step %q: %s has Overlap, but Windows keeps the history itself; remove the Overlap", name, in.name)
	case in.grows():
		joined, results = AnyLength, AnyLength
	default:
		total := w.Size - 1 + in.capacity
		n := w.count(total, w.Pad)
		joined, results = max(total, w.span(n)), n*w.Out
	}
	s := &windower[I, O]{Window: w, fn: fn, in: in, joined: addStream[I](p, name+" input", joined), out: addStream[O](p, name, results)}
	p.closesLast = p.closesLast || w.Pad
	p.addStep(&step{
		name: name, inputs: []*stream{&in.stream}, output: &s.out.stream,
		submit: s.submit, setUp: s.allocate, seesTrim: true, stateful: true,
	}, fn != nil)
	return s.out
}

// count returns how many windows total elements complete or, with pad, begin.
func (w Window) count(total int, pad bool) int {
	switch {
	case pad:
		return (total + w.Hop - 1) / w.Hop
	case total < w.Size:
		return 0
	}
	return (total-w.Size)/w.Hop + 1
}

// span returns how many elements n ≥ 1 windows cover.
func (w Window) span(n int) int { return (n-1)*w.Hop + w.Size }

// A windower is the state of one Windows step.
type windower[I, O any] struct {
	Window
	fn     func(*Chunk, int, clmem.View[I], clmem.View[O]) flow.Command
	in     *Stream[I]
	joined *Stream[I] // the history, then the chunk's own elements, then any padding
	out    *Stream[O]

	histories map[*clmem.Device]*clmem.Buffer[I]
	history   *clmem.Buffer[I] // the one that is current
	kept      int              // elements in it, from the start of the next window
	skip      int              // elements still to come before the next window starts
}

func (s *windower[I, O]) allocate(r *run) error {
	s.histories = make(map[*clmem.Device]*clmem.Buffer[I])
	for _, dev := range r.plan.devices {
		history, err := clmem.New[I](dev, s.Size-1, clmem.Name(s.out.name+" history"))
		if err != nil {
			return err
		}
		s.histories[dev] = history
		r.cleanUp = append(r.cleanUp, func() { closeAndWait(history) })
	}
	return nil
}

func (s *windower[I, O]) submit(w *work) error {
	c := w.chunk
	length := c.trimmed(&s.in.stream)
	skipped := min(s.skip, length)
	total := s.kept + length - skipped
	n := s.count(total, s.Pad && c.last)
	history := s.history
	if n > 0 || s.kept == 0 {
		history = s.histories[c.Device()]
	}
	// copyFresh puts the chunk's own elements behind the place of the kept ones.
	copyFresh := func(dst clmem.View[I]) {
		if length > skipped {
			w.toDevice(&s.in.stream, false)
			w.addOwn(flow.Copy(dst.Slice(s.kept, total), s.in.view(c, length).Slice(skipped, length)))
		}
	}
	used := n * s.Hop
	if n == 0 {
		c.part(&s.out.stream).length = 0
		copyFresh(history.Slice(0, total))
	} else {
		span := s.span(n)
		joined, out := s.joined.Resize(c, max(total, span)), s.out.Resize(c, n*s.Out)
		if w.mistake != nil {
			return w.mistake
		}
		if s.kept > 0 {
			w.addOwn(flow.Copy(joined.Slice(0, s.kept), s.history.Slice(0, s.kept)))
		}
		copyFresh(joined)
		if span > total {
			var zero I
			w.addOwn(flow.Fill(joined.Slice(total, span), zero))
		}
		// The history is saved first, so that it survives whatever the step does to its input.
		if total > used {
			w.addOwn(flow.Copy(history.Slice(0, total-used), joined.Slice(used, total)))
		}
		w.toDevice(&s.joined.stream, true)
		if err := w.addResult(s.fn(c, n, joined.Slice(0, span), out)); err != nil {
			return err
		}
	}
	s.history, s.kept, s.skip = history, max(total-used, 0), s.skip-skipped+max(used-total, 0)
	return nil
}
