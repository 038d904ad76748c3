package typed

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/clflow/clflow/internal/clc"
	"github.com/clflow/clflow/internal/record"
)

// LiteralsParam names the Param that has the ID of the text that begins with the piece's Literals. No code can spell it.
const LiteralsParam = "0literals"

// Literals returns bytes within which each string literal of the code and its helpers can be found, on any device.
func Literals(code string, helpers []string) (all string) {
	add := func(tokens []string) {
		for i := 0; i < len(tokens); i++ {
			content, used := unquoteRun(tokens[i:])
			if !strings.Contains(all, content) {
				all += content
			}
			i += used
		}
	}
	// These are in every branch of an #if.
	for _, text := range append(slices.Clip(helpers), code) {
		var tokens []string
		lines, _ := clc.Lex(text)
		for _, line := range lines {
			tokens = append(tokens, line.Tokens...)
		}
		add(tokens)
	}
	// Macros make and join others. Translate reports any mistake.
	var mistake *Error
	defer catch(&mistake)
	unit := Unit{Doubles: true}
	for _, tokens := range unit.preprocess(&Piece{Text: code, Helpers: helpers}) {
		add(textsOf(tokens))
	}
	return all
}

// unquoteRun joins the valid literals with which the tokens start, and counts them.
func unquoteRun(tokens []string) (joined string, used int) {
	for _, text := range tokens {
		content, ok := unquote(text)
		if !ok {
			break
		}
		joined += content
		used++
	}
	return joined, used
}

var escape = regexp.MustCompile(`\\(?:[0-7]{1,3}|.)`)

// unquote takes Go's escapes, and those that only C has.
func unquote(text string) (content string, ok bool) {
	if !strings.HasPrefix(text, `"`) {
		return "", false
	}
	content, err := strconv.Unquote(escape.ReplaceAllStringFunc(text, func(sequence string) string {
		switch c := sequence[1]; {
		case c == '\'' || c == '?':
			return sequence[1:]
		case '0' <= c && c <= '7':
			return fmt.Sprintf(`\%03s`, sequence[1:])
		}
		return sequence
	}))
	return content, err == nil
}

// stringLiteral reads one, with those that follow it. It is C's array of chars until a string is needed.
func (p *parser) stringLiteral() value {
	start, content := p.peek(), ""
	for strings.HasPrefix(p.peek().text, `"`) {
		t := p.take()
		part, ok := unquote(t.text)
		if !ok {
			p.fail(t, "invalid string "+t.text, `close it on its line; write a backslash as \\, and \x with two digits`)
		}
		content += part
	}
	v := newValue(arrayOf(charType, len(content)+1), start.mark()+quoteForC(content), start)
	v.asString = func() string { return p.literalString(start, content) }
	return v
}

func quoteForC(content string) string {
	var text strings.Builder
	for _, c := range []byte(content) {
		if c < ' ' || c > '~' || strings.ContainsRune(`"\?`, rune(c)) {
			fmt.Fprintf(&text, `\%03o`, c)
		} else {
			text.WriteByte(c)
		}
	}
	return `"` + text.String() + `"`
}

const stageAdvice = "strings are for the records of package stage; here, compare the bytes of an array, or pass one as a variable"

func (p *parser) literalString(at token, content string) string {
	spelled, id := p.Spell(record.StringType), p.globals[LiteralsParam]
	switch {
	case len(p.scopes) == 1:
		p.fail(at, "a string cannot be declared outside a function", "use #define, or pass it as a variable")
	case content == "":
		return fmt.Sprintf("((%s){0, 0, 0})", spelled)
	case id == nil:
		p.fail(at, "this code has no strings", stageAdvice)
	case p.literals == "":
		p.literals = Literals(p.piece.Text, p.piece.Helpers)
	}
	offset := strings.Index(p.literals, content)
	if offset < 0 {
		p.fail(at, "a macro makes this string only on some devices", "write it out")
	}
	return fmt.Sprintf("((%s){%d, %d, %s})", spelled, offset, len(content), id.value.text)
}
