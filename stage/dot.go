package stage

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/clflow/clflow/internal/trace"
)

// usesSoFar are the streams that a step's commands have used. It is safe for concurrent use.
type usesSoFar struct {
	mu   sync.Mutex
	uses []use
}

func (u *usesSoFar) note(one use) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !slices.Contains(u.uses, one) {
		u.uses = append(u.uses, one)
	}
}

func (u *usesSoFar) all() []use {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.uses)
}

// WriteDOT draws the pipeline in Graphviz's language: its stages, by name, and the streams between them.
// A [Pipeline.Step] does not declare its streams, so its edges are those that its chunks have used so far.
//
// Once the declarations are complete it may be called at any time, from any goroutine.
func (p *Pipeline) WriteDOT(w io.Writer) error {
	if w == nil {
		return invalid("WriteDOT: the Writer is nil")
	}
	d := drawing{writers: map[*stream]int{}}
	d.WriteString("digraph pipeline {\n\trankdir=LR;\n")
	for _, s := range p.sources {
		d.stage(s.name, "invhouse", usesOf(nil, s.outputs()))
	}
	for _, s := range p.steps {
		shape := "box"
		if s.workers > 0 {
			shape = "ellipse"
		}
		d.stage(s.Name, shape, slices.Concat(usesOf(s.inputs, nil), s.uses.all(), usesOf(nil, s.outputs)))
	}
	for i, s := range p.sinks {
		d.stage(numbered("sink", i), "house", usesOf(s.streams, nil))
	}
	d.WriteString("}\n")
	if _, err := io.WriteString(w, d.String()); err != nil {
		return fmt.Errorf("stage: write DOT: %w", err)
	}
	return nil
}

func usesOf(read, written []*stream) (uses []use) {
	for _, s := range read {
		uses = append(uses, use{s, false})
		if s.count != nil {
			uses = append(uses, use{s.count, false})
		}
	}
	for _, s := range written {
		uses = append(uses, use{s, true})
	}
	return uses
}

type drawing struct {
	strings.Builder
	stages  int
	writers map[*stream]int // the last stage so far to write each
}

// stage adds a node, with an edge from the last writer of each stream that it uses.
func (d *drawing) stage(name, shape string, uses []use) {
	node := d.stages
	d.stages++
	fmt.Fprintf(d, "\tn%d [label=%s, shape=%s];\n", node, trace.DOTLabel(name), shape)
	drawn := map[*stream]bool{}
	for _, u := range uses {
		s := u.stream
		if from, ok := d.writers[s]; ok && from != node && !drawn[s] {
			drawn[s] = true
			fmt.Fprintf(d, "\tn%d -> n%d [label=%s];\n", from, node, trace.DOTLabel(s.name, s.element.String()))
		}
		if u.writes {
			d.writers[s] = node
		}
	}
}
