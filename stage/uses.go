package stage

import (
	"fmt"
	"slices"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/internal/hazard"
)

// This file is the only one that looks inside commands.

// A use is that of a stream by a command.
type use struct {
	stream *stream
	writes bool
}

// An access is a use, with its bytes.
type access struct {
	use
	lo, hi     int
	overwrites bool // it sets them all, and reads none
}

// memory identifies an allocation.
type memory = *engine.Memory

// inspect returns, in order, what a step's command does to streams. It refuses other memory that another phase uses too.
func (w *Work) inspect(cmd flow.Command) (accesses []access) {
	if cmd == nil {
		return nil
	}
	steps, err := command.Steps(cmd)
	w.fail(err)
	for _, step := range steps {
		var overwritten []access // they come last, since the step may read the same bytes
		for i := range step.Accesses {
			a := &step.Accesses[i]
			switch s := w.chunk.slot.streams[a.Memory]; {
			case s != nil:
				if found := accessTo(s, a); found.overwrites {
					overwritten = append(overwritten, found)
				} else {
					accesses = append(accesses, found)
				}
			case a.Memory == nil:
			case !a.Span.Empty() && slices.Contains(w.chunk.replaced, a.Memory):
				w.refuse("%s is from before a Resize that moved the stream; call At again", a.Name)
			default:
				w.fail(w.share(a))
			}
		}
		accesses = append(accesses, overwritten...)
	}
	return accesses
}

func accessTo(s *stream, a *engine.Access) access {
	found := access{use: use{s, a.Writes()}}
	if !a.Span.Empty() {
		found.lo, found.hi = a.Shape.Offset, a.Shape.End()
		found.overwrites = a.Shape.Contiguous() && (a.Overwrites() || a.Writes() && s.trusted)
	}
	return found
}

// A user is a step that has used some memory.
type user struct {
	step  string
	phase *phase
	waits int // as in Work
}

// Finished and Implies make it a hazard.User. A use lasts, and one of each phase is enough.
func (user) Finished() bool    { return false }
func (user) Implies(user) bool { return true }

// sharing is the uses so far of buffers that are no stream's. It is guarded by run.stepping.
type sharing struct {
	byRoot  map[memory]map[*phase]*hazard.Tracker[user]
	pruneAt int
}

// share notes that the current step uses a buffer. Phases of different chunks overlap, so if another phase used
// it too, and either wrote it, the result would depend on timing.
func (w *Work) share(a *engine.Access) error {
	r, c, me := w.phase.run, w.chunk, user{w.step.Name, w.phase, w.waits}
	if a.Memory.Buffer.Pooled {
		if other, ok := c.temps[a.Memory]; ok && (other.phase != me.phase || other.waits != me.waits) {
			return lasting{fmt.Errorf("%w: the Temp %s is also used by step %q, in another phase or before a Wait, and does not keep its contents; use a NewStream",
				clmem.ErrInvalid, a.Memory.Name, other.step)}
		}
		if c.temps == nil {
			c.temps = make(map[memory]user)
		}
		c.temps[a.Memory] = me
		return nil
	}
	if r.plan.slots == 1 || r.plan.phases == 1 {
		return nil
	}
	phases := r.sharing.of(a.Memory.Root)
	for phase, theirs := range phases {
		if others := theirs.Conflicts(nil, a.Span, a.Writes()); phase != me.phase && len(others) > 0 {
			return lasting{fmt.Errorf("%w: %s is also used by step %q, in another phase, and one of them writes it; use a NewStream, or Depth(1)",
				clmem.ErrInvalid, a.Memory.Name, others[0].step)}
		}
	}
	if phases[me.phase] == nil {
		phases[me.phase] = new(hazard.Tracker[user])
	}
	phases[me.phase].Record(a.Span, a.Writes(), me)
	return nil
}

// of forgets closed buffers now and then, since steps may make one for each chunk.
func (s *sharing) of(root memory) map[*phase]*hazard.Tracker[user] {
	if phases, ok := s.byRoot[root]; ok {
		return phases
	}
	if len(s.byRoot) >= s.pruneAt {
		open := make(map[memory]map[*phase]*hazard.Tracker[user])
		for m, phases := range s.byRoot {
			select {
			case <-m.Released:
			default:
				open[m] = phases
			}
		}
		s.byRoot, s.pruneAt = open, 2*len(open)+16
	}
	s.byRoot[root] = make(map[*phase]*hazard.Tracker[user])
	return s.byRoot[root]
}
