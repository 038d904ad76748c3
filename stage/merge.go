package stage

import (
	"slices"

	"github.com/clflow/clflow/flow"
)

// Merge joins streams of different sources into one, which ends when they all have. Their sources become
// independent: each is a partition, or several, has its own [Depth], and delays no other when it is quiet.
// A chunk then has the input of one partition, and the streams of the other sources are empty in it.
//
// It panics without an input, since it then has no pipeline to report to.
func Merge[T any](ins ...*Stream[T]) *Stream[T] {
	known := slices.IndexFunc(ins, func(in *Stream[T]) bool { return in != nil })
	if known < 0 {
		panic("stage: Merge of no stream")
	}
	p, ins := ins[known].pipeline, slices.Clone(ins)
	out, reads := NewStream[T](p, AnyLength), make([]Port, len(ins))
	for i, in := range ins {
		reads[i] = in
	}
	p.Add(Operator{Name: numbered("merge", len(p.merges)), Reads: reads, Writes: []Port{out}, Step: func(w *Work) error {
		c := w.Chunk()
		for _, in := range ins {
			if in.Len(c) > 0 {
				before := out.Len(c)
				out.resize(c, before+in.Len(c))
				joined := out.bytesAt(c)
				w.Do(flow.Copy(joined.Slice(before*out.elemSize, joined.Len()), in.bytesAt(c)))
			}
		}
		return nil
	}})
	out.merged = true
	p.merges = append(p.merges, p.steps[len(p.steps)-1])
	return out
}

// A crew is sources that fill chunks together. Without a Merge there is one.
type crew struct {
	sources []*source
	paired  bool // a stage may take an element of one with an element of another
}

// formCrews puts the sources that meet outside a Merge in one crew, and those that no Merge reads in another.
func (p *plan) formCrews() {
	crewOf := map[*source]*crew{}
	join := func(sources []*source) {
		joined := new(crew)
		for _, s := range sources {
			if crewOf[s] == nil {
				crewOf[s] = &crew{sources: []*source{s}}
			}
			if old := crewOf[s]; old != joined {
				joined.sources = append(joined.sources, old.sources...)
				for _, moved := range old.sources {
					crewOf[moved] = joined
				}
			}
		}
	}
	for _, s := range p.steps {
		for _, in := range s.inputs {
			if slices.Contains(p.merges, s) && !in.merged {
				join(in.origins)
			}
		}
	}
	for _, reads := range p.readings() {
		if origins, merged := originsOf(reads); !merged && len(origins) > 1 {
			join(origins)
		}
	}
	reachesMerge := func(s *source) bool {
		return crewOf[s] != nil && slices.ContainsFunc(crewOf[s].sources, p.isMerged)
	}
	join(slices.DeleteFunc(slices.Clone(p.sources), reachesMerge))
	for _, s := range p.sources {
		if c := crewOf[s]; !slices.Contains(p.crews, c) {
			slices.SortFunc(c.sources, func(a, b *source) int { return a.index - b.index })
			c.paired = p.mayPair(c)
			p.crews = append(p.crews, c)
		}
	}
	p.checkCrews(crewOf)
}

// readings returns the streams that each stage but a Merge reads together.
func (p *plan) readings() (all [][]*stream) {
	for _, s := range p.steps {
		if !slices.Contains(p.merges, s) {
			all = append(all, s.inputs)
		}
	}
	for _, s := range p.sinks {
		all = append(all, s.streams)
	}
	return all
}

// originsOf returns the sources that the streams come from, and whether any has passed a Merge.
func originsOf(streams []*stream) (origins []*source, merged bool) {
	for _, s := range streams {
		origins = append(origins, s.origins...)
		merged = merged || s.merged
	}
	slices.SortFunc(origins, func(a, b *source) int { return a.index - b.index })
	return slices.Compact(origins), merged
}

func (p *plan) isMerged(s *source) bool {
	return slices.ContainsFunc(p.merges, func(m *step) bool { return slices.Contains(m.outputs[0].origins, s) })
}

// mayPair assumes the worst of a step function, which can use any stream.
func (p *plan) mayPair(c *crew) bool {
	opaque := func(s *step) bool { return s.formula == nil && s.host == nil && !slices.Contains(p.merges, s) }
	return slices.ContainsFunc(p.steps, opaque) || slices.ContainsFunc(p.readings(), func(reads []*stream) bool {
		origins, merged := originsOf(reads)
		return !merged && len(reads) > 1 && len(origins) > 1 && slices.Contains(c.sources, origins[0])
	})
}

func (p *plan) checkCrews(crewOf map[*source]*crew) {
	for _, m := range p.merges {
		inputOf := map[*crew]int{}
		for i, in := range m.inputs {
			if in.origins == nil {
				p.pipeline.Refuse("%s: it cannot tell which source %s comes from; make it with Apply or an Operator", m.Name, in.name)
			}
			for _, s := range in.origins {
				if earlier, ok := inputOf[crewOf[s]]; ok && earlier != i {
					p.pipeline.Refuse("%s: %s and %s are not of different sources", m.Name, m.inputs[earlier].name, in.name)
				}
				inputOf[crewOf[s]] = i
			}
		}
	}
	for _, s := range p.sources {
		if s.pieces == Partitioned && len(crewOf[s].sources) > 1 {
			p.pipeline.Refuse("%s has partitions, so only a Merge can join it with another source", s.name)
		}
	}
}

// uses reports whether the stream can have elements in the crew's chunks.
func (c *crew) uses(s *stream) bool {
	return s.origins == nil || slices.ContainsFunc(s.origins, func(from *source) bool { return slices.Contains(c.sources, from) })
}

// checkCrew refuses a command that uses the chunk's input together with a stream that a Merge keeps out of the chunk.
func (w *Work) checkCrew(accesses []access) {
	if len(accesses) == 0 {
		return
	}
	c := w.chunk.slot.feeder.crew
	own := slices.IndexFunc(accesses, func(a access) bool { return a.stream.origins != nil && c.uses(a.stream) })
	apart := slices.IndexFunc(accesses, func(a access) bool { return !c.uses(a.stream) })
	isMerge := slices.Contains(w.phase.run.plan.merges, w.step)
	if own >= 0 && apart >= 0 && !isMerge && w.chunk.hasInput() { // a closing chunk is for all sources
		w.fail(lasting{invalidf("a command uses both %s and %s, but a Merge has made their sources independent; "+
			"to keep them together, name both in an Operator's Reads before the Merge",
			accesses[own].stream.name, accesses[apart].stream.name)})
	}
}
