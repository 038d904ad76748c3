package stage

import (
	"fmt"
	"slices"
	"strings"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/algo"
	"github.com/clflow/clflow/internal/expr"
)

// fuse replaces each run of Maps and Filters by one step, and sets stored.
func (p *plan) fuse() {
	readers := make([]int, len(p.streams))
	for _, s := range p.steps {
		for _, input := range s.inputs {
			readers[input.index]++
		}
	}
	var steps, run []*step
	filtered := false
	for i, s := range p.steps {
		if s.formula == nil {
			steps = append(steps, s)
			continue
		}
		run, filtered = append(run, s), filtered || s.formula.filters
		if out := s.output; i+1 < len(p.steps) && readers[out.index] == 1 && !out.hostReads && out.count == nil {
			// Elements that have passed a Filter have no position at which to read another stream.
			next := p.steps[i+1]
			if out.fused = next.formula != nil && next.inputs[0] == out && (!filtered || len(next.inputs) == 1); out.fused {
				continue
			}
		}
		steps, run, filtered = append(steps, p.newPass(run, filtered)), nil, false
	}
	p.steps = steps
	p.stored = slices.DeleteFunc(slices.Clone(p.streams), func(s *stream) bool { return s.fused })
}

// A pass is a run of Maps and Filters as one step.
type pass struct {
	*step
	formulas []*formula
	position int64 // of the next chunk in the input, as that is after its Trim
}

func (p *plan) newPass(run []*step, filtered bool) *step {
	head, out := run[0].inputs[0], run[len(run)-1].output
	ps := &pass{step: &step{inputs: []*stream{head}, output: out, seesTrim: true}}
	var names []string
	alike := out
	for _, s := range slices.Backward(run) {
		if s.output != out {
			s.output.alike = alike
		}
		if s.formula.filters {
			alike = head
		}
	}
	for _, s := range run {
		names, ps.formulas, ps.inputs = append(names, s.name), append(ps.formulas, s.formula), append(ps.inputs, s.inputs[1:]...)
	}
	if ps.name = strings.Join(names, ", "); len(names) > 3 {
		ps.name = names[0] + " to " + names[len(names)-1]
	}
	if filtered {
		ps.tally = &newStream[uint32](p.pipeline, len(p.streams), out.name+" count", 1).stream
		ps.tally.hostReads = true
		p.streams = append(slices.Clip(p.streams), ps.tally)
	}
	ps.submit, ps.setUp = ps.add, ps.compile
	return ps.step
}

// compile makes an empty command on each device, which has the same kernels as any other.
func (ps *pass) compile(r *run) error {
	for _, s := range r.slots[:len(r.plan.devices)] {
		if _, err := flow.NewGraph(ps.command(s, 0, 0)); err != nil {
			return err
		}
	}
	return nil
}

func (ps *pass) add(w *work) error {
	c, head := w.chunk, ps.inputs[0]
	n, first := c.trimmed(head), c.offset(head)
	if head.count != nil {
		first = ps.position
	}
	if slices.ContainsFunc(ps.inputs, func(s *stream) bool { return c.part(s).missing }) {
		n = 0
	} else if i := slices.IndexFunc(ps.inputs, func(s *stream) bool { return c.trimmed(s) != n }); i >= 0 {
		return fmt.Errorf("%w: the variable stream %s has %d elements in this chunk, and the input %d",
			clmem.ErrInvalid, ps.inputs[i].name, c.trimmed(ps.inputs[i]), n)
	}
	if n > 0 && w.reserve(ps.output, n) {
		if err := w.add(ps.command(c.slot, n, first)); err != nil {
			return err
		}
	}
	c.part(ps.output).length, ps.position = n, ps.position+int64(n)
	return nil
}

// command computes n elements in the slot's stores. The first is at the given position in the stream.
func (ps *pass) command(s *slot, n int, first int64) flow.Command {
	region := func(st *stream) region { return s.stores[st.index].region(n) }
	e := expr.Of(region(ps.inputs[0])).From(first)
	for _, f := range ps.formulas {
		vars := slices.Clip(f.values)
		for _, v := range f.streams {
			vars = append(vars, ops.Vars{v.name: region(v.stream)})
		}
		if f.filters {
			e = expr.Filter(e, f.code, vars...)
		} else {
			e = expr.Map(f.result, e, f.code, vars...)
		}
	}
	if ps.tally != nil {
		return algo.Pack(region(ps.output), s.stores[ps.tally.index].region(1), e)
	}
	return algo.Store(region(ps.output), e)
}
