package records

import (
	"bytes"

	"github.com/clflow/clflow/internal/record"
	"github.com/clflow/clflow/stage"
)

// Lines returns the lines of a text, without their LF or CRLF. They may be blank, and may hold any bytes.
func Lines(text *stage.Stream[byte], opts ...Option) *stage.Stream[string] {
	o := configure(text.Pipeline(), "Lines", opts)
	return parse[string](text, format{name: "Lines", kernel: "lines.cl", rowSize: len(stringRow), newGrammar: func() grammar {
		return &linesGrammar{options: o}
	}})
}

var stringRow = make([]byte, record.StringType.Size())

type linesGrammar struct {
	*options
	lineEnd  lineEnd
	skipping bool // the rest of a line that is too long
}

func (g *linesGrammar) next(text []byte, end stage.End, out *batch) int {
	if g.skipping {
		rest, _, found := bytes.Cut(text, []byte{'\n'})
		g.skipping = !found
		return min(len(rest)+1, len(text))
	}
	n := g.lineEnd.find(text, "\n", g.maxRecord+len("\r\n"), end)
	if n < 0 {
		return 0
	}
	line, ended := text[:n], n < len(text) && text[n] == '\n'
	if ended {
		line = bytes.TrimSuffix(line, []byte{'\r'})
	}
	switch {
	case len(line) > g.maxRecord:
		out.reject(line[:g.maxRecord], nil, errTooLong(g.maxRecord))
	case !ended && end == stage.CutShort:
		out.reject(line, nil, errCutShort)
	default:
		*(*record.String)(out.add(stringRow)) = record.Add(&out.strings, line)
	}
	g.skipping = !ended
	return min(n+1, len(text))
}

func (*linesGrammar) finish(stage.End, *batch) {}
func (*linesGrammar) endMessage(*batch)        {}
func (*linesGrammar) isSettled() bool          { return true }
func (g *linesGrammar) steady() bool           { return !g.skipping }
func (g *linesGrammar) plan() plan             { return plan{options: g.options, zeroRow: stringRow} }
