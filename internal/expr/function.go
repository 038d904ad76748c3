package expr

import (
	"fmt"
	"reflect"

	"github.com/clflow/clflow/internal/errs"
	"github.com/clflow/clflow/internal/typed"
)

// function writes the code as the function __code<id>, after its helpers. Each piece gets its
// own copy of a helper, because T and the type of literals are its own too.
func (g *generator) function(id int, c *code) error {
	piece := &typed.Piece{
		ID: id, Title: c.title, Text: c.text, Helpers: c.helpers, Role: c.role, Result: c.result, T: c.t(), Narrowed: c.narrowed,
		Doubles: c.usesDoubles() && g.target.Doubles,
	}
	for _, name := range c.operands() {
		operand := typed.Param{Name: name, Type: c.subject}
		if name == "i" {
			operand.Type = int64Type
		}
		piece.Params = append(piece.Params, operand)
	}
	for _, v := range c.vars {
		param := typed.Param{Name: v.name, Type: v.element, Adapts: v.adapts()}
		if v.entry != nil {
			g.dict(id, v, &param)
		} else if v.kind == Table {
			param.Table, param.Read = g.table(id, v)
		}
		piece.Params = append(piece.Params, param)
	}
	g.pieces[piece] = c
	text, usage, mistake := g.unit.Translate(piece)
	if mistake != nil {
		return g.blame(mistake)
	}
	if piece.ReadsTexts && c.binary {
		return errs.Invalidf("%s %q: an Op cannot read strings", c.title, c.text)
	}
	g.gives = piece.Gives
	g.readers[id] = piece.ReadsTexts
	g.ReadsTexts = g.ReadsTexts || piece.ReadsTexts
	g.body.WriteString(text)
	g.usage[id] = map[string]typed.Usage{}
	for i, param := range piece.Params {
		g.usage[id][param.Name] = usage[i]
	}
	return nil
}

func tableType(id int, name string) string { return fmt.Sprintf("__Table%d_%s", id, name) }

// table declares the type of a Table, and the function that reads it.
func (g *generator) table(id int, v variable) (cType string, read func(table, index string) string) {
	cType, function := tableType(id, v.name), fmt.Sprintf("__read%d_%s", id, v.name)
	g.printf("typedef struct { global const %s *data; long len; } %s;\n", g.held(v.element), cType)
	g.printf("%s %s %s(%s t, long k) {\n\t%[2]s found = %[5]s;\n\tif ((ulong)k < (ulong)t.len) found = t.data[k];\n\treturn found;\n}\n",
		inlined, g.passed(v.element), function, cType, zeroOf(v.element))
	return cType, func(table, index string) string {
		return fmt.Sprintf("%s(%s, %s)%s", function, table, index, opened(v.element))
	}
}

// adapts reports whether the variable is a float or a double as the code needs.
func (v variable) adapts() bool { return v.kind == Value && v.element.Kind() == reflect.Float64 }
