package algo

import (
	"reflect"

	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/expr"
)

// A folding adds one launch that folds the plan's items, and returns its totals. Unless those are dst, they are folded in turn.
type folding func(p *program, plan *expr.Plan) (totals expr.Array)

// ReduceRows is ops.ReduceRows.
func ReduceRows(dst command.Regional, in *expr.Expr, op *expr.Op) flow.Command {
	o, ok := begin("reduce rows into", dst, in.Err(), op.Err())
	if !ok {
		return o.command()
	}
	if !divides(o.dst.Len, in.Len()) {
		o.refuse("the input has %d elements, which is not %d rows of equal length", in.Len(), o.dst.Len)
	}
	if o.GPU {
		o.foldInLevels("gpu/rows.cl", in, op, o.foldRowsInTeams)
	} else {
		o.foldInLevels("cpu/rows.cl", in, op, o.foldRowsInBlocks)
	}
	return o.command()
}

// ReduceColumns is ops.ReduceColumns.
func ReduceColumns(dst command.Regional, in *expr.Expr, op *expr.Op) flow.Command {
	o, ok := begin("reduce columns into", dst, in.Err(), op.Err())
	if !ok {
		return o.command()
	}
	if !divides(o.dst.Len, in.Len()) {
		o.refuse("the input has %d elements, which is not whole rows of %d", in.Len(), o.dst.Len)
	}
	if o.GPU {
		o.foldInLevels("gpu/rows.cl", in, op, o.foldColumnsInLanes)
	} else {
		o.foldInLevels("cpu/columns.cl", in, op, o.foldColumnsInStrips)
	}
	return o.command()
}

func divides(part, whole int) bool { return whole == 0 || part > 0 && whole%part == 0 }

func (o *operation) foldInLevels(file string, in *expr.Expr, op *expr.Op, fold folding) {
	plan := expr.NewPlan(in, nil, op)
	o.readsApart(plan, o.dst)
	p := o.compile(recipe{file: file, plan: plan})
	ofTotals := o.compile(recipe{file: file, plan: expr.NewPlan(expr.Empty(in.Type()), nil, op)})
	if o.err != nil || o.dst.Len == 0 {
		return
	}
	for totals := fold(p, plan); totals.Len > o.dst.Len; {
		totals = fold(ofTotals, expr.NewPlan(expr.In(totals), nil, op))
	}
}

// totals returns room for so many totals for each element of dst. For one, that is dst.
func (o *operation) totals(each int) expr.Array {
	if each == 1 {
		return o.dst
	}
	return o.temp(o.dst.Element, each*o.dst.Len)
}

func (o *operation) foldRowsInBlocks(p *program, plan *expr.Plan) expr.Array {
	n, rows := plan.Item().Len(), o.dst.Len
	width := n / rows
	piece, _ := o.split(max(n, rows), o.MaxBlocks)
	pieces, block := max(divideUp(width, piece), 1), max(piece/max(width, 1), 1)
	totals := o.totals(pieces)
	o.params(plan).opParams(plan).numbers(rows, width, block, piece, pieces).writes(totals)
	o.launchGroups(p, "fold_rows", divideUp(rows, block)*pieces)
	return totals
}

func (o *operation) foldRowsInTeams(p *program, plan *expr.Plan) expr.Array {
	n, rows := plan.Item().Len(), o.dst.Len
	width := n / rows
	// A work-item gets at least a share. It gets more once the team is wide enough to read whole cache lines, and the device is full.
	full := o.MaxBlocks * p.group
	team := min(floorPowerOfTwo(width/p.share), p.group, max(floorPowerOfTwo(full/rows), warp))
	teams := 1
	if team == p.group {
		teams = max(min(width/(team*p.share), divideUp(o.MaxBlocks, rows)), 1)
	}
	totals := o.totals(teams)
	o.params(plan).opParams(plan).numbers(rows, width, teams*team, team).writes(totals)
	o.launchGroups(p, "fold_lanes", divideUp(totals.Len*team, p.group))
	return totals
}

func (o *operation) foldColumnsInStrips(p *program, plan *expr.Plan) expr.Array {
	n, width, strip := plan.Item().Len(), o.dst.Len, o.strip(o.dst.Element)
	span := max(strip/width, 1) * width
	strips, spans := divideUp(span, strip), divideUp(n, span)
	// A band's totals are stored and read again, so it has many rows. A float total must not take too many: see PART.
	const fewest = 64
	band := max(divideUp(spans*strips, o.MaxBlocks), min(o.stretch(), fewest), 2)
	if rounds(plan) {
		band = min(band, max(o.stretch(), 2))
	}
	bands := max(divideUp(spans, band), 1)
	totals := o.totals(bands)
	o.params(plan).opParams(plan).numbers(width, span, band, strips).writes(totals).launchGroups(p, "fold_columns", bands*strips)
	return totals
}

// foldColumnsInLanes takes the input for one row, and gives each column a whole number of its lanes.
func (o *operation) foldColumnsInLanes(p *program, plan *expr.Plan) expr.Array {
	const fewest = 64 // rows for a lane, whose total is stored and read again
	n, width := plan.Item().Len(), o.dst.Len
	totals := o.totals(max(min(divideUp(n/width, fewest), divideUp(o.MaxBlocks*p.group, width)), 1))
	o.params(plan).opParams(plan).numbers(1, n, totals.Len, 1).writes(totals).launchGroups(p, "fold_lanes", divideUp(totals.Len, p.group))
	return totals
}

// ReduceSegments is ops.ReduceSegments.
func ReduceSegments(dst command.Regional, in *expr.Expr, segmentEnds command.Regional, op *expr.Op) flow.Command {
	ends, err := operand("ends", segmentEnds)
	o, ok := begin("reduce segments into", dst, in.Err(), err, op.Err())
	if !ok {
		return o.command()
	}
	if ends.Len != o.dst.Len {
		o.refuse("dst has %d elements, and ends %d", o.dst.Len, ends.Len)
	}
	plan, greatest := expr.NewPlan(in, nil, op), expr.NewPlan(expr.In(ends), nil, expr.Max.For(uint32Type))
	o.readsApart(plan, o.dst)
	o.readsApart(greatest, o.dst)
	p := o.compile(recipe{file: o.family("cpu/segments.cl", "gpu/segments.cl"), plan: plan})
	// The blocks search the ends, so one that fell would mislead them about other segments too.
	rising := o.temp(uint32Type, ends.Len)
	o.scan(rising, greatest, false)
	if ends.Len == 0 {
		return o.command()
	}
	_, blocks := o.split(in.Len()+ends.Len, o.MaxBlocks)
	stretches, heads, tails := o.temp(reflect.TypeFor[[4]uint32](), blocks), o.temp(in.Type(), blocks), o.temp(in.Type(), blocks)
	o.params(plan).opParams(plan).numbers(ends.Len).reads(rising).writes(stretches, heads, tails, o.dst)
	o.launchGroups(p, "fold_segments", blocks)
	o.opParams(plan).reads(stretches, heads, tails).uses(expr.WritesSome, o.dst).launchGroups(p, "join_segments", blocks)
	return o.command()
}
