package stage

import (
	"cmp"
	"slices"

	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/stage/internal/store"
)

// Work gathers the commands of one chunk for an [Operator]. It is valid until Step returns.
type Work struct {
	chunk *Chunk
	phase *phase
	jobs  store.Jobs // the phase's commands, with the transfers that they need

	step     *step          // the one being called
	accepted int            // the commands from before it
	moves    []flow.Command // those of its commands that move a State, and must run even if it fails
	mistake  error          // the first that it made

	stateful bool     // a step has counted on its commands being started
	waits    int      // calls of Wait
	retired  []func() // free what larger buffers have replaced, once the commands have ended
}

// Chunk returns the chunk, for [Stream.At] and [Stream.Resize].
func (w *Work) Chunk() *Chunk { return w.chunk }

// Position returns how many elements of in, one of its Reads, the operator has had in earlier chunks.
func (w *Work) Position(in Port) int64 {
	i := slices.Index(w.step.Reads, in)
	if i < 0 {
		w.refuse("Position of a stream that is not among the operator's Reads")
		return 0
	}
	if w.step.lacksCounts {
		w.fail(lasting{invalidf("Position: %s", lacksCount)})
	}
	return w.step.positions[i]
}

// Do adds a command, which may be nil. It runs after Step has returned. A mistake in it fails the chunk.
func (w *Work) Do(command flow.Command) {
	if w.mistake != nil || command == nil {
		return
	}
	accesses := w.inspect(command)
	if w.readsMissing(accesses) {
		w.leaveOut(accesses)
		return
	}
	// Start would refuse the whole phase, and the chunk must count in the steps before this one.
	if w.phase.run.plan.drops {
		_, err := flow.NewGraph(command)
		w.fail(err)
	}
	if w.mistake != nil {
		return
	}
	for _, a := range accesses {
		w.checkCount(a)
		if a.writes {
			w.checkText(a.stream)
		}
		w.ready(a)
		w.step.uses.note(a.use)
	}
	w.jobs.Commands = append(w.jobs.Commands, flow.Group(w.step.Name, command))
}

// Wait runs the chunk's commands so far, for an operator that needs a result on the host to go on: a [flow.Read] of
// a count, say. The device is idle meanwhile, so prefer [Stream.Trim]. A [clmem.Temp] does not outlast the call.
func (w *Work) Wait() error {
	if w.mistake == nil {
		c := w.chunk
		defer c.slot.meter.begin(w.phase.run.ctx, c)()
		w.fail(w.jobs.Run(c.slot.ctx))
		w.jobs, w.accepted, w.moves = store.Jobs{}, 0, nil
		w.waits++
	}
	return w.mistake
}

// fetch brings a stream to the host, unless it is there.
func (w *Work) fetch(s *stream) error {
	for _, needed := range withTexts(s) {
		if part := w.chunk.part(needed); part.length > 0 {
			w.zeroUpTo(needed, part.length*needed.elemSize)
			part.store.ToHost(&w.jobs, part.length)
		}
	}
	if w.jobs.Awaits() {
		return w.Wait()
	}
	return w.mistake
}

func (w *Work) fail(err error) { w.mistake = cmp.Or(w.mistake, err) }

func (w *Work) refuse(format string, args ...any) {
	w.fail(invalidf(format, args...))
}

// checkCount refuses a step that makes the count by which its own input has already been trimmed to nothing.
func (w *Work) checkCount(a access) {
	for _, in := range w.step.inputs {
		if a.writes && a.stream == in.count && !w.chunk.part(a.stream).written {
			w.refuse("it writes the count that trims its input, %s; use a Step, which sees all of that", in.name)
		}
	}
}

func (w *Work) readsMissing(accesses []access) bool {
	for i, a := range accesses {
		writesIt := func(earlier access) bool { return earlier.use == use{a.stream, true} }
		if w.chunk.part(a.stream).missing && !a.writes && !slices.ContainsFunc(accesses[:i], writesIt) {
			return true
		}
	}
	return false
}

// leaveOut drops a command whose input is missing, and with it the streams that only it would have written.
func (w *Work) leaveOut(accesses []access) {
	for _, a := range accesses {
		if a.writes {
			w.chunk.part(a.stream).setMissing()
		}
	}
}

// ready brings a stream to the device for a command, and zeroes what that would find of earlier chunks.
func (w *Work) ready(a access) {
	s, part := a.stream, w.chunk.part(a.stream)
	if !a.overwrites {
		a.lo = a.hi
	}
	w.zeroUpTo(s, a.lo)
	part.store.ToDevice(&w.jobs, a.writes)
	part.defined = max(part.defined, a.hi)
	if a.writes && part.missing {
		part.length, part.missing = part.extent, false
	}
	if a.writes {
		part.written = true
		part.writes++
	}
}

// zeroUpTo makes sure that so many bytes of s are the chunk's own.
func (w *Work) zeroUpTo(s *stream, bytes int) {
	if part := w.chunk.part(s); part.defined < bytes {
		part.store.ToDevice(&w.jobs, true)
		w.jobs.Commands = append(w.jobs.Commands, part.store.Zero(part.defined, bytes))
		part.defined = bytes
	}
}

// reserve reports whether s has room for n elements, which it makes if need be.
func (w *Work) reserve(s *stream, n int) bool {
	part := w.chunk.part(s)
	old := part.store
	part.needed = max(part.needed, n)
	if old != nil && n <= old.Capacity() {
		return true
	}
	w.fail(w.chunk.grow(s, n))
	if old != nil && part.store != old {
		delete(w.chunk.slot.streams, store.MemoryOf(old))
		w.retired = append(w.retired, old.Free)
		part.adopted = false
		w.chunk.replaced = append(w.chunk.replaced, store.MemoryOf(old))
		store.Move(&w.jobs, part.store, old, part.defined)
	}
	return w.mistake == nil
}
