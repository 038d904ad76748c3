package command

// PlannedSizes returns how many commands each step of a graph's plan stands for.
func PlannedSizes(graph Sequence) (sizes []int) {
	for _, step := range graph.node().plan {
		sizes = append(sizes, max(len(step.Members), 1))
	}
	return sizes
}
