package command

import (
	"fmt"

	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/internal/hazard"
	"github.com/clflow/clflow/internal/layout"
	"github.com/clflow/clflow/internal/trace"
)

// plannedStep is a step of a graph that is only being looked at.
type plannedStep struct {
	index int
	chain int // the first of a line of steps, each of which waits for the one before
}

func (plannedStep) Finished() bool                     { return false }
func (s plannedStep) Implies(earlier plannedStep) bool { return s.chain == earlier.chain }

// Edges describes checked steps as the edges between nodes of memory, with what each waits for.
func Edges(steps []engine.Step) ([]trace.Node, []trace.Edge) {
	trackers := map[*engine.Space]*hazard.Tracker[plannedStep]{}
	predecessors := make([][]int, len(steps))
	edges := make([]trace.Edge, len(steps))
	nodes := nodeSet{memories: map[*engine.Memory]int{}, slices: map[hazard.Span]int{}}
	continued := make([]bool, len(steps))
	var found []plannedStep
	for i, step := range steps {
		edges[i].Name = step.String()
		found = found[:0]
		for _, a := range step.Accesses {
			if trackers[a.Space] == nil {
				trackers[a.Space] = new(hazard.Tracker[plannedStep])
			}
			found = trackers[a.Space].Conflicts(found, a.Span, a.Writes())
		}
		this, follows := plannedStep{i, i}, -1
		for _, earlier := range found {
			predecessors[i] = append(predecessors[i], earlier.index)
			if !continued[earlier.index] && earlier.index > follows {
				this.chain, follows = earlier.chain, earlier.index
			}
		}
		if follows >= 0 {
			continued[follows] = true
		}
		for _, a := range step.Accesses {
			trackers[a.Space].Record(a.Span, a.Writes(), this)
			if a.Memory == nil && a.Host == nil {
				continue // a program's variables
			}
			node := nodes.of(a)
			if a.Mode&engine.Reads != 0 {
				edges[i].Reads = append(edges[i].Reads, node)
			}
			if a.Writes() {
				edges[i].Writes = append(edges[i].Writes, node)
			}
		}
	}
	for i, waitsFor := range hazard.Reduce(predecessors) {
		edges[i].WaitsFor = waitsFor
	}
	return nodes.list, edges
}

type nodeSet struct {
	list     []trace.Node
	memories map[*engine.Memory]int
	slices   map[hazard.Span]int
}

func (s *nodeSet) of(a engine.Access) int {
	if a.Host == nil {
		return s.ofMemory(a.Memory)
	}
	if _, known := s.slices[a.Span]; !known {
		s.slices[a.Span] = len(s.list)
		s.list = append(s.list, trace.Node{
			Name: fmt.Sprint("host slice ", len(s.slices)), Detail: fmt.Sprint(a.Shape.Bytes(), " bytes"), Host: true, Parent: -1,
		})
	}
	return s.slices[a.Span]
}

func (s *nodeSet) ofMemory(m *engine.Memory) int {
	if _, known := s.memories[m]; !known {
		node := trace.Node{Name: m.Name, Detail: fmt.Sprint(layout.FormatDims(m.Dims), " ", m.Element.Type), Parent: -1}
		if m.Parent != nil {
			node.Parent = s.ofMemory(m.Parent)
		}
		s.memories[m] = len(s.list)
		s.list = append(s.list, node)
	}
	return s.memories[m]
}
