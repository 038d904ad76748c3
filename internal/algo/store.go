package algo

import (
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/errs"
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
	total, err := expr.ArrayOf(count)
	if err != nil {
		err = errs.Chain("count", err)
	}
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
	file, listed := o.family("cpu/pack.cl", "gpu/pack.cl"), []expr.Array(nil)
	if !o.GPU && plan.HasTexts() && !inPlace {
		file, listed = "cpu/packlisted.cl", []expr.Array{o.temp(uint32Type, in.Len())}
	}
	p := o.compile(recipe{file: file, plan: plan})
	block, blocks := o.split(in.Len(), o.MaxBlocks)
	counts := o.temp(uint32Type, blocks)
	o.params(plan).numbers(block).writes(counts).writes(listed...).launchGroups(p, "count_blocks", blocks)
	o.params(plan).numbers(block).reads(counts).reads(listed...).uses(expr.WritesSome, packed).writes(total).launchGroups(p, "pack_blocks", blocks)
	if inPlace {
		o.reads(counts, packed).updates(o.dst).launchGroups(p, "move_back", blocks)
	}
	return o.command()
}
