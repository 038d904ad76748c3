package expr

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/clflow/clflow/internal/clc"
	"github.com/clflow/clflow/internal/record"
	"github.com/clflow/clflow/internal/typed"
)

// Source is the OpenCL C of a Plan. Kernels that follow it may use:
//
//	Item, Key            the types of an item and of its key
//	ZERO_ITEM            an initialiser for an Item of zeros
//	PARAMS, ARGS         parameters for all that the items come from, and their names; uint n, the length, is one
//	fetch(i, &item)      computes the item at position i, or returns false if a filter drops it; with a key, fetch(i, &item, &key)
//	CHECK_LOOPS()        ends a kernel whose plan may have strings or a Dict
//	Value                with an Op: the type that it combines, which is Item
//	OP_PARAMS, OP_ARGS   parameters for all that it needs, and their names; Value identity is one
//	combine(a, b)        applies it
//
// They must define POSITION(i), through which fetch gets its position. The parameter for a variable v is var<number>_v.
//
// The user's code comes before all of these, and its own names get a prefix, so neither can disturb the other.
type Source struct {
	Text       string
	ParamBytes int  // the size of PARAMS and OP_PARAMS
	Doubles    bool // some type is a double, or is made of them alone
	ReadsTexts bool // PARAMS has the texts, before any flag for faults
	// Faults has a message for each way in which the code can fail. If there is any, PARAMS and OP_PARAMS
	// each end with a buffer of one uint, in which code stores 1 + the index of a message.
	Faults []string
	Floats map[string]bool // the parameters for float64 variables that a float must hold

	gives   typed.Gives // of a piece with the role Survey
	pieces  map[*typed.Piece]*code
	marks   []typed.Mark
	codeEnd int // the offset in Text after the last piece
}

// Target is what a source is generated for.
type Target struct {
	Doubles    bool
	Extensions []string
	Unaligned  bool // some array of vectors is aligned only as their lanes are
	GPU        bool // the kernels are of that family
	ShortLoops bool // the device has that quirk
}

// Preamble starts every source. Contraction is off so that code gives one result in every kernel that it is
// fused into. Warnings are off because PoCL would print their number.
const Preamble = `#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#pragma clang diagnostic ignored "-Weverything"
#pragma clang diagnostic error "-Wreturn-type"
#pragma clang diagnostic error "-Wint-conversion"
#pragma clang diagnostic error "-Wimplicit-function-declaration"
#pragma clang diagnostic error "-Wunsequenced"
#pragma clang diagnostic error "-Wincompatible-pointer-types"
#pragma clang diagnostic ignored "-Wincompatible-pointer-types-discards-qualifiers"
`

type generator struct {
	Source
	plan     *Plan
	target   Target
	unit     typed.Unit
	usage    map[int]map[string]typed.Usage // of each piece, by name
	types    clc.Types
	typedefs strings.Builder
	named    map[reflect.Type]string
	body     strings.Builder
	computed map[string]bool // the variables of fetch so far
	flag     string          // the pointer for faults, within fetch
	texts    string          // the __Texts, likewise
	readers  map[int]bool    // the pieces that take those
	hasDict  bool
	copies   int // of arrays, that have been lent
}

// paramList is a list of parameters, and of their names.
type paramList struct{ params, names []string }

// Source generates the plan's source. For a mistake in some code, the error is a *flow.BuildError.
func (p *Plan) Source(target Target) (*Source, error) {
	g := &generator{
		Source: Source{Floats: map[string]bool{}, pieces: map[*typed.Piece]*code{}}, plan: p, target: target,
		usage: map[int]map[string]typed.Usage{}, named: map[reflect.Type]string{}, computed: map[string]bool{},
		readers: map[int]bool{}, types: clc.Types{NoDoubles: !target.Doubles},
	}
	g.unit = typed.Unit{Doubles: target.Doubles, Extensions: target.Extensions, Spell: g.seen}
	for i, e := range p.nodes {
		if e.code != nil {
			if err := g.function(i+1, e.code); err != nil {
				return nil, err
			}
		}
	}
	if p.op != nil {
		if err := g.function(0, p.op.code); err != nil {
			return nil, err
		}
	}
	if p.isTuple {
		if err := g.tupleFunctions(); err != nil {
			return nil, err
		}
	}
	pieces := g.library() + g.body.String()
	g.body.Reset()
	g.printf("#define CHECK_LOOPS() %s\n", g.loopCheck())
	g.Faults = g.unit.Faults
	if p.op != nil {
		g.combine()
	}
	if p.isTuple {
		g.combineEach()
	}
	g.fetch()
	g.Text, g.marks = g.unit.Unmark(Preamble + g.types.Source() + g.typedefs.String() + pieces)
	g.codeEnd = len(g.Text)
	g.Text += g.body.String()
	return &g.Source, nil
}

