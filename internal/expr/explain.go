package expr

import (
	"fmt"
	"reflect"
	"regexp"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/clc"
	"github.com/clflow/clflow/internal/errs"
	"github.com/clflow/clflow/internal/record"
	"github.com/clflow/clflow/internal/typed"
)

// generatedPrefix matches what package typed puts before a name, clc before a struct's, and PoCL before a built-in's.
var generatedPrefix = regexp.MustCompile(`\b(?:__(?:own|table|Table|call\d+_)\d+_|clflow_|_cl_)`)

// Explain turns the log of a failed build of text that starts with s.Text into an error about the user's code.
// It is a *flow.BuildError, whose Log holds no generated source either.
func (s *Source) Explain(log string) error {
	d := clc.FirstError(log)
	message := generatedPrefix.ReplaceAllString(d.Message, "")
	offset := offsetOf(s.Text, d.Line, d.Column)
	i := sort.Search(len(s.marks), func(i int) bool { return s.marks[i].At > offset })
	if i > 0 && offset < s.codeEnd {
		return s.blame(&typed.Error{Place: s.marks[i-1].Place, Message: message})
	}
	// A linker gives no position.
	var quoted []string
	for piece := range s.pieces {
		quoted = append(quoted, fmt.Sprintf("%s %q", piece.Title, piece.Text))
	}
	if len(quoted) > 0 {
		sort.Strings(quoted)
		message += ", in " + strings.Join(quoted, " or ")
	}
	return &codeError{message, []error{&flow.BuildError{Log: message}}}
}

// offsetOf returns -1 for a line that text does not have.
func offsetOf(text string, line, column int) int {
	offset := 0
	for content := range strings.Lines(text) {
		line--
		if line == 0 {
			return offset + column - 1
		}
		offset += len(content)
	}
	return -1
}

// codeError says more than the one line of its BuildError.
type codeError struct {
	text   string
	causes []error
}

func (e *codeError) Error() string   { return e.text }
func (e *codeError) Unwrap() []error { return e.causes }

// blame quotes the line that holds the mistake, and marks the place.
func (s *Source) blame(m *typed.Error) error {
	before := m.Text[strings.LastIndexByte(m.Text[:m.Offset], '\n')+1 : m.Offset]
	after, _, _ := strings.Cut(m.Text[m.Offset:], "\n")
	position := fmt.Sprintf("%d:%d", 1+strings.Count(m.Text[:m.Offset], "\n"), 1+utf8.RuneCountInString(before))
	before = strings.ReplaceAll(strings.TrimLeft(before, " \t"), "\t", " ")
	line := strings.TrimRight(before+after, " \t")

	detail := fmt.Sprintf("\n\t%s\n\t%s^", line, strings.Repeat(" ", utf8.RuneCountInString(before)))
	if m.Advice != "" {
		detail += "\n\t" + m.Advice
	}
	if !m.Helper {
		detail += "\n\tit can see: " + s.pieces[m.Piece].visible()
	}
	causes := []error{&flow.BuildError{Log: fmt.Sprintf("code:%s: error: %s, in `%s`%s\n", position, m.Message, line, detail)}}
	if m.NeedsDoubles {
		causes = append(causes, errs.ErrUnsupported)
	}
	return &codeError{fmt.Sprintf("%s, at %s: %s%s", m.Title(), position, m.Message, detail), causes}
}

// visible lists the operands and variables.
func (c *code) visible() string {
	names := []string{"x (" + describe(c.subject) + ")"}
	if c.binary {
		names[0] = "a and b (" + describe(c.subject) + ")"
	}
	if c.seesPosition {
		names = append(names, "i (long)")
	}
	for _, v := range c.vars {
		switch {
		case v.name == typed.LiteralsParam:
		case v.entry != nil:
			key := "integer"
			if v.key() == record.StringType {
				key = "string"
			}
			names = append(names, fmt.Sprintf("%[1]s(%[2]s) (%[3]s), %[1]s.has(%[2]s) (bool)", v.name, key, describe(v.element)))
		case v.kind == Table:
			names = append(names, fmt.Sprintf("%[1]s(k) (%s), %[1]s.len (long)", v.name, describe(v.element)))
		case v.adapts() && !c.usesDoubles():
			names = append(names, v.name+" (float)")
		default:
			names = append(names, fmt.Sprintf("%s (%s)", v.name, describe(v.element)))
		}
	}
	return commas(append(names, "the type T ("+describe(c.t())+")"))
}

// describe names a type as code sees it, and a struct's fields.
func describe(t reflect.Type) string {
	switch {
	case t == record.StringType:
		return "string"
	case t == record.BoolType:
		return "bool"
	case t == record.TimeType:
		return "time (long)"
	case record.IsNull(t):
		return fmt.Sprintf("sql.Null[%s] {%s, Valid}", describe(t.Field(0).Type), t.Field(0).Name)
	case isArray(t):
		return fmt.Sprintf("array of %d %s", t.Len(), describe(t.Elem()))
	case t.Kind() == reflect.Struct:
		var fields []string
		for field := range t.Fields() {
			if name := clc.FieldName(t, field); name != "" {
				fields = append(fields, name)
			}
		}
		return strings.TrimSpace(record.Name(t) + " {" + commas(fields) + "}")
	}
	name, _ := new(clc.Types).Name(t)
	return name
}
