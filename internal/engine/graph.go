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

// stepIndex is an access in a graph that is only being looked at.
type stepIndex int

func (stepIndex) Finished() bool         { return false }
func (stepIndex) Implies(stepIndex) bool { return false }

// Edges describes checked steps as the edges between nodes of memory, with what each waits for.
func Edges(steps []Step) ([]trace.Node, []trace.Edge) {
	trackers := map[*space]*hazard.Tracker[stepIndex]{}
	predecessors := make([][]int, len(steps))
	edges := make([]trace.Edge, len(steps))
	nodes := nodeSet{memories: map[*Memory]int{}, slices: map[hazard.Span]int{}}
	for i, step := range steps {
		edges[i].Name = step.name()
		for _, a := range step.accesses {
			if trackers[a.space] == nil {
				trackers[a.space] = new(hazard.Tracker[stepIndex])
			}
			for _, earlier := range trackers[a.space].Conflicts(nil, a.span, a.writes()) {
				predecessors[i] = append(predecessors[i], int(earlier))
			}
		}
		for _, a := range step.accesses {
			trackers[a.space].Record(a.span, a.writes(), stepIndex(i))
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
