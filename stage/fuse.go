package stage

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/algo"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/expr"
	"github.com/clflow/clflow/internal/layout"
	"github.com/clflow/clflow/stage/internal/store"
)

// fuse replaces each run of Maps and Filters by one step.
func (p *plan) fuse() {
	readers := make([]int, len(p.streams))
	for _, s := range p.steps {
		for _, input := range s.inputs {
			readers[input.index]++
		}
	}
	var steps []*step
	var run fusion
	for i, s := range p.steps {
		if s.formula == nil {
			steps = append(steps, s)
			continue
		}
		run = append(run, s)
		if out := s.outputs[0]; i+1 < len(p.steps) && readers[out.index] == 1 && !out.hostReads && out.count == nil {
			// Elements that have passed a Filter have no position at which to read another stream.
			next := p.steps[i+1]
			out.fused = next.formula != nil && next.inputs[0] == out && (!run.filters() || len(next.inputs) == 1)
		}
		if !s.outputs[0].fused {
			steps, run = append(steps, p.fusedStep(run)), nil
		}
	}
	p.steps = steps
}

// A fusion is Maps and Filters, each of which reads the one before.
type fusion []*step

func (f fusion) filters() bool {
	return slices.ContainsFunc(f, func(s *step) bool { return s.formula.filters })
}

func (p *plan) fusedStep(f fusion) *step {
	head, last := f[0].inputs[0], f[len(f)-1]
	out := last.outputs[0]
	fused := &step{inputs: []*stream{head}, outputs: last.outputs, formula: last.formula}
	var names []string
	for i, s := range f {
		names, fused.inputs = append(names, s.Name), append(fused.inputs, s.inputs[1:]...)
		if s != last && f[i+1:].filters() {
			s.outputs[0].alike = head
		} else if s != last {
			s.outputs[0].alike = out
		}
	}
	fused.Name, fused.positions = strings.Join(names, ", "), make([]int64, len(fused.inputs))
	if len(names) > 3 {
		fused.Name = names[0] + " to " + names[len(names)-1]
	}
	var count *stream
	if f.filters() {
		count = &stream{
			pipeline: p.pipeline, index: len(p.streams), name: out.name + " count", capacity: 1,
			element: reflect.TypeFor[uint32](), elemSize: 4, newStore: store.New[uint32], hostReads: true, owned: true,
		}
		p.streams, fused.cuts = append(slices.Clip(p.streams), count), []cutting{{out, count, true}}
	}
	fused.Prepare = f.compile
	fused.Step = func(w *Work) error { return f.compute(w, count) }
	return fused
}

// compile makes an empty command, which has the same kernels as any other.
func (f fusion) compile(dev *clmem.Device) error {
	_, err := flow.NewGraph(f.command(0, clmem.Temp[uint32](dev, 1), func(s *stream) command.Regional {
		element, _ := layout.ElementOf(s.element) // the stream has been checked
		return command.Cast(command.RegionOf(clmem.Temp[byte](dev, 0)), element)
	}))
	return err
}

func (f fusion) compute(w *Work, count *stream) error {
	c, inputs, out := w.chunk, w.step.inputs, w.step.outputs[0]
	n, first := c.part(inputs[0]).length, c.offset(inputs[0])
	if inputs[0].count != nil {
		first = w.step.positions[0] // an offset counts what a Trim has cut off too
	}
	if slices.ContainsFunc(inputs, func(s *stream) bool { return c.part(s).missing }) {
		return nil
	}
	if i := slices.IndexFunc(inputs, func(s *stream) bool { return c.part(s).length != n }); i >= 0 {
		return fmt.Errorf("%w: the variable stream %s has %d elements in this chunk, and the input %d",
			clmem.ErrInvalid, inputs[i].name, c.part(inputs[i]).length, n)
	}
	if n == 0 || !w.reserve(out, n) {
		return nil
	}
	var counter command.Regional
	if count != nil && w.reserve(count, 1) {
		counter = c.part(count).store.Region(1)
	}
	c.part(out).length, c.part(out).extent = n, n
	w.Do(f.command(first, counter, func(s *stream) command.Regional { return c.part(s).store.Region(n) }))
	return nil
}

// command computes the result's region from the inputs'. Their first elements are at the given position in the stream.
func (f fusion) command(first int64, count command.Regional, region func(*stream) command.Regional) flow.Command {
	e := expr.Of(region(f[0].inputs[0])).From(first)
	for _, s := range f {
		vars := slices.Clip(s.formula.values)
		for _, v := range s.formula.streams {
			vars = append(vars, ops.Vars{v.name: region(v.stream)})
		}
		if s.formula.filters {
			e = expr.Filter(e, s.formula.code, vars...)
		} else {
			e = expr.Map(s.formula.result, e, s.formula.code, vars...)
		}
	}
	out := region(f[len(f)-1].outputs[0])
	if f.filters() {
		return algo.Pack(out, count, e)
	}
	return algo.Store(out, e)
}
