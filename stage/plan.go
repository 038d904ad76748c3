package stage

import (
	"slices"

	"github.com/clflow/clflow/clmem"
)

// The default depth is one chunk for each stage that can work at the same time.
const (
	endsDepth     = 2 // the sources, and the sinks
	unifiedDepth  = 1 // a phase's kernels
	discreteDepth = 3 // and its upload and download
)

// A plan is a pipeline as Run found it, with all that follows from the declarations. It never changes.
type plan struct {
	declarations
	pipeline *Pipeline // only to tell whose a stream is

	legs   []leg     // the way from the sources to the sinks
	stored []*stream // the streams that have memory
	depths []int     // by device
	slots  int       // the most chunks that can be in flight
	phases int       // those that have steps
	drops  bool      // the run may go on after a failure

	stepsFollowPhase bool // some steps come after a phase has given the host its streams back
}

// A leg is a Go stage, or a phase. A phase is steps that are started together, and ends by fetching what
// the host needs for the next leg. It may have no steps.
type leg struct {
	host *step

	steps   []*step
	trimmed []*stream // their counts are fetched
	fetched []*stream // their elements are
	last    bool
}

func (p *Pipeline) freeze() (*plan, error) {
	if len(p.devices) == 0 {
		p.refuse("the pipeline has no device; make it with New")
	}
	if len(p.sources) == 0 {
		p.refuse("the pipeline has no source; add one with FromReader, FromChan, FromFunc, FromEach or Serve")
	}
	for _, s := range p.sources {
		if s.alone != "" && len(p.sources) > 1 {
			p.refuse("%s: %s cannot be combined with a second source", s.stream.name, s.alone)
		}
	}
	if p.mistake != nil {
		return nil, p.mistake
	}
	plan := &plan{declarations: p.declarations, pipeline: p, drops: p.onError != nil || p.serves}
	plan.fuse()
	plan.layOut()
	for _, dev := range p.devices {
		plan.depths = append(plan.depths, plan.depthOn(dev))
		plan.slots += plan.depthOn(dev)
	}
	return plan, nil
}

// layOut divides the steps into legs.
func (p *plan) layOut() {
	for _, s := range p.sources {
		if s.load != nil {
			p.legs = append(p.legs, leg{host: s.load})
		}
	}
	var phase leg
	endPhase := func(needed []*stream, elements bool) {
		if phase.trimmed = withTrim(needed); elements {
			phase.fetched = needed
		}
		if len(phase.steps) > 0 {
			p.phases++
			p.stepsFollowPhase = slices.ContainsFunc(p.legs, func(l leg) bool { return l.host == nil })
		}
		p.legs, phase = append(p.legs, phase), leg{}
	}
	for _, s := range p.steps {
		switch {
		case s.host != nil:
			endPhase(s.inputs, true)
			p.legs = append(p.legs, leg{host: s})
			continue
		case s.seesTrim && len(withTrim(s.inputs)) > 0:
			endPhase(s.inputs, false)
		case phase.filter() != nil:
			endPhase(nil, false)
		}
		phase.steps = append(phase.steps, s)
	}
	var sunk []*stream
	for _, s := range p.sinks {
		sunk = append(sunk, s.stream)
	}
	endPhase(sunk, true)
	last := &p.legs[len(p.legs)-1]
	last.last, last.trimmed = true, withTrim(p.streams) // a bad count is an error even if nothing uses it
}

func withTrim(streams []*stream) []*stream {
	return slices.DeleteFunc(slices.Clone(streams), func(s *stream) bool { return s.count == nil })
}

// filter returns the phase's last step if only the device knows the length of its output, and else nil.
func (l *leg) filter() *step {
	if n := len(l.steps); n > 0 && l.steps[n-1].tally != nil {
		return l.steps[n-1]
	}
	return nil
}

func (p *plan) depthOn(dev *clmem.Device) int {
	if p.depth > 0 {
		return p.depth
	}
	perPhase := discreteDepth
	if dev.Info().Unified {
		perPhase = unifiedDepth
	}
	depth := endsDepth + max(p.phases, 1)*perPhase
	for _, l := range p.legs {
		if l.host != nil {
			depth += l.host.host.workers
		}
	}
	return min(depth, maxDepth)
}
