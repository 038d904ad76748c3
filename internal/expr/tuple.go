package expr

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/clflow/clflow/internal/record"
	"github.com/clflow/clflow/internal/typed"
)

// A tuple is several parts that are computed from one input, and the Ops for some of them. Its Source has, in place of fetch and combine:
//
//	Part<k>              the type of part k
//	FETCH(i)             declares part<k> for each k, and computes them at position i
//	combine<k>(a, b)     applies the kth Op, to the type Value<k>; OP_PARAMS is for them all, and has no identity
//	TEXTS                the __Texts, for __bytes_of

// NewTuple takes operands of in, and Ops, that have no mistakes.
func NewTuple(in *Expr, parts []*Expr, ops []*Op) *Plan {
	p := NewPlan(in, nil, nil)
	p.isTuple, p.parts, p.ops = true, parts, ops
	for _, part := range parts {
		p.add(part)
	}
	return p
}

// An Operand is code for an aggregate, which takes what that gives and converts it to T only at the end.
type Operand struct {
	Title, Text string
	T           reflect.Type
	Narrowed    bool // T has a float in place of a double that the device lacks
	Vars        []map[string]any
}

// Gives returns the type that the code gives by itself, or the mistake in it.
func (o Operand) Gives(in *Expr, target Target) (typed.Gives, error) {
	e := o.with(typed.Survey, int64Type, in)
	if e.err != nil {
		return typed.Gives{}, e.err
	}
	source, err := NewPlan(e, nil, nil).Source(target)
	if err != nil {
		return typed.Gives{}, err
	}
	return source.gives, nil
}

// As returns what the code makes of each element. If out is the row of a sql.Null, the code may give any sql.Null, or none.
func (o Operand) As(out reflect.Type, in *Expr) *Expr { return o.with(typed.Operand, out, in) }

func (o Operand) with(role typed.Role, out reflect.Type, in *Expr) *Expr {
	return apply(mapped, &code{title: o.Title, text: o.Text, result: out, named: o.T, narrowed: o.Narrowed, role: role}, in, o.Vars)
}

// opID returns the number of the function for the kth Op.
func (p *Plan) opID(k int) int { return len(p.nodes) + 1 + k }

func (p *Plan) appendTupleShape(key []byte) []byte {
	for _, part := range p.parts {
		key = appendNumber(key, p.number(part))
		if named := part.code.named; named != nil {
			key = appendType(key, named)
		}
	}
	for _, op := range p.ops {
		key = appendType(op.code.appendShape(key), op.code.result)
	}
	return key
}

// tupleFunctions writes the Ops' code. The kernels will read the strings of the parts, even if no code does.
func (g *generator) tupleFunctions() error {
	g.ReadsTexts = true
	g.seen(record.StringType)
	for k, op := range g.plan.ops {
		if err := g.function(g.plan.opID(k), op.code); err != nil {
			return err
		}
	}
	return nil
}

func (g *generator) combineEach() {
	var l paramList
	g.addValue(&l, reflect.TypeFor[uint32](), "no_identity")
	args := make([][]string, len(g.plan.ops))
	for k, op := range g.plan.ops {
		args[k] = g.opOperands(&l, g.plan.opID(k), op.code)
	}
	flag := g.addFlag(&l, "op_fault")
	g.printf("#define OP_PARAMS %s\n#define OP_ARGS %s\n", commas(l.params), commas(l.names))
	for k, op := range g.plan.ops {
		g.printf("%s %s __combine%d(OP_PARAMS, %[2]s a, %[2]s b) { return __code%[4]d(%[5]s); }\n",
			inlined, g.held(op.code.result), k, g.plan.opID(k), commas(slices.Insert(args[k], 0, flag)))
		g.printf("typedef %s Value%d;\n#define combine%[2]d(a, b) __combine%[2]d(OP_ARGS, a, b)\n", g.held(op.code.result), k)
	}
}

func (g *generator) fetchParts(operands map[*Expr][]string) {
	var declarations, params, addresses string
	for k, part := range g.plan.parts {
		g.printf("typedef %s Part%d;\n", g.held(part.element), k)
		declarations += fmt.Sprintf("Part%[1]d part%[1]d; ", k)
		params += fmt.Sprintf(", Part%[1]d *part%[1]d", k)
		addresses += fmt.Sprint(", &part", k)
	}
	g.printf("#define TEXTS %s\n#define FETCH(i) %s__fetch(ARGS, POSITION(i)%s)\n", g.texts, declarations, addresses)
	g.printf("%s void __fetch(PARAMS, long i%s) {\n", inlined, params)
	for k, part := range g.plan.parts {
		g.printf("\t*part%d = %s;\n", k, g.compute(part, false, operands))
	}
	g.printf("}\n")
}
