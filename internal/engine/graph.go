package engine

import (
	"fmt"

	"github.com/clflow/clflow/internal/hazard"
	"github.com/clflow/clflow/internal/layout"
	"github.com/clflow/clflow/internal/trace"
)

// Check returns the error with which Start would refuse the steps, as far as it does not depend on what else is running.
func Check(steps []Step) error {
	lock()
	defer unlock()
	for i, step := range steps {
		err := step.err
		if err == nil {
			err = step.checkOpen()
		}
		if err != nil {
			return step.blame(i, len(steps), err)
		}
	}
	return nil
}

// plannedStep is a step of a graph that is only being looked at.
type plannedStep struct {
	index int
	chain int // the first of a line of steps, each of which waits for the one before
}

func (plannedStep) Finished() bool                     { return false }
func (s plannedStep) Implies(earlier plannedStep) bool { return s.chain == earlier.chain }

// Edges describes checked steps as the edges between nodes of memory, with what each waits for.
func Edges(steps []Step) ([]trace.Node, []trace.Edge) {
	trackers := map[*space]*hazard.Tracker[plannedStep]{}
	predecessors := make([][]int, len(steps))
	edges := make([]trace.Edge, len(steps))
	nodes := nodeSet{memories: map[*Memory]int{}, slices: map[hazard.Span]int{}}
	continued := make([]bool, len(steps))
	var found []plannedStep
	for i, step := range steps {
		edges[i].Name, found = step.name(), found[:0]
		for _, a := range step.accesses {
			if trackers[a.space] == nil {
				trackers[a.space] = new(hazard.Tracker[plannedStep])
			}
			found = trackers[a.space].Conflicts(found, a.span, a.writes())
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
		for _, a := range step.accesses {
			trackers[a.space].Record(a.span, a.writes(), this)
			node := nodes.of(a)
			if a.mode&Reads != 0 {
				edges[i].Reads = append(edges[i].Reads, node)
			}
			if a.writes() {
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
	memories map[*Memory]int
	slices   map[hazard.Span]int
}

func (s *nodeSet) of(a access) int {
	if a.host == nil {
		return s.ofMemory(a.memory)
	}
	if _, known := s.slices[a.span]; !known {
		s.slices[a.span] = len(s.list)
		s.list = append(s.list, trace.Node{
			Name: fmt.Sprint("host slice ", len(s.slices)), Detail: fmt.Sprint(a.shape.Bytes(), " bytes"), Host: true, Parent: -1,
		})
	}
	return s.slices[a.span]
}

func (s *nodeSet) ofMemory(m *Memory) int {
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
