package algo

import (
	"math"
	"math/bits"
	"reflect"

	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/expr"
)

// atomics are the operators that OpenCL has for 32-bit integers, as gpu/histogram.cl takes them.
var atomics = map[expr.Builtin]string{expr.Sum: "ATOMIC atomic_add", expr.Min: "ATOMIC atomic_min", expr.Max: "ATOMIC atomic_max"}

// GroupBy is ops.GroupBy. Keys, of int64, and values are Maps of one input.
func GroupBy(dst command.Regional, keys, values *expr.Expr, op *expr.Op) flow.Command {
	o, ok := begin("group into", dst, keys.Err(), values.Err(), op.Err())
	if !ok {
		return o.command()
	}
	plan := expr.NewPlan(values, keys, op)
	o.needs(o.dst, expr.Updates)
	o.readsApart(plan, o.dst)
	switch kind := values.Type().Kind(); {
	case !o.GPU:
		o.groupInTables(plan)
	case op.Builtin() != "" && (kind == reflect.Int32 || kind == reflect.Uint32):
		o.groupAtomically(plan)
	default:
		o.groupInOrder(plan)
	}
	return o.command()
}

func (o *operation) groupInTables(plan *expr.Plan) {
	p := o.compile(recipe{file: "cpu/groupby.cl", plan: plan})
	n, groups, cores := plan.Item().Len(), o.dst.Len, o.info.ComputeUnits
	// A table has to be cleared and merged, so it must serve a few elements for each of its groups.
	// Where tables are cheap, more of them share the work more evenly among the cores.
	perGroup := n / max(groups, 1)
	most := min(max(min(perGroup/4, 4*cores), perGroup/64), o.MaxBlocks)
	if most > cores {
		most -= most % cores
	}
	block, blocks := o.split(n, most)
	if groups == 0 {
		block, blocks = max(n, 1), 1
	}
	stride := groups + divideUp(128, min(int(o.dst.Element.Size()), 4)) // no two tables share a cache line
	o.params(plan).opParams(plan).numbers(block, groups, stride)
	if rounds(plan) {
		many := max(o.stretch(), int(math.Sqrt(float64(block))))
		o.numbers(many).writes(o.temp(o.dst.Element, blocks*stride), o.temp(uint32Type, blocks*stride))
	}
	if blocks == 1 {
		o.updates(o.dst).launchGroups(p, "group_blocks", 1)
		return
	}
	tables := o.temp(o.dst.Element, blocks*stride)
	o.writes(tables).launchGroups(p, "group_blocks", blocks)
	o.opParams(plan).numbers(blocks, stride).reads(tables).updates(o.dst).launchEach(p, "merge_tables", groups)
}

func (o *operation) groupAtomically(plan *expr.Plan) {
	p := o.compile(recipe{file: "gpu/histogram.cl", variant: atomics[plan.Op().Builtin()], plan: plan})
	n, groups := plan.Item().Len(), o.dst.Len
	if groups > o.Bins {
		o.params(plan).numbers(groups).updates(o.dst).launchEach(p, "count_globally", n)
		return
	}
	block, blocks := o.split(n, min(o.MaxBlocks, n/max(groups, 1)/4))
	o.params(plan).opParams(plan).numbers(block, groups).updates(o.dst).launchGroups(p, "count_locally", blocks)
}

// groupInOrder is for operators that have no atomic function.
func (o *operation) groupInOrder(plan *expr.Plan) {
	const maxSlices = 4 // each reads the input, and together they cost about as much as a sort
	entry, rank := entriesFor(32)
	p := o.compile(recipe{file: "gpu/groupby.cl", keys: rank, plan: plan})
	byKey := o.sorter("SORT_ENTRIES", entry, rank)
	switch {
	case o.err != nil:
	case o.dst.Len <= maxSlices*p.group:
		o.groupByMasks(p, plan)
	default:
		o.groupBySorting(p, plan, byKey, entry)
	}
}

func (o *operation) groupByMasks(p *program, plan *expr.Plan) {
	const longestBlock = 1 << 14 // since one work-item may have to fold it all
	n, groups := plan.Item().Len(), o.dst.Len
	owners := min(floorPowerOfTwo(p.group/max(groups, 1)), divideUp(p.group, warp))
	slices := max(divideUp(groups, p.group), 1)
	// Each group stores a table, which is as long as a row of its block.
	block, blocks := o.split(n, max(min(o.MaxBlocks/slices, n/(2*slices*p.group)), n/longestBlock+1))
	tables := o.temp(o.dst.Element, groups*blocks*owners)
	o.params(plan).opParams(plan).numbers(block, groups, owners, slices).writes(tables).launchGroups(p, "fold_tables", blocks*slices)
	o.opParams(plan).numbers(blocks*owners).reads(tables).updates(o.dst).launchGroups(p, "merge_tables", groups)
}

func (o *operation) groupBySorting(p *program, plan *expr.Plan, byKey sorter, entry reflect.Type) {
	n, groups := plan.Item().Len(), o.dst.Len
	entries := o.temp(entry, n)
	o.params(plan).numbers(groups).writes(entries).launchEach(p, "make_entries", n)
	entries = byKey.sorted(entries, bits.Len(uint(groups)))

	kernel, inputs := "fold_entries", []expr.Array{entries}
	o.params(plan)
	for ; ; kernel = "fold_carried" {
		stretches := divideUp(n, foldLength)
		carried := []expr.Array{o.temp(uint32Type, stretches), o.temp(o.dst.Element, stretches)}
		o.opParams(plan).numbers(n, groups).reads(inputs...).writes(carried...).updates(o.dst).launchEach(p, kernel, stretches)
		n, inputs = stretches, carried
		if n <= 1 {
			return
		}
	}
}

// Scatter is ops.Scatter. Keys, of int64, and values are Maps of one input.
func Scatter(dst command.Regional, keys, values *expr.Expr) flow.Command {
	o, ok := begin("scatter into", dst, keys.Err(), values.Err())
	if !ok {
		return o.command()
	}
	plan := expr.NewPlan(values, keys, nil)
	o.readsApart(plan, o.dst)
	p := o.compile(recipe{file: o.family("cpu/scatter.cl", "gpu/scatter.cl"), plan: plan})
	n, slots := values.Len(), o.dst.Len
	if !o.GPU {
		block, blocks := o.split(slots, min(o.info.ComputeUnits, n/o.MinBlock))
		o.params(plan).numbers(slots, block).updates(o.dst).launchGroups(p, "fill_slots", blocks)
		return o.command()
	}
	winners := o.temp(uint32Type, slots)
	o.params(plan).numbers(slots).writes(winners).launchEach(p, "clear_slots", n)
	o.params(plan).numbers(slots).updates(winners).launchEach(p, "claim_slots", n)
	o.params(plan).numbers(slots).reads(winners).updates(o.dst).launchEach(p, "fill_slots", n)
	return o.command()
}
