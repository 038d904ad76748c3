package expr

import (
	"cmp"
	_ "embed"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/record"
	"github.com/clflow/clflow/internal/typed"
)

// A Text is bytes that a record.String points into.
type Text struct {
	ID    uint32
	Bytes command.Regional
}

// text is a Text that has been checked.
type text struct {
	id    uint32
	bytes Array
}

// WithTexts returns e with all the texts that the strings of a plan that has e may point into.
func (e *Expr) WithTexts(texts []Text) *Expr {
	with := *e
	with.texts = make([]text, len(texts))
	for i, t := range texts {
		bytes, err := ArrayOf(t.Bytes)
		if err != nil {
			return &Expr{err: err}
		}
		with.texts[i] = text{t.ID, bytes}
	}
	return &with
}

// Literals returns the bytes of the string literals in code and in its helpers.
func Literals[V ~map[string]any](code string, vars ...V) string {
	return typed.Literals(code, HelpersOf(vars))
}

type literalsID uint32

// LiteralsIn returns the variable that tells code which of the texts begins with its Literals.
func LiteralsIn(id uint32) map[string]any { return map[string]any{typed.LiteralsParam: literalsID(id)} }

func (p *Plan) addTexts(texts []text) {
	for _, t := range texts {
		if !slices.ContainsFunc(p.texts, func(other text) bool { return other.id == t.id }) {
			p.texts = append(p.texts, t)
		}
	}
}

// HasTexts reports whether the plan has strings.
func (p *Plan) HasTexts() bool { return len(p.texts) > 0 }

// AppendTexts appends the arguments that follow those of AppendArgs if the source ReadsTexts.
func (p *Plan) AppendTexts(args []command.Arg) []command.Arg {
	for _, t := range p.texts {
		args = append(t.bytes.AppendArgs(args, Reads), command.ArgOf(t.id))
	}
	return args
}

// addTexts adds the parameters for the texts, and returns the __Texts that pieces get.
func (g *generator) addTexts(l *paramList) string {
	if !g.ReadsTexts {
		return ""
	}
	var fields []string
	for i := range g.plan.texts {
		name := fmt.Sprint("text", i)
		fields = append(fields, g.addArray(l, reflect.TypeFor[byte](), name), "id_"+name)
		g.addValue(l, reflect.TypeFor[uint32](), "id_"+name)
	}
	return "(__Texts){" + cmp.Or(commas(fields), "0") + "}"
}

//go:embed strings.cl
var stringFunctions string

// searches reports whether the code reads strings or has a Dict. Both take loops that the data makes long.
func (g *generator) searches() bool { return g.ReadsTexts || g.hasDict }

// library returns the functions that pieces call for strings and Dicts.
func (g *generator) library() string {
	if !g.searches() {
		return ""
	}
	// The first text needs no test. With none, all strings are empty.
	// An ID takes a ulong, since llvmpipe keeps a struct with padding in memory, and then compiles for minutes.
	fields, choice := "global const uchar *bytes0; ulong id0;", "texts.bytes0"
	for i := 1; i < len(g.plan.texts); i++ {
		fields += fmt.Sprintf(" global const uchar *bytes%[1]d; ulong id%[1]d;", i)
		choice = fmt.Sprintf("s.Text == (uint)texts.id%[1]d ? texts.bytes%[1]d : %s", i, choice)
	}
	var source strings.Builder
	fmt.Fprintf(&source, "typedef %s __string;\ntypedef struct { %s } __Texts;\n", g.seen(record.StringType), fields)
	fmt.Fprintf(&source, "%s global const uchar *__bytes_of(__Texts texts, __string s) { return (%s) + s.At; }\n", inlined, choice)
	fmt.Fprintf(&source, "%s ulong __mix(ulong hash, ulong word) { hash = (hash ^ word) * %dUL; return hash ^ hash >> 32; }\n",
		inlined, uint64(record.Multiplier))
	if g.target.GPU {
		source.WriteString("#define __VECTOR_LOADS\n")
	}
	return source.String() + stringFunctions
}

// loopCheck returns the body of CHECK_LOOPS. On llvmpipe all the loops of a work-item share one allowance of turns, and
// once that is spent each ends after its first. So one last loop of two turns shows whether any was cut short.
// The compiler must not know its length or its result, or it would remove the test.
func (g *generator) loopCheck() string {
	if !g.target.ShortLoops || !g.searches() {
		return ""
	}
	g.unit.Faults = append(g.unit.Faults, "the strings or the windows are too long for this device, which ends loops after 65,535 turns; "+
		"use another device")
	return fmt.Sprintf("{ uint probe = n; for (uint turn = 0; turn < 2 + (n >> 31) * n; turn++) probe = probe * probe + 1; "+
		"if (probe != (n * n + 1) * (n * n + 1) + 1) atomic_max(fault, %du); }", len(g.unit.Faults))
}
