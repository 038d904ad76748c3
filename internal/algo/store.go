package algo

import (
	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/errs"
	"github.com/clflow/clflow/internal/expr"
)

// Prepare compiles what Store needs for sequences of in's shape, or what Pack needs if it is filtered.
func Prepare(d *clmem.Device, in *expr.Expr) error {
	if err := in.Err(); err != nil {
		return err
	}
	dev, plan := deviceOf(d), expr.NewPlan(in, nil, nil)
	r := storeRecipe(plan)
	if in.Filtered() {
		r = dev.packRecipe(plan)
	}
	_, err := dev.program(r)
	return err
}

func storeRecipe(plan *expr.Plan) recipe { return recipe{file: "store.cl", plan: plan} }

func (d *device) packRecipe(plan *expr.Plan) recipe {
	return recipe{file: d.family("cpu/pack.cl", "gpu/pack.cl"), plan: plan}
}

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
	o.params(plan).writes(dst).launchEach(o.compile(storeRecipe(plan)), "store", dst.Len)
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
	// A block's elements move to the places of earlier blocks, which may not have been read yet.
	o.into(o.dst, o.readsInPlace(plan), func(dst expr.Array) {
		p := o.compile(o.packRecipe(plan))
		block, blocks := o.split(in.Len(), o.MaxBlocks)
		counts := o.temp(uint32Type, blocks)
		o.params(plan).numbers(block).writes(counts).launchGroups(p, "count_blocks", blocks)
		o.params(plan).numbers(block).reads(counts).writes(dst, total).launchGroups(p, "pack_blocks", blocks)
	})
	return o.command()
}
