package algo

import (
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/expr"
)

// Reduce is ops.Reduce.
func Reduce(dst command.Regional, in *expr.Expr, op *expr.Op) flow.Command {
	o, ok := begin("reduce", dst, in.Err(), op.Err())
	if !ok {
		return o.command()
	}
	if o.dst.Len != 1 {
		o.refuse("dst must have one element, and has %d", o.dst.Len)
	}
	plan := expr.NewPlan(in, nil, op)
	o.readsApart(plan, o.dst)
	p := o.compile(recipe{file: o.family("cpu/reduce.cl", "gpu/reduce.cl"), plan: plan})
	block, blocks := o.split(in.Len(), o.MaxBlocks)
	totals := o.dst
	if blocks > 1 {
		totals = o.temp(in.Type(), blocks)
	}
	o.params(plan).opParams(plan).numbers(block).writes(totals).launchGroups(p, "reduce_blocks", blocks)
	if blocks > 1 {
		o.opParams(plan).numbers(blocks).reads(totals).writes(o.dst).launchGroups(p, "reduce_totals", 1)
	}
	return o.command()
}

// Scan is ops.Scan, or ops.ExclusiveScan.
func Scan(dst command.Regional, in *expr.Expr, op *expr.Op, exclusive bool) flow.Command {
	verb := "scan"
	if exclusive {
		verb = "exclusive scan"
	}
	o, ok := begin(verb, dst, in.Err(), op.Err())
	if ok {
		plan := expr.NewPlan(in, nil, op)
		o.needsWhole(in)
		o.readsInPlace(plan)
		o.scan(o.dst, plan, exclusive)
	}
	return o.command()
}

func (d *device) scanRecipe(plan *expr.Plan) recipe {
	return recipe{file: d.family("cpu/scan.cl", "gpu/scan.cl"), plan: plan}
}

func (o *operation) scan(dst expr.Array, plan *expr.Plan, exclusive bool) {
	p := o.compile(o.scanRecipe(plan))
	block, blocks := o.split(dst.Len, o.MaxBlocks)
	totals, mode := dst, expr.Writes // one block reads no totals, but its kernel needs an argument
	if blocks > 1 {
		totals, mode = o.temp(dst.Element, blocks-1), expr.Reads
		o.params(plan).opParams(plan).numbers(block).writes(totals).launchGroups(p, "total_blocks", blocks-1)
	}
	if o.scansTotals(blocks) {
		o.opParams(plan).numbers(totals.Len).updates(totals).launchGroups(p, "scan_totals", 1)
	}
	o.params(plan).opParams(plan).numbers(block).flag(exclusive)
	if o.GPU {
		o.flag(o.scansTotals(blocks))
	}
	o.uses(mode, totals).writes(dst).launchGroups(p, "scan_blocks", blocks)
}

// scansTotals reports whether so many blocks' totals are worth a launch of their own. See gpu/totals.cl.
func (d *device) scansTotals(blocks int) bool { return d.GPU && blocks > d.Resident }
