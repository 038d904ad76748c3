package expr

import (
	"iter"
	"slices"

	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/record"
)

// Plan is what one program computes: an item at each position, perhaps a key beside it, and perhaps an Op.
// Plans of one shape share their source, and differ only in their arguments.
type Plan struct {
	item, key *Expr
	op        *Op
	nodes     []*Expr // each once, and after those that it uses
	texts     []text

	isTuple bool // see NewTuple
	parts   []*Expr
	ops     []*Op
}

// NewPlan takes parts that have no mistakes. Key and op may be nil. A key has the same positions and filters as the item.
func NewPlan(item, key *Expr, op *Op) *Plan {
	p := &Plan{item: item, key: key, op: op, nodes: make([]*Expr, 0, 8)}
	p.add(item)
	p.add(key)
	return p
}

func (p *Plan) add(e *Expr) {
	if e == nil || slices.Contains(p.nodes, e) {
		return
	}
	p.add(e.in)
	for _, v := range e.variables() {
		if v.kind == Sequence {
			p.add(v.sequence)
		}
	}
	p.nodes = append(p.nodes, e)
	p.addTexts(e.texts)
}

func (e *Expr) variables() []variable {
	if e.code == nil {
		return nil
	}
	return e.code.vars
}

// number counts the nodes from 1, and is 0 for nil.
func (p *Plan) number(e *Expr) int { return slices.Index(p.nodes, e) + 1 }

// Item returns the sequence of items.
func (p *Plan) Item() *Expr { return p.item }

// Key returns the sequence of keys, or nil.
func (p *Plan) Key() *Expr { return p.key }

// Op returns the operator, or nil.
func (p *Plan) Op() *Op { return p.op }

// AppendShape appends bytes that are equal for two plans only if their sources are.
func (p *Plan) AppendShape(key []byte) []byte {
	key = appendNumber(appendNumber(appendNumber(key, len(p.nodes)), p.number(p.item)), p.number(p.key))
	key = appendNumber(key, len(p.texts))
	for _, e := range p.nodes {
		key = appendNumber(appendType(append(key, byte(e.form)), e.element), p.number(e.in))
		if e.code != nil {
			key = e.code.appendShape(key)
		}
		for _, v := range e.variables() {
			if v.kind == Sequence {
				key = appendNumber(key, p.number(v.sequence))
			}
		}
	}
	if p.op != nil {
		key = p.op.code.appendShape(appendText(key, string(p.op.builtin)))
	}
	return p.appendTupleShape(key)
}

// AppendArgs appends the arguments for the source's PARAMS.
func (p *Plan) AppendArgs(args []command.Arg) []command.Arg {
	args = append(args, command.ArgOf(p.item.n), command.ArgOf(p.item.first))
	for _, e := range p.nodes {
		if e.form == stored {
			args = e.array.AppendArgs(args, Reads)
		}
		args = appendVariables(args, e.variables())
	}
	return args
}

// AppendOpArgs appends the arguments for the source's OP_PARAMS.
func (p *Plan) AppendOpArgs(args []command.Arg) []command.Arg {
	if !p.isTuple {
		return appendVariables(append(args, command.ArgOf(p.op.identity)), p.op.code.vars)
	}
	args = append(args, command.ArgOf(0))
	for _, op := range p.ops {
		args = appendVariables(args, op.code.vars)
	}
	return args
}

func appendVariables(args []command.Arg, vars []variable) []command.Arg {
	for _, v := range vars {
		switch v.kind {
		case Value:
			value := v.value
			if s, ok := value.(record.String); ok {
				value = [4]uint32{s.At, s.Len, s.Text}
			}
			args = append(args, command.ArgOf(value))
		case Table:
			args = append(v.sequence.array.AppendArgs(args, Reads), command.ArgOf(v.sequence.n))
		}
	}
	return args
}

// Inputs yields each array that the plan reads, and whether it is read at any position, as a Table or a text is.
func (p *Plan) Inputs() iter.Seq2[Array, bool] {
	return func(yield func(Array, bool) bool) {
		tables := func(vars []variable) bool {
			return !slices.ContainsFunc(vars, func(v variable) bool { return v.kind == Table && !yield(v.sequence.array, true) })
		}
		for _, e := range p.nodes {
			if e.form == stored && !yield(e.array, false) || !tables(e.variables()) {
				return
			}
		}
		for _, t := range p.texts {
			if !yield(t.bytes, true) {
				return
			}
		}
		if p.op != nil {
			tables(p.op.code.vars)
		}
	}
}
