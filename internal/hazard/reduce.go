package hazard

import (
	"math"
	"slices"
)

// Reduce returns, for each step of a sequence, its predecessors in rising order
// and without those that another implies. Steps wait only for earlier steps.
//
// No method is known that is quick for every graph. One of these two is for those that
// programs make: paths to an implied predecessor are short, or steps have much the same ancestors.
func Reduce(predecessors [][]int) [][]int {
	sorted, edges := make([][]int, len(predecessors)), 0
	for step, direct := range predecessors {
		sorted[step] = slices.Compact(slices.Sorted(slices.Values(direct)))
		edges += len(sorted[step])
	}
	if reduced, ok := reduceBySearch(sorted, searchBudget*edges); ok {
		return reduced
	}
	return reduceByAncestors(sorted)
}

// searchBudget is how many edges the search may follow for each that there is. The other method costs about as much.
const searchBudget = 64

// reduceBySearch walks back from each step, and gives up when it has followed budget edges in all.
func reduceBySearch(predecessors [][]int, budget int) (reduced [][]int, ok bool) {
	n := len(predecessors)
	reduced = make([][]int, n)
	reachedFrom := slices.Repeat([]int{-1}, n)
	wantedBy := slices.Repeat([]int{-1}, n)
	firstSuccessor := slices.Repeat([]int{math.MaxInt}, n)
	var stack []int

	for step, direct := range predecessors {
		// A path to a predecessor passes no step below that predecessor's first
		// successor. With this floor, and by stopping once all are decided, the
		// search stays short in long chains.
		floor, undecided := math.MaxInt, 0
		for _, p := range direct {
			if firstSuccessor[p] < step {
				floor = min(floor, firstSuccessor[p])
				wantedBy[p] = step
				undecided++
			}
			firstSuccessor[p] = min(firstSuccessor[p], step)
		}
		for _, p := range slices.Backward(direct) {
			if reachedFrom[p] == step {
				continue
			}
			reduced[step] = append(reduced[step], p)
			if wantedBy[p] == step {
				undecided--
			}
			stack = append(stack[:0], p)
			for len(stack) > 0 && undecided > 0 {
				from := stack[len(stack)-1]
				stack = stack[:len(stack)-1]
				budget -= len(predecessors[from])
				if budget < 0 {
					return nil, false
				}
				for _, to := range predecessors[from] {
					if reachedFrom[to] == step {
						continue
					}
					reachedFrom[to] = step
					if wantedBy[to] == step {
						undecided--
					}
					if to >= floor {
						stack = append(stack, to)
					}
				}
			}
		}
		slices.Reverse(reduced[step])
	}
	return reduced, true
}

// reduceByAncestors keeps the set of each step's ancestors for as long as the step has successors to come.
func reduceByAncestors(predecessors [][]int) [][]int {
	n := len(predecessors)
	reduced := make([][]int, n)
	lastSuccessor := make([]int, n)
	for step, direct := range predecessors {
		for _, p := range direct {
			lastSuccessor[p] = step
		}
	}
	sets, ancestors := newStepSets(n), make([]*stepSet, n)
	for step, direct := range predecessors {
		var reached *stepSet
		for i, p := range slices.Backward(direct) {
			if !sets.has(reached, p) {
				reduced[step] = append(reduced[step], p)
				if i > 0 || lastSuccessor[step] > 0 {
					reached = sets.union(reached, ancestors[p])
				}
			}
			if lastSuccessor[p] == step {
				ancestors[p] = nil
			}
		}
		slices.Reverse(reduced[step])
		if lastSuccessor[step] > 0 {
			ancestors[step] = sets.with(reached, step)
		}
	}
	return reduced
}
