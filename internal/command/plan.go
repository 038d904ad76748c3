package command

import (
	"slices"

	"github.com/clflow/clflow/internal/backend"
	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/internal/hazard"
)

// Plan checks the commands as Start would, and works out once what each start would otherwise
// work out for each command: every run of small commands on one device becomes a segment.
func Plan[S Sequence](commands ...S) (Node, error) {
	graph := Group("", commands...)
	steps, err := Steps(graph)
	if err == nil {
		err = engine.Check(steps)
	}
	if err != nil {
		return Node{}, err
	}
	for len(steps) > 0 {
		n := 1
		for n < min(len(steps), engine.MaxSegment) && merges(steps[0]) && merges(steps[n]) && steps[n].Device == steps[0].Device {
			n++
		}
		if n > 1 {
			graph.plan = append(graph.plan, segment(steps[:n:n]))
		} else {
			graph.plan = append(graph.plan, steps[0])
		}
		steps = steps[n:]
	}
	return *graph, nil
}

// merges reports whether a step may be part of a segment. Large commands and transfers are
// worth a queue of their own choosing, and a Temp should have memory no longer than its users need.
// A kernel's temporary cannot be shared with a larger one, since constant memory is small.
func merges(s engine.Step) bool {
	return s.Kind == engine.Queued && s.Lane == engine.ComputeLane && s.Bytes < engine.HeavyBytes &&
		!slices.ContainsFunc(s.Work.Slots, func(slot backend.Slot) bool { return slot.Pooled != nil || len(s.Programs) > 0 })
}

// segment returns the step that uses all that its members do.
func segment(members []engine.Step) engine.Step {
	first := members[0]
	c := &engine.Command{Kind: engine.Segment, Name: first.Name, Device: first.Device, Members: members}
	type object struct {
		space *engine.Space
		span  hazard.Span
		which *engine.Memory
	}
	seen := map[object]int{}
	for i, m := range members {
		for _, a := range m.Accesses {
			key := object{a.Space, a.Span, a.Memory}
			if at, ok := seen[key]; ok {
				c.Accesses[at].Mode |= a.Mode
			} else {
				seen[key] = len(c.Accesses)
				c.Accesses = append(c.Accesses, a)
			}
		}
		for _, p := range m.Programs {
			if !slices.Contains(c.Programs, p) {
				c.Programs = append(c.Programs, p)
			}
		}
		for _, ref := range m.Refs {
			ref.Member = i
			c.Refs = append(c.Refs, ref)
		}
		if m.Work.Constants != nil {
			c.Pins = append(c.Pins, m.Work.Constants)
		}
		// The members run one after another, so they can share their temporaries.
		for j, slot := range m.Work.Slots {
			if j == len(c.Work.Slots) {
				c.Work.Slots = append(c.Work.Slots, slot)
			}
			c.Work.Slots[j].Size = max(c.Work.Slots[j].Size, slot.Size)
		}
	}
	return engine.Step{Command: c, Path: first.Path}
}
