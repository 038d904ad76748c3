package expr

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/clc"
)

// passage is some of the user's text, and its place in the generated source.
type passage struct {
	code   *code
	text   string
	helper bool
	tokens tokens

	// Offsets in the body of the source.
	start, end int   // of the passage, with the function around it
	placed     []int // of each token
	last       int   // just after the last token
}

func (p *passage) scan() error {
	var mistake *syntaxError
	if p.tokens, mistake = scan(p.text); mistake != nil {
		return p.blame(mistake.offset, mistake.message, "")
	}
	return nil
}

// trimExpression drops the semicolon that may end an expression.
func (p *passage) trimExpression() error {
	if p.tokens.at(len(p.tokens) - 1).is(";") {
		p.tokens = p.tokens[:len(p.tokens)-1]
	}
	ofStatement := func(t token) bool {
		return t.depth == 0 && !t.directive && t.is(";", "if", "for", "while", "do", "switch")
	}
	if i := slices.IndexFunc(p.tokens, ofStatement); i >= 0 {
		return p.blame(p.tokens[i].offset, "statements need a return", "")
	}
	return nil
}

// Explain turns the log of a failed build of text that starts with s.Text into an error about the user's code.
// It is a *flow.BuildError, whose Log holds no generated source either.
func (s *Source) Explain(log string) error {
	d := clc.FirstError(log)
	message := generatedPrefix.ReplaceAllString(d.Message, "")
	offset := offsetOf(s.Text, d.Line, d.Column) - s.bodyOffset
	for _, p := range s.passages {
		if offset < p.start || offset > p.end {
			continue
		}
		if i, exact := slices.BinarySearch(p.placed, offset); offset < p.last && len(p.tokens) > 0 {
			if !exact {
				i = max(i-1, 0)
			}
			return p.blame(p.tokens[i].offset, message, p.advise(i, message))
		}
		return p.blame(len(strings.TrimRight(p.text, " \t\r\n")), message, "")
	}
	// A linker gives no position.
	var quoted []string
	for _, p := range s.passages {
		quoted = append(quoted, fmt.Sprintf("%s %q", p.role(), p.text))
	}
	if len(quoted) > 0 {
		message += ", in " + strings.Join(quoted, " or ")
	}
	return &codeError{message, &flow.BuildError{Log: message}}
}

// offsetOf returns -1 for a line that text does not have.
func offsetOf(text string, line, column int) int {
	offset := 0
	for content := range strings.Lines(text) {
		if line--; line == 0 {
			return offset + column - 1
		}
		offset += len(content)
	}
	return -1
}

// codeError says more than the one line of its BuildError.
type codeError struct {
	text  string
	cause *flow.BuildError
}

func (e *codeError) Error() string { return e.text }
func (e *codeError) Unwrap() error { return e.cause }

func (p *passage) role() string {
	if p.helper {
		return "the Helpers of " + p.code.role
	}
	return p.code.role
}

// blame quotes the line that holds the offset, and marks the place.
func (p *passage) blame(offset int, message, advice string) error {
	before := p.text[strings.LastIndexByte(p.text[:offset], '\n')+1 : offset]
	after, _, _ := strings.Cut(p.text[offset:], "\n")
	position := fmt.Sprintf("%d:%d", 1+strings.Count(p.text[:offset], "\n"), 1+utf8.RuneCountInString(before))
	before = strings.ReplaceAll(strings.TrimLeft(before, " \t"), "\t", " ")
	line := strings.TrimRight(before+after, " \t\r")

	detail := fmt.Sprintf("\n\t%s\n\t%s^", line, strings.Repeat(" ", utf8.RuneCountInString(before)))
	if advice != "" {
		detail += "\n\t" + advice
	}
	if !p.helper {
		detail += "\n\tit can see: " + p.code.visible()
	}
	return &codeError{
		fmt.Sprintf("%s, at %s: %s%s", p.role(), position, message, detail),
		&flow.BuildError{Log: fmt.Sprintf("code:%s: error: %s, in `%s`%s\n", position, message, line, detail)},
	}
}

// visible lists the names that the code can use.
func (c *code) visible() string {
	names := []string{"x (" + describe(c.subject) + ")"}
	if c.binary {
		names[0] = "a and b (" + describe(c.subject) + ")"
	}
	if c.seesPosition {
		names = append(names, "i (long)")
	}
	for _, v := range c.vars {
		if v.kind == Table {
			names = append(names, fmt.Sprintf("%[1]s(k) (%s), %[1]s.len (long)", v.name, describe(v.element)))
		} else {
			names = append(names, fmt.Sprintf("%s (%s)", v.name, describe(c.typeOf(v))))
		}
	}
	for _, source := range c.helpers {
		ts, _ := scan(source)
		for _, name := range append(ts.declared(), ts.macros()...) {
			if name != "T" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return commas(append(names, "the type T ("+describe(c.result)+")"))
}

// describe names a type as code sees it, and a struct's fields.
func describe(t reflect.Type) string {
	switch {
	case isArray(t):
		return fmt.Sprintf("array of %d %s", t.Len(), describe(t.Elem()))
	case t.Kind() == reflect.Struct:
		var fields []string
		for field := range t.Fields() {
			if clc.Reserved(field.Name) {
				fields = append(fields, field.Name+"_")
			} else if field.Name != "_" {
				fields = append(fields, field.Name)
			}
		}
		return strings.TrimSpace(t.Name() + " {" + commas(fields) + "}")
	}
	name, _ := new(clc.Types).Name(t)
	return name
}

// advise says how to mend the mistakes that are particular to code in ops, given the token at fault.
func (p *passage) advise(i int, message string) string {
	switch t := p.tokens[i]; {
	case p.helper:
		return ""
	case t.is("i") && strings.Contains(message, "undeclared") && !p.code.binary:
		return "after a Filter, elements have no position; use i in a Map before the Filter"
	case p.tokens.at(i+1).is("(") && (strings.Contains(message, "ambiguous") || strings.Contains(message, "no matching function")):
		return "a built-in's arguments need matching types: " + p.adviseOnTypes(p.tokens[i+2:p.tokens[i+1].partner])
	}
	return ""
}

// adviseOnTypes looks among a call's arguments for an element, and for a Go number of another type.
func (p *passage) adviseOnTypes(args tokens) string {
	var want reflect.Type
	var given []variable
	for i, t := range args {
		v := slices.IndexFunc(p.code.vars, func(v variable) bool { return v.name == t.text })
		switch {
		case !args.isName(i):
		case v >= 0 && p.code.vars[v].kind == Value:
			given = append(given, p.code.vars[v])
		case want == nil && v >= 0:
			want = fieldType(p.code.vars[v].element, args[i+1:])
		case want == nil && t.is("x", "a", "b"):
			want = fieldType(p.code.subject, args[i+1:])
		}
	}
	if want == nil || clc.Lanes(want) != 1 {
		return "cast them"
	}
	for _, v := range given {
		if have := p.code.typeOf(v); clc.Lanes(have) == 1 && have.Kind() != want.Kind() {
			return fmt.Sprintf("in Go, pass %s(%s)", want.Kind(), v.name)
		}
	}
	return fmt.Sprintf("cast the others with (%s)", describe(want))
}

// fieldType follows the fields that the tokens select, if they start with any.
func fieldType(t reflect.Type, rest tokens) reflect.Type {
	for ; t.Kind() == reflect.Struct && rest.at(0).is("."); rest = rest[2:] {
		field, ok := t.FieldByName(rest.at(1).text)
		if !ok {
			break
		}
		t = field.Type
	}
	return t
}