func (g *generator) printf(format string, args ...any) { fmt.Fprintf(&g.body, format, args...) }

// seen returns the C type that code sees for t.
func (g *generator) seen(t reflect.Type) string {
	name, _ := g.types.Name(t) // it was checked when the Expr was made
	g.Doubles = g.Doubles || clc.IsDoubles(t)
	return name
}

// held returns the C type in which a t is stored and copied. C cannot copy an array, so one goes in
// a struct. Go aligns a vector only as its lanes, and a GPU then has to load those one by one.
func (g *generator) held(t reflect.Type) string {
	name, ok := g.named[t]
	if ok {
		return name
	}
	name = fmt.Sprint("__held", len(g.named))
	switch {
	case isArray(t):
		fmt.Fprintf(&g.typedefs, "typedef %s %s;\n", g.seen(reflect.StructOf([]reflect.StructField{{Name: "Array", Type: t}})), name)
	case clc.Lanes(t) > 1 && g.target.Unaligned:
		fmt.Fprintf(&g.typedefs, "typedef %s __attribute__((aligned(%d))) %s;\n", g.seen(t), t.Align(), name)
		// OpenCL does not promise that the attribute can lower an alignment. Where it cannot, this does not compile.
		fmt.Fprintf(&g.typedefs, "typedef char %[1]s_is_unaligned[__alignof__(%[1]s) == %d ? 1 : -1];\n", name, t.Align())
	default:
		name = g.seen(t)
	}
	g.named[t] = name
	return name
}

// passed returns the C type of a kernel parameter for a t.
func (g *generator) passed(t reflect.Type) string {
	if isArray(t) {
		return g.held(t)
	}
	return g.seen(t)
}

// opened returns what follows a held value to give the one that code sees.
func opened(t reflect.Type) string {
	if isArray(t) {
		return ".Array"
	}
	return ""
}

// lend returns the argument that shows code a held value. C passes an array as a pointer, through which
// code could change what later code sees. So code that might gets a copy, aligned for any element.
func (g *generator) lend(t reflect.Type, value string, usage typed.Usage) string {
	if !isArray(t) || !usage.Exposed {
		return value + opened(t)
	}
	g.copies++
	name := fmt.Sprint("copy", g.copies)
	g.printf("\t%s %s __attribute__((aligned(16))) = %s;\n", g.held(t), name, value)
	return name + opened(t)
}

func zeroOf(t reflect.Type) string {
	if clc.Lanes(t) > 0 {
		return "0"
	}
	return "{}"
}

func (g *generator) addValue(l *paramList, t reflect.Type, name string) {
	l.params = append(l.params, g.passed(t)+" "+name)
	l.names = append(l.names, name)
	g.ParamBytes += (int(t.Size()) + 7) &^ 7
}

// addArray returns the pointer to the first element.
func (g *generator) addArray(l *paramList, t reflect.Type, name string) string {
	l.params = append(l.params, fmt.Sprintf("global const void *%[1]s, ulong at_%[1]s", name))
	l.names = append(l.names, name, "at_"+name)
	g.ParamBytes += 16
	return fmt.Sprintf("((global const %s *)((global const uchar *)%[2]s + at_%[2]s))", g.held(t), name)
}

// addVariables adds the parameters for the variables of function id, and returns their held values.
// Those of sequences are left empty.
func (g *generator) addVariables(l *paramList, id int, c *code) []string {
	args := make([]string, len(c.vars))
	for i, v := range c.vars {
		switch name := fmt.Sprintf("var%d_%s", id, v.name); v.kind {
		case Value:
			t, usage := v.element, g.usage[id][v.name]
			if t == record.StringType { // a struct among the parameters would take a second build, to measure it
				g.addValue(l, reflect.TypeFor[[4]uint32](), name)
				args[i] = fmt.Sprintf("(%s){%[2]s.x, %[2]s.y, %[2]s.z}", g.seen(t), name)
				continue
			}
			if v.adapts() && !usage.AsDouble {
				t = float32Type
			}
			g.Floats[name] = usage.AsFloat
			g.addValue(l, t, name)
			args[i] = name
		case Table:
			args[i] = fmt.Sprintf("(%s){%s, len_%s}", tableType(id, v.name), g.addArray(l, v.sequence.element, name), name)
			g.addValue(l, reflect.TypeFor[uint32](), "len_"+name)
		}
	}
	return args
}

