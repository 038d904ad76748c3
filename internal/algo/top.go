package algo

import (
	"math"

	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/expr"
)

// Top is ops.Top. Keys is a Map of in.
func Top(dst command.Regional, in, keys *expr.Expr) flow.Command {
	o, ok := beginByKey("top", dst, keys)
	if !ok {
		return o.command()
	}
	plan := expr.NewPlan(in, keys, nil)
	inPlace := o.readsInPlace(plan)
	p := o.compile(recipe{file: o.family("cpu/top.cl", "gpu/top.cl"), variant: "FALLING 1", keys: keys.Type().Kind(), plan: plan})
	sortAll := o.entrySorter(p, plan)
	// Choosing costs more as k grows. From about these shares of n on, it costs as much as sorting.
	switch n, k := in.Len(), o.dst.Len; {
	case k == 0 || o.err != nil:
	case n > 0 && o.GPU && k <= max(n/64, p.group):
		o.gather(p, plan, o.chooseInLanes(p, plan, min(k, n)), inPlace)
	case n > 0 && !o.GPU && k <= max(n/32, o.grain()):
		o.gather(p, plan, o.chooseInBlocks(p, plan, min(k, n)), inPlace)
	default:
		o.gather(p, plan, sortAll(), inPlace)
	}
	return o.command()
}

// chooseInBlocks returns the first k entries without sorting the others.
func (o *operation) chooseInBlocks(p *program, plan *expr.Plan, k int) expr.Array {
	n := plan.Item().Len()
	entry, _ := entriesFor(plan.Key().Type().Bits())
	// One work-group looks at n/block ranks and then at k*block elements. This makes their sum least.
	block := roundUp(int(math.Sqrt(float64(n/k))), o.grain())
	blocks := divideUp(n, block)
	ranks, bestBlocks, best := o.temp(entry, blocks), o.temp(entry, k), o.temp(entry, k)
	o.params(plan).numbers(block).writes(ranks).launchGroups(p, "rank_blocks", blocks)
	o.numbers(k, blocks).reads(ranks).writes(bestBlocks).launchGroups(p, "choose_blocks", 1)
	o.params(plan).numbers(k, block).reads(bestBlocks).writes(best).launchGroups(p, "choose_elements", 1)
	return best
}

// chooseInLanes is chooseInBlocks for a GPU.
func (o *operation) chooseInLanes(p *program, plan *expr.Plan, k int) expr.Array {
	n := plan.Item().Len()
	entry, _ := entriesFor(plan.Key().Type().Bits())
	// The lanes are sorted, and then k*n/lanes elements. The square root makes their sum least, but may leave the device idle.
	busy := min(n/(8*maxShare), o.MaxBlocks*p.group)
	lanes := roundUp(max(int(math.Sqrt(float64(n)*float64(k))), busy, k), p.group)
	length := min(k, p.group)
	firstOf := func(kernel string, entries int) expr.Array {
		count := divideUp(entries, p.group)
		runs := o.temp(entry, count*length)
		o.numbers(length).writes(runs).launchGroups(p, kernel, count)
		return o.mergeRuns(p, runs, length, k)
	}
	o.params(plan)
	best := firstOf("rank_lanes", lanes)
	o.params(plan).numbers(k, lanes).reads(best)
	return firstOf("rank_elements", k*divideUp(n, lanes))
}

// mergeRuns returns the first k entries of sorted runs of the given length, which have at least k in all.
func (o *operation) mergeRuns(p *program, runs expr.Array, length, k int) expr.Array {
	for runs.Len > length {
		// An entry is looked up in each of the other runs. While the device has work-items to spare, that is cheaper than more launches.
		count, ways := runs.Len/length, 4
		if runs.Len <= o.Resident*p.group {
			ways = 16
		}
		ways = min(ways, count)
		mergedLength := min(ways*length, k)
		merged := o.temp(runs.Element, divideUp(count, ways)*mergedLength)
		o.numbers(count, length, ways, mergedLength).reads(runs).writes(merged).launchEach(p, "merge_runs", roundUp(count, ways)*length)
		runs, length = merged, mergedLength
	}
	return runs
}
