package flow

import (
	"fmt"
	"io"

	"github.com/google/uuid"

	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/internal/trace"
)

// Graph is a sequence of commands that has been checked once, to be started many times.
// A *Graph is a [Command]. Starting one allocates the same small amount whatever its size.
type Graph struct {
	id       uuid.UUID
	commands group
}

// NewGraph checks the commands as [Start] would, and runs nothing.
func NewGraph(cmds ...Command) (*Graph, error) {
	g := &Graph{id: uuid.New(), commands: flatten("", cmds)}
	if err := engine.Check(g.commands); err != nil {
		return nil, fmt.Errorf("flow: %w", err)
	}
	return g, nil
}

func (g *Graph) steps() []engine.Step {
	if g == nil {
		return nilCommand.steps()
	}
	return g.commands
}

// Step is one command of a [Graph].
type Step struct {
	Name     string // as in errors and traces, after the names of its groups: "load/write x"
	WaitsFor []int  // the earlier steps that it waits for, rising, with none that another implies
}

// Steps returns one Step for each command, in order, with groups flattened.
func (g *Graph) Steps() []Step {
	_, edges := engine.Edges(g.commands)
	steps := make([]Step, len(edges))
	for i, edge := range edges {
		steps[i] = Step{Name: edge.Name, WaitsFor: edge.WaitsFor}
	}
	return steps
}

// WriteDOT writes the graph in Graphviz's language, with buffers and host slices as nodes and commands as edges.
func (g *Graph) WriteDOT(w io.Writer) error {
	nodes, edges := engine.Edges(g.commands)
	if err := trace.WriteDOT(w, g.id.String(), nodes, edges); err != nil {
		return fmt.Errorf("flow: write DOT: %w", err)
	}
	return nil
}
