package stage

import (
	"cmp"
	"slices"

	"github.com/clflow/clflow/clmem"
)

// The default depth is one chunk for each stage that can work at the same time.
const (
	endsDepth     = 2 // the sources, and the sinks
	unifiedDepth  = 1 // a phase's kernels
	discreteDepth = 3 // and its upload and download
	busyPhases    = 3 // more phases only take turns on the device
)

// A plan is a pipeline as Run found it, with all that follows from the declarations. It never changes.
type plan struct {
	declarations
	pipeline *Pipeline

	crews       []*crew
	legs        []leg     // the way from the sources to the sinks
	fixed       []*stream // the streams whose memory is allocated at the start
	lentToSinks []*stream // for Data
	depths      []int     // by device, for each crew
	slots       int       // the most chunks that can be in flight
	phases      int       // those that have steps

	drops            bool // the run may go on after a failure
	answers          bool // the source's pieces are calls
	hasSettlers      bool // a source or a function is told each chunk's fate
	acknowledges     bool // and one of them takes that to mean that the input is safe, with no Checkpoint to make it so
	keepsVars        bool // for the chunks that end a group or a partition
	stepsFollowPhase bool // some steps come after a phase has given the host its streams back
}

// A leg is a Go stage, or a phase. A phase is steps that are started together, and ends by fetching what
// the host needs for the next leg. It may have no steps.
type leg struct {
	host *step

	steps   []*step
	cuts    []cutting
	fetched []*stream
	last    bool
}

func (p *Pipeline) freeze() (*plan, error) {
	p.check()
	if p.mistake != nil {
		return nil, p.mistake
	}
	plan := &plan{declarations: p.declarations, pipeline: p, answers: p.sources[0].pieces == callPieces}
	plan.drops = p.onError != nil || plan.answers
	plan.hasSettlers = len(p.after) > 0 || slices.ContainsFunc(p.sources, func(s *source) bool { return s.settles })
	plan.acknowledges = (len(p.after) > 0 || plan.hasSettlers && !plan.answers) && !p.saves()
	p.assignKeys()
	plan.formCrews()
	plan.traceTexts()
	plan.fuse()
	plan.layOut()
	plan.fixed = slices.DeleteFunc(slices.Clone(plan.streams), func(s *stream) bool { return s.fused || s.grows() })
	for _, dev := range p.devices {
		depth := min(plan.depthOn(dev), max(maxDepth/len(plan.crews), 1))
		plan.depths = append(plan.depths, depth)
		plan.slots += depth * len(plan.crews)
	}
	if len(p.groups) > 0 {
		plan.slots += plan.depths[0] // the waker's
	}
	if p.saves() {
		plan.slots += 2 // the saver's
	}
	plan.keepsVars = p.flush != 0 || p.endsPartitions && !plan.hasSettlers
	for _, in := range p.partitioned {
		if len(p.after) > 0 && slices.ContainsFunc(in.origins, func(s *source) bool { return s.pieces == Partitioned && !s.settles }) {
			p.holder = cmp.Or(p.holder, "the parser of "+in.name) // whose records a file or a peer may cut anywhere
		}
	}
	if plan.acknowledges && p.holder != "" {
		p.Refuse("AfterSinks, or a source that settles as FromConsumer and a Kafka Group do, would acknowledge input that %s still holds, "+
			"and a crash would lose it; add a Checkpoint, which works with %s", p.holder, resumableSources)
	}
	if p.mistake != nil {
		return nil, p.mistake
	}
	return plan, nil
}

// check finds the mistakes that no single declaration shows.
func (p *Pipeline) check() {
	if len(p.devices) == 0 {
		p.Refuse("the pipeline has no device; make it with New")
	}
	for _, s := range p.streams {
		s.check()
	}
	if len(p.sources) == 0 {
		p.Refuse("the pipeline has no source; add one with FromReader, FromChan, FromFunc, FromEach or Serve")
	}
	for _, s := range p.sources {
		if kind := map[Pieces]string{keyedPieces: "CutBy", callPieces: "Serve"}[s.pieces]; kind != "" && len(p.sources) > 1 {
			p.Refuse("%s: %s cannot be combined with a second source", s.name, kind)
		}
	}
	if p.saves() {
		p.checkSaving()
	}
}

// layOut divides the steps into legs. A phase ends where a step needs a length that only the device knows.
func (p *plan) layOut() {
	var phase leg
	var known []*stream // trimmed streams whose counts have been fetched, and cannot have changed since
	for _, s := range p.steps {
		unknown := trimsOf(s.inputs, known)
		waits := slices.ContainsFunc(phase.cuts, func(c cutting) bool { return s.formula == nil || slices.Contains(s.inputs, c.stream) })
		if s.host != nil || waits || len(unknown) > 0 {
			phase.cuts = append(phase.cuts, unknown...)
			known = append(known, s.inputs...)
			if s.host != nil {
				phase.fetched = withTexts(s.inputs...)
			}
			p.addPhase(phase)
			phase = leg{}
		}
		if s.host != nil {
			p.legs = append(p.legs, leg{host: s})
			continue
		}
		if s.formula == nil { // its commands may write any count, but those of its own inputs
			known = slices.Clone(s.inputs)
		}
		s.takeOverTrims()
		phase.steps = append(phase.steps, s)
		phase.cuts = append(phase.cuts, s.cuts...)
	}
	for _, s := range p.sinks {
		phase.fetched = append(phase.fetched, withTexts(s.streams...)...)
		p.lentToSinks = append(p.lentToSinks, s.streams[1:]...)
	}
	phase.last = true
	phase.cuts = append(phase.cuts, trimsOf(p.streams, nil)...) // a bad count is an error even if nothing uses it
	p.addPhase(phase)
}

func (p *plan) addPhase(phase leg) {
	if len(phase.steps) > 0 {
		p.phases++
		p.stepsFollowPhase = slices.ContainsFunc(p.legs, func(l leg) bool { return l.host == nil })
	}
	p.legs = append(p.legs, phase)
}

// takeOverTrims makes a Trim final if the step writes both the stream and its count.
func (s *step) takeOverTrims() {
	for _, out := range s.outputs {
		if slices.Contains(s.outputs, out.count) {
			s.cuts = append(s.cuts, cutting{out, out.count, true})
			out.counted = true
		}
		if out.alike != nil && out.alike.count != nil {
			out.alike = nil
		}
	}
}

func trimsOf(streams, except []*stream) (cuts []cutting) {
	for _, s := range streams {
		if s.count != nil && !s.counted && !slices.Contains(except, s) {
			cuts = append(cuts, cutting{stream: s, count: s.count})
		}
	}
	return cuts
}

func (p *plan) depthOn(dev *clmem.Device) int {
	if p.depth > 0 {
		return p.depth
	}
	perPhase := discreteDepth
	if dev.Info().Unified {
		perPhase = unifiedDepth
	}
	depth := endsDepth + min(max(p.phases, 1), busyPhases)*perPhase
	for _, l := range p.legs {
		if l.host != nil {
			depth += l.host.workers
		}
	}
	loading := 0
	for _, s := range p.sources {
		if s.load != nil {
			loading += s.load.workers
		}
	}
	depth += (loading + len(p.crews) - 1) / len(p.crews)
	return depth
}
