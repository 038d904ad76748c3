package algo

import (
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/clc"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/expr"
)

// Search is ops.Search.
func Search(dst, sortedRegion command.Regional, in *expr.Expr) flow.Command {
	sorted, err := operand("sorted", sortedRegion)
	o, ok := begin("search into", dst, err, in.Err())
	if !ok {
		return o.command()
	}
	if clc.Lanes(in.Type()) != 1 {
		o.refuse("Search is for numbers, not %s; Store their keys, and search those", in.Type())
	}
	plan := expr.NewPlan(in, nil, nil)
	o.needsWhole(in)
	o.readsInPlace(plan)
	o.readsApart(expr.NewPlan(expr.In(sorted), nil, nil), o.dst)
	p := o.compile(recipe{file: "search.cl", keys: in.Type().Kind(), plan: plan})
	block, blocks := o.split(in.Len(), in.Len())
	o.params(plan).numbers(block, sorted.Len).reads(sorted).writes(o.dst).launchGroups(p, "search", blocks)
	return o.command()
}
