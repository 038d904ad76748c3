package stage

import (
	"fmt"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/internal/hazard"
)

// This file is the only one that looks inside commands.

// A use is a command's access to a stream.
type use struct {
	stream *stream
	writes bool
}

// memory identifies an allocation.
type memory = *engine.Memory

// region is a clmem.Region of any element type.
type region = command.Regional

func memoryOf(s store) memory { return command.MemoryOf(command.RegionOf(s.region(0))) }

// usesOf returns, in order, the streams that a step's command reads and writes. It refuses other memory
// that another phase has a claim to.
func (w *work) usesOf(cmd flow.Command) ([]use, error) {
	steps, err := command.Steps(cmd)
	if err != nil {
		return nil, err
	}
	var uses []use
	for _, step := range steps {
		for i := range step.Accesses {
			a := &step.Accesses[i]
			if a.Memory == nil {
				continue
			}
			switch s := w.chunk.slot.streams[a.Memory]; {
			case s != nil:
				uses = append(uses, use{s, a.Writes()})
			case !a.Span.Empty() && w.isReplaced(a.Memory):
				return nil, fmt.Errorf("%w: %s is from before a Resize that moved the stream; call At again", clmem.ErrInvalid, a.Name)
			case w.phase.run.plan.phases > 1:
				if err := w.claim(a); err != nil {
					return nil, lasting{err}
				}
			}
		}
	}
	return uses, nil
}

// A claimant is a step that has used some memory.
type claimant struct {
	step  string
	phase *phase
}

// Finished and Implies make it a hazard.User. A claim lasts, and one of each phase is enough.
func (claimant) Finished() bool        { return false }
func (claimant) Implies(claimant) bool { return true }

// claims are the uses so far of buffers that are no stream's. They are guarded by run.stepping.
type claims struct {
	byRoot  map[memory]map[*phase]*hazard.Tracker[claimant]
	pruneAt int
}

// claim notes that the current step uses a buffer. Phases of different chunks overlap, so if another phase used
// it too, and either wrote it, the result would depend on timing.
func (w *work) claim(a *engine.Access) error {
	r, c, me := w.phase.run, w.chunk, claimant{w.step.name, w.phase}
	if a.Memory.Buffer.Pooled {
		if other, ok := c.temps[a.Memory]; ok && other.phase != me.phase {
			return fmt.Errorf("%w: the Temp %s is also used by step %q, in another phase, and does not keep its contents; use a NewStream",
				clmem.ErrInvalid, a.Memory.Name, other.step)
		}
		if c.temps == nil {
			c.temps = make(map[memory]claimant)
		}
		c.temps[a.Memory] = me
		return nil
	}
	if r.plan.slots == 1 {
		return nil
	}
	phases := r.claims.of(a.Memory.Root)
	for phase, theirs := range phases {
		if others := theirs.Conflicts(nil, a.Span, a.Writes()); phase != me.phase && len(others) > 0 {
			return fmt.Errorf("%w: %s is also used by step %q, in another phase, and one of them writes it; use a NewStream, or Depth(1)",
				clmem.ErrInvalid, a.Memory.Name, others[0].step)
		}
	}
	if phases[me.phase] == nil {
		phases[me.phase] = new(hazard.Tracker[claimant])
	}
	phases[me.phase].Record(a.Span, a.Writes(), me)
	return nil
}

// of forgets closed buffers now and then, since steps may make one for each chunk.
func (c *claims) of(root memory) map[*phase]*hazard.Tracker[claimant] {
	if phases, ok := c.byRoot[root]; ok {
		return phases
	}
	if len(c.byRoot) >= c.pruneAt {
		open := make(map[memory]map[*phase]*hazard.Tracker[claimant])
		for m, phases := range c.byRoot {
			select {
			case <-m.Released:
			default:
				open[m] = phases
			}
		}
		c.byRoot, c.pruneAt = open, 2*len(open)+16
	}
	c.byRoot[root] = make(map[*phase]*hazard.Tracker[claimant])
	return c.byRoot[root]
}
