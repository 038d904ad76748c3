package stage

import (
	"fmt"
	"slices"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/internal/hazard"
)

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
	byRoot   map[memory]map[*phase]*hazard.Tracker[user]
	pruneAt  int
	programs map[*engine.Space]user // that have variables at program scope
}

// share notes that the current step uses a buffer. Phases of different chunks overlap, so if another phase used
// it too, and either wrote it, the result would depend on timing.
func (w *Work) share(a *engine.Access) error {
	r, c, me := w.phase.run, w.chunk, user{w.step.Name, w.phase, w.waits}
	if a.Span.Empty() {
		return nil
	}
	if a.Memory.Buffer.Pooled {
		if other, ok := c.temps[a.Memory]; ok && (other.phase != me.phase || other.waits != me.waits) {
			return lasting{fmt.Errorf("%w: the Temp %s is also used by step %q, in another phase or before a Wait, "+
				"and does not keep its contents; use a NewStream",
				clmem.ErrInvalid, a.Memory.Name, other.step)}
		}
		if c.temps == nil {
			c.temps = make(map[memory]user)
		}
		c.temps[a.Memory] = me
		return nil
	}
	if a.Writes() && !w.mayKeep(a.Memory.Root) {
		return errNotSaved("it writes " + a.Memory.Name)
	}
	if r.plan.slots == 1 || r.plan.phases == 1 {
		return nil
	}
	phases := r.sharing.of(a.Memory.Root)
	for phase, theirs := range phases {
		if others := theirs.Conflicts(nil, a.Span, a.Writes()); phase != me.phase && len(others) > 0 {
			return lasting{fmt.Errorf("%w: %s is also used by step %q, in another phase, and one of them writes it; "+
				"use a NewStream, or Depth(1)",
				clmem.ErrInvalid, a.Memory.Name, others[0].step)}
		}
	}
	if phases[me.phase] == nil {
		phases[me.phase] = new(hazard.Tracker[user])
	}
	phases[me.phase].Record(a.Span, a.Writes(), me)
	return nil
}

// mayKeep reports whether the current step may write a buffer that outlasts the chunk.
func (w *Work) mayKeep(root memory) bool {
	p := w.phase.run.plan
	return !p.saves() || w.step.ownsBuffers || slices.ContainsFunc(p.states, func(s state) bool { return s.holds(root) })
}

func errNotSaved(what string) error {
	return lasting{invalidf("%s, which the Checkpoint would not save; "+
		"use a NewStream or a Temp within a chunk, and an Operator's State across chunks", what)}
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

// shareVariables is share for a program's variables.
func (w *Work) shareVariables(space *engine.Space) error {
	r := w.phase.run
	if r.plan.saves() {
		return errNotSaved("its program has variables at program scope")
	}
	if other, ok := r.sharing.programs[space]; ok && other.phase != w.phase && r.plan.slots > 1 {
		return lasting{fmt.Errorf("%w: its program has variables at program scope, and is also used by step %q, in another phase; "+
			"use Depth(1)",
			clmem.ErrInvalid, other.step)}
	}
	if r.sharing.programs == nil {
		r.sharing.programs = map[*engine.Space]user{}
	}
	r.sharing.programs[space] = user{step: w.step.Name, phase: w.phase}
	return nil
}

// sliceUses are the Go slices that the commands of one chunk have used. Their accesses keep them from being collected.
type sliceUses struct {
	seq      int64
	accesses []*engine.Access
	steps    []string
}

// shareSlice is share for a Go slice. Slices are made for one chunk, or pooled, so their history says nothing.
// What matters is whether a later chunk has used these bytes first, which it can only have done in an earlier phase.
func (w *Work) shareSlice(a *engine.Access) error {
	r, c := w.phase.run, w.chunk
	if r.plan.phases == 1 {
		return nil
	}
	for _, s := range r.slots {
		for i, other := range s.slices.accesses {
			if s.slices.seq > c.seq && (a.Writes() || other.Writes()) && a.Shape.Overlaps(other.Shape) {
				return lasting{fmt.Errorf("%w: a Go slice is also used by step %q, in another phase of a later chunk, "+
					"and one of them writes it; "+
					"keep a slice for each chunk in a Var, or use Depth(1)", clmem.ErrInvalid, s.slices.steps[i])}
			}
		}
	}
	own := &c.slot.slices
	if own.seq != c.seq {
		*own = sliceUses{seq: c.seq}
	}
	own.accesses = append(own.accesses, a)
	own.steps = append(own.steps, w.step.Name)
	return nil
}
