package expr

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/clflow/clflow/internal/clc"
)

// The names that belong to one piece of code carry its number, so that pieces can be fused whatever they call things.
func ownName(id int, name string) string   { return fmt.Sprintf("__own%d_%s", id, name) }
func tableType(id int, name string) string { return fmt.Sprintf("__table%d_%s", id, name) }
func tableCall(id int, name string) string { return fmt.Sprintf("__call%d_%s", id, name) }

// generatedPrefix also matches what clc puts before a struct's name, and PoCL before a built-in's.
var generatedPrefix = regexp.MustCompile(`\b(?:__(?:own|table|call)\d+_|clflow_|_cl_)`)

// scope is the names that are renamed in a piece of code and its helpers.
type scope struct {
	id       int
	doubles  bool
	types    map[string]bool // T, and Go's names for structs
	declared map[string]bool // by helpers
	macros   []string
	vars     []variable // nil in a helper
	operands []string   // likewise; they hide what helpers declare
}

// function writes the code as the function __code<id>, after its helpers. Each piece gets its
// own copy of a helper, because T and the type of literals are its own too.
func (g *generator) function(id int, c *code) error {
	s := &scope{id: id, doubles: c.usesDoubles(), types: map[string]bool{"T": true}, declared: map[string]bool{}}
	g.printf("typedef %s %s;\n", g.seen(c.result), ownName(id, "T"))
	g.nameStructs(s, c.subject)
	g.nameStructs(s, c.result)
	for _, v := range c.vars {
		g.nameStructs(s, v.element)
	}
	p, helpers, err := c.passages()
	if err != nil {
		return err
	}
	for _, helper := range helpers {
		s.declare(helper.tokens.declared())
		g.copy(helper, s)
	}

	s.vars, s.operands = c.vars, c.operands()
	signature := g.signature(id, c)
	// The inner braces let the code declare an i of its own.
	opening, closing := "{ {", "} }"
	if !slices.ContainsFunc(p.tokens, func(t token) bool { return t.is("return") }) {
		if err := p.trimExpression(); err != nil {
			return err
		}
		opening, closing = "{ return (", "); }"
	}
	p.start = g.body.Len()
	g.printf("%s %s %s\n", inlined, signature, opening)
	g.copy(p, s)
	g.printf("%s\n", closing)
	g.passages[len(g.passages)-1].end = g.body.Len()
	return nil
}

// nameStructs gives the structs within t their Go names, so that helpers can take them.
func (g *generator) nameStructs(s *scope, t reflect.Type) {
	switch {
	case t.Size() == 0:
	case t.Kind() == reflect.Array:
		g.nameStructs(s, t.Elem())
	case t.Kind() == reflect.Struct:
		if name := t.Name(); clc.IsIdentifier(name) && !clc.Reserved(name) && !s.types[name] {
			s.types[name] = true
			g.printf("typedef %s %s;\n", g.seen(t), ownName(s.id, name))
		}
		for field := range t.Fields() {
			if field.Name != "_" {
				g.nameStructs(s, field.Type)
			}
		}
	}
}

// signature first declares the types and functions of the code's Tables.
func (g *generator) signature(id int, c *code) string {
	params := []string{g.seen(c.subject) + " x"}
	if c.binary {
		params = []string{g.seen(c.subject) + " a", g.seen(c.subject) + " b"}
	}
	if c.seesPosition {
		params = append(params, "long i")
	}
	for _, v := range c.vars {
		cType := g.seen(c.typeOf(v))
		if v.kind == Table {
			cType = tableType(id, v.name)
			g.printf("typedef struct { global const %s *__data; long len; } %s;\n", g.held(v.element), cType)
			g.printf("%s %s %s(%s t, long k) {\n\t%[2]s found = %[5]s;\n\tif ((ulong)k < (ulong)t.len) found = t.__data[k];\n\treturn found;\n}\n",
				inlined, g.passed(v.element), tableCall(id, v.name), cType, zeroOf(v.element))
		}
		params = append(params, cType+" "+ownName(id, v.name))
	}
	result := ownName(id, "T")
	if c.condition {
		result = "bool"
	}
	return fmt.Sprintf("%s __code%d(%s)", result, id, commas(params))
}

func (s *scope) declare(names []string) {
	for _, name := range names {
		s.declared[name] = true
	}
}

// rewrite returns what stands for each token in the generated source.
func (s *scope) rewrite(ts tokens) []string {
	s.macros = append(s.macros, ts.macros()...)
	out := make([]string, len(ts))
	for i, t := range ts {
		if out[i] = t.text; !s.doubles {
			out[i] = asFloat(t.text)
		}
	}
	for i, t := range ts {
		isMacro := slices.Contains(s.macros, t.text)
		if !ts.isName(i) || ts.declaresField(i) && !isMacro {
			continue
		}
		// A variable or a type does not hide the built-in function of its name.
		called := ts.at(i + 1).is("(")
		switch v := slices.IndexFunc(s.vars, func(v variable) bool { return v.name == t.text }); {
		case v >= 0 && called && s.vars[v].kind == Table:
			out[i], out[i+1] = tableCall(s.id, t.text), "("+ownName(s.id, t.text)+", "
			out[ts[i+1].partner] += opened(s.vars[v].element)
		case t.is("x", "i", "a", "b") && v < 0 && s.types[t.text]:
		case !isMacro && slices.Contains(s.operands, t.text):
		case isMacro, s.declared[t.text], !called && (v >= 0 || s.types[t.text]):
			out[i] = ownName(s.id, t.text)
		}
	}
	return out
}

// copy writes the passage, and records where each of its tokens went.
func (g *generator) copy(p passage, s *scope) {
	if p.helper {
		p.start = g.body.Len()
	}
	done := 0
	for i, text := range s.rewrite(p.tokens) {
		t := p.tokens[i]
		// Compilers count a lone carriage return as a line, and Explain does not.
		g.body.WriteString(strings.ReplaceAll(p.text[done:t.offset], "\r", " "))
		p.placed = append(p.placed, g.body.Len())
		if !t.unused {
			g.body.WriteString(text)
		}
		done = t.offset + len(t.text)
	}
	p.end = g.body.Len()
	g.body.WriteString("\n")
	p.last = p.end
	g.passages = append(g.passages, p)
}