// addFlag ends the parameters with the one for faults, if the code has any, and returns the pointer that pieces get.
func (g *generator) addFlag(l *paramList, name string) string {
	if len(g.Faults) == 0 {
		return "0"
	}
	l.params = append(l.params, "global uint *"+name)
	l.names = append(l.names, name)
	g.ParamBytes += 8
	return name
}

func (g *generator) combine() {
	var l paramList
	c := g.plan.op.code
	g.addValue(&l, c.result, "identity")
	args := g.opOperands(&l, 0, c)
	args = slices.Insert(args, 0, g.addFlag(&l, "op_fault"))
	g.printf("typedef %s Value;\n#define OP_PARAMS %s\n#define OP_ARGS %s\n", g.held(c.result), commas(l.params), commas(l.names))
	g.printf("%s Value __combine(OP_PARAMS, Value a, Value b) { return __code0(%s); }\n", inlined, commas(args))
	g.printf("#define combine(a, b) __combine(OP_ARGS, a, b)\n")
}

// opOperands adds the parameters for an Op's variables, and returns the arguments of its function that follow the flag.
func (g *generator) opOperands(l *paramList, id int, c *code) []string {
	args := []string{"a", "b"}
	for i, value := range g.addVariables(l, id, c) {
		if v := c.vars[i]; v.kind == Value {
			value += opened(v.element) // __combine has a copy of its own
		}
		args = append(args, value)
	}
	return args
}

const inlined = "static inline __attribute__((always_inline))"

func commas(list []string) string { return strings.Join(list, ", ") }

func (g *generator) fetch() {
	p, l := g.plan, paramList{}
	g.addValue(&l, reflect.TypeFor[uint32](), "n")
	g.addValue(&l, int64Type, "origin")
	operands := map[*Expr][]string{}
	for i, e := range p.nodes {
		if e.form == stored {
			operands[e] = []string{g.addArray(&l, e.element, fmt.Sprint("input", i+1))}
		} else if e.code != nil {
			operands[e] = g.addVariables(&l, i+1, e.code)
		}
	}
	g.texts = g.addTexts(&l)
	g.flag = g.addFlag(&l, "fault")
	g.printf("#define PARAMS %s\n#define ARGS %s\n", commas(l.params), commas(l.names))
	if p.isTuple {
		g.fetchParts(operands)
		return
	}
	g.printf("typedef %s Item;\n#define ZERO_ITEM %s\n", g.held(p.item.element), zeroOf(p.item.element))
	if p.key == nil {
		g.printf("#define fetch(i, item) __fetch(ARGS, POSITION(i), item)\n%s bool __fetch(PARAMS, long i, Item *item) {\n", inlined)
	} else {
		g.printf("typedef %s Key;\n#define fetch(i, item, key) __fetch(ARGS, POSITION(i), item, key)\n", g.held(p.key.element))
		g.printf("%s bool __fetch(PARAMS, long i, Item *item, Key *key) {\n", inlined)
		g.printf("\t*key = %s;\n", g.compute(p.key, false, operands))
	}
	g.printf("\t*item = %s;\n\treturn true;\n}\n", g.compute(p.item, false, operands))
}

// compute writes the statements that compute e at position i, or just before it, and returns the variable that holds the result.
func (g *generator) compute(e *Expr, before bool, operands map[*Expr][]string) string {
	id := g.plan.number(e)
	name, position := fmt.Sprint("x", id), "i"
	if before {
		name, position = "before_"+name, "(i - (i > 0))"
	}
	if g.computed[name] {
		return name
	}
	g.computed[name] = true
	value := position
	switch e.form {
	case stored:
		value = fmt.Sprintf("%s[%s]", operands[e][0], position)
	case delayed:
		value = g.compute(e.in, true, operands)
	case mapped, kept:
		x := g.compute(e.in, before, operands)
		usage := g.usage[id]
		args := []string{g.flag}
		if g.readers[id] {
			args = append(args, g.texts)
		}
		args = append(args, g.lend(e.in.element, x, usage["x"]))
		if e.code.seesPosition {
			args = append(args, "origin + "+position)
		}
		for i, v := range e.code.vars {
			switch v.kind {
			case Table:
				args = append(args, operands[e][i])
			case Sequence:
				args = append(args, g.lend(v.element, g.compute(v.sequence, before, operands), usage[v.name]))
			default:
				args = append(args, g.lend(v.element, operands[e][i], usage[v.name]))
			}
		}
		value = fmt.Sprintf("__code%d(%s)", id, commas(args))
		if e.form == kept {
			g.printf("\tif (!%s) return false;\n", value)
			value = x
		}
	}
	g.printf("\t%s %s = %s;\n", g.held(e.element), name, value)
	return name
}
