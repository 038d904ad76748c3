package stage

import (
	"fmt"
	"slices"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// work gathers the commands of one phase for one chunk, with the transfers that they need.
type work struct {
	batch
	chunk *Chunk
	phase *phase

	step     *step   // the one being called
	mistake  error   // the first that it made
	stateful bool    // a stateful step has passed
	replaced []store // by larger ones; commands may still use them
}

func (w *work) refuse(format string, args ...any) {
	if w.mistake == nil {
		w.mistake = fmt.Errorf("%w: %s", clmem.ErrInvalid, fmt.Sprintf(format, args...))
	}
}

// add takes the command of a step function, which may be nil.
func (w *work) add(command flow.Command) error {
	if w.mistake != nil || command == nil {
		return w.mistake
	}
	uses, err := w.usesOf(command)
	if err != nil {
		return err
	}
	if w.readsMissing(uses) {
		return w.leaveOut(command)
	}
	// Start would refuse the whole phase, and the chunk must count in the steps before this one.
	if w.phase.run.plan.drops {
		if _, err := flow.NewGraph(command); err != nil {
			return err
		}
	}
	for _, u := range uses {
		w.toDevice(u.stream, u.writes)
	}
	w.step.uses.note(uses)
	w.addOwn(command)
	return nil
}

// addResult is add for the command that should write the step's output.
func (w *work) addResult(command flow.Command) error {
	if part := w.chunk.part(w.step.output); command == nil {
		part.missing = !part.written
	}
	return w.add(command)
}

// addOwn takes a command whose streams are already on the device.
func (w *work) addOwn(command flow.Command) {
	w.commands = append(w.commands, flow.Group(w.step.name, command))
}

func (w *work) readsMissing(uses []use) bool {
	for i, u := range uses {
		if w.chunk.part(u.stream).missing && !u.writes && !slices.Contains(uses[:i], use{u.stream, true}) {
			return true
		}
	}
	return false
}

// leaveOut drops a command whose input is missing, and with it the streams that only it would have written.
func (w *work) leaveOut(command flow.Command) error {
	if command == nil {
		return nil
	}
	uses, err := w.usesOf(command)
	for _, u := range uses {
		if part := w.chunk.part(u.stream); u.writes && !part.written {
			part.missing = true
		}
	}
	return err
}

// reserve reports whether s has room for n elements, which it makes if s can grow.
func (w *work) reserve(s *stream, n int) bool {
	if !s.grows() {
		return true
	}
	part := w.chunk.part(s)
	part.needed = max(part.needed, n)
	old := part.store
	if old != nil && n <= old.capacity() {
		return true
	}
	err := w.chunk.grow(s, n)
	if part.store != old {
		part.zeroed, part.adopted = false, false
		if old != nil {
			old.toDevice(&w.batch, false)
			delete(w.chunk.slot.streams, memoryOf(old))
			w.replaced = append(w.replaced, old)
		}
	}
	if w.mistake == nil {
		w.mistake = err
	}
	return err == nil
}

func (w *work) isReplaced(m memory) bool {
	return slices.ContainsFunc(w.replaced, func(s store) bool { return memoryOf(s) == m })
}

func (w *work) freeReplaced() {
	for _, s := range w.replaced {
		s.free()
	}
}

// toDevice readies s for a command.
func (w *work) toDevice(s *stream, writes bool) {
	part := w.chunk.part(s)
	w.zeroCount(s)
	if part.store.toDevice(&w.batch, writes); writes {
		part.written, part.missing = true, false
	}
}

func (w *work) toHost(s *stream, n int) {
	if store := w.chunk.part(s).store; store != nil {
		w.zeroCount(s)
		store.toHost(&w.batch, n)
	}
}

// zeroCount clears a count before its first use.
func (w *work) zeroCount(s *stream) {
	if part := w.chunk.part(s); s.isCount && !s.hostFills && !part.zeroed {
		part.zeroed = true
		part.store.toDevice(&w.batch, true)
		w.commands = append(w.commands, part.store.zeroFirst())
	}
}
