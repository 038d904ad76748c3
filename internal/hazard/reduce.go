package hazard

import (
	"math"
	"slices"
)

// Reduce returns, for each step of a sequence, its predecessors in rising order
// and without those that another implies. Steps wait only for earlier steps.
func Reduce(predecessors [][]int) [][]int {
	n := len(predecessors)
	reduced := make([][]int, n)
	reachedFrom := slices.Repeat([]int{-1}, n)
	wantedBy := slices.Repeat([]int{-1}, n)
	firstSuccessor := slices.Repeat([]int{math.MaxInt}, n)
	var stack []int

	for step, direct := range predecessors {
		direct = slices.Compact(slices.Sorted(slices.Values(direct)))
		// A path to a predecessor passes no step below that predecessor's first
		// successor. With this floor, and by stopping once all are decided, the
		// search stays short in long chains.
		floor, undecided := math.MaxInt, 0
		for _, p := range direct {
			if firstSuccessor[p] < step {
				floor, wantedBy[p] = min(floor, firstSuccessor[p]), step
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
			for stack = append(stack[:0], p); len(stack) > 0 && undecided > 0; {
				from := stack[len(stack)-1]
				stack = stack[:len(stack)-1]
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
	return reduced
}
