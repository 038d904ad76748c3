package stage

import (
	"fmt"
	"math"
	"reflect"
	"strconv"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/stage/internal/bridge"
	"github.com/clflow/clflow/stage/internal/checkpoint"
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
// Windows run across groups and partitions. With Pad, the stream ends with a closing chunk, as described for [Emit].
func Windows[I, O any](
	in *Stream[I], name string, w Window, fn func(c *Chunk, n int, in clmem.View[I], out clmem.View[O]) flow.Command,
) *Stream[O] {
	p, capacity := in.Pipeline(), AnyLength
	refuseRecords[I](p, name)
	refuseRecords[O](p, name)
	switch {
	case fn == nil:
		p.Refuse("step %q: the function is nil", name)
	case w.Size < 1 || w.Hop < 1 || w.Out < 1:
		p.Refuse("step %q: Size, Hop and Out must be at least 1, but the Window is %+v", name, w)
	case max(w.Size, w.Hop, w.Out, in.Capacity()) > math.MaxInt32:
		p.Refuse("step %q: Size, Hop, Out and the chunk length must be below 2³¹, but the Window is %+v", name, w)
	case w.Size <= in.Capacity(): // otherwise memory follows the input, which may never fill a window
		capacity = w.count(w.Size-1+in.Capacity(), w.Pad) * w.Out
	}
	s := &windower[I, O]{Window: w, fn: fn, in: in, out: NewStream[O](p, capacity), history: NewState[I](p, name+" history", 0)}
	op := Operator{Name: name, Reads: []Port{in}, Writes: []Port{s.out}, Step: s.step}
	if w.Pad {
		op.Flush = AtEnd
	}
	p.Add(op)
	bridge.Of(s.out).Keep(bridge.Keeper{
		Kind: "the Windows " + strconv.Quote(name), Declaration: s.declaration, Save: s.save, Restore: s.restore,
	})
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

type windower[I, O any] struct {
	Window
	fn      func(*Chunk, int, clmem.View[I], clmem.View[O]) flow.Command
	in      *Stream[I]
	out     *Stream[O]
	history *State[I] // the elements so far from the start of the next window
	padded  int       // the windows that had come out at the last end of the input, after which a Checkpoint may bring more
}

func (s *windower[I, O]) declaration() string {
	return fmt.Sprintf("%+v\nresults of %s", s.Window, checkpoint.Shape(reflect.TypeFor[O]()))
}

func (s *windower[I, O]) save(bridge.Work) (bridge.Snapshot, error) {
	return checkpoint.Snapshot(s.padded), nil
}

func (s *windower[I, O]) restore(fields [][]byte) (err error) {
	s.padded, err = checkpoint.Restore[int](fields)
	return err
}

func (s *windower[I, O]) step(w *Work) error {
	c, position := w.Chunk(), int(w.Position(s.in))
	next := max(s.count(position, false), s.padded) * s.Hop // where the next window starts
	kept, fresh := max(position-next, 0), s.in.At(c)
	fresh = fresh.Slice(min(max(next-position, 0), fresh.Len()), fresh.Len())
	total := kept + fresh.Len()
	n := s.count(total, s.Pad && c.EndsInput())
	if s.Pad && c.EndsInput() {
		s.padded = next/s.Hop + n
	}
	// copyFresh puts the chunk's own elements behind the place of the kept ones.
	copyFresh := func(dst clmem.View[I]) {
		if total > kept {
			w.Do(flow.Copy(dst.Slice(kept, total), fresh))
		}
	}
	if n == 0 {
		copyFresh(s.history.Grow(w, total))
		return nil
	}
	span, used := s.span(n), min(n*s.Hop, total)
	history := s.history.Grow(w, total-used)
	joined := clmem.Temp[I](c.Device(), max(total, span), clmem.Uninitialized()).Slice(0, max(total, span))
	var zero I
	w.Do(flow.Copy(joined.Slice(0, kept), history.Slice(0, kept)))
	copyFresh(joined)
	w.Do(flow.Fill(joined.Slice(total, joined.Len()), zero))
	// The history is saved first, so that it survives whatever the step does to its input.
	w.Do(flow.Copy(history.Slice(0, total-used), joined.Slice(used, total)))
	w.Do(s.fn(c, n, joined.Slice(0, span), s.out.Resize(c, n*s.Out)))
	return nil
}
