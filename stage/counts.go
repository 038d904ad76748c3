package stage

import (
	"fmt"
	"slices"
)

// A Checkpoint saves how many elements each stream and each step has had, for i and for Work.Position. Stateless code
// may change between runs, so they are known by keys that depend on as little of it as can be. One that is new counts from 0.

// assignKeys gives every stream and step its key. The result of a Map shares that of its input.
func (p *Pipeline) assignKeys() {
	for _, s := range p.sources {
		for i, out := range s.streams {
			out.key = fmt.Sprintf("%s, stream %d", s.name, i+1)
		}
	}
	for _, s := range p.streams {
		if !s.owned {
			s.key = p.unique("NewStream")
		}
	}
	for _, s := range p.steps {
		switch {
		case s.keeper != nil:
			s.key = s.keeper.name
		case s.formula == nil:
			s.key = p.unique("step " + s.Name)
		case s.formula.filters:
			s.key = p.unique("Filter of " + s.inputs[0].key)
		default:
			s.key = p.unique("Map of " + s.inputs[0].key)
		}
		for i, out := range s.outputs {
			out.key = fmt.Sprintf("%s, result %d", s.key, i+1)
			out.joined.key = out.key
		}
		if s.formula != nil && !s.formula.filters && s.inputs[0].count == nil && s.inputs[0].owned {
			s.outputs[0].key = s.inputs[0].key
			s.outputs[0].sharesKey = true
		}
	}
}

// A counter is where a count is kept.
type counter struct {
	key      string
	n        *int64
	isShared bool // another has the count, and this one only resumes from it
	isFinal  bool // it is guarded by its phase's leave
}

func (s *step) counters(of offsets) (all []counter) {
	for i := range s.positions {
		all = append(all, counter{key: fmt.Sprintf("%s, input %d", s.key, i+1), n: &s.positions[i]})
	}
	for _, out := range s.outputs {
		isFinal := slices.ContainsFunc(s.cuts, func(cut cutting) bool { return cut.stream == out })
		all = append(all, counter{key: out.key, n: &of[out.index], isShared: out.sharesKey, isFinal: isFinal})
	}
	return all
}

func (h *hostLeg) counters() []counter { return h.step.counters(h.offsets) }

func (ph *phase) counters() (all []counter) {
	for _, s := range ph.steps {
		all = append(all, s.counters(ph.offsets)...)
	}
	for _, s := range ph.run.plan.streams {
		if !s.owned {
			all = append(all, counter{key: fmt.Sprintf("%s, in phase %d", s.key, ph.number+1), n: &ph.offsets[s.index]})
		}
	}
	return all
}

func noteCounts(counts map[string]int64, counters []counter, final bool) {
	for _, c := range counters {
		if !c.isShared && c.isFinal == final {
			counts[c.key] = *c.n
		}
	}
}

func (s *saver) restoreCounts() {
	for _, l := range s.legs {
		for _, c := range l.counters() {
			*c.n = s.ledger.Counts[c.key]
		}
	}
	for _, in := range s.inletsInOrder() {
		for _, out := range in.streams {
			in.offsets[out.index] = s.ledger.Counts[out.key]
		}
	}
}
