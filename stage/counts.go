package stage

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Checkpoint saves how many elements each stream and each step has had, for i and for Work.Position. Stateless code
// may change between runs, so they are known by keys that depend on as little of it as can be. A step that needs a
// count which is not there is refused.

// assignKeys gives every stream and step its key, and every stream its upstream.
func (p *Pipeline) assignKeys() {
	for _, s := range p.sources {
		for i, out := range s.streams {
			out.key, out.upstream = fmt.Sprintf("%s, stream %d", s.name, i+1), []string{s.name}
		}
	}
	for _, s := range p.streams {
		if !s.owned {
			s.key = p.unique("NewStream")
		}
	}
	for _, s := range p.steps {
		s.key = p.unique("step " + s.Name)
		if s.keeper != nil {
			s.key = s.keeper.name
		}
		for i, out := range s.outputs {
			out.key = fmt.Sprintf("%s, result %d", s.key, i+1)
			out.joined.key = out.key
			out.upstream = upstreamOf(s.inputs)
			if s.keeper != nil {
				out.upstream = []string{s.keeper.name}
			}
			if s.keepsCount(out) {
				out.key, out.sharesKey = s.inputs[0].key, true
			}
		}
	}
}

// aliases returns a second key, by the first, for the results of Filters and of Go stages. It is their place
// among those of their kind, and so outlasts a change of their code or their names, but not of their number.
func (p *Pipeline) aliases() map[string]string {
	byKind := map[string][]*stream{}
	for _, s := range p.steps {
		if s.host != nil {
			byKind["Host"] = append(byKind["Host"], s.outputs...)
		} else if s.formula != nil && s.formula.filters {
			byKind["Filter"] = append(byKind["Filter"], s.outputs...)
		}
	}
	aliases := map[string]string{}
	for kind, results := range byKind {
		for i, out := range results {
			aliases[out.key] = fmt.Sprintf("%s %d of %d", kind, i+1, len(results))
		}
	}
	return aliases
}

// keepsCount reports whether the step is a Map or an Apply that gives as many elements as its input's count says.
func (s *step) keepsCount(out *stream) bool {
	isOneForOne := s.formula != nil && !s.formula.filters || out.alike != nil
	return isOneForOne && s.inputs[0].count == nil && s.inputs[0].owned
}

// upstreamOf returns the nearest sources and keepers that the streams come from. As a part of declarations, it
// keeps two stages that are alike from taking each other's state when their order changes.
func upstreamOf(streams []*stream) (names []string) {
	for _, s := range streams {
		names = union(names, s.upstream)
	}
	return names
}

func declareInput(streams ...*stream) string {
	return "its input from " + cmp.Or(strings.Join(upstreamOf(streams), " and "), "a step")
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

var usesPosition = regexp.MustCompile(`(^|[^.\w])i\b`)

const lacksCount = "the checkpoint has not counted its input, since it, or the Filter or Go stage that gives that, is new"

// addAliases readies the counts to be saved.
func (s *saver) addAliases(counts map[string]int64) {
	for key, alias := range s.plan.pipeline.aliases() {
		if n, isCounted := counts[key]; isCounted {
			counts[alias] = n
		}
	}
}

// findCounts refuses code whose i would start again.
func (s *saver) findCounts() error {
	for key, alias := range s.plan.pipeline.aliases() {
		_, hasOwn := s.ledger.Counts[key]
		if n, isCounted := s.ledger.Counts[alias]; isCounted && !hasOwn {
			s.ledger.Counts[key] = n
		}
	}
	for _, step := range s.plan.steps {
		_, isCounted := s.ledger.Counts[step.key+", input 1"]
		step.lacksCounts = !isCounted
	}
	for _, step := range s.plan.pipeline.steps { // which are not fused
		if step.formula == nil || !usesPosition.MatchString(step.formula.code) {
			continue
		}
		in := step.inputs[0]
		key := in.key
		if in.count != nil {
			key = step.key + ", input 1"
		}
		if _, isCounted := s.ledger.Counts[key]; !isCounted && in.owned {
			return invalidf("%s uses i, and %s; declare those as they were, or start afresh in another folder", step.Name, lacksCount)
		}
	}
	return nil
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
