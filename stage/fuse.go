package stage

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/algo"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/expr"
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
			steps = append(steps, p.fusedStep(run))
			run = nil
		}
	}
	p.steps = steps
}

// A fusion is Maps and Filters, each of which reads the one before.
type fusion []*step

func (f fusion) filters() bool {
	return slices.ContainsFunc(f, func(s *step) bool { return s.formula.filters })
}

func (f fusion) inputs() []*stream {
	inputs := []*stream{f[0].inputs[0]}
	for _, s := range f {
		inputs = append(inputs, s.inputs[1:]...)
	}
	return inputs
}

func (f fusion) output() *stream { return f[len(f)-1].outputs[0] }

func (p *plan) fusedStep(f fusion) *step {
	head, last := f[0].inputs[0], f[len(f)-1]
	out := last.outputs[0]
	fused := &step{index: last.index, key: f[0].key, inputs: f.inputs(), outputs: last.outputs, formula: last.formula}
	var names []string
	for i, s := range f {
		names = append(names, s.Name)
		out.sharesKey = out.sharesKey && s.outputs[0].sharesKey // else no other step has its count
		s.outputs[0].unfuse = func(w *Work) { f.unfuse(w, i) }
		if s != last && f[i+1:].filters() {
			s.outputs[0].alike = head
		} else if s != last {
			s.outputs[0].alike = out
		}
	}
	fused.Name = strings.Join(names, ", ")
	fused.positions = make([]int64, len(fused.inputs))
	if len(names) > 3 {
		fused.Name = names[0] + " to " + names[len(names)-1]
	}
	var count *stream
	if f.filters() {
		count = &stream{
			pipeline: p.pipeline, index: len(p.streams), name: out.name + " count", capacity: 1,
			element: reflect.TypeFor[uint32](), elemSize: 4, newStore: store.New[uint32], hostReads: true, owned: true,
			origins: out.origins,
		}
		p.streams = append(slices.Clip(p.streams), count)
		fused.cuts = []cutting{{out, count, true}}
	}
	fused.Prepare = f.compile
	fused.Step = func(w *Work) error { return f.compute(w, count) }
	return fused
}

// compile makes an empty command, which has the same kernels as any other.
func (f fusion) compile(dev *clmem.Device) error {
	_, err := flow.NewGraph(f.command(0, clmem.Temp[uint32](dev, 1), shapesOn(dev)))
	return err
}

// A basis is what a fusion was computed from in one chunk.
type basis struct {
	n      int   // elements of each input
	first  int64 // position in the stream
	writes int   // of all the inputs
}

func writesOf(c *Chunk, inputs []*stream) (writes int) {
	for _, s := range inputs {
		writes += c.part(s).writes
	}
	return writes
}

func (f fusion) compute(w *Work, count *stream) error {
	c, inputs := w.chunk, w.step.inputs
	b := basis{n: c.part(inputs[0]).length, first: c.offset(inputs[0]), writes: writesOf(c, inputs)}
	if inputs[0].count != nil {
		b.first = w.step.positions[0] // an offset counts what a Trim has cut off too
	}
	if slices.ContainsFunc(inputs, func(s *stream) bool { return c.part(s).missing }) {
		return nil
	}
	if i := slices.IndexFunc(inputs, func(s *stream) bool { return c.part(s).length != b.n }); i >= 0 {
		return fmt.Errorf("%w: the variable stream %s has %d elements in this chunk, and the input %d",
			clmem.ErrInvalid, inputs[i].name, c.part(inputs[i]).length, b.n)
	}
	c.part(f.output()).basis = b
	var counter command.Regional
	if b.n > 0 && count != nil && w.reserve(count, 1) {
		counter = c.part(count).store.Region(1)
	}
	f.store(w, b, counter)
	return nil
}

// store adds the command that writes the output. If the fusion filters, its length is then still that of the input.
func (f fusion) store(w *Work, b basis, counter command.Regional) {
	c := w.chunk
	if b.n > 0 && w.reserve(f.output(), b.n) {
		c.part(f.output()).length, c.part(f.output()).extent = b.n, b.n
		w.Do(f.command(b.first, counter, w.operands(0, b.n)))
	}
}

// unfuse stores the output of the fusion's ith step after all, because a later step has asked for it.
func (f fusion) unfuse(w *Work, i int) {
	c, start := w.chunk, f[:i+1]
	b, part := c.part(f.output()).basis, c.part(start.output())
	switch {
	case w.step.index < f[i].index:
		w.refuse("At of %s, which is declared after this step", start.output().name)
	case b.n == 0:
	case b.writes != writesOf(c, f.inputs()):
		w.refuse("At of %s, which is not stored, and whose input has been written since; declare this step just after it",
			start.output().name)
	case start.filters():
		counter, count := clmem.Temp[uint32](c.Device(), 1), make([]uint32, 1)
		start.store(w, b, counter)
		w.Do(flow.Read(count, counter))
		if w.Wait() == nil {
			part.length = int(count[0])
			part.extent = int(count[0])
		}
	default:
		start.store(w, b, nil)
	}
}

// command computes the result's region from the inputs'. Their first elements are at the given position in the stream.
func (f fusion) command(first int64, count command.Regional, from operands) flow.Command {
	var bindings []*binding
	for _, s := range f {
		bindings = append(bindings, s.formula.binding)
	}
	e := from.input(f[0].inputs[0], first, bindings)
	for _, s := range f {
		vars := from.vars(s.formula.binding)
		if s.formula.filters {
			e = expr.Filter(e, s.formula.code, vars...)
		} else {
			e = expr.Map(s.formula.result, e, s.formula.code, vars...)
		}
	}
	out := from.rows(f.output())
	if f.filters() {
		return algo.Pack(out, count, e)
	}
	return algo.Store(out, e)
}
