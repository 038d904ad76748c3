package algo

import (
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/expr"
)

// Store is ops.Store.
func Store(dst command.Regional, in *expr.Expr) flow.Command {
	o, ok := begin("store", dst, in.Err())
	if ok {
		plan := expr.NewPlan(in, nil, nil)
		o.needsWhole(in)
		o.readsInPlace(plan)
		o.store(o.dst, plan)
	}
	return o.command()
}

func (o *operation) store(dst expr.Array, plan *expr.Plan) {
	o.params(plan).writes(dst).launchEach(o.compile(recipe{file: "store.cl", plan: plan}), "store", dst.Len)
}

// Pack is ops.Pack.
func Pack(dst, count command.Regional, in *expr.Expr) flow.Command {
	total, err := operand("count", count)
	o, ok := begin("pack", dst, err, in.Err())
	if !ok {
		return o.command()
	}
	switch {
	case total.Len != 1:
		o.refuse("count must have one element, and %s has %d", total, total.Len)
	case o.dst.Len < in.Len():
		o.refuse("dst has %d elements, and needs room for all %d of the unfiltered input", o.dst.Len, in.Len())
	case total.Overlaps(o.dst):
		o.refuse("dst overlaps the count, %s", total)
	}
	plan := expr.NewPlan(in, nil, nil)
	o.needs(total, expr.Writes)
	o.readsApart(plan, total)
	o.count = total
	// A block's elements move to the places of earlier blocks, which may not have been read yet.
	packed, inPlace := o.dst, o.readsInPlace(plan)
	if inPlace {
		packed = o.temp(o.dst.Element, o.dst.Len)
	}
	if o.GPU {
		o.packInTiles(plan, packed, inPlace)
	} else {
		o.packInBlocks(plan, packed, inPlace)
	}
	return o.command()
}

func (o *operation) packInBlocks(plan *expr.Plan, packed expr.Array, inPlace bool) {
	file, listed := "cpu/pack.cl", []expr.Array(nil)
	if plan.HasTexts() && !inPlace {
		file, listed = "cpu/packlisted.cl", []expr.Array{o.temp(uint32Type, plan.Item().Len())}
	}
	p := o.compile(recipe{file: file, plan: plan})
	block, blocks := o.split(plan.Item().Len(), o.MaxBlocks)
	counts := o.temp(uint32Type, blocks)
	o.params(plan).numbers(block).writes(counts).writes(listed...).launchGroups(p, "count_blocks", blocks)
	o.params(plan).numbers(block).reads(counts).reads(listed...).uses(expr.WritesSome, packed).writes(o.count)
	o.launchGroups(p, "pack_blocks", blocks)
	if inPlace {
		o.reads(counts, packed).updates(o.dst).launchGroups(p, "move_back", blocks)
	}
}

func (o *operation) packInTiles(plan *expr.Plan, packed expr.Array, inPlace bool) {
	p := o.compile(recipe{file: "gpu/pack.cl", plan: plan})
	block, blocks := o.split(plan.Item().Len(), o.MaxBlocks)
	counts, scanned := o.temp(uint32Type, blocks), o.scansTotals(blocks)
	o.params(plan).numbers(block).writes(counts).launchGroups(p, "count_blocks", blocks)
	if scanned {
		o.scanCounts(p, counts, blocks)
	}
	o.params(plan).numbers(block).flag(scanned).reads(counts).uses(expr.WritesSome, packed).writes(o.count)
	o.launchGroups(p, "pack_blocks", blocks)
	if inPlace {
		o.numbers(block).flag(scanned).reads(counts, packed).updates(o.dst).launchGroups(p, "move_back", blocks)
	}
}

// scanCounts turns rows of counts into running totals, with a program that includes gpu/counting.cl.
func (o *operation) scanCounts(p *program, counts expr.Array, width int) {
	const identity = 0
	o.numbers(identity, width).updates(counts).launchGroups(p, "scan_totals", counts.Len/width)
}
