package flow

import (
	"fmt"
	"io"

	"github.com/google/uuid"

	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/errs"
	"github.com/clflow/clflow/internal/trace"
)

// Graph is a sequence of commands that has been checked and planned once, to be started many times.
// A *Graph is a [Command]. A start allocates the same small amount whatever the graph's
// size, and a little for each mapping, host function and clmem.Temp in it.
type Graph struct {
	planned
	id uuid.UUID
}

// NewGraph checks the commands as [Start] would, and runs nothing.
func NewGraph(cmds ...Command) (*Graph, error) {
	plan, err := command.Plan(cmds...)
	if err != nil {
		return nil, fmt.Errorf("flow: %w", err)
	}
	return &Graph{planned: plan, id: uuid.New()}, nil
}

func (g *Graph) edges() ([]trace.Node, []trace.Edge) {
	steps, _ := command.Steps(g) // NewGraph has seen that there are not too many
	return command.Edges(steps)
}

// Step is one command of a [Graph].
type Step struct {
	Name     string // as in errors and traces, after the names of its groups: "load/write x"
	WaitsFor []int  // the earlier steps that it waits for, rising, with none that another implies
}

// Steps returns one Step for each command, in order, with groups flattened.
func (g *Graph) Steps() []Step {
	_, edges := g.edges()
	steps := make([]Step, len(edges))
	for i, edge := range edges {
		steps[i] = Step{Name: edge.Name, WaitsFor: edge.WaitsFor}
	}
	return steps
}

// WriteDOT writes the graph in Graphviz's language, with buffers and host slices as nodes and commands as edges.
func (g *Graph) WriteDOT(w io.Writer) error {
	if g == nil {
		return fmt.Errorf("flow: write DOT: %w", errs.Invalidf("the graph is nil"))
	}
	if w == nil {
		return fmt.Errorf("flow: write DOT: %w", errs.Invalidf("the writer is nil"))
	}
	nodes, edges := g.edges()
	if err := trace.WriteDOT(w, g.id.String(), nodes, edges); err != nil {
		return fmt.Errorf("flow: write DOT: %w", err)
	}
	return nil
}
